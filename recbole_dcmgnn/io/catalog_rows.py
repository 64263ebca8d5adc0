"""The rows of a catalog as text, from any source that an event log can have."""

import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import reduce
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_dcmgnn.errors import InputError, unknown
from recbole_dcmgnn.io.event_logs import id_columns, parsing
from recbole_dcmgnn.io.event_logs.names import matches
from recbole_dcmgnn.io.event_logs.options import LogOptions
from recbole_dcmgnn.io.event_logs.sources import LogInput
from recbole_dcmgnn.io.event_logs.sources.base import Source
from recbole_dcmgnn.io.event_logs.sources.cells import ABSENT, Cells, chunked, joined, pluck
from recbole_dcmgnn.io.event_logs.sources.delimited import DelimitedFile
from recbole_dcmgnn.io.event_logs.sources.inputs import are_dicts, labelled_inputs, open_sources
from recbole_dcmgnn.io.event_logs.sources.tables import Table
from recbole_dcmgnn.io.permissions import ANYONE

logger = logging.getLogger(__name__)

_ATOMIC_TYPES = ("token", "token_seq", "float", "float_seq")


@dataclass(frozen=True, eq=False)
class CatalogColumn:
    """A column whose kind is not settled yet.

    Attributes:
        cells: Its values.
        is_given: Whether each row has the column at all. One that has not keeps its old value.
        atomic_type: Such as `token_seq`, if the header is that of RecBole's `.item` file.
    """

    cells: Cells
    is_given: np.ndarray
    atomic_type: str | None


@dataclass(frozen=True, eq=False)
class CatalogRows:
    """One row for each ID.

    Attributes:
        ids: The items' IDs, spelled as a log's are.
        id_column: The name of their column.
        columns: All others, by name.
        are_dicts: Whether the rows were given one by one, and not as a table.
        mode: The widest permissions for what is made from them.
    """

    ids: list[str]
    id_column: str
    columns: dict[str, CatalogColumn]
    are_dicts: bool
    mode: int


def read_catalog(
    given: LogInput | Mapping[str, Any],
    id_names: Sequence[str],
    log_options: LogOptions,
    query: str | None = None,
    encoding: str | None = None,
) -> CatalogRows:
    """Read a file, frame, query or list of dicts. The IDs are in the first of `id_names` it has."""
    rows: Any = [given] if isinstance(given, Mapping) else given
    inputs = [each for _, each in labelled_inputs(rows)]
    is_atomic = all(isinstance(x, str | PathLike) and str(x).endswith(".item") for x in inputs)
    names = "|".join(dict.fromkeys(id_names))
    dialect = {"query": query, "encoding": encoding or log_options.encoding}
    options = LogOptions.of(
        {"user": names, "item": f"{names}|{id_names[0]}", "quoting": not is_atomic} | dialect
    )
    with ExitStack() as scratch:
        try:
            sources = open_sources(rows, options, scratch)
            parts = [_read(source, id_names) for source in sources]
        except InputError as error:
            raise _in_catalog_words(error, id_names[0]) from None
    parts = [part for part in parts if part[0] in part[1] and len(part[1][part[0]])]
    if not parts:
        raise InputError("The catalog has no rows.")
    sizes, columns = [len(cells[id_column]) for id_column, cells in parts], {}
    for header in dict.fromkeys(name for key, cells in parts for name in cells if name != key):
        name, atomic_type = _typed_name(header)
        pieces = [
            cells.get(header, Cells(chunked(pa.nulls(size, pa.string()))))
            for (_, cells), size in zip(parts, sizes, strict=True)
        ]
        is_given = np.repeat([header in cells for _, cells in parts], sizes)
        if are_dicts(rows):
            is_given = np.array([header in row or pluck(row, header) is not ABSENT for row in rows])
        cells = joined(pieces, f"The catalog's column {name}")
        columns[name] = CatalogColumn(cells, is_given, atomic_type)
    id_column = _typed_name(parts[0][0])[0]
    ids = joined([cells[key] for key, cells in parts], f"The catalog's column {id_column}")
    texts = _ids(ids, id_column, columns, strip=log_options.strip_ids is not False)
    if not (filled := texts != "").all():
        columns = {name: _rows_of(column, filled) for name, column in columns.items()}
    mode = int(np.bitwise_and.reduce([ANYONE, *(source.mode for source in sources)]))
    return CatalogRows(texts[filled].tolist(), id_column, columns, are_dicts(rows), mode)


