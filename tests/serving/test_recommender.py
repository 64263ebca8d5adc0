import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from recbole_dcmgnn import InputError, load, run
from recbole_dcmgnn.core.query import Query
from recbole_dcmgnn.serving import answers


def pairs(frame):
    return set(zip(frame.iloc[:, 0], frame.iloc[:, 1], strict=True))


def fresh(*rows):
    return pd.DataFrame(rows, columns=["user", "item", "behavior"]).assign(time=1_705_200_000)


def test_lists_follow_a_plain_computation_of_history(log, history):
    met, bought = (f.groupby("item")["user"].nunique() for f in (log, log[log.behavior == "buy"]))
    bought = bought.reindex(met.index, fill_value=0)
    rate = (bought + 20 * bought.sum() / met.sum()) / (met + 20)
    for user, listed in history.recommend(k=5, hide="target").groupby("user_id"):
        own = log[log["user"] == user]
        scores = (1 + rate).where(met.index.isin(own["item"]), bought / (bought.max() + 1) - 1)
        scores = scores.drop(own["item"][own["behavior"] == "buy"])
        assert listed["rank"].tolist() == [1, 2, 3, 4, 5]
        np.testing.assert_allclose(listed["score"], scores.nlargest(5), rtol=1e-6)
        np.testing.assert_allclose(listed["score"], scores[listed["item_id"]], rtol=1e-6)


def test_each_way_of_hiding_leaves_exactly_the_rest(log, history):
    every = {(user, item) for user in log["user"].unique() for item in log["item"].unique()}
    hidden = {"none": set(), "target": pairs(log[log["behavior"] == "buy"]), "all": pairs(log)}
    for hide, gone in hidden.items():
        lists = history.recommend(k=10**9, hide=hide)
        assert pairs(lists) == every - gone
        assert len(lists) == len(every - gone)
        assert np.isfinite(lists["score"]).all()


def test_allow_and_deny_shorten_a_list_sooner_than_pad_it(history, caplog):
    full = history.recommend("u1", 100)["item_id"].tolist()
    lists = history.recommend("u1", allow=[full[9], full[2], full[5], "ghost"], deny=full[5])
    assert lists[["item_id", "rank"]].to_numpy().tolist() == [[full[2], 1], [full[9], 2]]
    assert "'ghost'" in caplog.text
    assert history.recommend("u1", deny=full[:3])["item_id"].tolist() == full[3:13]
    assert list(history.recommend([])) == ["user_id", "item_id", "rank", "score", "source"]
    for nothing in ([], ["ghost"]):
        with pytest.raises(InputError, match="the run knows none"):
            history.recommend("u1", allow=nothing)


def test_unknown_users_get_what_sells_marked_as_such(history, learned):
    lists = learned.recommend(["[PAD]", "u3", "stranger", "u3"], 3)
    assert lists["user_id"].tolist() == ["[PAD]"] * 3 + ["u3"] * 3 + ["stranger"] * 3
    assert lists["source"].tolist() == ["popular"] * 3 + ["model"] * 3 + ["popular"] * 3
    assert lists["item_id"][-3:].tolist() == history.recommend("nobody", 3)["item_id"].tolist()


def test_blocks_and_k_do_not_change_a_list(history, monkeypatch):
    whole = history.recommend(k=30)
    monkeypatch.setattr(answers, "ROWS_PER_BLOCK", 70)
    assert len(list(history.blocks())) == 12
    assert_frame_equal(history.recommend(), whole[whole["rank"] <= 10].reset_index(drop=True))


def test_integer_ids_come_back_as_integers(log, fit_log):
    numeric = log.assign(**{side: log[side].str[1:].astype(int) for side in ("user", "item")})
    fit_log(numeric).save("run")
    lists = load("run").recommend(7)
    assert (lists.dtypes[:2] == np.int64).all()
    assert_frame_equal(lists, load("run").recommend("7"))
    assert load("run").recommend([7, "007"], 1)["user_id"].tolist() == ["7", "007"]


def test_a_float_splits_no_id(log, fit_log):
    numeric = log.assign(**{side: log[side].str[1:].astype(int) for side in ("user", "item")})
    with pytest.raises(InputError, match="went through a float"):
        fit_log(numeric).recommend(7, events=fresh(("7.0", "3", "buy")))
    spelled = fit_log(numeric.astype({"user": float}).astype({"user": str}))
    assert_frame_equal(spelled.recommend(7.0), spelled.recommend("7.0"))
    assert spelled.with_events(fresh((7, 3, "buy"))).log.users.added == {}


def test_a_reloaded_run_gives_the_same_lists(learned):
    learned.save("run")
    assert_frame_equal(load("run").recommend(), learned.recommend())
    assert_frame_equal(load("run").quality, learned.quality)


@pytest.mark.parametrize("holdout", ["time", "target"])
def test_the_lists_of_a_trained_run_reproduce_its_test(log, write_dataset, holdout):
    settings = {"behaviors": "view,cart,buy", "holdout": holdout, "epochs": 2}
    result = run("BPR", write_dataset(log), config_dict=settings, output="run")
    recommender = load("run")
    split = recommender.run.split
    held = split.log.events[split.test]
    answers = pd.DataFrame({"user": split.log.users[held.user], "item": split.log.items[held.item]})
    listed = pairs(recommender.recommend())
    hits = pd.Series([pair in listed for pair in answers.itertuples(index=False, name=None)])
    assert hits.groupby(answers["user"]).mean().mean() == pytest.approx(
        result["test_result"]["recall@10"]
    )
    with pytest.raises(InputError, match="BPR cannot use fresh events"):
        recommender.recommend(events=fresh(("u1", "i1", "view")))
    with pytest.raises(InputError, match="BPR cannot explain"):
        recommender.recommend(explain=True)


