"""What the trained baselines share: a table of nodes, triples to rank, and penalties.

In their docstrings `E` is the table, `A_b` the normalized adjacency of behavior `b`, `t` the
target, and `F` the final table, whose rows give the score `F_u . F_i`. *Triples* are a `3 x n`
tensor of node numbers: users, positive items and negative items.
"""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from recbole.config import Config
from recbole.data.interaction import Interaction
from torch import Tensor, nn

from recbole_dcmgnn.data.dataset import MultiBehaviorDataset
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.models.base import EmbeddingModel
from recbole_dcmgnn.models.baselines.rounding import with_rounding
from recbole_dcmgnn.nn.losses import bpr, dot, take
from recbole_dcmgnn.nn.propagation import total
from recbole_dcmgnn.nn.sampling import ItemSampler
from recbole_dcmgnn.nn.sparse import SparseMatrix


def xavier(*shape: int, normal: bool = False) -> nn.Parameter:
    """A matrix, or a stack of matrices, each with Xavier's initialization."""
    deviation = (2 / sum(shape[-2:])) ** 0.5
    values = torch.randn(shape) if normal else torch.empty(shape).uniform_(-(3**0.5), 3**0.5)
    return nn.Parameter(values * deviation)


def average(values: Tensor) -> Tensor:
    """The mean, or zero if there are no values."""
    return values.sum() / max(values.numel(), 1)


def squares(tensors: Iterable[Tensor]) -> Tensor:
    return total(tensor.flatten() @ tensor.flatten() for tensor in tensors)


def triple_bpr(rows: Tensor) -> Tensor:
    """The BPR loss of each triple, from the `3 x n x width` rows of its nodes."""
    users, positives, negatives = rows.unbind()
    return bpr(dot(users, positives), dot(users, negatives))


def first_is_positive(logits: Tensor) -> Tensor:
    """The cross-entropy of each logit, where row 0 holds positives and the others negatives."""
    return F.softplus(torch.cat([-logits[:1], logits[1:]]))


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    """One step of a model's own optimizer. It leaves no gradient for the trainer's to apply."""
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()


def set_rate(optimizer: torch.optim.Optimizer, rate: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = rate


class Baseline(EmbeddingModel):
    """A model that learns one table of users and items. Subclasses add the rest in `build`."""

    needs_auxiliary: ClassVar[bool] = False
    normal_init: ClassVar[bool] = False

    def __init__(self, config: Config, dataset: MultiBehaviorDataset) -> None:
        super().__init__(config, dataset)
        graph = self.graph
        if self.needs_auxiliary and not graph.auxiliary:
            raise InputError(
                f"{self.name} needs at least two behaviors, and the data has only "
                f"{graph.behaviors[0]}. List more in behaviors, or choose another model."
            )
        self.behaviors = range(len(graph.behaviors))
        self.funnel = [*graph.auxiliary, graph.target]
        sides = [xavier(n, self.width, normal=self.normal_init).data for n in self.sizes]
        self.table: Tensor = nn.Parameter(torch.cat(sides))
        self.table.data[[0, self.n_users]] = 0  # so that padding adds nothing to sums over nodes
        self.build()

    def build(self) -> None:
        """Add the model's other parameters and its graphs."""

    @property
    def width(self) -> int:
        return self.settings.embedding_size

    @property
    def sizes(self) -> tuple[int, int]:
        return self.n_users, self.n_items

    def operator(self, matrix: sp.csr_array, *, symmetric: bool = False) -> SparseMatrix:
        exact = super().operator(matrix, symmetric=symmetric)
        return with_rounding(exact) if self.settings.mixed_precision else exact

    def per_side(self, table: Tensor, maps: Any) -> Tensor:
        """The users' rows times `maps[0]`, and the items' rows times `maps[1]`."""
        return torch.cat([rows @ map_ for rows, map_ in zip(self.sides(table), maps, strict=True)])

    def counts(self) -> Tensor:
        """`nodes x behaviors`: each node's degree under each behavior."""
        degrees = [self.graph.degrees(self.graph.has(b)) for b in self.behaviors]
        return torch.as_tensor(np.column_stack(degrees)).to(self.device, self.table.dtype)

    def samplers(self) -> list[ItemSampler]:
        return [ItemSampler(self.graph.matrix(b)) for b in self.behaviors]

    def nodes(self, users: np.ndarray, *items: np.ndarray) -> Tensor:
        """A row of users and some rows of items, as node numbers."""
        rows = [users, *(row + self.n_users for row in items)]
        return torch.from_numpy(np.stack(rows)).long().to(self.device, non_blocking=True)

    def triples(self, batch: Interaction) -> Tensor:
        """The triples of a batch from RecBole's loader."""
        items = (batch[field] + self.n_users for field in (self.ITEM_ID, self.NEG_ITEM_ID))
        return torch.stack([batch[self.USER_ID], *items])

    def with_negatives(self, batch: Interaction, sampler: ItemSampler, n_negatives: int) -> Tensor:
        """The pairs of a batch, and below them `n_negatives` rows of items that the users lack."""
        users, items = (batch[field].cpu().numpy() for field in (self.USER_ID, self.ITEM_ID))
        return self.nodes(users, items, *sampler.absent(np.tile(users, (n_negatives, 1))))

    def draw(
        self, users: Tensor, sampler: ItemSampler, avoid: ItemSampler | None = None, limit: int = 1
    ) -> Tensor:
        """For each user, as many triples as the user has items, up to `limit`.

        The negatives are items that the user lacks in `avoid`, which defaults to `sampler`.
        """
        chosen = users.cpu().numpy()
        chosen = chosen.repeat(np.minimum(sampler.n_present[chosen], limit))
        return self.nodes(chosen, sampler.present(chosen), (avoid or sampler).absent(chosen))

    def row_squares(self, nodes: Tensor) -> Tensor:
        """The sum of squares of these rows of `E`, each as often as it is named."""
        ones = self.table.new_ones(nodes.numel())  # `bincount` would wait for a GPU
        counts = self.table.new_zeros(len(self.table)).index_add_(0, nodes.flatten(), ones)
        return counts @ self.table.square().sum(dim=1)

    def frobenius(self) -> Tensor:
        """`|E_users| / users + |E_items| / items`, with norms that are not squared."""
        return total(side.norm() / len(side) for side in self.sides(self.table))

    def fit_table(
        self,
        encode: Callable[[Tensor], Tensor],
        pairs: ItemSampler,
        has_time: Callable[[], bool],
        reg_weight: float,
    ) -> None:
        """Pre-train the table alone: BPR on `encode(table)`, over batches of random pairs."""
        rate, size = self.settings.pretrain_learning_rate, self.settings.pretrain_batch_size
        optimizer = torch.optim.Adam([self.table], rate, fused=True)
        for _ in range(self.settings.pretrain_steps if len(pairs.users) else 0):
            if not has_time():
                return
            rows = torch.randint(len(pairs.users), (size,)).numpy()
            users = pairs.users[rows]
            triples = self.nodes(users, pairs.items[rows], pairs.absent(users))
            ranking = triple_bpr(take(encode(self.table), triples)).mean()
            descend(optimizer, ranking + reg_weight * self.row_squares(triples) / size)


class SingleBehaviorBaseline(Baseline):
    """A baseline on one graph: the target's, or with `merge_behaviors` the union of all."""

    multi_behavior = False

    @property
    def seen(self) -> int | None:
        """The behavior to build the graph from. None stands for all."""
        return None if self.settings.merge_behaviors else self.graph.target
