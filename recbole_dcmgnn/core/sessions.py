"""Events in the order in which they happened, grouped into sessions or orders."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recbole_dcmgnn.core.compiled import compiled
from recbole_dcmgnn.core.events import Events, bits

PAUSE = 1800.0
"""In seconds. A longer pause ends a session."""


@dataclass(frozen=True, eq=False)
class Sessions:
    """A row for each item of each session. A user's sessions follow one another in time.

    Attributes:
        items: Each row's item. Within a session, they are in the order of their first events.
        marks: Each row's flags: `FIRST_OF_USER`, `FIRST`, `LATER` and `BOUGHT`.
        times: When each row's session began, from the earliest event on.
    """

    items: np.ndarray
    marks: np.ndarray
    times: np.ndarray

    @staticmethod
    def of(events: Events, behaviors: Iterable[int], target: int) -> "Sessions":
        """The sessions of these behaviors, in sorted events. `target` marks an item as bought.

        Events without a session's ID part at pauses. Without times or IDs, each user has one.
        """
        times = np.zeros(0) if events.time is None else events.time
        ids = np.zeros(0, np.int32) if events.session is None else events.session
        kinds = bits(behaviors), target, int(events.item.max(initial=0)) + 1
        return Sessions(*_group((events.user, events.item, events.behavior, times, ids), kinds))

    @cached_property
    def starts(self) -> np.ndarray:
        """The row at which each session starts, and where the last one ends."""
        return np.append(np.flatnonzero(self.marks & FIRST), len(self.items))


FIRST_OF_USER, FIRST, LATER, BOUGHT = 1, 2, 4, 8
"""A row is the first of its user, is the first of its session, has a later time than the row before
it in its session, or has a target event."""


@compiled
def _group(columns: tuple, kinds: tuple) -> tuple:
    (users, items, behaviors, times, ids), (counted, target, n_items) = columns, kinds
    size, end, n_rows = len(users), 0, 0
    members, marks, began = np.empty(size, np.int32), np.empty(size, np.uint8), np.empty(size)
    row_of, events, keys = np.full(n_items, -1, np.int32), np.empty(size, np.int32), np.empty(size)
    while end < size:
        user, n = users[end], 0
        while end < size and users[end] == user:
            events[n], keys[n] = end, times[end] if len(times) else 0.0
            n += counted >> behaviors[end] & 1
            end += 1
        order = events[np.argsort(keys[:n], kind="mergesort")] if len(times) else events[:n]
        if len(ids):
            order = _session_by_session(order, ids)
        first, before, start = n_rows, 0.0, 0.0
        for place, event in enumerate(order):
            item, time = items[event], times[event] if len(times) else 0.0
            mark = LATER if time > before else 0
            is_other = len(ids) and place > 0 and ids[event] != ids[order[place - 1]]
            is_pause = time - before > PAUSE and not (len(ids) and ids[event] >= 0)
            if place == 0 or is_other or is_pause:
                first, start, mark = n_rows, time, FIRST | (FIRST_OF_USER if place == 0 else 0)
            if row_of[item] < first:
                members[n_rows], marks[n_rows], began[n_rows] = item, mark, start
                row_of[item] = n_rows
                n_rows += 1
            marks[row_of[item]] |= BOUGHT if behaviors[event] == target else 0
            before = time
    return members[:n_rows].copy(), marks[:n_rows].copy(), began[:n_rows].copy()


@compiled
def _session_by_session(events: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Each event of a session moves up to follow that session's earlier ones."""
    places, keys = {-1: 0}, np.empty(len(events))
    for place, event in enumerate(events):
        keys[place] = place if ids[event] < 0 else places.setdefault(ids[event] + 0, place)
    return events[np.argsort(keys, kind="mergesort")]