def test_fresh_events_give_the_lists_of_the_same_events_stored(log, learned):
    """With the same fitted arrays, it makes no difference by which way a history comes."""
    stored = learned.log.events
    is_late = stored.time >= np.quantile(stored.time, 0.7)
    early = replace(learned, log=replace(learned.log, events=stored[~is_late]))
    late = log[log["time"] >= stored.time[is_late].min()]
    assert_frame_equal(early.recommend(events=late), learned.recommend(), atol=1e-5)
    assert_frame_equal(learned.recommend(events=late), learned.recommend(), atol=1e-5)


def test_dicts_are_events_and_happen_now(learned):
    click = {"user": "u1", "item": "i7", "behavior": "cart"}
    now = learned.recommend("u1", events=pd.DataFrame([click | {"time": time.time()}]))
    assert_frame_equal(learned.recommend("u1", events=[click]), now, atol=1e-4)
    assert not now.equals(learned.recommend("u1"))


def test_threads_and_pickles_give_the_same_lists(learned):
    def answer(n):
        return learned.recommend(f"u{n}", events=fresh((f"u{n}", f"i{n % 50}", "view")))

    with ThreadPoolExecutor(4) as pool:
        assert_frame_equal(
            pd.concat(pool.map(answer, range(80))), pd.concat(map(answer, range(80)))
        )
    assert_frame_equal(pickle.loads(pickle.dumps(learned)).recommend(), learned.recommend())


def test_fresh_events_count_for_one_call_alone(log, learned):
    before = learned.recommend()
    top = before[before["user_id"] == "u1"]["item_id"].iloc[0]
    copied = log[log["user"] == "u2"].assign(user="newcomer")
    events = pd.concat([copied, fresh(("u1", top, "buy"), ("u1", "novelty", "cart"))])
    after = learned.recommend(["u1", "newcomer"], 99, hide="target", events=events)
    assert (after["source"][after["rank"] == 1] == "model").all()
    assert ("u1", top) not in pairs(after) and ("u1", "novelty") in pairs(after)
    others = learned.recommend("newcomer", 99, events=fresh(("newcomer", top, "view")))
    assert others["item_id"][:5].tolist() != after[after.user_id == "newcomer"].item_id[:5].tolist()
    assert_frame_equal(learned.recommend(), before)
    assert_frame_equal(learned.recommend(events=events[:0]), before, atol=1e-5)
    with pytest.raises(InputError, match="not saved"):
        learned.with_events(events).save("run")


def test_fresh_events_are_read_as_the_log_was(log, fit_log):
    dates = pd.to_datetime(log["time"], unit="s").dt.strftime("%d/%m/%Y")
    log.assign(time=dates).to_csv("log.csv", header=False, index=False)
    fit_log("log.csv", columns="user,item,behavior,time", output="run")
    Path("new.csv").write_text("new;i1;VIEW;02/03/2024\n")
    times = load("run").with_events("new.csv").fresh[0].time
    assert times.max() == pd.Timestamp("2024-03-02").timestamp()


def test_explanations_are_the_models_own(log, learned):
    lists = learned.recommend(["u1", "u2", "stranger"], explain=True)
    assert_frame_equal(lists.iloc[:, :5], learned.recommend(["u1", "u2", "stranger"]))
    assert lists["because_1"][20:].isna().all() and lists["because_1"].notna().any()
    for row in lists[:20].itertuples():
        own = log[log["user"] == row.user_id]
        done = set(own["behavior"][own["item"] == row.item_id])
        assert row.own_behaviors == "+".join(b for b in ("view", "cart", "buy") if b in done)
        users, items = learned.log.users, learned.log.items
        query = Query.of(users.numbers([row.user_id]), learned.log.events, len(items))
        history, effects = learned.scorer.contributions(query, items.numbers([row.item_id]))
        effects = pd.Series(effects[0].tolist(), items[history])
        if effects.max() > 0:
            assert row.because_1 in set(own["item"])
            assert row.effect_1 == pytest.approx(effects.max(), rel=1e-3, abs=1e-6)
            assert row.effect_1 == pytest.approx(effects[row.because_1], rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("request_", [{"k": 0}, {"k": 2.5}, {"hide": "seen"}, {"explain": True}])
def test_bad_requests_are_refused(history, request_):
    with pytest.raises(InputError):
        history.recommend("u1", **request_)


def test_scores_that_are_not_finite_never_reach_a_list(log, fit_log):
    broken = fit_log(log)
    broken.scorer.rates[:] = np.nan
    with pytest.raises(InputError, match="not finite"):
        broken.recommend()


def test_ids_that_have_lost_their_leading_zeros_are_refused(log, fit_log):
    padded = fit_log(log.assign(item=log["item"].str[1:].str.zfill(4)))
    with pytest.raises(InputError, match=r"unknown ID '7', and the run knows '0007'"):
        padded.with_events([{"user": "u1", "item": 7, "behavior": "view"}])


def test_fresh_events_in_other_fields_are_not_taken_for_blank_rows(log, history):
    Path("fresh.json").write_text(f'{{"n": 2, "data": {log[:2].to_json(orient="records")}}}')
    with pytest.raises(InputError, match=r"Unknown --item column 'item'.*data\.item"):
        history.with_events("fresh.json")
