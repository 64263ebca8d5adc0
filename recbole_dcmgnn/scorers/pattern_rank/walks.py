"""How strongly a history suggests each candidate, by one step through each item graph."""

import numpy as np

from recbole_dcmgnn.core.compiled import compiled, scratch
from recbole_dcmgnn.core.events import bits
from recbole_dcmgnn.core.prefetching import prefetch, prefetch_row
from recbole_dcmgnn.scorers.pattern_rank.candidates import Candidates
from recbole_dcmgnn.scorers.pattern_rank.histories import RECENCIES, Histories
from recbole_dcmgnn.scorers.pattern_rank.index import ItemIndex
from recbole_dcmgnn.scorers.pattern_rank.neighbors import ItemGraph

GAIN = 100
"""Walks are multiplied by this before `log1p`, as a typical similarity is a hundredth."""
_SIEVE = np.uint32(1 << 15)
_EXTRAS = ("strongest", "links")


def walk_names(index: ItemIndex) -> list[str]:
    weights = [*index.behaviors, *RECENCIES]
    return [
        f"walk.{'+'.join(index.behaviors[b] for b in graph.behaviors)}.{name}"
        for graph in index.graphs
        for name in (*(weights[column] for column in _sources(index, graph)), *_EXTRAS)
    ]


def is_sum(index: ItemIndex) -> np.ndarray:
    """Which walks are weighted sums of similarities, so that each history item has a share."""
    counts = (len(_sources(index, graph)) for graph in index.graphs)
    return np.concatenate([np.arange(n + len(_EXTRAS)) < n for n in counts])


def walks(histories: Histories, candidates: Candidates, index: ItemIndex) -> np.ndarray:
    """`candidates x walk_names`, before the logarithm."""
    sources = [_sources(index, graph) for graph in index.graphs]
    width = sum(map(len, sources)) + len(_EXTRAS) * len(sources)
    table, offset = np.zeros((len(candidates.items), width), np.float32), 0
    starts = candidates.requests.searchsorted(np.arange(len(histories.starts), dtype=np.int32))
    for graph, columns in zip(index.graphs, sources, strict=True):
        _walk(
            (histories.starts, histories.items, histories.masks, histories.weights),
            (starts, candidates.items),
            graph.arrays,
            (np.array(columns), bits(b for b in columns if b < len(index.behaviors)), offset),
            scratch(index.n_items).view(np.int32),
            table,
        )
        offset += len(columns) + len(_EXTRAS)
    return table


def _sources(index: ItemIndex, graph: ItemGraph) -> list[int]:
    """The columns of `Histories.weights` that walk this graph. Negative ones take the first."""
    n_behaviors, negative = len(index.behaviors), index.negative if graph is index.graphs[0] else ()
    recencies = range(n_behaviors, n_behaviors + len(RECENCIES)) if index.period else ()
    return [*graph.behaviors, *negative, *recencies]


@compiled
def _walk(
    histories: tuple,
    candidates: tuple,
    graph: tuple,
    layout: tuple,
    slots: np.ndarray,
    table: np.ndarray,
) -> None:
    (starts, own, masks, weights), (candidate_starts, items) = histories, candidates
    (links, neighbors, strengths), (columns, scope, offset) = graph, layout
    n_items = len(links) - 1
    strongest, count = np.uint64(offset + len(columns)), np.uint64(offset + len(columns) + 1)
    hits, weight = np.empty(n_items, np.uint64), np.empty(strongest, np.float32)
    sieve = np.zeros(_SIEVE, np.uint8)  # rules out most other items, and unlike `slots` is cached
    for request in range(len(starts) - 1):
        first, end = candidate_starts[request], candidate_starts[request + 1]
        for place in range(first, end):
            if items[place] < n_items:
                slots[items[place]], sieve[np.uint32(items[place]) % _SIEVE] = place + 1, 1
        for pair in range(starts[request], starts[request + 1] if end > first else 0):
            prefetch_row(links, own[min(pair + 8, len(own) - 1)])
            coming = min(own[min(pair + 3, len(own) - 1)], n_items - 1)
            if masks[min(pair + 3, len(own) - 1)] & scope:
                prefetch(neighbors, links[coming], links[coming + 1])
                prefetch(strengths, links[coming], links[coming + 1])
            if not masks[pair] & scope or own[pair] >= n_items:
                continue
            total, n = np.float32(0), np.uint64(0)
            for place in range(len(columns)):
                weight[offset + place] = GAIN * weights[pair, columns[place]]
                total += weight[offset + place]
            if not total:
                continue
            for link in range(np.uint64(links[own[pair]]), np.uint64(links[own[pair] + 1])):
                hits[n] = link
                n += sieve[neighbors[link] % _SIEVE]
            for link in hits[:n]:
                if not slots[neighbors[link]]:
                    continue
                row, strength = np.uint32(slots[neighbors[link]] - 1), strengths[link]
                for column in range(np.uint64(offset), strongest):
                    table[row, column] += weight[column] * strength
                table[row, strongest] = max(table[row, strongest], np.float32(GAIN) * strength)
                table[row, count] += np.float32(1)
        for item in items[first:end]:
            if item < n_items:
                slots[item] = sieve[np.uint32(item) % _SIEVE] = 0
