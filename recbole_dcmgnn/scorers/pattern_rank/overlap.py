"""How much of a history has each candidate's category, brand, tags or words."""

import numpy as np

from recbole_dcmgnn.core.compiled import compiled, scratch
from recbole_dcmgnn.core.prefetching import AHEAD, prefetch_row
from recbole_dcmgnn.scorers.pattern_rank.histories import TASTES, Histories
from recbole_dcmgnn.scorers.shelves import Shelves

_OF_SHELF = ("items", "demand")


def overlap_names(shelves: Shelves | None) -> tuple[list[str], list[str]]:
    """The columns of the two tables of `overlaps`."""
    fields = ["+".join(field) for field in shelves.terms.fields] if shelves else []
    return (
        [f"overlap.{field}.{taste}" for field in fields for taste in TASTES],
        [f"shelf.{field}.{name}" for field in fields for name in _OF_SHELF],
    )


def overlaps(
    histories: Histories, requests: np.ndarray, items: np.ndarray, shelves: Shelves
) -> tuple[np.ndarray, np.ndarray]:
    """For each candidate and field: the weight of the history's other items that share its terms,
    before the logarithm; and the size and demand of its shelves."""
    terms, n_fields = shelves.terms, len(shelves.terms.fields)
    tables = [np.zeros((len(items), n_fields * len(x)), np.float32) for x in (TASTES, _OF_SHELF)]
    is_sole = np.bincount(terms.field_of)[terms.field_of] == 1
    _overlap(
        (histories.starts, histories.items, histories.tastes),
        (requests.searchsorted(np.arange(len(histories.starts), dtype=np.int32)), items),
        (terms.table, terms.field_of, is_sole, terms.rarity, shelves.sums),
        scratch(len(terms.rarity) * len(TASTES), "terms"),
        scratch(len(terms.table)).view(np.int32),
        *tables,
    )
    return tables[0], tables[1]


@compiled
def _overlap(
    histories: tuple,
    candidates: tuple,
    catalog: tuple,
    profile: np.ndarray,
    pair_of: np.ndarray,
    shared: np.ndarray,
    of_shelves: np.ndarray,
) -> None:
    starts, own, tastes = histories
    candidate_starts, items = candidates
    table, field_of, is_sole, rarity, sums = catalog
    n = tastes.shape[1]
    for request in range(len(starts) - 1):
        for pair in range(starts[request], starts[request + 1]):
            prefetch_row(table, own[min(pair + AHEAD, len(own) - 1)])
            if own[pair] < len(table):
                pair_of[own[pair]] = pair + 1
                for term in table[own[pair]]:
                    for taste in range(n):
                        profile[term * n + taste] += tastes[pair, taste]
        for row in range(candidate_starts[request], candidate_starts[request + 1]):
            coming = items[min(row + AHEAD, len(items) - 1)]
            prefetch_row(table, coming)
            prefetch_row(pair_of, coming)
            for column in range(table.shape[1] if items[row] < len(table) else 0):
                term = table[items[row], column]
                if term:
                    field, pair = field_of[column], pair_of[items[row]]
                    weight = np.float32(1) if is_sole[column] else rarity[term] ** 2
                    for taste in range(n):
                        others = profile[term * n + taste] - (
                            tastes[pair - 1, taste] if pair else 0
                        )
                        shared[row, field * n + taste] += weight * max(others, 0)
                    for kind in range(2):
                        of_shelves[row, 2 * field + kind] += weight * sums[term, kind]
        for item in own[starts[request] : starts[request + 1]]:
            if item < len(table):
                pair_of[item] = 0
                for term in table[item]:
                    for taste in range(n):
                        profile[term * n + taste] = 0
