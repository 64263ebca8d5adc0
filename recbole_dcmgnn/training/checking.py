"""The check of a run's merged settings, which reports all that is wrong at once."""

import logging
from collections.abc import Mapping, Sequence
from types import NoneType
from typing import Any

import pydantic

from recbole_dcmgnn.core.settings import TrainingSettings
from recbole_dcmgnn.errors import InputError, unknown
from recbole_dcmgnn.training import registry
from recbole_dcmgnn.training.habits import REFUSED, is_harmless
from recbole_dcmgnn.training.registry import ModelChoice
from recbole_dcmgnn.training.settings import RunSettings

logger = logging.getLogger(__name__)

_COMMON_METRICS = ("recall", "ndcg", "mrr", "hit", "precision", "map")


def is_unused(model: ModelChoice, key: str, value: Any) -> bool:
    """Whether this is a setting of RecBole or of another model, which this one has no use for."""
    if field := (RunSettings.model_fields | registry.settings_class(model).model_fields).get(key):
        return field.annotation is NoneType and value is not None  # it is switched off for good
    return is_harmless(key, value) or (not registry.takes_any_setting(model) and _is_a_setting(key))


def note_unused(whom: str, keys: Sequence[str]) -> None:
    if keys:
        logger.warning("These settings have no effect on %s: %s.", whom, ", ".join(keys))


def checked(
    model: ModelChoice, dataset: str | None, merged: dict[str, Any], idle: Sequence[str] = ()
) -> dict[str, Any]:
    """The settings with their defaults.

    One file may serve several models, so a setting without effect is no error. One notice names
    those in `idle`, those that another setting cancels, and those that the model does not have.
    """
    resolved: dict[str, Any] = {"model": registry.model_name(model), "dataset": dataset}
    unused = [key for key, value in merged.items() if is_unused(model, key, value)]
    rest = {key: value for key, value in merged.items() if key not in unused}
    own = [*RunSettings.model_fields, *registry.settings_class(model).model_fields]
    refused = [key for key in rest if key in REFUSED and key not in own]
    problems = [f"{key} {REFUSED[key]}." for key in refused]
    rest = {key: value for key, value in rest.items() if key not in refused}
    for schema in (RunSettings, registry.settings_class(model)):
        takes_all = schema.model_config.get("extra") == "allow"
        values = {k: rest.pop(k) for k in list(rest) if takes_all or k in schema.model_fields}
        try:
            resolved |= schema(**values).model_dump()
        except pydantic.ValidationError as error:
            problems += _bad_values(error, values)
    problems += [str(unknown("setting", key, own)) for key in rest]
    if "metrics" in resolved:
        problems += _check_metrics(resolved)
        if resolved["benchmark_filename"]:
            problems += _check_presplit(resolved)
    if problems:
        raise InputError("\n".join(problems))
    cancelled = [key for key in own if merged.get(key) and resolved[key] is None]
    note_unused(resolved["model"], list(dict.fromkeys([*idle, *cancelled, *unused])))
    return resolved


def _is_a_setting(key: str) -> bool:
    """Whether one of our models or one of RecBole's has this setting."""
    if key in TrainingSettings.model_fields:
        return True
    names = [*registry.LIGHT_SETTINGS, *registry.plugin_models(), *registry.stock_names()]
    return any(key in registry.settings_class(name).model_fields for name in names)


def _bad_values(error: pydantic.ValidationError, values: Mapping[str, Any]) -> list[str]:
    """The first complaint about each setting."""
    found: dict[str, str] = {}
    for each in error.errors():
        key = str(each["loc"][0]) if each["loc"] else "the settings"
        reason = each["msg"].removeprefix("Value error, ")
        if each["type"] == "extra_forbidden":
            inner = str(each["loc"][-1])
            reason = f"it has no key {inner!r}" + ". Put a space after the colon" * (":" in inner)
        shown = f" {values[key]!r}" if key in values else ""
        found.setdefault(key, f"Bad value{shown} for {key}: {reason}.")
    return list(found.values())


def _check_presplit(settings: Mapping[str, Any]) -> list[str]:
    counts = ("user_inter_num_interval", "item_inter_num_interval")
    filters = [key for key in counts if settings[key] not in (None, "[0,inf)")]
    filters += [key for key in ("val_interval", "rm_dup_inter") if settings[key]]
    return [f"{key} cannot filter data that comes split (benchmark_filename)." for key in filters]


def _check_metrics(settings: dict[str, Any]) -> list[str]:
    """What is wrong with the metrics. `valid_metric` is filled in."""
    metrics, topk = [name.lower() for name in settings["metrics"]], settings["topk"]
    rare = [name for name in metrics if name not in _COMMON_METRICS]
    if strange := [name for name in rare if name not in _ranking_metrics()]:
        return [str(unknown("ranking metric", name, _ranking_metrics())) for name in strange]
    if "gauc" in metrics and (
        settings["eval_args"]["mode"] != "full" or settings["test_candidates"]
    ):
        return ["GAUC is measured among all items, so it needs mode: full and no test_candidates."]
    by_nearness = sorted(topk, key=lambda k: abs(k - 10))
    computed = [name if name == "gauc" else f"{name}@{k}" for name in metrics for k in by_nearness]
    settings["valid_metric"] = (settings["valid_metric"] or computed[0]).lower()
    if settings["valid_metric"] in computed:
        return []
    return [
        f"valid_metric is {settings['valid_metric']}, which metrics and topk do not give. "
        f"Choose from: {', '.join(computed)}."
    ]


def _ranking_metrics() -> list[str]:
    from recbole.evaluator import metric_types
    from recbole.utils import EvaluatorType

    return [name for name, kind in metric_types.items() if kind == EvaluatorType.RANKING]
