"""RecBole's `.inter` files, read and written with every ID exactly as typed."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from recbole_dcmgnn.errors import InputError, unknown

HEADER = {
    "user": "user_id:token",
    "item": "item_id:token",
    "behavior": "behavior:token",
    "time": "timestamp:float",
}
_TYPES = {"token": pa.string(), "float": pa.float64()}
_ROWS_PER_WRITE = 1 << 20
MAX_ROW_BYTES = 4 << 20
"""pyarrow parses in blocks of this size, and a row must fit one."""
ROW_TOO_LONG = f"a row is longer than the limit of {MAX_ROW_BYTES >> 20} MiB"


def read_header(path: Path, separator: str = "\t", encoding: str = "utf-8") -> dict[str, str]:
    """The type of each column, by name."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check --dataset and --data_path.")
    try:
        with path.open(encoding=encoding, errors="replace") as file:
            line = file.readline(MAX_ROW_BYTES)
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}.") from None
    cells = line.removeprefix("\ufeff").rstrip("\n").split(separator)
    header = dict(cell.strip().rpartition(":")[::2] for cell in cells)
    if "" in header or len(header) < len(cells):
        raise InputError(
            f"{path}, line 1: expected distinct name:type cells such as user_id:token, separated "
            f"by {separator!r}, but found {separator.join(cells)[:80]!r}. "
            "`recbole-dcmgnn prepare` converts an ordinary event log."
        )
    return header


def read_inter(
    path: Path, columns: Mapping[str, str], separator: str = "\t", encoding: str = "utf-8"
) -> pd.DataFrame:
    """Read `columns`, each as `token` (a category of text) or `float`. No cell may be empty."""
    header = read_header(path, separator, encoding)
    require_columns(path, header, columns)
    types = {name: _TYPES[kind] for name, kind in columns.items()}
    try:
        table = csv.read_csv(
            path,
            # One thread, because only then do pyarrow's errors name the row.
            csv.ReadOptions(
                column_names=list(header),
                skip_rows=1,
                use_threads=False,
                block_size=MAX_ROW_BYTES,
                encoding=encoding,
            ),
            csv.ParseOptions(delimiter=separator, quote_char=False),
            csv.ConvertOptions(
                column_types=types,
                include_columns=list(columns),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except (pa.ArrowInvalid, UnicodeError) as error:
        raise InputError(f"{path} is malformed: {parse_problem(error)}") from None
    frame = table.to_pandas(strings_to_categorical=True)
    empty = frame.isna() | frame.isin([np.inf, -np.inf])
    blank = empty.all(axis=1)  # spreadsheets save an empty row as separators alone
    for name in columns:
        if len(rows := np.flatnonzero(empty[name] & ~blank)):
            raise InputError(f"{path}, row {rows[0] + 2}: {name} is empty or not a finite number.")
    return frame[~blank] if blank.any() else frame


def parse_problem(error: Exception) -> str:
    """What pyarrow found, in plain words where it speaks of its blocks."""
    return ROW_TOO_LONG if "straddl" in str(error) else str(error)[:300]


def require_columns(path: Path, header: Collection[str], names: Collection[str]) -> None:
    for name in names:
        if name not in header:
            raise InputError(f"{path}: {unknown('column', name, header)}")


def write_inter(path: Path, frame: pd.DataFrame) -> None:
    """Write the columns `user`, `item`, `behavior` and perhaps `time`.

    The format has no quoting, so an ID must hold no tab or line break.
    """
    names = [name for name in HEADER if name in frame]
    table = pa.Table.from_pandas(frame[names], preserve_index=False)
    with path.open("wb") as file:
        file.write("\t".join(HEADER[name] for name in names).encode() + b"\n")
        for batch in table.to_batches(_ROWS_PER_WRITE):
            lines = pc.binary_join_element_wise(*(c.cast(pa.string()) for c in batch.columns), "\t")
            text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
            file.write(text[0].as_buffer())
            file.write(b"\n")
