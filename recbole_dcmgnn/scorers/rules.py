"""Rules that need no training: the yardsticks that a model has to beat."""

from dataclasses import dataclass

import numpy as np
from pydantic import PositiveFloat

from recbole_dcmgnn.core.events import Events
from recbole_dcmgnn.core.period import Period
from recbole_dcmgnn.core.query import Query
from recbole_dcmgnn.core.scores import Popularity, Shortlist
from recbole_dcmgnn.core.settings import StrictSettings
from recbole_dcmgnn.core.sharded_graph import ShardedGraph, once
from recbole_dcmgnn.scorers.base import Scorer, fitted_items

_RECENT_SHARE = 0.1
_HALF_LIFE = 100


class PopSettings(StrictSettings):
    merge_behaviors: bool = False
    """Count the pairs of every behavior, and not of the target alone."""


@dataclass(frozen=True, eq=False)
class BestSellers(Scorer):
    """The same list for everybody."""

    popular: Popularity

    def score(self, query: Query) -> Shortlist:
        none = query.events[:0]
        return Shortlist.of(len(query), none.user, none.item, none.item, self.popular)


@dataclass(frozen=True, eq=False)
class OwnItems(Scorer):
    """The user's own items of some behaviors, and then best sellers."""

    behaviors: tuple[int, ...]
    period: Period
    popular: Popularity

    def score(self, query: Query) -> Shortlist:
        events = query.events[np.isin(query.events.behavior, self.behaviors)]
        now = np.maximum(query.time, self.period.end)[events.user]
        ages = np.abs(now - events.times_or_zeros()) / self.period.tick
        firsts = np.flatnonzero(events.starts_pair())
        scores = self._pair_scores(events, ages, firsts)
        return Shortlist.of(
            len(query), events.user[firsts], events.item[firsts], scores, self.popular
        )

    def _pair_scores(self, events: Events, ages: np.ndarray, firsts: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class RecentlyViewed(OwnItems):
    """The latest first. Without times, the furthest along the chain of behaviors first."""

    def _pair_scores(self, events: Events, ages: np.ndarray, firsts: np.ndarray) -> np.ndarray:
        freshness = events.behavior if events.time is None else 1 / (1e-3 + ages)
        return np.maximum.reduceat(freshness, firsts)


class BuyAgain(OwnItems):
    """By how often they were bought. A purchase counts half after a tenth of the log's span."""

    def _pair_scores(self, events: Events, ages: np.ndarray, firsts: np.ndarray) -> np.ndarray:
        return np.add.reduceat(np.exp2(-ages / _HALF_LIFE), firsts)


@once
def recent_best_sellers(graph: ShardedGraph) -> BestSellers:
    """By the latest tenth of the target events, and then by all of them."""
    buyers, period, n_items = graph.counts.buyers, graph.period, graph.n_items
    if not graph.is_timed or not len(graph.purchases):
        return BestSellers(Popularity.of(buyers))
    oldest = np.quantile(period.ages(graph.purchases.sample().times_or_zeros()), _RECENT_SHARE)

    def sales(bought: Events) -> np.ndarray:
        is_recent = period.ages(bought.times_or_zeros()) <= oldest
        return np.bincount(bought.item[is_recent], minlength=n_items)

    return BestSellers(Popularity.of(graph.purchases.sum(sales) + buyers / (buyers.max() + 1)))


def shop_rules(graph: ShardedGraph) -> dict[str, BestSellers | OwnItems]:
    """What a shop would otherwise write, by name."""
    sellers, period = recent_best_sellers(graph), graph.period
    visits = tuple(graph.blank.positive[:-1] or graph.blank.positive)
    return {
        "RecentBestSellers": sellers,
        "RecentlyViewed": RecentlyViewed(visits, period, sellers.popular),
        "BuyAgain": BuyAgain((graph.target,), period, sellers.popular),
    }


class HistorySettings(StrictSettings):
    smoothing: PositiveFloat = 20.0
    """How many users with the overall conversion rate are added to each item's own."""


@dataclass(frozen=True, eq=False)
class HistoryScorer(Scorer):
    """The user's own items by their conversion rate, then all others by their buyers.

    An item's rate is `(buyers + smoothing * overall rate) / (users who met it + smoothing)`.
    """

    rates: np.ndarray
    popular: Popularity

    @staticmethod
    def fit(graph: ShardedGraph, settings: HistorySettings) -> "HistoryScorer":
        (met, _, buyers), prior = graph.counts, settings.smoothing
        rates = (buyers + prior * buyers.sum() / max(met.sum(), 1)) / (met + prior)
        return HistoryScorer(rates.astype(np.float32), Popularity.of(buyers))

    def score(self, query: Query) -> Shortlist:
        own = query.events[query.events.starts_pair()]
        rates = self.rates[fitted_items(own.item, len(self.rates))]
        return Shortlist.of(len(query), own.user, own.item, 1 + rates, self.popular)
