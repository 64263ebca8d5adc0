"""What a user is told about a GPU that will not do, and a whole run on one that will."""

from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from torch.testing import assert_close

from recbole_dcmgnn import Config, InputError, MultiBehaviorDataset, load, run
from recbole_dcmgnn.errors import explain
from recbole_dcmgnn.training.device import check_device
from recbole_dcmgnn.training.runner import prepare_split
from recbole_dcmgnn.training.trainer import Trainer


@pytest.fixture
def on_a_card():
    config = Config("DCMGNN", "demo")
    split = prepare_split(config)
    config["device"] = torch.device("cuda")
    return config, split.log.graph(split.train)


def test_a_card_without_kernels_is_refused_with_a_cure(on_a_card):
    error = RuntimeError("CUDA error: no kernel image is available\nFor debugging consider ...")
    with (
        mock.patch("torch.ones", side_effect=error),
        pytest.raises(InputError, match=r"\(CUDA error: no kernel image is available\).*use_gpu"),
    ):
        check_device(*on_a_card)


def test_a_card_too_small_is_refused_before_training(on_a_card):
    with mock.patch("torch.ones"), mock.patch("torch.cuda.get_device_properties") as properties:
        properties.return_value = SimpleNamespace(total_memory=2**30)
        check_device(*on_a_card)
        properties.return_value = SimpleNamespace(total_memory=2**20)
        with pytest.raises(InputError, match="the GPU has"):
            check_device(*on_a_card)


def test_a_full_card_is_told_apart_from_full_main_memory():
    assert "GPU" in explain(torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB"))
    assert "GPU" not in explain(MemoryError())


def test_a_whole_run_on_the_real_gpu_is_near_itself_and_the_cpu(gpu, request):
    if not request.config.getoption("--gpu"):
        pytest.skip("needs --gpu")
    recalls = []
    for name, use_gpu in ("first", True), ("second", True), ("cpu", False):
        given = {"epochs": 3, "use_gpu": use_gpu}
        recalls.append(run("DCMGNN", "demo", None, given, output=name)["test_result"]["recall@10"])
        assert len(load(name).recommend(k=1))
    assert recalls[1] == pytest.approx(recalls[0], abs=0.01)
    assert recalls[2] == pytest.approx(recalls[0], abs=0.1)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("DCMGNN", {}),
        ("DCMGNN", {"preset": "paper"}),
        ("DCMGNN", {"clip_grad_norm": {"max_norm": 0.1}, "n_negatives": 64}),
        ("CRGCN", {}),
        ("LightGCN", {}),
    ],
    ids=str,
)
def test_steps_for_a_gpu_train_as_recboles_loop_does(gpu, request, name, settings):
    """Without a real GPU they run on the CPU."""
    real = request.config.getoption("--gpu")
    given = {"embedding_size": 8, "learner": "sgd", "learning_rate": 0.01, "use_gpu": real}
    exact = {} if name == "LightGCN" else {"mixed_precision": False}
    config = Config(name, "demo", None, given | exact | settings | {"train_batch_size": 300})
    split = prepare_split(config)
    part = MultiBehaviorDataset(config, split).training(split.train)
    theirs, ours = Trainer.of(config, part), Trainer.of(config, part)
    theirs.has_gpu_steps, ours.has_gpu_steps = False, True
    for epoch in range(2):
        assert ours.named_epoch(epoch) == pytest.approx(theirs.named_epoch(epoch), rel=1e-4)
    assert_close(ours.model.state_dict(), theirs.model.state_dict(), atol=1e-5, rtol=1e-3)
