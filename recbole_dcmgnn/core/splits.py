"""The hold-out rules. Only target events are held out; the rule says what goes with them."""

import copy
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from recbole_dcmgnn.core.events import Events, contains, run_starts
from recbole_dcmgnn.core.interactions import Interactions
from recbole_dcmgnn.core.period import Period
from recbole_dcmgnn.core.scratch import streamed
from recbole_dcmgnn.core.shards import Shards
from recbole_dcmgnn.errors import InputError

Holdout = Literal["time", "last", "target", "pair"]
ROW_SETS = ("train", "valid", "known", "test")


@dataclass(frozen=True)
class Rule:
    """How one part is cut from some events."""

    holdout: Holdout = "target"
    share: float | None = None
    """The share of target events to hold out. None is one per user."""
    by_time: bool = False
    """Take a user's latest target events, rather than random ones."""
    repeats: bool = False
    """A repeat of a target pair is an event to predict, rather than part of the first."""
    spare: int = 1
    """How many of a user's target events always stay."""

    def cut(self, events: Shards, target: int, rng: np.random.Generator) -> tuple[Shards, Shards]:
        """The events that remain visible, and the target events to predict."""
        period = events.period if self.holdout == "time" else None
        targets = events.where(partial(self._is_eligible, target, period))
        if period and len(targets) and (times := targets.sample().time) is not None:
            quantile = np.quantile(times, 1 - (self.share or 0.1), method="higher")
            cut = times.min(initial=np.inf, where=(times >= quantile) & (times > times.min()))
            visible = events.where(lambda shard: shard.time < cut)
            return visible, targets.without(visible)
        held = targets.where(self._choose, _dealt(rng, targets.sizes))
        return self.visible_beside(events, held), held

    def visible_beside(self, events: Shards, held: Shards) -> Shards:
        """`visible` for each shard, under a rule that looks at one user at a time."""
        return events.where(
            lambda shard, own, its_held: self.visible(shard, its_held.among(own)),
            *(events.shards, held.shards),
        )

    def _is_eligible(self, target: int, period: Period | None, events: Events) -> np.ndarray:
        eligible = (events.behavior == target) & (self.share != 0)
        if period and events.time is not None:
            eligible &= ~period.is_stray(events.time)
        return eligible if self.repeats else eligible & ~events.is_repeat

    def _choose(self, targets: Events, rng: np.random.Generator) -> np.ndarray:
        time = targets.time
        shuffle = rng.random(len(targets))
        when = time if self.by_time and time is not None else shuffle
        order = np.lexsort((shuffle, -when, targets.user))
        starts = np.flatnonzero(run_starts(targets.user))
        sizes = np.diff(starts, append=len(targets))
        wanted = np.maximum(1, ((self.share or 0) * sizes + 1e-9).astype(int))
        chosen = np.zeros(len(targets), dtype=bool)
        ends = np.repeat(starts + np.minimum(wanted, sizes - self.spare), sizes)
        chosen[order] = np.arange(len(targets)) < ends
        if self.holdout == "last" and time is not None:  # an order of several items is one moment
            chosen = time >= _first_time_by_user(targets, chosen)
        return chosen

    def visible(self, events: Events, held: np.ndarray) -> np.ndarray:
        """Flag the events that a model may see when those in `held` are to be predicted."""
        if not held.any():
            return ~held
        if self.holdout == "time" and events.time is not None:
            return events.time < events.time[held].min()
        if self.holdout == "last" and events.time is not None:
            return events.time < _first_time_by_user(events, held)
        pairs = events.pair
        goes = contains(pairs[held], pairs)
        if self.holdout == "target":
            goes &= events.behavior == events.behavior[held][0]
        if self.repeats:  # a pair that was also bought on another occasion stays known
            bought = (events.behavior == events.behavior[held][0]) & ~held
            goes &= ~contains(pairs[bought], pairs)
        return ~(goes | held)


def _dealt(rng: np.random.Generator, sizes: Sequence[int]) -> list[np.random.Generator]:
    """Generators that give consecutive runs of `rng`'s numbers, so that shards change no draw."""
    dealt = []
    for size in sizes:
        dealt.append(copy.deepcopy(rng))
        rng.bit_generator.advance(size)  # type: ignore[attr-defined]
    return dealt


def cut_test(events: Shards, target: int, rule: Rule, seed: int) -> tuple[Shards, Shards]:
    """The known events and the test events."""
    return rule.cut(events, target, np.random.default_rng([seed, 0]))


def _first_time_by_user(events: Events, flagged: np.ndarray) -> np.ndarray:
    """For each event, the time of its user's first flagged event, or infinity."""
    assert events.time is not None
    first = np.full(events.user.max(initial=0) + 1, np.inf)
    np.minimum.at(first, events.user[flagged], events.time[flagged])
    return first[events.user]


