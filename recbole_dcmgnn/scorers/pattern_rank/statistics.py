"""Each item's users, conversion, appeal and trends, from sums over shards of users."""

from functools import partial, reduce

import numpy as np

from recbole_dcmgnn.core.compiled import compiled
from recbole_dcmgnn.core.events import bits
from recbole_dcmgnn.core.multiplex import MultiplexGraph
from recbole_dcmgnn.core.period import TICKS, Period
from recbole_dcmgnn.core.prefetching import AHEAD, prefetch
from recbole_dcmgnn.core.sharded_graph import ShardedGraph
from recbole_dcmgnn.scorers.pattern_rank.neighbors import ItemGraph

Columns = dict[str, np.ndarray]

_HALF_LIVES = (3, 20, 100)
_OLDEST, _USERS, _EXPECTED, _PROMPTED, _PURCHASES, _TRENDS, _MET = 0, 1, 2, 3, 4, 5, 11
"""Columns of the sums. `_EXPECTED` has the buyers that an item's visitors' own conversion rates
predict, and `_PROMPTED` the buyers among its visitors. Trends are of any behavior and then of the
target. From `_MET` on, each behavior has its users, and then the buyers among those."""


def item_statistics(
    graph: ShardedGraph, sample: MultiplexGraph, period: Period | None, neighbors: ItemGraph
) -> tuple[Columns, np.ndarray]:
    """The items' features by name, and `ItemIndex.conversion`. `sample` has some whole users."""
    behaviors, target = sample.behaviors, sample.target
    visited, bought = sample.has(sample.positive[:-1]), sample.has(target)
    overall = (np.count_nonzero(visited & bought) + 0.5) / (np.count_nonzero(visited) + 1)
    parts = graph.map(partial(_sums, overall, period or Period()), "Item statistics")
    sums = np.ascontiguousarray(reduce(_added, parts).T, np.float32)
    met, converted = np.split(sums[_MET:], 2)
    usual = (converted.sum(1, float, keepdims=True) + 0.5) / (met.sum(1, float, keepdims=True) + 1)
    conversion = (converted + 2) / (met + 2 / usual.astype(np.float32))
    columns = {"item.users": np.log1p(sums[_USERS])}
    for b, name in enumerate(behaviors):
        columns[f"item.users.{name}"] = np.log1p(met[b])
        columns[f"item.conversion.{name}"] = np.log(conversion[b])
    columns["item.purchases"] = np.log1p(sums[_PURCHASES])
    expected, prompted = sums[_EXPECTED], sums[_PROMPTED]
    appeal = {
        "expected_buyers": np.log1p(expected),
        "appeal": np.log((prompted + 2) / (expected + 2)),
        "appeal_unvisited": np.log((met[target] - prompted + 2) / (expected + 2)),
    }
    *around, strength = neighbors.sums([*appeal.values(), np.ones(graph.n_items, np.float32)])
    for (name, values), total in zip(appeal.items(), around, strict=True):
        columns[f"item.{name}"], columns[f"neighbors.{name}"] = values, total / (strength + 1e-9)
    columns["neighbors.strength"] = np.log(strength + 1e-3)
    if period:
        trends = [(kind, half_life) for kind in ("any", "target") for half_life in _HALF_LIVES]
        for (kind, half_life), counts in zip(trends, sums[_TRENDS:_MET], strict=True):
            columns[f"item.trend.{kind}.{half_life}"] = np.log1p(counts * 100 / half_life)
        columns["item.age"] = np.log1p(np.minimum(sums[_OLDEST], TICKS / 4))
    return columns, np.ascontiguousarray(conversion.T)


def _added(total: np.ndarray, part: np.ndarray) -> np.ndarray:
    oldest = np.maximum(total[:, _OLDEST], part[:, _OLDEST])
    total += part
    total[:, _OLDEST] = oldest
    return total


def _sums(overall: float, period: Period, graph: MultiplexGraph) -> np.ndarray:
    events, sums = graph.events, np.zeros((graph.n_items, _MET + 2 * len(graph.behaviors)))
    ages = period.ages(events.times_or_zeros()).astype(np.float32)
    fading = np.array([np.exp2(-(ages / half_life).clip(max=60)) for half_life in _HALF_LIVES])
    kinds = bits(graph.positive[:-1]), bits(graph.negative), graph.target, overall
    _add_users((events.user, events.item, events.behavior, ages, fading), kinds, sums)
    return sums


@compiled
def _add_users(events: tuple, kinds: tuple, sums: np.ndarray) -> None:
    """Only the last event of a user, item and behavior counts towards a trend, so that nobody can
    push an item alone. For the target, the converted are those who have it again."""
    (users, items, behaviors, ages, fading), (visits, negative, target, overall) = events, kinds
    n_behaviors, first = (sums.shape[1] - _MET) // 2, 0
    while first < len(users):
        end, mask, tries, successes = first, 0, 0, 0
        while end < len(users) and users[end] == users[first]:
            mask |= 1 << behaviors[end]
            end += 1
            if end == len(users) or users[end] != users[first] or items[end] != items[end - 1]:
                tries += mask & visits != 0
                successes += (mask & visits != 0) & (mask >> target)
                mask = 0
        rate, n_bought = (successes + 1) / (tries + 1 / overall), 0
        for row in range(first, end):
            item, behavior = np.uint32(items[row]), behaviors[row]
            coming = items[min(row + AHEAD, len(items) - 1)]
            prefetch(sums, coming, coming + 1)
            ends_pair = row + 1 == end or items[row + 1] != items[row]
            mask, n_bought = mask | 1 << behavior, n_bought + (behavior == target)
            if (ends_pair or behaviors[row + 1] != behavior) and not negative >> behavior & 1:
                sums[item, _OLDEST] = max(sums[item, _OLDEST], ages[row])
                for life in range(len(_HALF_LIVES)):
                    sums[item, _TRENDS + life] += fading[life, row]
                    sums[item, _TRENDS + 3 + life] += fading[life, row] * (behavior == target)
            if ends_pair:
                for b in range(n_behaviors):
                    shown = mask >> b & 1
                    sums[item, _MET + b] += shown
                    sums[item, _MET + n_behaviors + b] += shown & (n_bought > (b == target))
                sums[item, _USERS] += 1
                sums[item, _PURCHASES] += n_bought
                sums[item, _EXPECTED] += rate * (mask & visits != 0)
                sums[item, _PROMPTED] += (n_bought > 0) & (mask & visits != 0)
                mask = n_bought = 0
        first = end
