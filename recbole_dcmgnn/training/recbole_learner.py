"""`fit` for a model that RecBole trains."""

from typing import Any

import numpy as np
import pandas as pd
from recbole.utils import ModelType

from recbole_dcmgnn.core.sharded_graph import ShardedGraph
from recbole_dcmgnn.models.scoring import scorer_of
from recbole_dcmgnn.runs.attachments import WEIGHTS, Attachments
from recbole_dcmgnn.scorers.base import Scorer
from recbole_dcmgnn.training.runner import Session
from recbole_dcmgnn.training.state import state_bytes


class RecBoleLearner:
    """Chooses the number of epochs on validation, and trains every later model for as many."""

    def __init__(self, session: Session) -> None:
        self.session, config = session, session.config
        self.has_epochs = config["MODEL_TYPE"] != ModelType.TRADITIONAL
        epochs = config["epochs"] if self.has_epochs else 1
        self.result: dict[str, Any] = {"epochs": epochs, "device": config["device"].type}
        self.curve: list[dict[str, Any]] = []

    def can_be_tested(self) -> bool:
        split = self.session.split
        return split.has_target(split.train if self.has_epochs else split.known)

    def for_test(self) -> Scorer:
        if not self.has_epochs:
            return self._refit(self.session.split.known)
        trained = self.session.train()
        self.result, self.curve = self.result | trained.result, trained.curve
        return scorer_of(self.session.model)

    def on(self, graph: ShardedGraph) -> Scorer:
        return self._refit(graph.events.flags())

    def attachments(self, per_user: pd.DataFrame | None) -> Attachments:
        weights = state_bytes(dict(self.session.model.state_dict()))
        return Attachments.of(self.curve, per_user, {WEIGHTS: weights})

    def discard_checkpoints(self) -> None:
        self.session.discard_checkpoints()

    def _refit(self, rows: np.ndarray) -> Scorer:
        return scorer_of(self.session.refit(rows, self.result["epochs"]).model)
