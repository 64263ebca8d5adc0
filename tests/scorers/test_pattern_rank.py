from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import as_strided

from recbole_dcmgnn import run
from recbole_dcmgnn.core.events import Events, contains
from recbole_dcmgnn.core.interactions import number_rows
from recbole_dcmgnn.core.query import Query
from recbole_dcmgnn.core.scores import as_table
from recbole_dcmgnn.core.sharded_graph import ShardedGraph
from recbole_dcmgnn.core.splits import Rule
from recbole_dcmgnn.core.workers import Workers
from recbole_dcmgnn.io.synthetic import shop_log
from recbole_dcmgnn.scorers.pattern_rank import examples, training
from recbole_dcmgnn.scorers.pattern_rank.candidates import Candidates
from recbole_dcmgnn.scorers.pattern_rank.featurizer import feature_names, featurize
from recbole_dcmgnn.scorers.pattern_rank.head import Head
from recbole_dcmgnn.scorers.pattern_rank.histories import Histories
from recbole_dcmgnn.scorers.pattern_rank.index import ItemIndex
from recbole_dcmgnn.scorers.pattern_rank.settings import PatternRankSettings
from recbole_dcmgnn.scorers.pattern_rank.walks import GAIN

FUNNEL = ["view", "cart", "buy"]
BY_TIME = Rule("time", 0.15, by_time=True)
RULES = [BY_TIME, Rule("last", by_time=True), Rule("target"), Rule("pair")]
SETTINGS = PatternRankSettings()


def graph_of(frame):
    return number_rows(frame, FUNNEL)[0].graph()


def sharded(graph):
    return ShardedGraph.of(graph, Workers(shard_size=700))


def everybody(graph):
    return Query.of(np.arange(graph.n_users), graph.events, graph.n_items)


def shares_of(graph, rule=BY_TIME):
    scorer = training.fit_pattern_rank(sharded(graph), rule, SETTINGS, 0)
    return as_table(scorer.score(everybody(graph))).clip(0)


def named_features(query, index):
    """For own and for new candidates: their requests, their items, and each feature by name."""
    histories = Histories.of(query, index)
    chosen = Candidates.of(query, histories, index, 150, 30)
    for names, kind in zip(feature_names(index), featurize(histories, chosen, index), strict=True):
        columns = dict(zip(names, kind.table.T, strict=True))
        assert len(columns) == len(names)
        yield chosen.requests[kind.rows], chosen.items[kind.rows], columns


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.holdout)
def test_a_fold_hides_its_labels(rule):
    graph = graph_of(shop_log(80, 50, rebuy=0.3))
    for fold in islice(examples.folds(sharded(graph), rule, np.random.default_rng(0)), 3):
        visible, labels = graph.with_events(fold.visible.events.joined()), fold.labels.joined()
        seen, held = (
            set(zip(*e.columns().values(), strict=True)) for e in (visible.events, labels)
        )
        assert held and not seen & held
        if rule.holdout == "time":
            assert visible.events.time.max() < labels.time.min()
        if rule.holdout == "pair":  # only another purchase of the pair keeps it in view
            assert visible.has(2)[contains(labels.pair, visible.keys)].all()


def test_no_feature_changes_with_the_event_that_it_predicts(monkeypatch):
    """Two logs that differ only in their labels' items give the same features at the cut."""
    monkeypatch.setattr(examples, "_NEGATIVES", np.full((2, 2), 999))
    graph = graph_of(shop_log(80, 20, n_tastes=2))
    events = graph.events
    late = (
        events.time
        >= next(examples.folds(sharded(graph), BY_TIME, None)).labels.joined().time.min()
    )
    other = replace(events, item=np.where(late, events.item % (graph.n_items - 1) + 1, events.item))
    first, second = (
        examples.collect(
            sharded(g), BY_TIME, PatternRankSettings(max_folds=1), 1e4, np.random.default_rng(0)
        )
        for g in (graph, graph.with_events(other.sorted()))
    )
    for one, two in zip(first[0].kinds, second[0].kinds, strict=True):
        assert len(one.features) and np.array_equal(one.features, two.features)
        assert not np.array_equal(one.labels, two.labels)


