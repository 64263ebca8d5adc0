"""Going on from where a saved run's training stopped."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from recbole_dcmgnn.core.splits import Split
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.runs import folder, format_1
from recbole_dcmgnn.runs.attachments import TRAINING_STATE
from recbole_dcmgnn.training.config import Config
from recbole_dcmgnn.training.state import load_state

_MAY_CHANGE = ("epochs", "max_train_seconds", "refit", "refit_epochs", "mixed_precision")


def stored_split(path: Path, split: Split) -> Split:
    """The run's own split, provided that it was cut from the same events by the same rule."""
    result = folder.read_result(path)
    if result["format"] == 1:
        stored = format_1.read_split(path, result)
    else:
        stored = folder.Fitted.read(path, result).split
    if stored.rule != split.rule or not stored.test.any() or _content(stored) != _content(split):
        raise InputError(f"Cannot resume {path}: it was trained on other data or another split.")
    return replace(stored, candidates=split.candidates)


def training_state(path: Path, config: Config) -> dict[str, Any]:
    """Where training stopped, provided that this run is the same but longer."""
    result = folder.read_result(path)
    earlier = Config.stored(folder.read_settings(path, result), config.choice, gpu_id=None)
    if changed := [key for key in config.differences(earlier) if key not in _MAY_CHANGE]:
        raise InputError(f"Cannot resume {path}: it had other values of {', '.join(changed)}.")
    folder.verify(path, result, [TRAINING_STATE])
    state = load_state(path / TRAINING_STATE)
    if state["progress"]["ended"] != "patience":
        state["progress"]["ended"] = None
    return state


def _content(split: Split) -> list[Any]:
    log = split.log
    columns = (np.ascontiguousarray(column).tobytes() for column in log.events.columns().values())
    return [log.users.tolist(), log.items.tolist(), log.behaviors, log.target, *columns]
