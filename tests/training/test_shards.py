"""However a log is cut into shards, and wherever they are worked on, the fit is the same."""

import logging
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from recbole_dcmgnn import InputError, cluster, example_shop, fit, load
from recbole_dcmgnn.core import progress, workers
from recbole_dcmgnn.core.interactions import number_rows
from recbole_dcmgnn.core.sharded_graph import ShardedGraph
from recbole_dcmgnn.core.shards import Shards
from recbole_dcmgnn.core.splits import Rule
from recbole_dcmgnn.core.workers import Workers
from recbole_dcmgnn.io.synthetic import shop_log
from recbole_dcmgnn.scorers.pattern_rank import neighbors
from recbole_dcmgnn.scorers.pattern_rank.index import ItemIndex
from recbole_dcmgnn.scorers.pattern_rank.settings import PatternRankSettings
from recbole_dcmgnn.training import working

FUNNEL = ["view", "cart", "buy"]
OPTIONS = {name: name for name in ("user", "item", "behavior", "time")}
OPTIONS |= {"behaviors": FUNNEL, "n_steps": 20}
LOG = shop_log(120, 80, rebuy=0.3)


def assert_same(one, other):
    assert one.run.result["data_digest"] == other.run.result["data_digest"]
    for table in (lambda m: m.quality, lambda m: m.list_quality, lambda m: m.recommend()):
        assert_frame_equal(table(one), table(other), atol=1e-5)
    assert_frame_equal(one.similar(), other.similar(), atol=1e-5)
    assert_frame_equal(one.together(), other.together(), atol=1e-5)


@pytest.fixture
def on_disk(monkeypatch):
    monkeypatch.setattr(working, "_IN_MEMORY", 0)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"holdout": "last", "negative": "cart"},
        {"holdout": "pair", "min_user_events": 20, "min_item_events": 25, "last_days": 50},
        {"time": None},
        {"model": "BPR", "epochs": 1, "n_steps": None},
    ],
    ids=str,
)
def test_shards_on_disk_give_the_fit_of_one_piece(options, monkeypatch):
    options = {key: value for key, value in (OPTIONS | options).items() if value}
    whole = fit(LOG, **options)
    monkeypatch.setattr(working, "_IN_MEMORY", 0)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    copies = pd.concat([LOG, LOG[:50]]) if "time" in options and "last_days" not in options else LOG
    sharded = fit(copies.sample(frac=1, random_state=0), **options, shard_size=500, output="a/run")
    assert_same(sharded, whole)
    assert_frame_equal(load("a/run").recommend(), whole.recommend(), atol=1e-5)
    assert [str(path) for path in Path().glob("*") if path.name != "saved"] == ["a"]


def test_sessions_and_a_catalog_come_through_shards(on_disk):
    shop = example_shop()
    columns = {"user": "customer", "item": "sku", "behavior": "event", "time": "at"}
    options = OPTIONS | columns | {"session": "session", "catalog": shop.catalog, "n_examples": 500}
    assert_same(fit(shop.events, **options, shard_size=3000), fit(shop.events, **options))


def test_scratch_files_are_private_and_go_after_a_failure(on_disk):
    def look(_):
        (folder,) = Path("elsewhere").iterdir()
        assert any(folder.iterdir()) and (os.name == "nt" or not folder.stat().st_mode & 0o077)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(LOG, **OPTIONS, model="PatternRank", scratch="elsewhere", on_quality=look)
    assert not any(Path("elsewhere").iterdir())


def test_long_stages_say_how_far_they_are(caplog, monkeypatch):
    caplog.set_level(logging.INFO, progress.__name__)
    fit(LOG, **OPTIONS, shard_size=2000, measure=False)
    assert "Sorting" not in caplog.text
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    fit(LOG, **OPTIONS, shard_size=2000, measure=False)
    assert all(each in caplog.text for each in ("Reading: 2,000 rows", "Sorting: 33%"))


