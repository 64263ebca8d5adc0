"""Each command of a shop's day on a small and a large log, beside an older checkout.

python benchmarks/commands.py --old=CHECKOUT --work=DIR --output=benchmarks/results/commands.json

The same command run again measures only what is missing in DIR, so delete the files `new-*.json`
there after a change.
"""

import argparse
from functools import partial
from pathlib import Path

from exports import COLUMNS, export, first_event
from processes import ROOT, command
from results import kept, write_results

OLD = "0.1.0"


def lines(folder: Path, here: Path) -> tuple[dict[str, str], dict[str, str]]:
    """The commands that both versions have, and those that only this one has."""
    event, columns = first_event(folder), " ".join(COLUMNS)
    user, item, log = event["user"], event["item"], folder / "events.csv"
    (here / "click.csv").write_text(f"{','.join(event)}\n{','.join(event.values())}\n", "utf-8")
    both = {
        "--help": "--help",
        "prepare": f"prepare {log} {columns} --name=shop --overwrite",
        "inspect": "inspect --dataset=shop",
        "train History": "train --model=History --dataset=shop --output=trained --overwrite",
        "fit": f"fit {log} {columns} --output=run --overwrite",
        "recommend, one user": f"recommend run --users={user}",
        "recommend, with a click": f"recommend run --users={user} --events=click.csv",
        "recommend, explained": f"recommend run --users={user} --explain",
        "recommend, all users": "recommend run --output=lists.csv",
    }
    return both, {
        "fit with a catalog": f"{both['fit']} --catalog={folder / 'catalog.csv'}",
        "similar, all items": "similar run --output=similar.csv",
        "together, one item": f"together run --items={item}",
        "cart": f"cart run --items={item} --user={user}",
        "rerank": f"rerank run --items={item} --user={user}",
        "evaluate, on the whole log": f"evaluate lists.csv --events={log} {columns}",
        "update, the whole catalog": f"update run --catalog={folder / 'catalog.csv'}",
        "forget": f"forget run --users={user}",
    }


def timed(line: str, root: Path, here: Path) -> dict[str, float]:
    """A short command runs again, as its first run may compile. `forget` would find nobody."""
    done = command(*line.split(), root=root, folder=here)
    if done.seconds < 8 and not line.startswith("forget"):
        done = command(*line.split(), root=root, folder=here)
    return {"s": done.seconds, "MiB": done.mib}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="for the logs and the runs")
    parser.add_argument("--old", type=Path, required=True, help=f"a checkout of version {OLD}")
    args, tables = parser.parse_args(), {}
    (work := args.work.resolve()).mkdir(parents=True, exist_ok=True)
    if not (work / "shop").exists():
        command("example", "shop", folder=work)
    shop = "--user=customer --item=sku --behavior=event --time=at --catalog=shop/catalog.csv"
    first = f"fit shop/events.csv {shop} {COLUMNS[-1]} --output=shop-run --overwrite"
    command(*first.split(), folder=work)  # only a first run compiles
    for millions in (1, 10):
        rows: dict[str, dict] = {}
        for version, root in (("new", ROOT), (OLD, args.old.resolve())):
            (here := work / f"{version}-{millions}").mkdir(exist_ok=True)
            both, ours = lines(export(millions, work), here)
            for n, (name, line) in enumerate((both | ours if root == ROOT else both).items()):
                path = work / f"{version}-{millions}-{n}.json"
                found = kept(path, partial(timed, line, root, here))
                if root == ROOT:
                    rows[name] = {"command": name} | found
                else:
                    ratio = found["s"] / rows[name]["s"]
                    rows[name] |= {f"{OLD} {key}": x for key, x in found.items()}
                    rows[name]["times as fast"] = ratio
        tables[f"{millions} million events"] = list(rows.values())
    line = "python benchmarks/commands.py --old=CHECKOUT --work=DIR --output=FILE"
    write_results(args.output, "Every command", line, tables)


if __name__ == "__main__":
    main()
