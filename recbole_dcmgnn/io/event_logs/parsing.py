"""Columns as text or as numbers. Whatever is slow is done once for each distinct value."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_dcmgnn.errors import InputError

_GROUPED = r"^\d{1,3}((,\d{3}){2,}|(\.\d{3}){2,}|([ '\x{a0}\x{202f}]\d{3})+)$"
_DECIMAL_COMMA = r"^(\d+),(\d{1,2})$|^(\d{4,}),(\d+)$"
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


class CellError(InputError):
    """A value that stops the reading. The reader adds the line on which it stands."""

    def __init__(self, value: str, problem: str) -> None:
        super().__init__(value, problem)
        self.value, self.problem = value, problem

    def __str__(self) -> str:
        return f"{self.value!r} {self.problem}"


def simplest(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Categories as their values, and one type for each family of Arrow's types."""
    if pa.types.is_dictionary(column.type):
        values = (simplest(pa.chunked_array([each.dictionary])) for each in column.chunks)
        decoded = [v.take(each.indices) for v, each in zip(values, column.chunks, strict=True)]
        empty = simplest(pa.chunked_array([], column.type.value_type))
        column = pa.chunked_array([c for each in decoded for c in each.chunks], empty.type)
    if column.type in (pa.large_string(), pa.string_view(), pa.null()):
        with suppress(pa.ArrowInvalid):  # a chunk of more than 2 GiB stays large
            return column.cast(pa.string())
    return column.cast(pa.binary()) if column.type == pa.binary_view() else column


def encode(column: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Each row's code, and the value of each code."""
    try:
        encoded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
    except pa.ArrowNotImplementedError:
        raise InputError(f"A column of type {column.type} cannot be read as text.") from None
    return encoded.indices.to_numpy(), encoded.dictionary


def distinct(column: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Each row's code, and the text of each code. A missing value is the empty text."""
    codes, values = encode(_as_integers(column) if pa.types.is_string(column.type) else column)
    if pa.types.is_decimal(values.type):
        values = values.cast(pa.float64())
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
    try:
        return codes, values.cast(pa.string()).fill_null("")
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InputError(f"A column of type {column.type} cannot be read as text.") from None


def _as_integers(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Integers hash three times as fast, and serve if each spells its text again: `007` fails."""
    if all(pc.all(pc.ascii_is_decimal(part)).as_py() for part in (texts[:100], texts)):
        with suppress(pa.ArrowInvalid):
            if pc.all(pc.equal(texts.filter(pc.starts_with(texts, "0")), "0"), min_count=0).as_py():
                return texts.cast(pa.int64())
    return texts


def flags(condition: pa.Array) -> np.ndarray:
    return condition.to_numpy(zero_copy_only=False)


def is_blank(texts: pa.Array) -> np.ndarray:
    return flags(pc.or_(pc.equal(texts, ""), pc.utf8_is_space(texts)))


def numbers(texts: pa.Array) -> np.ndarray:
    """Numbers as spreadsheets write them, with digit groups or a decimal comma. Others are NaN."""
    texts = pc.utf8_trim_whitespace(texts)
    grouped = pc.match_substring_regex(texts, _GROUPED)
    texts = pc.if_else(grouped, pc.replace_substring_regex(texts, r"\D", ""), texts)
    texts = pc.replace_substring_regex(texts, _DECIMAL_COMMA, r"\1\3.\2\4")
    texts = pc.if_else(pc.match_substring_regex(texts, _NUMBER), texts, None)
    return texts.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
