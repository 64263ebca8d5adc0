"""`similar`, `together`, `cart` and `rerank` on the sessions after a cut in time."""

from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np

from recbole_dcmgnn.core.events import Events, contains, pair_keys, spans
from recbole_dcmgnn.core.sessions import FIRST_OF_USER, Sessions
from recbole_dcmgnn.core.sharded_graph import ShardedGraph
from recbole_dcmgnn.evaluation.task import Task
from recbole_dcmgnn.scorers.base import Scorer
from recbole_dcmgnn.scorers.related import Related, Relation, behaviors_of
from recbole_dcmgnn.scorers.rules import recent_best_sellers
from recbole_dcmgnn.scorers.shelves import Weighted
from recbole_dcmgnn.serving.ranker import Ranker

MOST_SESSIONS, MOST_CARTS, MOST_PAGES = 3000, 1500, 400
PAGE = 10
"""A page to rerank has this many times K items."""


@dataclass(frozen=True, eq=False)
class _Cases:
    """Later sessions, each parted into one item that is drawn at random and the rest."""

    users: np.ndarray
    drawn: np.ndarray
    rest: Weighted

    @staticmethod
    def of(later: Events, sessions: Sessions, most: int, fewest_items: int, seed: int) -> "_Cases":
        rng, starts = np.random.default_rng(seed), sessions.starts
        chosen = rng.permutation(np.flatnonzero(np.diff(starts) >= fewest_items))[:most]
        firsts, ends = starts[chosen], starts[chosen + 1]
        drawn, (rows, owners) = rng.integers(firsts, ends), spans(firsts, ends)
        items = sessions.items[rows[rows != drawn[owners]]]
        rest = Weighted(np.append(0, (ends - firsts - 1).cumsum()), items, np.ones(len(items), "f"))
        users = later.users()[np.cumsum(sessions.marks & FIRST_OF_USER, dtype=int)[firsts] - 1]
        return _Cases(users, sessions.items[drawn], rest)

    def share_of_rest(self, lists: np.ndarray) -> float:
        requests, sizes = self.rest.requests, np.diff(self.rest.starts)
        listed = np.sort(pair_keys(np.arange(len(sizes))[:, None], lists).ravel())
        found = contains(listed, pair_keys(requests, self.rest.items))
        return float((np.bincount(requests, found) / sizes).mean())

    def share_of_drawn(self, lists: np.ndarray) -> float:
        return float((lists == self.drawn[:, None]).any(axis=1).mean())


def measure_lists(
    scorer: Scorer, task: Task, graph: ShardedGraph, later: Events, k: int
) -> dict[str, dict[str, Any]]:
    """For each kind of list that later sessions can test: its recall, and that of best sellers.

    `graph` has all known events, and the task has those of the users of the `later` ones.
    """
    known, figures, related = task.known, {}, Related.of(graph)
    sellers, n_items = recent_best_sellers(graph), known.n_listable
    rules = n_items, None, task.hiding, task.fallback, min(k, n_items)
    ours = Ranker(scorer, known.events, (), np.inf, *rules, shelves=related.shelves)
    theirs = replace(ours, scorer=sellers, fallback=sellers.popular, shelves=None)
    plain = Related.of_best_sellers(sellers.popular)

    def cases(behaviors: list[int], most: int, fewest_items: int = 2) -> _Cases:
        events = later[np.isin(later.behavior, behaviors)]
        sessions = Sessions.of(events, behaviors, known.target)
        return _Cases.of(events, sessions, most, fewest_items, seed=0)

    def report(name: str, n_cases: int, recalls: list[float]) -> None:
        figures[name] = {
            "sessions": n_cases,
            f"recall@{k}": recalls[0],
            f"best_sellers@{k}": recalls[1],
        }

    rivals = (ours, related), (theirs, plain)
    visits = cases(behaviors_of(known, "similar"), MOST_SESSIONS * related.has_visits)
    orders = cases([known.target], MOST_SESSIONS)
    for relation, each in zip(get_args(Relation), (visits, orders), strict=True):
        if len(each.users):
            lists = (
                ranker.for_items(tables, relation, each.drawn).items for ranker, tables in rivals
            )
            report(relation, len(each.users), list(map(each.share_of_rest, lists)))
    if len((each := cases([known.target], MOST_CARTS)).users):
        lists = (ranker.for_carts(tables, each.users, each.rest).items for ranker, tables in rivals)
        report("cart", len(each.users), list(map(each.share_of_drawn, lists)))
    each = cases([known.target], MOST_PAGES, fewest_items=1)
    pages = _pages(each.drawn, task.labels.item, PAGE * k)
    lists = (ranker.in_order(each.users, pages).items for ranker, _ in rivals)
    report("rerank", len(each.users), list(map(each.share_of_drawn, lists)))
    return figures


def _pages(wanted: np.ndarray, bought: np.ndarray, size: int) -> Weighted:
    """Each wanted item among others, which are drawn evenly from those bought after the cut."""
    others = np.random.default_rng(0).choice(np.unique(bought), (len(wanted), size - 1))
    items = np.column_stack([wanted, others]).ravel()
    return Weighted(np.arange(len(wanted) + 1) * size, items, np.ones(len(items), np.float32))
