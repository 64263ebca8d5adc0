"""DCMGNN's settings. The defaults are our training recipe; the `paper` preset is the paper's."""

from typing import Any, Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from recbole_dcmgnn.core.settings import Listed, NegativeSampling, SearchSpace, TrainingSettings

Ablation = Literal["E", "M", "R", "RCL", "RCE", "FNL"]


class DCMGNNSettings(TrainingSettings):
    embedding_size: PositiveInt = 128
    """The width of every embedding."""
    n_layers: PositiveInt = 2
    """How many times the embeddings are sent along the edges."""
    ablation: Ablation | None = None
    """A part to leave out: the explicit patterns (`E`), the sum of relations (`M`), the relation
    chains (`R`), the contrast (`RCL`), the chain loss and encoder (`RCE`), or the final
    loss (`FNL`)."""
    chain_order: Listed[str] | None = None
    """The order of the behaviors in a relation chain. None is that of `behaviors`."""

    loss: Literal["softmax", "bpr"] = "softmax"
    """The ranking loss. BPR draws its negatives with RecBole's sampler."""
    normalize: bool = True
    """Scale embeddings to length one, and average where the paper sums."""
    init: Literal["identity", "xavier"] = "identity"
    """`identity` starts the chain matrices at the identity, and the table at small values."""
    temperature: PositiveFloat = 0.1
    """What the softmax divides scores by. A lower one remembers more and discovers less."""
    n_negatives: PositiveInt = 512
    """How many sampled items the softmax compares a positive item with. It takes the place of
    `train_neg_sample_args`."""
    popularity_weight: float = 0.02
    """The factor of `log(1 + target count)`, which is added to each item's score."""
    mixed_precision: bool = True
    """On a CPU, allow bfloat16 in the large products of a training step, which is faster. Weights,
    losses and all scoring stay in single precision."""

    final_weight: NonNegativeFloat = 1.0
    """The weight of the ranking loss on target pairs: the paper's mu2."""
    auxiliary_weight: NonNegativeFloat = 3.0
    """The weight of the same loss on the pairs of each other behavior."""
    chain_weight: NonNegativeFloat = 0.1
    """The weight of the relation chains' ranking loss, equation 21."""
    contrast_weight: NonNegativeFloat = 0.1
    """The weight of the contrast between behaviors: the paper's mu1."""
    contrast_temperature: PositiveFloat = 0.1
    """The temperature of the contrast: the paper's tau."""
    contrast_users: PositiveInt = 1024
    """The most users of a batch that take part in the contrast."""
    knowledge_scale: PositiveFloat = 1.0
    """The mu of equation 17."""
    reg_weight: NonNegativeFloat = 0.0
    """The weight of the squared parameters: the paper's lambda."""

    epochs: PositiveInt = 30
    stopping_step: NonNegativeInt = 3
    learning_rate: PositiveFloat = 0.01
    train_batch_size: PositiveInt | None = None
    train_neg_sample_args: NegativeSampling | None = None

    @model_validator(mode="after")
    def _negatives_follow_the_loss(self) -> "DCMGNNSettings":
        if self.loss == "bpr" and self.train_neg_sample_args is None:
            self.train_neg_sample_args = NegativeSampling()
        elif self.loss == "softmax" and self.train_neg_sample_args:
            self.train_neg_sample_args = None
        return self


PAPER: dict[str, Any] = {
    "embedding_size": 64,
    "n_layers": 2,
    "loss": "bpr",
    "normalize": False,
    "init": "xavier",
    "popularity_weight": 0.0,
    "mixed_precision": False,
    "final_weight": 0.5,
    "auxiliary_weight": 0.0,
    "chain_weight": 1.0,
    "contrast_weight": 0.1,
    "contrast_temperature": 0.1,
    "reg_weight": 1e-7,
    "learning_rate": 0.01,
    "epochs": 60,
    "eval_step": 5,
    "stopping_step": 2,
    "contrast_users": 1024,
    "refit_epochs": None,
}

SEARCH_SPACE: SearchSpace = {
    "learning_rate": {"loguniform": [0.002, 0.05]},
    "temperature": {"loguniform": [0.04, 0.6]},
    "auxiliary_weight": {"loguniform": [0.2, 20]},
    "popularity_weight": {"uniform": [0, 0.4]},
    "contrast_weight": {"loguniform": [0.01, 0.5]},
    "n_layers": {"choice": [1, 2, 3]},
}
