"""Somebody else's model: the class that was given is the one that runs."""

import importlib.metadata
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.model.general_recommender import BPR, MultiVAE, Pop

from recbole_dcmgnn import DCMGNN, Config, InputError, load, run
from recbole_dcmgnn.cli.main import main
from recbole_dcmgnn.experiments import leaderboard, study, tune
from recbole_dcmgnn.io.synthetic import shop_log
from recbole_dcmgnn.training import registry

FOR_MANY_MACHINES = SimpleNamespace(ENABLE_RAY_CLUSTER=True)
QUICK = {"epochs": 2, "embedding_size": 8, "learning_rate": 0.05, "train_batch_size": 1024}
PLAIN = """
import torch
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.utils import InputType

from {helper} import SIGN


class Bias(GeneralRecommender):
    input_type = InputType.PAIRWISE

    def __init__(self, config, dataset):
        super().__init__(config, dataset)
        self.bias, self.scale = torch.nn.Parameter(torch.zeros(self.n_items)), config["my_scale"]

    def calculate_loss(self, batch):
        gaps = self.bias[batch[self.ITEM_ID]] - self.bias[batch[self.NEG_ITEM_ID]]
        return -(gaps / self.scale).sigmoid().log().mean()

    def predict(self, batch):
        return SIGN * self.bias[batch[self.ITEM_ID]]
"""


