"""What sells now: the list for a user of whom nothing is known, whatever the model."""

from itertools import product

import numpy as np

from recbole_dcmgnn.core.events import Events
from recbole_dcmgnn.core.multiplex import MultiplexGraph
from recbole_dcmgnn.core.period import Period
from recbole_dcmgnn.core.scores import Popularity
from recbole_dcmgnn.core.sharded_graph import ShardedGraph, once

_HALF_LIVES = (100, 30, 300, 10, 3, 1e6)
"""In ticks. Of two that do equally well, the earlier one here is taken."""
_DISCOUNTS = 1 / np.log2(np.arange(2, 42))


@once
def recent_demand(graph: ShardedGraph) -> Popularity:
    """Items by their users, of whom the earlier ones count for less.

    How fast they fade, and whether visitors count beside buyers, is whatever would have foretold
    the log's own latest purchases best. Without times, it is the number of buyers.
    """
    if not graph.is_timed:
        _, fans, buyers = graph.counts
        return Popularity.of(buyers + fans / (fans.max() + 1))
    period, sample = graph.period, graph.blank.with_events(graph.events.glimpse).without_negative()
    half_life, with_visits = _best_recipe(sample, period)

    def demand(shard: MultiplexGraph) -> np.ndarray:
        events, behavior = shard.without_negative().events, None if with_visits else shard.target
        return trend(*dated_items(events, period, behavior), half_life, shard.n_items)

    return Popularity.of(graph.sum(demand, "Recent demand"))


def dated_items(
    events: Events, period: Period, behavior: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The items and ages of one behavior's events, or of all.

    Only the last event of a user, item and behavior counts, so that nobody can push an item alone.
    """
    counted = np.roll(~events.is_repeat, -1)
    if behavior is not None:
        counted &= events.behavior == behavior
    return events.item[counted], period.ages(events.times_or_zeros()[counted]).astype(np.float32)


def trend(items: np.ndarray, ages: np.ndarray, half_life: float, n_items: int) -> np.ndarray:
    """Each item's events, which count half for every `half_life` ticks of age."""
    return np.bincount(items, np.exp2(-(ages / half_life).clip(max=60)), n_items)


def _best_recipe(graph: MultiplexGraph, period: Period) -> tuple[float, bool]:
    events = graph.events
    times, bought = events.times_or_zeros(), events.behavior == graph.target
    bought &= times <= period.end
    if not bought.any():
        return _HALF_LIVES[0], True
    cut = float(np.quantile(times[bought], 0.9, method="higher"))
    later, before = events[bought & (times >= cut)], events[times < cut]
    wanted = np.bincount(later.item, 1 / np.bincount(later.user)[later.user], graph.n_items)
    then = Period(cut, period.tick)
    counted = {
        False: dated_items(before, then, graph.target),
        True: dated_items(before, then, None),
    }

    def merit(recipe: tuple[float, bool]) -> float:
        counts = trend(*counted[recipe[1]], recipe[0], graph.n_items)
        sold = np.flatnonzero(counts)
        best = sold[np.argsort(-counts[sold], kind="stable")[: len(_DISCOUNTS)]]
        return float(wanted[best] @ _DISCOUNTS[: len(best)])

    return max(product(_HALF_LIVES, (False, True)), key=merit)
