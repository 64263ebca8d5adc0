"""The settings that belong to no model: the data, its split, the evaluation and the machine."""

import re
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from recbole_dcmgnn.core.settings import Listed, NegativeSampling, StrictSettings, TrainingSettings
from recbole_dcmgnn.core.splits import Holdout

Seed = Annotated[int, Field(ge=0, lt=2**32)]


def _as_names(value: Any) -> Any:
    if isinstance(value, str):
        return [name for part in value.split(",") if (name := part.strip())]
    return value


Names = Annotated[list[str], BeforeValidator(_as_names)]
"""A list of names, which may be empty and may also be written `a,b,c`."""


GpuIds = Annotated[
    str,
    Field(pattern=r"^(\d+(, ?\d+)*)?$"),
    BeforeValidator(lambda ids: "" if ids == "-1" else ids),
]


class EvalArgs(StrictSettings):
    """RecBole's `eval_args`. What is left out follows from `holdout`."""

    split: dict[Literal["RS", "LS"], Any] | None = None
    """`{LS: valid_and_test}`, `{LS: test_only}`, or shares such as `{RS: [8, 1, 1]}`."""
    order: Literal["RO", "TO"] | None = None
    """Hold out random events (`RO`), or a user's latest (`TO`). None is `TO` if there are times."""
    group_by: Literal["user"] = "user"
    """Only `user` is supported."""
    mode: str | dict[Literal["valid", "test"], str] = "full"
    """`uni99` ranks each label among 99 uniformly drawn items, and `pop99` draws by popularity."""

    @field_validator("group_by", mode="before")
    @classmethod
    def _by_user(cls, group_by: Any) -> Any:
        if group_by != "user":
            raise ValueError("group_by must be user. For one cut in time, set holdout: time")
        return group_by

    @field_validator("mode", mode="before")
    @classmethod
    def _one_mode(cls, mode: Any) -> Any:
        """As in RecBole, a part that has no mode takes the other's."""
        modes = list(mode.values()) if isinstance(mode, dict) else [mode]
        if not modes or not all(re.fullmatch(r"full|(uni|pop)[1-9]\d*", str(m)) for m in modes):
            raise ValueError("mode is full, or uni or pop with a number of negatives, as in uni99")
        return modes[0] if len(set(modes)) == 1 else mode

    @field_validator("split")
    @classmethod
    def _ratios_or_leave_one_out(cls, split: dict[str, Any] | None) -> dict[str, Any] | None:
        if split in (None, {"LS": "valid_and_test"}, {"LS": "test_only"}):
            return split
        ratios = split.get("RS") if split and len(split) == 1 else None
        if isinstance(ratios, list) and all(isinstance(r, int | float) and r >= 0 for r in ratios):
            if len(ratios) == 2 and min(ratios) > 0:  # validation takes the test's share again
                train, test = ratios
                return {"RS": [train * train, train * test, test * (train + test)]}
            if len(ratios) == 3 and ratios[0] and ratios[2]:
                return split
        raise ValueError("use {LS: valid_and_test}, {LS: test_only} or {RS: [train, valid, test]}")


