"""What `fit` needs of a model, whether it is fitted directly or by RecBole's trainer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import pandas as pd

from recbole_dcmgnn.core.sharded_graph import ShardedGraph
from recbole_dcmgnn.core.splits import Rule
from recbole_dcmgnn.runs.attachments import Attachments
from recbole_dcmgnn.scorers.base import Scorer
from recbole_dcmgnn.scorers.fitters import Fitter


class Learner(Protocol):
    result: dict[str, Any]
    """What learning has found out so far, for the run's result."""

    def can_be_tested(self) -> bool:
        """Whether the hold-out leaves a target event to learn from."""

    def for_test(self) -> Scorer:
        """Learn without the test events, choosing on validation what there is to choose."""

    def on(self, graph: ShardedGraph) -> Scorer:
        """Learn from these events, with the choices made so far."""

    def attachments(self, per_user: pd.DataFrame | None) -> Attachments:
        """The further files of the run whose scorer was learned last."""

    def discard_checkpoints(self) -> None: ...


@dataclass
class DirectLearner:
    """For a model without epochs, which needs no validation."""

    fitter: Fitter
    settings: Mapping[str, Any]
    rule: Rule
    known: ShardedGraph
    result: dict[str, Any] = field(default_factory=lambda: {"epochs": 1, "device": "cpu"})
    tested: Scorer | None = None

    def can_be_tested(self) -> bool:
        return len(self.known.purchases) > 0

    def for_test(self) -> Scorer:
        scorer = self.on(self.known)
        if self.rule.holdout != "time":  # otherwise the later events have more to teach
            self.tested = scorer
        return scorer

    def on(self, graph: ShardedGraph) -> Scorer:
        arguments = graph, self.rule, self.settings
        return (
            self.fitter.refresh(self.tested, *arguments) if self.tested else self.fitter(*arguments)
        )

    def attachments(self, per_user: pd.DataFrame | None) -> Attachments:
        return Attachments.of([], per_user, {})

    def discard_checkpoints(self) -> None:
        """It writes none."""