def rules_from(
    holdout: Holdout | None,
    eval_args: Mapping[str, Any],
    *,
    timed: bool,
    presplit: bool = False,
    repeats: bool = False,
) -> tuple[Rule, Rule]:
    """The rules for the test set and for validation, from `holdout` and RecBole's `eval_args`."""
    split, order = eval_args.get("split") or {}, eval_args.get("order")
    if holdout is None and (presplit or not timed or order == "RO"):
        holdout = "target"
    holdout = holdout or ("last" if "LS" in split else "time")
    needs_time = holdout in ("time", "last")
    if (needs_time or order == "TO") and not timed:
        cause = f"holdout: {holdout}" if needs_time else "order: TO"
        raise InputError(f"{cause} needs a time column, and this data has none.")
    if needs_time and order == "RO":
        raise InputError(f"holdout: {holdout} cuts by time, so eval_args cannot have order: RO.")
    if holdout == "time" and "LS" in split:
        raise InputError("holdout: time takes ratios (RS). For leave-one-out use holdout: last.")
    rule = Rule(holdout, None, timed and order != "RO", repeats)
    if "RS" in split or holdout == "time":
        train, valid, test = split.get("RS", (8, 1, 1))
        return (
            replace(rule, share=test / (train + valid + test)),
            replace(rule, share=valid / (train + valid)),
        )
    return rule, replace(rule, share=0) if split.get("LS") == "test_only" else rule


@dataclass(frozen=True, eq=False)
class Split:
    """A log with four flags per event.

    `test` is cut from the log and leaves `known`; `valid` is cut from `known` and leaves `train`.
    `candidates` are the items among which each user's test events are ranked, if a file gives them.
    """

    log: Interactions
    rule: Rule
    train: np.ndarray
    valid: np.ndarray
    known: np.ndarray
    test: np.ndarray
    candidates: Events | None = field(default=None, kw_only=True)

    @staticmethod
    def cut(log: Interactions, rules: tuple[Rule, Rule], seed: int) -> "Split":
        known, test = cut_test(Shards.of(log.events), log.target, rules[0], seed)
        return Split.with_validation(log, rules[1], seed, known.flags(), test.flags())

    @staticmethod
    def given(log: Interactions, rule: Rule, seed: int, part: np.ndarray) -> "Split":
        """Follow files that assign each event to training (0), validation (1) or test (2).

        If they leave nothing to validate on, that part is cut from the known events.
        """
        known, test = _given(log.events, log.target, rule, part == 2)
        inner = _given(log.events[known], log.target, rule, part[known] == 1)
        if not inner[1].any():
            return Split.with_validation(log, rule, seed, known, test)
        return Split(log, rule, *_within(known, inner), known, test)

    @staticmethod
    def whole(log: Interactions, rule: Rule) -> "Split":
        """Nothing held out."""
        every, none = (np.broadcast_to(flag, len(log.events)) for flag in (True, False))
        return Split(log, rule, every, none, every, none)

    @staticmethod
    def with_validation(
        log: Interactions, rule: Rule, seed: int, known: np.ndarray, test: np.ndarray
    ) -> "Split":
        """Cut the validation events from the known ones."""
        parts = rule.cut(Shards.of(log.events[known]), log.target, np.random.default_rng([seed, 1]))
        return Split(log, rule, *_within(known, [part.flags() for part in parts]), known, test)

    def has_target(self, rows: np.ndarray) -> bool:
        return bool((self.log.events.behavior[rows] == self.log.target).any())

    @cached_property
    def digest(self) -> str:
        """Changes whenever the data or its split does."""
        log = self.log
        names = [log.users.tolist(), log.items.tolist(), log.behaviors, log.target, repr(self.rule)]
        names += log.negative
        digest = hashlib.sha256(json.dumps(names).encode())
        given = self.candidates.columns().values() if self.candidates else ()
        for array in (
            *log.events.columns().values(),
            *(getattr(self, n) for n in ROW_SETS),
            *given,
        ):
            for part in streamed(array):
                digest.update(part.data)
        return digest.hexdigest()


def _given(
    events: Events, target: int, rule: Rule, later: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Like `Rule.cut`, for a part that a file names. A pair known already is not predicted."""
    held, pairs = later & (events.behavior == target), events.pair
    if not rule.repeats:
        held &= ~contains(pairs[~later & (events.behavior == target)], pairs)
    return rule.visible(events, held) & ~later, held


def _within(outer: np.ndarray, flags: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Widen two flags on the rows `outer` to flags on all rows."""
    wide = np.zeros((2, len(outer)), dtype=bool)
    wide[:, outer] = flags
    return wide[0], wide[1]
