"""What a model is asked in an evaluation, and the right answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from recbole_dcmgnn.core.events import Events, contains
from recbole_dcmgnn.core.moments import LiveMoments
from recbole_dcmgnn.core.multiplex import MultiplexGraph
from recbole_dcmgnn.core.query import Query
from recbole_dcmgnn.core.scores import Popularity
from recbole_dcmgnn.core.sharded_graph import ItemCounts, ShardedGraph
from recbole_dcmgnn.core.splits import Split
from recbole_dcmgnn.core.topk import Hiding
from recbole_dcmgnn.scorers.demand import recent_demand


@dataclass(frozen=True, eq=False)
class Task:
    """Target events to predict, and what was known by then.

    Attributes:
        known: The events that the model may see: all, or those of the users who are asked about.
        counts: Each item's users, among all known events.
        labels: One held-out target event for each user and item, sorted.
        hiding: What the lists leave out.
        fallback: The list of a user without a history.
        fresh: Events that come with the requests, if those are made in the middle of sessions.
        part: `valid` or `test`.
        candidates: The split's, if a file gives them.
    """

    known: MultiplexGraph
    counts: ItemCounts
    labels: Events
    hiding: Hiding
    fallback: Popularity
    fresh: tuple[Events, ...] = ()
    part: str = "test"
    candidates: Events | None = None

    @staticmethod
    def of(split: Split, part: str, hide: Sequence[str] | None = None) -> "Task":
        """The task of the `valid` or the `test` part. `hide` is the setting of that name."""
        known = split.log.graph(split.train if part == "valid" else split.known)
        labels = split.log.events[getattr(split, part)]
        hiding = Hiding.of(split.log, hide, repeats=split.rule.repeats)
        task = Task.within(ShardedGraph.of(known), known.events, labels, hiding)
        return replace(task, part=part, candidates=split.candidates)

    @staticmethod
    def within(known: ShardedGraph, histories: Events, labels: Events, hiding: Hiding) -> "Task":
        """`histories` has the known events of at least the labels' users."""
        graph, fallback = known.blank.with_events(histories), recent_demand(known)
        return Task(graph, known.counts, labels[~labels.is_repeat], hiding, fallback)

    def __len__(self) -> int:
        return len(self.users)

    @cached_property
    def users(self) -> np.ndarray:
        return self.labels.users()

    @cached_property
    def is_visited(self) -> np.ndarray:
        """Whether each label's user is known to have an auxiliary event on its item."""
        events = self.known.events
        visits = (events.behavior != self.known.target) & (events.user <= self.users.max(initial=0))
        return contains(events[visits].pair, self.labels.pair)

    @cached_property
    def has_history(self) -> np.ndarray:
        """Whether each label's user has any known event."""
        return contains(self.known.events.user, self.labels.user)

    def query(self, users: np.ndarray) -> Query:
        return Query.of(users, self.known.events, self.known.n_items, self.fresh)

    def sample(self, n_users: int | None) -> "Task":
        """The first users, who are a random sample, as users are numbered by a hash."""
        if n_users is None or n_users >= len(self):
            return self
        return replace(self, labels=self.labels[self.labels.user < self.users[n_users]])

    def in_session(self, later: Events, seed: int) -> "Task":
        """The same users, each asked right after one of the `later` events."""
        live = LiveMoments.of(later, self.labels, np.random.default_rng(seed))
        return replace(self, labels=live.labels, fresh=(live.fresh,))
