"""The store as a further input of a fit."""

import logging
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from recbole_dcmgnn.core.catalog import Catalog
from recbole_dcmgnn.core.events import Events
from recbole_dcmgnn.core.interactions import Interactions
from recbole_dcmgnn.core.shards import Shard
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.io import catalogs
from recbole_dcmgnn.io.catalog_rows import read_catalog
from recbole_dcmgnn.io.event_logs.columns import session_numbers
from recbole_dcmgnn.io.event_logs.event_log import EventLog
from recbole_dcmgnn.io.event_logs.options import LogOptions
from recbole_dcmgnn.io.permissions import private_like
from recbole_dcmgnn.store import overlap
from recbole_dcmgnn.store.place import default_store
from recbole_dcmgnn.store.updates import with_updates

if TYPE_CHECKING:
    from recbole_dcmgnn.store.event_store import EventStore

logger = logging.getLogger(__name__)

_IDS = {"user": "user_id", "item": "item_id"}


@dataclass(frozen=True, eq=False)
class Stored:
    """What a fit takes from a store.

    Attributes:
        store: The store, closed.
        deleted: The digests of its deleted users.
        events: Its events in the order in which they came, if there are any.
        items: For each updated item, the attributes that were set.
        result: For `result.json`: how far the store was read. A server adds only what came later.
    """

    store: "EventStore | None" = None
    deleted: frozenset[bytes] = frozenset()
    events: pd.DataFrame | None = None
    items: dict[str, dict[str, Any]] = field(default_factory=dict)
    result: dict[str, Any] = field(default_factory=dict)

    @staticmethod
    def read(place: str | Path | None, output: str | Path | None) -> "Stored":
        """All of the store at `place`. Without one, the deletions of the one beside `output`."""
        if place is None and not (output and default_store(output).is_file()):
            return Stored()
        from recbole_dcmgnn.store.event_store import EventStore  # slow to import

        with closing(EventStore(place or default_store(output or ""))) as store:
            if place is None:
                logger.info("To add the server's events, use --store=%s.", store.database.name)
                return Stored(store, frozenset(store.changes().deleted))
            last = store.last_number()
            blocks = [pd.DataFrame(rows).drop(columns="key") for rows in store.all_events(last)]
            events = pd.concat(blocks).sort_values("number") if blocks else None
            changes, mark = store.changes(), {"identity": store.identity, "last": last}
        return Stored(store, frozenset(changes.deleted), events, changes.items, {"store": mark})

    def joined(self, log: EventLog) -> EventLog:
        """The log with the stored events that it lacks, and without deleted users' own."""
        if self.store is None:
            return log
        log = _without(self.deleted, log, self.store) if self.deleted else log
        if self.events is None:
            return log
        more = _with_events(log, self.events)
        counts = (f"{n:,}" for n in (len(self.events), len(more.events) - len(log.events)))
        logger.info("The store has %s events, and adds %s to the log.", *counts)
        return replace(more, mode=log.mode & private_like(self.store.database.file))

    def updated(self, log: Interactions, options: LogOptions) -> Interactions:
        """The log with the stored updates in its catalog."""

        def apply(catalog: Catalog, rows: list[dict[str, Any]]) -> Catalog:
            read = read_catalog(rows, [catalog.id_column], options, None)
            return catalogs.updated(catalog, catalog.items, read)

        if log.catalog is None:
            return log
        return replace(log, catalog=with_updates(log.catalog, log.catalog, self.items, apply))


def _without(deleted: frozenset[bytes], log: EventLog, store: "EventStore") -> EventLog:
    """All of a deleted user's events go, because no clock can be trusted to tell the later ones."""
    stays = np.array([not store.is_among(user, deleted) for user in log.ids["user"].to_pylist()])
    left = log.with_events(log.events.where(lambda events: stays[events.user]))
    if not left.has_target:
        raise InputError(f"Only deleted users have a {log.behaviors[-1]} event. Use a longer log.")
    logger.info("Left out %s events of deleted users.", f"{len(log.events) - len(left.events):,}")
    return left


def _with_events(log: EventLog, stored: pd.DataFrame) -> EventLog:
    """The stored events become one more shard."""
    stored, shards, ids = stored[stored["behavior"].isin(log.behaviors)], log.events, {}
    columns = {"behavior": pd.Index(log.behaviors).get_indexer(stored["behavior"]).astype(np.int8)}
    for side, column in _IDS.items():
        known, own = pd.Index(log.ids[side].to_pandas()), stored[column]
        own = own.mask(~own.isin(known) & (own + ".0").isin(known), own + ".0")  # as in requests
        new = pd.Index(own.unique()).difference(known)
        ids[side] = pa.concat_arrays([log.ids[side], pa.array(new.tolist(), pa.string())])
        columns[side] = known.append(new).get_indexer(own).astype(np.int32)
    is_theirs = np.bincount(columns["user"], minlength=len(ids["user"])) > 0
    logged = Events.joined(list(shards.map(lambda events: events[is_theirs[events.user]])))
    sent, dated = stored["time"].to_numpy(np.float64), False
    if logged.session is not None:
        sessions = pa.array(stored["session"].tolist(), pa.string(), from_pandas=True)
        columns["session"] = session_numbers(sessions.fill_null(""))
    if logged.time is not None:
        dated = overlap.has_dates(log.options, end := shards.period.end)
        times = overlap.settled_times(sent, stored["number"].to_numpy(), dated=dated)
        right_after_end = end + np.arange(1, len(sent) + 1) / (len(sent) + 1)
        columns["time"] = np.where(np.isnan(times), right_after_end, times)
    added = Events(**columns)
    added = added[~overlap.is_logged(logged.sorted(), added, sent, dated=dated)]
    shard = Shard(shards.workers.scratch.put(added), len(added))
    return replace(log, ids=ids, events=replace(shards, shards=[*shards.shards, shard]))
