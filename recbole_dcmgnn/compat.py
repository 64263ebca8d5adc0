"""The only file that patches RecBole 1.2.0. Each patch names the fault that it mends.

Importing it changes RecBole's own modules alone, so that they run on today's libraries and know
our models. NumPy, SciPy and torch stay as they are.
"""

import functools
import hashlib
import importlib
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import recbole.data.dataset
import recbole.data.interaction
import recbole.evaluator.metrics
import recbole.trainer.trainer
import scipy.sparse
import torch
from recbole.config import Config
from recbole.utils import ModelType

from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.host import replaced

_STOCK_DATASETS = {
    ModelType.SEQUENTIAL: recbole.data.dataset.SequentialDataset,
    ModelType.KNOWLEDGE: recbole.data.dataset.KnowledgeBasedDataset,
}
_OUR_CALLS = (
    "Call recbole_dcmgnn.run in place of run_recbole, with the same arguments, and "
    "recbole_dcmgnn.load_data_and_model on its run folder."
)
_own_checkpoints: set[bytes] = set()
_stock_model_and_dataset = Config._get_model_and_dataset


class _Amended(SimpleNamespace):
    """A library as one of RecBole's modules sees it: with a few names added or replaced."""

    def __init__(self, library: ModuleType, **names: Any) -> None:
        super().__init__(_library=library, **names)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._library, name)


def _dok_update(matrix: Any, entries: dict[tuple[int, int], float]) -> None:
    matrix._dict.update(entries)


def old_scipy() -> AbstractContextManager[None]:
    """The graph models fill their adjacency with `dok_matrix._update`, gone from SciPy."""
    return replaced(scipy.sparse.dok_matrix, "_update", _dok_update)


@contextmanager
def no_trainer_folders() -> Iterator[None]:
    """`Trainer.__init__` creates `log_tensorboard/` and `saved/` in the working directory."""
    with (
        replaced(recbole.trainer.trainer, "get_tensorboard", lambda _logger: None),
        replaced(recbole.trainer.trainer, "ensure_dir", lambda _path: None),
    ):
        yield


def _stock_compatibility(_config: Config) -> None:
    """The stock `Config` puts old names back into NumPy, and fails at `np.float_`.

    A program that builds one gets the two names that RecBole needs. Ours never comes here.
    """
    vars(np)["float"] = float
    scipy.sparse.dok_matrix._update = _dok_update


def _digest(path: str) -> bytes:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _save_checkpoint(state: Any, path: str, **options: Any) -> None:
    torch.save(state, path, **options)
    _own_checkpoints.add(_digest(path))


def _load_checkpoint(path: str, **options: Any) -> Any:
    """The stock trainer pickles its checkpoints, which torch's safe default refuses to read.

    Only what it wrote in this very process is trusted. Our trainer keeps no such checkpoint.
    """
    if _digest(path) in _own_checkpoints:
        options["weights_only"] = False
    return torch.load(path, **options)


def _dataset_for(config: Config) -> Any:
    stock = _STOCK_DATASETS.get(config["MODEL_TYPE"], recbole.data.dataset.Dataset)
    return getattr(config.model_class, "dataset_class", stock)(config)


def _model_and_dataset(config: Config, model: Any, dataset: Any) -> Any:
    """`create_dataset` gives a plugin the stock class, whose split leaks on mixed behaviors.

    It looks another one up by the model's name, which somebody else's class may bear as well.
    """
    try:
        name, model_class, dataset = _stock_model_and_dataset(config, model, dataset)
    except (ImportError, ValueError) as error:  # how `get_model` answers a name that it lacks
        error.add_note(f"For a model of recbole_dcmgnn: {_OUR_CALLS}")
        raise
    if hasattr(model_class, "dataset_class"):
        vars(recbole.data.dataset).setdefault(f"{name}Dataset", _dataset_for)
        if type(config) is Config:
            _point_to_our_calls(name)
    return name, model_class, dataset


def _point_to_our_calls(model: str) -> None:
    """`get_model` answers a name that it lacks with an error about lightgbm."""

    def refuse(name: str) -> None:
        if name != model:
            raise AttributeError(name)
        raise InputError(f"RecBole's own functions cannot find {model}. {_OUR_CALLS}")

    last_searched = f"recbole.model.exlib_recommender.{model.lower()}"
    sys.modules[last_searched] = module_from_spec(ModuleSpec(last_searched, None))
    vars(sys.modules[last_searched])["__getattr__"] = refuse


def _refuse_run_folders(stock: Any) -> None:
    """`load_data_and_model` answers a run folder with torch's "Is a directory".

    The function is changed in place, because a script has imported it by name long before.
    """
    original = FunctionType(stock.__code__, stock.__globals__)

    def checked(model_file: Any) -> Any:
        if isinstance(model_file, str | Path) and Path(model_file, "result.json").is_file():
            raise InputError(f"RecBole's own functions cannot read {model_file}. {_OUR_CALLS}")
        return original(model_file)

    stock.__code__ = (lambda model_file, load: load(model_file)).__code__
    stock.__defaults__ = (checked,)


# Importing SINE, which comes with any sequential model, turns on anomaly detection for the whole
# process. That makes every model's training several times slower.
with torch.autograd.set_detect_anomaly(torch.is_anomaly_enabled()):
    importlib.import_module("recbole.model.sequential_recommender")
Config.compatibility_settings = _stock_compatibility
Config._get_model_and_dataset = _model_and_dataset
recbole.data.interaction.np = recbole.evaluator.metrics.np = _Amended(np, float=float)
recbole.trainer.trainer.torch = _Amended(torch, save=_save_checkpoint, load=_load_checkpoint)
# The old spelling draws a warning in every epoch.
recbole.trainer.trainer.amp = _Amended(
    torch.amp, GradScaler=functools.partial(torch.amp.GradScaler, "cuda")
)
_point_to_our_calls("DCMGNN")
_point_to_our_calls("PatternRank")
if "recbole.quick_start" in sys.modules:  # importing it here would import Ray
    _refuse_run_folders(sys.modules["recbole.quick_start"].load_data_and_model)
