"""Any tool's lists, from a table with a row for each listed item."""

import logging
import re
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_dcmgnn.errors import InputError, unknown
from recbole_dcmgnn.io.event_logs import id_columns, parsing
from recbole_dcmgnn.io.event_logs.options import LogOptions
from recbole_dcmgnn.io.event_logs.sources.base import Source
from recbole_dcmgnn.io.event_logs.sources.cells import Cells, joined
from recbole_dcmgnn.io.event_logs.sources.inputs import open_sources

logger = logging.getLogger(__name__)

FOR_ITEM = "for_item"
_USUAL = {
    "user": ("user_id", "user"),
    "item": ("item_id", "item"),
    "rank": ("rank", "position"),
    "score": ("score",),
}


@dataclass(frozen=True, eq=False)
class ListTable:
    """Rows of listed items, best first.

    Attributes:
        name: What the lists are called.
        owners: Whom each row's list is for: a user or, if `for_items`, an item.
        items: Each row's item.
        for_items: Whether these are lists for product pages.
        used: The names of the columns that were read.
    """

    name: str
    owners: pd.Categorical
    items: pd.Categorical
    for_items: bool
    used: frozenset[str]


def read_lists(
    name: str, given: Any, named: Mapping[str, str], log: LogOptions, encoding: str
) -> ListTable:
    """Read a table in any format that a log may have.

    Args:
        name: What the lists are called.
        given: A file, folder or frame.
        named: The column to look for first, for any of `user`, `item`, `rank` and `score`.
        log: The options of the events, whose column names the lists may share.
        encoding: That of a text file.
    """
    like_log = {"user": [FOR_ITEM, *log.user.split("|")], "item": log.item.split("|")}
    choices = {
        role: [*dict.fromkeys(filter(None, [named.get(role), *usual, *like_log.get(role, [])]))]
        for role, usual in _USUAL.items()
    }
    sides = {side: "|".join(choices[side]) for side in ("user", "item")}
    options = LogOptions.of({**sides, "encoding": encoding})
    with ExitStack() as scratch:
        try:
            parts = [_read(each, choices) for each in open_sources(given, options, scratch)]
        except InputError as error:
            raise InputError(_about_lists(str(error), name)) from None
    parts = [(chosen, cells) for chosen, cells in parts if len(cells["item"])]
    if not parts:
        raise InputError(f"{name} holds no list.")
    chosen = parts[0][0]
    if any(other != chosen for other, _ in parts):
        raise InputError(f"The files of {name} have different columns. Score them one by one.")
    cells = {role: joined([part[role] for _, part in parts], name) for role in chosen}
    values = _one_row_each(cells, name)
    owners, items = (_ids(values[s], f"{name}: the column {chosen[s]}", log) for s in sides)
    rows = np.flatnonzero(owners.notna() & items.notna())
    if not len(rows):
        raise InputError(
            f"{name} holds no list: each row lacks {chosen['user']} or {chosen['item']}."
        )
    if n_blank := len(items) - len(rows):
        logger.warning("%s: %s rows lack an ID, and are left out.", name, f"{n_blank:,}")
    if by := next((role for role in ("rank", "score") if role in chosen), None):
        keys = _numbers(values[by], f"{name}: the column {chosen[by]}")
        if by == "rank":
            _check_one_list_each(owners.codes[rows], items.codes[rows], keys[rows], name)
        rows = rows[np.argsort(keys[rows] if by == "rank" else -keys[rows], kind="stable")]
    order = f"by {chosen[by]}" if by else "as the rows are, for want of a rank or score column"
    logger.info("%s lists %s for each %s, ordered %s.", name, chosen["item"], chosen["user"], order)
    for_items = chosen["user"] == FOR_ITEM
    return ListTable(name, owners[rows], items[rows], for_items, frozenset(chosen.values()))


