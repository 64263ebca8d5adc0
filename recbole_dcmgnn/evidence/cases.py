"""The occasions in later events on which a list would have been shown, and what was bought."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from recbole_dcmgnn.core.events import Events, contains, pair_keys
from recbole_dcmgnn.core.interactions import Interactions
from recbole_dcmgnn.core.sessions import FIRST_OF_USER, Sessions
from recbole_dcmgnn.core.vocabulary import Vocabulary
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.evaluation.metrics import PER_USER, Hits, per_user
from recbole_dcmgnn.evidence.spellings import positions_in
from recbole_dcmgnn.serving.recommender import Recommender

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Cases:
    """Case `n` shows the list of `owners[n]` to `users[n]`, whose purchases are `baskets[n]`.

    Attributes:
        labels: The items of each basket, sorted, with the basket's number in place of the user.
        for_items: Whether each owner is an item of its basket, and so no answer.
    """

    users: np.ndarray
    owners: np.ndarray
    baskets: np.ndarray
    labels: Events
    for_items: bool = False

    @staticmethod
    def of_users(bought: Events) -> "Cases":
        """One for each user of these sorted events."""
        users = bought.users()
        return Cases(users, users, users, bought[bought.starts_pair()])

    @staticmethod
    def of_items(bought: Events) -> "Cases":
        """One for each item of each session that has several."""
        target = int(bought.behavior[0])
        sessions = Sessions.of(bought, [target], target)
        sizes, items = np.diff(sessions.starts), sessions.items
        if sizes.max() < 2:
            raise InputError(
                "Lists for items are scored on orders or sessions of several items, and the "
                "events have none. Check --session and --behaviors."
            )
        baskets = np.repeat(np.arange(len(sizes)), sizes)
        users = np.cumsum(sessions.marks & FIRST_OF_USER > 0)
        labels = Events(baskets, items, np.zeros(len(items), np.int8)).sorted()
        return Cases(users, items, baskets, labels, for_items=True).select(sizes[baskets] > 1)

    def __len__(self) -> int:
        return len(self.users)

    def select(self, flags: np.ndarray) -> "Cases":
        chosen = {name: getattr(self, name)[flags] for name in ("users", "owners", "baskets")}
        return replace(self, **chosen)

    def metrics(self, lists: np.ndarray) -> pd.DataFrame:
        """Each user's means, as one user's cases are no independent tests. `lists` is by owner."""
        hits = Hits.of(self.baskets, lists[self.owners].clip(0), self.labels)
        hits = Hits(self.users, hits.flags, hits.n_labels - self.for_items)
        return per_user(hits, [*PER_USER], lists.shape[1:]).groupby(level=0).mean()


def by_history(later: Interactions, run: Recommender, *, literal: bool) -> dict[str, np.ndarray]:
    """Flag `all` purchases that the run does not know, and those that were new to their users."""

    def renumbered(old: Vocabulary, new: Vocabulary) -> np.ndarray:
        places = positions_in(old.tolist()[1:], new.tolist()[1:], "The later log", literal=literal)
        return np.append(0, 1 + places)

    bought, earlier = later.events, run.log
    users, items = renumbered(earlier.users, later.users), renumbered(earlier.items, later.items)
    pairs, earlier_pairs = pair_keys(users[bought.user], items[bought.item]), earlier.events.pair
    (target,) = earlier.numbers_of([later.behaviors[later.target]], "behavior of the run")
    was_met = contains(earlier_pairs, pairs)
    was_bought = contains(earlier_pairs[earlier.events.behavior == target], pairs)
    is_old = np.zeros(len(bought), dtype=bool)
    if bought.time is not None and earlier.events.time is not None:
        is_old = was_bought & (bought.time <= run.period.end)
    if is_old.all():
        raise InputError("The run was fitted on these very events. Score lists on later ones.")
    if is_old.any():
        logger.warning("%s purchases are in the run's log, and are left out.", f"{is_old.sum():,}")
    parts = {"all": ~is_old, "not_bought": ~was_bought}
    return parts | {"unvisited": ~was_met} if (was_met != was_bought).any() else parts
