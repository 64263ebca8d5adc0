"""What `fit` measures: the model's own lists, beside the rules that a shop would write."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from recbole_dcmgnn.core.events import Events, contains
from recbole_dcmgnn.core.interactions import Interactions
from recbole_dcmgnn.core.sharded_graph import ShardedGraph
from recbole_dcmgnn.core.shards import Shards
from recbole_dcmgnn.core.splits import Rule
from recbole_dcmgnn.core.topk import Hiding
from recbole_dcmgnn.evaluation.evaluating import Evaluation, evaluate
from recbole_dcmgnn.evaluation.task import Task
from recbole_dcmgnn.evidence.figures import page_figures
from recbole_dcmgnn.io.event_logs.options import is_date
from recbole_dcmgnn.scorers.base import Scorer
from recbole_dcmgnn.scorers.fitters import FITTERS
from recbole_dcmgnn.scorers.rules import shop_rules
from recbole_dcmgnn.training.learners import Learner
from recbole_dcmgnn.training.measuring_lists import measure_lists

logger = logging.getLogger(__name__)

REFERENCES = ("History", "Pop")
FEW_USERS = 100
MOST_USERS = 20_000
"""A larger test takes a random sample of this many users."""
MOST_FOR_EXTRAS = 5_000
"""The same for the tests in mid-session and with the visits hidden, which only show a gap."""
FEWEST_RETURNING = 0.03
"""With a smaller share of test users seen before the cut, the users are really sessions."""


@dataclass(frozen=True)
class Measurement:
    """The figures for a run's result, and the model's metrics for each test user."""

    result: dict[str, Any]
    per_user: pd.DataFrame | None = None


UNMEASURED = Measurement({"test": {}, "test_users": 0, "slices": {}, "evidence": {}})


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A log's names, and of its `whole` graph: the `known` events, and the `test` events."""

    log: Interactions
    rule: Rule
    whole: ShardedGraph
    known: ShardedGraph
    test: Shards

    @cached_property
    def cut(self) -> float:
        """The time of the first held-out event. Only earlier events are known."""
        return float(min(self.test.map(lambda e: e.times_or_zeros().min(initial=np.inf))))


def measure_quality(
    learner: Learner, held_out: HeldOut, settings: Mapping[str, Any]
) -> Measurement:
    """Learn without the test events, and see how well the lists foretell them."""
    log, known, holdout = held_out.log, held_out.known, held_out.rule.holdout
    name = settings["model"]
    if not len(held_out.test) or not learner.can_be_tested():
        logger.warning(
            "The log is too small to evaluate: holdout %s finds no %s events to set aside. "
            "The model is fitted all the same, and its quality is unknown.",
            *(holdout, log.behaviors[log.target]),
        )
        return UNMEASURED
    settings = {
        **settings,
        "metrics": [*dict.fromkeys([*map(str.lower, settings["metrics"]), "recall"])],
    }
    k = min(settings["topk"], key=lambda k: abs(k - 10))
    logger.info("Fitting %s without the held-out events.", name)
    fitted = learner.for_test()
    task, later = _sampled(held_out, settings["hide"])
    task, live, moment = _tasks(task, later, held_out, settings["split_seed"])
    tests: dict[str, Evaluation] = {}
    extras: dict[str, dict[str, float]] = {}

    def add_recall(column: str, model: str, scorer: Scorer, other: Task) -> None:
        recall = evaluate(scorer, other, {**settings, "metrics": ["recall"], "topk": [k]})
        extras[model][f"{column}@{k}"] = recall.metrics[f"recall@{k}"]

    for model, scorer, its_task in _contenders(fitted, task, known, held_out.rule, name):
        tests[model] = test = evaluate(scorer, its_task, settings, detailed=True)
        extras[model] = {
            f"discovery@{k}": test.slices["discovery"].get(f"recall@{k}", float("nan")),
            f"coverage@{k}": test.coverage[f"coverage@{k}"],
        }
        if live and scorer.takes_fresh_events:
            add_recall(
                "live",
                model,
                scorer,
                replace(live.sample(MOST_FOR_EXTRAS), fallback=its_task.fallback),
            )
    more: dict[str, Any] = {"moment": moment, "evidence": page_figures(task, tests, k)}
    if holdout == "time":
        more["cut"] = held_out.cut
        more["lists"] = measure_lists(fitted, task, known, later, k)
    del fitted, scorer, its_task
    if holdout in ("target", "last") and task.is_visited.any():
        is_left = partial(_is_on_other_pairs, task.labels.pair)
        known, histories = known.with_events(known.events.where(is_left)), task.known.events
        task = replace(task, known=task.known.with_events(histories[is_left(histories)]))
        task = task.sample(MOST_FOR_EXTRAS)
        for contender in _contenders(learner.on(known), task, known, held_out.rule, name):
            add_recall("visits_hidden", *contender)
    own = tests.pop(name)
    result = own.figures() | {"baselines": {model: test.metrics for model, test in tests.items()}}
    extras = {model: pd.Series(each).dropna().to_dict() for model, each in extras.items()}
    return Measurement(result | {"extras": extras, **more}, own.by_user_id(log.users))


