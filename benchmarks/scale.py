"""`fit` and its lists at 1, 10 and 100 million events, in shards and on two nodes of Ray.

python benchmarks/scale.py --work=DIR --online_retail=online_retail.csv --output=FILE

It takes half an hour on two cores, and 30 GiB of disk. The same command run again measures only
what is missing in DIR, so delete the files `*.json` there after a change.
"""

import argparse
import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import pandas as pd
import psutil
from exports import COLUMNS, export, first_event
from processes import ROOT, Finished, command, python
from results import kept, write_results

from recbole_dcmgnn.cluster import loopback_cluster

Row = dict[str, Any]
GIB = 2**30
NODES, CORES = 4, 16


@contextmanager
def watching(look: Callable[[], None]) -> Iterator[None]:
    """Call `look` twice a second for the length of a block."""
    over = threading.Event()

    def watch() -> None:
        while not over.wait(0.5):
            with suppress(FileNotFoundError, psutil.NoSuchProcess):
                look()

    (thread := threading.Thread(target=watch)).start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def gib_in(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*")) / GIB


def fit(folder: Path, run: Path, *flags: str) -> Finished:
    inputs = folder / "events.csv", f"--catalog={folder / 'catalog.csv'}"
    return command("fit", *inputs, *COLUMNS, f"--output={run}", "--overwrite", *flags)


def recall(run: Path) -> float:
    return json.loads((run / "result.json").read_text(encoding="utf-8"))["test"]["recall@10"]


def local_fit(millions: int, work: Path) -> Row:
    folder, run, disk = export(millions, work), work / f"run-{millions}", [0.0]
    with watching(lambda: disk.append(gib_in(work / "scratch"))):
        done = fit(folder, run, f"--scratch={work / 'scratch'}")
    row = {"fit s": done.seconds, "fit GiB": done.mib / 1024, "scratch GiB": max(disk)}
    return row | {"run folder GiB": gib_in(run), "Recall@10": recall(run)}


def lists(millions: int, work: Path) -> Row:
    run, event = work / f"run-{millions}", first_event(export(millions, work))
    everybody = command("recommend", run, f"--output={run}.parquet")
    click = {"user": event["user"], "item": event["item"], "behavior": "view"}
    code = "import recbole_dcmgnn as ours; "
    code += f"ours.load({str(run)!r}).recommend({event['user']!r}, events=[{click!r}])"
    starts = [python("-c", code) for _ in range(7)]
    return {
        "all users s": everybody.seconds,
        "all users GiB": everybody.mib / 1024,
        "start and click s": median(start.seconds for start in starts),
        "start and click GiB": starts[-1].mib / 1024,
    }


def on_two_nodes(millions: int, work: Path, kill_after: float | None) -> Row:
    """Each node has one core. The driver is a third process."""
    run, tasks = work / f"ray-{millions}", {}
    with loopback_cluster(1, 1) as cluster:
        start = time.monotonic()

        def look() -> None:
            for process in psutil.Process().children(recursive=True):
                if process.name().startswith("ray::") and "Agent" not in process.name():
                    gib = max(process.memory_info().rss / GIB, tasks.get(process.pid, (0, 0))[1])
                    tasks[process.pid] = sum(process.cpu_times()[:2]), gib
                    is_busy = "IDLE" not in process.name()
                    if kill_after and is_busy and time.monotonic() - start > kill_after:
                        for node in list(cluster.worker_nodes):
                            cluster.remove_node(node, allow_graceful=False)

        with watching(look):
            done = fit(export(millions, work), run, f"--ray_address={cluster.address}")
        n_killed = 1 - len(cluster.worker_nodes)
    local = pd.read_parquet(work / f"run-{millions}.parquet")
    users = local["user_id"].drop_duplicates()[:130_000]
    users.to_csv(work / "users.txt", index=False, header=False)
    command("recommend", run, f"--users_file={work / 'users.txt'}", f"--output={run}.parquet")
    theirs = pd.read_parquet(f"{run}.parquet")
    local = local[: len(theirs)]
    return {
        "nodes killed": n_killed,
        "fit s": done.seconds,
        "driver CPU s": done.cpu_seconds,
        "tasks CPU s": sum(seconds for seconds, _ in tasks.values()),
        "driver GiB": done.mib / 1024,
        "largest task GiB": max(gib for _, gib in tasks.values()),
        "users compared": len(users),
        "places that differ": int((theirs["item_id"] != local["item_id"]).sum()),
    }


def by_shards(log: Path, columns: list[str], work: Path) -> Row:
    row = {}
    for name, size in (("one piece", 10**9), ("shards of 20,000", 20_000)):
        flags = f"--shard_size={size}", f"--output={work / 'shards'}", "--overwrite"
        command("fit", log, *columns, *flags)
        row[name] = recall(work / "shards")
    return row


def billion(local: Row, on_ray: Row, growth: float) -> list[Row]:
    """Ten times the largest log, with ten times its users and items.

    Memory and disk grow tenfold. So does time, or by `growth` if the last step took more. On a
    cluster the tasks spread over all cores, and the driver's work is taken not to spread at all.
    """
    factor, disk = max(10, growth), {"scratch GiB": 10 * local["scratch GiB"]}
    seconds = on_ray["driver CPU s"] + on_ray["tasks CPU s"] / (NODES * CORES)
    alone = {"on": "one machine of 2 cores", "minutes": factor * local["fit s"] / 60}
    spread = {"on": f"{NODES} nodes of {CORES} cores", "minutes": factor * seconds / 60}
    spread |= {"GiB": 10 * on_ray["driver GiB"], "GiB for a task": 10 * on_ray["largest task GiB"]}
    rows = alone | {"GiB": 10 * local["fit GiB"]} | disk, spread | disk
    return [{key: x if key == "on" else round(x) for key, x in row.items()} for row in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="for the logs and the runs")
    parser.add_argument("--online_retail", type=Path, required=True, help="that data set's CSV")
    parser.add_argument("--millions", type=int, nargs=3, default=[1, 10, 100])
    args = parser.parse_args()
    (work := args.work.resolve()).mkdir(parents=True, exist_ok=True)
    small, middle, large = args.millions
    fit(export(small, work), work / "first")  # only a first run compiles
    fits, listed = {}, {}
    for n in args.millions:
        fits[n] = kept(work / f"fit-{n}.json", partial(local_fit, n, work))
        listed[n] = kept(work / f"lists-{n}.json", partial(lists, n, work))

    if not (tmall := work / "tmall.csv").exists():
        python(ROOT / "benchmarks/logs.py", "tmall", tmall, folder=work)
    retail = ["--user=CustomerID", "--item=StockCode", "--time=InvoiceDate", "--quantity=Quantity"]
    real = {
        "Tmall": (tmall, [flag for flag in COLUMNS if not flag.startswith("--time")]),
        "Online Retail": (args.online_retail.resolve(), retail),
    }
    sharded = [
        {"log": name} | kept(work / f"shards-{name}.json", partial(by_shards, *given, work))
        for name, given in real.items()
    ]
    on_ray = {
        n: kept(work / f"ray-{n}.json", partial(on_two_nodes, n, work, kill_after))
        for n, kill_after in ((middle, fits[middle]["fit s"] / 2), (large, None))
    }

    growth = fits[large]["fit s"] / fits[middle]["fit s"]
    slower = listed[large]["start and click s"] / listed[small]["start and click s"]
    ratios = {
        f"fit: {large} million events over {middle}": growth,
        f"Start and click: {large} million events over {small}": slower,
    }
    tables = {
        name: [{"million events": n} | row for n, row in rows.items()]
        for name, rows in {"Fitting": fits, "Lists": listed, "On two nodes": on_ray}.items()
    }
    tables["Growth"] = [{"of": name, "ratio": ratio} for name, ratio in ratios.items()]
    tables["Recall@10 by shards"] = sharded
    tables[f"Estimate for {10 * large:,} million events"] = billion(
        fits[large], on_ray[large], growth
    )
    line = "python benchmarks/scale.py --work=DIR --online_retail=online_retail.csv --output=FILE"
    write_results(args.output, "Large logs", line, tables)


if __name__ == "__main__":
    main()
