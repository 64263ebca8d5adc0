"""Sampled evaluation: a user's labels are ranked among a few other items, and not among all."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from recbole_dcmgnn.core.events import Events, bits, spans
from recbole_dcmgnn.core.query import Query
from recbole_dcmgnn.core.scores import Scores, Shortlist, as_table
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.evaluation.task import Task

FULL, GIVEN = "full", "given"
_drawn: WeakKeyDictionary[Task, dict[tuple[str, int], "Candidates"]] = WeakKeyDictionary()


def mode_of(settings: Mapping[str, Any], part: str = "test") -> str:
    """`full`, `given`, or `uni99`, `pop99` and the like, for the `valid` or the `test` part."""
    if part == "test" and settings.get("test_candidates"):
        return GIVEN
    mode = settings["eval_args"]["mode"]
    return mode if isinstance(mode, str) else mode[part]


@dataclass(frozen=True, eq=False)
class Candidates:
    """Each user's labels and negatives, by user. No model has a part in drawing them."""

    users: np.ndarray
    items: np.ndarray

    @staticmethod
    def of(task: Task, settings: Mapping[str, Any]) -> "Candidates | None":
        """None under full ranking. They are drawn once, however often the task is evaluated."""
        if (mode := mode_of(settings, task.part)) == FULL:
            return None
        kept, key = _drawn.setdefault(task, {}), (mode, settings["split_seed"])
        if key not in kept:
            kept[key] = _given(task) if mode == GIVEN else _draw(task, *key)
        return kept[key]

    def narrow(self, scores: Scores, query: Query, task: Task) -> tuple[Shortlist, Query]:
        """What makes `top_k` put the candidates first, in the order that full ranking gives them.

        Every request gets an event on the padding, or one without a history would go unscored.
        """
        bounds = (self.users.searchsorted(query.users, side) for side in ("left", "right"))
        rows, requests = spans(*bounds)
        items, events, graph = self.items[rows], query.events, task.known
        has_history = np.isin(requests, events.user[~np.isin(events.behavior, graph.negative)])
        own = np.where(has_history, as_table(scores)[requests, items], -np.inf)
        order = np.lexsort((items, -task.fallback.scores[items] * np.isneginf(own), -own, requests))
        places = np.argsort(order) - requests.searchsorted(requests)
        merits = np.where(own < np.inf, graph.n_items - places, np.nan)
        everyone, zeros = np.arange(len(query), dtype=np.int32), np.zeros(len(query), np.int32)
        behaviors = np.full(len(query), graph.target, events.behavior.dtype)
        padding = Events(everyone, zeros, behaviors, np.zeros(len(query)))
        shortlist = Shortlist.of(len(query), requests, items, merits, task.fallback)
        return shortlist, replace(query, events=(events + padding).sorted())


def _given(task: Task) -> Candidates:
    if task.candidates is None:
        raise InputError("test_candidates is set, but this split was not read with them.")
    pairs = (task.candidates + task.labels).sorted()
    pairs = pairs[pairs.starts_pair()]
    return Candidates(pairs.user, pairs.item)


def _draw(task: Task, mode: str, seed: int) -> Candidates:
    """`N` negatives for each label, among the items that the user's list could hold."""
    graph, labels = task.known, task.labels
    weights = np.ones(graph.n_items) if mode.startswith("uni") else task.counts.buyers.astype(float)
    weights[0] = 0
    totals, n_drawable = weights.cumsum(), np.count_nonzero(weights)
    taken = graph.mask & (task.hiding.always | bits([graph.target, *graph.negative])) != 0
    owners, owned = graph.user[taken], graph.item[taken]
    lists = []
    for user in task.users:
        own = labels.item[slice(*labels.user.searchsorted([user, user + 1]))]
        barred = np.union1d(own, owned[slice(*owners.searchsorted([user, user + 1]))])
        rng = np.random.default_rng([seed, task.part == "test", user])
        wanted = int(mode[3:]) * len(own)
        if 4 * (wanted + len(barred)) > n_drawable:
            negatives = _from_few(rng, weights, barred, wanted)
        else:
            negatives = _from_many(rng, totals, barred, wanted)
        lists.append(np.concatenate([own, negatives]).astype(np.int32))
    items = np.concatenate([np.zeros(0, np.int32), *lists])
    return Candidates(np.repeat(task.users, [len(each) for each in lists]), items)


def _from_few(
    rng: np.random.Generator, weights: np.ndarray, barred: np.ndarray, wanted: int
) -> np.ndarray:
    free = np.setdiff1d(np.flatnonzero(weights), barred)
    return free[np.argsort(rng.exponential(size=len(free)) / weights[free])[:wanted]]


def _from_many(
    rng: np.random.Generator, totals: np.ndarray, barred: np.ndarray, wanted: int
) -> np.ndarray:
    """The first distinct draws, which is the same as drawing without replacement."""
    found = barred
    while len(found) < len(barred) + wanted:
        draws = totals.searchsorted(rng.random(2 * wanted) * totals[-1], side="right")
        found = np.concatenate([found, draws])
        found = found[np.sort(np.unique(found, return_index=True)[1])]
    return found[len(barred) :][:wanted]
