"""The lists that a scorer would serve, against the held-out target events."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from recbole_dcmgnn.core.events import bits, contains
from recbole_dcmgnn.core.query import Query
from recbole_dcmgnn.core.topk import Lists, top_k
from recbole_dcmgnn.core.vocabulary import Vocabulary
from recbole_dcmgnn.evaluation.candidates import Candidates
from recbole_dcmgnn.evaluation.metrics import PER_USER, Hits, per_user
from recbole_dcmgnn.evaluation.task import Task
from recbole_dcmgnn.memory import check_fits
from recbole_dcmgnn.scorers.base import Scorer
from recbole_dcmgnn.scorers.new_items import with_new_items
from recbole_dcmgnn.scorers.shelves import Shelves

Metrics = dict[str, float]
SLICES = ("visited", "unvisited", "discovery", "no_history")
_BYTES_PER_RANK = 40


@dataclass(frozen=True)
class Evaluation:
    """What was measured.

    Attributes:
        metrics: The means over all users.
        slices: The means of each of `SLICES`, with its number of `users`. With a catalog there is
            `new_items` too: its items without a known event, ranked among themselves.
        per_user: Each user's own metrics, by the user's number.
        coverage: For each K, the share of the known items that are in some list.
        lists: `users x K`: the items that were listed.
        discoveries: The same, with all that the user has visited hidden.
    """

    metrics: Metrics
    slices: dict[str, Metrics] = field(default_factory=dict)
    per_user: pd.DataFrame = field(default_factory=pd.DataFrame)
    coverage: Metrics = field(default_factory=dict)
    lists: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.int32))
    discoveries: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.int32))

    def by_user_id(self, users: Vocabulary) -> pd.DataFrame:
        """`per_user` as a run folder keeps it, with a column `user_id`."""
        index = pd.Index(users.spelled(self.per_user.index.tolist()), name="user_id")
        return self.per_user.set_axis(index).reset_index()

    def figures(self) -> dict[str, Any]:
        """As a run's result has them."""
        sizes = {"test_users": len(self.per_user), "coverage": self.coverage}
        return {"test": self.metrics, "slices": self.slices, **sizes}


def check_lists_fit(settings: Mapping[str, Any], n_users: int) -> None:
    """Refuse before training the cut-offs that could not be evaluated after it."""
    k = max(settings["topk"])
    what = f"Measuring the top {k:,} of {n_users:,} users"
    check_fits(n_users * k * _BYTES_PER_RANK, what, "Lower topk.")


def evaluate(
    scorer: Scorer, task: Task, settings: Mapping[str, Any], *, detailed: bool = False
) -> Evaluation:
    """Measure by the settings' `metrics` and `topk`. `detailed` adds all but the means."""
    names, topk = [name.lower() for name in settings["metrics"]], settings["topk"]
    others = None
    if unusual := [name for name in names if name not in PER_USER]:
        from recbole_dcmgnn.evaluation.recbole_metrics import RecBoleMetrics

        others = RecBoleMetrics(unusual, settings, task)
    lists, discoveries = _rank(scorer, task, settings, others, detailed)
    table = per_user(Hits.of(task.users, lists, task.labels), names, topk)
    found = table.mean().to_dict() | (others.result(lists) if others else {})
    metrics = dict(sorted(found.items(), key=lambda item: names.index(item[0].partition("@")[0])))
    if not detailed:
        return Evaluation(metrics)
    known, slices = task.known, {}
    chosen = task.is_visited, ~task.is_visited, ~is_met(task), ~task.has_history
    for name, flags in zip(SLICES, chosen, strict=True):
        hits = Hits.of(
            task.users, discoveries if name == "discovery" else lists, task.labels[flags]
        )
        slices[name] = _slice(hits, names, topk)
    if known.catalog:
        slices["new_items"] = _among_new_items(scorer, task, names, topk)
    bought = known.user[known.has(known.target)]
    table.insert(0, "n_targets", np.bincount(bought, minlength=known.n_users)[task.users])
    has_events = np.pad(task.counts.users > 0, (0, known.n_listable - known.n_items))
    coverage = {f"coverage@{k}": _share_listed(lists[:, :k], has_events) for k in topk}
    return Evaluation(metrics, slices, table, coverage, lists, discoveries)


def is_met(task: Task) -> np.ndarray:
    """Whether each label's user has any known or fresh event on its item."""
    known = task.known.events
    theirs = known[: known.user.searchsorted(task.users.max(initial=0), "right")]
    return np.any(
        [contains(events.pair, task.labels.pair) for events in (theirs, *task.fresh)], axis=0
    )


def _rank(
    scorer: Scorer, task: Task, settings: Mapping[str, Any], others: Any, detailed: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each user's list, and for `detailed` another with all of the user's own items hidden."""
    k, users = max(settings["topk"]), task.users
    lists, discoveries = np.zeros((2, len(users), k), dtype=np.int32)
    unvisited = replace(task.hiding, always=bits(range(len(task.known.behaviors))))
    explorers = task.labels.user[~is_met(task)] if detailed else users[:0]

    candidates = Candidates.of(task, settings)

    def listed(found: Lists) -> np.ndarray:
        """Under sampling, without the other items that fill a short list."""
        return found.items * (np.arange(k) < found.n_scored[:, None]) if candidates else found.items

    def rank(rows: slice) -> tuple[Any, ...]:
        scores = scorer.score(query := _query(task, users[rows]))
        if candidates:
            scores, query = candidates.narrow(scores, query, task)
        lists[rows] = listed(top_k(scores, query, k, task.hiding, task.fallback))
        exploring = contains(explorers, query.users)
        discoveries[rows] = listed(top_k(scores, query, k, unvisited, task.fallback, exploring))
        return query, scores

    for block in scorer.in_blocks(rank, len(users), settings["eval_batch_size"]):
        if others:
            others.collect(*block)
    return lists, discoveries


def _query(task: Task, users: np.ndarray, allowed: np.ndarray | None = None) -> Query:
    return replace(task.query(users), n_items=task.known.n_listable, allowed=allowed)


def _slice(hits: Hits, names: list[str], topk: list[int]) -> Metrics:
    return {"users": len(hits.users), **per_user(hits, names, topk).mean().dropna().to_dict()}


def _among_new_items(scorer: Scorer, task: Task, names: list[str], topk: list[int]) -> Metrics:
    """A new item counts as on offer if somebody has a held-out target event on it."""
    known = task.known
    assert known.catalog
    shelves = Shelves.of(known.catalog.terms, task.counts.fans)
    labels = task.labels[shelves.is_new[task.labels.item]]
    users, allowed = labels.users(), np.zeros(known.n_listable, bool)
    allowed[labels.item] = True

    def rank(rows: slice) -> np.ndarray:
        query = _query(task, users[rows], allowed)
        scores = with_new_items(scorer, query, shelves, task.hiding.negative)
        return top_k(scores, query, max(topk), task.hiding, task.fallback).items

    lists = np.concatenate(list(scorer.in_blocks(rank, len(users))))
    return _slice(Hits.of(users, lists, labels), names, topk)


def _share_listed(lists: np.ndarray, flags: np.ndarray) -> float:
    return float(flags[np.unique(lists)].sum() / max(flags.sum(), 1))
