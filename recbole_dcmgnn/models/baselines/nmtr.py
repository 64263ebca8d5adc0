"""NMTR: one prediction per behavior, each built on the one before it in the funnel."""

from collections.abc import Iterable

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from recbole.data.interaction import Interaction
from torch import Tensor, nn

from recbole_dcmgnn.models.base import Losses
from recbole_dcmgnn.models.baselines.loaders import BEHAVIOR, EventLoader
from recbole_dcmgnn.models.baselines.parts import Baseline, average, first_is_positive, squares
from recbole_dcmgnn.models.baselines.settings import SelfSamplingSettings
from recbole_dcmgnn.nn.losses import take
from recbole_dcmgnn.nn.propagation import total


class NMTRSettings(SelfSamplingSettings):
    reg_weight: NonNegativeFloat = 1e-4
    """The weight of the L2 penalty."""
    n_negatives: PositiveInt = 4
    """The sampled items for each pair."""
    target_weight: PositiveFloat = 1.0
    """The weight of the target's loss, relative to that of each other behavior."""


class NMTR(Baseline):
    """`z_b = sigmoid(z_(b-1)) + h_b . (E_u * E_i) + c_bi`, and the score is `z_t`.

    All behaviors train together, each by cross-entropy on its own pairs.
    """

    name = "NMTR"
    citation = "Gao et al., Neural Multi-Task Recommendation from Multi-Behavior Data, ICDE 2019"
    departures = "The GMF form, built from a summary of the paper, with defaults of our choice."
    Settings = NMTRSettings
    Loader = EventLoader
    search_space = {
        "learning_rate": {"loguniform": [3e-4, 1e-2]},
        "reg_weight": {"loguniform": [1e-6, 1e-2]},
        "target_weight": {"loguniform": [0.1, 4]},
    }

    def build(self) -> None:
        self.pairs = self.samplers()
        self.outputs = nn.Parameter(torch.ones(len(self.funnel), self.width))
        self.biases = nn.Parameter(torch.zeros(self.n_items, len(self.funnel)))

    @staticmethod
    def cascade(own_terms: Iterable[Tensor]) -> list[Tensor]:
        """Each stage's logit `z_b`, from each stage's own term."""
        logits: list[Tensor] = []
        for term in own_terms:
            logits.append(term + logits[-1].sigmoid() if logits else term)
        return logits

    def logits(self, users: Tensor, items: Tensor, numbers: Tensor) -> list[Tensor]:
        """Each stage's logits, from the rows of users and items and the items' numbers."""
        own_terms = (users * items) @ self.outputs.T + take(self.biases, numbers)
        return self.cascade(own_terms.unbind(-1))

    def scores(self, users: Tensor) -> Tensor:
        of_users, of_items = self.sides(self.table.detach())
        stages = zip(self.outputs.detach(), self.biases.detach().T, strict=True)
        return self.cascade(torch.addmm(c, of_users[users] * h, of_items.T) for h, c in stages)[-1]

    @torch.no_grad()
    def predict(self, interaction: Interaction) -> Tensor:
        (of_users, of_items), items = self.sides(self.table), interaction[self.ITEM_ID]
        return self.logits(of_users[interaction[self.USER_ID]], of_items[items], items)[-1]

    def losses(self, batch: Interaction) -> Losses:
        settings, batch = self.settings, batch.cpu()  # where its negatives are drawn
        stages = [
            self.with_negatives(batch[batch[BEHAVIOR] == b], self.pairs[b], settings.n_negatives)
            for b in self.funnel
        ]
        nodes, sizes = torch.cat(stages, dim=1), [stage.shape[1] for stage in stages]
        rows = take(self.table, nodes)
        users, items = rows.split([1, len(rows) - 1])
        logits = self.logits(users, items, nodes[1:] - self.n_users)
        weights = np.array([1.0] * len(self.graph.auxiliary) + [settings.target_weight])
        ranking = total(
            average(first_is_positive(logits[stage].split(sizes, dim=1)[stage])) * weight
            for stage, weight in enumerate(weights / weights.sum())
        )
        return {"ranking": ranking, "penalty": settings.reg_weight * squares([rows]) / len(batch)}
