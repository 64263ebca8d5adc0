import json
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock, call

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from recbole_dcmgnn import InputError, fit, load, run
from recbole_dcmgnn.io.synthetic import shop_log
from recbole_dcmgnn.runs import folder

OPTIONS = {name: name for name in ("user", "item", "behavior", "time")}
OPTIONS["behaviors"] = "view,cart,buy"
SMALL = {"epochs": 1, "embedding_size": 4}


def test_fitting_and_serving_import_neither_torch_nor_recbole():
    shop_log(60, 40).to_csv("log.csv")
    run("DCMGNN", "demo", config_dict=SMALL, output="graph")
    run("BPR", "demo", config_dict=SMALL, output="vectors")
    code = f"""
import sys, recbole_dcmgnn as ours
ours.fit("log.csv", output="run", **{OPTIONS})
ours.load("run").recommend(events=[dict(user="u1", item="i1", behavior="view")], explain=True)
ours.load("graph").recommend(events=[dict(user_id="u1", item_id="i1", behavior="view")])
ours.load("vectors").embeddings()
print(sorted(sys.modules.keys() & {{"torch", "recbole", "ray"}}))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_every_array_is_plain_and_checked_and_the_features_are_named():
    fit(shop_log(60, 40), output="run", **OPTIONS)
    assert '"pair.count.cart"' in Path("run/arrays.json").read_text()
    for file in sorted(
        set(Path("run").iterdir()) - {Path("run/per_user.parquet"), Path("run/report.html")}
    ):
        whole = file.read_bytes()
        assert file.suffix != ".npy" or np.load(file, allow_pickle=False).dtype != object
        file.write_bytes(whole[:-2] + bytes([whole[-2] ^ 1]) + whole[-1:])
        with pytest.raises(InputError, match=f"{file.name} is (missing, )?damaged"):
            load("run")
        file.write_bytes(whole)


def test_a_large_array_is_hashed_only_if_it_was_written_to_or_copied(monkeypatch):
    monkeypatch.setattr(folder, "_LARGE", 1000)
    fit(shop_log(60, 40), output="run", model="History", **OPTIONS)
    monkeypatch.setattr(folder, "sha256", hashed := Mock(wraps=folder.sha256))
    large = Path("run/log.events.time.npy")
    load("run")
    assert hashed.called and call(large) not in hashed.call_args_list
    shutil.copytree("run", "copy", copy_function=shutil.copyfile)
    assert_frame_equal(load("copy").recommend(), load("run").recommend())
    large.write_bytes(large.read_bytes()[:-1] + b"!")
    with pytest.raises(InputError, match=r"time\.npy is missing, damaged"):
        load("run")


def test_saving_a_loaded_run_over_itself_keeps_everything():
    run("DCMGNN", "demo", config_dict=SMALL, output="run")
    before = {file.name: file.read_bytes() for file in Path("run").iterdir()}
    (loaded := load("run")).save("run", overwrite=True)
    assert {file.name: file.read_bytes() for file in Path("run").iterdir()} == before
    lists = loaded.recommend()
    run("Pop", "demo", output="run", overwrite=True)  # the mapped files outlive their folder
    assert_frame_equal(loaded.recommend(), lists)
    loaded.save("copy")
    assert {file.name: file.read_bytes() for file in Path("copy").iterdir()} == before


def test_a_damaged_attachment_is_not_copied_as_a_sound_one():
    run("BPR", "demo", config_dict=SMALL, output="run")
    Path("run/training_state.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="training_state"):
        load("run").save("copy")
    Path("run/training_state.safetensors").unlink()
    load("run").save("copy")


def test_a_fitted_run_tests_to_its_stored_figures():
    fit(shop_log(60, 40), output="run", **OPTIONS)
    stored = json.loads(Path("run/result.json").read_text())
    assert load("run").run.test().metrics == stored["test"] and stored["test"]["recall@10"] > 0


def test_a_run_is_as_private_as_its_log():
    shop_log(60, 40).to_csv("log.csv")
    Path("log.csv").chmod(0o600)
    fit("log.csv", model="Pop", output="run", **OPTIONS)
    load("run").save("copy")
    assert not any(path.stat().st_mode & 0o077 for path in Path().rglob("*"))
