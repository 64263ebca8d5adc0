"""RecBole's `Config`, with every key and value checked and nothing evaluated."""

import hashlib
import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle
import recbole.config
import torch
import yaml
from recbole.utils import ModelType

from recbole_dcmgnn import compat  # noqa: F401 - RecBole does not run without it
from recbole_dcmgnn.core.settings import TrainingSettings
from recbole_dcmgnn.errors import InputError, unknown
from recbole_dcmgnn.io.builtin import BUNDLED, MAKERS
from recbole_dcmgnn.io.files import sha256
from recbole_dcmgnn.training import registry
from recbole_dcmgnn.training.code import code_digest
from recbole_dcmgnn.training.pretrained import pretrained_files
from recbole_dcmgnn.training.registry import ModelChoice
from recbole_dcmgnn.training.resolving import OF_THE_MACHINE, gather, resolve_model, stored_settings
from recbole_dcmgnn.training.settings import RunSettings
from recbole_dcmgnn.training.traits import Traits

logger = logging.getLogger(__name__)

_NO_EFFECT_ON_RESULTS = ("data_path", *OF_THE_MACHINE)


class _Loader(yaml.CSafeLoader):
    """For RecBole's own files of defaults."""


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"\d+[eE][-+]?\d+$"), None)


@dataclass(frozen=True)
class Parcel:
    """A config on its way to another process, which refuses it if it sees other data files."""

    settings: dict[str, Any]
    model: bytes
    files: dict[str, str]

    def open(self, **changes: Any) -> "Config":
        config = Config.stored(self.settings, cloudpickle.loads(self.model), **changes)
        if self.files and self.files != config.own_files():
            raise InputError(f"Every node needs {', '.join(self.files)} in {config['data_path']}.")
        return config


