"""The models that need no trainer, by name. Fitting them imports neither torch nor RecBole."""

from collections.abc import Mapping
from typing import Any, ClassVar

from recbole_dcmgnn.core.scores import Popularity
from recbole_dcmgnn.core.settings import StrictSettings
from recbole_dcmgnn.core.sharded_graph import ShardedGraph
from recbole_dcmgnn.core.splits import Rule
from recbole_dcmgnn.scorers.base import Scorer
from recbole_dcmgnn.scorers.pattern_rank.scorer import PatternRankScorer
from recbole_dcmgnn.scorers.pattern_rank.settings import PatternRankSettings
from recbole_dcmgnn.scorers.pattern_rank.training import fit_pattern_rank, reindexed
from recbole_dcmgnn.scorers.rules import BestSellers, HistoryScorer, HistorySettings, PopSettings


class Fitter:
    """Makes a scorer from a graph, the rule by which its events are held out, and the settings."""

    Settings: ClassVar[type[StrictSettings]]

    def __call__(self, graph: ShardedGraph, rule: Rule, settings: Mapping[str, Any]) -> Scorer:
        raise NotImplementedError

    def refresh(
        self, scorer: Scorer, graph: ShardedGraph, rule: Rule, settings: Mapping[str, Any]
    ) -> Scorer:
        """A scorer for other events of the same period. It may keep what was learned."""
        return self(graph, rule, settings)

    def own(self, settings: Mapping[str, Any]) -> Any:
        return self.Settings(**{key: settings[key] for key in self.Settings.model_fields})


class _PatternRank(Fitter):
    Settings = PatternRankSettings

    def __call__(self, graph: ShardedGraph, rule: Rule, settings: Mapping[str, Any]) -> Scorer:
        return fit_pattern_rank(graph, rule, self.own(settings), settings["seed"])

    def refresh(
        self, scorer: Scorer, graph: ShardedGraph, rule: Rule, settings: Mapping[str, Any]
    ) -> Scorer:
        assert isinstance(scorer, PatternRankScorer)
        return reindexed(scorer, graph, self.own(settings))


class _History(Fitter):
    Settings = HistorySettings

    def __call__(self, graph: ShardedGraph, rule: Rule, settings: Mapping[str, Any]) -> Scorer:
        return HistoryScorer.fit(graph, self.own(settings))


class _Pop(Fitter):
    Settings = PopSettings

    def __call__(self, graph: ShardedGraph, rule: Rule, settings: Mapping[str, Any]) -> Scorer:
        _, fans, buyers = graph.counts
        return BestSellers(Popularity.of(fans if self.own(settings).merge_behaviors else buyers))


FITTERS: dict[str, Fitter] = {"PatternRank": _PatternRank(), "History": _History(), "Pop": _Pop()}
