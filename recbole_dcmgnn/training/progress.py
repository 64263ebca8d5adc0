"""What a training has reached, and what it hands to the next one."""

from dataclasses import dataclass, field
from typing import Any

import torch

from recbole_dcmgnn.evaluation.evaluating import Metrics

Epoch = dict[str, Any]
"""One point of the training curve: `epoch`, `seconds`, `losses` by name, and perhaps `valid`."""


@dataclass
class Progress:
    """How far training has come. `ended` is `patience`, `time` or `callback` if it ended early."""

    curve: list[Epoch] = field(default_factory=list)
    best_epoch: int = 0
    best_valid: Metrics = field(default_factory=dict)
    stale: int = 0
    train_seconds: float = 0.0
    valid_seconds: float = 0.0
    ended: str | None = None
    pretraining_cut: bool = False

    @property
    def cut_short(self) -> bool:
        """Whether `max_train_seconds` took anything away."""
        return self.ended == "time" or self.pretraining_cut


@dataclass(frozen=True)
class WarmStart:
    """The best parameters of a finished training, its optimizers' states and its patterns."""

    parameters: dict[str, torch.Tensor]
    optimizers: dict[str, Any]
    patterns: list[int]
