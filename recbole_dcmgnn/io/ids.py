"""IDs as text. Logs and requests share one spelling, so an ID of the log is known in a request."""

import io
import math
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from enum import Enum
from os import PathLike
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa

from recbole_dcmgnn.errors import InputError

WHOLE = r"-?(0|[1-9]\d*)"
WITH_ZERO_FRACTION = WHOLE + r"\.0+"
WITH_EXPONENT = r"-?\d(\.\d+[eE]\+?|[eE]\+)\d\d?"
"""As programs print floats. Codes such as `1e3` and `12E45` do not match."""

_IS_WHOLE = re.compile(WHOLE, re.ASCII).fullmatch
_IS_FLOAT = re.compile(f"{WITH_ZERO_FRACTION}|{WITH_EXPONENT}", re.ASCII).fullmatch
_HEX = "\\x"
_SINGLE = (str, bytes, bytearray)


def id_texts(ids: Any, what: str) -> list[str]:
    """Each ID once, in the given order, spelled as the reader of event logs spells it.

    Args:
        ids: One ID, or any container of them: a list, set, generator, array, tensor, Series,
            Index or table of one column.
        what: The argument's name, such as `deny`, for messages.

    Raises:
        InputError: For a mapping, a table of several columns, a missing value, or a float that is
            too large to be exact.
    """
    if type(ids) in (str, int):
        return [id_text(ids, what)]
    return list(dict.fromkeys(id_text(_sole(each, what), what) for each in _members(ids, what)))


def id_text(value: Any, what: str) -> str:
    """One ID's spelling. Equal numbers have one spelling, whatever their types."""
    if type(value) is str and value.isascii():
        return value
    if type(value) is int:
        return str(value)
    if isinstance(value, Enum):
        return id_text(value.value, what)
    if isinstance(value, str):
        return _encodable(str(value), what)
    if isinstance(value, bytes | bytearray | memoryview):
        return _bytes_text(bytes(value))
    if isinstance(value, bool | np.bool_):
        raise InputError(f"{what} has the truth value {value}. Pass the IDs themselves.")
    if isinstance(value, Iterable) or type(value) is object or callable(value):
        raise InputError(f"{what} has a {type(value).__name__} where an ID belongs.")
    if pd.isna(value):
        raise InputError(f"{what} has a missing value ({value}) where an ID belongs.")
    if isinstance(value, float | np.floating):
        return _float_text(value, what)
    if isinstance(value, Decimal):
        text = format(value, "f")
        return text.rstrip("0").removesuffix(".") if "." in text else text
    return str(pd.Timestamp(value) if isinstance(value, datetime | np.datetime64) else value)


def typed_ids(texts: pa.Array, kind: str) -> pd.Index:
    """IDs in the type in which they were fitted, or all as text if that would alter one.

    Args:
        texts: The IDs, as `id_texts` spells them.
        kind: One of `EventLog.id_kinds`: text, integer, float, decimal, uuid or bytes.
    """
    if kind == "integer":
        for width in (pa.int64(), pa.uint64()):
            with suppress(pa.ArrowInvalid):
                if (numbers := texts.cast(width)).cast(texts.type).equals(texts):
                    return pd.Index(numbers.to_numpy(zero_copy_only=False), copy=False)
    elif kind != "text":
        with suppress(ValueError, ArithmeticError):
            values = [_FROM_TEXT[kind](text) for text in texts.to_pylist()]
            if [id_text(value, kind) for value in values] == texts.to_pylist():
                return pd.Index(values, dtype=float if kind == "float" else object)
    return pd.Index(texts.to_pandas())


def check_spellings(
    new: list[str], is_known: Callable[[str], bool], what: str, width: int = 0
) -> None:
    """Refuse an unknown ID that is a known one as a float spells it, or the other way round.

    One that is a known ID with spaces around it, or without its leading zeros, is refused too.

    Args:
        new: The IDs of a request or of fresh events.
        is_known: Tells whether the run has an ID.
        what: What the IDs are, such as `users`, for the message.
        width: The length of all the run's IDs, if they have one.
    """
    for text in new:
        if len(text) < width and text.isdecimal() and is_known(padded := text.zfill(width)):
            raise InputError(
                f"{what} has the unknown ID {text!r}, and the run knows {padded!r}: it has lost "
                "its leading zeros. Read the IDs as text."
            )
        if text != text.strip() and is_known(text.strip()) and not is_known(text):
            raise InputError(f"{what} has the ID {text!r}, which the run knows without the spaces.")
        if (whole := text if _IS_WHOLE(text) else whole_number(text)) and not is_known(text):
            for twin in (whole, f"{whole}.0", f"{whole}.00"):
                if is_known(twin):
                    raise InputError(
                        f"{what} has the unknown ID {text!r}, and the run knows {twin!r}: one of "
                        f"them went through a float. Pass it as the text {twin!r}, or export "
                        "the IDs as integers and fit again."
                    )


