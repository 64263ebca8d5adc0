"""Fitting PatternRank: examples from folds, the heads from those, and then the item index."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from recbole_dcmgnn.core.period import Period
from recbole_dcmgnn.core.sharded_graph import ShardedGraph
from recbole_dcmgnn.core.splits import Rule
from recbole_dcmgnn.core.threads import n_threads
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.scorers.pattern_rank.candidates import OWN
from recbole_dcmgnn.scorers.pattern_rank.examples import Batch, Examples, collect
from recbole_dcmgnn.scorers.pattern_rank.featurizer import feature_names
from recbole_dcmgnn.scorers.pattern_rank.head import Head, shares
from recbole_dcmgnn.scorers.pattern_rank.index import ItemIndex
from recbole_dcmgnn.scorers.pattern_rank.scorer import PatternRankScorer
from recbole_dcmgnn.scorers.pattern_rank.settings import PatternRankSettings

logger = logging.getLogger(__name__)

FEWEST_REQUESTS = 30
_FEWEST_LABELS = 20
_CAUTION = (0.0, 0.6, 2.0)
"""What each kind's logits lose with a catalog. The best of the many items that it suggests are
partly the best by chance, and would otherwise push out surer ones."""
_BATCHES_PER_STEP = 4
_MOST_PASSES = 12
_SAMPLE_ROWS = 100_000


def fit_pattern_rank(
    graph: ShardedGraph, rule: Rule, settings: PatternRankSettings, seed: int
) -> PatternRankScorer:
    """Learn from the graph's own events, held out by `rule`, and index all of them."""
    rng, tick = np.random.default_rng(seed), graph.period.tick
    build = partial(ItemIndex.of, settings=settings, tick=tick, seasonal=rule.holdout != "time")
    names = feature_names(build(_without_events(graph)))
    heads = tuple(_plain_rule(each, settings.hidden_size) for each in names)
    batches = collect(graph, rule, settings, tick, rng)
    if (n_requests := sum(batch.n_requests for batch in batches)) < FEWEST_REQUESTS:
        logger.info(
            "PatternRank has only %d examples to learn from, so it follows a plain rule: the "
            "user's latest items, then similar and popular ones.",
            n_requests,
        )
    else:
        heads = train_heads(heads, batches, settings, rng)
    del batches
    for head, caution in zip(heads, _CAUTION, strict=True) if graph.blank.catalog else ():
        head.linear[0] -= caution
    return PatternRankScorer(build(graph), heads, settings.n_similar, settings.n_popular)


def reindexed(
    scorer: PatternRankScorer, graph: ShardedGraph, settings: PatternRankSettings
) -> PatternRankScorer:
    """The same heads over the item index of another graph."""
    tick, seasonal = (scorer.index.period or Period()).tick, scorer.index.seasons is not None
    return replace(scorer, index=ItemIndex.of(graph, settings, tick, seasonal=seasonal))


def _without_events(graph: ShardedGraph) -> ShardedGraph:
    """And without items, so that it is indexed at once."""
    return ShardedGraph.of(replace(graph.blank, n_items=1))


def _plain_rule(names: Sequence[str], hidden_size: int) -> Head:
    """The head before training, to which weight decay draws it back."""
    weights = {"pair.rule": 1.0}
    if "item.users" not in names:
        tastes = [name for name in names if name.startswith("overlap.")]
        weights = {"constant": -8.0} | dict.fromkeys(tastes, 2 / max(len(tastes), 1))
    elif "pair.rule" not in names:
        similar = next(name for name in names if name.endswith(".strongest"))
        demand = "item.trend.any.100" if "item.trend.any.100" in names else "item.users"
        weights = {"constant": -3.0, similar: 0.5, demand: 0.5}
    linear = np.array([weights.get(name, 0) for name in names], np.float32)
    hidden = np.zeros((len(names), hidden_size), np.float32)
    return Head(tuple(names), linear, hidden, np.zeros(hidden_size, np.float32))


