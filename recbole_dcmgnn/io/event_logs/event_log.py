"""The usable rows of a log, in shards, before their IDs are numbered."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from recbole_dcmgnn.core.events import Events
from recbole_dcmgnn.core.shards import Shards
from recbole_dcmgnn.io.event_logs.options import LogOptions

logger = logging.getLogger(__name__)

SIDES = ("user", "item")


class _Totals(NamedTuple):
    counts: dict[str, np.ndarray]
    """The events of each `user`, `item` and `behavior`."""
    ends: np.ndarray
    """The first and the last time: of all events, and of the target events."""


@dataclass(frozen=True, eq=False)
class EventLog:
    """A log as it was read.

    Attributes:
        events: In the order of the rows. Their users and items are places in `ids`.
        ids: The texts of each `user` and each `item`. Some may have no event.
        options: As given, with what the log itself settled, so that later events are read alike.
        id_kinds: For `user` and `item`, the type in which the IDs came, as `typed_ids` takes it.
        mode: The widest permissions for what is made from this log, as `atomic_folder` takes them.
    """

    events: Shards
    ids: dict[str, pa.Array]
    options: LogOptions
    id_kinds: dict[str, str]
    mode: int

    def __str__(self) -> str:
        counts = zip(self.behaviors, self.counts("behavior"), strict=True)
        n_users, n_items = (np.count_nonzero(self.counts(side)) for side in SIDES)
        return (
            f"{len(self.events):,} events ({', '.join(f'{b} {n:,}' for b, n in counts)}) of "
            f"{n_users:,} users on {n_items:,} items{self._period()}"
        )

    @property
    def behaviors(self) -> list[str]:
        return list(self.options.behaviors or ())

    @property
    def has_target(self) -> bool:
        return bool(self.counts("behavior")[-1])

    @property
    def default_holdout(self) -> str:
        """`time`, if the target events have different times."""
        if self.options.time is None:
            return "target"
        if np.ptp(self._totals.ends[1]):
            return "time"
        logger.warning("All %s events have one time, so time cannot cut them.", self.behaviors[-1])
        return "target"

    @cached_property
    def frame(self) -> pd.DataFrame:
        """All rows in memory: the categories `user`, `item`, `behavior`, and any other columns."""
        columns = Events.joined([shard.events() for shard in self.events.shards]).columns()
        names = {side: ids.to_pandas() for side, ids in self.ids.items()}
        categories = {
            role: pd.Categorical.from_codes(columns[role], pd.Index(each), validate=False)
            for role, each in (names | {"behavior": self.behaviors}).items()
        }
        return pd.DataFrame(columns | categories, copy=False)

    def counts(self, role: str) -> np.ndarray:
        """The number of events of each `user`, `item` or `behavior`."""
        return self._totals.counts[role]

    def with_events(self, events: Shards) -> "EventLog":
        return replace(self, events=events)

    def _period(self) -> str:
        if self.options.time is None or not len(self.events):
            return ""
        ends = self._totals.ends[0]
        if self.options.time_unit == "count":
            return ", at times from {:,.15g} to {:,.15g}".format(*ends)
        dates = (np.datetime_as_string(np.datetime64(int(end), "s"), "m") for end in ends)
        return ", from {} to {} UTC".format(*(date.replace("T", " ") for date in dates))

    @cached_property
    def _totals(self) -> _Totals:
        sizes = {side: len(ids) for side, ids in self.ids.items()}
        sizes["behavior"] = len(self.behaviors)
        counts, ends = next(parts := self.events.map(partial(_totals, sizes), "Counting"))
        for part in parts:
            for role in counts:
                counts[role] += part.counts[role]
            ends[:, 0] = np.minimum(ends[:, 0], part.ends[:, 0])
            ends[:, 1] = np.maximum(ends[:, 1], part.ends[:, 1])
        return _Totals(counts, ends)


def _totals(sizes: dict[str, int], events: Events) -> _Totals:
    columns, times = events.columns(), events.times_or_zeros()
    counts = {role: np.bincount(columns[role], minlength=size) for role, size in sizes.items()}
    kinds = times, times[events.behavior == sizes["behavior"] - 1]
    return _Totals(
        counts, np.array([[t.min(initial=np.inf), t.max(initial=-np.inf)] for t in kinds])
    )
