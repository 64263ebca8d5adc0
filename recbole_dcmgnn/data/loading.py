"""From a data set's folder and its settings to a split."""

import logging
import re
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from recbole_dcmgnn.core.interactions import (
    SOLE_BEHAVIOR,
    Interactions,
    keep_counts_within,
    number_rows,
    sole_behavior,
)
from recbole_dcmgnn.core.splits import Rule, Split, rules_from
from recbole_dcmgnn.data.filters import within, without_duplicates
from recbole_dcmgnn.data.given_candidates import with_candidates
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.io.atomic import read_header, read_inter, require_columns
from recbole_dcmgnn.io.builtin import inter_path, make_if_missing

logger = logging.getLogger(__name__)

_FIELDS = {
    "user": ("USER_ID_FIELD", "user_id"),
    "item": ("ITEM_ID_FIELD", "item_id"),
    "behavior": ("BEHAVIOR_FIELD", "behavior"),
    "time": ("TIME_FIELD", "timestamp"),
}


class Settings(Protocol):
    """Settings by name: a plain dict, or RecBole's `Config`."""

    def __getitem__(self, key: str, /) -> Any: ...


def load_split(config: Settings) -> Split:
    """Read a data set's atomic files, making them first if it is built in, and split them."""
    split = _read_split(config)
    return with_candidates(split, Path(file)) if (file := config["test_candidates"]) else split


def _read_split(config: Settings) -> Split:
    folder, parts = Path(config["data_path"]), config["benchmark_filename"] or [""]
    make_if_missing(folder)
    attributes = {side: _read_attributes(folder, side, config) for side in ("user", "item")}
    frames = [_read(inter_path(folder, part), config, attributes) for part in parts]
    if len({"time" in frame for frame in frames[:-1]}) > 1 or "time" not in frames[0]:
        frames = [frame.drop(columns="time", errors="ignore") for frame in frames]
    frame = _stack(frames)
    if len(parts) == 1:
        limits = config["user_inter_num_interval"], config["item_inter_num_interval"]
        frame = keep_counts_within(frame, *(_bounds(limit) for limit in limits))
    if frame.empty:
        raise InputError(f"{inter_path(folder, parts[0])} has no rows to use.")
    behaviors = config["behaviors"] or sole_behavior(frame["behavior"])
    log, rows = number_rows(frame, behaviors, config["target_behavior"], config["split_seed"] or 0)
    if len(parts) == 1:
        return split_log(log, config)
    roles = np.array([0, 2] if len(parts) == 2 else [0, 1, 2], dtype=np.int8)
    return split_log(log, config, np.repeat(roles, [len(frame) for frame in frames])[rows])


def rules_of(config: Settings, log: Interactions, *, presplit: bool = False) -> tuple[Rule, Rule]:
    """The rules for the test set and for validation."""
    timed, repeats = log.events.time is not None, bool(config["repeatable"])
    holdout, eval_args = config["holdout"], config["eval_args"]
    return rules_from(holdout, eval_args, timed=timed, presplit=presplit, repeats=repeats)


def split_log(log: Interactions, config: Settings, part: np.ndarray | None = None) -> Split:
    """Split as the settings say. `part` gives each event's file, if the data came split."""
    log = log.with_negative(config["negative"])
    rules = rules_of(config, log, presplit=part is not None)
    seed = config["split_seed"] or 0
    if part is None:
        return Split.cut(log, rules, seed)
    if rules[0].holdout in ("time", "last") and np.isnan(log.events.columns()["time"]).any():
        raise InputError(f"holdout: {rules[0].holdout} needs times, and the test file has none.")
    split = Split.given(log, rules[1], seed, part)
    _report_dropped(split, part)
    if config["eval_args"].get("split") and (split.valid & (part == 1)).any():
        logger.warning("The split of eval_args has no effect: the files give all three parts.")
    return split


def _report_dropped(split: Split, part: np.ndarray) -> None:
    """Say how many target rows of the validation and test files are not predicted, and why."""
    targets = split.log.events.behavior == split.log.target
    for number, name, held in ((1, "validation", split.valid), (2, "test", split.test)):
        rows = targets & (part == number)
        replaced = number == 1 and (held & ~rows).any()
        if n_dropped := (rows if replaced else rows & ~held).sum():
            logger.warning(
                "%s of the %s target rows of the %s file are not predicted, because their pair is "
                "in an earlier file too, or the test hides them. --repeatable=true predicts "
                "repeats.%s",
                *(f"{n_dropped:,}", f"{rows.sum():,}", name),
                " Validation is cut from the training rows instead." * bool(replaced),
            )


