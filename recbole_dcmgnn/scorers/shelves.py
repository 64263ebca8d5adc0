"""The catalog as an index: for each term, a *shelf* of the items that have it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recbole_dcmgnn.core.compiled import compiled, copy_entries, keep_best, scratch, sort_best
from recbole_dcmgnn.core.prefetching import AHEAD, prefetch_row
from recbole_dcmgnn.core.query import Query
from recbole_dcmgnn.core.terms import Terms

_FEW_ALLOWED = 4096
_POOL = 400
_MOST_SHELVES = 40
_LONGEST_SEARCH = 2000
"""How far along a shelf to look for allowed items."""


@dataclass(frozen=True, eq=False)
class Weighted:
    """Request `n` has the entries `starts[n]:starts[n + 1]` of `items` and `weights`."""

    starts: np.ndarray
    items: np.ndarray
    weights: np.ndarray

    @staticmethod
    def empty(n_requests: int) -> "Weighted":
        return Weighted(np.zeros(n_requests + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, "f"))

    def __getitem__(self, requests: slice) -> "Weighted":
        starts = self.starts[requests.start : requests.stop + 1]
        rows = slice(starts[0], starts[-1])
        return Weighted(starts - starts[0], self.items[rows], self.weights[rows])

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.starts, self.items, self.weights

    @property
    def requests(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), np.diff(self.starts))


@dataclass(frozen=True, eq=False)
class Shelves:
    """Term `t` has two shelves: number `2 * t` of items with events, and the next of new items.

    A *new item* is in the catalog and has no event.

    Attributes:
        terms: The catalog's terms.
        demand: How much each item is wanted. It is zero only for one without events.
        starts: Where each shelf starts in `items`.
        items: Those on each shelf, the most wanted first.
        sums: `terms x 2`: the logarithms of each term's number of items with events, and of their
            demand.
    """

    terms: Terms
    demand: np.ndarray
    starts: np.ndarray
    items: np.ndarray
    sums: np.ndarray

    @staticmethod
    def of(terms: Terms, demand: np.ndarray) -> "Shelves":
        """`demand` may end before the catalog does."""
        demand = np.pad(demand.astype(np.float32), (0, len(terms.table) - len(demand)))
        order = np.argsort(-demand, kind="stable")
        starts, items, sums = _shelve(terms.table, len(terms.rarity), order, demand)
        return Shelves(terms, demand, starts, items, np.log1p(sums))

    @cached_property
    def is_new(self) -> np.ndarray:
        return self.terms.is_listed & (self.demand == 0)

    @cached_property
    def _has_new(self) -> bool:
        return bool(self.is_new.any())

    @cached_property
    def usual_demand(self) -> float:
        """That of a middling item with events."""
        return float(np.median(self.demand[self.demand > 0]))

    @staticmethod
    def few_allowed(query: Query) -> np.ndarray | None:
        """The allowed items, if they are so few that all can be looked at, or if all must be."""
        if query.allowed is None:
            return None
        is_few = query.scores_all or np.count_nonzero(query.allowed) <= _FEW_ALLOWED
        return np.flatnonzero(query.allowed) if is_few else None

    def alike(
        self,
        sources: Weighted,
        query: Query,
        n_wanted: int,
        sharpness: float,
        *,
        new: bool,
        among: np.ndarray | None = None,
    ) -> Weighted:
        """For each request, the allowed items that share most with its sources and are wanted.

        Args:
            sources: Each request's items, which are themselves left out.
            query: Says which items are allowed.
            n_wanted: The most to find for a request.
            sharpness: An item's weight is `demand * exp(sharpness * (likeness - 1))`, where the
                most typical source has the likeness 1. New items have a demand of 1.
            new: Find new items, and not those with events.
            among: Look at just these items, as `few_allowed` gives them.
        """
        if new and not self._has_new:
            return Weighted.empty(len(sources.starts) - 1)
        n_items = min(len(self.demand), query.n_items)
        pool = np.zeros(0, np.int32)
        if among is not None:
            pool = among[: among.searchsorted(n_items)]
            pool = pool[self.is_new[pool] if new else self.demand[pool] > 0].astype(np.int32)
        found = _alike(
            sources.arrays,
            (self.terms.table, self.terms.rarity, self.demand, self.starts, self.items),
            (query.allowed_flags, n_items, pool, among is None, int(new)),
            (n_wanted, np.float32(sharpness)),
            scratch(len(self.terms.rarity), "terms"),
            scratch(len(self.demand)),
        )
        return Weighted(*found)


@compiled
def _shelve(table: np.ndarray, n_terms: int, order: np.ndarray, demand: np.ndarray) -> tuple:
    starts, sums = np.zeros(2 * n_terms + 1, np.int64), np.zeros((n_terms, 2), np.float32)
    for item in range(len(table)):
        for term in table[item]:
            if term:
                starts[2 * term + (demand[item] == 0) + 1] += 1
                sums[term, 0] += demand[item] > 0
                sums[term, 1] += demand[item]
    starts = starts.cumsum()
    items, ends = np.empty(starts[-1], np.int32), starts.copy()
    for item in order:
        for term in table[item]:
            if term:
                shelf = 2 * term + (demand[item] == 0)
                items[ends[shelf]] = item
                ends[shelf] += 1
    return starts, items, sums


@compiled
def _alike(
    sources: tuple, shelves: tuple, scope: tuple, aims: tuple, profile: np.ndarray, met: np.ndarray
) -> tuple:
    (starts, own, weights), (table, rarity, demand, shelf_starts, shelved) = sources, shelves
    (allowed, n_items, pool, browse, new), (n_wanted, sharpness) = scope, aims
    n_requests, width = len(starts) - 1, table.shape[1]
    n_wanted = min(n_wanted, _POOL if browse else len(pool))
    ends, total = np.zeros(n_requests + 1, np.int64), 0
    items, merits = np.empty(n_requests * n_wanted, np.int32), np.empty(n_requests * n_wanted, "f4")
    size = max(len(pool), _POOL, min(len(rarity), len(own) * width))
    values, ids, terms = np.empty(size, np.float32), np.empty(size, np.int32), np.empty(size, "i4")
    for request in range(n_requests):
        n_terms = n_shelves = n = 0
        for place in range(starts[request], starts[request + 1]):
            prefetch_row(table, own[min(place + AHEAD, len(own) - 1)])
            if own[place] < len(table):
                met[own[place]] = 1
                for term in table[own[place]]:
                    if term and weights[place] > 0:
                        if not profile[term]:
                            terms[n_terms] = term
                            n_terms += 1
                        profile[term] += weights[place]
        for term in terms[:n_terms]:
            profile[term] = rarity[term] * np.log1p(profile[term])
            if browse and shelf_starts[2 * term + new] < shelf_starts[2 * term + new + 1]:
                values[n_shelves], ids[n_shelves] = profile[term], 2 * term + new
                n_shelves += 1
        best = ids[: sort_best(values, ids, n_shelves, _MOST_SHELVES)].copy()
        for shelf in best:
            prefetch_row(shelved, shelf_starts[shelf])
        for shelf in best:
            for item in shelved[shelf_starts[shelf] : shelf_starts[shelf + 1]][
                : _POOL // len(best)
            ]:
                prefetch_row(met, item)
        for rank, shelf in enumerate(best):
            first, enough = shelf_starts[shelf], n + (_POOL - n) // max(len(best) - rank, 4)
            for item in shelved[first : min(shelf_starts[shelf + 1], first + _LONGEST_SEARCH)]:
                if n >= enough:
                    break
                if item < n_items and not met[item] and (not len(allowed) or allowed[item]):
                    ids[n], met[item] = item, 1
                    prefetch_row(table, item)
                    prefetch_row(demand, item)
                    n += 1
        for item in pool:
            ids[n] = item
            n += not met[item]
        top = np.float32(1e-9)
        for item in own[starts[request] : starts[request + 1]]:
            top = max(top, _likeness(table, item, profile)) if item < len(table) else top
        for place in range(n):
            item, met[ids[place]] = ids[place], 0
            excess = min(_likeness(table, item, profile) / top, np.float32(2)) - np.float32(1)
            values[place] = (np.float32(1) if new else demand[item]) * np.exp(sharpness * excess)
        n = keep_best(values, ids, n, n_wanted)
        total = ends[request + 1] = copy_entries(values, ids, n, merits, items, total)
        for term in terms[:n_terms]:
            profile[term] = 0
        for item in own[starts[request] : starts[request + 1]]:
            if item < len(table):
                met[item] = 0
    return ends, items[:total], merits[:total]


@compiled
def _likeness(table: np.ndarray, item: int, profile: np.ndarray) -> np.float32:
    total = np.float32(0)
    for column in range(table.shape[1]):
        total += profile[np.uint32(table[np.uint32(item), column])]
    return total
