"""A program that calls the library finds its process as it left it."""

import subprocess
import sys
from pathlib import Path

import pytest
import recbole.config
import recbole.data
import recbole.trainer
import torch
from recbole.model.general_recommender import BPR
from recbole.utils import get_model
from recbole.utils.case_study import full_sort_topk

from recbole_dcmgnn import DCMGNN, InputError
from recbole_dcmgnn.io.builtin import make_if_missing
from recbole_dcmgnn.models.baselines import mbgcn

PROGRAM = """
import logging, os, random, warnings
import numpy as np, scipy.sparse, sklearn.metrics, torch, yaml

def state():
    return {
        "environment": {k: v for k, v in os.environ.items() if k != "TORCHINDUCTOR_CACHE_DIR"},
        "generators": (random.getstate(), np.random.get_state()[2], torch.get_rng_state().tolist()),
        "threads": torch.get_num_threads(),
        "anomaly detection": torch.is_anomaly_enabled(),
        "filters": [f for f in warnings.filters if "recbole" in str(f)],
        "libraries": ("float" in vars(np), hasattr(scipy.sparse.dok_matrix, "_update"), torch.load),
        "yaml": yaml.load("1e-3", yaml.FullLoader),
        "logging": list(logging.root.handlers),
    }

before = state()
import recbole_dcmgnn as ours
from recbole_dcmgnn.io.synthetic import shop_log
for model in ("DCMGNN", "NGCF"):
    result = ours.run(model, "demo", None, {"epochs": 1, "embedding_size": 8, "gpu_id": 0})
    ours.load(result["output"]).recommend()
ours.Config("SASRec", "demo")
shop_log(60, 40).to_csv("log.csv")
ours.fit("log.csv", user="user", item="item", behavior="behavior", behaviors="view,cart,buy")
print([name for name, value in state().items() if value != before[name]])
"""


def test_the_library_changes_nothing_in_its_host():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], text=True) == "[]\n"


@pytest.fixture
def stock_config(monkeypatch):
    monkeypatch.setattr("sys.argv", ["script"])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    make_if_missing(Path("atomic_data/demo"))
    settings = {"data_path": "atomic_data", "behaviors": ["view", "cart", "buy"], "epochs": 1}
    settings |= {"embedding_size": 8, "show_progress": False, "eval_batch_size": 10**6}
    return lambda model: recbole.config.Config(model, "demo", config_dict=dict(settings))


def test_stock_recbole_gives_our_data_set_to_our_classes_alone(stock_config):
    class MBGCN(BPR):
        pass

    configs = stock_config(mbgcn.MBGCN), stock_config(MBGCN)
    kinds = [type(recbole.data.create_dataset(config)).__name__ for config in configs]
    assert kinds == ["MultiBehaviorDataset", "Dataset"]


def test_the_stock_trainer_unpickles_only_what_it_has_just_written(stock_config):
    class Payload:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    config = stock_config(DCMGNN)
    train, valid, test = recbole.data.data_preparation(config, recbole.data.create_dataset(config))
    trainer = recbole.trainer.Trainer(config, model := DCMGNN(config, train.dataset))
    trainer.fit(train, valid)
    assert trainer.evaluate(test)["recall@10"] > 0
    assert full_sort_topk(test.uid_list[:2].numpy(), model, test, 5)[1].shape == (2, 5)
    torch.save(Payload(), trainer.saved_model_file)
    with pytest.raises(Exception, match="Weights only load failed"):
        trainer.evaluate(test)
    assert not Path("ran").exists()


def test_recboles_own_lookup_names_the_call_to_use(stock_config):
    for name in ("DCMGNN", "PatternRank", stock_config(mbgcn.MBGCN)["model"]):
        with pytest.raises(InputError, match=r"recbole_dcmgnn\.run"):
            get_model(name)
    with pytest.raises(Exception, match=r"recbole_dcmgnn\.run"):
        stock_config("MuLe")


QUICK_START = """
from recbole.quick_start import load_data_and_model
import recbole_dcmgnn

for path in (recbole_dcmgnn.run("Pop", "demo")["output"], "missing.pth"):
    try:
        load_data_and_model(model_file=path)
    except Exception as error:
        print(type(error).__name__, "recbole_dcmgnn.load_data_and_model" in str(error))
"""


def test_recboles_own_loading_names_the_call_to_use():
    said = subprocess.check_output([sys.executable, "-c", QUICK_START], text=True)
    assert said == "InputError True\nFileNotFoundError False\n"
