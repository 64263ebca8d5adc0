"""One run: train, choose the epoch on validation, perhaps refit, test, and save."""

import logging
import time
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from recbole.utils import ModelType

from recbole_dcmgnn.core.splits import Split
from recbole_dcmgnn.core.topk import Hiding
from recbole_dcmgnn.data.dataset import MultiBehaviorDataset
from recbole_dcmgnn.data.loading import load_split
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.evaluation.candidates import mode_of
from recbole_dcmgnn.evaluation.evaluating import check_lists_fit, evaluate
from recbole_dcmgnn.evaluation.task import Task
from recbole_dcmgnn.models.base import Model
from recbole_dcmgnn.models.scoring import scorer_of
from recbole_dcmgnn.runs import folder
from recbole_dcmgnn.runs.attachments import TRAINING_STATE, WEIGHTS, Attachments
from recbole_dcmgnn.runs.provenance import describe
from recbole_dcmgnn.runs.run import Run
from recbole_dcmgnn.training import resuming
from recbole_dcmgnn.training.checkpoints import OnEpoch, checkpoint_path, train
from recbole_dcmgnn.training.config import Config, check_dataset_exists
from recbole_dcmgnn.training.device import describe_device
from recbole_dcmgnn.training.progress import Epoch, WarmStart
from recbole_dcmgnn.training.randomness import own_random_state
from recbole_dcmgnn.training.settings import RunSettings
from recbole_dcmgnn.training.state import state_bytes
from recbole_dcmgnn.training.trainer import Trainer

logger = logging.getLogger(__name__)


