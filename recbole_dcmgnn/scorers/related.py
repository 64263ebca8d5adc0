"""From items to items: alternatives, what is bought with them, and what completes a cart."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from recbole_dcmgnn.core.compiled import compiled, keep_best, scratch
from recbole_dcmgnn.core.multiplex import MultiplexGraph
from recbole_dcmgnn.core.query import Query
from recbole_dcmgnn.core.scores import Popularity, Shortlist
from recbole_dcmgnn.core.sharded_graph import ShardedGraph
from recbole_dcmgnn.core.terms import Terms
from recbole_dcmgnn.scorers.covisits import Covisits, WeighedSessions
from recbole_dcmgnn.scorers.shelves import Shelves, Weighted

Relation = Literal["similar", "together"]

_N_ALIKE, _N_BRIDGES, _OF_BRIDGE, _N_POPULAR = 60, 8, 40, 30
_UNBOUGHT = 0.6
"""What an item in a cart counts towards an order, if it was not bought."""
_NEW_DEMAND = 2.0
"""A new item is taken to be wanted so many times as much as a middling one."""
_ANYBODY = 0.5
"""How much a user is taken to buy what everybody buys, beside the user's own list."""
_OVERCOUNT = 0.2
"""Each item of a cart counts a companion's demand again. This power of it is divided out."""


class _Mix(NamedTuple):
    """How much each kind of evidence counts. All but the first count as far as there is doubt."""

    companions: float
    bridges: float
    catalog: float
    demand: float
    sharpness: float


_BY_SESSIONS, _BY_CATALOG = _Mix(1.0, 2.0, 0.5, 0.1, 10.0), _Mix(1e-9, 0.0, 1.0, 0.0, 20.0)


@dataclass(frozen=True, eq=False)
class Related:
    """An item's companions in sessions. The fewer sessions it has, the more its list comes from its
    companions' companions, from the catalog, and from best sellers.

    Attributes:
        visits: Companions among the behaviors before the target, or the target if there are none.
        orders: Companions in the target behavior.
        has_visits: False if all sessions are orders. Alternatives then come from the catalog.
        shelves: The catalog, if there is one.
    """

    visits: Covisits
    orders: Covisits
    has_visits: bool
    shelves: Shelves | None = None

    @staticmethod
    def of(graph: ShardedGraph) -> "Related":
        tables, catalog = [], graph.blank.catalog
        for relation in ("together", "similar")[: len(graph.blank.positive)]:
            unbought = _UNBOUGHT if relation == "together" else 1.0
            sessions = WeighedSessions.of(graph, behaviors_of(graph.blank, relation), unbought)
            tables.append(Covisits.of(sessions))
            sessions.rows.discard()
        related = Related(tables[-1], tables[0], len(tables) > 1 or not sessions.are_orders)
        return related.with_terms(catalog.terms) if catalog else related

    @staticmethod
    def of_best_sellers(popular: Popularity) -> "Related":
        """The yardstick: the same items, whatever they are to go with."""
        none, n_items = Weighted.empty(len(popular.scores)), len(popular.scores)
        table = Covisits(*none.arrays, np.ones(n_items, "f"), 1.0, np.zeros(n_items, "f"), popular)
        return Related(table, table, has_visits=True)

    def with_terms(self, terms: Terms) -> "Related":
        """Over this catalog, or this version of it."""
        demand = self.visits.demand + self.orders.demand
        return replace(self, shelves=Shelves.of(terms, demand))

    def score(
        self, relation: Relation, sources: Weighted, query: Query, tastes: Weighted | None = None
    ) -> Shortlist:
        """For each request, what goes with its source items.

        Args:
            relation: Which kind of list.
            sources: Each request's items.
            query: Says which items are allowed.
            tastes: For carts: how likely each request's user is to buy some items in any case.
        """
        table, none = (
            self.visits if relation == "similar" else self.orders,
            Weighted.empty(len(query)),
        )
        by_catalog = relation == "similar" and self.shelves and not self.has_visits
        mix, met, new = _BY_CATALOG if by_catalog else _BY_SESSIONS, none, none
        if shelves := self.shelves:
            met = shelves.alike(sources, query, _N_ALIKE, mix.sharpness, new=False)
            new = shelves.alike(sources, query, _N_ALIKE, mix.sharpness, new=True)
            new.weights[:] *= _NEW_DEMAND * shelves.usual_demand
        starts, items, scores = _score(
            (sources.arrays[:2], (met.arrays, new.arrays), (tastes or none).arrays),
            (table.starts, table.items, table.shares, table.doubts, table.demand),
            table.popular.order[:_N_POPULAR],
            (mix.companions, mix.bridges, mix.catalog * table.breadth, mix.demand * table.breadth),
            scratch(query.n_items),
            scratch(query.n_items, "tastes"),
        )
        return Shortlist(starts, items, scores, table.popular)


