"""Models by name: ours, then RecBole's, then those of other packages. Any other is a class."""

import importlib
import inspect
import pkgutil
import sys
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from itertools import takewhile
from typing import TYPE_CHECKING, Any, Literal

import pydantic

from recbole_dcmgnn.core.settings import TrainingSettings
from recbole_dcmgnn.errors import InputError, unknown
from recbole_dcmgnn.scorers.fitters import FITTERS
from recbole_dcmgnn.training.own_models import import_class, is_reference
from recbole_dcmgnn.training.stock_models import (
    described_by_recbole,
    stock_families,
    stock_names,
    stock_settings,
)
from recbole_dcmgnn.training.traits import Traits

if TYPE_CHECKING:
    from recbole_dcmgnn.models.base import Model

ModelChoice = str | type
"""A model's name, its class, `package.module:Class` or `path/file.py:Class`."""
ENTRY_POINTS = "recbole_dcmgnn.models"
LIGHT_SETTINGS: dict[str, type[pydantic.BaseModel]] = {
    name: fitter.Settings for name, fitter in FITTERS.items()
}
"""The settings of the models that need no trainer. Resolving them imports no torch or RecBole."""
_STOCK = "recbole.model."


def plain(name: str) -> str:
    """A name without what users may spell as they like."""
    return name.lower().replace("-", "").replace("_", "")


@cache
def plugin_models() -> dict[str, type["Model"]]:
    """Our own models, by the name that users type."""
    from recbole_dcmgnn import models
    from recbole_dcmgnn.models.base import Model

    found = {}
    for module in pkgutil.walk_packages(models.__path__, f"{models.__name__}."):
        if module.name.endswith(".stock"):  # slow to import, and loaded when asked for
            continue
        for value in vars(importlib.import_module(module.name)).values():
            if isinstance(value, type) and issubclass(value, Model) and "name" in vars(value):
                found[value.name] = value
    return found


@cache
def installed_models() -> dict[str, EntryPoint]:
    """The models that other packages offer."""
    return {entry.name: entry for entry in entry_points(group=ENTRY_POINTS)}


def model_names() -> list[str]:
    return list(dict.fromkeys([*plugin_models(), *stock_names(), *installed_models()]))


def known_name(name: str) -> str | None:
    """The proper spelling of a name typed in any case, with or without hyphens."""
    for names in (LIGHT_SETTINGS.keys, model_names):
        for candidate in names():
            if plain(candidate) == plain(name):
                return candidate
    return None


def find(model: ModelChoice) -> ModelChoice:
    """The proper name of a model that has one, and the class of any other.

    `package.module:Class` and `path/file.py:Class` are imported, which runs them.
    """
    if isinstance(model, str):
        if is_reference(model):
            return find(import_class(model))
        if name := known_name(model):
            return name
        if plain(model) in map(plain, described_by_recbole()):
            raise InputError(f"{model} needs attributes or facts, which no model is given here.")
        raise InputError(
            f"{unknown('model', model, model_names())} Give your own as --model=file.py:Class."
        )
    return _name_if_known(model) or _usable(model)


def model_name(model: ModelChoice) -> str:
    """What results call a model. Somebody else's never passes for one that is known by name."""
    if isinstance(model := find(model), str):
        return model
    name = _own_name(model)
    return f"{name} (own)" if known_name(name) else name


def reference_to(model: type) -> str:
    """What to give `--model` for this class."""
    if isinstance(name := find(model), str):
        return name
    module = sys.modules.get(model.__module__)
    is_script = getattr(getattr(module, "__spec__", None), "origin", None) is None
    file = getattr(module, "__file__", None) if is_script else None
    return f"{file or model.__module__}:{model.__name__}"


def lineage(model: ModelChoice) -> list[str]:
    """The names of the known models that a model derives from, eldest first, and then its own."""
    if isinstance(model := find(model), str):
        return [model]
    elders = filter(None, map(_name_if_known, reversed(model.__mro__)))
    return [*dict.fromkeys(elders), model_name(model)]


def model_class(model: ModelChoice) -> Any:
    if not isinstance(name := find(model), str):
        return name
    if name in plugin_models():
        return plugin_models()[name]
    if name not in stock_names():
        return _usable(installed_models()[name].load())
    corrected = importlib.import_module("recbole_dcmgnn.models.stock")
    if name in vars(corrected):
        return vars(corrected)[name]
    module = f"{_STOCK}{stock_families()[name]}_recommender.{name.lower()}"
    return getattr(importlib.import_module(module), name)


def traits(model: ModelChoice) -> Traits:
    return Traits.of(model_class(model))


def is_foreign(model: ModelChoice) -> bool:
    """Whether a model is neither ours nor RecBole's."""
    return model not in LIGHT_SETTINGS and model not in (*plugin_models(), *stock_names())


@cache
def settings_class(model: ModelChoice) -> type[pydantic.BaseModel]:
    """A model's settings. Those of a stock model are typed after the defaults in its YAML file.

    A plain RecBole model of somebody else's declares none, so it takes any.
    """
    if model in LIGHT_SETTINGS:
        return LIGHT_SETTINGS[str(model)]
    if model in stock_names():
        return stock_settings(str(model), sequential=model in stock_names("sequential"))
    if declared := traits(model).Settings:
        return declared
    elders = [name for name in lineage(model_class(model)) if name in stock_names()]
    sequential = model_class(model).type.name == "SEQUENTIAL"
    base = stock_settings(elders[-1] if elders else "", sequential=sequential)
    if sequential and not elders and _is_pairwise(model_class(model)):
        only_bpr: dict[str, Any] = {"loss_type": (Literal["BPR"], "BPR")}
        base = pydantic.create_model("Pairwise", __base__=base, **only_bpr)

    class AnySettings(base):  # type: ignore[misc, valid-type]
        model_config = pydantic.ConfigDict(extra="allow")

    return AnySettings


def takes_any_setting(model: ModelChoice) -> bool:
    return settings_class(model).model_config.get("extra") == "allow"


def idle_settings(model: ModelChoice) -> set[str]:
    """The settings that a model accepts only because models with epochs have them."""
    if model not in LIGHT_SETTINGS and model_class(model).type.name != "TRADITIONAL":
        return set()
    if takes_any_setting(model):  # it gets one pass over the batches
        return {"epochs"}
    own = takewhile(lambda base: base is not TrainingSettings, settings_class(model).__mro__)
    declared = {key for base in own for key in inspect.get_annotations(base)}
    return TrainingSettings.model_fields.keys() - (declared - {"epochs", "train_neg_sample_args"})


def _own_name(model: type) -> str:
    name = vars(model).get("name")
    return name if isinstance(name, str) and not is_reference(name) else model.__name__


def _name_if_known(model: Any) -> str | None:
    """RecBole's own classes stand for our corrected ones."""
    if not isinstance(model, type) or not (name := known_name(_own_name(model))):
        return None
    return name if model.__module__.startswith(_STOCK) or model_class(name) is model else None


def _usable(model: Any) -> type:
    kind = getattr(getattr(model, "type", None), "name", None)
    if not isinstance(model, type) or kind not in ("GENERAL", "SEQUENTIAL", "TRADITIONAL"):
        raise InputError(
            f"{model!r} cannot be trained here. A model is a class that derives from "
            "recbole_dcmgnn.Model or from RecBole's GeneralRecommender or SequentialRecommender."
        )
    return model


def _is_pairwise(model: type) -> bool:
    return getattr(getattr(model, "input_type", None), "name", None) == "PAIRWISE"
