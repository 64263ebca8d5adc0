"""Section 4.3.2: the relation chain-aware encoder, equations 17 to 19."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class ChainAwareEncoder(nn.Module):
    """Gives each example of the chain and contrast losses a weight.

    As written, a LeakyReLU weight times a positive loss falls without bound. So the features are
    detached, and the weights are squeezed into (0.5, 1.5) and then scaled to mean 1.
    """

    def __init__(self, width: int, scale: float) -> None:
        super().__init__()
        self.scale = scale
        self.for_chains = nn.Linear(3 * width, 1)
        self.for_relations = nn.Linear(2 * width, 1)

    def chain_weights(self, contrast: Tensor, chain: Tensor, final: Tensor) -> Tensor:
        """Equation 17. Per example: its chain's contrast loss, and its user's two embeddings."""
        repeated = (contrast * self.scale).unsqueeze(1).expand_as(chain)
        return _bounded(self.for_chains, torch.cat([repeated, chain, final], dim=1))

    def relation_weights(self, contrast: Tensor, relation: Tensor, final: Tensor) -> Tensor:
        """Equation 18. Per example: its relation's contrast loss, and its user's two embeddings."""
        knowledge = contrast.unsqueeze(1) * torch.cat([relation, final], dim=1)
        return _bounded(self.for_relations, knowledge)


def _bounded(projection: nn.Linear, knowledge: Tensor) -> Tensor:
    """Equation 19, then the bound."""
    weights = 0.5 + F.leaky_relu(projection(knowledge.detach())).sigmoid().squeeze(1)
    return weights / weights.mean()
