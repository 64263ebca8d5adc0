"""The model, the loader and the random numbers that a config stands for."""

import copy
import logging
from typing import Any

from recbole.data import get_dataloader
from recbole.data.dataloader import UserDataLoader
from recbole.data.transform import construct_transform
from recbole.sampler import Sampler
from recbole.utils import ModelType

from recbole_dcmgnn import compat
from recbole_dcmgnn.core.settings import NegativeSampling
from recbole_dcmgnn.data.dataset import MultiBehaviorDataset
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.models.base import Model
from recbole_dcmgnn.models.baselines.loaders import scaled_batch_size
from recbole_dcmgnn.training import registry
from recbole_dcmgnn.training.config import Config
from recbole_dcmgnn.training.other_parameters import keep_other_parameters
from recbole_dcmgnn.training.pretrained import reading_pretrained
from recbole_dcmgnn.training.randomness import RandomStream

logger = logging.getLogger(__name__)


def random_stream(config: Config) -> RandomStream:
    """The random numbers that the settings' seed gives, from their start."""
    return RandomStream(config["seed"], config["device"], reproducible=config["reproducibility"])


def build_model(config: Config, dataset: MultiBehaviorDataset) -> Any:
    """A fresh model. The same settings and data give the same one."""
    with random_stream(config).drawing():
        return new_model(config, dataset)


def new_model(config: Config, dataset: MultiBehaviorDataset) -> Any:
    """A fresh model, from the random numbers as they stand."""
    transform = construct_transform(config)  # which tells the model the names of its columns
    try:
        with (
            compat.old_scipy(),
            reading_pretrained(config["model"], config.settings),
            config.noting_unset(),
        ):
            model = config.model_class(config, dataset).to(config["device"])
    except ModuleNotFoundError as error:
        raise InputError(f"{config['model']} needs the package {error.name}. Install it.") from None
    if registry.is_foreign(config.choice):
        keep_other_parameters(model)
    if config["MODEL_TYPE"] == ModelType.SEQUENTIAL:
        when_scoring = transform if config["transform"] == "inverse_itemseq" else None
        model.sequence_reading = dataset.sequence_behaviors, dataset.user_num, when_scoring
    return model


def build_loader(config: Config, dataset: MultiBehaviorDataset) -> Any:
    """RecBole's training loader. Its sampler knows the training pairs and no others."""
    negatives, sampler = config["train_neg_sample_args"], None
    if takes_steps(config) and negatives["distribution"] != "none":
        try:
            sampler = Sampler("train", dataset, negatives["distribution"], negatives["alpha"])
        except ValueError:
            raise InputError(
                f"A user has every item, so {config['model']} has no negatives to train on."
            ) from None
        sampler = sampler.set_phase("train")
    config, asked = copy.deepcopy(config), config.settings.get("train_neg_sample_args")
    config["train_batch_size"] = config["train_batch_size"] or scaled_batch_size(config, dataset)
    if sampler is None:
        config["train_neg_sample_args"].update(
            distribution="none", sample_num="none", dynamic=False
        )
    loader = config.traits.Loader or get_dataloader(config, "train")
    if loader is UserDataLoader and asked not in (None, dict(NegativeSampling())):
        logger.warning("%s draws no negatives, so it does not use their settings.", config["model"])
    return loader(config, dataset, sampler, shuffle=config["shuffle"])


def takes_steps(config: Config) -> bool:
    """Somebody else's model without epochs may count batches, as RecBole's Pop does."""
    counts = registry.is_foreign(config.choice) and not issubclass(config.model_class, Model)
    return counts or config["MODEL_TYPE"] != ModelType.TRADITIONAL
