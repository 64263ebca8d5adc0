"""Events in shards. All that a fit learns from a whole log, it learns shard by shard."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import numpy as np

from recbole_dcmgnn.core.events import Events, spans
from recbole_dcmgnn.core.period import N_SAMPLED, Period
from recbole_dcmgnn.core.scratch import Ref, Scratch
from recbole_dcmgnn.core.workers import Workers

T = TypeVar("T")

_LEAST_EVENTS = 500_000
_EVENTS_PER_ITEM = 4
_FOR_QUANTILES = 1 << 22


def shard_size(workers: Workers, n_items: int) -> int:
    """Each shard gives sums for all items, so it has to be larger than their number."""
    return workers.shard_size or max(_LEAST_EVENTS, _EVENTS_PER_ITEM * n_items)


@dataclass(frozen=True, eq=False)
class Shard:
    """The `size` events that `flags` picks from those `stored`. Without flags, all count."""

    stored: Ref[Events]
    size: int
    flags: Ref[np.ndarray] | None = None

    def events(self) -> Events:
        return self.stored.get()[self.flags.get()] if self.flags else self.stored.get()

    def picked(self) -> np.ndarray:
        """A flag for each stored event."""
        return self.flags.get() if self.flags else np.ones(self.size, bool)

    def among(self, wider: "Shard") -> np.ndarray:
        """For each event of a wider shard, whether this one has it."""
        return self.picked()[wider.picked()]

    def narrowed(self, kept: np.ndarray, scratch: Scratch) -> tuple[int, Ref[np.ndarray]]:
        """The size and flags of the shard that has the `kept` ones of these events."""
        flags = self.picked().copy()
        flags[self.picked()] = kept
        return int(np.count_nonzero(kept)), scratch.put(flags)


@dataclass(frozen=True, eq=False)
class Shards:
    """There is always a shard, which may be empty.

    Once a log is numbered, its events are sorted and each user's lie in one shard. As a hash
    numbers the users, the first ones are then a random sample.
    """

    shards: Sequence[Shard]
    workers: Workers

    @staticmethod
    def of(events: Events, workers: Workers | None = None) -> "Shards":
        """Sorted events that are in memory. They are not copied."""
        workers = workers or Workers()
        size = shard_size(workers, int(events.item.max(initial=0)))
        ends = [*np.unique(events.user.searchsorted(events.user[size::size])), len(events)]
        parts = [events[start:end] for start, end in pairwise([0, *ends])]
        return Shards([Shard(Ref.to(part), len(part)) for part in parts], workers)

    def __len__(self) -> int:
        return sum(self.sizes)

    @property
    def sizes(self) -> list[int]:
        return [shard.size for shard in self.shards]

    def map(self, function: Callable[[Events], T], stage: str = "") -> Iterator[T]:
        """`function` of each shard's events, in order."""
        return self.workers.map(lambda shard: function(shard.events()), self.shards, stage)

    def sum(self, function: Callable[[Events], T], stage: str = "") -> T:
        return reduce(operator.add, self.map(function, stage))

    def where(self, flags_of: Callable[..., np.ndarray], *more: Sequence[Any]) -> "Shards":
        """The events that `flags_of` flags. Each of `more` has a further argument per shard."""
        work = partial(_narrowed, flags_of, self.workers.scratch)
        found = self.workers.map(work, list(zip(self.shards, *more, strict=True)), "Selecting")
        pairs = zip(self.shards, found, strict=True)
        return replace(self, shards=[Shard(shard.stored, *part) for shard, part in pairs])

    def without(self, some: "Shards") -> "Shards":
        """The events that `where` has not kept in `some`."""
        return self.where(lambda _, own, other: ~other.among(own), self.shards, some.shards)

    def flags(self) -> np.ndarray:
        """For each event of the whole log, whether it is among these."""
        return np.concatenate([shard.picked() for shard in self.shards])

    def joined(self) -> Events:
        """All events in one piece, without their sessions. A large log is mapped from files."""
        parts = (replace(shard.events(), session=None).columns() for shard in self.shards)
        return Events(*self.workers.scratch.join(tuple(part.values()) for part in parts).get())

    def sample(self, most: int = _FOR_QUANTILES) -> Events:
        """Every n-th event, with the least n that leaves no more than `most`."""
        step = 1 + len(self) // most
        firsts = [-start % step for start in accumulate(self.sizes[:-1], initial=0)]
        jobs = list(zip(self.shards, firsts, strict=True))
        return Events.joined(list(self.workers.map(partial(_every, step), jobs)))

    def head(self, n_events: int = _FOR_QUANTILES // 2) -> Events:
        """The events of the first users who together have so many."""
        n_shards = 1 + int(np.cumsum(self.sizes).searchsorted(n_events))
        events = Events.joined([shard.events() for shard in self.shards[:n_shards]])
        if len(events) <= n_events:
            return events
        return events[: events.user.searchsorted(events.user[n_events - 1], "right")]

    def first_users(self, most: int) -> np.ndarray:
        users = np.zeros(0, np.int32)
        for shard in self.shards:
            if len(users) < most:
                users = np.append(users, shard.events().users())
        return users[:most]

    def of_users(self, users: np.ndarray) -> Events:
        """The events of these users, who must be sorted."""

        def theirs(shard: Shard) -> Events:
            events = shard.stored.get()
            rows = spans(events.user.searchsorted(users), events.user.searchsorted(users, "right"))
            return events[rows[0][shard.flags.get()[rows[0]]] if shard.flags else rows[0]]

        return Events.joined([theirs(shard) for shard in self.shards])

    @cached_property
    def glimpse(self) -> Events:
        """A small sample from all over the log."""
        return self.sample(N_SAMPLED)

    @cached_property
    def period(self) -> Period:
        def latest(limit: float) -> float:
            return max(self.map(partial(_latest, limit)))

        return Period.of_sample(self.glimpse, latest)


def _narrowed(
    flags_of: Callable[..., np.ndarray], scratch: Scratch, job: tuple[Any, ...]
) -> tuple[int, Ref[np.ndarray]]:
    shard, *more = job
    return shard.narrowed(flags_of(shard.events(), *more), scratch)


def _every(step: int, job: tuple[Shard, int]) -> Events:
    shard, first = job
    return shard.stored.get()[np.flatnonzero(shard.picked())[first::step]]


def _latest(limit: float, events: Events) -> float:
    times = events.times_or_zeros()
    return float(times.max(initial=-np.inf, where=times <= limit))
