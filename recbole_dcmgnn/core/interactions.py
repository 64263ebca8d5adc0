"""Events together with the names that their numbers stand for."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from recbole_dcmgnn.core.catalog import Catalog
from recbole_dcmgnn.core.events import MAX_BEHAVIORS, MAX_EVENTS, Events
from recbole_dcmgnn.core.multiplex import MultiplexGraph
from recbole_dcmgnn.core.vocabulary import Vocabulary
from recbole_dcmgnn.errors import InputError, check_limit, unknown

logger = logging.getLogger(__name__)

SOLE_BEHAVIOR = "interaction"
NEGATIVE_NAMES = ("dislike", "disliked", "downvote", "return", "returned", "refund", "refunded")
"""Behaviors of these names are negative, unless the setting `negative` says otherwise."""


@dataclass(frozen=True, eq=False)
class Interactions:
    """Events as numbers, together with the names that the numbers stand for.

    Attributes:
        events: Sorted by user, item, behavior and time.
        users: The users' IDs.
        items: The items' IDs.
        behaviors: The behaviors' names, in chain order.
        target: The number of the behavior to predict.
        negative: The numbers of the behaviors that are bad signs, such as a dislike.
        catalog: The items' attributes. It may have further items, without events.
    """

    events: Events
    users: Vocabulary
    items: Vocabulary
    behaviors: tuple[str, ...]
    target: int
    negative: tuple[int, ...] = ()
    catalog: Catalog | None = None

    def graph(self, rows: np.ndarray | None = None) -> MultiplexGraph:
        """The graph of the flagged events or of all, over all of the log's items."""
        events = self.events if rows is None or rows.all() else self.events[rows]
        sizes = len(self.users), len(self.items)
        return MultiplexGraph(
            events, *sizes, self.behaviors, self.target, self.negative, self.catalog
        )

    def with_negative(self, names: Sequence[str] | None) -> "Interactions":
        """With these behaviors as the negative ones. None takes those of `NEGATIVE_NAMES`."""
        target = self.behaviors[self.target]
        if names is None:
            names = [b for b in self.behaviors if b.lower() in NEGATIVE_NAMES and b != target]
        if target in names:
            raise InputError(f"{target} is the target, so it cannot be negative.")
        return replace(self, negative=self.numbers_of(names, "negative behavior"))

    def numbers_of(self, behaviors: Sequence[str], what: str) -> tuple[int, ...]:
        for name in behaviors:
            if name not in self.behaviors:
                raise unknown(what, name, self.behaviors)
        return tuple(b for b, name in enumerate(self.behaviors) if name in behaviors)


def check_size(n_events: int) -> None:
    check_limit(n_events, MAX_EVENTS, "events", "Keep the latest, or part the users.")


def check_behaviors(
    counts: Mapping[str, int], behaviors: Sequence[str], target: str | None
) -> None:
    """Compare the listed behaviors with those that occur, which have these numbers of rows.

    Without a `target`, the rows are a few more of a known log, and any behavior may be absent.
    """
    if len(set(behaviors)) < len(behaviors):
        raise InputError(f"behaviors names one behavior twice: {', '.join(behaviors)}.")
    check_limit(len(behaviors), MAX_BEHAVIORS, "behaviors", "Merge some, or list fewer.")
    if target is not None and target not in behaviors:
        raise unknown("target_behavior", target, behaviors)
    unlisted = [f"{name} ({n:,} rows)" for name, n in counts.items() if name not in behaviors]
    for name in () if target is None else behaviors:
        if name not in counts and (unlisted or name == target):
            raise unknown("behavior", name, counts)
        if name not in counts:
            logger.warning("No row has the behavior %r; it stays empty.", name)
    if unlisted:
        logger.warning("Left out, as not listed in behaviors: %s.", ", ".join(unlisted[:20]))


def number_rows(
    frame: pd.DataFrame, behaviors: Sequence[str], target: str | None = None, seed: int = 0
) -> tuple[Interactions, np.ndarray]:
    """Turn the columns `user`, `item`, `behavior` and perhaps `time` into a log.

    Also returns the row of the frame behind each event. Rows of unlisted behaviors give no events,
    but their users and items stay in the catalogue, so that results remain comparable.
    """
    check_size(len(frame))
    target = behaviors[-1] if target is None else target
    codes, names = pd.factorize(frame["behavior"])
    check_behaviors(dict(zip(names, np.bincount(codes), strict=True)), behaviors, target)
    behavior = pd.Index(behaviors).get_indexer(np.asarray(names)).astype(np.int8)[codes]
    (user, users), (item, items) = (
        Vocabulary.numbering(frame[side], seed) for side in ("user", "item")
    )
    time = frame["time"].to_numpy(np.float64) if "time" in frame else None
    events, is_listed = Events(user, item, behavior, time), behavior >= 0
    rows = events.order() if is_listed.all() else is_listed.nonzero()[0][events[is_listed].order()]
    return Interactions(events[rows], users, items, tuple(behaviors), behaviors.index(target)), rows


def sole_behavior(column: pd.Series) -> list[str]:
    """The behaviors of rows for which none are listed. Only one needs no order."""
    found = list(column.unique())
    if len(found) > 1:
        raise InputError(
            f"The data has the behaviors {', '.join(sorted(found)[:20])}. List them in chain "
            "order with the target last, as in --behaviors=view,cart,buy."
        )
    return found


def keep_counts_within(
    frame: pd.DataFrame, per_user: tuple[float, float], per_item: tuple[float, float]
) -> pd.DataFrame:
    """Drop users and items whose number of rows is out of bounds, until none is."""
    bounds = {"user": per_user, "item": per_item}
    bounds = {side: (low, high) for side, (low, high) in bounds.items() if low > 1 or high < np.inf}
    codes = {side: pd.factorize(frame[side])[0] for side in bounds}
    rows = np.arange(len(frame))
    while True:
        keep = np.ones(len(rows), dtype=bool)
        for side, (low, high) in bounds.items():
            counts = np.bincount(codes[side][rows])[codes[side][rows]]
            keep &= (low <= counts) & (counts <= high)
        if keep.all():
            return frame if len(rows) == len(frame) else frame.iloc[rows]
        rows = rows[keep]
