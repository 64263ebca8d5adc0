"""The figures that a run keeps for its page. They are sums over users, and name none."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from recbole_dcmgnn.evaluation.evaluating import Evaluation, is_met
from recbole_dcmgnn.evaluation.metrics import PER_USER, Hits
from recbole_dcmgnn.evaluation.task import Task
from recbole_dcmgnn.evidence.intervals import intervals

BANDS = (0.2, 0.8)
"""Best sellers make the first fifth of the known sales, and the long tail the last fifth."""


def page_figures(task: Task, tests: Mapping[str, Evaluation], k: int) -> dict[str, Any]:
    """From the detailed tests of the model, which comes first, and of its rivals."""
    lists = {name: test.lists[:, :k] for name, test in tests.items()}
    hits = {name: Hits.of(task.users, each, task.labels) for name, each in lists.items()}
    unmet = task.labels[~is_met(task)]
    discoveries = {
        name: Hits.of(task.users, test.discoveries[:, :k], unmet) for name, test in tests.items()
    }
    bands = _bands(task.counts.buyers)
    bands = np.pad(bands, (0, task.known.n_listable - len(bands)), constant_values=len(BANDS))
    plain = Hits.of(task.users, next(iter(lists.values())), unmet)
    times = task.labels.time
    return {
        "k": k,
        "purchases": len(task.labels),
        "unmet": len(unmet),
        "period": None if times is None else [float(times.min()), float(times.max())],
        "recall": _rows(hits, "recall"),
        "hit": _rows(hits, "hit"),
        "discovery": _rows(discoveries, "recall") if len(unmet) else [],
        "plain_discovery": float(_values(plain, "recall").mean()) if len(unmet) else None,
        "new_items": _n_new_items(task),
        "popularity": {
            "items": np.bincount(bands[1:], minlength=len(BANDS) + 1).tolist(),
            "bought": _shares(bands[task.labels.item]),
            "listed": {name: _shares(bands[each[each > 0]]) for name, each in lists.items()},
        },
    }


def _values(hits: Hits, metric: str) -> np.ndarray:
    return PER_USER[metric](hits.flags, hits.n_labels)


def _n_new_items(task: Task) -> int:
    """How many of the held-out items only the catalog knows."""
    if task.known.catalog is None:
        return 0
    is_new = task.known.catalog.terms.is_listed.copy()
    is_new[np.flatnonzero(task.counts.users)] = False
    return int(np.count_nonzero(is_new[np.unique(task.labels.item)]))


def _rows(hits: Mapping[str, Hits], metric: str) -> list[dict[str, Any]]:
    values = {name: _values(each, metric) for name, each in hits.items()}
    return json.loads(intervals(values).to_json(orient="records"))


def _bands(buyers: np.ndarray) -> np.ndarray:
    """Each item's band. Items with equally many buyers share one."""
    sales = np.bincount(buyers, weights=buyers)
    share_of_stronger = 1 - sales.cumsum() / max(sales.sum(), 1)
    return np.searchsorted(BANDS, share_of_stronger, side="right")[buyers]


def _shares(bands: np.ndarray) -> list[float]:
    return (np.bincount(bands, minlength=len(BANDS) + 1) / max(len(bands), 1)).tolist()