def _in_catalog_words(error: InputError, id_name: str) -> InputError:
    if " has no header with " in (text := str(error)):
        return InputError(
            f"{text.partition(' has no header with ')[0]} has no header with the column "
            f"{id_name}. Name the catalog's column of item IDs with --catalog_id."
        )
    text = text.replace("the files of events", "the catalog")
    text = re.sub("--(query|encoding)", r"--catalog_\1", text)
    return InputError(text.replace("Events come", "A catalog comes"))


def _read(source: Source, id_names: Sequence[str]) -> tuple[str, dict[str, Cells]]:
    """The name of the column of IDs, and every column."""
    header = [name for name in source.all_names() if name.strip()]
    if not header:
        return "", {}
    places = [place for name in id_names for place in matches(name, header)]
    if not places:
        error = unknown("column of item IDs", id_names[0], header)
        raise InputError(f"The catalog: {error} Name it with --catalog_id.")
    if isinstance(source, Table):
        cells: dict[str, Cells] = {}
        for name in header:
            try:
                cells |= source.read([name])
            except InputError:
                if name == header[places[0]]:
                    raise
                logger.warning("The catalog's column %s holds no plain values: left out.", name)
    else:
        cells = source.read(header)
    if isinstance(source, DelimitedFile):  # files that were joined repeat their header
        texts = {name: pc.utf8_ltrim(each.values, "\ufeff") for name, each in cells.items()}
        is_row = reduce(pc.or_, (pc.not_equal(column, name) for name, column in texts.items()))
        cells = {name: Cells(each.values.filter(is_row)) for name, each in cells.items()}
    if source.n_malformed:
        line = source.lines(np.zeros(0, np.int64))["line"].min()
        raise InputError(f"{source.name}, {source.unit} {line}: {source.malformed}. Mend that row.")
    n_rows = max(map(len, cells.values()), default=0)
    for name, text in source.partitions.items():
        if not matches(name, header):
            cells[name] = Cells(chunked(pa.repeat(pa.scalar(text, pa.string()), n_rows)))
    return header[places[0]], cells


def _typed_name(header: str) -> tuple[str, str | None]:
    name, _, kind = header.strip().rpartition(":")
    return (name, kind) if name and kind in _ATOMIC_TYPES else (header.strip(), None)


def _ids(
    cells: Cells, name: str, columns: Mapping[str, CatalogColumn], *, strip: bool
) -> np.ndarray:
    """Each row's ID. Only a row that is blank all through may have none."""
    what = f"The catalog's column {name}"
    if cells.counts is not None:
        raise InputError(f"{what} holds lists. Give each item a row of its own.")
    codes, texts, _ = id_columns.spelled(cells.values, what)
    texts = pc.if_else(
        parsing.is_blank(texts), "", pc.utf8_trim_whitespace(texts) if strip else texts
    )
    if pc.any(pc.match_substring_regex(texts, r"[\t\r\n]")).as_py():
        raise InputError(f"{what} has an ID with a tab or a line break. Remove it.")
    ids = texts.to_numpy(zero_copy_only=False)[codes]
    if (is_blank := ids == "").any():
        others = (_rows_of(column, is_blank).cells.values for column in columns.values())
        if is_blank.all() or not all(
            parsing.is_blank(parsing.distinct(x)[1]).all() for x in others
        ):
            raise InputError(f"{what} is empty in {is_blank.sum():,} rows. Give each row an ID.")
    if len(twice := ids[pd.Index(ids).duplicated() & ~is_blank]):
        raise InputError(
            f"The catalog has two rows for the ID {twice[0]!r} ({len(twice):,} such rows in all). "
            "Keep one row for each item."
        )
    return ids


def _rows_of(column: CatalogColumn, flags: np.ndarray) -> CatalogColumn:
    cells = column.cells
    counts = None if cells.counts is None else cells.counts[flags]
    values = cells.values.filter(np.repeat(flags, cells.sizes))
    return CatalogColumn(Cells(values, counts), column.is_given[flags], column.atomic_type)
