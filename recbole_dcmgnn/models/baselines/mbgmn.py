"""MB-GMN: networks that generate each node's input map and each pair's prediction layer."""

import math
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from recbole.data.interaction import Interaction
from torch import Tensor, nn

from recbole_dcmgnn.graph.losses import dot, take
from recbole_dcmgnn.graph.propagation import total
from recbole_dcmgnn.models.base import Losses
from recbole_dcmgnn.models.baselines.loaders import UserLoader
from recbole_dcmgnn.models.baselines.parts import (
    Baseline,
    SelfSamplingSettings,
    average,
    set_rate,
    squares,
    xavier,
)

_HEADS = 2


class MBGMNSettings(SelfSamplingSettings):
    embedding_size: int = Field(16, gt=0, multiple_of=2)
    rank: PositiveInt = 4
    n_layers: PositiveInt = 2
    score_scale: PositiveFloat = 100.0
    reg_weight: NonNegativeFloat = 1e-2
    learning_rate_decay: float = Field(0.96, gt=0, le=1)
    users_per_epoch: PositiveInt = 10_000
    triples_per_user: PositiveInt = 40
    train_batch_size: PositiveInt | None = 256
    epochs: PositiveInt = 100
    valid_users: PositiveInt | None = 500


class SomeUsersLoader(UserLoader):
    """`users_per_epoch` random users."""

    def __len__(self) -> int:
        return math.ceil(min(len(self.rows), self.config["users_per_epoch"]) / self.batch_size)

    def __iter__(self) -> Iterator[Interaction]:
        users = torch.randperm(len(self.rows), generator=self.generator)
        for chosen in users[: self.config["users_per_epoch"]].split(self.batch_size):
            yield self.rows[chosen]


def _act(values: Tensor) -> Tensor:
    return F.leaky_relu(values, 0.1)


def _joined(left: Tensor, right: Tensor) -> Tensor:
    return torch.cat([left * right, left, right], dim=-1)


def _linear(n_in: int, n_out: int) -> nn.Linear:
    layer = nn.Linear(n_in, n_out)
    nn.init.xavier_normal_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class Predictor(nn.Module):
    """Scores pairs in a source channel with a two-layer network generated for each pair."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.summary, self.transfer = _linear(3 * width, width), _linear(3 * width, 3 * width)
        self.hidden, self.bias = _linear(3 * width, 3 * width * width), _linear(3 * width, width)
        self.output = _linear(3 * width, width)

    def knowledge(self, source: Tensor, goal: Tensor) -> Tensor:
        """What the generated weights depend on, from a pair's `_joined` rows in two channels."""
        return _act(self.transfer(_joined(_act(self.summary(source)), _act(self.summary(goal)))))

    def forward(self, source: Tensor, goal: Tensor) -> Tensor:
        knowledge = self.knowledge(source, goal)
        weights = self.hidden(knowledge).unflatten(-1, (source.shape[-1], -1))
        hidden = (source.unsqueeze(-2) @ weights).squeeze(-2) + self.bias(knowledge)
        return dot(_act(hidden), self.output(knowledge))