def test_walks_equal_the_dense_product():
    graph = graph_of(shop_log(40, 30).drop(columns="time"))
    index = ItemIndex.of(sharded(graph), SETTINGS, 1.0, seasonal=False)
    for users, items, features in named_features(everybody(graph), index):
        for scope in ([0, 1, 2], [1, 2], [2]):
            R, name = graph.matrix(scope).toarray(), "+".join(FUNNEL[b] for b in scope)
            N = R / np.sqrt(np.maximum(R.sum(1, keepdims=True) * R.sum(0), 1))
            S = N.T @ N * (1 - np.eye(graph.n_items))
            dense = {FUNNEL[b]: GAIN * graph.matrix(b) @ S for b in scope}
            dense |= {"strongest": GAIN * (R[:, :, None] * S).max(axis=1), "links": R @ (S > 0)}
            for walk, table in dense.items():
                found = np.expm1(features[f"walk.{name}.{walk}"])
                np.testing.assert_allclose(found, table[users, items], rtol=1e-4)


def test_features_of_a_history_by_hand():
    index = ItemIndex.of(sharded(graph_of(shop_log(40, 30))), SETTINGS, 100.0, seasonal=False)
    rows = [(1, 0, 300), (1, 0, 40), (1, 2, 100), (2, 0, 20), (2, 1, 10), (3, 0, -1e9)]
    item, behavior, age = np.array(rows).T
    events = Events(
        np.ones(6, np.int32), np.int32(item), np.int8(behavior), index.period.end - 100 * age
    )
    _, items, features = next(named_features(Query.of(np.array([1]), events, index.n_items), index))
    expected = {
        "pair.count.view": [2, 1, 1],
        "pair.has.cart": [0, 1, 0],
        "pair.age": [40, 10, 1000],  # a date far ahead is as stale as can be
        "pair.age.buy": [100, 0, 0],
        "pair.rank": [1, 0, 2],
        "pair.behind": [30_000, 0, 990_000],
        "pair.targets.100": [5, 0, 0],
        "pair.stage.user_items": [2, 1, 2],
        "user.converted.view": [1, 1, 1],
        "user.idle": [10_000] * 3,
    }
    assert items.tolist() == [1, 2, 3]
    for name, values in expected.items():
        np.testing.assert_allclose(np.expm1(features[name]), values, rtol=1e-4, err_msg=name)


def test_a_step_equals_torchs_autograd_and_adamw():
    graph, rng = graph_of(shop_log(100, 60)), np.random.default_rng(0)
    batch = examples.collect(sharded(graph), BY_TIME, SETTINGS, 1e4, rng)[0]
    shapes = [[(n := kind.features.shape[1],), (n, 5), (5,)] for kind in batch.kinds]
    arrays = [np.float32(0.1 * rng.normal(size=shape)) for each in shapes for shape in each]
    weights = [torch.tensor(array, requires_grad=True) for array in arrays]
    ours, theirs = training._AdamW(arrays), torch.optim.AdamW(weights, 0.01, weight_decay=0.3)
    for _ in range(3):
        table, labels = [], []
        for kind, (linear, hidden, output) in zip(
            batch.kinds, (weights[:3], weights[3:]), strict=True
        ):
            x, is_in = (
                torch.tensor(kind.features),
                kind.requests == np.arange(batch.n_requests)[:, None],
            )
            logits = x @ linear + (x @ hidden).relu() @ output + torch.tensor(kind.offsets)
            table.append(torch.where(torch.tensor(is_in), logits, -1e9))
            labels.append(torch.tensor(is_in * kind.labels))
        theirs.zero_grad()
        torch.nn.functional.cross_entropy(
            torch.hstack(table), torch.hstack(labels), reduction="sum"
        ).backward()
        found = training.gradients([Head((), *arrays[:3]), Head((), *arrays[3:])], batch)
        for gradient, weight in zip(found, weights, strict=True):
            np.testing.assert_allclose(gradient, weight.grad, atol=2e-3, rtol=1e-3)
        ours.step([weight.grad.numpy() for weight in weights], 0.01, 0.3)
        theirs.step()
        for array, weight in zip(arrays, weights, strict=True):
            np.testing.assert_allclose(array, weight.detach(), atol=1e-5)


