"""The values of one field as an Arrow column, whatever they came as and however deep they lay."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import from_json

from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.io.event_logs import id_columns, parsing
from recbole_dcmgnn.io.event_logs.names import find
from recbole_dcmgnn.io.ids import id_text

ABSENT = object()
"""What `pluck` gives for a field that is not there."""

_NAME_ONE = "Name one of them after a dot, as in items.item_id."
_LISTS = (list, tuple, np.ndarray)
_ARROW_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


@dataclass(frozen=True, eq=False)
class Cells:
    """A value for each row or, where rows hold lists, `counts` of them in turn."""

    values: pa.ChunkedArray
    counts: np.ndarray | None = None

    @staticmethod
    def nulls(n_rows: int) -> "Cells":
        return Cells(chunked(pa.nulls(n_rows, pa.string())))

    def __len__(self) -> int:
        return len(self.values if self.counts is None else self.counts)

    @property
    def sizes(self) -> np.ndarray:
        return np.ones(len(self), dtype=np.int64) if self.counts is None else self.counts


def from_arrow(column: pa.ChunkedArray, path: str, what: str) -> Cells | None:
    """The field at `path` inside structs, lists and JSON text. None if there is no such field."""
    column = parsing.simplest(column)
    if isinstance(column.type, _ARROW_LISTS) and not pa.types.is_map(column.type):
        counts = pc.list_value_length(column).fill_null(0).to_numpy().astype(np.int64)
        inner = from_arrow(pc.list_flatten(column), path, what)
        return None if inner is None else Cells(inner.values, totals(inner.sizes, counts))
    if pa.types.is_struct(column.type):
        if not path:
            raise InputError(f"{what} has the fields {', '.join(column.type.names)}. {_NAME_ONE}")
        found = find(path, tuple(column.type.names))
        return found and from_arrow(pc.struct_field(column, [found[0]]), found[1], what)
    if not path:
        return Cells(column)
    return _plucked(column.to_pylist(maps_as_pydicts="lossy"), path, what)


def from_pandas(column: pd.Series, path: str, what: str) -> Cells | None:
    """As `from_arrow`, for a column that may hold any objects."""
    if isinstance(column.dtype, pd.CategoricalDtype) and not path:
        codes = column.cat.codes.to_numpy()
        categories = from_pandas(pd.Series(column.cat.categories), "", what)
        if categories is not None and categories.counts is None:
            return Cells(categories.values.take(pa.array(codes, mask=codes < 0)))
    if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
        return _plucked(column.where(column.notna(), None).tolist(), path, what)
    try:
        return from_arrow(chunked(pa.array(column)), path, what)
    except (pa.ArrowException, UnicodeError) as error:
        raise InputError(f"{what} cannot be read: {error}") from None


def pluck(value: Any, path: str) -> Any:
    """What lies at `path` inside dicts, lists and JSON text. Lists give one flat list."""
    if isinstance(value, _LISTS):
        inner = [pluck(each, path) for each in value]
        if path and all(each is ABSENT for each in inner):
            return ABSENT
        return [leaf for each in inner for leaf in (each if type(each) is list else [each])]
    if not path:
        return value
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError):
            return pluck(from_json(value), path)
    if isinstance(value, Mapping) and (found := find(path, keys := tuple(value))):
        return pluck(value[keys[found[0]]], found[1])
    return ABSENT


def _plucked(objects: list[Any], path: str, what: str) -> Cells | None:
    if path:
        objects = [pluck(each, path) for each in objects]
        if objects and all(each is ABSENT for each in objects):
            return None
    return from_objects(objects, what)


def from_objects(objects: Any, what: str) -> Cells:
    """Objects of one type keep it. Mixed ones become text, as Arrow would bend them to one."""
    objects, counts = [None if each is ABSENT else each for each in objects], None
    if any(issubclass(kind, _LISTS) for kind in set(map(type, objects))):
        lists = [pluck([each], "") for each in objects]
        counts = np.array([len(each) for each in lists], dtype=np.int64)
        objects = [None if leaf is ABSENT else leaf for each in lists for leaf in each]
    return Cells(parsing.simplest(chunked(_typed(objects, what))), counts)


def _typed(objects: list[Any], what: str) -> pa.Array:
    types = set(map(type, objects)) - {type(None)}
    if any(issubclass(kind, Mapping) for kind in types):
        raise InputError(f"{what} has fields. {_NAME_ONE}")
    if types == {UUID}:
        return pa.array([each and each.bytes for each in objects], pa.binary(16)).cast(pa.uuid())
    if len(types) > 1:  # a gap may be NaN or NaT
        objects = [None if pd.isna(each) else each for each in objects]
        types = set(map(type, objects)) - {type(None)}
    if len(types) > 1 and all(issubclass(kind, np.integer) or kind is int for kind in types):
        objects, types = [each if each is None else int(each) for each in objects], {int}
    for kind in (None, pa.uint64()) if len(types) <= 1 else ():
        with suppress(pa.ArrowException, OverflowError, TypeError, UnicodeError):
            return pa.array(objects, kind, from_pandas=True)
    texts = (str(each).lower() if isinstance(each, bool) else each for each in objects)
    return pa.array([None if each is None else id_text(each, what) for each in texts], pa.string())


def chunked(values: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])


def totals(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The sum of each run of `counts` values."""
    return np.diff(np.concatenate([[0], np.cumsum(values)])[np.append(0, np.cumsum(counts))])


def joined(parts: Sequence[Cells], what: str) -> Cells:
    """The rows of all parts in turn, in one type that holds each value exactly."""
    flat = all(part.counts is None for part in parts)
    counts = None if flat else np.concatenate([part.sizes for part in parts])
    columns = [part.values for part in parts if len(part.values)] or [parts[0].values]
    types = {column.type for column in columns if column.null_count < len(column)}
    if len(types) > 1:
        columns = _in_one_type(columns, types, what)
    kind = next((c.type for c in columns if c.null_count < len(c)), columns[0].type)
    chunks = [c.chunks if c.type == kind else [pa.nulls(len(c), kind)] for c in columns]
    return Cells(pa.chunked_array([each for chunk in chunks for each in chunk], kind), counts)


def _in_one_type(
    columns: list[pa.ChunkedArray], types: set[pa.DataType], what: str
) -> list[pa.ChunkedArray]:
    with suppress(pa.ArrowException):
        if all(pa.types.is_timestamp(kind) or pa.types.is_date(kind) for kind in types):
            return [column.cast(pa.timestamp("us"), safe=False) for column in columns]
        if all(pa.types.is_integer(kind) for kind in types):
            return [column.cast(pa.int64()) for column in columns]
    columns = [c.cast(pa.string()) if c.type == pa.bool_() else c for c in columns]
    spelled = [id_columns.spelled(column, what) for column in columns]
    texts = [chunked(pc.if_else(pc.equal(t, ""), None, t).take(codes)) for codes, t, _ in spelled]
    if all(
        k == "integer" or t.null_count == len(t) for t, (*_, k) in zip(texts, spelled, strict=True)
    ):
        with suppress(pa.ArrowInvalid):
            return [column.cast(pa.int64()) for column in texts]
    return texts
