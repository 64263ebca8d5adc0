import json
from pathlib import Path

import pandas as pd
import pytest

from recbole_dcmgnn import run
from recbole_dcmgnn.cli.main import main
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.experiments import study

QUICK = {"epochs": 1, "embedding_size": 8, "refit": False, "train_batch_size": 512}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder in which all five studies have run."""
    home = tmp_path_factory.mktemp("studies")
    (home / "quick.yaml").write_text(json.dumps(QUICK))
    names = ["ablation", "dimension", "layers", "order", "sparsity"]
    paths = {"output": home, "data_path": home / "data", "config_files": home / "quick.yaml"}
    flags = [f"--{key}={path}" for key, path in paths.items()]
    assert main(["study", *names, "--dataset=demo", "--seeds=1", *flags]) == 0
    return home


@pytest.mark.parametrize(
    ("name", "rows", "label", "change"),
    [
        ("ablation", 7, "w/o R", {"ablation": "R"}),
        ("dimension", 6, "d = 32", {"embedding_size": 32}),
        ("layers", 4, "L = 4", {"n_layers": 4}),
        ("order", 6, "buy > cart > view", {"chain_order": "buy,cart,view"}),
    ],
)
def test_a_row_is_the_run_with_that_one_change(home, name, rows, label, change):
    table = pd.read_csv(home / f"{name}.csv").set_index("model")
    alone = run("DCMGNN", "demo", None, QUICK | change, saved=False)["test_result"]
    assert len(table) == rows and set(table["status"]) == {"ok"}
    assert table.loc[label, list(alone)].to_dict() == pytest.approx(alone)
    tests = pd.read_csv(home / f"{name}_tests.csv")
    assert len(tests) == 2 * (rows - 1) and tests["against"].nunique() == 1


def test_the_unchanged_model_runs_once_for_all_five(home):
    assert len(list(home.glob("cells/DCMGNN-*"))) == 1 + 6 + 5 + 3 + 5


def test_sparsity_groups_against_a_plain_loop(home):
    (file,) = home.glob("cells/History-*/per_user.parquet")
    users = pd.read_parquet(file)
    table = pd.read_csv(home / "sparsity.csv").query("model == 'History'")
    bounds = [(0, 4), (4, 5), (5, 6), (6, 7), (7, 10), (10, 10**9)]
    for (low, high), (_, line) in zip(bounds, table.iterrows(), strict=True):
        pairs = zip(users["n_targets"], users["ndcg@10"], strict=True)
        inside = [score for count, score in pairs if low <= count < high]
        assert line["users"] == len(inside)
        assert line["ndcg@10"] == pytest.approx(sum(inside) / len(inside))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        (None, {"vary": "holdout=last,time"}, "must share"),
        (None, {"vary": "epochs=1,2", "model": "Pop"}, "Pop does not have"),
        (None, {"vary": "n_layers=1,many"}, "Bad value 'many'"),
        (None, {"vary": "learning_rat=1"}, "Is learning_rate meant"),
        (None, {}, "Name one study"),
        ("depth", {}, "Unknown study"),
        ("ablation", {"model": "BPR"}, "BPR does not have"),
        ("layers", {"models": "BPR"}, "--model"),
        ("order", {"config_dict": {"behaviors": "buy"}}, "two to four"),
    ],
)
def test_mistakes(name, options, message):
    with pytest.raises(InputError, match=message):
        study(name, "demo", output="out", **options)
    assert not Path("out/index.html").exists()


def test_any_setting_is_tested_against_its_current_value(no_drawing):
    flags = ["-m", "BPR", "-d", "demo", "--seeds=1", "--epochs=2", "--learning_rate=0.05"]
    negatives = "--vary=train_neg_sample_args={sample_num: 2, alpha: 1}"
    assert main(["study", "--vary=learning_rate=0.1,1e-3", negatives, *flags, "--output=out"]) == 0
    table = pd.read_csv("out/vary_learning_rate.csv").set_index("model")
    assert list(table.index) == [f"learning_rate = {rate}" for rate in (0.001, 0.05, 0.1)]
    alone = run("BPR", "demo", None, {"epochs": 2, "learning_rate": 0.1}, saved=False)
    assert table["ndcg@10"].iloc[-1] == pytest.approx(alone["test_result"]["ndcg@10"])
    assert set(pd.read_csv("out/vary_learning_rate_tests.csv")["against"]) == {table.index[1]}
    assert len(pd.read_csv("out/vary_train_neg_sample_args.csv")) == 2
