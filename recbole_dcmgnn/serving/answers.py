"""Each kind of list, from IDs to an `Answer`. Python, the command line and HTTP all come here."""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any

import numpy as np

from recbole_dcmgnn.core.progress import Progress
from recbole_dcmgnn.core.threads import slices
from recbole_dcmgnn.core.vocabulary import Vocabulary
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.io.ids import id_texts
from recbole_dcmgnn.memory import check_fits
from recbole_dcmgnn.scorers.related import Relation
from recbole_dcmgnn.scorers.shelves import Weighted
from recbole_dcmgnn.serving import lookup
from recbole_dcmgnn.serving.ranker import Ranked
from recbole_dcmgnn.serving.rules import Batch, Ids, Rules
from recbole_dcmgnn.serving.state import State
from recbole_dcmgnn.serving.tables import Answer, Asked, ids_of

ROWS_PER_BLOCK = 1 << 16
_BYTES_PER_ROW = 36


def recommend(
    state: State, users: Ids | None, rules: Rules, explain: bool = False, ray: str | None = None
) -> Answer:
    """The lists of `Recommender.recommend`. `ray` is the address of a cluster that ranks them."""
    return Answer.joined(list(user_blocks(state, users, rules, explain, ray, at_once=True)))


def user_blocks(
    state: State,
    users: Ids | None,
    rules: Rules,
    explain: bool = False,
    ray: str | None = None,
    *,
    at_once: bool = False,
) -> Iterator[Answer]:
    """The same in parts of bounded size. `at_once` says that all parts will be kept."""
    ranker = state.ranker(rules, explain=explain)
    asked = asked_for(state.log.users, users, "user_id", "users")
    numbers, size = asked.numbers, _block_size(asked, ranker.k, at_once)
    parts: Iterator[Ranked] = (ranker(numbers[rows]) for rows in slices(len(numbers), size))
    if ray and len(numbers):
        from recbole_dcmgnn.serving.spread import spread

        parts = spread(ranker, numbers, size, ray)
    return _in_parts(state, asked, parts)


def related(state: State, relation: Relation, items: Ids | None, rules: Rules) -> Answer:
    """The lists of `Recommender.similar` or `together`."""
    return Answer.joined(list(item_blocks(state, relation, items, rules, at_once=True)))


def item_blocks(
    state: State, relation: Relation, items: Ids | None, rules: Rules, *, at_once: bool = False
) -> Iterator[Answer]:
    """The same in parts of bounded size. `at_once` says that all parts will be kept."""
    ranker, tables = state.ranker(rules), state.run.related
    asked = asked_for(state.log.items, items, "for_item", "items")
    blocks = slices(len(asked.numbers), _block_size(asked, ranker.k, at_once))
    parts = (Ranked(ranker.for_items(tables, relation, asked.numbers[rows])) for rows in blocks)
    return _in_parts(state, asked, parts)


def cart(state: State, items: Ids | Batch, user: Any, rules: Rules) -> Answer:
    """The list of `Recommender.cart`."""
    asked, users, _, given = _requests(state, user, items, "are ignored")
    is_known = given.items > 0
    starts = np.append(0, is_known.cumsum())[given.starts]
    carts = Weighted(starts, given.items[is_known], given.weights[is_known])
    lists = state.ranker(rules).for_carts(state.run.related, users, carts)
    return Answer(asked, Ranked(lists), state.log)


def rerank(state: State, user: Any, items: Ids | Batch, rules: Rules) -> Answer:
    """The list of `Recommender.rerank`."""
    outcome = "cannot meet where, and are left out" if rules.where else "come last"
    asked, users, texts, given = _requests(state, user, items, outcome)
    ranker = state.ranker(rules)
    lists = ranker.in_order(users, given)
    unknown: dict[int, list[str]] = {}
    if len(missing := np.flatnonzero(given.items == 0)) and not rules.where:
        allowed = set(texts if rules.allow is None else id_texts(rules.allow, "allow"))
        allowed -= set(() if rules.deny is None else id_texts(rules.deny, "deny"))
        room = (rules.k or len(texts)) - np.count_nonzero(lists.items, axis=1)
        for request, row in zip(given.requests[missing].tolist(), missing, strict=True):
            if texts[row] in allowed and len(unknown.setdefault(request, [])) < room[request]:
                unknown[request].append(texts[row])
    return Answer(asked, Ranked(lists), state.log, unknown=unknown)


def asked_for(
    known: Vocabulary, ids: Ids | None, column: str, what: str, outcome: str = "get what sells now"
) -> Asked:
    """The named IDs as named, or all in order of ID."""
    if ids is None:
        numbers = known.in_use()
        return Asked(column, known, numbers[ids_of(known, numbers).argsort()], None)
    numbers, texts = lookup.look_up(known, id_texts(ids, what), what)
    lookup.remark_on_unknown(texts, numbers, what, outcome)
    return Asked(column, known, numbers, texts)


def _requests(
    state: State, user: Any, items: Ids | Batch, outcome: str
) -> tuple[Asked | None, np.ndarray, list[str], Weighted]:
    """A batch's users, each request's user, and the IDs and numbers of the requests' items."""
    asked, users, is_batch = None, np.zeros(1, np.int32), isinstance(items, Mapping)
    if items is None or (is_batch and user is not None):
        raise InputError("Name the items, or give a dict from each user to items and no `user`.")
    groups = [
        id_texts(x, "items") for x in (items.values() if isinstance(items, Mapping) else [items])
    ]
    if (named := list(items) if isinstance(items, Mapping) else user) is not None:
        asked = asked_for(state.log.users, named, "user_id", "users", "count as strangers")
        if len(users := asked.numbers) != len(groups):
            raise InputError(f"{len(users):,} users are named for {len(groups):,} lists of items.")
    numbers, texts = lookup.look_up(state.log.items, [x for each in groups for x in each], "items")
    lookup.remark_on_unknown(texts, numbers, "items", outcome)
    starts = np.array([0, *accumulate(map(len, groups))])
    given = Weighted(starts, numbers.astype(np.int32), np.ones(len(numbers), np.float32))
    return asked if is_batch else None, users, texts, given


def _block_size(asked: Asked, k: int, at_once: bool) -> int:
    if at_once and (n_rows := len(asked.numbers) * k) > ROWS_PER_BLOCK:
        cure = "Lower k, or take the lists in parts from `blocks`."
        check_fits(n_rows * _BYTES_PER_ROW, f"A table of {n_rows:,} rows", cure)
    return max(1, ROWS_PER_BLOCK // k)


def _in_parts(state: State, asked: Asked, parts: Iterator[Ranked]) -> Iterator[Answer]:
    start, progress = 0, Progress()
    for ranked in parts:
        yield Answer(asked, ranked, state.log, start)
        start += len(ranked.lists.items)
        progress.reached("Lists", start, len(asked.numbers))
