"""The second pass over a log: each batch's usable rows as events, and why the others are not."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_dcmgnn.core.events import Events
from recbole_dcmgnn.core.scratch import Ref, Scratch
from recbole_dcmgnn.core.shards import Shard
from recbole_dcmgnn.io.event_logs import parsing
from recbole_dcmgnn.io.event_logs.columns import EMPTY, Behaviors, Meanings, session_numbers
from recbole_dcmgnn.io.event_logs.options import LogOptions
from recbole_dcmgnn.io.event_logs.raw import Batch
from recbole_dcmgnn.io.event_logs.times import seconds

Faults = dict[str, np.ndarray]
"""For each way in which a row can be unusable, the flags of such rows."""


@dataclass(frozen=True, eq=False)
class Checked:
    """What has become of a batch.

    Attributes:
        events: Its sound rows of listed behaviors.
        counts: Its sound rows of each of `Behaviors.names`.
        n_anonymous: Its rows that lack a user.
        unusable: The `origin`, `cause` and `text` of its other rows, blank ones apart.
        options: With what its times have shown.
    """

    events: Shard
    counts: np.ndarray
    n_anonymous: int
    unusable: pd.DataFrame
    options: LogOptions


@dataclass(frozen=True, eq=False)
class Checker:
    """`timeless` rows may lack their time."""

    options: LogOptions
    behaviors: Behaviors
    timeless: bool
    scratch: Scratch

    def __call__(self, job: tuple[Ref[Batch], dict[str, Meanings]]) -> Checked:
        """The job has a batch, and what its own distinct texts mean."""
        batch, options, behaviors = job[0].get(), self.options, self.behaviors
        values = {"behavior": np.zeros(len(batch), np.int32)}
        faults: Faults = {}
        for role, meanings in job[1].items():
            values[role], found = meanings.of(batch.codes(role)[0])
            faults |= found
        if "quantity" in batch.columns:
            is_return = _is_negative(*batch.codes("quantity"))
            values["behavior"][is_return & (values["behavior"] == behaviors.target)] = (
                behaviors.returned
            )
        if "time" in batch.columns:
            values["time"], options = seconds(batch.columns["time"], options)
            faults |= self._of_times(batch.columns["time"], np.isnan(values["time"]))
        if "session" in batch.columns:
            codes, texts = batch.codes("session")
            values["session"] = session_numbers(texts)[codes]

        names = values["behavior"]
        kept, causes = self._sound(faults, names)
        counts = np.bincount(names[kept], minlength=len(behaviors.names))
        events = Events(**values | {"behavior": behaviors.positions[names]})
        kept &= events.behavior >= 0
        events = events if kept.all() else events[kept]
        n_anonymous = len(causes.pop(EMPTY["user"], ()))
        shard = Shard(self.scratch.put(events), len(events))
        return Checked(shard, counts, n_anonymous, batch.described(causes), options)

    def _of_times(self, column: pa.ChunkedArray, missing: np.ndarray) -> Faults:
        if not len(rows := np.flatnonzero(missing)):
            return {}
        codes, texts = parsing.distinct(column.take(rows))
        unreadable = missing.copy()
        unreadable[rows] = ~parsing.is_blank(texts)[codes]
        faults = {"no readable time (see --time_format)": unreadable}
        return faults if self.timeless else faults | {EMPTY["time"]: missing & ~unreadable}

    def _sound(self, faults: Faults, names: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Flag the sound rows, and list others under their first fault. Blank rows go silently.

        Rows of a behavior that is not listed stay, whatever they lack, to be counted as such.
        """
        left = np.flatnonzero(np.any(list(faults.values()), axis=0))
        left = left[self.behaviors.is_wanted[names[left]]]
        kept, causes = np.ones(len(names), dtype=bool), {}
        kept[left] = False
        empty = [EMPTY[role] for role in self.options.roles if role in EMPTY]
        if faults.keys() >= set(empty) and not self.timeless:
            left = left[~np.all([faults[cause][left] for cause in empty], axis=0)]
        for cause, flagged in faults.items():
            causes[cause], left = left[flagged[left]], left[~flagged[left]]
        return kept, causes


def _is_negative(codes: np.ndarray, texts: pa.Array) -> np.ndarray:
    """With a minus sign, or in brackets as accounts have it."""
    return parsing.flags(pc.match_substring_regex(texts, r"^\s*[-\x{2212}(][0.,\s]*[1-9]"))[codes]
