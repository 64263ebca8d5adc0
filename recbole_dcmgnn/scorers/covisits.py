"""Which items occur in the same sessions, as each item's most frequent companions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from recbole_dcmgnn.core.compiled import compiled, copy_entries, sort_best
from recbole_dcmgnn.core.item_blocks import by_item, item_table, rows_between
from recbole_dcmgnn.core.multiplex import MultiplexGraph
from recbole_dcmgnn.core.prefetching import AHEAD, prefetch, prefetch_row
from recbole_dcmgnn.core.scores import Popularity
from recbole_dcmgnn.core.scratch import Arrays, Ref
from recbole_dcmgnn.core.sessions import BOUGHT, FIRST, FIRST_OF_USER, LATER, Sessions
from recbole_dcmgnn.core.sharded_graph import ShardedGraph
from recbole_dcmgnn.core.workers import Workers

_ENTRIES, _FEWEST, _MOST = 3_000_000, 25, 200
"""A table has about so many entries at most, within these bounds for each item."""
_REACH, _REACH_BEYOND, _BEYOND = 60, 4, 0.01
"""How many rows either way count in a session; how many more of the same user, and how much."""
_HALF_LIFE, _TREND_HALF_LIFE = 600.0, 25.0
"""In ticks. Pairs are few, and so fade slowly. An item's own trend is followed more closely."""
_TREND_POWER, _TREND_PRIOR = 0.6, 5.0
_PRIOR = 4.0
"""So many sessions' worth of doubt is added to each item's own."""