class MBGMN(Baseline):
    """One channel per behavior, and a last one in which a node's behaviors attend to each other.

    Every channel learns to predict every behavior. Ranking predicts the target from the last.
    """

    name = "MBGMN"
    citation = "Xia et al., Graph Meta Network for Multi-Behavior Recommendation, SIGIR 2021"
    departures = (
        "Width 16, where the authors' code has 32. Scores do not factorize, so the epoch is "
        "chosen on 500 users."
    )
    Settings = MBGMNSettings
    Loader = SomeUsersLoader
    normal_init = True
    search_space = {
        "learning_rate": {"loguniform": [3e-4, 1e-2]},
        "reg_weight": {"loguniform": [1e-5, 1e-1]},
        "rank": {"choice": [2, 4]},
        "n_layers": {"choice": [1, 2, 3]},
    }

    @property
    def width(self) -> int:
        """The table is half of a channel's input, and its generated map gives the other half."""
        return self.settings.embedding_size // 2

    def build(self) -> None:
        settings, half = self.settings, self.width
        self.edges, self.pairs = [self.adjacency(b) for b in self.behaviors], self.samplers()
        self.contexts = xavier(len(self.behaviors) + 1, half, normal=True)
        self.meta = _linear(3 * half, half)
        self.factors = nn.ModuleList(_linear(half, 2 * settings.rank * half) for _ in self.sizes)
        self.attention = xavier(settings.n_layers, 2, 2 * half, 2 * half, normal=True)
        self.predictor = Predictor(2 * half)

    def before_epoch(self, index: int, optimizer: torch.optim.Optimizer) -> dict[str, float]:
        set_rate(optimizer, self.settings.learning_rate * self.settings.learning_rate_decay**index)
        return {}

    def personalize(self, context: Tensor, neighbors: Tensor) -> Tensor:
        """`[E V1 V2, E]`, with low-rank factors `V1` and `V2` generated for each node."""
        table = self.table
        meta = _act(self.meta(torch.cat([context.expand_as(table), table, neighbors], dim=1)))
        factors = torch.cat([f(m) for f, m in zip(self.factors, self.sides(meta), strict=True)])
        down, up = factors.unflatten(1, (2, -1, self.width)).unbind(1)
        return torch.cat([(dot(down, table.unsqueeze(1)).unsqueeze(2) * up).sum(1), table], dim=1)

    def attend(self, layer: Tensor, maps: Tensor) -> Tensor:
        """One layer of the last channel."""
        values = [_act(edges @ layer) for edges in self.edges]
        keys = [self.per_side(value, maps).unflatten(1, (_HEADS, -1)) for value in values]
        keys_by_node = torch.stack(keys, dim=2)  # nodes x heads x behaviors x width
        agreement = keys_by_node @ keys_by_node.mT / keys_by_node.shape[-1] ** 0.5
        shares = 1 + agreement.softmax(dim=3).sum(dim=2, keepdim=True)
        heads = (value.unflatten(1, (_HEADS, -1)) for value in values)
        return total(shares[..., b] * head for b, head in enumerate(heads)).flatten(1)

    def channels(self) -> Tensor:
        """`nodes x channels x width`: the sum of each channel's layers."""
        neighbors = [edges @ self.table for edges in self.edges]
        channels = []
        for c, around in enumerate([*neighbors, total(neighbors)]):
            layers = [self.personalize(self.contexts[c], around)]
            for maps in self.attention:
                if c in self.behaviors:
                    layers.append(layers[-1] + _act(self.edges[c] @ layers[-1]))
                else:
                    layers.append(self.attend(layers[-1], maps))
            channels.append(total(layers))
        return torch.stack(channels, dim=1)

    def embed(self) -> Tensor:
        """The two channels that ranking reads: the last one and the target's."""
        return self.channels()[:, [-1, self.graph.target]]

    def rank(self, users: Tensor, items: Tensor) -> Tensor:
        return self.settings.score_scale * self.predictor(*_joined(users, items).unbind(1))

    @torch.no_grad()
    def predict(self, interaction: Interaction) -> Tensor:
        users, items = self.final_sides()
        return self.rank(users[interaction[self.USER_ID]], items[interaction[self.ITEM_ID]])

    @torch.no_grad()
    def scores(self, users: Tensor) -> Tensor:
        of_users, items = self.final_sides()
        return torch.stack([self.rank(user.expand_as(items), items) for user in of_users[users]])

    def losses(self, batch: Interaction) -> Losses:
        settings, channels, hinges = self.settings, self.channels(), []
        for b, pairs in enumerate(self.pairs):
            triples = self.draw(batch[self.USER_ID], pairs, limit=settings.triples_per_user)
            users, items = take(channels, triples).split([1, 2])
            joined = _joined(users.expand_as(items), items).unbind(2)
            for source in joined:
                positive, negative = settings.score_scale * self.predictor(source, joined[b])
                hinges.append(average((1 - positive + negative).relu()))
        weights = (weights for weights in self.parameters() if weights.dim() > 1)
        return {"ranking": total(hinges), "penalty": settings.reg_weight * squares(weights)}
