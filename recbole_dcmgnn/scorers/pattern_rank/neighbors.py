"""Which items go together, as each item's nearest neighbors."""

from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import scipy.sparse as sp

from recbole_dcmgnn.core.compiled import compiled, copy_entries, sort_best
from recbole_dcmgnn.core.events import bits
from recbole_dcmgnn.core.item_blocks import by_item, item_table, rows_between
from recbole_dcmgnn.core.multiplex import MultiplexGraph, inverse_power
from recbole_dcmgnn.core.prefetching import AHEAD, prefetch, prefetch_row
from recbole_dcmgnn.core.scratch import Arrays, Ref, streamed
from recbole_dcmgnn.core.sharded_graph import ShardedGraph

_LONGEST_HISTORY = 500
"""A history costs the square of its length, so a longer one is thinned."""
_MOST_ENTRIES = 50_000_000
_MOST_USERS = 400
"""An item with more users is judged by a sample of them."""


@dataclass(frozen=True, eq=False)
class ItemGraph:
    """Item `j` suggests `items[starts[j]:starts[j + 1]]`, the strongest first.

    The strengths are entries of `N^T N`, where `N` is the users x items matrix of `behaviors` with
    each entry divided by the root of its row's and its column's sum.
    """

    behaviors: tuple[int, ...]
    starts: np.ndarray
    items: np.ndarray
    strengths: np.ndarray

    @staticmethod
    def of(
        histories: Ref[Arrays], behaviors: tuple[int, ...], k: int, graph: ShardedGraph
    ) -> "ItemGraph":
        """From the number of items of each user, and all those items."""
        counts = (np.bincount(x, minlength=graph.n_items) for x in streamed(histories.get()[1]))
        scales = inverse_power(reduce(np.add, counts), 0.5)

        def block(items: slice) -> Arrays:
            (sizes, items_of), bounds = histories.get(), (items.start, items.stop)
            user_starts, rows = np.append(0, sizes.cumsum()), rows_between(items_of, *bounds)
            users = np.repeat(np.arange(len(sizes)), np.diff(rows.searchsorted(user_starts)))
            sides = user_starts, items_of, *by_item(items_of[rows], users, *bounds)
            return _neighbors(*bounds, sides, scales, k)

        table = item_table(graph.workers, graph.n_items, block, "Item neighbors")
        return ItemGraph(behaviors, *table)

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.starts, self.items.view(np.uint32), self.strengths

    def sums(self, columns: list[np.ndarray]) -> np.ndarray:
        """For each column of values by item: those of each item's neighbors, by their strength."""
        size = len(self.starts) - 1
        index = np.int32 if self.starts[-1] < 1 << 31 else np.int64  # or SciPy copies the items
        matrix = sp.csr_array((self.strengths, self.items, self.starts.astype(index)), (size, size))
        return (matrix @ np.stack(columns, axis=1)).T


def item_graphs(graph: ShardedGraph, n_neighbors: int) -> tuple[ItemGraph, ...]:
    """From all behaviors, from the target with the behavior before it, and from the target."""
    funnel, graphs = tuple(graph.blank.positive), []
    for n in sorted({len(funnel), min(2, len(funnel)), 1}, reverse=True):
        blocks = graph.map(partial(_histories, funnel[-n:]), "Users' items")
        histories = graph.workers.scratch.join(blocks)
        graphs.append(ItemGraph.of(histories, funnel[-n:], n_neighbors, graph))
        histories.discard()
    return tuple(graphs)


def usual_neighbors(graph: MultiplexGraph) -> int:
    """A short history needs each of its items to reach further. Very many items get fewer."""
    lengths = np.bincount(graph.user, minlength=1)
    typical = np.median(lengths[lengths > 0]) if lengths.any() else 1
    return int(np.clip(min(3000 // typical, _MOST_ENTRIES // graph.n_items), 50, 300))


def _histories(behaviors: tuple[int, ...], graph: MultiplexGraph) -> Arrays:
    events = graph.events
    return _thinned(events.user, events.item, events.behavior, bits(behaviors))


@compiled
def _thinned(users: np.ndarray, items: np.ndarray, behaviors: np.ndarray, counted: int) -> tuple:
    """How many items each user has with the `counted` behaviors, and those items."""
    sizes, kept = np.empty(len(users), np.int32), np.empty(len(users) + 1, np.uint32)
    row, n_users, n = 0, 0, 0
    while row < len(users):
        user, first, last = users[row], n, -1
        while row < len(users) and users[row] == user:
            is_new = counted >> behaviors[row] & (items[row] != last)
            kept[n], last = items[row], items[row] if is_new else last
            n, row = n + is_new, row + 1
        step = (n - first - 1) // _LONGEST_HISTORY + 1
        if step > 1:
            thinned = kept[first + (first - n) % step : n : step].copy()
            n = first + len(thinned)
            kept[first:n] = thinned
        sizes[n_users] = n - first
        n_users += n > first
    return sizes[:n_users].copy(), kept[:n].copy()


@compiled
def _neighbors(first: int, end: int, sides: tuple, scales: np.ndarray, k: int) -> tuple:
    """For the items `first:end`: the number of neighbors of each, and their items and strengths."""
    user_starts, items_of, item_starts, users_of = sides
    table = np.zeros((len(scales), 2), np.float32)  # a sum and its scale share a line of the cache
    table[:, 1], most = scales, _MOST_USERS * _LONGEST_HISTORY + AHEAD
    values, reached = np.empty(most, np.float32), np.zeros(most, np.int32)
    k = min(k, len(scales))
    sizes, total = np.zeros(end - first, np.int64), 0
    items, strengths = (
        np.empty((end - first) * k, np.int32),
        np.empty((end - first) * k, np.float32),
    )
    for item in range(first, end):
        users = users_of[item_starts[item - first] : item_starts[item - first + 1]]
        stride, n = 1 + len(users) // _MOST_USERS, 0
        for user in users[::stride]:
            prefetch(items_of, user_starts[user], user_starts[user + 1])
        for user in users[::stride]:
            history = items_of[user_starts[user] : user_starts[user + 1]]
            its_items, its_values = reached[n:], values[n:]
            for place in range(len(history)):
                its_items[place], its_values[place] = history[place], stride / len(history)
            n += len(history)
        for place in range(n):
            prefetch_row(table, reached[place + AHEAD])
            table[np.uint32(reached[place]), 0] += values[place]
        table[item, 0] = 0
        for place in range(n):  # an item that was reached again gets zero
            other = np.uint32(reached[place])
            values[place], table[other, 0] = table[other, 0] * table[other, 1] * scales[item], 0
        size = int(np.count_nonzero(values[: sort_best(values, reached, n, k)]))
        sizes[item - first] = size
        total = copy_entries(values, reached, size, strengths, items, total)
    return sizes, items[:total].copy(), strengths[:total].copy()
