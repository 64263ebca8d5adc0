"""From an event log to a recommender: measure on held-out events, then fit on all of them."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from recbole_dcmgnn.core.interactions import Interactions
from recbole_dcmgnn.core.sharded_graph import ShardedGraph
from recbole_dcmgnn.core.shards import Shards
from recbole_dcmgnn.core.splits import Split, cut_test
from recbole_dcmgnn.core.topk import Hiding
from recbole_dcmgnn.data.loading import rules_of
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.evaluation.candidates import FULL, mode_of
from recbole_dcmgnn.evaluation.evaluating import check_lists_fit
from recbole_dcmgnn.io import catalogs
from recbole_dcmgnn.io.catalog_rows import CatalogRows, read_catalog
from recbole_dcmgnn.io.event_logs.numbering import numbered
from recbole_dcmgnn.io.event_logs.options import LogOptions
from recbole_dcmgnn.io.event_logs.preparing import check_spared
from recbole_dcmgnn.io.event_logs.reading import read_log
from recbole_dcmgnn.io.event_logs.sources import LogInput
from recbole_dcmgnn.memory import reuse_freed_memory
from recbole_dcmgnn.runs.folder import check_free
from recbole_dcmgnn.runs.provenance import describe
from recbole_dcmgnn.runs.quality import Standard, quality_table
from recbole_dcmgnn.runs.run import Run
from recbole_dcmgnn.scorers.demand import recent_demand
from recbole_dcmgnn.scorers.fitters import FITTERS
from recbole_dcmgnn.scorers.related import Related
from recbole_dcmgnn.serving.recommender import Recommender
from recbole_dcmgnn.store.joining import Stored
from recbole_dcmgnn.training.learners import DirectLearner, Learner
from recbole_dcmgnn.training.measuring import (
    MOST_USERS,
    UNMEASURED,
    HeldOut,
    Measurement,
    measure_quality,
)
from recbole_dcmgnn.training.repeats import repeat_share, settle
from recbole_dcmgnn.training.resolving import gather, resolve_settings
from recbole_dcmgnn.training.settings import DataSettings
from recbole_dcmgnn.training.working import working

logger = logging.getLogger(__name__)

DEFAULT_MODEL = "PatternRank"
_OF_ATOMIC_FILES = ("load_col", "data_path", "field_separator", "filter_inter_by_user_or_item")
_NOT_FOR_LOGS = {
    "benchmark_filename": "`train` takes data that comes split",
    "resume": "an interrupted `fit` goes on by itself when it is run again",
    "val_interval": "leave out the unwanted rows beforehand",
    "rm_dup_inter": "copies of a row count once in any case",
    "user_inter_num_interval": "use --min_user_events",
    "item_inter_num_interval": "use --min_item_events",
}


def fit(
    events: LogInput,
    *,
    model: str | type | None = None,
    output: str | Path | None = None,
    overwrite: bool = False,
    config_file_list: Iterable[str | Path] | None = None,
    config_dict: Mapping[str, Any] | None = None,
    catalog: LogInput | None = None,
    catalog_id: str | None = None,
    catalog_query: str | None = None,
    catalog_encoding: str | None = None,
    catalog_kinds: str | Mapping[str, str] | None = None,
    store: str | Path | None = None,
    measure: bool = True,
    max_drop: float | None = None,
    ray_address: str | None = None,
    scratch: str | Path | None = None,
    shard_size: int | None = None,
    on_quality: Callable[[pd.DataFrame], None] | None = None,
    **options: Any,
) -> Recommender:
    """Measure a model on an event log's held-out events, and then fit it on every event.

    Args:
        events: Rows of events: a file, folder, pattern, DataFrame or database URL, or a list of
            these, or a mapping from each behavior to its input.
        model: A model's name or class. By default PatternRank.
        output: Where to save the run folder. Without it, nothing is written.
        overwrite: Replace an earlier run folder at `output`.
        config_file_list: YAML files of settings.
        config_dict: Settings, which win over those of the files.
        catalog: A file or a DataFrame with one row for each item, or RecBole's `.item` file.
        catalog_id: The catalog's column of item IDs. By default it has the name of `item`.
        catalog_query: The SQL whose rows are the items, if `catalog` is a database.
        catalog_encoding: The encoding of the catalog's file, if it is not that of the log.
        catalog_kinds: `category`, `tags`, `number`, `text` or `flag` for any attribute whose kind
            is not to be told from its values, as in `{"size": "number"}`.
        store: The store of `serve`, whose events, catalog updates and deletions count too. Users
            deleted in the store beside `output` are left out in any case.
        measure: False fits on every event at once, and leaves the quality unknown.
        max_drop: Keep the run at `output`, and raise an `InputError`, if the new recall is lower
            than that run's by more than this share, such as 0.1.
        ray_address: Work on the shards on the Ray cluster at this `HOST:PORT`, or at `auto`.
        scratch: The folder in which a large log's shards lie during the fit. By default that
            around `output`, or the system's for temporary files. On Ray, all nodes must share it.
        shard_size: The events in a shard. Fewer need less memory, and give the same lists.
        on_quality: Receives the table of `Recommender.quality` before the last fit.
        **options: How to read the log, such as `user`, `item`, `behavior`, `time`, `session` and
            `behaviors`, and any settings, such as `holdout` or `seed`.
    """
    start = time.perf_counter()
    others = {k: v for k, v in options.items() if k not in LogOptions.model_fields}
    given = gather(config_file_list, config_dict, others)
    reading = {k: v for k, v in options.items() if k in LogOptions.model_fields and v is not None}
    shared = {key: given.pop(key) for key in ("behaviors", "encoding") if key in given}
    checked, model = LogOptions.of(shared | reading), model or given.get("model") or DEFAULT_MODEL
    settings = _resolve(model, given)
    if output is not None:
        check_spared(events, Path(output))
        check_spared([] if catalog is None else catalog, Path(output))
        check_free(Path(output), overwrite=overwrite)
    standard = Standard.of(output, max_drop, measure=measure)
    rows = None
    if catalog is not None:
        names = [catalog_id] if catalog_id else catalogs.id_names(checked.item)
        rows = read_catalog(catalog, names, checked, catalog_query, catalog_encoding)
    elif catalog_id or catalog_query or catalog_encoding or catalog_kinds:
        raise InputError("An option for reading the catalog is given, but no --catalog.")
    reuse_freed_memory(mib=256)
    stored = Stored.read(store, output)
    with working(scratch, output, ray_address, shard_size) as workers:
        read = read_log(events, checked, amend=stored.joined, workers=workers)
        logger.info("Read %s.", read)
        log, shards = numbered(read, settings["target_behavior"], settings["split_seed"])
        if n_copies := len(read.events) - len(shards):
            logger.info("%s rows are copies of another, and count once.", f"{n_copies:,}")
        checked, mode = read.options, read.mode
        if rows is not None:
            log = stored.updated(_with_catalog(log, rows, catalog_kinds), checked)
            mode &= rows.mode
        holdout = settings["holdout"] or ("target" if read.default_holdout == "target" else None)
        del read, rows
        settings |= {"behaviors": checked.behaviors, "holdout": holdout}
        held_out, learner = _prepare(log, shards, model, settings, checked, output is not None)

        loaded = time.perf_counter()
        measured = measure_quality(learner, held_out, settings) if measure else UNMEASURED
        if on_quality and measured.result["test"]:
            on_quality(quality_table({"model": settings["model"], **measured.result}))
        if standard:
            standard.check(measured.result)

        evaluated = time.perf_counter()
        run = replace(_on_every_event(learner, held_out, settings, measured), mode=mode)
        run.result.update(log_options=checked.model_dump(), **stored.result)
        run.result["seconds"] = {
            "load": loaded - start,
            "evaluate": evaluated - loaded,
            "train": time.perf_counter() - evaluated,
        }
        if output is not None:
            run.save(Path(output), overwrite=overwrite)
            learner.discard_checkpoints()
    return run.recommender()


def _resolve(model: str | type, given: dict[str, Any]) -> dict[str, Any]:
    for key, cure in _NOT_FOR_LOGS.items():
        if given.get(key):
            raise InputError(f"{key} does not apply to an event log: {cure}.")
    fields = [key for key in DataSettings.model_fields if key.endswith("_FIELD")]
    if unused := [key for key in given if key in (*_OF_ATOMIC_FILES, *fields)]:
        logger.warning(
            "Settings of atomic files do nothing to an event log: %s.", ", ".join(unused)
        )
    settings = resolve_settings(model, None, config_dict=given | {"dataset": None})
    if mode_of(settings) != FULL:
        raise InputError("`fit` measures the lists that it serves. For sampled ones, use `train`.")
    return settings


def _with_catalog(log: Interactions, rows: CatalogRows, kinds: Any) -> Interactions:
    catalog = catalogs.updated(None, log.items, rows, kinds)
    n_items, n_matched = len(log.items) - 1, catalog.terms.is_listed[: len(log.items)].sum()
    if not n_matched:
        raise catalogs.matches_nothing(rows, log.items)
    logger.info(
        "The catalog has %s of the log's %s items, and %s without events. Its attributes: %s.",
        *(f"{n:,}" for n in (n_matched, n_items, len(rows.ids) - n_matched)),
        ", ".join(f"{each.name} ({each.kind})" for each in catalog.attributes) or "none",
    )
    return replace(log, catalog=catalog)


def _prepare(
    log: Interactions,
    events: Shards,
    model: str | type,
    settings: dict[str, Any],
    reading: LogOptions,
    resumable: bool,
) -> tuple[HeldOut, Learner]:
    """Settle the open `settings` in place, hold out the test events, and choose the learner."""
    share = repeat_share(ShardedGraph(log.graph(), events))
    settings |= settle(log, share, settings, ratings=reading.thresholds is not None)
    log, seed = log.with_negative(settings["negative"]), settings["split_seed"] or 0
    Hiding.of(log, settings["hide"])  # refuses an unknown name before any work
    (test_rule, rule), whole = rules_of(settings, log), ShardedGraph(log.graph(), events)
    known, test = cut_test(events, log.target, test_rule, seed)
    check_lists_fit(settings, len(test.first_users(MOST_USERS)))
    held_out = HeldOut(log, rule, whole, whole.with_events(known), test)
    if fitter := FITTERS.get(settings["model"]):
        return held_out, DirectLearner(fitter, settings, rule, held_out.known)

    from recbole_dcmgnn.training.config import Config
    from recbole_dcmgnn.training.recbole_learner import RecBoleLearner
    from recbole_dcmgnn.training.runner import Session

    log = replace(log, events=events.joined())
    split = Split.with_validation(log, rule, seed, known.flags(), test.flags())
    session = Session(Config.stored(settings, model), split, resumable=resumable)
    return held_out, RecBoleLearner(session)


def _on_every_event(
    learner: Learner, held_out: HeldOut, settings: dict[str, Any], measured: Measurement
) -> Run:
    logger.info("Fitting %s on every event.", settings["model"])
    graph = held_out.whole
    scorer, related = learner.on(graph), Related.of(graph)
    whole = Split.whole(replace(held_out.log, events=graph.events.joined()), held_out.rule)
    result = {**describe(settings, whole), "valid": {}, **learner.result, **measured.result}
    parts = scorer, graph.period, recent_demand(graph), result | {"refit": True}
    return Run(
        settings, whole, *parts, learner.attachments(measured.per_user), stored_related=related
    )
