"""Unusable rows: counted by cause, listed on request, and fatal when there are too many."""

import hashlib
import logging
import re
from pathlib import Path

import pandas as pd

from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.io.event_logs.raw import RawLog
from recbole_dcmgnn.io.files import atomic_write
from recbole_dcmgnn.io.spreadsheet import guarded

logger = logging.getLogger(__name__)

_SHOWN = 5
_MOST_ANONYMOUS = 0.9


def report_anonymous(raw: RawLog, n_anonymous: int, n_rows: int) -> None:
    """Guests are ordinary. A user column that is nearly all empty is the wrong column."""
    if not n_anonymous:
        return
    summary = f"{raw.name}: {n_anonymous:,} of {n_rows:,} rows have no user ID"
    if n_anonymous == n_rows or (
        not raw.fresh and n_anonymous > max(_MOST_ANONYMOUS, raw.options.max_unusable) * n_rows
    ):
        cure = "" if n_anonymous == n_rows else " If it is, pass --max_unusable=1."
        raise InputError(f"{summary}. Check that {raw.options.user} is the column of users.{cure}")
    logger.warning("%s and are left out.", summary)


def report_unusable(raw: RawLog, rows: pd.DataFrame, n_sound: int, *, is_whole: bool) -> None:
    """Account for these rows, as `Batch.described` has them, and those that could not be split.

    A row that spans lines counts as that many, because a stray quote swallows the rows after it.
    """
    if not len(rows) and not raw.n_malformed:
        return
    found = raw.locate(rows)
    n_lost, among = int(found["span"].sum()), "" if is_whole else "the first "
    summary = f"{raw.name}: {n_lost:,} of {among}{n_lost + n_sound:,} rows are unusable"
    groups = found.groupby("cause", sort=False)
    details = [_detail(*each, name_source=len(raw.sources) > 1) for each in groups]
    if n_lost > len(found):
        details.append("  A quote runs over several lines. --quoting=false reads quotes as text.")
    if raw.options.unusable_rows:
        details.append(f"They are listed in {_keep(raw, found, Path(raw.options.unusable_rows))}.")
    if not n_sound:
        cure = f"Each event needs {', '.join(raw.options.roles.values())}."
        raise InputError("\n".join([f"{summary}.", *details, cure]))
    if not is_whole or (not raw.fresh and n_lost > raw.options.max_unusable * (n_lost + n_sound)):
        limit = f"more than {raw.options.max_unusable * 100:g}%"
        cure = "Mend them, check the column options, or raise --max_unusable."
        raise InputError("\n".join([f"{summary}, {limit}.", *details, cure]))
    logger.warning("\n".join([f"{summary} and left out.", *details]))


def _detail(cause: object, rows: pd.DataFrame, *, name_source: bool) -> str:
    first = rows.iloc[0]
    shown = rows["line"][(rows["source"] == first["source"]).to_numpy()].iloc[:_SHOWN]
    lines = ", ".join(map(str, shown)) + ", ..." * (len(rows) > len(shown))
    place = f"{first['source']}, " * name_source + f"{first['unit']}{'s' * (len(rows) > 1)} {lines}"
    example = f", as in {first['text'][:80]!r}" if first["text"] else ""
    return f"  {cause}: {len(rows):,} ({place}){example}"


def _keep(raw: RawLog, rows: pd.DataFrame, folder: Path) -> Path:
    """Named after its content, so that it never replaces another log's, and outlives the run."""
    columns = ["source"] * (len(raw.sources) > 1) + ["line", "cause", "text"]
    content = guarded(rows[columns].reset_index(drop=True)).to_csv(index=False).encode()
    stem = re.sub(r"\W+", "-", Path(raw.name).stem)[:60]
    path = folder / f"{stem}-{hashlib.sha256(content).hexdigest()[:8]}.csv"
    with atomic_write(path, mode=raw.mode) as draft:
        draft.write_bytes(content)
    return path
