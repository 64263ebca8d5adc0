"""A column of IDs as text, and the damage that floats and padding do to one."""

import math
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.io import ids
from recbole_dcmgnn.io.event_logs import parsing

_SPREADSHEET_ROUNDED = r"-?\d(\.\d{1,5})?E\+(1[1-9]|[2-9]\d)|\d,\d{1,5}E\+\d\d"
_NO_ID = ("nan", "null", "none", "na", "n/a", "<na>", "\\n", "undefined", "(not set)")
_MANY_IDS = 100
_CURE = "Export the IDs as integers or text. If they are right as they are, pass --literal_ids."


def spelled(column: pa.ChunkedArray, what: str) -> tuple[np.ndarray, pa.Array, str]:
    """Each row's code, the text of each code, and the kind of ID. A missing ID is empty text."""
    if (kind := _kind(column.type)) in ("text", "integer") and not pa.types.is_temporal(
        column.type
    ):
        if pa.types.is_boolean(column.type):
            raise InputError(f"{what} holds truth values, which are no IDs.")
        return *parsing.distinct(column), kind
    stored = column.cast(column.type.storage_type) if kind == "uuid" else column
    codes, values = parsing.encode(stored)
    if kind == "float":
        floats = values.to_numpy(zero_copy_only=False)
        ids.id_text(np.nan_to_num(np.abs(floats), posinf=np.inf).max(initial=0), what)
        if not (floats % 1 > 0).any():
            whole = pa.array(floats, from_pandas=True).cast(pa.int64())
            return codes, whole.cast(pa.string()).fill_null(""), "integer"
    objects = values.cast(column.type).to_pylist()
    texts = ["" if pd.isna(value) else ids.id_text(value, what) for value in objects]
    return codes, pa.array(texts, pa.string()), kind


def _kind(kind: pa.DataType) -> str:
    binary = pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary
    tests = {
        "integer": pa.types.is_integer(kind),
        "float": pa.types.is_floating(kind),
        "decimal": pa.types.is_decimal(kind),
        "uuid": kind == pa.uuid(),
        "bytes": any(test(kind) for test in binary),
    }
    return next((name for name, holds in tests.items() if holds), "text")


def needs_stripping(texts: pa.Array) -> bool | None:
    """True if spaces split an ID in two, False if they split none, and None if there are none."""
    trimmed = pc.utf8_trim_whitespace(texts := texts.filter(~parsing.is_blank(texts)))
    if trimmed.equals(texts):
        return None
    return pc.count_distinct(trimmed).as_py() < pc.count_distinct(texts).as_py()


def stand_ins(texts: pa.Array, counts: np.ndarray) -> np.ndarray:
    """Flags a word such as `NULL` that is busier than each of many real IDs, and so means none."""
    words = parsing.flags(pc.is_in(pc.ascii_lower(texts), pa.array(_NO_ID)))
    if not words.any():
        return words
    real = counts[~words & ~parsing.is_blank(texts)]
    return words & (np.count_nonzero(real) >= _MANY_IDS) & (counts > real.max(initial=0))


def check_floats(texts: pa.Array, what: str) -> None:
    """Refuse distinct IDs among which a float has rounded one, or spelled one in two ways."""
    floats = _like(texts, f"{ids.WITH_ZERO_FRACTION}|{ids.WITH_EXPONENT}|{_SPREADSHEET_ROUNDED}")
    if not len(floats):
        return
    if rounded := _rounded(floats):
        raise InputError(f"{what} has {rounded!r}, a float that has lost digits of the ID. {_CURE}")
    exponents = _like(floats, ids.WITH_EXPONENT).to_pylist()
    fractions = _like(floats, ids.WITH_ZERO_FRACTION)
    integers = _like(texts, ids.WHOLE)
    numbers = pd.Series(
        pa.concat_arrays(
            [
                integers,
                pc.replace_substring_regex(fractions, r"\.0+$", ""),
                pa.array([ids.whole_number(text) or text for text in exponents], pa.string()),
            ]
        ).to_pandas()
    )
    twins = numbers[numbers.duplicated()]
    are_decimals = len(_like(texts, r"-?\d+\.\d*[1-9]\d*")) >= len(floats)  # 7, 7.0 and 7.5
    are_codes = len(twins) == 1 and len(numbers) <= len(texts) / 2
    if len(twins) and not are_decimals and not are_codes:
        spellings = [*integers.to_pylist(), *fractions.to_pylist(), *exponents]
        one, other = (spellings[n] for n in np.flatnonzero(numbers == twins.iloc[0])[:2])
        raise InputError(
            f"{what} has both {one!r} and {other!r}: a float has split IDs in two "
            f"({len(twins):,} in all), as happens when exports are joined. {_CURE}"
        )


def check_long_integers(texts: pa.Array, what: str) -> None:
    """Refuse long IDs that were floats on their way, although they are integers again.

    Such IDs all lie on the grid of floats, and need its finest step. True IDs that end in zeros,
    in binary or in decimal, lie on a coarser one.
    """
    numbers = [int(text) for text in _like(texts, r"[1-9]\d{17,19}")[:1000].to_pylist()]
    if len(numbers) < 20 or any(n not in (float(n), Decimal(repr(float(n)))) for n in numbers):
        return
    finest = [n for n in numbers if float(n) / math.ulp(n) % 2 and len(str(n).rstrip("0")) > 15]
    if len(finest) > len(numbers) / 5:
        raise InputError(
            f"{what} has long IDs such as {finest[0]}, which a float has rounded, so that "
            f"different IDs may have become one. {_CURE}"
        )


def _rounded(floats: pa.Array) -> str | None:
    """An ID that a spreadsheet has shortened, or one too large for the float that it came from."""
    if len(shortened := _like(floats, _SPREADSHEET_ROUNDED)):
        return shortened[0].as_py()
    large = floats.filter(pc.greater_equal(pc.abs(floats.cast(pa.float64())), 2.0**53)).to_pylist()
    # A decimal column can be exported with `.000`, and then has numbers that no float holds.
    if any("e" not in x.lower() and int(x.partition(".")[0]) != float(x) for x in large):
        return None
    return next(iter(large), None)


def _like(texts: pa.Array, pattern: str) -> pa.Array:
    return texts.filter(pc.match_substring_regex(texts, f"^({pattern})$"))
