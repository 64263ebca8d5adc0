"""`recommend`, `similar`, `together`, `cart`, `rerank` and `export`: tables from a run folder."""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recbole_dcmgnn.cli.log_options import LOG_OPTIONS, add_log_options, given
from recbole_dcmgnn.cli.options import Commands, add_command, add_run
from recbole_dcmgnn.cli.rule_flags import parse_at_most, parse_where
from recbole_dcmgnn.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from recbole_dcmgnn.serving.recommender import Recommender

_BATCH = "a table with the log's columns of users and items, for a list for each of its users"
_HIDE = (
    "which of a user's own items to leave out: target, all, none, or behaviors such as cart,buy "
    "(as the run was measured)"
)


def add_commands(commands: Commands) -> None:
    parser = _add_list(commands, recommend, "users", "the users to recommend to (all)")
    _add_personal(parser)
    parser.add_argument("--explain", action="store_true", help="say why each item is listed")
    parser.add_argument("--ray_address", metavar="HOST:PORT", help="rank on this Ray cluster")
    _add_events(parser)

    for command in (similar, together):
        _add_list(commands, command, "items", "the items to make lists for (all)")

    parser = _add_list(commands, cart, "items", "what is in the cart")
    parser.add_argument("--user", dest="for_user", metavar="ID", help="whose cart it is")
    parser.add_argument("--batch", metavar="F", help=_BATCH)
    _add_personal(parser)

    parser = _add_list(commands, rerank, "items", "the items to put in order")
    parser.add_argument("--user", dest="for_user", metavar="ID", help="for whom (a stranger)")
    parser.add_argument("--batch", metavar="F", help=_BATCH)

    parser = add_command(commands, "export", export)
    add_run(parser)
    _add_output(parser)


def recommend(args: argparse.Namespace) -> None:
    """List each user's best items, from a run folder."""
    if args.output and args.events:
        from recbole_dcmgnn.io.event_logs.preparing import check_spared

        check_spared(args.events, args.output)
    if (options := given(args, *LOG_OPTIONS)) and not args.events:
        hint = " To name users, write --users." * ("user" in options)
        raise InputError(f"--{next(iter(options))} describes --events, which is missing.{hint}")
    recommender = _load(args)
    if args.events:
        recommender = recommender.with_events(args.events, **options)
    users, more = named_ids(args, "users", recommender), given(args, "explain", "ray_address")
    _write(recommender.blocks(users, **_rules(args, recommender), **more), args, recommender)


def similar(args: argparse.Namespace) -> None:
    """List each item's alternatives: what is viewed with it, or is like it."""
    _item_lists(args, "similar")


def together(args: argparse.Namespace) -> None:
    """List what is bought in the same order as each item."""
    _item_lists(args, "together")


def cart(args: argparse.Namespace) -> None:
    """List what completes a cart."""
    items = _items_or_batch(args, recommender := _load(args))
    table = recommender.cart(items, args.for_user, **_rules(args, recommender))
    _write(iter([table]), args, recommender)


def rerank(args: argparse.Namespace) -> None:
    """Put the given items in order, with the best for one user first."""
    items = _items_or_batch(args, recommender := _load(args))
    table = recommender.rerank(args.for_user, items, **_rules(args, recommender))
    _write(iter([table]), args, recommender)


def export(args: argparse.Namespace) -> None:
    """Write the vectors of users and items, whose dot product is the score."""
    from recbole_dcmgnn.serving.tables import vector_tables

    recommender = _load(args)
    _write(vector_tables(*recommender.embeddings()), args, recommender)


def add_ids(parser: argparse.ArgumentParser, name: str, text: str) -> None:
    parser.add_argument(f"--{name}", action="append", metavar="A,B", help=text)
    parser.add_argument(
        f"--{name}_file",
        action="append",
        metavar="F",
        help="the same, from a file with one ID on each line",
    )


def named_ids(args: argparse.Namespace, name: str, recommender: "Recommender") -> list[str] | None:
    """The IDs of every `--NAME` and `--NAME_file` together, or None without either."""
    from recbole_dcmgnn.io.id_files import parse_id_flag, read_id_file

    flags, files = getattr(args, name) or [], getattr(args, f"{name}_file") or []
    side = "user" if name == "users" else "item"
    known = getattr(recommender.log, f"{side}s")
    columns = [getattr(recommender.reading, side), f"{side}_id"]
    ids = [text for flag in flags for text in parse_id_flag(flag)]
    for file in files:
        ids += read_id_file(file, columns, lambda text: known.number(text) > 0)
    if (flags or files) and not ids and name != "deny":
        raise InputError(f"--{name}{'_file' * bool(files)} names no {side}, so there is no list.")
    return ids if flags or files else None