def test_a_cluster_that_loses_a_node_gives_the_local_fit(two_nodes, monkeypatch):
    options = OPTIONS | {"shard_size": 1500}
    local, n_results = fit(LOG, **options), iter(range(10**6))

    def losing_a_node(function, jobs):
        for result in cluster.as_tasks(function, jobs):
            if next(n_results) == 30:
                two_nodes.remove_node(next(iter(two_nodes.worker_nodes)), allow_graceful=False)
            yield result

    monkeypatch.setattr(workers, "as_tasks", losing_a_node)
    LOG.to_csv("log.csv")
    assert_same(fit("log.csv", **options, ray_address=two_nodes.address, output="run"), local)
    assert not two_nodes.worker_nodes and next(n_results) > 100

    LOG.assign(time="01/02/2024").to_csv("log.csv")
    with pytest.raises(InputError, match=r"log\.csv, line 2: '01/02/2024' may be day first"):
        fit("log.csv", **OPTIONS, ray_address=two_nodes.address)
    with cluster.ray_session(two_nodes.address), pytest.raises(InputError, match="--scratch"):
        cluster.check_shared(Path("/no/such/folder"))


@pytest.mark.parametrize("seed", range(3))
def test_views_of_shards_equal_those_of_the_whole(seed):
    events = number_rows(shop_log(40, 30, seed=seed), FUNNEL)[0].events
    shards = Shards.of(events, Workers(shard_size=70 + seed))
    kept = (events.behavior != 1) & (events.item % 3 > 0)
    some = shards.where(lambda e: e.behavior != 1).where(lambda e: e.item % 3 > 0)
    left, users = events[kept], np.array([3, 4, 17], np.int32)
    assert np.array_equal(some.flags(), kept)
    assert np.array_equal(shards.without(some).flags(), ~kept)
    assert np.array_equal(some.sample(100).time, left.time[:: 1 + len(left) // 100])
    assert np.array_equal(some.head(200).time, left.time[left.user <= left.user[199]])
    assert np.array_equal(some.of_users(users).time, left.time[np.isin(left.user, users)])
    assert np.array_equal(some.first_users(9), np.unique(left.user)[:9])
    cuts = (Rule().cut(each, 2, np.random.default_rng(0)) for each in (shards, Shards.of(events)))
    assert np.array_equal(*(held.flags() for _, held in cuts))


def test_item_statistics_equal_a_grouping_in_pandas():
    graph = number_rows(LOG, FUNNEL)[0].graph()
    sharded = ShardedGraph.of(graph, Workers(shard_size=300))
    index = ItemIndex.of(sharded, PatternRankSettings(), 5000.0, seasonal=False)
    rows = pd.DataFrame(graph.events.columns())
    rows["age"] = (index.period.end - rows["time"]).abs() / 5000
    counts = pd.crosstab([rows["user"], rows["item"]], rows["behavior"]).set_axis(FUNNEL, axis=1)
    has, latest = counts > 0, rows.groupby(["user", "item", "behavior"]).last()
    visited = has["view"] | has["cart"]
    won = visited & has["buy"]
    overall = (won.sum() + 0.5) / (visited.sum() + 1)
    rate = (won.groupby("user").transform("sum") + 1) / (
        visited.groupby("user").transform("sum") + 1 / overall
    )
    expected = {
        "item.users": has.any(axis=1),
        "item.users.cart": has["cart"],
        "item.purchases": counts["buy"],
        "item.expected_buyers": rate * visited,
        "item.trend.any.20": 5 * 2 ** (-latest["age"] / 20),
        "item.trend.target.100": 2 ** (-latest.query("behavior == 2")["age"] / 100),
    }
    for name, values in expected.items():
        sums = values.groupby("item").sum().reindex(range(graph.n_items), fill_value=0)
        found = np.expm1(index.features[:, index.names.index(name)])
        np.testing.assert_allclose(found, sums, rtol=1e-4, atol=1e-6, err_msg=name)
    for b, again in ((0, has["buy"]), (2, counts["buy"] > 1)):
        met, converted = (x.groupby("item").sum() for x in (has[FUNNEL[b]], has[FUNNEL[b]] & again))
        smoothed = (converted + 2) / (met + 2 * (met.sum() + 1) / (converted.sum() + 0.5))
        np.testing.assert_allclose(index.conversion[1:, b], smoothed, rtol=1e-4)


def test_a_crawlers_history_is_thinned_evenly():
    users, items = np.repeat(np.int32([1, 2]), [1201, 2]), np.int32([*range(1, 1202), 5, 5])
    sizes, kept = neighbors._thinned(users, items, np.zeros(1203, np.int8), 1)
    assert sizes.tolist() == [400, 1] and kept.tolist() == [*range(3, 1202, 3), 5]