def behaviors_of(graph: MultiplexGraph, relation: str) -> list[int]:
    """Those whose sessions a relation is learned from. Carts count towards orders, views do not."""
    funnel = graph.positive
    if relation == "similar":
        return funnel[:-1] or funnel
    return funnel[-2:] if len(funnel) > 2 else funnel[-1:]


@compiled
def _score(
    requests: tuple,
    table: tuple,
    popular: np.ndarray,
    mix: tuple,
    sums: np.ndarray,
    liked: np.ndarray,
) -> tuple:
    """With tastes, a score is the user's chance of the item, times the cart's lift of it."""
    (starts, sources), alike, (taste_starts, taste_items, tastes) = requests
    links, companions, shares, doubts, demand = table
    of_companions, of_bridges, of_catalog, of_demand = mix
    n_known, n_requests = len(demand), len(starts) - 1
    most = len(taste_items) + n_requests * (2 * _N_ALIKE + _N_BRIDGES * _OF_BRIDGE + _N_POPULAR) + 1
    for item in sources:
        most += links[item + 1] - links[item] if item < n_known else 0
    items, scores = np.empty(most, np.int32), np.empty(most, np.float32)
    ends, bridges, n = np.zeros(n_requests + 1, np.int64), np.empty(most, np.int32), 0
    for request in range(n_requests):
        first, doubt = n, 0.0
        for item in sources[starts[request] : starts[request + 1]]:
            doubt += doubts[item] if item < n_known else 1.0
            if item < n_known:
                n = _add(
                    companions, shares, links[item], links[item + 1], of_companions, sums, items, n
                )
        total = 1e-30
        for rows, _, merits in alike:
            for merit in merits[rows[request] : rows[request + 1]]:
                total += merit
        for rows, found, merits in alike:
            weight = doubt * of_catalog / total
            n = _add(found, merits, rows[request], rows[request + 1], weight, sums, items, n)
        size = max(1, starts[request + 1] - starts[request])
        strengths, total, doubt = scores[first:], 1e-30, doubt / size
        for place in range(n - first):
            bridges[place], strengths[place] = items[first + place], sums[items[first + place]]
        n_bridges = keep_best(strengths, bridges, n - first, _N_BRIDGES if of_bridges else 0)
        for place in range(n_bridges):
            total += strengths[place] ** 2
        for place in range(n_bridges):
            item, weight = bridges[place], doubt * of_bridges * strengths[place] ** 2 / total
            if item < n_known:
                end = min(links[item + 1], links[item] + _OF_BRIDGE)
                n = _add(companions, shares, links[item], end, weight, sums, items, n)
        if n > first and of_demand:
            n = _add(popular, demand, 0, len(popular), 0.0, sums, items, n)
        first_taste, end, total = taste_starts[request], taste_starts[request + 1], 1e-20
        n = _add(taste_items, tastes, first_taste, end, 0.0, sums, items, n)
        for place in range(first_taste, end):
            liked[taste_items[place]] = tastes[place]
        for item in items[first:n]:
            total += sums[item]
        for place in range(first, n):
            item = items[place]
            usual = (demand[item] if item < n_known else 0.0) + 0.1 / n_known
            scores[place] = sums[item] + doubt * of_demand * usual
            if end > first_taste:
                lift = (1 + scores[place] / total / usual) / 2
                scores[place] = (liked[item] + _ANYBODY * usual) * lift
            elif size > 1:
                scores[place] /= usual ** (_OVERCOUNT * (1 - 1 / size))
            sums[item] = liked[item] = 0
        ends[request + 1] = n
    return ends, items[:n], scores[:n]


@compiled
def _add(
    more: np.ndarray,
    values: np.ndarray,
    first: int,
    end: int,
    weight: float,
    sums: np.ndarray,
    items: np.ndarray,
    n: int,
) -> int:
    """Add to the sums of `more[first:end]`, list those that had none, and return the new length."""
    for place in range(np.uint64(first), np.uint64(end)):
        item = items[n] = np.uint32(more[place])
        n += sums[item] == 0
        sums[item] += np.float32(weight) * values[place] + np.float32(1e-30)
    return n