def required_ids(args: argparse.Namespace, name: str, recommender: "Recommender") -> list[str]:
    if (ids := named_ids(args, name, recommender)) is None:
        raise InputError(f"Name the {name} with --{name} or --{name}_file.")
    return ids


def _add_list(
    commands: Commands, command: Callable, ids: str, text: str
) -> argparse.ArgumentParser:
    parser = add_command(commands, command.__name__, command)
    add_run(parser)
    add_ids(parser, ids, text)
    default = "all" if command is rerank else 10
    parser.add_argument("--k", type=int, help=f"the most items in a list ({default})")
    add_ids(parser, "allow", "list only these items")
    add_ids(parser, "deny", "never list these items")
    text = "list only items with such an attribute: category=tea,coffee  'price<=20'  'brand!=x'"
    parser.add_argument("--where", action="append", metavar="CONDITION", help=text)
    text = "the most items in a list that share an attribute's value, as in product=1"
    parser.add_argument("--at_most", action="append", metavar="NAME=N", help=text)
    if command is not rerank:
        text = "give at least N places to items of the catalog without any event (0)"
        parser.add_argument("--new_items", type=int, metavar="N", help=text)
    _add_output(parser)
    return parser


def _add_personal(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--hide", metavar="WHAT", help=_HIDE)
    text = "give at least N places to items on which the user has no event (0)"
    parser.add_argument("--discover", type=int, metavar="N", help=text)


def _add_events(parser: argparse.ArgumentParser) -> None:
    text = "a log of fresh events that count at once"
    parser.add_argument("--events", action="append", metavar="NEW", help=text)
    add_log_options(parser, "reading --events, where it differs from the run's log")


def _add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", type=Path, metavar="F", help="a .csv or .parquet file (stdout)")
    text = "in CSV, put no apostrophe before an ID that looks like a formula"
    parser.add_argument("--exact_ids", action="store_true", help=text)


def _item_lists(args: argparse.Namespace, relation: Any) -> None:
    from recbole_dcmgnn.serving.answers import item_blocks
    from recbole_dcmgnn.serving.rules import Rules

    items = named_ids(args, "items", recommender := _load(args))
    parts = item_blocks(recommender, relation, items, Rules(**_rules(args, recommender)))
    _write((part.table() for part in parts), args, recommender)


def _items_or_batch(args: argparse.Namespace, recommender: "Recommender") -> Any:
    from recbole_dcmgnn.io.event_logs.options import LogOptions
    from recbole_dcmgnn.io.event_logs.reading import read_log

    if args.batch is None:
        return required_ids(args, "items", recommender)
    if args.items or args.items_file or args.for_user:
        raise InputError("--batch names the users and items, so leave out --user and --items.")
    options = LogOptions.of(recommender.reading.model_dump(include={"user", "item", "strip_ids"}))
    rows = read_log(args.batch, options, fresh=True).frame
    batch: dict[str, list[str]] = {}
    for user, item in zip(rows["user"], rows["item"], strict=True):
        batch.setdefault(user, []).append(item)
    return batch


def _load(args: argparse.Namespace) -> "Recommender":
    from recbole_dcmgnn.loading import load
    from recbole_dcmgnn.memory import reuse_freed_memory
    from recbole_dcmgnn.serving.writing import check_destination

    reuse_freed_memory(mib=64)
    check_destination(args.output)
    if args.output and args.output.resolve().is_relative_to(Path(args.run).resolve()):
        raise InputError(f"--output is inside {args.run}, which holds the run alone. Go beside it.")
    return load(args.run, args.model)


def _write(
    tables: Iterator["pd.DataFrame"], args: argparse.Namespace, recommender: "Recommender"
) -> None:
    from recbole_dcmgnn.serving.writing import write_lists

    write_lists(tables, args.output, exact=args.exact_ids, mode=recommender.run.mode)


def _rules(args: argparse.Namespace, recommender: "Recommender") -> dict[str, Any]:
    from recbole_dcmgnn.serving.rules import Rules

    rules = given(args, *(x for x in ("k", "hide", "discover", "new_items") if x in args))
    rules |= {name: named_ids(args, name, recommender) for name in ("allow", "deny")}
    where = parse_where(args.where or [])
    allowed = Rules(where=where).allowed(recommender.log)
    if allowed is not None and not allowed.any():
        raise InputError("No item meets --where, so there is no list. Check its values.")
    return rules | {"where": where, "at_most": parse_at_most(args.at_most or [])}