@pytest.fixture(autouse=True)
def helper(tmp_path, monkeypatch):
    """`own/bias.py`, and the file beside it that it imports, whose path this is."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("recbole_dcmgnn.experiments.report._pictures", lambda plot: {"svg": b""})
    name = f"helper_{abs(hash(tmp_path))}"
    Path("own").mkdir()
    Path("own/bias.py").write_text(PLAIN.format(helper=name))
    Path(f"own/{name}.py").write_text("SIGN = 1")
    return Path(f"own/{name}.py")


def recall(model, **settings):
    return run(model, "demo", None, QUICK | settings, saved=False)["test_result"]["recall@10"]


def test_a_subclass_trains_in_place_of_its_base():
    class Mine(DCMGNN):
        def losses(self, batch):
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        recall(Mine)
    inherited = Config(Mine, "tmall", None, {"preset": "paper"}).settings
    assert inherited == Config(DCMGNN, "tmall", None, {"preset": "paper"}).settings | {
        "model": "Mine"
    }


def test_a_class_with_a_known_name_does_not_pass_for_that_model():
    class MBGCN(BPR):
        pass

    config = Config(MBGCN, "demo")
    assert (config.settings["model"], config.changed(seed=1).model_class) == ("MBGCN (own)", MBGCN)
    assert recall(MBGCN) == recall("BPR")
    with pytest.raises(InputError, match="not installed"):
        Config.stored(config.settings)
    with pytest.raises(InputError, match="and not BPR"):
        Config.stored(config.settings, BPR)


def test_a_subclass_of_a_stock_model_keeps_its_way_of_training():
    class Autoencoder(MultiVAE):
        pass

    class Counter(Pop):
        pass

    assert recall(Autoencoder) == recall("MultiVAE")
    assert recall(Counter, train_batch_size=1, train_neg_sample_args=None) == recall("Pop")


def test_what_a_model_learns_outside_its_weights_is_stored_and_chosen_with_them():
    class Counter(Pop):
        pass

    class Forgetful(BPR):
        other_parameter_name = ["sign", "epochs"]
        sign, epochs = None, 0

        def calculate_loss(self, batch):
            self.epochs += 1
            self.sign = np.array([1 if self.epochs == 1 else -1], np.float32)
            return super().calculate_loss(batch)

        def full_sort_predict(self, batch):
            return super().full_sort_predict(batch) * torch.from_numpy(self.sign)

    settings = QUICK | {"epochs": 4, "train_batch_size": 10**6, "refit": False}
    for model in (Counter, Forgetful):
        result = run(model, "demo", None, settings, output="out", overwrite=True)
        assert load("out", model).run.test().metrics == result["test_result"]
    best = load("out", Forgetful).run
    assert best.scorer.model.epochs == best.result["epochs"] < 4


@pytest.mark.parametrize("spoil", [lambda t: t[:, 1:], lambda t: t.repeat(1, 2), lambda t: t.T])
def test_scores_of_another_shape_are_refused(spoil):
    class Mine(BPR):
        def full_sort_predict(self, batch):
            return spoil(super().full_sort_predict(batch).view(-1, self.n_items))

    with pytest.raises(InputError, match="a column for each item"):
        recall(Mine)


def test_a_file_travels_with_the_modules_beside_it(helper):
    helper.write_text("class Sign(int): pass\nSIGN = Sign(1)")
    parcel = Config("own/bias.py:Bias", "demo").portable()
    del sys.modules[helper.stem]
    shutil.rmtree("own")
    assert parcel.open().model_class.predict.__globals__["SIGN"] == 1


def test_a_plain_model_reads_any_setting_and_a_slip_is_named(capsys):
    command = ["train", "-m", "own/bias.py:Bias", "-d", "demo", "--epochs=1", "--my_scale=2"]
    assert main([*command, "--my_scael=3"]) == 0
    said = capsys.readouterr().err
    assert said.count("Bias has not read the setting my_scael.") == 1 and "None" not in said


def test_a_setting_that_a_plain_model_lacks_is_named_before_its_crash(caplog):
    with pytest.raises(TypeError):
        run("own/bias.py:Bias", "demo", saved=False)
    assert "Bias got None for my_scale. Give" in caplog.text


def test_a_plain_model_must_say_which_batches_it_takes():
    class Mine(GeneralRecommender):
        pass

    with pytest.raises(InputError, match="Mine needs the attribute input_type"):
        Config(Mine, "demo")


def test_the_sparsity_study_takes_a_setting_of_its_rows_alone():
    settings = {"epochs": 1, "my_scale": 1}
    options = {"models": "own/bias.py:Bias,", "seeds": 1, "config_dict": settings}
    assert study("sparsity", "demo", output="out", **options).details["runs"]["error"].isna().all()


def test_settings_never_run_code():
    Path("own/bias.py").write_text("open('ran', 'w')")
    Path("settings.yaml").write_text("model: own/bias.py:Bias")
    with pytest.raises(InputError, match="names code"):
        Config(None, "demo", ["settings.yaml"])
    with pytest.raises(InputError, match="holds no code"):
        Config.stored({"model": "own/bias.py:Bias"})
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("own/bias.py", "file.py:Class"),
        ("own/none.py:Bias", "does not exist"),
        ("own/bias.py:Bais", "Unknown class"),
        ("own.none:Bias", "no module own.none"),
        (torch.nn.Linear, "cannot be trained"),
    ],
)
def test_what_is_no_model_is_refused(model, cause):
    with pytest.raises(InputError, match=cause):
        Config(model, "demo")


def test_an_installed_model_is_known_by_its_name(monkeypatch):
    monkeypatch.syspath_prepend("own")
    entry = importlib.metadata.EntryPoint("Offered", "bias:Bias", registry.ENTRY_POINTS)
    monkeypatch.setattr(registry, "installed_models", lambda: {"Offered": entry})
    config = Config.stored(Config("offered", "demo", None, {"my_scale": 2}).settings)
    assert (config.model_class.__name__, config["my_scale"]) == ("Bias", 2)
    del sys.modules["bias"]


def test_a_leaderboard_runs_again_what_an_edit_touches(helper, caplog):
    caplog.set_level("INFO", "recbole_dcmgnn")

    def board():
        caplog.clear()
        settings = {"epochs": 2, "learning_rate": 0.05, "my_scale": 1}
        report = leaderboard(
            "demo", "own/bias.py:Bias", output="out", seeds=1, config_dict=settings
        )
        return report.table.set_index("model").loc["Bias"]

    first = board()
    helper.write_text("SIGN = 1  # a comment")
    assert board()["recall@10"] == first["recall@10"] and "0 to do" in caplog.text
    helper.write_text("SIGN = -1")
    assert board()["recall@10"] < first["recall@10"] and "1 to do" in caplog.text
    Path("own/bias.py").write_text(Path("own/bias.py").read_text().replace("self.scale)", "oops)"))
    assert "NameError" in board()["error"]
    (trace,) = Path("out/tracebacks").iterdir()
    assert 'bias.py", line' in trace.read_text()


def test_a_class_made_on_the_spot_reaches_the_workers():
    class Mine(DCMGNN):
        def losses(self, batch):
            return {"mine": sum(super().losses(batch).values())}

    study("layers", "demo", model=Mine, output="out", seeds=1, config_dict=QUICK)
    assert all('"mine"' in path.read_text() for path in Path("out/cells").glob("*/cell.json"))
    assert len(list(Path("out/cells").glob("Mine-*"))) == 4


def test_a_search_runs_it_on_ray_even_if_the_host_has_imported_ray(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray._private.ray_constants", FOR_MANY_MACHINES)
    settings, space = {"epochs": 2, "my_scale": 1}, {"my_scale": [1, "text"]}
    report = tune(
        "own/bias.py:Bias", "demo", output="out", trials=2, space=space, config_dict=settings
    )
    assert list(report.table["status"]) == ["finished", "failed"]
    (trace,) = Path("out/tracebacks").iterdir()
    assert "calculate_loss" in trace.read_text()


def test_a_run_folder_opens_only_with_a_class_that_is_given(capsys):
    shop_log(60, 40).to_csv("log.csv")
    columns = ["--user=user", "--item=item", "--epochs=1", "--my_scale=1"]
    assert main(["fit", "log.csv", "-m", "own/bias.py:Bias", *columns, "--output=out"]) == 0
    assert main(["recommend", "out"]) == 2
    assert "--model=file.py:Class" in capsys.readouterr().err
    assert main(["recommend", "out", "--model=own/bias.py:Bias", "--output=lists.csv"]) == 0
    assert len(load("out", model=registry.find("own/bias.py:Bias")).recommend(k=1)) == 60


def test_a_model_that_is_stored_as_arrays_opens_without_its_class():
    class Mine(DCMGNN):
        def embed(self):
            return -super().embed().roll(1, 0)

    result = run(Mine, "demo", None, QUICK, output="out")["test_result"]
    assert (
        load("out").run.test().metrics == result != run(DCMGNN, "demo", None, QUICK)["test_result"]
    )
