"""The features of candidates: a pure function of a history and the item index.

Training, evaluation, batch lists and live requests all come through here.
"""

from dataclasses import dataclass

import numpy as np

from recbole_dcmgnn.core.compiled import compiled
from recbole_dcmgnn.core.prefetching import AHEAD, prefetch
from recbole_dcmgnn.scorers.base import fitted_items
from recbole_dcmgnn.scorers.pattern_rank.candidates import NEW, OTHER, OWN, Candidates
from recbole_dcmgnn.scorers.pattern_rank.histories import Histories, pair_names, user_names
from recbole_dcmgnn.scorers.pattern_rank.index import ItemIndex
from recbole_dcmgnn.scorers.pattern_rank.overlap import overlap_names, overlaps
from recbole_dcmgnn.scorers.pattern_rank.walks import walk_names, walks


@dataclass(frozen=True, eq=False)
class Features:
    """A row of `table` for each of these `rows` of the candidates."""

    rows: np.ndarray
    table: np.ndarray


def feature_names(index: ItemIndex) -> list[list[str]]:
    """The columns for each kind of candidate. Only a catalog brings the kind `NEW`."""
    seasons = ["item.in_season.any", "item.in_season.target"] if index.seasons else []
    overlap, shelf = overlap_names(index.shelves)
    shared = ["constant", *walk_names(index), *overlap, *shelf, *user_names(index)]
    of_items = [*shared, *index.names, *seasons]
    return [[*of_items, *pair_names(index)], of_items, shared][: 3 if index.shelves else 2]


def featurize(histories: Histories, candidates: Candidates, index: ItemIndex) -> list[Features]:
    """The features of each kind of candidate."""
    of_rows = [walks(histories, candidates, index)]
    if index.shelves:
        of_rows += overlaps(histories, candidates.requests, candidates.items, index.shelves)
    for sums in of_rows[:2]:
        np.log1p(sums, out=sums)
    in_season = np.zeros((len(candidates.items), 0), np.float32)
    items = fitted_items(candidates.items, index.n_items)
    if index.seasons:
        seasons = index.seasons.edges.searchsorted(histories.latest)
        in_season = index.seasons.demand[items, seasons[candidates.requests]]
    users, kinds = np.log1p(histories.users), candidates.kinds(index)

    def features(kind: int) -> Features:
        rows = np.flatnonzero(kinds == kind)
        parts = [*((source, rows) for source in of_rows), (users, candidates.requests[rows])]
        if kind != NEW:
            parts += [(index.features, index.with_stand_ins(items[rows])), (in_season, rows)]
        if kind == OWN:
            parts.append((np.log1p(histories.pairs), candidates.pairs[rows]))
        table, column = np.empty((len(rows), 1 + sum(t.shape[1] for t, _ in parts)), np.float32), 1
        table[:, 0] = 1
        for source, taken in parts:
            column = _gather(source, taken.astype(np.uint32), table, column)
        return Features(rows, table)

    return [features(kind) for kind in ((OWN, OTHER, NEW) if index.shelves else (OWN, OTHER))]


@compiled
def _gather(source: np.ndarray, rows: np.ndarray, table: np.ndarray, first: int) -> int:
    """Copy `source[rows]` into `table` from column `first` on, and return the next column."""
    for n in range(len(rows)):
        row, coming = rows[n], rows[min(n + AHEAD, len(rows) - 1)]
        prefetch(source, coming, coming + 1)
        for column in range(source.shape[1]):
            table[n, np.uint64(first + column)] = source[row, column]
    return first + source.shape[1]