@dataclass(frozen=True, eq=False)
class Covisits:
    """Item `i` is met with `items[starts[i]:starts[i + 1]]`, the most frequent first.

    Attributes:
        shares: About the share of `i`'s sessions that have each of those, were they held now.
        doubts: For each item, from 1 if it has no session to 0 if it has many.
        breadth: What an item's shares add up to without doubt: about the size of a session.
        demand: Each item's share of all rows, weighed alike.
        popular: The items by that demand.
    """

    starts: np.ndarray
    items: np.ndarray
    shares: np.ndarray
    doubts: np.ndarray
    breadth: float
    demand: np.ndarray
    popular: Popularity

    @staticmethod
    def of(sessions: "WeighedSessions") -> "Covisits":
        (steady, recent), rows, unbought = sessions.totals, sessions.rows, sessions.unbought
        unit = max(steady.sum(), 1e-9) / max(len(rows.get()[0]), 1)
        expected = steady * recent.sum() / max(steady.sum(), 1e-9)
        trends = ((recent / unit + _TREND_PRIOR) / (expected / unit + _TREND_PRIOR)) ** _TREND_POWER
        k, factors = int(np.clip(_ENTRIES // len(steady), _FEWEST, _MOST)), np.float32(trends)

        def block(items: slice) -> Arrays:
            (members, marks, weights), bounds = rows.get(), (items.start, items.stop)
            theirs = rows_between(members, *bounds)
            arrays = members, marks, weights, *by_item(members[theirs], theirs, *bounds), factors
            return _companions(*bounds, arrays, k, _PRIOR * unit, unbought)

        table = item_table(sessions.workers, len(steady), block, "Items in the same sessions")
        starts, items, shares, doubts = table
        breadth = float(np.clip(shares.sum() / max((1 - doubts).sum(), 1e-9), 1, 2 * _REACH))
        demand = (steady * trends / max(steady @ trends, 1e-9)).astype(np.float32)
        popular = Popularity.of(steady * trends)
        return Covisits(starts, items, shares, doubts, breadth, demand, popular)


@dataclass(frozen=True, eq=False)
class WeighedSessions:
    """The sessions of a whole log.

    Attributes:
        workers: Those of the log.
        rows: The `items` and `marks` of `Sessions`, and each row's weight.
        totals: `2 x items`: each item's weight, and its recent weight.
        unbought: What an item counts that was not bought in its session.
        are_orders: Whether a session's items mostly share one time, as the lines of an order do.
    """

    workers: Workers
    rows: Ref[Arrays]
    totals: np.ndarray
    unbought: float
    are_orders: bool

    @staticmethod
    def of(graph: ShardedGraph, behaviors: list[int], unbought: float) -> "WeighedSessions":
        weighing = graph.period.end, graph.period.tick, unbought
        totals, steps = np.zeros((2, graph.n_items)), np.zeros(2, int)

        def weighed(shard: MultiplexGraph) -> tuple[Any, ...]:
            sessions = Sessions.of(shard.events, behaviors, shard.target)
            items, marks = sessions.items.view(np.uint32), sessions.marks
            weights, sums = _weigh(items, marks, sessions.times, weighing, shard.n_items)
            its_steps = np.count_nonzero(marks & LATER), np.count_nonzero(marks & FIRST == 0)
            return (items, marks, weights), sums, its_steps

        def blocks() -> Iterator[Arrays]:
            for block, sums, its_steps in graph.map(weighed, "Sessions"):
                totals[:] += sums
                steps[:] += its_steps
                yield block

        rows = graph.workers.scratch.join(blocks())
        return WeighedSessions(graph.workers, rows, totals, unbought, bool(2 * steps[0] < steps[1]))


@compiled
def _weigh(
    items: np.ndarray, marks: np.ndarray, times: np.ndarray, weighing: tuple, n_items: int
) -> tuple:
    """Each row's weight, and each item's total and recent weight.

    A weight fades with age, and with each time that the same user has had the item since.
    """
    end, tick, unbought = weighing
    weights, totals = np.empty(len(items), np.float32), np.zeros((n_items, 4))
    user, last_user, n_since = 1, totals[:, 2], totals[:, 3]  # in the same line of the cache
    for row in range(len(items) - 1, -1, -1):
        prefetch_row(totals, items[max(row - AHEAD, 0)])
        item, age = items[row], np.float32(min(abs(end - times[row]) / tick, 2000))
        n_since[item] = n_since[item] + 1 if last_user[item] == user else 1
        last_user[item] = user
        weight = np.exp2(age * np.float32(-1 / _HALF_LIFE)) / np.sqrt(n_since[item])
        weights[row] = weight if marks[row] & BOUGHT else weight * unbought
        totals[item, 0] += weights[row]
        totals[item, 1] += weights[row] * np.exp2(age * np.float32(-1 / _TREND_HALF_LIFE))
        user += marks[row] & FIRST_OF_USER
    return weights, totals[:, :2].T.copy()


_ROOTS = np.arange(1, 2 * _REACH + 3, dtype=np.float32) ** np.float32(-0.5)


@compiled
def _companions(
    first: int, end: int, arrays: tuple, k: int, prior: float, unbought: float
) -> tuple:
    """For the items `first:end`: how many companions each has, those, their shares, its doubt.

    A pair counts less by the root of its session's size, and of the steps in time between the two.
    """
    members, marks, weights, starts, rows, trends = arrays
    table, values = np.zeros((len(trends), 2), np.float32), np.empty(len(trends) + 1, np.float32)
    sums, table[:, 1] = table[:, 0], trends  # in the same line of the cache
    reached, total = np.empty(len(trends) + 1, np.int32), 0
    sizes, doubts = np.zeros(end - first, np.int64), np.empty(end - first, np.float32)
    items, shares = np.empty((end - first) * k, np.int32), np.empty((end - first) * k, np.float32)
    for item in range(first, end):
        n, mass, sums[item] = np.uint64(0), prior, 1  # so that it never counts as reached
        for entry in range(starts[item - first], starts[item - first + 1]):
            coming = rows[min(entry + AHEAD // 4, len(rows) - 1)]
            prefetch(members, coming - _REACH_BEYOND, coming + _REACH_BEYOND + 1)
            prefetch_row(marks, coming)
            prefetch_row(weights, coming)
            near = rows[min(entry + 2, len(rows) - 1)] + 0
            for other in members[max(near - _REACH_BEYOND, 0) : near + _REACH_BEYOND + 1]:
                prefetch_row(table, other)
            row = low = high = rows[entry] + 0
            while low > row - _REACH and not marks[low] & FIRST:
                low -= 1
            while high < min(row + _REACH, len(marks) - 1) and not marks[high + 1] & FIRST:
                high += 1
            weight = weights[row] * _ROOTS[max(high - low - 1, 0)]
            mass += weight * (high > low)
            for step, n_within in ((1, high - row), (-1, row - low)):
                n_steps = np.uint64(0)
                for distance in range(1, n_within + _REACH_BEYOND + 1):
                    place = np.uint64(row + step * distance)
                    border = np.uint64(row + step * distance + (step < 0))
                    if border == len(marks) or marks[border] & FIRST_OF_USER:
                        break
                    n_steps += np.uint64(marks[border] & LATER != 0)
                    share = _ROOTS[n_steps] if distance <= n_within else np.float32(_BEYOND)
                    share *= np.float32(1 if marks[place] & BOUGHT else unbought)
                    other = reached[n] = members[place]
                    n += np.uint64(sums[other] == 0)
                    sums[other] += weight * share
        for rank in range(n):
            other = np.uint32(reached[rank])
            values[rank], sums[other] = sums[other] * table[other, 1] / mass, 0
        sums[item], doubts[item - first] = 0, prior / mass
        sizes[item - first] = sort_best(values, reached, np.int64(n), k)  # type: ignore[arg-type]
        total = copy_entries(values, reached, sizes[item - first], shares, items, total)
    return sizes, items[:total].copy(), shares[:total].copy(), doubts