def _read(source: Source, choices: dict[str, list[str]]) -> tuple[dict[str, str], dict[str, Cells]]:
    """For each role, the first of its names that the source has, and the cells under it."""
    cells = source.read([*dict.fromkeys(name for names in choices.values() for name in names)])
    found = {role: [name for name in names if name in cells] for role, names in choices.items()}
    chosen = {role: names[0] for role, names in found.items() if names}
    for side in ("user", "item"):
        if side not in chosen:
            error = unknown(f"{side} column", choices[side][0], source.header)
            raise InputError(f"{source.name}: {error} Name it with --list_{side}.")
    if source.n_malformed:
        line = source.lines(np.zeros(0, dtype=np.int64))["line"].iloc[0]
        raise InputError(f"{source.name}, {source.unit} {line}: {source.malformed}. Mend it.")
    if "score" in chosen and choices["score"][0] == chosen["score"] != _USUAL["score"][0]:
        chosen.pop("rank", None)  # a score that was asked for by name wins
    return chosen, {role: cells[name] for role, name in chosen.items()}


def _about_lists(message: str, name: str) -> str:
    """The reader's message, with the cures that apply to lists."""
    if "has no header" in message:
        return (
            f"{name} has no header with the columns user_id and item_id. Add one, or name its "
            "columns with --list_user and --list_item."
        )
    return re.sub("(files|folder) of events", r"\1 of lists", message).replace(
        "--encoding", "--list_encoding"
    )


def _one_row_each(cells: dict[str, Cells], name: str) -> dict[str, pa.ChunkedArray]:
    """A row may hold a whole list, as in `{"user": "ann", "item": ["tea", "pot"]}`."""
    sizes, values = cells["item"].sizes, {}
    for role, each in cells.items():
        if each.counts is None:
            values[role] = each.values.take(np.repeat(np.arange(len(sizes)), sizes))
        elif (each.counts == sizes).all():
            values[role] = each.values
        else:
            raise InputError(f"{name}: the lists of {role}s and of items differ in length.")
    return values


def _ids(column: pa.ChunkedArray, what: str, log: LogOptions) -> pd.Categorical:
    """Spelled and checked as those of a log. A blank one is missing."""
    codes, texts, kind = id_columns.spelled(column, what)
    if kind == "text" and not log.literal_ids:
        id_columns.check_floats(texts, what)
    strip = log.strip_ids is not False and id_columns.needs_stripping(texts)
    texts = pc.utf8_trim_whitespace(texts) if strip else texts
    places, ids = pd.factorize(pc.if_else(parsing.is_blank(texts), None, texts).to_pandas())
    return pd.Categorical.from_codes(places[codes], ids)


def _numbers(column: pa.ChunkedArray, what: str) -> np.ndarray:
    """A blank is NaN, which sorts last."""
    try:
        if pa.types.is_string(column.type):
            texts = pc.utf8_trim_whitespace(column)
            texts = pc.replace_substring_regex(texts, r"^(-?\d+),([^.,]+)$", r"\1.\2")
            column = pc.if_else(pc.equal(texts, ""), None, texts)
        return column.cast(pa.float64(), safe=False).to_numpy()
    except pa.ArrowException as error:
        raise InputError(f"{what} must hold numbers. {error}.") from None


def _check_one_list_each(
    owners: np.ndarray, items: np.ndarray, ranks: np.ndarray, name: str
) -> None:
    """A few ties are ordinary. If most items share their rank, several lists were joined."""
    rows = pd.DataFrame({"owner": owners, "rank": ranks, "item": items}).dropna()
    is_tied = rows.duplicated(["owner", "rank"], keep=False)
    n_tied = rows[is_tied].drop_duplicates().duplicated(["owner", "rank"], keep=False).sum()
    if n_tied > len(rows) / 2:
        raise InputError(
            f"{name} has several items at one rank of a list, in {n_tied:,} rows. If it holds "
            "the lists of several days or tools, give each a file of its own."
        )
