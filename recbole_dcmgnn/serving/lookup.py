"""From the IDs and events of a request to numbers."""

import logging
import time
from dataclasses import replace
from typing import Any

import numpy as np

from recbole_dcmgnn.core.events import Events
from recbole_dcmgnn.core.interactions import Interactions
from recbole_dcmgnn.core.period import Period
from recbole_dcmgnn.core.vocabulary import Vocabulary
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.io.event_logs.fresh import FreshEvents
from recbole_dcmgnn.io.event_logs.options import is_date
from recbole_dcmgnn.io.ids import check_spellings, id_texts

logger = logging.getLogger(__name__)

_DAY = 86_400


def look_up(vocabulary: Vocabulary, texts: list[str], what: str) -> tuple[np.ndarray, list[str]]:
    """Each ID's number or 0, and the IDs as the run spells them.

    A log that spells every whole number as `7.0` knows that ID as `7` too.
    """
    numbers = vocabulary.numbers(texts)
    if numbers.all():
        return numbers, texts
    texts, missing = list(texts), np.flatnonzero(numbers == 0)
    numbers[missing] = vocabulary.numbers([f"{texts[row]}.0" for row in missing])
    for row in missing[numbers[missing] > 0]:
        texts[row] += ".0"
    unknown = [texts[row] for row in missing[numbers[missing] == 0]]
    new = list(dict.fromkeys(unknown))
    check_spellings(new, lambda text: vocabulary.number(text) > 0, what, vocabulary.width)
    return numbers, texts


def allowed_items(items: Vocabulary, allow: Any, deny: Any) -> np.ndarray | None:
    """A flag for each item that may be listed, or None if all may."""
    if allow is None and deny is None:
        return None
    allowed = np.full(len(items), allow is None)
    for name, ids in (("allow", allow), ("deny", deny)):
        if ids is not None:
            numbers, texts = look_up(items, id_texts(ids, name), name)
            if name == "allow" and not numbers.any():
                example = f", such as {texts[0]!r}" if texts else ""
                raise InputError(
                    f"allow names {len(texts):,} items{example}, and the run knows none."
                )
            remark_on_unknown(texts, numbers, f"items in {name}", "are ignored")
            allowed[numbers] = name == "allow"
    allowed[0] = False
    return allowed


def remark_on_unknown(texts: list[str], numbers: np.ndarray, what: str, outcome: str) -> None:
    if len(missing := np.flatnonzero(numbers == 0)):
        example = texts[missing[0]]
        logger.warning("Unknown %s (%d, such as %r) %s.", what, len(missing), example, outcome)


def number_events(
    fresh: FreshEvents, log: Interactions, period: Period
) -> tuple[Events, Interactions]:
    """The events sorted by user, and the log with their new IDs in its vocabularies."""
    user, users = _extended(log.users, fresh.users, "The events' user column")
    item, items = _extended(log.items, fresh.items, "The events' item column")
    times = None
    if log.events.time is not None:  # those without one happen now, one after the other
        now = max(time.time(), period.end) if is_date(period.end) else period.end
        nows = now + np.arange(1, len(fresh) + 1) / 1000
        times = np.where(np.isnan(fresh.time), nows, fresh.time)
    events = Events(user, item, fresh.behavior, times)
    return events[user.argsort(kind="stable")], replace(log, users=users, items=items)


def latest_possible(period: Period) -> float:
    """No clock that is right shows more, in any time zone."""
    return max(time.time() + _DAY, period.end + period.span)


def _extended(vocabulary: Vocabulary, texts: list[str], what: str) -> tuple[np.ndarray, Vocabulary]:
    numbers, texts = look_up(vocabulary, texts, what)
    return (numbers, vocabulary) if numbers.all() else vocabulary.extended(texts)