def _bounds(interval: str | None) -> tuple[float, float]:
    """RecBole's `[5,inf)` as inclusive bounds."""
    match = re.fullmatch(r"([\[(])(\d+),(\d+|inf)([\])])", (interval or "[0,inf)").replace(" ", ""))
    if not match:
        raise InputError(f"{interval!r} is not an interval of counts such as '[5,inf)'.")
    return float(match[2]) + (match[1] == "("), float(match[3]) - (match[4] == ")")


def _dialect(config: Settings) -> tuple[str, str]:
    return config["field_separator"], config["encoding"] or "utf-8"


def _filtered_kinds(header: Mapping[str, str], config: Settings) -> dict[str, str]:
    """The columns of one file that `val_interval` names, with the type to read each as."""
    names = [name for name in config["val_interval"] or () if name in header]
    if sequences := [name for name in names if header[name].endswith("_seq")]:
        raise InputError(f"val_interval cannot filter {sequences[0]}, which holds sequences.")
    return {name: "float" if header[name] == "float" else "token" for name in names}


def _read_attributes(folder: Path, side: str, config: Settings) -> pd.DataFrame | None:
    """The IDs, as `side`, and the filtered columns of the `.user` or `.item` file of `load_col`."""
    if not (named := (config["load_col"] or {}).get(side)):
        return None
    path, field = folder / f"{folder.name}.{side}", config[_FIELDS[side][0]]
    require_columns(path, header := read_header(path, *_dialect(config)), named)
    frame = read_inter(path, _filtered_kinds(header, config) | {field: "token"}, *_dialect(config))
    return frame.assign(**{side: frame[field]})[within(frame, config["val_interval"] or {})]


def _read(path: Path, config: Settings, attributes: Mapping[str, Any]) -> pd.DataFrame:
    """One file, with the columns `user`, `item`, `behavior` and perhaps `time`."""
    header, allowed = read_header(path, *_dialect(config)), config["val_interval"] or {}
    tables = {side: table for side, table in attributes.items() if table is not None}
    require_columns(path, [*header, *chain(*tables.values())], allowed)
    require_columns(path, header, (config["load_col"] or {}).get("inter", []))
    names = {}
    for role, (key, default) in _FIELDS.items():
        name = config[key] or default
        optional = role == "time" or (role == "behavior" and not config["behaviors"])
        if name in header or name != default or not optional:
            names[name] = role
    kinds = {name: "float" if role == "time" else "token" for name, role in names.items()}
    frame = read_inter(path, _filtered_kinds(header, config) | kinds, *_dialect(config))
    kept = within(frame, allowed)
    frame = frame[list(names)].rename(columns=names)
    if "behavior" not in frame:
        frame["behavior"] = pd.Categorical.from_codes(np.zeros(len(frame), int), [SOLE_BEHAVIOR])
    if config["rm_dup_inter"]:  # RecBole too does this before it looks at values
        kept &= frame.index.isin(without_duplicates(frame, config["rm_dup_inter"]).index)
    if config["filter_inter_by_user_or_item"] and not config["benchmark_filename"]:
        for side, table in tables.items():
            kept &= frame[side].isin(table[side]).to_numpy()
    return frame if kept.all() else _without_unused_ids(frame[kept])


def _without_unused_ids(frame: pd.DataFrame) -> pd.DataFrame:
    names = ("user", "item", "behavior")
    return frame.assign(**{name: frame[name].cat.remove_unused_categories() for name in names})


def _stack(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate without turning the categories into millions of strings."""
    frames = [frame for frame in frames if len(frame)] or frames[:1]
    columns: dict[str, Any] = {
        name: pd.api.types.union_categoricals([frame[name] for frame in frames])
        for name in ("user", "item", "behavior")
    }
    if "time" in frames[0]:
        columns["time"] = np.concatenate([f.get("time", np.full(len(f), np.nan)) for f in frames])
    return pd.DataFrame(columns)
