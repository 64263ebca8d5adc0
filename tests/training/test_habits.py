"""Settings as RecBole's users write them."""

from pathlib import Path

import pytest
import recbole.config
import recbole.data
from recbole.utils.case_study import full_sort_topk
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from recbole_dcmgnn import DCMGNN, Config, InputError, load, load_data_and_model, run
from recbole_dcmgnn.cli.main import main
from recbole_dcmgnn.data.loading import load_split
from recbole_dcmgnn.io.synthetic import shop_log
from recbole_dcmgnn.training.registry import model_names
from recbole_dcmgnn.training.resolving import resolve_settings

FILTERS = {
    "load_col": {
        "inter": ["user_id", "item_id", "rating", "timestamp"],
        "user": ["user_id", "gender"],
    },
    "val_interval": {"rating": "[1,2);(3,inf)", "gender": ["F"]},
    "rm_dup_inter": "first",
    "user_inter_num_interval": "[10,inf)",
    "item_inter_num_interval": "[5,inf)",
}


def test_filters_keep_the_rows_that_recbole_keeps(monkeypatch):
    monkeypatch.setattr("sys.argv", ["script"])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    stock = recbole.data.create_dataset(
        recbole.config.Config("BPR", "ml-100k", None, dict(FILTERS))
    )
    expected = [stock.id2token(f, stock.inter_feat[f].to_numpy()) for f in ("user_id", "item_id")]
    log = load_split(Config("BPR", "ml-100k", None, FILTERS)).log
    pairs = set(zip(log.users[log.events.user], log.items[log.events.item], strict=True))
    assert pairs == set(zip(*expected, strict=True))
    assert (len(log.users), len(log.items)) == (stock.user_num, stock.item_num)


@pytest.mark.parametrize(("keep", "time"), [("first", 1), ("last", 3)])
def test_removing_duplicates_spares_other_behaviors(write_dataset, keep, time):
    name = write_dataset([("u", "a", "buy", 3), ("u", "a", "view", 0), ("u", "a", "buy", 1)])
    config = Config("Pop", name, None, {"behaviors": "view,buy", "rm_dup_inter": keep})
    assert sorted(load_split(config).log.events.time) == [0, time]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"load_col": {"item": ["item_id", "genre"]}}, "Unknown column 'genre'"),
        ({"val_interval": {"ratings": "[3,inf)"}}, "Unknown column 'ratings'"),
        ({"val_interval": "{rating: three}"}, "Write intervals"),
    ],
)
def test_a_filter_that_cannot_work_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        load_split(Config("Pop", "ml-100k", None, settings))


UNUSED = {"worker": 0, "state": "INFO", "enable_amp": False, "MAX_ITEM_LIST_LENGTH": 50}


@pytest.mark.parametrize("model", ["BPR", "DCMGNN", "PatternRank"])
@pytest.mark.parametrize("in_section", [False, True])
def test_all_unused_settings_draw_one_notice(model, in_section, caplog):
    given = {"save_dataset": True} | ({"models": {model: UNUSED}} if in_section else UNUSED)
    assert Config(model, "demo", None, given).settings == Config(model, "demo").settings
    assert caplog.messages == [
        f"These settings have no effect on {model}: save_dataset, {', '.join(UNUSED)}."
    ]


@pytest.mark.parametrize(
    "command",
    [
        ["train", "-m", "Pop"],
        ["leaderboard", "-m", "Pop", "--seeds=1"],
        ["study", "-m", "ItemKNN", "--vary=k=5", "--seeds=1"],
        ["study", "sparsity", "--models=Pop", "--seeds=1"],
    ],
)
def test_a_command_gives_that_notice_once(command, capsys, monkeypatch):
    monkeypatch.setattr("recbole_dcmgnn.experiments.report.Report.write", lambda *_: None)
    flags = [f"--{key}={value}" for key, value in (UNUSED | {"epochs": 7}).items()]
    assert main([*command, "-d", "demo", "--output=out", *flags]) == 0
    (notice,) = (line for line in capsys.readouterr().err.splitlines() if "no effect" in line)
    assert all(key in notice for key in (*UNUSED, "epochs"))


@pytest.mark.parametrize("model", ["DCMGNN", "SASRec", "HGIB"])
def test_a_setting_that_another_cancels_joins_that_notice(model, caplog):
    Config(model, "demo", None, {"train_neg_sample_args": {"sample_num": 1}, "worker": 0})
    assert caplog.messages == [
        f"These settings have no effect on {model}: train_neg_sample_args, worker."
    ]


def test_a_gpu_id_of_minus_one_asks_for_no_gpu():
    assert not Config("BPR", "demo", None, {"gpu_id": -1}).wants_gpu()


def test_a_models_own_setting_may_have_the_name_of_one_of_recboles(caplog):
    class Mine(DCMGNN):
        class Settings(DCMGNN.Settings):
            threshold: float = 0.5
            port: int = 0

    settings = Config(Mine, "demo", None, {"threshold": 0.9, "port": 3}).settings
    assert (settings["threshold"], settings["port"], caplog.messages) == (0.9, 3, [])


