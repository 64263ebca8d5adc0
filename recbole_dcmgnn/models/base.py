"""What our models share, so that each model's file holds only its own idea."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import scipy.sparse as sp
import torch
from recbole.config import Config
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.utils import InputType, ModelType
from torch import Tensor, nn

from recbole_dcmgnn import compat  # noqa: F401 - stock RecBole needs it to run these models
from recbole_dcmgnn.core.multiplex import MultiplexGraph, bipartite, normalize
from recbole_dcmgnn.core.query import Query
from recbole_dcmgnn.core.scores import as_table
from recbole_dcmgnn.core.settings import SearchSpace, StrictSettings, TrainingSettings
from recbole_dcmgnn.core.sharded_graph import ShardedGraph
from recbole_dcmgnn.data.dataset import MultiBehaviorDataset
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.models.scoring import as_array
from recbole_dcmgnn.nn.devices import Movable
from recbole_dcmgnn.nn.losses import dot
from recbole_dcmgnn.nn.sparse import SparseMatrix
from recbole_dcmgnn.scorers.base import Scorer
from recbole_dcmgnn.scorers.embeddings import EmbeddingScorer
from recbole_dcmgnn.scorers.fitters import Fitter

Losses = dict[str, Tensor]


class Model(Movable, GeneralRecommender):
    """A recommender on the multiplex graph. Subclasses give `losses` and `scores`."""

    name: ClassVar[str]
    """What users type and results show. In somebody else's model it defaults to the class's."""
    citation: ClassVar[str] = ""
    departures: ClassVar[str] = ""
    """How this differs from the published method, for the table of models."""
    multi_behavior: ClassVar[bool] = True
    """False if the model sees target pairs only."""
    Settings: ClassVar[type[StrictSettings]] = TrainingSettings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    search_space: ClassVar[SearchSpace] = {}
    own_files: ClassVar[tuple[str, ...]] = ()
    """The suffixes of further atomic files that the model reads."""
    dataset_class: ClassVar[type] = MultiBehaviorDataset
    """What RecBole's own `create_dataset` makes for this model."""
    input_type = InputType.PAIRWISE

    settings: Any
    n_users: int
    n_items: int
    USER_ID: str
    ITEM_ID: str
    NEG_ITEM_ID: str

    def __init__(self, config: Config, dataset: MultiBehaviorDataset) -> None:
        super().__init__(config, dataset)
        if not hasattr(dataset, "graph"):
            raise InputError(
                f"{type(self).__name__} needs the training part of a MultiBehaviorDataset: "
                "call RecBole's create_dataset and data_preparation, then pass train_data.dataset."
            )
        given = {key: config[key] for key in self.Settings.model_fields if key in config}
        given.pop(
            "train_neg_sample_args", None
        )  # RecBole rewrites it, and only its loader reads it
        self.settings = self.Settings(**{**self.presets.get(config["preset"], {}), **given})
        self.graph: MultiplexGraph = dataset.graph.without_negative()
        self.loss_names: tuple[str, ...] = ()

    def losses(self, batch: Interaction) -> Losses:
        """The terms of the objective by name, each with its weight applied."""
        raise NotImplementedError

    def scores(self, users: Tensor) -> Tensor:
        """A new `users x items` tensor, which the caller may write into."""
        raise NotImplementedError

    def pretrain(self, has_time: Callable[[], bool]) -> None:
        """Work that comes once, before the first epoch. It stops when `has_time()` turns false."""

    def before_epoch(self, index: int, optimizer: torch.optim.Optimizer) -> dict[str, float]:
        """Set the learning rate, or run stages of the model's own and return their mean losses."""
        return {}

    def clear_cache(self) -> None:
        """Drop whatever was cached from the weights."""

    def export(self) -> Scorer | None:
        """The fitted state as arrays, or None if only the model itself can give its scores."""
        return None

    def pattern_weights(self) -> dict[str, float]:
        """The learned weight of each pattern of behaviors, if the model has such."""
        return {}

    def calculate_loss(self, interaction: Interaction) -> tuple[Tensor, ...]:
        self.clear_cache()
        terms = self.losses(interaction)
        if not isinstance(terms, Mapping) or any(term.numel() != 1 for term in terms.values()):
            raise InputError('losses must return single numbers by name, as in {"ranking": loss}.')
        self.loss_names = tuple(terms)
        return tuple(terms.values())

    @torch.no_grad()
    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        return self.scores(interaction[self.USER_ID])

    @torch.no_grad()
    def predict(self, interaction: Interaction) -> Tensor:
        users, rows = interaction[self.USER_ID].unique(return_inverse=True)
        return self.scores(users)[rows, interaction[self.ITEM_ID]]

    def train(self, mode: bool = True) -> "Model":
        if mode or self.training:
            self.clear_cache()
        return super().train(mode)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        self.clear_cache()
        return super()._apply(fn, recurse)

    def load_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        self.clear_cache()
        return super().load_state_dict(*args, **kwargs)

    def operator(self, matrix: sp.csr_array, *, symmetric: bool = False) -> SparseMatrix:
        """A SciPy matrix, ready to multiply tensors on this model's device."""
        return SparseMatrix.of(matrix, self.device, symmetric=symmetric)

    def adjacency(self, behaviors: int | Iterable[int] | None = None) -> SparseMatrix:
        """`D^-1/2 A D^-1/2` over all nodes, for one behavior or the union of several or all."""
        return self.operator(bipartite(normalize(self.graph.matrix(behaviors))), symmetric=True)


