"""DCMGNN as a RecBole model."""

import numpy as np
import torch
from recbole.config import Config
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_dcmgnn.data.dataset import MultiBehaviorDataset
from recbole_dcmgnn.models.base import EmbeddingModel, Losses
from recbole_dcmgnn.models.dcmgnn.network import Network
from recbole_dcmgnn.models.dcmgnn.objective import Batch, Objective
from recbole_dcmgnn.models.dcmgnn.settings import PAPER, SEARCH_SPACE, DCMGNNSettings


class DCMGNN(EmbeddingModel):
    """Dual-Channel Multiplex Graph Neural Network.

    `Network` holds equations 1 to 15 and `Objective` equations 16 to 24.
    """

    name = "DCMGNN"
    citation = "Dual-Channel Multiplex Graph Neural Networks for Recommendation"
    departures = "Our own training recipe; `preset: paper` trains as the paper says."
    Settings = DCMGNNSettings
    presets = {"paper": PAPER}
    search_space = SEARCH_SPACE

    def __init__(self, config: Config, dataset: MultiBehaviorDataset) -> None:
        super().__init__(config, dataset)
        self.network = Network(self.graph, self.settings, self.device)
        self.objective = Objective(self.graph, self.settings, self.device)

    def losses(self, batch: Interaction) -> Losses:
        negatives = batch[self.NEG_ITEM_ID] + self.n_users if self.settings.loss == "bpr" else None
        pairs = Batch(batch[self.USER_ID], batch[self.ITEM_ID] + self.n_users, negatives)
        return self.objective(self.network, pairs)

    def embed(self) -> Tensor:
        """The final embedding, and a column that adds `popularity_weight * log(1 + target count)`.

        A user without events has nothing but noise to show, and is ranked by popularity alone.
        """
        final = self.network().final
        active = self.graph.degrees(self.graph.has())[: self.n_users] > 0
        of_users = np.where(active, self.settings.popularity_weight, 1)
        column = np.concatenate([of_users, np.log1p(self.graph.popularity())])
        final[np.flatnonzero(~active)] = 0
        return torch.cat([final, torch.as_tensor(column).to(final).unsqueeze(1)], dim=1)

    def pattern_weights(self) -> dict[str, float]:
        """The learned weight of each pattern in the local aggregation."""
        encoder = self.network.patterns
        if encoder is None:
            return {}
        names = map(self.graph.pattern_name, encoder.patterns.tolist())
        return dict(zip(names, encoder.weights(encoder.local_logits).tolist(), strict=False))
