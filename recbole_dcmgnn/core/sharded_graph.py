"""A graph whose users lie in shards, and each item's counts over all of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, wraps
from typing import Any, NamedTuple, TypeVar

import numpy as np

from recbole_dcmgnn.core.events import Events
from recbole_dcmgnn.core.multiplex import MultiplexGraph
from recbole_dcmgnn.core.period import Period
from recbole_dcmgnn.core.shards import Shards
from recbole_dcmgnn.core.workers import Workers

T = TypeVar("T")


class ItemCounts(NamedTuple):
    """Each item's users: with any event, with one that is not negative, and with a target event."""

    users: np.ndarray
    fans: np.ndarray
    buyers: np.ndarray


@dataclass(frozen=True, eq=False)
class ShardedGraph:
    """`blank` has the users, items, behaviors and catalog, and none of the `events`."""

    blank: MultiplexGraph
    events: Shards
    results: dict[Callable, Any] = field(default_factory=dict, init=False)

    @staticmethod
    def of(graph: MultiplexGraph, workers: Workers | None = None) -> "ShardedGraph":
        return ShardedGraph(graph.with_events(graph.events[:0]), Shards.of(graph.events, workers))

    @property
    def n_items(self) -> int:
        return self.blank.n_items

    @property
    def target(self) -> int:
        return self.blank.target

    @property
    def is_timed(self) -> bool:
        return self.blank.events.time is not None

    @property
    def period(self) -> Period:
        return self.events.period

    @property
    def workers(self) -> Workers:
        return self.events.workers

    def with_events(self, events: Shards) -> "ShardedGraph":
        return ShardedGraph(self.blank, events)

    def map(self, function: Callable[[MultiplexGraph], T], stage: str = "") -> Iterator[T]:
        """`function` of each shard's graph, which lacks the catalog."""
        return self.events.map(self._on_graph(function), stage)

    def sum(self, function: Callable[[MultiplexGraph], T], stage: str = "") -> T:
        return self.events.sum(self._on_graph(function), stage)

    @cached_property
    def purchases(self) -> Shards:
        """The target events."""
        target = self.target
        return self.events.where(lambda events: events.behavior == target)

    @cached_property
    def counts(self) -> ItemCounts:
        return ItemCounts(*self.sum(_counts, "Counting"))

    def _on_graph(self, function: Callable[[MultiplexGraph], T]) -> Callable[[Events], T]:
        return partial(_on_graph, function, replace(self.blank, catalog=None))


def once(function: Callable[[ShardedGraph], T]) -> Callable[[ShardedGraph], T]:
    """Keep the function's result with each graph."""

    @wraps(function)
    def remembering(graph: ShardedGraph) -> T:
        if function not in graph.results:
            graph.results[function] = function(graph)
        return graph.results[function]

    return remembering


def _on_graph(function: Callable[[MultiplexGraph], T], blank: MultiplexGraph, events: Events) -> T:
    return function(blank.with_events(events))


def _counts(graph: MultiplexGraph) -> np.ndarray:
    users = np.bincount(graph.item, minlength=graph.n_items)
    critics = np.bincount(graph.item[~graph.has(graph.positive)], minlength=graph.n_items)
    return np.array([users, users - critics, graph.popularity()])