def run(
    model: str | type | None = None,
    dataset: str | None = None,
    config_file_list: Iterable[str | Path] | None = None,
    config_dict: Mapping[str, Any] | None = None,
    *,
    saved: bool = True,
    output: str | Path | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Train and test one model, and write its run folder unless `saved` is false.

    Args:
        model: A model's name, its class, or `file.py:Class`. By default DCMGNN.
        dataset: A built-in data set, or a folder of atomic files in `data_path`.
        config_file_list: YAML files of settings.
        config_dict: Settings, which win over those of the files.
        saved: Whether to write the run folder, and checkpoints on the way.
        output: The run folder. By default a new one in `checkpoint_dir`.
        overwrite: Replace an earlier run folder at `output`.

    Returns:
        RecBole's keys `best_valid_score`, `valid_score_bigger`, `best_valid_result` and
        `test_result`, and also `slices`, `output`, and `evaluation`, which is `full` or, for
        sampled figures, a mode such as `uni99`.
    """
    start = time.perf_counter()
    config = Config(model, dataset, config_file_list, config_dict)
    check_dataset_exists(config)
    path = Path(output) if output else _fresh_path(config)
    if saved:
        folder.check_free(path, overwrite=overwrite)
    split = prepare_split(config)
    session = Session(config, split, resumable=saved, load_seconds=time.perf_counter() - start)
    finished = session.complete()
    if saved:
        finished.save(path, overwrite=overwrite)
        session.discard_checkpoints()
    result = finished.result
    return {
        "best_valid_score": result["valid"].get(config["valid_metric"]),
        "valid_score_bigger": config["valid_metric_bigger"],
        "best_valid_result": result["valid"],
        "test_result": result["test"],
        "slices": result["slices"],
        "evaluation": mode_of(config.settings),
        "output": str(path) if saved else None,
    }


def prepare_split(config: Config) -> Split:
    """Load and split the data set, and refuse now what could not be evaluated later."""
    check_dataset_exists(config)
    split = load_split(config)
    if config["resume"]:
        split = resuming.stored_split(Path(config["resume"]), split)
    Hiding.of(split.log, config["hide"])
    n_items = len(split.log.items) - 1
    if max(config["topk"]) > max(n_items, *RunSettings().topk):
        raise InputError(f"topk reaches {max(config['topk'])}, but there are only {n_items} items.")
    check_lists_fit(config.settings, len(split.log.events[split.test].users()))
    if not split.test.any():
        raise InputError(
            f"Nothing can be held out under holdout: {split.rule.holdout}; there are too few "
            "target events. `recbole-dcmgnn fit` trains without a test."
        )
    return split


@dataclass(frozen=True)
class Trained:
    """What training adds to a run's result, its curve, and the state from which it can go on."""

    result: dict[str, Any]
    curve: list[Epoch]
    state: bytes


@dataclass
class Session:
    """The stages of a run on a loaded split. A search stops after `choose`, and never tests."""

    config: Config
    split: Split
    resumable: bool = False
    load_seconds: float = 0.0
    model: Any = None
    """The one that the latest stage has trained."""
    _start: WarmStart | None = None
    _checkpoints: list[Path] = field(default_factory=list)

    def choose(self, on_epoch: OnEpoch | None = None) -> Trainer:
        """Train on the training rows, with early stopping on validation."""
        config, task = self.config, Task.of(self.split, "valid", self.config["hide"])
        trainer = self._trainer(self.split.train)
        if config["resume"] and config["MODEL_TYPE"] != ModelType.TRADITIONAL:
            trainer.restore(resuming.training_state(Path(config["resume"]), config))
        if not task and trainer.epochs > 1:
            logger.warning("There are no validation rows, so all %d epochs run.", trainer.epochs)
        train(trainer, task.sample(config["valid_users"]), self._checkpoint("choose"), on_epoch)
        self._start = trainer.warm_start() if config["refit_epochs"] else None
        return trainer

    def refit(self, rows: np.ndarray, epochs: int) -> Trainer:
        """Train on these rows: anew for `epochs`, or on from the last stage for `refit_epochs`."""
        trainer = self._trainer(rows)
        if self._start:
            trainer.start_from(self._start)
        trainer.epochs = self.config["refit_epochs"] if trainer.is_warm else epochs
        origin = "from the chosen weights" if trainer.is_warm else "from the start"
        if self.config["MODEL_TYPE"] != ModelType.TRADITIONAL:
            logger.info("Refitting on more rows, %s, up to epoch %d.", origin, trainer.epochs)
        train(trainer, None, self._checkpoint(f"refit {epochs} {rows.sum()}"))
        self._start = trainer.warm_start() if self._start else None
        return trainer

    def train(self, on_epoch: OnEpoch | None = None) -> Trained:
        """Choose the epoch and perhaps refit, which leaves the `model` to test."""
        config, split, start = self.config, self.split, time.perf_counter()
        trainer = self.choose(on_epoch)
        progress, state = trainer.progress, state_bytes(trainer.state())
        wanted = split.rule.holdout == "time" if config["refit"] is None else config["refit"]
        if refit := wanted and bool(split.valid.any()):
            del trainer
            trainer = self.refit(split.known, progress.best_epoch)
        elif trainer.best_weights:
            self.model.load_state_dict(trainer.best_weights)
        cut_short = progress.cut_short or trainer.progress.cut_short
        training = time.perf_counter() - start - progress.valid_seconds
        result = {
            **describe_device(self.model.device),
            "epochs": progress.best_epoch,
            "epochs_run": len(progress.curve),
            "stopped_by": "time" if cut_short else progress.ended or "epochs",
            "refit": refit,
            "valid": progress.best_valid,
            "seconds": {
                "load": self.load_seconds,
                "train": max(training, progress.train_seconds),  # more, if resumed
                "validate": progress.valid_seconds,
            },
        }
        if weights := isinstance(self.model, Model) and self.model.pattern_weights():
            result["pattern_weights"] = weights
        return Trained(result, progress.curve, state)

    def complete(self, on_epoch: OnEpoch | None = None) -> Run:
        """All stages, ending in a run that can be saved."""
        settings, split, trained = self.config.settings, self.split, self.train(on_epoch)
        start = time.perf_counter()
        with own_random_state():
            scorer, task = scorer_of(self.model), Task.of(split, "test", settings["hide"])
            test = evaluate(scorer, task, settings, detailed=True)
        result = describe(settings, split) | trained.result | test.figures()
        result["seconds"]["evaluate"] = time.perf_counter() - start
        files = {WEIGHTS: state_bytes(dict(self.model.state_dict())), TRAINING_STATE: trained.state}
        attachments = Attachments.of(trained.curve, test.by_user_id(split.log.users), files)
        return Run.of(settings, split, scorer, result, attachments)

    def discard_checkpoints(self) -> None:
        for path in self._checkpoints:
            path.unlink(missing_ok=True)

    def _trainer(self, rows: np.ndarray) -> Trainer:
        self.model = None
        dataset = MultiBehaviorDataset(self.config, self.split).training(rows)
        trainer = Trainer.of(self.config, dataset)
        self.model = trainer.model
        return trainer

    def _checkpoint(self, stage: str) -> Path | None:
        if not self.resumable:
            return None
        self._checkpoints.append(checkpoint_path(self.config, self.split.digest, stage))
        return self._checkpoints[-1]


def _fresh_path(config: Config) -> Path:
    parts = config.file_name, config["dataset"], time.strftime("%Y%m%d-%H%M%S")
    return Path(config["checkpoint_dir"], "-".join([*parts, uuid.uuid4().hex[:4]]))
