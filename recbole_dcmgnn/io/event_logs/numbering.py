"""From rows in the order of the log to numbered and sorted events, in shards of users.

Each batch of rows is dealt out to the shards, and then each shard is sorted by itself.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from recbole_dcmgnn.core.events import Events
from recbole_dcmgnn.core.interactions import Interactions, check_size
from recbole_dcmgnn.core.scratch import Ref, Scratch
from recbole_dcmgnn.core.shards import Shard, Shards, shard_size
from recbole_dcmgnn.core.vocabulary import Vocabulary
from recbole_dcmgnn.errors import unknown
from recbole_dcmgnn.io.event_logs.event_log import SIDES, EventLog

Dealt = tuple[Ref[Events], np.ndarray]
"""A batch's events by their shard, and where each shard's start."""


def numbered(
    read: EventLog, target: str | None = None, seed: int = 0
) -> tuple[Interactions, Shards]:
    """The log's IDs and behaviors without any event, and its events. Copies of a row count once.

    This uses up `read`: its rows are discarded.
    """
    workers, behaviors = read.events.workers, read.behaviors
    check_size(len(read.events))
    if (target := behaviors[-1] if target is None else target) not in behaviors:
        raise unknown("target_behavior", target, behaviors)
    (user_numbers, users), (item_numbers, items) = (_numbers(read, side, seed) for side in SIDES)
    sizes = np.bincount(user_numbers, read.counts("user"), len(users))
    ranks = (sizes.cumsum() - sizes) // shard_size(workers, len(items))
    shard_of = np.unique(ranks, return_inverse=True)[1]
    shard_of = shard_of.astype(np.min_scalar_type(shard_of[-1]))

    deal = partial(
        _deal, workers.scratch.put((user_numbers, item_numbers, shard_of)), workers.scratch
    )
    dealt = list(workers.map(deal, read.events.shards, "Numbering"))
    for batch in read.events.shards:
        batch.stored.discard()
    sort = partial(_sort, dealt, workers.scratch)
    events = Shards(list(workers.map(sort, range(int(shard_of[-1]) + 1), "Sorting")), workers)
    for stored, _ in dealt:
        stored.discard()
    none = replace(events.shards[0].events()[np.zeros(0, int)], session=None)
    return Interactions(none, users, items, tuple(behaviors), behaviors.index(target)), events


def _numbers(read: EventLog, side: str, seed: int) -> tuple[np.ndarray, Vocabulary]:
    """The number of each of the side's IDs, or 0 for one without events."""
    in_use, numbers = read.counts(side) > 0, np.zeros(len(read.ids[side]), np.int32)
    ids = read.ids[side].filter(in_use).to_numpy(zero_copy_only=False)
    numbers[in_use], vocabulary = Vocabulary.by_hash(ids, side, seed, read.id_kinds[side])
    return numbers, vocabulary


def _deal(numbers: Ref[tuple[np.ndarray, ...]], scratch: Scratch, batch: Shard) -> Dealt:
    (user_numbers, item_numbers, shard_of), events = numbers.get(), batch.events()
    events = replace(events, user=user_numbers[events.user], item=item_numbers[events.item])
    shards = shard_of[events.user]
    starts = np.append(0, np.bincount(shards, minlength=int(shard_of[-1]) + 1).cumsum())
    return scratch.put(events[shards.argsort(kind="stable")]), starts


def _sort(dealt: list[Dealt], scratch: Scratch, shard: int) -> Shard:
    """Each part is copied at once, as a file stays open for as long as a part of it is in use."""
    parts = [stored.get()[np.arange(*starts[shard : shard + 2])] for stored, starts in dealt]
    events = Events.joined(parts)
    del parts
    events = events.sorted().distinct()
    return Shard(scratch.put(replace(events)), len(events))  # without what it has cached
