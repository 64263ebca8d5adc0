"""From an event log to the rows that can be used."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_dcmgnn.core.interactions import SOLE_BEHAVIOR, check_behaviors, sole_behavior
from recbole_dcmgnn.core.shards import Shards
from recbole_dcmgnn.core.workers import Workers
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.io.event_logs import columns, filters, id_columns
from recbole_dcmgnn.io.event_logs.batches import Batches
from recbole_dcmgnn.io.event_logs.checking import Checked, Checker
from recbole_dcmgnn.io.event_logs.event_log import SIDES, EventLog
from recbole_dcmgnn.io.event_logs.options import RETURN, LogOptions
from recbole_dcmgnn.io.event_logs.parsing import CellError
from recbole_dcmgnn.io.event_logs.raw import RawLog
from recbole_dcmgnn.io.event_logs.rejects import report_anonymous, report_unusable
from recbole_dcmgnn.io.event_logs.sources import LogInput
from recbole_dcmgnn.io.event_logs.sources.inputs import are_dicts, labelled_inputs, open_sources
from recbole_dcmgnn.io.event_logs.times import seconds

_ENOUGH_UNUSABLE = 1_000_000
"""Once there are so many, and the log is sure to be refused, the rest is not checked."""


def read_log(
    events: LogInput,
    options: LogOptions,
    *,
    fresh: bool = False,
    amend: Callable[[EventLog], EventLog] | None = None,
    workers: Workers | None = None,
) -> EventLog:
    """Read, check and filter a log.

    Args:
        events: A file, folder, pattern, frame or database URL; a list of these; a mapping from
            each behavior to its input; or a list of dicts.
        options: Which column is which.
        fresh: These are a few more events of a known log. They need no target event, and neither
            `last_days`, the minimum counts nor `max_unusable` apply.
        amend: Changes the usable rows, before `last_days` and the minimum counts apply.
        workers: Who does the work, and where the rows are kept. By default they stay in memory.
    """
    inputs = labelled_inputs(events)
    options = _with_behaviors(options, [label for label, _ in inputs])
    with ExitStack() as scratch:
        sources = open_sources(events, options, scratch)
        if not sources and not fresh:
            raise InputError(f"{', '.join(str(each) for _, each in inputs)} is empty.")
        raw = RawLog(sources, options, fresh=fresh, timeless=fresh and are_dicts(events))
        log = _read(raw, workers or Workers())
    if not fresh:
        log = filters.frequent(filters.recent(amend(log) if amend else log))
        pa.default_memory_pool().release_unused()
    return log


def _with_behaviors(options: LogOptions, labels: list[str | None]) -> LogOptions:
    """Labelled inputs make a column of behaviors and, unless it is given, their order."""
    if any(labels):
        order = list(dict.fromkeys(filter(None, labels))) if all(labels) else None
        made = {"behavior": options.behavior or "behavior", "behaviors": options.behaviors or order}
        return options.model_copy(update=made)
    returns = options.quantity is not None and options.behavior_named(RETURN) is not None
    if options.behavior is None and len(options.behaviors or ()) > 1 + returns:
        raise InputError("Name the column of behaviors or ratings with --behavior.")
    return options


def _read(raw: RawLog, workers: Workers) -> EventLog:
    batches, options = Batches.of(raw, workers), raw.options
    spellings, meanings, ids = batches.spellings, {}, {}
    if options.strip_ids is None:
        verdicts = [id_columns.needs_stripping(spellings[side].texts) for side in SIDES]
        options = options.model_copy(update={"strip_ids": any(verdicts) or False not in verdicts})
    for side in SIDES:
        found = spellings[side].texts, spellings[side].counts
        meanings[side], ids[side] = columns.ids(*found, side, options, fresh=raw.fresh)
    texts = spellings["behavior"].texts if options.behavior else None
    meanings["behavior"], behaviors = columns.Behaviors.of(texts, options)
    try:
        options = options if batches.times is None else seconds(batches.times, options)[1]
        checker = Checker(options, behaviors, raw.timeless, workers.scratch)
        checked = list(_checked(batches, meanings, checker, workers))
    except CellError as error:
        raise InputError(f"{_place_of(error.value, batches, raw)}: {error}") from None
    for batch in batches.stored:
        batch.discard()

    counts = zip(behaviors.names, np.sum([each.counts for each in checked], 0), strict=True)
    sound = {name: n for name, n in counts if n}
    n_anonymous = sum(each.n_anonymous for each in checked)
    n_usable, is_whole = sum(sound.values()) + n_anonymous, len(checked) == len(batches.stored)
    report_unusable(raw, pd.concat(each.unusable for each in checked), n_usable, is_whole=is_whole)
    report_anonymous(raw, n_anonymous, n_usable)
    settled = {
        "behaviors": _listed(sound, raw),
        **dict.fromkeys(["unusable_rows", "query", "session"]),
    }
    events = Shards([each.events for each in checked], workers)
    kinds = {side: spellings[side].kind for side in SIDES}
    log = EventLog(events, ids, checked[-1].options.model_copy(update=settled), kinds, raw.mode)
    _check_ids(log, raw)
    return log


def _checked(
    batches: Batches, meanings: dict[str, columns.Meanings], checker: Checker, workers: Workers
) -> Iterator[Checked]:
    jobs = (
        (
            batch,
            {role: meanings[role].of(s.codes[n].get()) for role, s in batches.spellings.items()},
        )
        for n, batch in enumerate(batches.stored)
    )
    room = max(_ENOUGH_UNUSABLE, checker.options.max_unusable * batches.n_rows)
    for done, checked in enumerate(workers.map(checker, jobs), start=1):
        yield checked
        workers.progress.reached("Checking", done, len(batches.stored))
        if (room := room - len(checked.unusable)) < 0:
            return


def _place_of(time: str, batches: Batches, raw: RawLog) -> str:
    """Where the first row with this time stands."""
    for batch in (stored.get() for stored in batches.stored):
        if (row := pc.index(batch.columns["time"].cast(pa.string()), time).as_py()) >= 0:
            found = raw.locate(batch.described({"": np.array([row])}))
            place = found[found["cause"] == ""].iloc[0]
            return f"{place['source']}, {place['unit']} {place['line']}"
    return raw.name


def _listed(counts: dict[str, int], raw: RawLog) -> list[str]:
    """The behaviors in chain order, given the number of sound rows of each that occurs."""
    if not counts and not raw.fresh:
        raise InputError(f"{raw.name} has no events.")
    behaviors = raw.options.behaviors or (
        sole_behavior(pd.Series(list(counts))) if raw.options.behavior else [SOLE_BEHAVIOR]
    )
    check_behaviors(counts, behaviors, None if raw.fresh else behaviors[-1])
    return behaviors


def _check_ids(log: EventLog, raw: RawLog) -> None:
    for side in () if log.options.literal_ids else SIDES:
        texts = log.ids[side].filter(log.counts(side) > 0)
        if log.id_kinds[side] == "text":
            id_columns.check_floats(texts, raw.what(side))
        if not raw.fresh:
            id_columns.check_long_integers(texts, raw.what(side))
