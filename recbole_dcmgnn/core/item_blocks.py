"""Tables of each item's best others, made for one block of items at a time."""

from collections.abc import Callable

import numpy as np

from recbole_dcmgnn.core.compiled import compiled
from recbole_dcmgnn.core.scratch import Arrays
from recbole_dcmgnn.core.threads import slices
from recbole_dcmgnn.core.workers import Workers

_BLOCKS, _BLOCKS_PER_WORKER, _FEWEST_ITEMS = 24, 3, 256


def item_table(
    workers: Workers, n_items: int, block: Callable[[slice], Arrays], stage: str
) -> Arrays:
    """Join the arrays of all blocks. The first has the length of each item's list, and becomes
    where each list starts.

    Each block looks through all users' items for its own, so there are no more than are useful.
    """
    size = max(_FEWEST_ITEMS, 1 + n_items // max(_BLOCKS, _BLOCKS_PER_WORKER * workers.n_cpus))
    sizes, *others = workers.scratch.join(workers.map(block, slices(n_items, size), stage)).get()
    return np.append(0, sizes.cumsum()), *others


@compiled
def rows_between(items: np.ndarray, first: int, end: int) -> np.ndarray:
    """The rows of `items` that hold one of `first:end`."""
    low, width, n = np.uint32(first), np.uint32(end - first), 0
    for row in range(len(items)):
        n += int(np.uint32(items[row] - low) < width)
    rows, place = np.empty(n + 1, np.uint32), np.uint64(0)
    for row in range(len(items)):
        rows[place] = row
        place += np.uint64(np.uint32(items[row] - low) < width)
    return rows[:n]


@compiled
def by_item(items: np.ndarray, values: np.ndarray, first: int, end: int) -> tuple:
    """Where the values of each item of `first:end` start, and the values in that order."""
    starts = np.zeros(end - first + 1, np.int64)
    for item in items:
        starts[item - first + 1] += 1
    starts = starts.cumsum()
    grouped, places = np.empty_like(values), starts.copy()
    for row in range(len(items)):
        grouped[places[items[row] - first]] = values[row]
        places[items[row] - first] += 1
    return starts, grouped
