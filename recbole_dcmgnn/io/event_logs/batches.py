"""The first pass over a log: its rows in batches, and the distinct texts of each column.

Some things can be told only from a whole column, such as whether spaces split an ID in two, or
whether dates start with the day. So rows are checked in a second pass.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa

from recbole_dcmgnn.core.scratch import Ref, Scratch
from recbole_dcmgnn.core.workers import Workers
from recbole_dcmgnn.io.event_logs import id_columns, parsing
from recbole_dcmgnn.io.event_logs.raw import Batch, RawLog
from recbole_dcmgnn.io.event_logs.sources.cells import Cells, chunked, joined

_ROWS = 1 << 20
_SAMPLED_TIMES = 10_000
_IDS, _NAMED = ("user", "item", "session"), ("user", "item", "behavior")


@dataclass(frozen=True, eq=False)
class Distinct:
    """Texts, the number of rows of each, and the type in which they came."""

    texts: pa.Array
    counts: np.ndarray
    kind: str


@dataclass(eq=False)
class Spellings:
    """A column's distinct texts over all batches. `codes` has the places of each batch's own."""

    scratch: Scratch
    texts: pa.Array = field(default_factory=lambda: pa.array([], pa.string()))
    counts: np.ndarray = field(default_factory=lambda: np.zeros(0))
    codes: list[Ref[np.ndarray]] = field(default_factory=list)
    _kinds: set[str] = field(default_factory=set)
    _waiting: list[Distinct] = field(default_factory=list)

    @property
    def kind(self) -> str:
        if self._kinds == {"integer", "float"}:
            return "float"
        return next(iter(self._kinds)) if len(self._kinds) == 1 else "text"

    def add(self, batch: Distinct) -> None:
        """Merging hashes the known texts again, so it waits until there are far more new ones."""
        self._waiting.append(batch)
        if not parsing.is_blank(batch.texts[:2]).all():
            self._kinds.add(batch.kind)
        if sum(len(each.texts) for each in self._waiting) > max(_ROWS, 5 * len(self.texts)):
            self.merge()

    def merge(self) -> None:
        parts = [Distinct(self.texts, self.counts, self.kind), *self._waiting]
        codes, self.texts = parsing.encode(pa.chunked_array([part.texts for part in parts]))
        self.counts = np.bincount(codes, np.concatenate([part.counts for part in parts]))
        ends = np.cumsum([len(part.texts) for part in parts])
        self.codes += map(self.scratch.put, np.split(codes, ends)[1:-1])
        self._waiting = []


@dataclass(frozen=True, eq=False)
class Batches:
    """A log after the first pass.

    Attributes:
        stored: The batches. Every column but the time is a dictionary of text.
        n_rows: Their rows.
        spellings: Those of the users, the items and any behaviors.
        times: Some times from each batch, if there are several.
    """

    stored: list[Ref[Batch]]
    n_rows: int
    spellings: dict[str, Spellings]
    times: pa.ChunkedArray | None

    @staticmethod
    def of(raw: RawLog, workers: Workers) -> "Batches":
        roles, stored, samples, n_rows = raw.options.roles, [], [], 0
        spellings = {role: Spellings(workers.scratch) for role in roles if role in _NAMED}
        encode = partial(_encode, {role: raw.what(role) for role in roles}, workers.scratch)
        for batch, distinct, times in workers.map(encode, raw.batches(workers.shard_size or _ROWS)):
            stored.append(batch)
            samples += [] if times is None else [Cells(times)]
            for role, each in spellings.items():
                each.add(distinct[role])
            n_rows += int(distinct["user"].counts.sum())
            workers.progress.say(f"Reading: {n_rows:,} rows")
        for each in spellings.values():
            each.merge()
        times = joined(samples, raw.what("time")).values if len(samples) > 1 else None
        return Batches(stored, n_rows, spellings, times)


def _encode(
    what: dict[str, str], scratch: Scratch, batch: Batch
) -> tuple[Ref[Batch], dict[str, Distinct], pa.ChunkedArray | None]:
    columns, distinct = dict(batch.columns), {}
    for role, column in batch.columns.items():
        if role == "time":
            continue
        codes, texts, kind = (
            id_columns.spelled(column, what[role])
            if role in _IDS
            else (*parsing.distinct(column), "text")
        )
        columns[role] = chunked(pa.DictionaryArray.from_arrays(codes, texts, safe=False))
        if role in _NAMED:
            distinct[role] = Distinct(texts, np.bincount(codes, minlength=len(texts)), kind)
    if (times := columns.get("time")) is not None:
        times = times.take(np.arange(0, len(times), 1 + len(times) // _SAMPLED_TIMES))
    return scratch.put(Batch(columns, batch.origins)), distinct, times
