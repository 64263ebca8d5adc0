"""Sources whose columns have types: frames, Parquet and Arrow files, and workbooks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from recbole_dcmgnn.core.threads import slices
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.io.event_logs.names import find, has_column
from recbole_dcmgnn.io.event_logs.options import LogOptions
from recbole_dcmgnn.io.event_logs.sources.base import Block, Source
from recbole_dcmgnn.io.event_logs.sources.cells import chunked, from_arrow, from_pandas

_TITLE_ROWS = 200


Column: TypeAlias = pd.Series | pa.ChunkedArray
Parts = Callable[[list[int], int], Iterable[Sequence[Column]]]
"""Gives the columns at some positions, for at most so many rows at a time."""


class Table(Source):
    """Columns that need no parsing."""

    def __init__(
        self,
        name: str,
        header: Sequence[object],
        parts: Parts,
        options: LogOptions,
        first_row: int = 1,
    ) -> None:
        self.name, self.header = name, [str(each) for each in header]
        self._parts, self._first_row = parts, first_row
        if options.columns and self.header == [str(n) for n in range(len(options.columns))]:
            self.header = options.columns

    def blocks(self, names: Sequence[str], size: int) -> Iterator[Block]:
        found = {name: place for name in names if (place := find(name, tuple(self.header)))}
        for columns in self._parts([n for n, _ in found.values()], size) if found else ():
            cells = {}
            for (name, (_, path)), column in zip(found.items(), columns, strict=True):
                convert = from_pandas if isinstance(column, pd.Series) else from_arrow
                cells[name] = convert(column, path, self.what(name))
            yield len(columns[0]), {name: each for name, each in cells.items() if each is not None}

    def lines(self, rows: np.ndarray) -> pd.DataFrame:
        return super().lines(rows).assign(line=rows + self._first_row)


def _in_parts(column: Callable[[int], Column]) -> Parts:
    """For a table in memory. `column` fetches one by its position."""

    def parts(positions: list[int], size: int) -> Iterator[list[Column]]:
        columns = [column(n) for n in positions]
        for rows in slices(len(columns[0]), size):
            yield [c.iloc[rows] if isinstance(c, pd.Series) else c[rows] for c in columns]

    return parts


def frame_source(frame: Any, options: LogOptions) -> Table:
    """A DataFrame, whose named index counts as columns, or any table that speaks Arrow."""
    if isinstance(frame, pd.DataFrame):
        levels = [name for name in frame.index.names if name and name not in frame.columns]
        frame = frame.reset_index(levels) if levels else frame
        return Table("The DataFrame", frame.columns, _in_parts(lambda n: frame.iloc[:, n]), options)
    with _reading(f"The {type(frame).__name__}", "a table"):
        table = pa.table(frame)
    return Table("The table", table.column_names, _in_parts(table.column), options)


def parquet_source(path: Path, name: str, options: LogOptions) -> Table:
    from pyarrow import parquet  # slow to import

    def parts(positions: list[int], size: int) -> Iterator[list[Column]]:
        wanted = [header[n] for n in positions]
        with _reading(name, "a Parquet file"), parquet.ParquetFile(path, pre_buffer=False) as file:
            none = pa.RecordBatch.from_pylist([], file.schema_arrow)
            for batch in chain(file.iter_batches(size, columns=list({*wanted})), [none]):
                yield [chunked(batch.column(each)) for each in wanted]

    with _reading(name, "a Parquet file"):
        header = parquet.read_schema(path).names
    return Table(name, header, parts, options)


def arrow_source(path: Path, name: str, options: LogOptions) -> Table:
    with _reading(name, "an Arrow file"), pa.memory_map(str(path)) as file:
        table = pa.ipc.open_file(file).read_all()
    return Table(name, table.column_names, _in_parts(table.column), options)


def sheet_sources(path: Path, name: str, options: LogOptions) -> list[Table]:
    """Each sheet with the most of the named columns, as a long export runs over several."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        merged = path.suffix.lower() != ".ods"
        pages = (book.get_sheet_by_name(n, load_merged_cells=merged) for n in book.sheet_names)
        sheets = [_sheet(_rows(page), f"{name}, sheet {page.name}", options) for page in pages]
    except CalamineError as error:
        raise InputError(f"{name} cannot be read as a workbook: {error}") from None
    best = max((n_named for n_named, _ in sheets), default=0)
    return [table for n_named, table in sheets if n_named == best]


def _rows(sheet: Any) -> list[list[Any]]:
    """A cell that is merged over several rows holds for each of them."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    return rows


def _sheet(rows: list[list[Any]], name: str, options: LogOptions) -> tuple[int, Table]:
    """The table under the first row that has the most of the named columns, and their number."""
    roles = options.roles.values()
    scores = [sum(has_column(role, map(str, row)) for role in roles) for row in rows[:_TITLE_ROWS]]
    start = int(np.argmax(scores)) + 1 if any(scores) or (rows and not options.columns) else 0
    header = rows[start - 1] if start else range(len(rows[0]) if rows else 0)

    def column(n: int) -> pd.Series:
        return pd.Series([None if row[n] == "" else row[n] for row in rows[start:]], dtype=object)

    return max(scores, default=-1), Table(name, header, _in_parts(column), options, start + 1)


@contextmanager
def _reading(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, MemoryError):
            raise
        raise InputError(f"{name} cannot be read as {kind}: {str(error).strip()}") from None
