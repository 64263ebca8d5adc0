"""Training as a user meets it: with a progress bar, and picked up again after an interruption."""

import hashlib
import logging
import time
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from recbole.utils import ModelType
from safetensors import SafetensorError
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from recbole_dcmgnn import __version__
from recbole_dcmgnn.evaluation.task import Task
from recbole_dcmgnn.training.config import Config
from recbole_dcmgnn.training.progress import Epoch
from recbole_dcmgnn.training.state import load_state, save_state
from recbole_dcmgnn.training.trainer import Trainer

logger = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 20.0
OnEpoch = Callable[[Epoch], bool | None]


def checkpoint_path(config: Config, data_digest: str, stage: str) -> Path:
    """Named after all that decides the result, so that only the very same run can find it."""
    key = "|".join([config.fingerprint(), data_digest, stage, __version__])
    name = hashlib.sha256(key.encode()).hexdigest()[:24]
    return Path(config["checkpoint_dir"], "checkpoints", f"{name}.safetensors")


def train(
    trainer: Trainer, task: Task | None, checkpoint: Path | None, on_epoch: OnEpoch | None = None
) -> None:
    """Run the trainer. With `checkpoint`, start from that file if it exists, and keep it fresh."""
    config, saved_at = trainer.config, time.monotonic()
    if checkpoint:
        _resume(trainer, checkpoint)
    shown = config["show_progress"] and config["MODEL_TYPE"] != ModelType.TRADITIONAL
    bar = tqdm(
        total=trainer.epochs,
        initial=len(trainer.progress.curve),
        desc=config.settings["model"],
        unit="epoch",
        disable=None if shown else True,  # None: only on a terminal
        leave=False,
    )

    def after(epoch: Epoch) -> bool | None:
        nonlocal saved_at
        if shown:
            with tqdm.external_write_mode():
                logger.info(_describe(epoch, config["valid_metric"]))
        bar.update()
        for name, value in _scalars(epoch).items() if board else ():
            board.add_scalar(name, value, epoch["epoch"])
        if checkpoint and time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
            save_state(checkpoint, trainer.state())
            saved_at = time.monotonic()
        return on_epoch(epoch) if on_epoch else None

    with bar, _tensorboard(config, validated=bool(task)) as board:
        trainer.run(task, after)


def _tensorboard(config: Config, *, validated: bool) -> AbstractContextManager[Any]:
    """A writer whose folder is this run's alone, if `tensorboard_dir` asks for one."""
    if not config["tensorboard_dir"]:
        return nullcontext()
    name = f"{config.file_name}-seed{config['seed']}-{time.strftime('%Y%m%d-%H%M%S')}"
    name += f"-{uuid.uuid4().hex[:4]}{'' if validated else '-refit'}"
    return SummaryWriter(Path(config["tensorboard_dir"], name))


def _scalars(epoch: Epoch) -> dict[str, float]:
    parts = {"loss": epoch["losses"], "valid": epoch.get("valid", {})}
    return {f"{part}/{name}": x for part, values in parts.items() for name, x in values.items()}


def _resume(trainer: Trainer, checkpoint: Path) -> None:
    try:
        state = load_state(checkpoint)
    except FileNotFoundError:
        return
    except SafetensorError:
        logger.warning("%s is damaged, so training starts anew.", checkpoint)
        return
    trainer.restore(state)
    logger.info("Resuming after epoch %d, from %s.", len(trainer.progress.curve), checkpoint)


def _describe(epoch: Epoch, metric: str) -> str:
    losses = "  ".join(f"{name} {value:.4f}" for name, value in epoch["losses"].items())
    valid = f"  valid {metric} {epoch['valid'][metric]:.4f}" if "valid" in epoch else ""
    return f"epoch {epoch['epoch']:>3}  {epoch['seconds']:6.1f} s  {losses}{valid}"
