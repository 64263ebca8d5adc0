"""Every trained model on a second device: a pretended one, or with `pytest --gpu` the real one."""

import copy

import numpy as np
import pytest
import torch
from recbole.data.interaction import Interaction
from torch.testing import assert_close

from recbole_dcmgnn.data.dataset import MultiBehaviorDataset
from recbole_dcmgnn.models.base import OnePassModel
from recbole_dcmgnn.training.building import build_loader, build_model
from recbole_dcmgnn.training.config import Config
from recbole_dcmgnn.training.registry import plugin_models

TRAINED = [name for name, model in plugin_models().items() if not issubclass(model, OnePassModel)]
SMALL = {"embedding_size": 8, "pretrain_steps": 1, "n_seeds": 1, "n_negatives": 8}
CASES = [*((name, {}) for name in TRAINED), ("DCMGNN", {"preset": "paper"})]
every_case = pytest.mark.parametrize(("name", "settings"), CASES, ids=str)


@pytest.fixture
def setup(write_dataset):
    """`setup(name, **settings)` is a config for the CPU, and a small training part."""
    rng, rows = np.random.default_rng(0), []
    for user in range(20):
        for behavior, count in {"view": 8, "cart": 4, "buy": 4}.items():
            rows += [(f"u{user}", f"i{n}", behavior) for n in rng.permutation(16)[:count]]

    def build(name, **settings):
        fields = plugin_models()[name].Settings.model_fields
        given = {key: value for key, value in SMALL.items() if key in fields} | settings
        given |= {"behaviors": "view,cart,buy", "use_gpu": False, "train_batch_size": 100}
        config = Config(name, write_dataset(rows), config_dict=given)
        dataset = MultiBehaviorDataset(config)
        return config, dataset.training(dataset.split.train)

    return build


def scores_of(model):
    users = torch.arange(model.n_users, device=model.device)
    return model.eval().full_sort_predict(Interaction({model.USER_ID: users}))


def train_a_step(model, loader):
    optimizer = torch.optim.SGD(model.parameters(), 1e-5)
    model.train().pretrain(lambda: True)
    model.before_epoch(0, optimizer)
    loss = sum(model.calculate_loss(next(iter(loader)).to(model.device)))
    loss.backward()
    optimizer.step()
    return loss


@every_case
def test_a_model_moves_with_its_graphs_and_scores_alike(setup, gpu, name, settings):
    config, part = setup(name, **settings)
    model, loader = build_model(config, part), build_loader(config, part)
    expected = scores_of(model)
    found = scores_of(model.to(gpu))
    assert model.device == found.device == gpu
    assert_close(found.cpu(), expected, atol=1e-4, rtol=1e-3)
    assert train_a_step(model, loader).device == gpu
    assert scores_of(model.cpu()).isfinite().all() and model.device.type == "cpu"


@every_case
def test_a_model_is_built_and_trained_on_the_configured_device(setup, gpu, name, settings):
    config, part = setup(name, **settings)
    loader, there = build_loader(config, part), copy.copy(config)
    there.final_config_dict = config.final_config_dict | {"device": gpu}
    model = config.model_class(there, part).to(gpu)
    loss = train_a_step(model, loader)
    assert loss.device == scores_of(model).device == gpu and loss.isfinite()


@pytest.mark.parametrize(
    "fault",
    [
        lambda there: there + torch.ones(3),
        lambda there: torch.ones(3)[there.long()],
        lambda there: (2 * there).numpy(),
        lambda there: torch.cat([there.to("cpu"), there.new_ones(3)]),
    ],
)
def test_the_second_device_refuses_to_mix(gpu, fault):
    with pytest.raises((AssertionError, RuntimeError, TypeError), match=r"(?i)device|GPU"):
        fault(torch.ones(3).to(gpu))
