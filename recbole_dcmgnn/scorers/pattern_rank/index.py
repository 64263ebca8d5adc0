"""The item index: all that PatternRank knows about items, summed over the users of a log."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from recbole_dcmgnn.core.period import Period
from recbole_dcmgnn.core.scores import Popularity
from recbole_dcmgnn.core.sharded_graph import ShardedGraph
from recbole_dcmgnn.scorers.demand import recent_demand
from recbole_dcmgnn.scorers.pattern_rank.neighbors import ItemGraph, item_graphs, usual_neighbors
from recbole_dcmgnn.scorers.pattern_rank.seasons import Seasons
from recbole_dcmgnn.scorers.pattern_rank.settings import PatternRankSettings
from recbole_dcmgnn.scorers.pattern_rank.statistics import item_statistics
from recbole_dcmgnn.scorers.shelves import Shelves

_N_SEASONS = 32
_LEAST_DEMAND = 0.01


@dataclass(frozen=True, eq=False)
class ItemIndex:
    """Neighbors and statistics of every item. Fresh events do not change it.

    Attributes:
        behaviors: The behaviors' names.
        target: The target's number.
        negative: The numbers of the negative behaviors.
        period: The end of the log and its unit of time, or None if it has no times.
        graphs: Item neighbors, from all behaviors first and from fewer after that.
        names: What each column of `features` holds.
        features: `items x names`.
        conversion: `items x behaviors`: the smoothed share of an item's users with a behavior who
            have the target too. For the target, the share who have it again.
        is_met: Whether an item has any event. One without is a candidate only if the catalog has
            it, since otherwise only held-out events could show that it exists.
        popular: Recent demand.
        seasons: Demand in earlier times, if those are asked about.
        shelves: The catalog, if there is one.
    """

    behaviors: tuple[str, ...]
    target: int
    negative: tuple[int, ...]
    period: Period | None
    graphs: tuple[ItemGraph, ...]
    names: tuple[str, ...]
    features: np.ndarray
    conversion: np.ndarray
    is_met: np.ndarray
    popular: Popularity
    seasons: Seasons | None
    shelves: Shelves | None = None

    @staticmethod
    def of(
        graph: ShardedGraph, settings: PatternRankSettings, tick: float, *, seasonal: bool
    ) -> "ItemIndex":
        """Index a graph. `seasonal` is for hold-outs that ask about times before the log's end."""
        blank, period, seasons = graph.blank, None, None
        if graph.is_timed:
            period = replace(graph.period, tick=tick)
            seasons = Seasons.of(graph, _N_SEASONS, settings.n_popular) if seasonal else None
        sample = blank.with_events(graph.events.head())
        graphs = item_graphs(graph, settings.n_neighbors or usual_neighbors(sample))
        columns, conversion = item_statistics(graph, sample, period, graphs[0])
        is_met, shelves = columns["item.users"] > 0, None
        if blank.catalog:
            demand = np.expm1(columns.get("item.trend.any.100", columns["item.users"]))
            shelves = Shelves.of(blank.catalog.terms, (demand + _LEAST_DEMAND) * is_met)
        return ItemIndex(
            blank.behaviors,
            blank.target,
            blank.negative,
            period,
            graphs,
            tuple(columns),
            np.stack(list(columns.values()), axis=1, dtype=np.float32),
            conversion.astype(np.float32),
            is_met,
            recent_demand(graph),
            seasons,
            shelves,
        )

    @property
    def n_items(self) -> int:
        return len(self.features)

    def with_stand_ins(self, items: np.ndarray) -> np.ndarray:
        """With a rare item in place of each that has no event, as a head may know no such."""
        return (
            items if (is_met := self.is_met[items]).all() else np.where(is_met, items, self._rare)
        )

    @cached_property
    def _rare(self) -> int:
        met = np.flatnonzero(self.is_met)
        order = met[self.features[met, self.names.index("item.users")].argsort(kind="stable")]
        return int(order[len(order) // 10]) if len(order) else 0