class EmbeddingModel(Model):
    """A model whose score is the dot product of two rows of one table. Subclasses give `embed`."""

    _table: Tensor | None = None

    def embed(self) -> Tensor:
        """The final `nodes x width` table: all users, then all items."""
        raise NotImplementedError

    def sides(self, table: Tensor) -> tuple[Tensor, Tensor]:
        """The users' rows and the items' rows."""
        if not isinstance(table, Tensor) or len(table) != self.n_users + self.n_items:
            raise InputError(
                f"embed must return one table: a row for each of the {self.n_users:,} users, and "
                f"then for each of the {self.n_items:,} items. Both counts include the padding."
            )
        users, items = table.split([self.n_users, self.n_items])
        return users, items

    def clear_cache(self) -> None:
        self._table = None

    @torch.no_grad()
    def final_sides(self) -> tuple[Tensor, Tensor]:
        """The sides of `embed()`, computed once until the weights change."""
        if self._table is None:
            self.sides(table := self.embed())  # which refuses another form
            self._table = table.detach()
        return self.sides(self._table)

    def scores(self, users: Tensor) -> Tensor:
        of_users, of_items = self.final_sides()
        return of_users[users] @ of_items.T

    def export(self) -> EmbeddingScorer | None:
        kind = type(self)
        if (kind.scores, kind.full_sort_predict) != (
            EmbeddingModel.scores,
            Model.full_sort_predict,
        ):
            return None
        return EmbeddingScorer(*map(as_array, self.final_sides()))

    def predict(self, interaction: Interaction) -> Tensor:
        of_users, of_items = self.final_sides()
        return dot(of_users[interaction[self.USER_ID]], of_items[interaction[self.ITEM_ID]])


class OnePassModel(Model):
    """A model with no epochs: `fit` does all its learning at once, if there is any."""

    type = ModelType.TRADITIONAL
    Settings: ClassVar[Any] = StrictSettings

    def __init__(self, config: Config, dataset: MultiBehaviorDataset) -> None:
        super().__init__(config, dataset)
        self.idle = nn.Parameter(torch.zeros(()))  # RecBole's own trainer insists on a parameter

    def fit(self) -> None:
        """Learn from `self.graph`. A second call changes nothing."""

    def losses(self, batch: Interaction) -> Losses:
        self.fit()
        return {"idle": self.idle * 0}


class ScorerModel(OnePassModel):
    """The RecBole face of a scorer that is fitted without torch. Subclasses give `fitter`."""

    fitter: ClassVar[Fitter]

    def __init__(self, config: Config, dataset: MultiBehaviorDataset) -> None:
        super().__init__(config, dataset)
        self.graph, self.rule, self.seed = dataset.graph, dataset.rule, config["seed"]

    @cached_property
    def scorer(self) -> Scorer:
        settings = {**dict(self.settings), "seed": self.seed}
        return self.fitter(ShardedGraph.of(self.graph), self.rule, settings)

    def fit(self) -> None:
        _ = self.scorer

    def export(self) -> Scorer | None:
        return self.scorer if type(self).scores is ScorerModel.scores else None

    def scores(self, users: Tensor) -> Tensor:
        query = Query.of(users.cpu().numpy(), self.graph.events, self.n_items)
        return torch.from_numpy(as_table(self.scorer.score(query))).to(users.device)