def _sampled(held_out: HeldOut, hide: Sequence[str] | None) -> tuple[Task, Events]:
    """The task for a sample of the test users, and what they and other users did later."""
    later = held_out.whole.events.without(held_out.known.events)
    tested = held_out.test.first_users(MOST_USERS)
    users = np.union1d(tested, later.first_users(MOST_USERS))
    hiding = Hiding.of(held_out.log, hide, repeats=held_out.rule.repeats)
    histories, labels = held_out.known.events.of_users(users), held_out.test.of_users(tested)
    return Task.within(held_out.known, histories, labels, hiding), later.of_users(users)


def _tasks(
    task: Task, later: Events, held_out: HeldOut, seed: int
) -> tuple[Task, Task | None, str]:
    """The main task, perhaps one in the middle of sessions, and the main one's moment."""
    log, holdout = held_out.log, held_out.rule.holdout
    live, target = None, log.behaviors[log.target]
    if holdout == "time":
        live = task.in_session(later, seed) or None
    moment, how = _MOMENTS[holdout]
    if live and task.has_history.mean() < FEWEST_RETURNING:
        task, live, (moment, how) = live, None, _MOMENTS["sessions"]
    n_users = held_out.test.sum(lambda events: len(events.users()))
    among = f", a sample of {n_users:,}" if n_users > MOST_USERS else ""
    logger.info(
        "Measuring on %s held-out %s items of %s users%s (holdout: %s). %s",
        *(f"{len(task.labels):,}", target, f"{len(task):,}", among, holdout, how),
    )
    if holdout == "time":
        logger.info("The cut is at %s.", _spelled(held_out.cut))
    if len(task) < FEW_USERS:
        logger.warning("With only %d users to test on, the figures are rough.", len(task))
    return task, live, moment


def _is_on_other_pairs(pairs: np.ndarray, events: Events) -> np.ndarray:
    return ~contains(pairs, events.pair)


def _spelled(time: float) -> str:
    if not is_date(time):
        return f"the time {time:,.15g}"
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC"


_MOMENTS = {
    "time": ("cut", "They are the latest in time, and nothing after the cut is seen."),
    "sessions": (
        "live",
        "Hardly any of them has an event before the cut in time, as when the IDs are those of "
        "sessions. So the figures are for the middle of a session, with its events so far as "
        "fresh events.",
    ),
    "last": (
        "purchase",
        "The figures are for the moment of purchase, when the visits that led to it are known. "
        "A list made earlier does worse, down to visits_hidden.",
    ),
    "target": (
        "unknown",
        "Nothing shows whether an item's visits came before a list would have been made, so the "
        "truth lies between recall, which sees them, and visits_hidden, which does not.",
    ),
    "pair": ("unknown", "The users' visits to those items are hidden too."),
}


def _contenders(
    scorer: Scorer, task: Task, known: ShardedGraph, rule: Rule, model: str
) -> Iterator[tuple[str, Scorer, Task]]:
    """The model, the rules and the reference models. A rule has its own list for strangers."""
    yield model, scorer, task
    for name, plain in shop_rules(known).items():
        yield name, plain, replace(task, fallback=plain.popular)
    for name in REFERENCES:
        if name != model:
            fitter = FITTERS[name]
            yield name, fitter(known, rule, dict(fitter.Settings())), task
