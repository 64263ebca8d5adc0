"""MB-GMN's prediction layer, whose weights are generated anew for each user-item pair."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from recbole_dcmgnn.core.threads import in_parallel
from recbole_dcmgnn.models.baselines.meta_kernel import SLOPE, in_blocks, score_blocks
from recbole_dcmgnn.nn.devices import block_floats, quick_products
from recbole_dcmgnn.nn.losses import dot

_BLOCK_PAIRS = 2048  # on a CPU, the generated weights of a block should fit its cache
_BLOCK_USERS = 16


def act(values: Tensor) -> Tensor:
    return F.leaky_relu(values, SLOPE)


def linear(n_in: int, n_out: int) -> nn.Linear:
    layer = nn.Linear(n_in, n_out)
    nn.init.xavier_normal_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def _joined(left: Tensor, right: Tensor) -> Tensor:
    return torch.cat([left * right, left, right.expand_as(left)], dim=-1)


class MetaPredictor(nn.Module):
    """`w2 . act([u * i, u, i] W1 + b1)` on the rows `u` and `i` of a source channel.

    `W1`, `b1` and `w2` are linear in the pair's *knowledge*, which compares the source channel with
    the channel of the behavior to predict. Users and items are `n x channels x width`.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.summary, self.transfer = linear(3 * width, width), linear(3 * width, 3 * width)
        self.hidden, self.bias = linear(3 * width, 3 * width * width), linear(3 * width, width)
        self.output = linear(3 * width, width)

    def block_pairs(self) -> int:
        """For how many pairs `W1` is generated at once."""
        per_pair, device = self.hidden.out_features, self.hidden.weight.device
        return max(_BLOCK_PAIRS, block_floats(device, _BLOCK_PAIRS * per_pair) // per_pair)

    def forward(self, users: Tensor, items: Tensor, goal: int, *, quick: bool = False) -> Tensor:
        """`n x channels`: the prediction of behavior `goal` from each channel.

        `quick` allows `quick_products`.
        """
        pairs = _joined(users, items)
        summaries = act(self.summary(pairs))
        knowledge = act(self.transfer(_joined(summaries, summaries[:, [goal]])))
        hidden = self.first_layer(pairs, knowledge, quick) + self.bias(knowledge)
        return dot(act(hidden), self.output(knowledge))

    def first_layer(self, pairs: Tensor, knowledge: Tensor, quick: bool) -> Tensor:
        """`pairs W1`. Only whole blocks are `quick`, as their shape is always the same."""
        size, layer = self.block_pairs(), self.hidden
        blocks = (each.flatten(0, 1).split(size) for each in (pairs, knowledge))
        products = [
            _Generated.apply(
                layer.weight, known, block.T.contiguous(), quick and len(block) == size
            ).T
            for block, known in zip(*blocks, strict=True)
        ]
        fixed = pairs @ layer.bias.view(pairs.shape[-1], -1)
        return fixed + torch.cat(products).view_as(fixed)

    @torch.no_grad()
    def folded(self, users: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For each user, the three layers as matrices whose last column is the bias.

        With `u` fixed, `[u * i, u, i]` is linear in `i`. That saves two thirds of the work.
        """
        width, source = users.shape[-1], users[:, 0]
        by_both, by_user, by_item = self.summary.weight.chunk(3, dim=1)
        maps = (by_both * users.unsqueeze(2) + by_item).unbind(1)
        diagonal = torch.cat([F.pad(maps[0], (0, width)), F.pad(maps[1], (width, 0))], dim=1)
        offsets = F.linear(users, by_user, self.summary.bias).view(len(users), -1, 1)
        by_both, by_user, by_item = _with_bias(self.hidden).view(3, width, width, -1)
        generators = [
            (source[:, :, None, None] * by_both + by_item).transpose(1, 2).flatten(1, 2),
            torch.tensordot(source, by_user, dims=1) + _with_bias(self.bias),
            _with_bias(self.output).expand(len(users), -1, -1),
        ]
        transfer = _with_bias(self.transfer).expand(len(users), -1, -1)
        return torch.cat([diagonal, offsets], dim=2), transfer, torch.cat(generators, dim=1)

    def by_products(self, users: Tensor, items: Tensor) -> Tensor:
        """`table` for a GPU: each folded layer is one product for all users and items."""
        (summary, transfer, generator), width = self.folded(users), items.shape[-1]
        columns = items.flatten(1).T
        source, goal = act(_affine(summary, columns.expand(len(users), -1, -1))).chunk(2, dim=1)
        knowledge = act(_affine(transfer, torch.cat([source * goal, source, goal], dim=1)))
        matrices, biases, outputs = _affine(generator, knowledge).split([width**2, width, width], 1)
        hidden = (matrices.unflatten(1, (width, width)) * columns[:width]).sum(dim=2) + biases
        return (act(hidden) * outputs).sum(dim=1)

    def table(self, users: Tensor, items: Tensor) -> Tensor:
        """`forward(user, item, goal=1)[:, 0]` of every user and item, on two channels."""
        if users.is_cuda:
            size = max(1, self.block_pairs() // len(items))
            return torch.cat([self.by_products(some, items) for some in users.split(size)])
        blocks = in_blocks(items.flatten(1).detach().numpy())

        def rows(some: Tensor) -> list[np.ndarray]:
            layers = zip(*(each.contiguous().numpy() for each in self.folded(some)), strict=True)
            return [score_blocks(s, t, g, blocks)[: len(items)] for s, t, g in layers]

        return torch.from_numpy(np.concatenate(list(in_parallel(rows, users.split(_BLOCK_USERS)))))


def _affine(layers: Tensor, columns: Tensor) -> Tensor:
    """Each matrix, whose last column is the bias, times its own columns."""
    return layers @ F.pad(columns, (0, 0, 0, 1), value=1)


def _with_bias(layer: nn.Linear) -> Tensor:
    return torch.cat([layer.weight, layer.bias.unsqueeze(1)], dim=1)


class _Generated(torch.autograd.Function):
    """Each column of `inputs` times the matrix that its pair's row of `knowledge` generates.

    Generating the matrices twice is cheaper than keeping them.
    """

    @staticmethod
    def forward(ctx: Any, weight: Tensor, knowledge: Tensor, inputs: Tensor, quick: bool) -> Tensor:
        ctx.quick = quick
        ctx.save_for_backward(weight, knowledge, inputs)
        with quick_products(quick):
            matrices = (weight @ knowledge.T).unflatten(0, (len(inputs), -1))
        return matrices.mul_(inputs.unsqueeze(1)).sum(dim=0)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        (weight, knowledge, inputs), grad = ctx.saved_tensors, grad.contiguous()
        with quick_products(ctx.quick):
            matrices = (weight @ knowledge.T).unflatten(0, (len(inputs), -1))
            to_inputs = matrices.mul_(grad).sum(dim=1)
            to_matrices = torch.mul(inputs.unsqueeze(1), grad, out=matrices).flatten(0, 1)
            return to_matrices @ knowledge, to_matrices.T @ weight, to_inputs, None
