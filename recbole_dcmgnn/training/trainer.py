"""RecBole's trainer, with our evaluation, named losses, a time cap and exact resumption."""

import copy
import logging
import math
import time
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import recbole.trainer
import torch
from recbole.data.dataloader import TrainDataLoader
from recbole.utils import ModelType, get_trainer

from recbole_dcmgnn import compat
from recbole_dcmgnn.data.dataset import MultiBehaviorDataset
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.evaluation.evaluating import Metrics, evaluate
from recbole_dcmgnn.evaluation.task import Task
from recbole_dcmgnn.models.base import Model, OnePassModel
from recbole_dcmgnn.models.scoring import live_scorer, scorer_of
from recbole_dcmgnn.training.building import build_loader, new_model, random_stream, takes_steps
from recbole_dcmgnn.training.config import Config
from recbole_dcmgnn.training.device import check_device
from recbole_dcmgnn.training.gpu_steps import gpu_epoch
from recbole_dcmgnn.training.progress import Epoch, Progress, WarmStart

logger = logging.getLogger(__name__)


class Trainer(recbole.trainer.Trainer):
    """Trains one model on one part. The best weights stay in memory, and nothing is written."""

    optimizer: torch.optim.Optimizer

    def __init__(self, config: Config, model: Any, loader: Any) -> None:
        with compat.no_trainer_folders():
            super().__init__(config, model)
        self.loader, self.progress = loader, Progress()
        self.random, self.is_warm = random_stream(config), False
        self.best_weights: dict[str, torch.Tensor] = {}
        self.has_gpu_steps = type(self) is Trainer and self.device.type == "cuda"
        if config["MODEL_TYPE"] == ModelType.TRADITIONAL:
            self.epochs = 1
        if config["train_neg_sample_args"]["dynamic"] and isinstance(loader, TrainDataLoader):
            loader.get_model(model)  # of several negatives, it takes the one that scores highest

    @staticmethod
    def of(config: Config, dataset: MultiBehaviorDataset) -> "Trainer":
        """A trainer with a fresh model. A stock model keeps the epoch of its own trainer."""
        if not len(dataset) and config["MODEL_TYPE"] == ModelType.SEQUENTIAL:
            raise InputError("No user has two events to train on. Try --merge_behaviors.")
        if not len(dataset):
            raise InputError("No target event is left to train on.")
        check_device(config, dataset.graph)
        stock = get_trainer(ModelType.GENERAL, config["model"])
        kind = (
            Trainer if stock is recbole.trainer.Trainer else type("Trainer", (Trainer, stock), {})
        )
        with (stream := random_stream(config)).drawing():
            trainer = kind(config, new_model(config, dataset), build_loader(config, dataset))
        trainer.random = stream
        return trainer

    def run(self, task: Task | None, on_epoch: Callable[[Epoch], bool | None]) -> None:
        """Train until the epochs, patience or time run out, or `on_epoch` returns True.

        Without a task to validate on, the last weights count as the best. Pre-training is part of
        the first epoch, and may take half of the time.
        """
        progress, cap = self.progress, self.config["max_train_seconds"] or math.inf
        while len(progress.curve) < self.epochs and not progress.ended:
            number, start = len(progress.curve) + 1, time.perf_counter()
            if number == 1 and not self.is_warm:
                self._pretrain(deadline=start + cap / 2)
            losses = self.named_epoch(number - 1)
            progress.train_seconds += time.perf_counter() - start
            if number == 1 and (unread := self.config.unread()):
                name = self.config.settings["model"]
                logger.warning("%s has not read the setting %s.", name, ", ".join(unread))
            epoch = {"epoch": number, "seconds": progress.train_seconds, "losses": losses}
            progress.curve.append(epoch)
            if progress.train_seconds >= cap and number < self.epochs:
                progress.ended = "time"
            if not task:
                progress.best_epoch = number
            elif number % self.config["eval_step"] == 0 or number == self.epochs or progress.ended:
                epoch["valid"] = self._validate(task, number)
            if on_epoch(epoch):
                progress.ended = progress.ended or "callback"

    def _build_optimizer(self, **kwargs: Any) -> Any:
        """Our models get Adam's fused kernel, which is several times faster on a large table."""
        if not takes_steps(self.config):
            return None  # a first optimizer takes a second to import
        kind = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}.get(self.learner)
        if kind is None or not isinstance(self.model, Model):
            return super()._build_optimizer(**kwargs)
        weights = self.model.parameters()
        return kind(weights, self.learning_rate, weight_decay=self.weight_decay, fused=True)

    def _pretrain(self, deadline: float) -> None:
        def has_time() -> bool:
            if late := time.perf_counter() >= deadline:
                logger.warning("Pre-training stops early, at half of max_train_seconds.")
                self.progress.pretraining_cut = True
            return not late

        if isinstance(self.model, Model):
            with self.random.drawing():
                self.model.train().pretrain(has_time)

    def named_epoch(self, index: int) -> dict[str, float]:
        """One epoch, and the mean of each loss term over its steps."""
        with self.random.drawing():
            return self._epoch(index)

    def _epoch(self, index: int) -> dict[str, float]:
        model = self.model
        if isinstance(model, OnePassModel):
            model.fit()
            return {}
        if not takes_steps(self.config):
            return {}
        if self.config["model"] == "NCL" and index % self.config["m_step"] == 0:
            model.e_step()  # RecBole's NCL clusters its embeddings between epochs
        optimizer, stages = self.optimizer, {}
        if isinstance(model, Model):
            optimizer.zero_grad()  # or the model's own steps would add to the last one's gradients
            stages = model.train().before_epoch(index, optimizer)
        total = self._steps(index)
        self.optimizer = optimizer  # RecVAE's trainer swaps it
        totals = total if isinstance(total, tuple) else (total,)
        names = [f"loss{n}" for n in range(len(totals))] if totals[1:] else ["loss"]
        if isinstance(model, Model) and model.loss_names:
            names = list(model.loss_names)
        means = (value / len(self.loader) for value in totals)
        return stages | dict(zip(names, means, strict=True))

    def _steps(self, index: int) -> Any:
        config = self.config
        try:
            if not self.has_gpu_steps:
                return self._train_epoch(self.loader, index)
            totals = gpu_epoch(self.model, self.loader, self.optimizer, self.clip_grad_norm)
        except KeyError as error:
            drawn = config["NEG_PREFIX"] + config["ITEM_ID_FIELD"], config["LABEL_FIELD"]
            if config.settings["train_neg_sample_args"] or error.args[0] not in drawn:
                raise
            raise InputError(
                f"{config.settings['model']} trains on negatives, so train_neg_sample_args cannot "
                "be None. Leave it out."
            ) from None
        self._check_nan(totals.sum())
        return tuple(totals.tolist())

    def _validate(self, task: Task, epoch: int) -> Metrics:
        """Keep the weights if they are the best so far. A tie is no progress."""
        progress, start, name = self.progress, time.perf_counter(), self.valid_metric
        with self.random.drawing():
            fitted = isinstance(self.model, OnePassModel)  # any other ranks on its own device
            scorer = scorer_of(self.model) if fitted else live_scorer(self.model)
            metrics = evaluate(scorer, task, self.config.settings).metrics
        progress.valid_seconds += time.perf_counter() - start
        sign = 1 if self.valid_metric_bigger else -1
        if not progress.best_valid or sign * metrics[name] > sign * progress.best_valid[name]:
            progress.best_epoch, progress.best_valid, progress.stale = epoch, metrics, 0
            self.best_weights = copy.deepcopy(self.model.state_dict())
        else:
            progress.stale += 1
            if progress.stale > self.stopping_step:
                progress.ended = "patience"
        return metrics

    def _check_nan(self, loss: torch.Tensor) -> None:
        if not torch.isfinite(loss).all():
            raise InputError(
                f"The training loss is not finite ({loss.item()}) in epoch "
                f"{len(self.progress.curve) + 1}. Lower learning_rate or the loss weights."
            )

    def _optimizers(self) -> dict[str, Any]:
        """Ours, and any that a stock trainer or the model keeps as an attribute."""
        owners = {"trainer": vars(self), "model": vars(self.model)}
        kinds = torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler
        return {
            f"{owner}.{name}": value
            for owner, attributes in owners.items()
            for name, value in attributes.items()
            if isinstance(value, kinds)
        }

    def state(self) -> dict[str, Any]:
        """All that is needed to go on as if training had never stopped."""
        return {
            "progress": asdict(self.progress),
            "weights": dict(self.model.state_dict()),
            "best_weights": dict(self.best_weights),
            "optimizers": {name: each.state_dict() for name, each in self._optimizers().items()},
            "loader": self.loader.generator.get_state(),
            "random": self.random.state,
        }

    def warm_start(self) -> WarmStart:
        """What a trainer on more rows can go on from. Buffers come from the rows, so not those."""
        state, names = self.state(), dict(self.model.named_parameters())
        weights = state["best_weights"] or state["weights"]
        return WarmStart({n: weights[n] for n in names}, state["optimizers"], self._patterns())

    def start_from(self, start: WarmStart) -> None:
        """Take it over and set `is_warm`, unless the parameters have another shape or meaning."""
        ours, theirs = (
            {name: tensor.shape for name, tensor in each}
            for each in (self.model.named_parameters(), start.parameters.items())
        )
        self.is_warm = ours == theirs and self._patterns() == start.patterns
        if self.is_warm:
            self.model.load_state_dict(start.parameters, strict=False)
            for name, optimizer in self._optimizers().items():
                optimizer.load_state_dict(start.optimizers[name])

    def _patterns(self) -> list[int]:
        return self.model.graph.patterns.tolist() if isinstance(self.model, Model) else []

    def restore(self, state: dict[str, Any]) -> None:
        self.progress, self.best_weights = Progress(**state["progress"]), state["best_weights"]
        self.model.load_state_dict(state["weights"])
        for name, optimizer in self._optimizers().items():
            optimizer.load_state_dict(state["optimizers"][name])
        self.loader.generator.set_state(state["loader"])
        self.random.state = state["random"]
