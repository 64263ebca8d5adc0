"""The columns in use of all sources, in batches with a row for each event."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from recbole_dcmgnn.errors import InputError, unknown
from recbole_dcmgnn.io.event_logs import id_columns, parsing
from recbole_dcmgnn.io.event_logs.names import alternatives, find, has_column
from recbole_dcmgnn.io.event_logs.options import LogOptions
from recbole_dcmgnn.io.event_logs.sources.base import Source
from recbole_dcmgnn.io.event_logs.sources.cells import Cells, chunked, joined, totals
from recbole_dcmgnn.io.ids import typed_ids
from recbole_dcmgnn.io.permissions import ANYONE

_OPTIONAL = ("quantity", "session")
"""Roles that only some of the inputs need to have."""


@dataclass(frozen=True, eq=False)
class Batch:
    """A column of unchecked values for each role.

    `origins` has the row of the sources behind each row here, counted over all sources.
    """

    columns: dict[str, pa.ChunkedArray]
    origins: np.ndarray | range

    def __len__(self) -> int:
        return len(self.origins)

    def codes(self, role: str) -> tuple[np.ndarray, pa.Array]:
        """Of a column that is a dictionary by now: each row's code, and the text of each code."""
        column = self.columns[role].chunk(0)
        return column.indices.to_numpy(), column.dictionary

    def described(self, causes: Mapping[str, np.ndarray]) -> pd.DataFrame:
        """The `origin`, `cause` and `text` of the rows that are listed under these causes.

        A cell of several lines is not shown, as it may have swallowed other columns.
        """
        rows = np.concatenate([np.zeros(0, np.int64), *causes.values()])
        names = np.repeat(np.array(list(causes), object), [len(each) for each in causes.values()])
        rows, names = rows[order := rows.argsort()], names[order]
        columns = (column.take(rows).to_pylist() for column in self.columns.values())
        cells = zip(*columns, strict=True) if len(rows) else ()
        texts = (",".join("" if cell is None else str(cell) for cell in row) for row in cells)
        shown = ["" if "\n" in text or "\r" in text else text for text in texts]
        origins = np.array([self.origins[row] for row in rows.tolist()], np.int64)
        return pd.DataFrame({"origin": origins, "cause": names, "text": shown})