def whole_number(text: str) -> str | None:
    """`7` for `7.0` and `100000` for `1e+05`. None unless a float could be behind the text."""
    if _IS_FLOAT(text) and (number := Decimal(text)) == int(number):
        return str(int(number))
    return None


def _members(ids: Any, what: str) -> Iterable[Any]:
    """What a container holds. Floats keep their width, on which their exactness depends."""
    if isinstance(ids, Mapping):
        raise InputError(f"{what} is a mapping. Pass a list of its keys or of its values.")
    if isinstance(ids, io.IOBase | PathLike):
        raise InputError(f"{what} is a file. Pass the IDs that it holds.")
    if hasattr(ids, "columns") and hasattr(ids, "shape"):  # a table of any library
        if not ids.shape[0]:
            return []
        _check_one_column(ids.shape[1], what)
    if hasattr(ids, "detach"):  # a tensor, on any device
        try:
            ids = ids.detach().cpu().numpy()
        except TypeError:
            raise InputError(f"{what} is a tensor of {ids.dtype}. Pass integers.") from None
    if isinstance(ids, pa.Scalar):
        ids = pa.repeat(ids, 1)
    if isinstance(ids, pa.Table | pa.RecordBatch | pd.DataFrame):
        ids = ids.iloc[:, 0] if isinstance(ids, pd.DataFrame) else ids.column(0)
    if isinstance(ids, pa.Array | pa.ChunkedArray):
        floats = pa.types.is_floating(ids.type)
        return ids.to_numpy(zero_copy_only=False) if floats else ids.to_pylist()
    if hasattr(ids, "__array__") and not isinstance(ids, np.generic):
        array = np.asarray(ids)
        if array.ndim > 1 and array.size != array.shape[-1]:
            _check_one_column(math.prod(array.shape[1:]), what)
        return array.ravel() if array.dtype.kind in "fM" else array.ravel().tolist()
    return ids if isinstance(ids, Iterable) and not isinstance(ids, _SINGLE) else [ids]


def _sole(row: Any, what: str) -> Any:
    """The ID in a row of one cell, as a database cursor or a loop over a tensor gives it."""
    if isinstance(row, _SINGLE) or not isinstance(row, Iterable | pa.Scalar):
        return row
    cells = list(_members(row, what))
    _check_one_column(len(cells), what)
    return cells[0]


def _check_one_column(n_columns: int, what: str) -> None:
    if n_columns != 1:
        raise InputError(f"{what} has {n_columns} columns. Pass only the column of IDs.")


def _encodable(text: str, what: str) -> str:
    try:
        text.encode()
    except UnicodeError:
        raise InputError(f"{what} has {text!r}, which is not UTF-8 text.") from None
    return text


def _float_text(value: Any, what: str) -> str:
    if abs(float(value)) >= 2 ** (np.finfo(type(value)).nmant + 1):
        raise InputError(
            f"{what} has the ID {value} as a float, which is too large to be exact, so that "
            "different IDs have become one. Read the IDs from their source as integers or text."
        )
    return str(int(value)) if float(value).is_integer() else repr(float(value))


def _bytes_text(value: bytes) -> str:
    """Text if the bytes are text, and otherwise hexadecimal as PostgreSQL writes it."""
    with suppress(UnicodeError):
        if (text := value.decode()).isprintable() and not text.startswith(_HEX):
            return text
    return _HEX + value.hex()


def _text_bytes(text: str) -> bytes:
    return bytes.fromhex(text.removeprefix(_HEX)) if text.startswith(_HEX) else text.encode()


_FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "float": float,
    "decimal": Decimal,
    "uuid": UUID,
    "bytes": _text_bytes,
}
