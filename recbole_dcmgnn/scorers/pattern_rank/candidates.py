"""The few hundred items that are worth scoring for a request."""

from dataclasses import dataclass

import numpy as np

from recbole_dcmgnn.core.compiled import compiled, keep_best, scratch
from recbole_dcmgnn.core.prefetching import CACHED_ITEMS, prefetch, prefetch_row
from recbole_dcmgnn.core.query import Query
from recbole_dcmgnn.scorers.pattern_rank.histories import RULE, Histories
from recbole_dcmgnn.scorers.pattern_rank.index import ItemIndex
from recbole_dcmgnn.scorers.shelves import Weighted

_MOST_OWN = 400
_OF_LATEST = 20
"""So many neighbors of the latest item are candidates, however long the rest of the history."""
_ALIKE, _NEW_ITEMS, _SHARPNESS = 40, 20, 8.0
"""The catalog suggests so many items with events and so many without, by `Shelves.alike`."""
_TAKEN = -np.inf
OWN, OTHER, NEW = range(3)
"""The kinds of candidates: in the history, with other users' events, and without any event."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """Items to score, sorted by request. `pairs` is -1 for an item that the user has not met, and
    otherwise its place in the histories."""

    requests: np.ndarray
    items: np.ndarray
    pairs: np.ndarray

    def __getitem__(self, kept: np.ndarray) -> "Candidates":
        return Candidates(self.requests[kept], self.items[kept], self.pairs[kept])

    def with_others(self, requests: np.ndarray, items: np.ndarray) -> "Candidates":
        """With more items that the users have not met."""
        more = requests, items, np.full(len(items), -1)
        columns = zip(vars(self).values(), more, strict=True)
        joined = Candidates(*(np.concatenate(pair, dtype=np.int32) for pair in columns))
        return joined[joined.requests.argsort(kind="stable")]

    def kinds(self, index: ItemIndex) -> np.ndarray:
        """`OWN`, `OTHER` or `NEW` for each."""
        kinds = (self.pairs < 0).astype(np.int32)
        if index.shelves:
            kinds += kinds * (index.shelves.demand.take(self.items, mode="clip") == 0)
        return kinds

    @staticmethod
    def of(
        query: Query,
        histories: Histories,
        index: ItemIndex,
        n_similar: int,
        n_popular: int,
        *,
        with_new: bool = True,
    ) -> "Candidates":
        """The user's own items, the others that those suggest most, and those in most demand.

        All are chosen among the allowed items, and popular ones make up for too few similar ones.
        """
        popular, favorites = index.popular.order, np.zeros((len(query), 0), np.int32)
        fewest, most_own = n_popular, _MOST_OWN
        if query.allowed is not None:
            n_allowed, fewest = int(np.count_nonzero(query.allowed)), n_similar + n_popular
            if query.scores_all:
                n_popular = fewest = most_own = n_allowed
            popular = _first_allowed(popular, query.allowed, min(fewest, n_allowed))
        alike = Weighted.empty(len(query))
        if shelves := index.shelves:
            among = shelves.few_allowed(query)
            tastes = Weighted(histories.starts, histories.items, histories.tastes.sum(axis=1))
            alike = shelves.alike(tastes, query, _ALIKE, _SHARPNESS, new=False, among=among)
        if index.seasons:
            favorites = index.seasons.favorites[index.seasons.edges.searchsorted(histories.latest)]
        n_behaviors, weights = len(index.behaviors), histories.weights
        factors = np.ones(weights.shape[1], np.float32)
        factors[list(index.negative)], factors[n_behaviors : n_behaviors + 1] = 0, 4
        latest = weights[:, n_behaviors] == 1 if index.period else np.zeros(len(weights), bool)
        own = histories.starts, histories.items, histories.pairs[:, RULE].copy()
        chosen = Candidates(
            *_choose(
                (*own, (weights * factors).sum(axis=1), latest),
                index.graphs[0].arrays,
                (popular, favorites, alike.starts, alike.items, index.is_met, query.allowed_flags),
                (n_similar, n_popular, fewest, most_own),
                scratch(index.n_items),
            )
        )
        if not shelves or not with_new:
            return chosen
        n_new = _NEW_ITEMS if among is None else fewest
        new = shelves.alike(tastes, query, n_new, _SHARPNESS, new=True, among=among)
        return chosen.with_others(new.requests, new.items)


@compiled
def _first_allowed(order: np.ndarray, allowed: np.ndarray, n_wanted: int) -> np.ndarray:
    found, n = np.empty(n_wanted + 1, np.int32), 0
    for item in order:
        found[n] = item
        n += allowed[np.uint32(item)] and n < n_wanted
        if n == n_wanted:
            break
    return found[:n]


@compiled
def _choose(histories: tuple, graph: tuple, pools: tuple, sizes: tuple, sums: np.ndarray) -> tuple:
    """The candidates' requests, items and pairs. `sums` marks an item that is dealt with."""
    (starts, own, rule, weights, is_latest), (links, neighbors, strengths) = histories, graph
    popular, favorites, alike_starts, alike, is_met, allowed = pools
    (n_similar, n_popular, fewest, most_own), n_items = sizes, len(is_met)
    most_new = min(n_items, n_similar + n_popular + _ALIKE + _OF_LATEST + favorites.shape[1])
    out, n = np.empty((3, len(own) + most_new * (len(starts) - 1)), np.int32), 0
    requests, items, pairs = out[0], out[1], out[2]
    size, last = max(len(own), n_items) + 1, n_items - 1
    values, ids = np.empty(size, np.float32), np.empty(size, np.int32)
    for request in range(len(starts) - 1):
        first, end, start, m = starts[request], starts[request + 1], n, 0
        for pair in range(first, end):
            if own[pair] < n_items:
                sums[own[pair]] = _TAKEN
                prefetch_row(links, own[pair])
            if not len(allowed) or allowed[own[pair]]:
                values[m], ids[m] = rule[pair], pair
                m += 1
        for pair in ids[: keep_best(values, ids, m, most_own) if m > most_own else m]:
            items[n], pairs[n] = own[pair], pair
            n += 1
        first_new, n_reached, latest = n, np.uint64(0), 0
        for pair in range(first, end):
            far, near = (
                min(own[min(pair + 4, end - 1)], last),
                min(own[min(pair + 1, end - 1)], last),
            )
            prefetch(neighbors, links[far], links[far + 1])
            prefetch(strengths, links[far], links[far + 1])
            for link in range(links[near], links[near + 1] if n_items > CACHED_ITEMS else 0):
                prefetch_row(sums, neighbors[np.uint64(link)])
            if weights[pair] > 0 and own[pair] < n_items:
                latest, weight = own[pair] if is_latest[pair] else latest, weights[pair]
                for link in range(np.uint64(links[own[pair]]), np.uint64(links[own[pair] + 1])):
                    other = ids[n_reached] = neighbors[link]
                    n_reached += np.uint64(sums[other] == 0)
                    sums[other] += weight * strengths[link] + np.float32(1e-30)
        n_allowed = np.uint64(0)
        for place in range(n_reached):
            other = np.uint32(ids[place])
            values[n_allowed], ids[n_allowed], sums[other] = sums[other], other, 0
            n_allowed += np.uint64(not len(allowed) or allowed[other])
        m = np.int64(n_allowed)  # type: ignore[assignment]
        for item in ids[: keep_best(values, ids, m, n_similar)]:
            items[n], sums[item] = item, _TAKEN
            n += 1
        wanted = max(n_popular, fewest - (n - first_new))
        for pool in (
            neighbors[links[latest] : links[latest + 1]][:_OF_LATEST].view(np.int32),
            favorites[request],
            popular[:wanted],
            alike[alike_starts[request] : alike_starts[request + 1]],
        ):
            for item in pool:
                if sums[item] == 0 and is_met[item] and (not len(allowed) or allowed[item]):
                    items[n], sums[item] = item, _TAKEN
                    n += 1
        for place in range(start, n):
            requests[place] = request
        for place in range(first_new, n):
            pairs[place], sums[items[place]] = -1, 0
        for item in own[first:end]:
            if item < n_items:
                sums[item] = 0
    return requests[:n], items[:n], pairs[:n]
