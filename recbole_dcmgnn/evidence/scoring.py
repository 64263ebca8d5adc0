"""The metrics of any tool's lists on later events."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from recbole_dcmgnn.core.interactions import Interactions, number_rows
from recbole_dcmgnn.core.vocabulary import Vocabulary
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.evidence.cases import Cases, by_history
from recbole_dcmgnn.evidence.intervals import intervals
from recbole_dcmgnn.evidence.list_files import ListTable, read_lists
from recbole_dcmgnn.evidence.spellings import positions_in
from recbole_dcmgnn.io.event_logs.options import LogOptions
from recbole_dcmgnn.io.event_logs.reading import read_log
from recbole_dcmgnn.io.event_logs.sources import LogInput, OneInput
from recbole_dcmgnn.io.event_logs.sources.inputs import labelled_inputs
from recbole_dcmgnn.memory import check_fits
from recbole_dcmgnn.serving.recommender import Recommender

logger = logging.getLogger(__name__)

_FILTERS = {"last_days", "min_user_events", "min_item_events"}
_ENOUGH_ITEMS = 20
"""With this many items in the events, lists that hold none of them are in other IDs."""
_BYTES_PER_RANK = 40


@dataclass(frozen=True, eq=False)
class Scorecard:
    """What `evaluate` has found.

    Both tables have the column `purchases`, which says what counts in a row. It is `all`, or
    `listed` for those of the buyers who have a list in every table. With a run, it may also be
    `not_bought` or `unvisited`: items that the user had not bought before, or not met at all.

    Attributes:
        metrics: A row for each table of lists: its `users`, how many of those (or of their
            items) have `no_list`, the number of distinct `items` shown, and the metrics.
        intervals: A row for each table and metric: the `mean` with its 95% interval from `low` to
            `high`, and the `lead` of the first table over this one with its paired interval. The
            `verdict` on the first is `ahead`, `behind` or `unclear`, by `p_holm`.
    """

    metrics: pd.DataFrame
    intervals: pd.DataFrame

    def __repr__(self) -> str:
        return self.metrics.to_string(index=False)


def evaluate(
    lists: OneInput | Sequence[OneInput] | Mapping[str, OneInput],
    events: LogInput,
    k: int = 10,
    *,
    run: Recommender | None = None,
    list_user: str | None = None,
    list_item: str | None = None,
    list_rank: str | None = None,
    list_score: str | None = None,
    list_encoding: str = "utf-8",
    **options: Any,
) -> Scorecard:
    """Score any tool's lists on events that came after they were made.

    Every user with a target event counts, and counts once. One without a list scores zero. Lists
    for items, which have the column `for_item`, are scored on the other items of the same session.

    Args:
        lists: A file or a DataFrame with a row for each listed item; several of them; or a mapping
            of names to them. The first is compared with each of the others.
        events: The later events, in any form that `fit` takes.
        k: How many items of each list count.
        run: A recommender that was fitted on the earlier events. It gives the options of the log,
            and tells which purchases were new to their users.
        list_user: The lists' column of users, if not `user_id` or as in the events.
        list_item: The lists' column of items, if not `item_id` or as in the events.
        list_rank: The column that orders a list, lowest first, if not `rank` or `position`.
        list_score: The column that orders a list without ranks, highest first, if not `score`.
            Without either, the order of the rows holds.
        list_encoding: The encoding of the lists' text files.
        **options: How to read the events, such as `user`, `item`, `behavior` and `behaviors`.
    """
    if not isinstance(k, Integral) or k < 1:
        raise InputError(f"k is {k!r}. Ask for a whole number of items, from 1 up.")
    usual = {"user": "user_id", "item": "item_id"}
    usual |= run.reading.model_dump(exclude=_FILTERS) if run else {}
    reading = LogOptions.of(usual | {key: v for key, v in options.items() if v is not None})
    columns = {"user": list_user, "item": list_item, "rank": list_rank, "score": list_score}
    named = {role: name for role, name in columns.items() if name}
    tables = [read_lists(*each, named, reading, list_encoding) for each in _named(lists).items()]
    for role, name in named.items():
        if not any(name in table.used for table in tables):
            raise InputError(f"--list_{role} names the column {name!r}, which no table uses.")
    for_items = tables[0].for_items
    if any(table.for_items != for_items for table in tables):
        raise InputError(
            "Lists for users and lists for items cannot be compared. Score them apart."
        )

    later = _purchases(events, reading)
    owners = later.items if for_items else later.users
    n_lists = len(later.events) if for_items else len(owners)
    check_fits(n_lists * k * _BYTES_PER_RANK, f"Scoring lists of {k:,}", "Lower k.")
    ranked = {t.name: _ranked(t, owners, later.items, k, reading.literal_ids) for t in tables}
    parts = {"all": np.ones(len(later.events), dtype=bool)}
    if run:
        parts = by_history(later, run, literal=reading.literal_ids)
    if for_items:
        cases = {"all": Cases.of_items(later.events[parts["all"]])}
    else:
        cases = {name: Cases.of_users(later.events[flags]) for name, flags in parts.items()}
    is_listed = np.all([each[cases["all"].owners, 0] for each in ranked.values()], axis=0)
    if not is_listed.all():
        cases["listed"] = cases["all"].select(is_listed)
    cards = [_score(name, each, ranked) for name, each in cases.items() if len(each)]
    return Scorecard(*(pd.concat(each, ignore_index=True) for each in zip(*cards, strict=True)))


def _purchases(given: LogInput, reading: LogOptions) -> Interactions:
    """The target events, with the IDs of all events."""
    read = read_log(given, reading)
    logger.info("Read %s.", read)
    if read.options.behavior is None:
        logger.info("Each row counts as a purchase. If some are not, pass --behavior.")
    log, rows = number_rows(read.frame, read.behaviors)
    sessions = read.frame["session"].to_numpy(np.int32)[rows] if reading.session else None
    events = replace(log.events, session=sessions)
    return replace(log, events=events[events.behavior == log.target])


def _named(lists: Any) -> dict[str, Any]:
    named = {}
    for n, (label, given) in enumerate(labelled_inputs(lists), 1):
        name = label or (str(given) if isinstance(given, str | PathLike) else f"lists {n}")
        if name in named:
            raise InputError(f"{name} is named twice. Give each table of lists once.")
        named[name] = given
    return named


def _ranked(
    table: ListTable, owners: Vocabulary, items: Vocabulary, k: int, literal: bool
) -> np.ndarray:
    """The first K items of each of the events' `owners`.

    An item that the events lack has a negative number, and 0 is an empty place.
    """
    what = f"The {'for_item' if table.for_items else 'user'} column of {table.name}"
    owner = _numbers(table.owners, owners, what, literal, 1)
    item = _numbers(table.items, items, f"The item column of {table.name}", literal, _ENOUGH_ITEMS)
    item = np.where(item > 0, item, -1 - table.items.codes.astype(np.int32))
    rows = pd.DataFrame({"owner": owner, "item": item})[owner > 0]
    if table.for_items:  # many tools list an item as its own nearest neighbor
        rows = rows[rows["owner"] != rows["item"]]
    if n_copies := (is_copy := rows.duplicated()).sum():
        logger.warning(
            "%s: %s rows repeat an item of their list, and count once, at its best place.",
            *(table.name, f"{n_copies:,}"),
        )
    rows = rows[~is_copy]
    rows = rows.assign(place=rows.groupby("owner").cumcount()).query(f"place < {k}")
    lists = np.zeros((len(owners), k), dtype=np.int32)
    lists[rows["owner"], rows["place"]] = rows["item"]
    if n_short := np.count_nonzero((lists[:, 0] != 0) & (lists[:, -1] == 0)):
        logger.warning(
            "%s: %s lists have fewer than %d items. An empty place counts as a miss.",
            *(table.name, f"{n_short:,}", k),
        )
    return lists


def _numbers(
    ids: pd.Categorical, known: Vocabulary, what: str, literal: bool, enough: int
) -> np.ndarray:
    """Each row's number in the events, or 0. With `enough` known IDs, some must be shared."""
    given, known_ids = ids.categories.tolist(), known.tolist()[1:]
    numbers = 1 + positions_in(known_ids, given, what, literal=literal)
    if not numbers.any() and len(known_ids) >= enough:
        raise InputError(
            f"{what} shares no ID with the events: it has {', '.join(map(repr, given[:3]))}, and "
            f"they have {', '.join(map(repr, known_ids[:3]))}. Check the columns, and that both "
            "use the same IDs."
        )
    return numbers[ids.codes]


def _score(
    purchases: str, cases: Cases, ranked: Mapping[str, np.ndarray]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows, values = [], {}
    for name, lists in ranked.items():
        values[name], shown = cases.metrics(lists), lists[np.unique(cases.owners)]
        counts = {
            "users": len(values[name]),
            "no_list": np.count_nonzero(shown[:, 0] == 0),
            "items": np.count_nonzero(np.unique(shown)),
        }
        rows.append({"purchases": purchases, "lists": name, **counts, **values[name].mean()})
    return pd.DataFrame(rows), pd.concat(_intervals(purchases, values))


def _intervals(purchases: str, values: Mapping[str, pd.DataFrame]) -> Iterator[pd.DataFrame]:
    for metric in next(iter(values.values())):
        table = intervals({name: each[metric].to_numpy() for name, each in values.items()})
        yield pd.DataFrame({"purchases": purchases, "metric": metric, **table})
