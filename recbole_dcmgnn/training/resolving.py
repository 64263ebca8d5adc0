"""From files, flags and defaults to one checked mapping of settings, without torch or RecBole."""

import logging
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from recbole_dcmgnn.data.defaults import dataset_defaults, yielding_to
from recbole_dcmgnn.errors import InputError, unknown
from recbole_dcmgnn.io.values import parse_settings, read_yaml
from recbole_dcmgnn.training import registry
from recbole_dcmgnn.training.checking import checked
from recbole_dcmgnn.training.own_models import is_reference
from recbole_dcmgnn.training.registry import ModelChoice
from recbole_dcmgnn.training.settings import RunSettings

logger = logging.getLogger(__name__)

DEFAULT_MODEL = "DCMGNN"
OF_THE_MACHINE = ("checkpoint_dir", "show_progress", "tensorboard_dir", "resume", "gpu_id")
"""The settings that say where and how a run takes place, and change none of its results."""


def resolve_settings(
    model: ModelChoice | None,
    dataset: str | None,
    config_file_list: Iterable[str | Path] | None = None,
    config_dict: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Every setting of a run, checked, as plain data.

    From weakest to strongest: defaults, the data set's file, its section for the model, the preset,
    `config_file_list` and `config_dict`. If `model` or `dataset` is None, those two may name it.
    An event log has no data set, and so no data set's file. With `resume`, the stored run's
    settings stand in for all that is not given.
    """
    given = gather(config_file_list, config_dict)
    return resolve_model(model, dataset, given)[1]


def resolve_model(
    model: ModelChoice | None, dataset: str | None, given: Mapping[str, Any]
) -> tuple[ModelChoice, dict[str, Any]]:
    """The model as `registry.find` gives it, and its settings, from what `gather` gave."""
    given = dict(given)
    named = given.pop("model", None), given.pop("dataset", None)
    earlier = _resumed(given.get("resume"))
    model = model or named[0] or (_stored_model(earlier) if earlier else DEFAULT_MODEL)
    model, dataset = registry.find(model), dataset or named[1] or earlier.get("dataset")
    check_sections([model], given)
    given, idle = _without_idle(model, for_model(model, given))
    if earlier and earlier["model"] == registry.model_name(model):
        return model, checked(model, dataset, _still_known(model, earlier) | given, idle)
    data_path = given.get("data_path") or RunSettings().data_path
    defaults = yielding_to(given, for_model(model, dataset_defaults(dataset, data_path)))
    merged = defaults | _preset(model, given.get("preset")) | given
    return model, checked(model, dataset, merged, idle)


def stored_settings(
    settings: Mapping[str, Any],
    changes: Mapping[str, Any] | None = None,
    model: ModelChoice | None = None,
) -> dict[str, Any]:
    """Settings that were resolved before, checked again with no file read, and perhaps changed.

    Those of an earlier release may lack newer settings, and hold some that no longer exist.
    Stored settings never name code, so `model` must be given if it is not known by name.
    """
    model = registry.find(model or _stored_model(settings))
    if (name := registry.model_name(model)) != settings["model"]:
        raise InputError(f"The run's model is {settings['model']}, and not {name}.")
    kept = _still_known(model, settings)
    return checked(model, settings.get("dataset"), kept | parse_settings(changes or {}))


def gather(
    files: Iterable[str | Path] | None, *overrides: Mapping[str, Any] | None
) -> dict[str, Any]:
    """What the user set: the files in order, then the overrides."""
    given: dict[str, Any] = {}
    for path in [files] if isinstance(files, str | Path) else files or ():
        given = _layered(given, read_yaml(path))
        if is_reference(model := str(given.get("model"))):
            raise InputError(f"{path} names code, and settings run none. Use --model={model}.")
    for layer in overrides:
        given = _layered(given, parse_settings(layer or {}))
    return given


def _layered(weaker: Mapping[str, Any], stronger: Mapping[str, Any]) -> dict[str, Any]:
    """A stronger layer beats the weaker one's `models:` sections too, and adds its own to them."""
    sections = {
        name: {key: value for key, value in section.items() if key not in stronger}
        for name, section in _sections(weaker).items()
    }
    spelled = {registry.plain(name): name for name in sections}
    for name, section in _sections(stronger).items():
        sections.setdefault(spelled.get(registry.plain(name), name), {}).update(section)
    return {**weaker, **stronger} | ({"models": sections} if sections else {})


def for_model(model: ModelChoice, layer: Mapping[str, Any]) -> dict[str, Any]:
    """One layer of settings, with the `models:` sections of this model and its bases applied."""
    sections = {registry.plain(name): section for name, section in _sections(layer).items()}
    merged = {key: value for key, value in layer.items() if key != "models"}
    for name in _names_of(model):
        merged |= sections.get(name, {})
    return merged


def check_sections(models: Iterable[ModelChoice], layer: Mapping[str, Any]) -> None:
    """Refuse a `models:` section that is a slip for one of these models, and name other strays."""
    ours = [name for model in models for name in _names_of(model)]
    for name in _sections(layer):
        if registry.plain(name) in ours or registry.known_name(name):
            continue
        if get_close_matches(registry.plain(name), ours, cutoff=0.75):
            raise unknown("model", name, [*registry.model_names(), *ours])
        logger.warning("The settings under models: %s belong to no model of this run.", name)


def _names_of(model: ModelChoice) -> list[str]:
    """Each name that a section for this model may have."""
    names = [*registry.lineage(model), *([] if isinstance(model, str) else [model.__name__])]
    return list(dict.fromkeys(map(registry.plain, names)))


def _sections(layer: Mapping[str, Any]) -> Mapping[str, Any]:
    sections = layer.get("models") or {}
    if not (
        isinstance(sections, Mapping) and all(isinstance(s, Mapping) for s in sections.values())
    ):
        raise InputError("models must map each model's name to its settings.")
    return sections


def _preset(model: ModelChoice, preset: str | None) -> dict[str, Any]:
    if not preset:
        return {}
    presets = registry.traits(model).presets
    if not isinstance(preset, str) or preset not in presets:
        name, offered = registry.model_name(model), ", ".join(presets) or "-"
        raise InputError(f"{name} has no preset {preset!r}. It has: {offered}")
    return dict(presets[preset])


def _resumed(folder: str | None) -> dict[str, Any]:
    """The settings of the run to go on from, without those of the machine that it ran on."""
    if not folder:
        return {}
    path = Path(folder, "config.yaml")
    if "model" not in (settings := read_yaml(path) if path.is_file() else {}):
        raise InputError(f"Cannot resume {folder}: it is not a run folder.")
    return {key: value for key, value in settings.items() if key not in OF_THE_MACHINE}


def _stored_model(settings: Mapping[str, Any]) -> str:
    if name := registry.known_name(str(settings["model"])):
        return name
    raise InputError(
        f"The run's model, {settings['model']}, is not installed, and a run folder holds no code. "
        "Give its class: --model=file.py:Class, or model=Class in Python."
    )


def _still_known(model: ModelChoice, settings: Mapping[str, Any]) -> dict[str, Any]:
    known = RunSettings.model_fields.keys() | registry.settings_class(model).model_fields.keys()
    if registry.takes_any_setting(model):
        known = settings.keys() - {"model", "dataset"}
    return {key: value for key, value in settings.items() if key in known}


def _without_idle(model: ModelChoice, given: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The settings but those of training, if the model has no epochs, and which of those differ."""
    schema = registry.settings_class(model)
    idle = registry.idle_settings(model) & schema.model_fields.keys()
    defaults = schema.model_construct().model_dump(include=idle)
    changed = [key for key in given if key in idle and given[key] != defaults[key]]
    return {key: value for key, value in given.items() if key not in idle}, changed
