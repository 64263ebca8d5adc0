"""CSV and its kin. pyarrow parses them; this finds the header and the line behind a row."""

import csv as python_csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from recbole_dcmgnn.core.threads import slices
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.io.atomic import MAX_ROW_BYTES, ROW_TOO_LONG, parse_problem
from recbole_dcmgnn.io.event_logs.names import find, has_column
from recbole_dcmgnn.io.event_logs.options import LogOptions
from recbole_dcmgnn.io.event_logs.sources.base import Block, Source
from recbole_dcmgnn.io.event_logs.sources.cells import chunked, from_arrow
from recbole_dcmgnn.io.event_logs.sources.streams import opened

_SEPARATORS = ",\t;| "
_LINE_END = r"\r\n?|\n"
_NAME = r"\s*[^\W\d][\w :]*"  # what may be a column's name; other cells are not shown
_SAMPLE_LINES = 200


class DelimitedFile(Source):
    """A text file of rows. A blank line is a row of empty cells."""

    unit = "line"

    def __init__(self, path: Path, name: str, options: LogOptions) -> None:
        self.path, self.name, self.options = path, name, options
        with self._open() as stream:
            text = io.TextIOWrapper(stream, encoding=options.encoding)
            lines: list[str] = []
            while len(lines) < _SAMPLE_LINES and (line := text.readline(MAX_ROW_BYTES + 1)):
                if len(line) > MAX_ROW_BYTES:
                    raise InputError(f"{name}, line {len(lines) + 1}: {ROW_TOO_LONG}.")
                lines.append(line.removeprefix("\ufeff"))
        if not "".join(lines).strip():
            raise InputError(f"{name} is empty.")
        samples = {sep: self._cells(lines, sep) for sep in options.separator or _SEPARATORS}
        layout = self._without_header if options.columns else self._with_header
        self.separator, self.skipped, self.header = layout(samples)
        rows = [cells for cells in samples[self.separator] if len(cells) == len(self.header)]
        self._spaced = all(cell.startswith(" ") for cells in rows for cell in cells[1:])
        self._header_only = self.skipped == len(lines) < _SAMPLE_LINES

    def blocks(self, names: Sequence[str], size: int) -> Iterator[Block]:
        found = {name: place for name in names if (place := find(name, tuple(self.header)))}
        for batch in self._batches(sorted({n for n, _ in found.values()} or {0})):
            for rows in slices(len(batch), size):
                cells = {
                    name: from_arrow(self._column(batch[rows], n), path, self.name)
                    for name, (n, path) in found.items()
                }
                yield len(batch[rows]), {x: each for x, each in cells.items() if each is not None}

    def _batches(self, positions: list[int]) -> Iterator[pa.RecordBatch]:
        malformed: list[Any] = []
        if not self._header_only:
            with self._open() as stream:
                yield from csv.open_csv(stream, *self._dialect(positions, malformed, threads=True))
        yield pa.record_batch({str(n): pa.array([], pa.string()) for n in positions})
        self.n_malformed = sum(not self._is_blank(row.text) for row in malformed)

    def _column(self, batch: pa.RecordBatch, position: int) -> pa.ChunkedArray:
        """In `a, b, c`, the space belongs to the separator."""
        column = chunked(batch.column(str(position)))
        return pc.utf8_ltrim(column, " ") if self._spaced else column

    def lines(self, rows: np.ndarray) -> pd.DataFrame:
        """This reads the file again, as only one thread can count lines."""
        malformed: list[Any] = []
        breaks: dict[int, int] = {}
        n_rows, dialect = 0, self._dialect(list(range(len(self.header))), malformed, threads=False)
        with self._open() as stream:
            for batch in csv.open_csv(stream, *dialect):
                counts = np.zeros(len(batch), int) + sum(map(_line_breaks, batch.columns))
                breaks |= {n_rows + row: counts[row] for row in np.flatnonzero(counts).tolist()}
                n_rows += len(batch)
        # A record is a row, or a malformed one.
        skipped = np.array([row.number - self.skipped - 1 for row in malformed], dtype=np.int64)
        before = skipped - np.arange(len(skipped))
        long = np.array(list(breaks), dtype=np.int64)
        rows_too, long = (each + before.searchsorted(each, "right") for each in (rows, long))
        their_breaks = [len(re.findall(_LINE_END, row.text)) for row in malformed]
        extra = pd.Series([*breaks.values(), *their_breaks], np.append(long, skipped), np.int64)
        filled = skipped[[not self._is_blank(row.text) for row in malformed]]
        records, extra = np.append(rows_too, filled), extra.sort_index()
        above = np.append(0, extra.cumsum())[extra.index.searchsorted(records)]
        spans = 1 + extra.reindex(records, fill_value=0).to_numpy()
        return pd.DataFrame(
            {"line": self.skipped + 1 + records + above, "span": spans},
            index=np.concatenate([rows, np.full(len(filled), -1)]),
        )

    def _is_blank(self, text: str) -> bool:
        return not text.replace(self.separator, "").strip()

    def _cells(self, lines: list[str], separator: str) -> list[list[str]]:
        quoting: Any = python_csv.QUOTE_MINIMAL if self.options.quoting else python_csv.QUOTE_NONE
        starts = (line[: python_csv.field_size_limit()] for line in lines)
        return [next(python_csv.reader([x], delimiter=separator, quoting=quoting)) for x in starts]

    def _with_header(self, samples: dict[str, list[list[str]]]) -> tuple[str, int, list[str]]:
        """The header is the first line that has the most of the named columns."""
        names = self.options.roles.values()
        scores = {
            (separator, n): sum(has_column(name, cells) for name in names)
            for separator, rows in samples.items()
            for n, cells in enumerate(rows)
        }
        separator, n = max(scores, key=lambda place: (scores[place], place[0] != " ", -place[1]))
        if not scores[separator, n]:
            first = max((next(filter(None, rows)) for rows in samples.values()), key=len)
            shown = [cell if re.fullmatch(_NAME, cell) else "..." for cell in first]
            raise InputError(
                f"{self.name} has no header with the columns {', '.join(names)}; it starts with "
                f"{','.join(shown)[:120]!r}. If it has no header, name all its columns "
                "with --columns=a,b,c. Otherwise check --separator and --encoding."
            )
        header, rows = samples[separator][n], samples[separator][n + 1 :]
        # A separator at the end of each line may be missing from the header, or be there alone.
        width = _usual_width(rows) or len(header)
        common = min(width, len(header))
        if not any("".join(cells[common:]).strip() for cells in [header, *rows]):
            header = (header + [""] * width)[:width]
        return separator, n + 1, header

    def _without_header(self, samples: dict[str, list[list[str]]]) -> tuple[str, int, list[str]]:
        header = list(self.options.columns or ())
        widths = {separator: _usual_width(rows) for separator, rows in samples.items()}
        for separator, rows in samples.items():
            if widths[separator] == len(header):
                n = next(n for n, cells in enumerate(rows) if len(cells) == len(header))
                is_header = all(
                    has_column(name, rows[n]) for name in (self.options.user, self.options.item)
                )
                return separator, n + 1 if is_header else 0, header
        raise InputError(
            f"--columns names {len(header)} columns, but the rows of {self.name} have "
            f"{max(widths.values())}. Name them all, or check --separator."
        )

    def _dialect(self, positions: list[int], malformed: list[Any], *, threads: bool) -> list[Any]:
        def skip(row: Any) -> str:
            malformed.append(row)
            return "skip"

        names, kind = [str(n) for n in range(len(self.header))], pa.string()
        return [
            csv.ReadOptions(
                column_names=names,
                skip_rows=self.skipped,
                use_threads=threads,
                block_size=MAX_ROW_BYTES,
                encoding=self.options.encoding,
            ),
            csv.ParseOptions(
                delimiter=self.separator,
                quote_char='"' if self.options.quoting else False,
                newlines_in_values=self.options.quoting,
                ignore_empty_lines=False,
                invalid_row_handler=skip,
            ),
            csv.ConvertOptions(
                include_columns=[names[n] for n in positions],
                column_types=dict.fromkeys(names, kind if threads else pa.binary()),
            ),
        ]

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with opened(self.path, self.name, self.options.encoding) as stream:
            try:
                yield stream
            except (pa.ArrowInvalid, python_csv.Error) as error:
                if re.search(r"UTF8|Expected \d+ columns", str(error)):  # `skip` gets only UTF-8
                    raise UnicodeError from None
                raise InputError(
                    f"Cannot parse {self.name}: {parse_problem(error)}. If a quote is never "
                    "closed, mend it or pass --quoting=false."
                ) from None


def _line_breaks(column: pa.Array) -> np.ndarray | int:
    """Those in each cell. Most columns have none, which a look at all their bytes shows sooner."""
    data = column.buffers()[2].to_pybytes()
    if b"\n" in data or b"\r" in data:
        return pc.count_substring_regex(column, _LINE_END).to_numpy()
    return 0


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(cells) for cells in rows if "".join(cells).strip())
    return max(widths, key=lambda width: (widths[width], width), default=0)
