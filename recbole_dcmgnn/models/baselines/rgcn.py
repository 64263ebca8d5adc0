"""R-GCN: a graph convolution with one matrix per relation."""

from pydantic import NonNegativeInt, PositiveInt
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_dcmgnn.graph.losses import take
from recbole_dcmgnn.graph.multiplex import bipartite, normalize
from recbole_dcmgnn.graph.propagation import dropout, total
from recbole_dcmgnn.models.base import Losses
from recbole_dcmgnn.models.baselines.parts import (
    Baseline,
    PairSettings,
    squares,
    triple_bpr,
    xavier,
)
from recbole_dcmgnn.models.settings import Probability


class RGCNSettings(PairSettings):
    n_layers: PositiveInt = 2
    dropout: Probability = 0.1
    stopping_step: NonNegativeInt = 30


class RGCN(Baseline):
    """A layer is `X <- X W_0 + sum_b M_b X W_b`, with a ReLU between layers. `F` is the last.

    `M_b` averages a node's neighbors under `b`. Each behavior is two relations, one per direction.
    """

    name = "RGCN"
    citation = (
        "Schlichtkrull et al., Modeling Relational Data with Graph Convolutional Networks, "
        "ESWC 2018"
    )
    departures = "Adapted to ranking: a dot product and BPR, with defaults of our choice."
    Settings = RGCNSettings
    search_space = {
        "learning_rate": {"loguniform": [3e-4, 1e-2]},
        "reg_weight": {"loguniform": [1e-5, 1e-1]},
        "dropout": {"uniform": [0, 0.5]},
        "n_layers": {"choice": [1, 2]},
    }

    def build(self) -> None:
        depth, width = self.settings.n_layers, self.width
        links = (bipartite(self.graph.matrix(b)) for b in self.behaviors)
        self.means = [self.operator(normalize(each, rows=1, columns=0)) for each in links]
        self.own_maps = xavier(depth, width, width)
        self.relation_maps = xavier(depth, len(self.behaviors), 2, width, width)

    def embed(self) -> Tensor:
        layer = self.table
        for depth, (own, maps) in enumerate(zip(self.own_maps, self.relation_maps, strict=True)):
            if depth:
                layer = dropout(layer.relu(), self.settings.dropout, self.training)
            messages = (self.per_side(self.means[b] @ layer, maps[b]) for b in self.behaviors)
            layer = total([layer @ own, *messages])
        return layer

    def losses(self, batch: Interaction) -> Losses:
        triples = self.triples(batch)
        return {
            "ranking": triple_bpr(take(self.embed(), triples)).mean(),
            "penalty": self.settings.reg_weight * squares([take(self.table, triples)]) / len(batch),
        }