def train_heads(
    rules: Sequence[Head],
    batches: list[Batch],
    settings: PatternRankSettings,
    rng: np.random.Generator,
) -> tuple[Head, ...]:
    """Learn what to add to the rules so that each request's labels are likely among its
    candidates. Few requests get few steps. The batches are standardized in place."""
    spreads = [_Spread.of([batch.kinds[n] for batch in batches], n) for n in range(len(rules))]
    for batch in batches:
        for kind, rule, spread in zip(batch.kinds, rules, spreads, strict=True):
            kind.offsets[:] += np.einsum("nf,f->n", kind.features, rule.linear)
            spread.standardize(kind.features)
    heads = [_random_head(rule, rng) for rule in rules]
    optimizer = _AdamW([w for head in heads for w in (head.linear, head.hidden, head.output)])
    size = min(_BATCHES_PER_STEP, len(batches))
    n_steps = min(settings.n_steps, max(40, _MOST_PASSES * len(batches) // size))
    order = np.concatenate(
        [rng.permutation(len(batches)) for _ in range(1 + n_steps * size // len(batches))]
    )
    with ThreadPoolExecutor(n_threads()) as pool, np.errstate(all="ignore"):
        for step in range(n_steps):
            chosen = [batches[n] for n in order[step * size : (step + 1) * size]]
            parts = zip(*pool.map(partial(gradients, heads), chosen), strict=True)
            n_requests = sum(batch.n_requests for batch in chosen)
            rate = settings.learning_rate * (1 - 0.98 * step / n_steps)
            optimizer.step(
                [reduce(np.add, part) / n_requests for part in parts], rate, settings.weight_decay
            )
    if not all(np.isfinite(weights).all() for weights in optimizer.weights):
        raise InputError("PatternRank's weights are not finite. Lower learning_rate.")
    return tuple(map(_Spread.on_raw_features, spreads, heads, rules))


@np.errstate(all="ignore")
def gradients(heads: Sequence[Head], batch: Batch) -> list[np.ndarray]:
    """Those of the batch's cross-entropy, by each head's `linear`, `hidden` and `output`."""
    passes = [head.forward(kind.features) for head, kind in zip(heads, batch.kinds, strict=True)]
    logits = np.concatenate(
        [x + kind.offsets for (x, _), kind in zip(passes, batch.kinds, strict=True)]
    )
    requests = np.concatenate([kind.requests for kind in batch.kinds])
    labels = np.concatenate([kind.labels for kind in batch.kinds])
    ends = np.cumsum([len(kind.labels) for kind in batch.kinds])
    errors = np.split(shares(logits, requests, batch.n_requests) - labels, ends[:-1])
    return [
        gradient
        for head, kind, (_, active), error in zip(heads, batch.kinds, passes, errors, strict=True)
        for gradient in head.gradients(kind.features, active, error)
    ]


def _random_head(like: Head, rng: np.random.Generator) -> Head:
    """It adds nothing yet, as its output weights are zero."""
    hidden = rng.uniform(-1, 1, like.hidden.shape).astype(np.float32) / len(like.names) ** 0.5
    return Head(like.names, np.zeros_like(like.linear), hidden, np.zeros_like(like.output))


@dataclass(frozen=True)
class _Spread:
    """Each feature's mean and inverse deviation. One that never varies is switched off."""

    mean: np.ndarray
    scale: np.ndarray

    @staticmethod
    def of(examples: list[Examples], kind: int) -> "_Spread":
        """Negatives alone would turn the rule on its head, so with few labels all are off."""
        tables = [each.features for each in examples]
        n_labels = sum(np.count_nonzero(each.labels) for each in examples)
        stride = 1 + sum(map(len, tables)) // _SAMPLE_ROWS
        sample = np.concatenate([table[::stride] for table in tables], dtype=np.float64)
        sample = sample if len(sample) else np.zeros((1, sample.shape[1]))
        mean, deviation = sample.mean(axis=0), sample.std(axis=0)
        scale = np.where(deviation > 1e-4, 1 / deviation.clip(0.1), 0)
        scale *= kind == OWN or n_labels >= _FEWEST_LABELS
        mean[0], scale[0] = 0, 1  # the constant
        return _Spread(mean.astype(np.float32), scale.astype(np.float32))

    def standardize(self, features: np.ndarray) -> None:
        features -= self.mean
        features *= self.scale

    def on_raw_features(self, head: Head, rule: Head) -> Head:
        """The head together with its rule, for features that are not standardized."""
        linear, hidden = head.linear * self.scale, head.hidden * self.scale[:, None]
        linear[0] -= self.mean @ linear
        hidden[0] -= self.mean @ hidden
        return replace(head, linear=linear + rule.linear, hidden=hidden)


class _AdamW:
    def __init__(self, weights: list[np.ndarray]) -> None:
        self.weights, self.n_steps = weights, 0
        self.moments = [np.zeros((2, *each.shape), np.float32) for each in weights]

    def step(self, gradients: list[np.ndarray], rate: float, decay: float) -> None:
        self.n_steps += 1
        for weights, gradient, (mean, square) in zip(
            self.weights, gradients, self.moments, strict=True
        ):
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient * gradient - square)
            deviation = np.sqrt(square / (1 - 0.999**self.n_steps)) + 1e-8
            weights -= rate * (decay * weights + mean / (1 - 0.9**self.n_steps) / deviation)
