"""`--last_days`, `--min_user_events` and `--min_item_events`."""

import logging
from functools import partial

import numpy as np

from recbole_dcmgnn.core.events import Events
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.io.event_logs.event_log import SIDES, EventLog

logger = logging.getLogger(__name__)

_DAY, _LONG_PAUSE = 86_400, 14
_STRAYS = 0.02
"""The share of the latest times that may be wrong."""


def recent(log: EventLog) -> EventLog:
    """The log ends before the first long pause among its latest times, so strays cannot move it."""
    if (days := log.options.last_days) is None:
        return log
    if log.options.time_unit == "count":
        raise InputError("--last_days needs dates, and the times are a count. Check --time_unit.")
    late = np.quantile(log.events.sample().times_or_zeros(), 1 - _STRAYS, method="lower")
    latest = np.unique(np.concatenate(list(log.events.map(partial(_times_from, late)))))
    pauses = np.diff(latest, append=np.inf) > min(days, _LONG_PAUSE) * _DAY
    start = latest[pauses.argmax()] - days * _DAY
    kept = log.with_events(log.events.where(lambda events: events.time > start))
    if not kept.has_target:
        raise InputError(f"--last_days leaves no {log.behaviors[-1]} event.")
    logger.info("The last %g days have %s of %s events.", days, *_sizes(kept, log))
    return kept


def frequent(log: EventLog) -> EventLog:
    """Drop users and items with too few events, until none has."""
    least = dict(
        zip(SIDES, (log.options.min_user_events, log.options.min_item_events), strict=True)
    )
    if max(least.values()) == 1:
        return log
    kept = log
    while True:
        users, items = (kept.counts(side) >= least[side] for side in SIDES)
        if len(events := kept.events.where(partial(_are_among, users, items))) == len(kept.events):
            break
        kept = kept.with_events(events)
    if not kept.has_target:
        target = log.behaviors[-1]
        raise InputError(f"--min_user_events and --min_item_events leave no {target} event.")
    logger.info("The minimum counts leave %s of %s events.", *_sizes(kept, log))
    return kept


def _times_from(start: float, events: Events) -> np.ndarray:
    times = events.times_or_zeros()
    return np.unique(times[times >= start])


def _are_among(users: np.ndarray, items: np.ndarray, events: Events) -> np.ndarray:
    return users[events.user] & items[events.item]


def _sizes(*logs: EventLog) -> list[str]:
    return [f"{len(log.events):,}" for log in logs]
