"""How much each item was in demand around the time at which a user was last active."""

from dataclasses import dataclass

import numpy as np

from recbole_dcmgnn.core.events import Events
from recbole_dcmgnn.core.sharded_graph import ShardedGraph


@dataclass(frozen=True, eq=False)
class Seasons:
    """Time, cut into spans of equally many events.

    Attributes:
        edges: The times between one season and the next.
        demand: `items x seasons x 2`, for events of any behavior and for target events. Each step
            to another season counts half.
        favorites: `seasons x n`: the items in most demand.
    """

    edges: np.ndarray
    demand: np.ndarray
    favorites: np.ndarray

    @staticmethod
    def of(graph: ShardedGraph, n_seasons: int, n_favorites: int) -> "Seasons":
        firsts, target = graph.events.where(lambda events: ~events.is_repeat), graph.target
        times = firsts.sample().times_or_zeros() if len(firsts) else np.zeros(1)
        edges = np.quantile(times, np.arange(1, n_seasons) / n_seasons, method="lower")
        n_cells = graph.n_items * n_seasons

        def count(events: Events) -> np.ndarray:
            cells = events.item * np.int64(n_seasons) + edges.searchsorted(events.times_or_zeros())
            kinds = cells, cells[events.behavior == target]
            return np.array([np.bincount(each, minlength=n_cells) for each in kinds], np.int32)

        counts = firsts.sum(count, "Seasons").reshape(2, -1, n_seasons)
        steps = np.arange(n_seasons)
        nearness = np.exp2(-np.abs(steps[:, None] - steps))
        demand = np.stack([np.log1p(each @ nearness) for each in counts], axis=2, dtype=np.float32)
        favorites = np.argsort(-demand.sum(axis=2).T, axis=1, kind="stable")[:, :n_favorites]
        return Seasons(edges, demand, np.ascontiguousarray(favorites, np.int32))
