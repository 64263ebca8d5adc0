"""Events as parallel arrays of numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

MAX_BEHAVIORS = 32
MAX_IDS = 250_000_000
"""Of users, and of items. Their numbers must fit 28 bits."""
MAX_EVENTS = 1_000_000_000
"""Twice as many edges must fit a 32-bit index."""


def pair_keys(users: np.ndarray, items: np.ndarray) -> np.ndarray:
    """One integer per user-item pair, which sorts by user and then by item."""
    return (users.astype(np.int64) << 28) | items


def bits(behaviors: Iterable[int]) -> int:
    """A set of behaviors as a bit mask."""
    return sum(1 << behavior for behavior in set(behaviors))


def run_starts(values: np.ndarray) -> np.ndarray:
    """True at the first element of each run of equal values."""
    starts = np.ones(len(values), dtype=bool)
    starts[1:] = values[1:] != values[:-1]
    return starts


def spans(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ranges `starts[n]:ends[n]` joined, and the `n` of each element."""
    sizes = ends - starts
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return np.arange(len(owners)) + (starts - sizes.cumsum() + sizes)[owners], owners


def contains(sorted_values: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """`np.isin(queries, sorted_values)` without sorting anything again."""
    if not len(sorted_values):
        return np.zeros(queries.shape, dtype=bool)
    return sorted_values.take(np.searchsorted(sorted_values, queries), mode="clip") == queries


@dataclass(frozen=True, eq=False)
class Events:
    """Who did what to which item, and when. Users and items count from 1, behaviors from 0.

    While a log with session IDs is fitted, `session` has a number for each, or -1 for none.
    """

    user: np.ndarray
    item: np.ndarray
    behavior: np.ndarray
    time: np.ndarray | None = None
    session: np.ndarray | None = None

    @staticmethod
    def joined(parts: Sequence["Events"]) -> "Events":
        columns = [part.columns() for part in parts]
        return Events(**{name: np.concatenate([c[name] for c in columns]) for name in columns[0]})

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, rows: np.ndarray | slice) -> "Events":
        if isinstance(rows, np.ndarray) and rows.dtype == bool:
            rows = np.flatnonzero(rows)  # once, rather than for each column
        time = None if self.time is None else self.time[rows]
        session = None if self.session is None else self.session[rows]
        return Events(self.user[rows], self.item[rows], self.behavior[rows], time, session)

    def __add__(self, other: "Events") -> "Events":
        return Events.joined([self, other])

    def columns(self) -> dict[str, np.ndarray]:
        """The arrays by name, without those that are None."""
        names = "user", "item", "behavior", "time", "session"
        return {name: array for name in names if (array := getattr(self, name)) is not None}

    def users(self) -> np.ndarray:
        """Of sorted events, each user once."""
        return self.user[run_starts(self.user)]

    def times_or_zeros(self) -> np.ndarray:
        """For compiled loops, which take arrays only."""
        return np.zeros(len(self)) if self.time is None else self.time

    @property
    def pair(self) -> np.ndarray:
        return pair_keys(self.user, self.item)

    @cached_property
    def is_repeat(self) -> np.ndarray:
        """In sorted events, those that repeat an earlier one's user, item and behavior."""
        return ~(self.starts_pair() | run_starts(self.behavior))

    def starts_pair(self) -> np.ndarray:
        """In sorted events, the first of each user and item."""
        return run_starts(self.user) | run_starts(self.item)

    def order(self) -> np.ndarray:
        """The rows by user, item, behavior and time: the order that all other code expects."""
        keys = self.pair * MAX_BEHAVIORS + self.behavior
        if self.time is not None and len(self) < 10_000:
            return np.lexsort((self.time, keys))
        order = np.argsort(keys)
        if self.time is not None:
            starts = run_starts(keys[order])
            tied = ~(starts & np.roll(starts, -1))
            rows = order[tied]
            order[tied] = rows[np.lexsort((self.time[rows], keys[rows]))]
        return order

    def sorted(self) -> "Events":
        return self[self.order()]

    def distinct(self) -> "Events":
        """Sorted events without the copies of a row. Only a time can show that a row is a copy."""
        return self[~is_copy] if (is_copy := self.is_copy()).any() else self

    def is_copy(self) -> np.ndarray:
        if self.time is None:
            return np.zeros(len(self), dtype=bool)
        return self.is_repeat & ~run_starts(self.time)