@pytest.mark.parametrize(
    ("eval_args", "cure"),
    [("{mode:uni99}", "Put a space after the colon"), ("{group_by: none}", "set holdout: time")],
)
def test_bad_eval_args_name_the_cure(eval_args, cure):
    with pytest.raises(InputError, match=cure):
        Config("BPR", "demo", None, {"eval_args": eval_args})


def test_all_refusals_come_at_once():
    settings = {"epoch": 1, "nproc": 2, "seed": -1, "topk": 0, "learning_rate": 0}
    with pytest.raises(InputError) as refusal:
        Config("BPR", "demo", None, settings)
    assert len(str(refusal.value).splitlines()) == len(settings)


@pytest.mark.parametrize("model", ["PatternRank", "Pop", "EASE"])
def test_a_model_without_epochs_says_that_it_has_none(model, caplog):
    settings = Config(model, "demo", None, {"epochs": 7, "max_train_seconds": 5}).settings
    assert caplog.messages == [
        f"These settings have no effect on {model}: epochs, max_train_seconds."
    ]
    assert settings == Config(model, "demo").settings


def test_tensorboard_gets_the_curves_on_request():
    settings = {"epochs": 3, "refit": False, "tensorboard_dir": "board"}
    result = run("BPR", "demo", None, settings, saved=False)
    (folder,) = Path("board").iterdir()
    points = EventAccumulator(str(folder)).Reload().Scalars("valid/recall@10")
    assert [point.step for point in points] == [1, 2, 3]
    assert max(point.value for point in points) == pytest.approx(result["best_valid_score"])


def test_a_resumed_run_keeps_the_settings_that_are_not_given():
    settings = {"epochs": 1, "embedding_size": 8, "seed": 3, "holdout": "last"}
    run("BPR", "demo", None, settings, output="half")
    resumed = run(config_dict={"resume": "half", "epochs": 2}, saved=False)
    assert resumed == run("BPR", "demo", None, settings | {"epochs": 2}, saved=False)


def test_recboles_own_files_of_defaults_suit_every_model(caplog):
    defaults = Path(recbole.__file__).with_name("properties")
    files = [defaults / "overall.yaml", defaults / "dataset" / "sample.yaml"]
    for model in set(model_names()) - {"BERT4Rec", "SHAN"}:  # they need their own transform
        caplog.clear()
        assert resolve_settings(model, "demo", files)["valid_metric"] == "mrr@10"
        assert len(caplog.messages) == 1


@pytest.mark.parametrize("kind", [recbole.config.Config, Config])
@pytest.mark.parametrize("name", ["demo", "ml-100k-mb"])
def test_create_dataset_gives_the_split_of_our_commands(kind, name, monkeypatch):
    monkeypatch.setattr("sys.argv", ["script"])
    for given in ({}, {"eval_args": {"split": {"RS": [7, 2, 1]}}, "holdout": "pair"}):
        dataset = recbole.data.create_dataset(kind(DCMGNN, name, None, dict(given)))
        assert dataset.split.digest == load_split(Config(DCMGNN, name, None, given)).digest


@pytest.mark.parametrize("model", ["DCMGNN", "BPR", "GRU4Rec"])
def test_full_sort_topk_gives_the_lists_of_a_run_folder(model, write_dataset):
    settings = {"epochs": 1, "behaviors": "view,cart,buy", "holdout": "last"}
    hide = "none" if model == "GRU4Rec" else "target"  # RecBole hides nothing from such a model
    run(model, write_dataset(shop_log(60, 40)), None, settings | {"hide": hide}, output="out")
    _, trained, dataset, _, _, test = load_data_and_model(model_file="out")
    users = test.dataset["user_id"].unique().numpy()
    stock = dataset.id2token("item_id", full_sort_topk(users, trained, test, 3)[1])
    ours = load("out").recommend(dataset.id2token("user_id", users), k=3)
    assert list(ours["item_id"]) == list(stock.flatten())


@pytest.mark.parametrize(
    ("eval_args", "holdout"),
    [
        ({"split": {"LS": "valid_and_test"}, "order": "TO"}, "last"),
        ({"split": {"RS": [8, 1, 1]}, "order": "RO"}, "target"),
        ({"split": {"RS": [8, 1, 1]}, "order": "TO"}, "time"),
    ],
)
def test_eval_args_beat_the_holdout_of_a_data_set_but_not_the_users(eval_args, holdout):
    config = Config("Pop", "demo", None, {"eval_args": eval_args})
    assert load_split(config).rule.holdout == holdout
    if holdout != "time":
        with pytest.raises(InputError, match="holdout: time"):
            load_split(Config("Pop", "demo", None, {"eval_args": eval_args, "holdout": "time"}))


@pytest.mark.parametrize(
    ("model", "settings", "notice"),
    [
        ("BPR", {"require_pow": True}, "has not read the setting require_pow"),
        ("LightGCN", {"require_pow": True}, ""),
        ("MultiVAE", {"train_neg_sample_args": {"sample_num": 3}}, "draws no negatives"),
        ("MultiVAE", {}, ""),
    ],
)
def test_a_setting_that_a_stock_model_ignores_is_named(model, settings, notice, caplog):
    caplog.set_level("WARNING", "recbole_dcmgnn")
    run(model, "demo", None, settings | {"epochs": 1, "refit": False}, saved=False)
    assert notice in caplog.text and len(caplog.messages) == bool(notice)
