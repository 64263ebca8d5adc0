"""What a log shows about its shop, and the settings that follow from it."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from recbole_dcmgnn.core.interactions import Interactions
from recbole_dcmgnn.core.sharded_graph import ShardedGraph

logger = logging.getLogger(__name__)

FEWEST_REPEATS = 0.05
"""From this share of repeat purchases on, goods count as bought again."""


def repeat_share(graph: ShardedGraph) -> float | None:
    """Of the later half of the target events, those on an item that the user had before.

    Rows less than a thousandth of the log's span apart are one purchase. Without times, a repeat
    cannot be told from a copy of a row, and the result is None.
    """
    if not graph.is_timed:
        return None
    bought, period = graph.purchases.head(), graph.period
    assert bought.time is not None
    bought = bought[
        (period.ages(bought.time) <= 2 * period.span / period.tick) & ~period.is_stray(bought.time)
    ]
    times = bought.times_or_zeros()
    counted = ~bought.is_repeat | (np.diff(times, prepend=0) > period.tick)
    counted &= times >= (np.median(times) if len(times) else 0)
    return float(bought.is_repeat[counted].mean()) if counted.any() else 0.0


def settle(
    log: Interactions, share: float | None, settings: Mapping[str, Any], *, ratings: bool
) -> dict[str, Any]:
    """Choose `repeatable`, `negative` and `hide` where the settings leave them open, and say so.

    `share` is the log's `repeat_share`.
    """
    target = log.behaviors[log.target]
    repeatable, negative, hide = (settings[key] for key in ("repeatable", "negative", "hide"))
    if repeatable is None:
        repeatable = not ratings and share is not None and share >= FEWEST_REPEATS
    if negative is None and ratings and log.target > 0:
        negative = log.behaviors[:1]
    negative = [log.behaviors[b] for b in log.with_negative(negative).negative]
    hide = hide or ["none" if repeatable else "all" if ratings else "target"]
    found = f"Without times, a repeat {target} event cannot be told from a copy of a row."
    if share is not None:
        found = f"{share:.0%} of recent {target} events repeat an item of the same user."
    effect = "Repeats are predicted too" if repeatable else "Only first ones are predicted"
    hidden = {
        "none": "nothing",
        "all": "all of a user's items",
        "target": f"a user's {target} items",
    }
    logger.info(
        "%s %s (repeatable: %s), and lists hide %s.",
        *(
            found,
            effect,
            str(repeatable).lower(),
            " and ".join(hidden.get(n, f"a user's {n} items") for n in hide),
        ),
    )
    if negative:
        logger.info("Negative, and so never a reward and never listed: %s.", ", ".join(negative))
    return {"repeatable": repeatable, "negative": negative, "hide": hide}
