"""Events that come after a fit. A few plain ones take a short path, and others the full reader."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence, ValuesView
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from io import IOBase
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from recbole_dcmgnn.io.event_logs.names import has_column
from recbole_dcmgnn.io.event_logs.options import PER_SECOND, PLAUSIBLE, LogOptions
from recbole_dcmgnn.io.event_logs.sources import LogInput

FreshInput: TypeAlias = LogInput | Mapping[str, Any] | Iterable[Mapping[str, Any]]

_FEW_ROWS = 2000
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d{1,6})?(Z|[+-]\d\d:\d\d)?)?", re.ASCII)
_FLOAT_LIKE = re.compile(r"-?\d+([.,]\d|[eE]\+)")
_ONE_ZERO = re.compile(r"\d{1,15}\.0")
_NUMBERS: tuple[type, ...] = (int, float, np.int64, np.float64)
_COULD_BE_DIGITS = 1970_01_01_00


@dataclass(frozen=True, eq=False)
class FreshEvents:
    """The usable events, in the order in which they came."""

    users: list[str]
    items: list[str]
    behavior: np.ndarray
    """Positions in `LogOptions.behaviors`, as int8."""
    time: np.ndarray
    """Seconds since 1970. NaN stands for now, or for a log without times."""

    def __len__(self) -> int:
        return len(self.users)


class _NotPlainError(Exception):
    """The short path has met something that only the full reader can judge."""


def read_fresh(events: FreshInput, options: LogOptions) -> FreshEvents:
    """Read events as the fitted log was read. Unusable ones are counted and left out.

    Args:
        events: Whatever `read_log` takes, or one dict. Dicts have the log's column names, and
            may lack their time.
        options: Those that the fit has settled, as `EventLog.options` has them.

    Raises:
        InputError: If there are rows and none is usable.
    """
    given = _as_records(events)
    try:
        if isinstance(given, list):
            return _plain_events(_record_columns(given, options), options)
        if isinstance(given, pd.DataFrame):
            return _plain_events(_frame_columns(given, options), options)
    except _NotPlainError:
        pass
    return _read_fully(given, options)


def _as_records(events: Any) -> Any:
    """Dicts as a list of them. Any other input stays as it is."""
    if isinstance(events, Mapping | pd.Series):
        return [dict(events)]
    if isinstance(events, list | tuple | Iterator | ValuesView) and not isinstance(events, IOBase):
        return list(events)
    return events


def _read_fully(events: Any, options: LogOptions) -> FreshEvents:
    from recbole_dcmgnn.io.event_logs.reading import read_log  # slow to import

    frame = read_log(events, options, fresh=True).frame
    return FreshEvents(
        frame["user"].tolist(),
        frame["item"].tolist(),
        frame["behavior"].cat.codes.to_numpy(np.int8),
        frame["time"].to_numpy(np.float64) if "time" in frame else np.full(len(frame), np.nan),
    )


def _record_columns(records: list[Any], options: LogOptions) -> dict[str, list[Any]]:
    if len(records) > _FEW_ROWS:
        raise _NotPlainError
    roles = options.roles
    for record in records:
        if type(record) is not dict:
            raise _NotPlainError
        lacking = (name for name in roles.values() if name not in record)
        if any(has_column(name, record) for name in lacking):  # under another spelling
            raise _NotPlainError
    return {role: [record.get(name) for record in records] for role, name in roles.items()}


def _frame_columns(frame: pd.DataFrame, options: LogOptions) -> dict[str, list[Any]]:
    if not len(frame):  # as of a query without results, which may not even have columns
        return {role: [] for role in options.roles}
    header, columns = frame.columns.tolist(), {}
    for role, name in options.roles.items():
        if len(frame) > _FEW_ROWS or header.count(name) != 1:
            raise _NotPlainError
        values = frame[name].array
        columns[role] = cells = values.tolist()
        if type(cells[0]) is float and values.dtype.name != "float64":  # it may be rounded
            raise _NotPlainError
    if None in columns.get("time", ()):
        raise _NotPlainError
    return columns


def _plain_events(columns: dict[str, list[Any]], options: LogOptions) -> FreshEvents:
    for cell in columns.get("quantity", ()):
        if cell is not None and not (isinstance(cell, int | float) and cell >= 0):
            raise _NotPlainError
    users, items = _plain_ids(columns["user"]), _plain_ids(columns["item"])
    behavior = [_plain_behavior(cell, options) for cell in columns.get("behavior", ())]
    time = [_plain_time(cell, options) for cell in columns.get("time", ())]
    return FreshEvents(
        users,
        items,
        np.array(behavior or [len(options.behaviors or ()) - 1] * len(users), dtype=np.int8),
        np.array(time or [math.nan] * len(users), dtype=np.float64),
    )


def _plain_ids(cells: Sequence[Any]) -> list[str]:
    texts, n_floats = [], 0
    for cell in cells:
        if type(cell) is str and cell and cell.isprintable() and cell == cell.strip():
            if _FLOAT_LIKE.match(cell):
                if not _ONE_ZERO.fullmatch(cell):
                    raise _NotPlainError
                n_floats += 1
            texts.append(cell)
        elif type(cell) is int or isinstance(cell, np.integer):
            texts.append(str(cell))
        elif isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
            texts.append(str(int(cell)))
        else:
            raise _NotPlainError
    if 0 < n_floats < len(texts):
        raise _NotPlainError
    return texts


def _plain_behavior(cell: Any, options: LogOptions) -> int:
    if options.thresholds is not None:
        if type(cell) in (int, float) and abs(cell) < 1e6:
            return bisect_right(options.thresholds, cell)
    elif type(cell) in (str, int) and (position := options.behavior_named(str(cell))) is not None:
        return position
    raise _NotPlainError


def _plain_time(cell: Any, options: LogOptions) -> float:
    if cell is None:
        return math.nan
    if options.time_format:
        raise _NotPlainError
    if type(cell) in _NUMBERS and abs(cell) < 2**63:
        unit = options.time_unit
        if unit == "count":
            return float(cell)
        settled = unit in PER_SECOND if unit else cell < _COULD_BE_DIGITS
        seconds = cell / PER_SECOND[unit or "s"] if settled else math.nan
        if PLAUSIBLE[0] <= seconds < PLAUSIBLE[1]:
            return seconds
        raise _NotPlainError
    if type(cell) is str and _ISO.fullmatch(cell):
        try:
            cell = datetime.fromisoformat(cell)
        except ValueError:
            raise _NotPlainError from None
    if type(cell) is pd.Timestamp:
        cell = cell.to_pydatetime(warn=False)
    if type(cell) is not datetime or not 1970 < cell.year < 2200:
        raise _NotPlainError
    return ((cell if cell.tzinfo else cell.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND / 1e6
