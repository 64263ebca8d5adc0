"""What a data set holds, for `inspect`."""

from itertools import combinations

import numpy as np
import pandas as pd

from recbole_dcmgnn.core.events import contains
from recbole_dcmgnn.core.multiplex import MultiplexGraph
from recbole_dcmgnn.core.splits import Split

_MOST_PATTERNS = 20


def summarize(split: Split) -> dict[str, pd.DataFrame]:
    """Titled tables. All but the last describe the rows outside the test set."""
    log, graph = split.log, split.log.graph(split.known)
    sizes = {"users": len(log.users) - 1, "items": len(log.items) - 1, "events": len(log.events)}
    return {
        "Data set": pd.DataFrame([{**sizes, "holdout": split.rule.holdout}]),
        "Behaviors, without the test set": _behaviors(graph),
        "Commonest patterns": _patterns(graph),
        "Conversion": _conversion(graph),
        "Split": _parts(split),
    }


def _behaviors(graph: MultiplexGraph) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "behavior": f"{name} (target)" if b == graph.target else name,
            "events": int((graph.events.behavior == b).sum()),
            "pairs": int(graph.has(b).sum()),
            "users": np.count_nonzero(np.bincount(graph.user[graph.has(b)])),
            "items": np.count_nonzero(np.bincount(graph.item[graph.has(b)])),
        }
        for b, name in enumerate(graph.behaviors)
    )


def _patterns(graph: MultiplexGraph) -> pd.DataFrame:
    counts = pd.Series(graph.mask).value_counts().head(_MOST_PATTERNS)
    names = [graph.pattern_name(mask) for mask in counts.index]
    shares = counts.to_numpy() / max(len(graph.mask), 1)
    return pd.DataFrame({"pattern": names, "pairs": counts.to_numpy(), "share": shares})


def _conversion(graph: MultiplexGraph) -> pd.DataFrame:
    """From each behavior to the next and to the target: the share of pairs that show both."""
    steps = combinations(range(len(graph.behaviors)), 2)
    return pd.DataFrame(
        {
            "from": graph.behaviors[a],
            "to": graph.behaviors[b],
            "share of pairs": graph.has(b)[graph.has(a)].mean(),
        }
        for a, b in steps
        if (b == a + 1 or b == graph.target) and graph.has(a).any()
    )


def _parts(split: Split) -> pd.DataFrame:
    log, rows = split.log, []
    for name, before in (("train", None), ("valid", split.train), ("test", split.known)):
        part = log.graph(getattr(split, name))
        targets, visited = part.has(part.target), np.nan
        if before is not None and targets.any():
            known = log.graph(before)
            visited = contains(known.keys[known.has(known.auxiliary)], part.keys).mean()
        rows.append(
            {
                "part": name,
                "events": len(part.events),
                "target pairs": int(targets.sum()),
                "users": np.count_nonzero(np.bincount(part.user)),
                "already visited": visited,
            }
        )
    return pd.DataFrame(rows)
