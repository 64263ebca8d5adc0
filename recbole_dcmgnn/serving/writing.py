"""Lists as CSV or Parquet, written block by block."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import IO
from uuid import UUID

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.io.files import atomic_write
from recbole_dcmgnn.io.ids import id_text
from recbole_dcmgnn.io.permissions import ANYONE
from recbole_dcmgnn.io.spreadsheet import guard

logger = logging.getLogger(__name__)

OUR_HEADERS = (
    r"(user_id,|for_item,)?item_id,rank,score(,source|,own_behaviors|,because_\d+|,effect_\d+)*",
    r"kind,id(,v\d+)+",
)
"""The columns of each table that we write. No other file is replaced."""


def check_destination(path: Path | None) -> None:
    """Refuse any name but a new or empty CSV or Parquet file, or an earlier table of ours."""
    if path is None:
        return
    if path.suffix.lower() not in (".csv", ".parquet") or path.is_dir():
        raise InputError(f"--output={path} must name a file that ends in .csv or .parquet.")
    if path.exists() and path.stat().st_size:
        header = _header(path)
        if not any(re.fullmatch(ours, header) for ours in OUR_HEADERS):
            raise InputError(
                f"{path} is not a table that we wrote, so it stays. Choose another --output."
            )


def write_lists(
    tables: Iterator[pd.DataFrame], path: Path | None, *, exact: bool = False, mode: int = ANYONE
) -> None:
    """Write to standard output, or to a file that appears whole or not at all.

    Args:
        tables: One or more blocks of rows with the same columns.
        path: A `.csv` or `.parquet` file, or None for CSV on standard output.
        exact: Put no apostrophe before an ID that a spreadsheet would run as a formula.
        mode: The widest permissions to give the file.
    """
    if path is None:
        output = sys.stdout
        with redirect_stdout(sys.stderr):  # or Ray's word of a lost node would land among the rows
            _write_csv(tables, output, exact)
        return
    check_destination(path)
    with atomic_write(path, mode=mode) as draft:
        if path.suffix.lower() == ".parquet":
            _write_parquet(tables, draft)
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                _write_csv(tables, file, exact)
        check_destination(path)


def _header(path: Path) -> str:
    if path.suffix.lower() == ".csv":
        with path.open(encoding="utf-8", errors="replace") as file:
            return file.readline(1 << 16).rstrip("\n")
    from pyarrow import parquet

    try:
        return ",".join(parquet.read_schema(path).names)
    except (pa.ArrowException, OSError):
        return ""


def _write_csv(tables: Iterator[pd.DataFrame], file: IO[str], exact: bool) -> None:
    n_guarded = 0
    for n, table in enumerate(tables):
        if n == 0:
            file.write(",".join(table.columns) + "\n")
        columns = []
        for _, column in table.items():
            cells, count = _cells(column, exact)
            columns.append(cells)
            n_guarded += count
        if len(table):
            lines = pc.binary_join_element_wise(*columns, ",", null_handling="replace")
            text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
            print(text[0].as_py(), file=file)
    if n_guarded:
        logger.warning(
            "%d cells got a leading apostrophe, as a spreadsheet would run them as formulas. "
            "For IDs exactly as typed, pass --exact_ids or write .parquet.",
            n_guarded,
        )


def _cells(column: pd.Series, exact: bool) -> tuple[pa.Array, int]:
    """A column as CSV spells it, quoted only where need be; and how many cells were guarded."""
    values = _spelled(column) if column.dtype == object else pa.array(column)
    texts = pa.chunked_array(values if isinstance(values, pa.ChunkedArray) else [values])
    texts = texts.cast(pa.string()).combine_chunks()
    if column.dtype.kind in "iuf":
        return texts, 0
    texts, n_guarded = (texts, 0) if exact else guard(texts)
    if pc.any(awkward := pc.match_substring_regex(texts, r'[",\r\n]')).as_py():
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
        texts = pc.if_else(awkward, quoted, texts)
    return texts, n_guarded


def _spelled(column: pd.Series) -> pa.Array:
    codes, values = pd.factorize(column)
    texts = pa.array([id_text(value, str(column.name)) for value in values], pa.string())
    return texts.take(pa.array(codes, mask=codes < 0))


def _write_parquet(tables: Iterator[pd.DataFrame], path: Path) -> None:
    from pyarrow import parquet

    first = next(tables)
    types = {name: _object_type(first[name]) for name in first if first[name].dtype == object}
    block = _as_arrow(first, types)
    with parquet.ParquetWriter(path, block.schema) as writer:
        writer.write_table(block)
        for table in tables:
            writer.write_table(_as_arrow(table, types).cast(block.schema))


def _object_type(column: pd.Series) -> pa.DataType:
    """Decimals go as text, because the first block cannot tell the digits that later ones need."""
    value = next(iter(column.dropna()), None)
    return {UUID: pa.uuid(), bytes: pa.binary()}.get(type(value), pa.string())


def _as_arrow(table: pd.DataFrame, types: dict[str, pa.DataType]) -> pa.Table:
    block = pa.Table.from_pandas(table.assign(**dict.fromkeys(types)), preserve_index=False)
    for name, kind in types.items():
        if kind == pa.string():
            values = _spelled(table[name])
        else:
            raw = table[name].map(lambda each: getattr(each, "bytes", each), na_action="ignore")
            values = pa.array(raw, pa.binary(16 if kind == pa.uuid() else -1)).cast(kind)
        block = block.set_column(block.column_names.index(name), name, values)
    return block