def test_the_number_of_threads_changes_nothing(monkeypatch):
    graph, tables = graph_of(shop_log(300, 600)), []
    for n_threads in "13":
        monkeypatch.setenv("OMP_NUM_THREADS", n_threads)
        tables.append(shares_of(graph))
    assert np.array_equal(*tables)


def test_it_learns_from_the_rule_whether_a_visited_item_can_be_the_answer():
    graph = graph_of(shop_log(200, 100).drop(columns="time").drop_duplicates())
    for holdout, low, high in (("target", 0.6, 1), ("pair", 0, 0.05)):
        shares = shares_of(graph, Rule(holdout))
        assert low < (graph.matrix() * shares).sum() / shares[1:].sum() <= high


@pytest.mark.parametrize(("rebuy", "low", "high"), [(0.0, 0, 0.2), (0.9, 0.3, 1)])
def test_it_learns_whether_goods_are_bought_again(rebuy, low, high):
    shares = shares_of(graph := graph_of(shop_log(300, 2000, rebuy=rebuy)))
    assert low <= (graph.matrix(2) * shares).sum() / shares[1:].sum() <= high


def test_recency_is_used_when_there_are_times(write_dataset):
    name, settings = write_dataset(shop_log(300, 600, 40)), {"behaviors": FUNNEL}
    ours, history = (run(m, name, None, settings, saved=False) for m in ("PatternRank", "History"))
    assert ours["test_result"]["ndcg@10"] > 1.5 * history["test_result"]["ndcg@10"]


def test_with_too_little_to_learn_from_it_follows_the_rule_that_it_names(caplog):
    caplog.set_level("INFO")
    graph = graph_of(shop_log(10, 30, 5))
    shares, own = shares_of(graph)[1:], graph.matrix().toarray()[1:] > 0
    assert "follows a plain rule" in caplog.text
    assert own[np.arange(len(own)), shares.argmax(axis=1)].all()


def test_contributions_are_the_slope_of_the_real_logit():
    graph = graph_of(shop_log(200, 100))
    scorer = training.fit_pattern_rank(sharded(graph), BY_TIME, SETTINGS, 0)
    query = Query.of(np.array([5]), graph.events, graph.n_items)
    histories = Histories.of(query, scorer.index)
    chosen = Candidates.of(query, histories, scorer.index, 150, 30)
    history, shares = scorer.contributions(query, chosen.items)
    assert history.tolist() == graph.item[graph.user == 5].tolist()
    before, strongest = scorer.logits(histories, chosen), np.abs(shares).sum(axis=0).argmax()
    histories.weights[strongest] *= 1.002
    change = (scorer.logits(histories, chosen) - before) / 0.002
    assert np.abs(shares[:, strongest]).max() > 0.05
    np.testing.assert_allclose(change, shares[:, strongest], atol=0.02, rtol=0.05)


def test_a_kind_without_candidates_has_no_gradient_whatever_lies_in_memory():
    head = Head((), *(np.ones(shape, np.float32) for shape in (5, (5, 3), 3)))
    garbage = np.full(9, np.nan, np.float32)
    features, errors = as_strided(garbage, (0, 5), (0, 0)), as_strided(garbage, (0,), (4,))
    assert not any(map(np.any, head.gradients(features, head.forward(features)[1], errors)))
