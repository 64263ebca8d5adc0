"""The events of a format 1 folder, which held a recipe and no fitted arrays."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file

from recbole_dcmgnn.core.events import Events
from recbole_dcmgnn.core.interactions import Interactions
from recbole_dcmgnn.core.splits import ROW_SETS, Rule, Split
from recbole_dcmgnn.core.vocabulary import Vocabulary
from recbole_dcmgnn.runs.folder import read_json, verify

_IDS, _EVENTS = "ids.json", "events.safetensors"


def read_split(path: Path, result: Mapping[str, Any]) -> Split:
    verify(path, result, [_IDS, _EVENTS])
    ids, columns = read_json(path / _IDS), load_file(path / _EVENTS)
    row_sets = [columns.pop(name) for name in ROW_SETS]
    users, items = (
        Vocabulary.of(
            ids[f"{side}s"][1:], "integer" if side in result.get("integer_ids", ()) else "text"
        )
        for side in ("user", "item")
    )
    log = Interactions(Events(**columns), users, items, tuple(ids["behaviors"]), ids["target"])
    return Split(log, Rule(**ids["rule"]), *row_sets)
