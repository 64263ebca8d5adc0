"""Training examples: the data set's own hold-out, played again inside the training events.

A fold hides some target events by the data set's rule, and builds an item index from what is left.
No feature can therefore see the event that it is trained to predict.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from recbole_dcmgnn.core.events import Events, contains, pair_keys, spans
from recbole_dcmgnn.core.moments import LiveMoments
from recbole_dcmgnn.core.query import Query
from recbole_dcmgnn.core.sharded_graph import ShardedGraph
from recbole_dcmgnn.core.shards import Shards
from recbole_dcmgnn.core.splits import Rule
from recbole_dcmgnn.core.threads import in_parallel, slices
from recbole_dcmgnn.scorers.pattern_rank.candidates import NEW, Candidates
from recbole_dcmgnn.scorers.pattern_rank.featurizer import featurize
from recbole_dcmgnn.scorers.pattern_rank.histories import Histories
from recbole_dcmgnn.scorers.pattern_rank.index import ItemIndex
from recbole_dcmgnn.scorers.pattern_rank.settings import PatternRankSettings

_LARGEST_SHARE = 0.3
_POOL = 2
"""Examples are drawn from this many times as many users as are wanted."""
_REQUESTS_PER_BATCH = 128
_MOST_LABELS = 16
_NEGATIVES = np.array([[8, 32], [8, 96], [8, 48]])
"""How many candidates of each kind are kept, without and with a label of their kind."""
_NEW_DRAWS = 48


@dataclass(frozen=True, eq=False)
class Examples:
    """Candidates of one kind.

    Attributes:
        features: A row for each.
        requests: The request that each belongs to, counted within its batch.
        labels: Zero for a negative. A request's labels share a weight of one.
        offsets: Minus the log of the chance with which each was kept.
    """

    features: np.ndarray
    requests: np.ndarray
    labels: np.ndarray
    offsets: np.ndarray


@dataclass(frozen=True, eq=False)
class Batch:
    """The examples of some requests, by their kind."""

    n_requests: int
    kinds: Sequence[Examples]


@dataclass(frozen=True, eq=False)
class Fold:
    """Of the events in `whole`: what stays visible, and the target events to predict."""

    whole: ShardedGraph
    visible: ShardedGraph
    labels: Shards


def folds(graph: ShardedGraph, rule: Rule, rng: np.random.Generator) -> Iterator[Fold]:
    """A cut by time goes further back with each fold.

    Unlike a test, a fold asks for repeat purchases and for a user's only one. So that it still
    looks like the whole graph, it then takes only some of the users.
    """
    rule = replace(rule, repeats=True, share=rule.share or None, spare=0)
    while True:
        visible, held = rule.cut(graph.events, graph.target, rng)
        if rule.holdout != "time" and len(held) > (most := _LARGEST_SHARE * len(graph.purchases)):
            is_asked = rng.random(graph.blank.n_users) < most / len(held)
            held = held.where(lambda events, flags=is_asked: flags[events.user])
            visible = rule.visible_beside(graph.events, held)
        if not len(held) or not len(visible):
            return
        yield (fold := Fold(graph, graph.with_events(visible), held))
        graph = fold.visible if rule.by_time else graph


def collect(
    graph: ShardedGraph,
    rule: Rule,
    settings: PatternRankSettings,
    tick: float,
    rng: np.random.Generator,
) -> list[Batch]:
    """The examples of as many folds as it takes to make `n_examples` requests.

    Under a cut in time, users are asked about twice: at the cut, and in the middle of a session.
    """
    batches: list[Batch] = []
    wanted = settings.n_examples
    for fold in islice(folds(graph, rule, rng), settings.max_folds):
        index = ItemIndex.of(fold.visible, settings, tick, seasonal=rule.holdout != "time")
        pool = fold.labels.first_users(_POOL * settings.n_examples)
        stored, held = fold.visible.events.of_users(pool), fold.labels.of_users(pool)
        launched = _launched(fold, index)
        moments = [(held[contains(stored.user, held.user)], stored[:0])]
        if rule.holdout == "time":
            later = fold.whole.events.without(fold.visible.events).of_users(pool)
            live = LiveMoments.of(later, held, rng)
            moments.append((live.labels, live.fresh))
        for n, (labels, fresh) in enumerate(moments):
            users = rng.permutation(labels.users())[: wanted // (len(moments) - n)]
            parts = slices(len(users), _REQUESTS_PER_BATCH)
            jobs = list(zip((users[part] for part in parts), rng.spawn(len(parts)), strict=True))
            sample = partial(
                _sample, index, settings, stored, fresh, np.unique(labels.pair), launched
            )
            batches += (batch for batch in in_parallel(sample, jobs) if batch.n_requests)
            wanted -= len(users)
        del fold, index, stored, moments, sample
        if wanted < settings.n_examples / 4:  # the rest is not worth another fold
            break
    return batches


def _launched(fold: Fold, index: ItemIndex) -> np.ndarray:
    """The new items that were on offer after the cut, as somebody's event shows."""
    if not index.shelves:
        return np.zeros(0, np.int32)
    met = np.flatnonzero(fold.whole.counts.users).astype(np.int32)
    return met[index.shelves.is_new[met]]


