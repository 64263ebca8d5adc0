"""The rows of a comparison: a label, a model and perhaps settings of its own."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.io.values import parse_settings, read_yaml
from recbole_dcmgnn.training import registry
from recbole_dcmgnn.training.checking import is_unused, note_unused
from recbole_dcmgnn.training.config import Config
from recbole_dcmgnn.training.registry import ModelChoice
from recbole_dcmgnn.training.resolving import check_sections, for_model
from recbole_dcmgnn.training.settings import DataSettings, RunSettings

REFERENCES = ("Pop", "History")
COMMON = (
    *DataSettings.model_fields,
    *("dataset", "refit", "seed", "metrics", "topk", "valid_metric", "tail_ratio"),
)
_NEXT_SETTING = re.compile(r":(?=\s*\w+=)")


@dataclass(frozen=True)
class Row:
    """One line of a comparison: a label, a model, and settings that beat all others."""

    label: str
    """What tables and plots call it."""
    model: ModelChoice
    """A model's name, its class, or `file.py:Class`."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Its search leaves these alone."""
    trials: int | None = None
    """The size of this row's search, if it is not the leaderboard's."""
    tuning: str | None = None
    """How the settings were chosen beforehand, for the reader."""
    published: str | None = None
    """Whose published figures to show. None is the model's, if the label is its name."""

    def config(self, dataset: str | None, given: Mapping[str, Any]) -> Config:
        """The row's settings on top of those given to all."""
        model = registry.find(self.model)
        return Config(model, dataset, None, {**for_model(model, given), **self.settings})

    @property
    def model_name(self) -> str:
        return registry.model_name(self.model)


Models = str | Path | type | Iterable[str | type | Row]
"""A YAML file of rows, `A,B:key=value`, or a list of such texts, of classes and of rows."""


def read_rows(models: Models) -> list[Row]:
    """The rows that were asked for, and then Pop and History if they were not."""
    rows: list[Row] = []
    for item in [models] if isinstance(models, str | Path | type) else models:
        if isinstance(item, Row | type):
            row = item if isinstance(item, Row) else Row(registry.model_name(item), item)
            rows.append(replace(row, model=registry.find(row.model)))
            continue
        for text in [str(item)] if isinstance(item, Path) else filter(None, split_at_commas(item)):
            rows += _expand(text)
    labels = Counter(row.label for row in rows)
    if repeated := [label for label, count in labels.items() if count > 1]:
        raise InputError(f"Two rows are called {repeated[0]}. Give each its own label.")
    return rows + [Row(name, name) for name in REFERENCES if name not in labels]


def split_at_commas(text: str) -> list[str]:
    """The parts between the commas that stand outside brackets and braces."""
    parts, depth = [""], 0
    for char in text:
        depth += (char in "[{") - (char in "]}")
        if char == "," and depth <= 0:
            parts.append("")
        else:
            parts[-1] += char
    return [part.strip() for part in parts]


def configs_of(rows: Sequence[Row], dataset: str | None, given: Mapping[str, Any]) -> list[Config]:
    """Each row's config, provided that all see the same data and are measured alike."""
    check_sections([row.model for row in rows], given)
    configs = [row.config(dataset, _meant_for(row, rows, given)) for row in rows]
    for row, config in zip(rows, configs, strict=True):
        for key in COMMON:
            if key in row.settings or config.settings[key] != configs[0].settings[key]:
                raise InputError(
                    f"{row.label} has its own {key}, but all rows must share the data, the seeds "
                    f"and the metrics. Set --{key} for all of them."
                )
    return configs


def used_by(models: Sequence[ModelChoice], given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that some row uses. The others draw one notice, and not one for each row."""
    unused = [key for key in given if all(_ignores(model, key, given[key]) for model in models)]
    note_unused("any row", unused)
    return {key: value for key, value in given.items() if key not in unused}


def _meant_for(row: Row, rows: Sequence[Row], given: Mapping[str, Any]) -> dict[str, Any]:
    """What is given to all, without the settings that are there for other rows."""
    return {
        key: value
        for key, value in given.items()
        if key in ("model", "models", "dataset", *RunSettings.model_fields)
        or _uses(row.model, key, value)
        or not any(_uses(other.model, key, value) for other in rows)
    }


def _uses(model: ModelChoice, key: str, value: Any) -> bool:
    has = registry.takes_any_setting(model) or key in registry.settings_class(model).model_fields
    return has and not _ignores(model, key, value)


def _ignores(model: ModelChoice, key: str, value: Any) -> bool:
    return key in registry.idle_settings(model) or is_unused(model, key, value)


def _expand(text: str) -> list[Row]:
    if text.lower().endswith((".yaml", ".yml")):
        return [_from_file(label, own or {}, text) for label, own in read_yaml(text).items()]
    if text == "all":
        names = [*registry.plugin_models(), "LightGCN", "BPR"]
        return [Row(name, name) for name in names]
    head, *pairs = (part.strip() for part in _NEXT_SETTING.split(text))
    label, _, name = head.rpartition("=")
    name = registry.model_name(model := registry.find(name.strip()))
    settings = parse_settings(dict(pair.split("=", 1) for pair in pairs))
    return [Row(label or (f"{name} ({', '.join(pairs)})" if pairs else name), model, settings)]


def _from_file(label: str, own: Any, path: str) -> Row:
    if not isinstance(own, Mapping):
        raise InputError(f"In {path}, {label} must map to its settings, as in {{model: BPR}}.")
    settings = dict(own)
    model = registry.find(str(settings.pop("model", label)))
    trials = settings.pop("trials", None)
    if trials is not None and (not isinstance(trials, int) or trials < 0):
        raise InputError(f"In {path}, {label} has trials: {trials}. Give a whole number from 0 up.")
    texts = [settings.pop(key, None) for key in ("tuning", "published")]
    return Row(label, model, settings, trials, *(None if t is None else str(t) for t in texts))