class Config(recbole.config.Config):
    """The settings of one run.

    From weakest to strongest: defaults, the data set's file, its section for the model, the preset,
    `config_file_list` and `config_dict`. `settings` holds the result as plain data, from which
    `Config.stored(settings)` builds the same again.
    """

    def __init__(
        self,
        model: ModelChoice | None = None,
        dataset: str | None = None,
        config_file_list: Iterable[str | Path] | None = None,
        config_dict: Mapping[str, Any] | None = None,
    ) -> None:
        self._build(*resolve_model(model, dataset, gather(config_file_list, config_dict)))

    @classmethod
    def stored(
        cls, settings: Mapping[str, Any], model: ModelChoice | None = None, **changes: Any
    ) -> "Config":
        """The config that had these `settings`, whatever files of settings there are now.

        `model` is needed if it is somebody else's and is not installed.
        """
        config, checked = cls.__new__(cls), stored_settings(settings, changes, model)
        config._build(registry.find(model or checked["model"]), checked)
        return config

    def _build(self, model: ModelChoice, settings: dict[str, Any]) -> None:
        self.choice, self.settings, self._read = model, settings, set[str]()
        try:
            copy = json.loads(json.dumps(settings))  # RecBole changes what it is given
        except TypeError as error:
            raise InputError(f"Settings must be plain numbers, text and lists. {error}.") from None
        model_class = registry.model_class(model)
        if not hasattr(model_class, "input_type") and "loss_type" not in settings:
            raise InputError(
                f"{settings['model']} needs the attribute input_type: InputType.PAIRWISE for "
                "batches with negatives, or InputType.POINTWISE for those with labels."
            )
        copy["repeatable"] = True  # RecBole insists on it for sequential models, and we need not
        super().__init__(model_class, settings["dataset"] or "", config_dict=copy)
        self["dataset"], self["repeatable"] = settings["dataset"], settings["repeatable"]
        for name in registry.lineage(model):
            if name in registry.stock_names():  # RecBole picks its loader and trainer by this name
                self["model"] = name

    def __getitem__(self, key: str) -> Any:
        self._read.add(key)
        return super().__getitem__(key)

    def __getattr__(self, key: str) -> Any:
        value = super().__getattr__(key)
        self._read.add(key)
        return value

    @property
    def file_name(self) -> str:
        """The model's name, fit to be part of a file's."""
        return re.sub(r"\W+", "-", self.settings["model"]).strip("-")

    @property
    def traits(self) -> Traits:
        return Traits.of(self.model_class)

    def unread(self) -> list[str]:
        """The model's own settings that were changed and never asked for. Each is given once."""
        common = {"model", "dataset", *RunSettings.model_fields, *TrainingSettings.model_fields}
        defaults = registry.settings_class(self.choice).model_construct().model_dump().items()
        changed = {key for key, value in self.settings.items() if (key, value) not in defaults}
        unread = changed - common - self._read
        self._read |= unread
        return sorted(unread)

    @contextmanager
    def noting_unset(self) -> Iterator[None]:
        """Name what somebody else's model asks for in vain, as RecBole silently gives it None."""
        before, self._read = self._read, set()
        try:
            yield
        finally:
            unset = sorted(self._read - self.final_config_dict.keys())
            self._read |= before
            if unset and registry.is_foreign(self.choice):
                logger.warning(
                    "%s got None for %s. Give its settings as flags or in --config_files.",
                    *(self.settings["model"], ", ".join(unset)),
                )

    def changed(self, **changes: Any) -> "Config":
        """The same settings but for these."""
        return Config.stored(self.settings, self.choice, **changes)

    def portable(self, **changes: Any) -> Parcel:
        """The config for another process, with the model's class if that cannot be imported."""
        settings, sums = self.settings | changes, self.own_files()
        for key in ("tensorboard_dir", *(["data_path"] if sums else []), *self._pretrained()):
            settings[key] = settings[key] and str(Path(settings[key]).resolve())
        return Parcel(settings, cloudpickle.dumps(self.choice), sums)

    def fingerprint(self) -> str:
        """Stands for the settings, the code and the further files that can change a result."""
        decisive = [self._decisive(), self.own_files(), code_digest(self.model_class)]
        decisive += [
            sha256(path) for path in self._pretrained().values() if path and path.is_file()
        ]
        return hashlib.sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()

    def differences(self, other: "Config") -> list[str]:
        """The settings that differ and can change a result."""
        theirs = other._decisive()
        return [key for key, value in self._decisive().items() if theirs.get(key) != value]

    def own_files(self) -> dict[str, str]:
        """The checksums of the further atomic files that the model reads."""
        folder, suffixes = Path(self["data_path"]), self.traits.own_files
        paths = (folder / f"{folder.name}.{suffix}" for suffix in suffixes)
        return {path.name: f"sha256:{sha256(path)}" for path in paths if path.is_file()}

    def _pretrained(self) -> dict[str, Path | None]:
        return pretrained_files(self["model"], self.settings)

    def _decisive(self) -> dict[str, Any]:
        return {k: value for k, value in self.settings.items() if k not in _NO_EFFECT_ON_RESULTS}

    def _load_cmd_line(self) -> dict[str, Any]:
        """The stock class reads `sys.argv`, even as a library."""
        return {}

    def _convert_config_dict(self, config_dict: dict[str, Any]) -> dict[str, Any]:
        """The stock class runs `eval` on every string."""
        return config_dict

    def compatibility_settings(self) -> None:
        """The stock class adds names to NumPy."""

    def _build_yaml_loader(self) -> type:
        """The stock class changes how all of the process reads YAML."""
        return _Loader

    def wants_gpu(self) -> bool:
        """Whether the run would use a GPU. A model without epochs does only if it says so."""
        if (can := self.traits.uses_gpu) is None:
            can = self["MODEL_TYPE"] != ModelType.TRADITIONAL
        return can and self["use_gpu"] and self["gpu_id"] != ""

    def _init_device(self) -> None:
        """The stock class overwrites `CUDA_VISIBLE_DEVICES`, and ignores `use_gpu`."""
        device = torch.device("cuda" if self.wants_gpu() and torch.cuda.is_available() else "cpu")
        if device.type == "cuda" and self["gpu_id"]:
            index, count = int(self["gpu_id"].partition(",")[0]), torch.cuda.device_count()
            if index >= count:
                raise InputError(f"gpu_id is {index}, but the visible GPUs are 0 to {count - 1}.")
            device = torch.device("cuda", index)
        self.final_config_dict.update(device=device, single_spec=True, local_rank=0)


def check_dataset_exists(config: Config) -> None:
    if not config["dataset"]:
        raise InputError(f"Name a data set with --dataset: {', '.join(MAKERS)} or your own.")
    folder = Path(config["data_path"])
    if not folder.is_dir() and folder.name not in MAKERS:
        local = [path.parent.name for path in folder.parent.glob("[!.]*/*.inter")]
        names = [*MAKERS, *local, *(path.name for path in BUNDLED.iterdir())]
        expected = folder / f"{folder.name}.inter"
        raise InputError(f"{unknown('data set', folder.name, names)} There is no {expected}.")