class RawLog:
    """The rows of some sources, and the way from a row back to its line.

    `fresh` events may lack a quantity or a fallback column, and `timeless` ones the time.
    """

    def __init__(
        self, sources: Sequence[Source], options: LogOptions, *, fresh: bool, timeless: bool
    ) -> None:
        self.sources, self.options, self.fresh, self.timeless = sources, options, fresh, timeless
        self.name = sources[0].name if len(sources) == 1 else f"The log of {len(sources):,} inputs"
        self.mode = int(np.bitwise_and.reduce([ANYONE, *(source.mode for source in sources)]))
        self._found: set[str] = set()
        self._starts = [0]

    @property
    def n_malformed(self) -> int:
        return sum(source.n_malformed for source in self.sources)

    def what(self, role: str) -> str:
        return f"{self.name}: the column {self.options.roles[role]}"

    def batches(self, size: int) -> Iterator[Batch]:
        """Read the sources. Each batch but the last has at least `size` of their rows."""
        parts, start, end = [], 0, 0
        for source in self.sources:
            for part in self._read(source, size):
                parts.append(part)
                if (end := end + len(part["user"])) - start >= size:
                    yield self._batch(parts, start)
                    parts, start = [], end
            self._starts.append(end)
        if not self.timeless:
            self._check_all_found()
        if end > start or not end:
            yield self._batch(parts, start)

    def locate(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Add the `source`, `unit`, `line` and `span` to described rows, and all malformed rows."""
        bounds, parts = rows["origin"].searchsorted(self._starts), []
        for n, source in enumerate(self.sources):
            if len(its := rows.iloc[bounds[n] : bounds[n + 1]]) or source.n_malformed:
                own, repeats = np.unique(its["origin"] - self._starts[n], return_inverse=True)
                lines = source.lines(own)
                placed = lines[lines.index >= 0].iloc[repeats]
                found = pd.concat(
                    [
                        placed.assign(cause=its["cause"].array, text=its["text"].array),
                        lines[lines.index < 0].assign(cause=source.malformed, text=""),
                    ]
                ).sort_values("line", kind="stable")
                parts.append(found.assign(source=source.name, unit=source.unit))
        return pd.concat(parts)

    def _batch(self, parts: list[dict[str, Cells]], start: int) -> Batch:
        cells = {
            role: joined([part[role] for part in parts] or [Cells.nulls(0)], self.what(role))
            for role in self.options.roles
        }
        origins, columns = _one_row_each(cells, self.name)
        columns = {role: _compact(column) for role, column in columns.items()}
        every = range(start, start + len(cells["user"]))
        return Batch(columns, every if origins is None else start + origins)

    def _read(self, source: Source, size: int) -> Iterator[dict[str, Cells]]:
        wanted = {role: alternatives(name) for role, name in self.options.roles.items()}
        names = [name for each in wanted.values() for name in each]
        labelled = {} if source.behavior is None else {wanted["behavior"][0]: source.behavior}
        keys, values = tuple(source.partitions), list(source.partitions.values())
        present: set[str] = set()
        self._check_header(
            source, {*labelled, *(x for x in names if has_column(x, [*source.header, *keys]))}
        )
        for n_rows, cells in source.blocks([x for x in names if x not in labelled], size):
            placed = {x: values[at[0]] for x in names if x not in cells and (at := find(x, keys))}
            cells |= {name: _constant(text, n_rows) for name, text in (placed | labelled).items()}
            present |= cells.keys()
            choices = {
                role: [cells[x] for x in each if x in cells] for role, each in wanted.items()
            }
            yield {
                role: _first_filled(each or [Cells.nulls(n_rows)], self.what(role))
                for role, each in choices.items()
            }
        self._found |= present
        self._check_header(source, present)  # a nested field shows only in the rows

    def _check_header(self, source: Source, present: set[str]) -> None:
        for role, name in self.options.roles.items() if source.header and source.has_schema else ():
            if present.isdisjoint(each := alternatives(name)) and role not in _OPTIONAL:
                error = unknown(f"--{role} column", each[0], [*source.header, *source.partitions])
                raise InputError(f"{source.name}: {error}")

    def _check_all_found(self) -> None:
        """A name that no source has is a slip, even if another can stand in for it."""
        header = [name for source in self.sources for name in source.header]
        for role, name in self.options.roles.items() if header else ():
            if self.fresh and (role != "item" or self._found.intersection(alternatives(name))):
                continue
            for each in () if name in self._found else name.split("|"):
                if each.strip() not in self._found:
                    raise unknown(f"--{role} column", each, header)


def _compact(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A slice of a long column is copied, or all of that would be stored and sent with it."""
    if column.get_total_buffer_size() < 2 * column.nbytes + (1 << 20):
        return column
    return chunked(pa.concat_arrays(column.chunks))


def _constant(text: str | None, n_rows: int) -> Cells:
    """An integer if it is spelled as one, so that `007` stays apart from `7`."""
    if text is None:
        return Cells.nulls(n_rows)
    return Cells(chunked(pa.repeat(typed_ids(pa.array([text]), "integer")[0], n_rows)))


def _first_filled(choices: list[Cells], what: str) -> Cells:
    """Each row's cells from the first of the choices that has a value there."""
    if len(choices) == 1:
        return choices[0]
    every, n_rows = joined(choices, what), len(choices[0])
    codes, texts, _ = id_columns.spelled(every.values, what)
    filled = totals(~parsing.is_blank(texts)[codes], every.sizes).reshape(len(choices), n_rows) > 0
    chosen = filled.argmax(axis=0) * n_rows + np.arange(n_rows)
    if every.counts is None:
        return Cells(every.values.take(chosen))
    counts, starts = every.counts[chosen], (np.cumsum(every.counts) - every.counts)[chosen]
    return Cells(every.values.take(np.repeat(starts, counts) + _places_in(counts)), counts)


def _places_in(counts: np.ndarray) -> np.ndarray:
    """0, 1, 2, 0, 1 for the counts 3 and 2."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def _one_row_each(
    cells: dict[str, Cells], name: str
) -> tuple[np.ndarray | None, dict[str, pa.ChunkedArray]]:
    """A row for each member of a row's lists, with its single values; and the row behind each."""
    if all(each.counts is None for each in cells.values()):
        return None, {role: each.values for role, each in cells.items()}
    counts = np.max([each.sizes for each in cells.values()], axis=0).clip(min=1)
    origins, places, columns = np.repeat(np.arange(len(counts)), counts), _places_in(counts), {}
    for role, each in cells.items():
        if ((each.sizes > 1) & (each.sizes != counts)).any():
            raise InputError(f"{name}: the lists under --{role} differ in length from the others.")
        sizes, starts = each.sizes[origins], (np.cumsum(each.sizes) - each.sizes)[origins]
        columns[role] = each.values.take(pa.array(starts + places * (sizes > 1), mask=sizes == 0))
    return origins, columns
