import math
from pathlib import Path

import pytest
import recbole.config
import recbole.data
import recbole.trainer
import torch
from recbole.data.interaction import Interaction
from recbole.model import general_recommender

from recbole_dcmgnn import DCMGNN, Config, InputError, MultiBehaviorDataset, run
from recbole_dcmgnn.compat import old_scipy
from recbole_dcmgnn.io.synthetic import shop_log
from recbole_dcmgnn.loading import load_run
from recbole_dcmgnn.training.building import build_model
from recbole_dcmgnn.training.registry import stock_names
from recbole_dcmgnn.training.runner import Session, prepare_split

NEEDS_FAISS = "NCL"
NEED_100_IDS = ("DGCF", "ItemKNN")
PRESETS = {"DCMGNN": "paper"}


@pytest.mark.parametrize("model", [name for name in stock_names("general") if name != NEEDS_FAISS])
def test_every_general_model_runs_and_reloads(model, write_dataset):
    settings = {"epochs": 1, "metrics": "Recall,MRR,MAP", "behaviors": "view,cart,buy"}
    log = shop_log(120, 120, 30) if model in NEED_100_IDS else shop_log(50, 45)
    name = write_dataset(log.drop(columns="time"))
    result = run(model, name, config_dict=settings, output="out")["test_result"]
    assert all(map(math.isfinite, result.values()))
    assert load_run("out").test().metrics == result


@pytest.mark.parametrize("name", ["LightGCN", "ItemKNN"])
def test_faster_forms_score_as_the_stock_ones(name):
    config = Config(name, "demo")
    train = MultiBehaviorDataset(config).build()[0]
    with old_scipy():
        ours, stock = build_model(config, train), getattr(general_recommender, name)(config, train)
    stock.load_state_dict(ours.state_dict())
    users = Interaction({"user_id": torch.arange(train.user_num)})
    scores = (model.full_sort_predict(users).flatten().float() for model in (ours, stock))
    torch.testing.assert_close(*scores)
    if name == "LightGCN":
        assert stock.norm_adj_matrix._nnz() == 2 * len(train)


@pytest.mark.parametrize("batch_size", [1, 100])
def test_pop_counts_every_purchase(write_dataset, stored_model, batch_size):
    write_dataset([(u, i, "buy") for u, i in ("ua", "va", "wa", "xb", "yb")], part="train")
    write_dataset([("u", "b", "buy")], part="test")
    settings = {"benchmark_filename": "train,test", "train_batch_size": batch_size}
    run("Pop", "own", config_dict=settings, output="out")
    saved = load_run("out")
    counts = dict(
        zip(saved.split.log.items, stored_model("out").item_cnt.flatten().tolist(), strict=True)
    )
    assert counts == {"[PAD]": 0, "a": 3, "b": 2}


def test_merged_behaviors_reach_a_single_behavior_model():
    plain, merged = (
        MultiBehaviorDataset(Config("BPR", "demo", None, {"merge_behaviors": merge})).build()
        for merge in (False, True)
    )
    assert len(plain[0]) == plain[0].graph.has(2).sum() < len(merged[0]) == len(plain[0].graph.mask)
    assert len(plain[2]) == len(merged[2])


@pytest.mark.parametrize(
    ("dataset", "settings"),
    [("demo", {"data_path": "atomic_data", "behaviors": ["view", "cart", "buy"]}), ("ml-100k", {})],
)
def test_dcmgnn_trains_with_nothing_but_stock_recbole(monkeypatch, dataset, settings):
    monkeypatch.setattr("sys.argv", ["script"])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    settings = {"epochs": 2, "embedding_size": 16, "learning_rate": 0.02, **settings}
    settings |= {
        "show_progress": False,
        "eval_batch_size": 10**6,
        "train_batch_size": 8192 if dataset == "ml-100k" else 128,
    }
    config = recbole.config.Config(model=DCMGNN, dataset=dataset, config_dict=settings)
    train, valid, test = recbole.data.data_preparation(config, recbole.data.create_dataset(config))
    trainer = recbole.trainer.Trainer(config, DCMGNN(config, train.dataset))
    trainer.fit(train, valid)
    assert trainer.evaluate(test)["recall@10"] > 3 * 10 / train.dataset.item_num


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("LDiffRec", {"n_cate": 2}),
        ("NAIS", {"pretrain_path": "weights"}),
        ("NeuMF", {"use_pretrain": True, "mf_pretrain_path": "weights"}),
        ("ConvNCF", {"train_method": "after_pretrain", "pre_model_path": "weights"}),
        ("RaCT", {"train_stage": "finetune", "pre_model_path": "weights"}),
    ],
)
def test_no_file_that_a_model_reads_can_run_code(model, settings):
    torch.save(Payload(), "weights")
    with pytest.raises(InputError, match=r"n_cate|more than weights"):
        run(model, "demo", config_dict=settings)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("model", "settings", "cause"),
    [
        ("NeuMF", {"use_pretrain": True}, "mf_pretrain_path"),
        ("NAIS", {"pretrain_path": "missing"}, "names none"),
        ("ConvNCF", {"train_method": "after_pretrain"}, "pre_model_path"),
        ("NAIS", {"pretrain_path": "others"}, "do not fit"),
        ("RaCT", {"train_stage": "finetune", "pre_model_path": "empty"}, "damaged"),
        ("BPR", {"train_neg_sample_args": None}, "trains on negatives"),
        ("NeuMF", {"train_neg_sample_args": None}, "trains on negatives"),
        ("BPR", {"train_neg_sample_args": {"dynamic": True}}, "needs candidate_num"),
    ],
)
def test_what_cannot_train_is_refused_with_its_cause(model, settings, cause):
    torch.save({"state_dict": {"other": torch.ones(1)}}, "others")
    Path("empty").touch()
    with pytest.raises(InputError, match=cause):
        run(model, "demo", config_dict=settings)


@pytest.mark.parametrize("model", ["BPR", "NeuMF", "LightGCN", "DCMGNN"])
def test_dynamic_negatives_are_harder(model):
    def loss(candidates):
        negatives = {"dynamic": True, "candidate_num": candidates}
        settings = {
            "epochs": 2,
            "embedding_size": 8,
            "learning_rate": 0.02,
            "train_neg_sample_args": negatives,
        }
        config = Config(model, "demo", None, settings | {"preset": PRESETS.get(model)})
        return sum(
            Session(config, prepare_split(config)).choose().progress.curve[-1]["losses"].values()
        )

    assert loss(8) > loss(1)
