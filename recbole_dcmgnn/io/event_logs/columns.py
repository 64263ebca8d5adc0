"""What the distinct texts of a column mean, and which of them make a row unusable."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_dcmgnn.core.interactions import SOLE_BEHAVIOR
from recbole_dcmgnn.io.event_logs import id_columns, parsing
from recbole_dcmgnn.io.event_logs.options import RETURN, LogOptions

EMPTY = {"user": "no user ID", "item": "no item ID", "behavior": "no behavior", "time": "no time"}
"""The fault of an empty cell, by role."""


class Meanings(NamedTuple):
    """For each text: a number, and for each way in which one can be unusable, a flag."""

    numbers: np.ndarray
    faults: dict[str, np.ndarray]

    def of(self, codes: np.ndarray) -> "Meanings":
        """Those of the texts at these places, without faults that none of them has."""
        faults = {cause: flags[codes] for cause, flags in self.faults.items() if flags.any()}
        return Meanings(self.numbers[codes], faults)


def ids(
    texts: pa.Array, counts: np.ndarray, side: str, options: LogOptions, *, fresh: bool
) -> tuple[Meanings, pa.Array]:
    """Each text's place among the IDs, and those. `counts` has the rows of each text."""
    places = np.arange(len(texts), dtype=np.int32)
    if options.strip_ids and not (trimmed := pc.utf8_trim_whitespace(texts)).equals(texts):
        places, texts = parsing.encode(pa.chunked_array([trimmed]))
    blank = parsing.is_blank(texts)
    if not fresh and not options.literal_ids:
        blank = blank | id_columns.stand_ins(texts, np.bincount(places, counts, len(texts)))
    broken = parsing.flags(pc.match_substring_regex(texts, r"[\t\r\n]"))
    faults = {EMPTY[side]: blank[places], f"a tab or line break in the {side} ID": broken[places]}
    return Meanings(places, faults), texts


def session_numbers(texts: pa.Array) -> np.ndarray:
    """A hash of each ID, or -1 for a blank one. It need only tell one user's sessions apart."""
    hashes = pd.util.hash_array(texts.to_numpy(zero_copy_only=False), categorize=False)
    return np.where(parsing.is_blank(texts), -1, (hashes >> 33).astype(np.int32))


@dataclass(frozen=True, eq=False)
class Behaviors:
    """The behaviors that a log has.

    Attributes:
        names: Each one's name. A listed one has the name by which it is listed.
        positions: Each one's place in the list, or -1.
        is_wanted: Whether each is listed, or blank.
        target: The target's place in `names`, or -1.
        returned: The place of the behavior that a negative quantity makes of the target.
    """

    names: list[str]
    positions: np.ndarray
    is_wanted: np.ndarray
    target: int
    returned: int

    @staticmethod
    def of(texts: pa.Array | None, options: LogOptions) -> tuple[Meanings, "Behaviors"]:
        """Also each text's place in `names`. Without texts, every row is of the target."""
        listed, faults = options.behaviors or [], {}
        given = [target := (listed or [SOLE_BEHAVIOR])[-1]]
        if texts is not None:
            faults[EMPTY["behavior"]] = blank = parsing.is_blank(texts)
            if options.thresholds is None:
                given = [_as_listed(text.strip(), options) for text in texts.to_pylist()]
            else:
                ratings = parsing.numbers(texts)
                faults["a rating that is not a number"] = np.isnan(ratings) & ~blank
                given = [listed[n] for n in np.searchsorted(options.thresholds, ratings, "right")]
        places, found = pd.factorize(np.array([*given, _as_listed(RETURN, options)], dtype=object))
        names = found.tolist()
        sole = dict.fromkeys(given, 0)  # if there are several, the log is refused later
        numbers = {name: n for n, name in enumerate(listed)} or sole
        positions = np.array([numbers.get(name, -1) for name in names]).astype(np.int8)
        own = names.index(target) if target in names else -1
        behaviors = Behaviors(names, positions, (positions >= 0) | (found == ""), own, places[-1])
        return Meanings(places[:-1].astype(np.int32), faults), behaviors


def _as_listed(name: str, options: LogOptions) -> str:
    position = options.behavior_named(name)
    return name if position is None else (options.behaviors or [])[position]
