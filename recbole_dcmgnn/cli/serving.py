"""The commands that make or change a run folder or a data set, and those of `lists`."""

import argparse
import logging
from pathlib import Path

from recbole_dcmgnn.cli import lists
from recbole_dcmgnn.cli.log_options import (
    CATALOG_OPTIONS,
    EVENTS,
    LOG_OPTIONS,
    add_catalog_options,
    add_log_options,
    given,
    truth,
)
from recbole_dcmgnn.cli.options import Commands, add_command, add_overwrite, add_run, add_settings

logger = logging.getLogger(__name__)

_HOLDOUTS = ("time", "last", "target", "pair")
_HOLDING_OUT = ("holdout", "repeatable", "negative")


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "prepare", prepare)
    parser.add_argument("events", nargs="+", metavar="EVENTS", help=EVENTS)
    parser.add_argument("--name", required=True, help="the data set's name, for --dataset")
    parser.add_argument(
        "--data_path",
        default="atomic_data",
        metavar="DIR",
        help="the folder of all data sets (%(default)s)",
    )
    _add_holdout(parser)
    add_overwrite(parser)
    add_log_options(parser, "reading the log")
    parser.set_defaults(unusable_rows="saved/unusable_rows")

    parser = add_command(commands, "fit", fit)
    parser.add_argument("events", nargs="+", metavar="EVENTS", help=EVENTS)
    parser.add_argument("--output", metavar="DIR", required=True, help="the run folder")
    parser.add_argument("--model", "-m", help="a name, or your file.py:Class (PatternRank)")
    _add_holdout(parser)
    add_overwrite(parser)
    parser.add_argument(
        "--session", metavar="COL", help="the column of session or order IDs (pauses of 30 minutes)"
    )
    parser.add_argument(
        "--measure",
        type=truth,
        nargs="?",
        const=True,
        metavar="BOOL",
        help="false skips the measuring (true)",
    )
    parser.add_argument(
        "--max_drop",
        type=float,
        metavar="SHARE",
        help="keep the run at --output if recall falls by more than this share, such as 0.1",
    )
    text = "the store of `serve`: add its events, catalog updates and deletions"
    parser.add_argument("--store", metavar="URL", help=text)
    parser.add_argument("--ray_address", metavar="HOST:PORT", help="work on this Ray cluster")
    text = "where a large log's shards lie meanwhile; on Ray, a shared folder (beside --output)"
    parser.add_argument("--scratch", metavar="DIR", help=text)
    text = "the events in a shard; fewer need less memory (four for each item, or 500,000)"
    parser.add_argument("--shard_size", type=int, metavar="N", help=text)
    add_settings(parser)
    add_catalog_options(parser)
    add_log_options(parser, "reading the log")
    parser.set_defaults(unusable_rows="saved/unusable_rows")

    lists.add_commands(commands)

    parser = add_command(commands, "update", update)
    add_run(parser)
    add_catalog_options(parser, required=True)

    parser = add_command(commands, "forget", forget)
    add_run(parser)
    lists.add_ids(parser, "users", "the users to remove")

    parser = add_command(commands, "upgrade", upgrade)
    add_run(parser, "a run folder of an earlier release")
    parser.add_argument("--output", metavar="DIR", required=True, help="the new run folder")


def prepare(args: argparse.Namespace) -> None:
    """Turn an event log into a data set for train, tune and leaderboard."""
    from recbole_dcmgnn.io.event_logs.preparing import prepare

    place = {"data_path": args.data_path, "overwrite": args.overwrite}
    prepare(args.events, args.name, **place, **given(args, *_HOLDING_OUT, *LOG_OPTIONS))
    logger.info("Use it with --dataset=%s.", args.name)


def fit(args: argparse.Namespace) -> None:
    """Measure a model on an event log, then fit it on every event."""
    from recbole_dcmgnn.cli.tables import print_quality, print_table
    from recbole_dcmgnn.training.fitting import fit

    recommender = fit(
        args.events,
        model=args.model,
        output=args.output,
        overwrite=args.overwrite,
        config_file_list=args.config_files,
        config_dict=args.overrides,
        on_quality=print_quality,
        **given(args, *_HOLDING_OUT, *LOG_OPTIONS, "session", "measure", "max_drop"),
        **given(args, "ray_address", "scratch", "shard_size"),
        **given(args, "store", "catalog", *CATALOG_OPTIONS),
    )
    print_table(recommender.list_quality, "Other lists, on later sessions")
    page = Path(args.output, "report.html")
    logger.info("Saved in %s. Open %s in a browser for the evidence.", args.output, page)


def update(args: argparse.Namespace) -> None:
    """Put new items, prices or stock into a run folder's catalog, without a refit."""
    from recbole_dcmgnn.loading import load

    before = load(args.run, args.model)
    after = before.with_catalog(args.catalog, **given(args, *CATALOG_OPTIONS))
    after.run.save(Path(args.run), in_place=True)
    added = range(len(before.log.items), len(after.log.items))
    example = "".join(f", such as {each!r}" for each in after.log.items.spelled(added[:1]))
    logger.info("Updated the catalog of %s. New items: %s%s.", args.run, f"{len(added):,}", example)


def forget(args: argparse.Namespace) -> None:
    """Remove users' IDs and events from a run folder."""
    from recbole_dcmgnn.loading import load

    before = load(args.run, args.model)
    after = before.forget(lists.required_ids(args, "users", before))
    if after is not before:
        after.run.save(Path(args.run), in_place=True)
    n_gone = len(before.log.users.in_use()) - len(after.log.users.in_use())
    logger.info("Users removed from %s: %s. Remove them from the log too.", args.run, f"{n_gone:,}")


def upgrade(args: argparse.Namespace) -> None:
    """Copy a run folder into the current format, in which it opens at once."""
    from recbole_dcmgnn.loading import load
    from recbole_dcmgnn.runs.folder import check_free

    check_free(Path(args.output), overwrite=False)
    load(args.run, args.model).save(args.output)
    logger.info("Saved in %s", args.output)


def _add_holdout(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--holdout",
        choices=_HOLDOUTS,
        help="what is hidden with a held-out event (time with --time, or else target)",
    )
    parser.add_argument(
        "--negative",
        metavar="A,B",
        help="behaviors that are bad signs (those named like dislike or return)",
    )
    parser.add_argument(
        "--repeatable",
        type=truth,
        nargs="?",
        const=True,
        metavar="BOOL",
        help="predict repeat purchases too (`fit` finds that out; otherwise false)",
    )
