"""Sections 4.1 and 4.2 put together: from one table to the final embedding, equations 1 to 15."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.graph.losses import unit
from recbole_dcmgnn.graph.multiplex import MultiplexGraph, bipartite, normalize
from recbole_dcmgnn.graph.sparse import SparseMatrix
from recbole_dcmgnn.models.dcmgnn.chains import RelationChains, find_chains
from recbole_dcmgnn.models.dcmgnn.patterns import PatternEncoder
from recbole_dcmgnn.models.dcmgnn.settings import DCMGNNSettings


@dataclass(frozen=True)
class Embeddings:
    """Tables of `nodes x width`, users first, and each chain's folded maps."""

    relations: list[Tensor]
    chain_maps: list[Tensor]
    final: Tensor


class Network(nn.Module):
    """The three channels and their mean.

    With `normalize`, the explicit and relation embeddings have length one, the sums of equations 12
    and 14 become means, and the final embedding has length one.
    """

    def __init__(
        self, graph: MultiplexGraph, settings: DCMGNNSettings, device: torch.device
    ) -> None:
        super().__init__()
        self.settings, self.device = settings, device
        width, xavier = settings.embedding_size, settings.init == "xavier"
        self.table = nn.Parameter(torch.empty(graph.n_nodes, width))
        if xavier:
            nn.init.xavier_uniform_(self.table)
        else:
            nn.init.normal_(self.table, std=0.01)
        order = _chain_order(graph, settings.chain_order)
        chains = {} if settings.ablation == "R" else find_chains(graph, order)
        self.chains = RelationChains(chains, width, xavier=xavier)
        self.patterns = None
        if settings.ablation != "E":
            self.patterns = PatternEncoder(graph, settings.n_layers, device)
        self.bind(graph)

    def bind(self, graph: MultiplexGraph) -> None:
        self.sizes = [graph.n_users, graph.n_items]
        self.adjacencies = [
            SparseMatrix.of(bipartite(normalize(graph.matrix(b))), self.device, symmetric=True)
            for b in range(len(graph.behaviors))
        ]

    def scaled(self, rows: Tensor) -> Tensor:
        return unit(rows) if self.settings.normalize else rows

    def relation(self, behavior: int) -> Tensor:
        """Equations 9 to 11: LightGCN on one behavior, its layers summed."""
        first, *rest = self.adjacencies[behavior].powers(self.table, self.settings.n_layers)
        return sum(rest, first)

    def mix(
        self, explicit: Tensor | None, relations: list[Tensor], maps: list[Tensor], side: int
    ) -> Tensor:
        """Equations 12, 14 and 15, for rows of users (side 0) or of items (side 1)."""
        average = self.settings.normalize
        channels = [] if explicit is None else [explicit]
        if self.settings.ablation != "M":
            summed = sum(relations[1:], relations[0])
            channels.append(summed / len(relations) if average else summed)
        starting: dict[int, Tensor] = {}
        for (first, *_), folded in zip(self.chains.relations, maps, strict=True):
            starting[first] = starting.get(first, 0) + folded[side] / (len(maps) if average else 1)
        if starting:
            products = [relations[first] @ matrix for first, matrix in starting.items()]
            channels.append(sum(products[1:], products[0]))
        return sum(channels[1:], channels[0]) / len(channels)

    def forward(self) -> Embeddings:
        relations = [self.scaled(self.relation(b)) for b in range(len(self.adjacencies))]
        maps = self.chains.folded(average=self.settings.normalize)
        explicit = (None, None)
        if self.patterns is not None:
            explicit = self.scaled(self.patterns(self.table)).split(self.sizes)
        halves = [table.split(self.sizes) for table in relations]
        sides = [self.mix(explicit[s], [h[s] for h in halves], maps, s) for s in (0, 1)]
        return Embeddings(relations, maps, self.scaled(torch.cat(sides)))


def _chain_order(graph: MultiplexGraph, names: list[str] | None) -> list[int]:
    if names is not None and sorted(names) != sorted(graph.behaviors):
        raise InputError(
            f"chain_order is {', '.join(names)}, but it must name each of the behaviors "
            f"{', '.join(graph.behaviors)} once."
        )
    return [graph.behaviors.index(name) for name in names or graph.behaviors]