class DataSettings(StrictSettings):
    """Everything that decides the split. Runs that agree on these see the same rows."""

    data_path: str = "atomic_data"
    """The folder that holds the data sets' folders."""
    USER_ID_FIELD: str = "user_id"
    """The column of user IDs in the atomic files."""
    ITEM_ID_FIELD: str = "item_id"
    """The column of item IDs."""
    BEHAVIOR_FIELD: str = "behavior"
    """The column of behaviors."""
    TIME_FIELD: str = "timestamp"
    """The column of times."""
    field_separator: Annotated[str, Field(min_length=1, max_length=1)] = "\t"
    """What separates the cells of the atomic files."""
    encoding: str = "utf-8"
    """The encoding of the atomic files."""
    load_col: dict[str, list[str]] | None = None
    """As in RecBole. The columns that it names must exist. The four above are read in any case."""
    behaviors: Listed[str] | None = None
    """The behaviors in chain order, such as `view,cart,buy`."""
    target_behavior: str | None = None
    """The behavior to predict. None is the last of `behaviors`."""
    negative: Names | None = None
    """The behaviors that are bad signs, such as a dislike or a return. `[]` says that none is."""
    benchmark_filename: Annotated[Listed[str], Field(min_length=2, max_length=3)] | None = None
    """The parts of data that comes split: `[train, test]` or `[train, valid, test]`."""
    val_interval: dict[str, str | list[str]] | None = None
    """Keep the rows with these values: `{rating: "[3,inf)"}`, or a list for a column of tokens."""
    rm_dup_inter: Literal["first", "last"] | None = None
    """Keep only the first or the last row of each user, item and behavior."""
    filter_inter_by_user_or_item: bool = True
    """Keep only the users and items of the `.user` and `.item` files that `load_col` names."""
    user_inter_num_interval: str | None = None
    """Keep the users with so many rows, such as `[5,inf)`. Rows of all behaviors count."""
    item_inter_num_interval: str | None = None
    """The same for items."""
    holdout: Holdout | None = None
    """What is hidden with a held-out event: `time`, `last`, `target` or `pair`. None is `time` if
    there are times, and otherwise `target`."""
    eval_args: EvalArgs = EvalArgs()
    """How much is held out, in which order, and among which items it is ranked."""
    test_candidates: str | None = None
    """A file with a user and then items on each line. Test items are ranked among those alone."""
    repeatable: bool | None = None
    """Predict repeat purchases too. With None, `fit` finds that out, and `train` does not."""
    hide: Names | None = None
    """What a run's lists leave out: the items with `target`, `all`, `none`, or some behaviors."""
    split_seed: Seed = 0
    """Decides the split, and the order of items with equal scores."""


class RunSettings(DataSettings):
    seed: Seed = 2020
    """Decides the model's random numbers."""
    preset: str | None = None
    """A named group of the model's settings, such as DCMGNN's `paper`."""
    refit: bool | None = None
    """Train again with the validation rows before the test. None does so under `holdout: time`."""
    resume: str | None = None
    """A run folder to go on from, with more `epochs`."""

    metrics: Listed[str] = ["Recall", "NDCG"]
    """Any of RecBole's ranking metrics."""
    topk: Listed[PositiveInt] = [5, 10, 20, 40]
    """The lengths of list to measure."""
    valid_metric: str | None = None
    """What early stopping and searches go by. None is the first metric, at the K nearest to 10."""
    eval_batch_size: PositiveInt = 1 << 22
    """How many scores a model that scores every item holds at once. It changes no metric."""
    metric_decimal_place: NonNegativeInt = 4
    """The decimals of printed figures. Stored ones are not rounded."""
    tail_ratio: NonNegativeFloat | None = None
    """For the metric `TailPercentage`: the share of items that count as the long tail."""

    use_gpu: bool = True
    """Train on a GPU if torch finds one."""
    gpu_id: GpuIds | None = None
    """Which of the visible GPUs to use. Empty or -1 is none. On Ray, the cluster chooses."""
    reproducibility: bool = True
    """Ask cuDNN for deterministic kernels. On a GPU, sums may still vary in their last digits."""
    shuffle: bool = True
    """Shuffle the training pairs in each epoch."""
    show_progress: bool = True
    """Show a progress bar and a line for each epoch, on standard error."""
    checkpoint_dir: str = "saved"
    """Where checkpoints go, and run folders without `--output`."""
    tensorboard_dir: str | None = None
    """Write the losses and validation metrics of each epoch there, for TensorBoard."""


class SequentialSettings(TrainingSettings):
    """What RecBole's sequential models have in common."""

    MAX_ITEM_LIST_LENGTH: PositiveInt = 50
    """How many of a user's latest events the model reads."""
    merge_behaviors: bool = False
    """Read and predict the events of every behavior, and not of the target alone."""
    loss_type: Literal["CE", "BPR"] = "CE"
    """`CE` ranks against all items, and `BPR` against the negatives of `train_neg_sample_args`."""
    train_neg_sample_args: NegativeSampling | None = None

    @model_validator(mode="after")
    def _negatives_follow_the_loss(self) -> "SequentialSettings":
        if self.loss_type == "BPR":
            self.train_neg_sample_args = self.train_neg_sample_args or NegativeSampling()
        else:
            self.train_neg_sample_args = None
        return self