def _new_items(
    query: Query, label_keys: np.ndarray, launched: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The requests and items of all labels on new items, and of new items drawn at random."""
    firsts = pair_keys(query.users, np.zeros(1, np.int64))
    rows, owners = spans(*label_keys.searchsorted([firsts, firsts + (1 << 28)]))
    drawn = rng.choice(launched, (len(query), _NEW_DRAWS))
    keys = np.union1d(
        pair_keys(owners, label_keys[rows] - firsts[owners]),
        pair_keys(np.arange(len(query))[:, None], drawn),
    )
    requests, items = np.divmod(keys[~contains(query.events.pair, keys)], 1 << 28)
    return requests[is_new := contains(launched, items)], items[is_new]


def _sample(
    index: ItemIndex,
    settings: PatternRankSettings,
    stored: Events,
    fresh: Events,
    label_keys: np.ndarray,
    launched: np.ndarray,
    job: tuple[np.ndarray, np.random.Generator],
) -> Batch:
    """Keep the labels and a sample of the negatives, of users with a label among the candidates."""
    users, rng = job
    query = Query.of(users, stored, index.n_items, [fresh])
    histories = Histories.of(query, index)
    sizes = settings.n_similar, settings.n_popular
    chosen = Candidates.of(query, histories, index, *sizes, with_new=False)
    if len(launched):
        chosen = chosen.with_others(*_new_items(query, label_keys, launched, rng))
    requests, kinds = chosen.requests, chosen.kinds(index)
    is_label = contains(label_keys, pair_keys(users[requests], chosen.items))
    groups, n_groups = 3 * requests + kinds, 3 * len(users)
    found = np.bincount(groups, is_label, n_groups)
    n_found = found.reshape(-1, 3).sum(axis=1)
    quota = _NEGATIVES[kinds, np.sign(found[groups]).astype(int)]
    chance = np.where(
        is_label, _MOST_LABELS / n_found.clip(1)[requests], quota / np.bincount(groups)[groups]
    ).clip(max=1)
    kept = (rng.random(len(chance)) < chance) & (n_found[requests] > 0)
    if index.shelves:  # those drawn stand for all new items
        n_drawn = np.bincount(groups)[groups[is_drawn := (kinds == NEW) & ~is_label]]
        chance[is_drawn] *= n_drawn / np.count_nonzero(index.shelves.is_new)
    chosen, is_label = chosen[kept], is_label[kept]
    labels = is_label / np.bincount(chosen.requests, is_label).clip(1)[chosen.requests]
    columns = np.array([labels, -np.log(chance[kept])], np.float32)
    numbers = np.cumsum(n_found > 0)[chosen.requests] - 1
    examples = [
        Examples(kind.table, numbers[kind.rows], *columns[:, kind.rows])
        for kind in featurize(histories, chosen, index)
    ]
    return Batch(int(np.count_nonzero(n_found)), examples)
