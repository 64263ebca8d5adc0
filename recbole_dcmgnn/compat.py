"""The only file that patches RecBole 1.2.0. Each patch names the fault that it mends.

Importing this module applies the lasting patches, so that stock RecBole code also runs.
"""

import functools
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import numpy as np
import recbole.data.dataset
import recbole.trainer.trainer
import scipy.sparse
from recbole.config import Config
from recbole.trainer import Trainer


def _restore_numpy_float(_config: Config) -> None:
    """`Config` reads `np.float_`, gone in NumPy 2. The metrics need only `np.float`."""
    vars(np)["float"] = float


def _dok_update(matrix: Any, entries: dict[tuple[int, int], float]) -> None:
    """The graph models fill their adjacency with `dok_matrix._update`, gone from SciPy."""
    matrix._dict.update(entries)


def _reading_pickles(method: Callable[..., Any]) -> Callable[..., Any]:
    """The stock trainer cannot read back its own checkpoints under torch's safe default.

    Our trainer keeps no such checkpoint and never calls the methods wrapped here.
    """

    @functools.wraps(method)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        with mock.patch.dict(os.environ, TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD="1"):
            return method(*args, **kwargs)

    return wrapped


@contextmanager
def no_trainer_folders() -> Iterator[None]:
    """`Trainer.__init__` creates `log_tensorboard/` and `saved/` in the working directory."""
    silent = mock.Mock(return_value=mock.Mock())
    with mock.patch.multiple(recbole.trainer.trainer, get_tensorboard=silent, ensure_dir=silent):
        yield


def register_dataset(model_name: str, dataset_class: type) -> None:
    """`create_dataset` gives a plugin the stock class, whose split leaks on mixed behaviors."""
    setattr(recbole.data.dataset, f"{model_name}Dataset", dataset_class)


Config.compatibility_settings = _restore_numpy_float
Trainer.evaluate = _reading_pickles(Trainer.evaluate)
Trainer.resume_checkpoint = _reading_pickles(Trainer.resume_checkpoint)
if not hasattr(scipy.sparse.dok_matrix, "_update"):
    scipy.sparse.dok_matrix._update = _dok_update
# RecBole calls deprecated torch functions in every epoch, which no user can act on.
warnings.filterwarnings("ignore", category=FutureWarning, module=r"recbole\.")
warnings.filterwarnings("ignore", category=UserWarning, module=r"recbole\.")
