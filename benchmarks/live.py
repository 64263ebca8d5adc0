"""The time to fit, to start and to answer, beside an older checkout and `implicit`.

python benchmarks/live.py --old=CHECKOUT --work=DIR --output=benchmarks/results/live.json

The logs are Tmall's training rows, and a generated log of eleven million events with times. Each
measurement has a process of its own. The same command run again measures only what is missing
in DIR, so delete the files `new-*.json` there after a change.
"""

import argparse
import json
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from processes import ROOT, command, python
from results import kept, write_results

LOGS = {"Tmall": "tmall", "11 million events": "tenfold"}
COLUMNS = ["--user=user", "--item=item", "--behavior=behavior", "--behaviors=view,cart,buy"]
ONE_EPOCH = ["--model=DCMGNN", "--epochs=1", "--valid_users=1000", "--measure=false"]
ANSWERS = ROOT / "benchmarks/live_answers.py"
Row = dict[str, Any]


def fit(size: str, root: Path, work: Path, run: str, *flags: str) -> Row:
    flags += ("--time=time",) * (size != "tmall")
    words = "fit", f"{size}.csv", *COLUMNS, *flags, f"--output={run}", "--overwrite"
    done = command(*words, root=root, folder=work)
    return {"fit s": done.seconds, "fit MiB": done.mib}


def answer(root: Path, work: Path, run: str, *flags: str) -> Row:
    return json.loads(python(ANSWERS, run, *flags, root=root, folder=work).output)


def package(size: str, root: Path, work: Path, run: str, *flags: str) -> Row:
    row = fit(size, root, work, run, *flags)
    words, n = ("recommend", run, "--users=1"), 5 if root == ROOT else 1
    ones = [command(*words, root=root, folder=work) for _ in range(n)]
    row |= {"one user s": median(one.seconds for one in ones), "one user MiB": ones[-1].mib}
    return row | answer(root, work, run, *["--all"] * (size == "tmall"))


def implicit(size: str, work: Path) -> Row:
    run = f"implicit-{size}"
    done = python(ANSWERS, run, f"--implicit_fit={size}.csv", folder=work)
    one = python(ANSWERS, run, "--implicit", "--once", folder=work)
    row = {"fit s": done.seconds, "fit MiB": done.mib}
    row |= {"one user s": one.seconds, "one user MiB": one.mib}
    return row | answer(ROOT, work, run, "--implicit", *["--all"] * (size == "tmall"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="for the logs and the runs")
    parser.add_argument("--old", type=Path, required=True, help="a checkout of version 0.1.0")
    args, rows = parser.parse_args(), []
    (work := args.work.resolve()).mkdir(parents=True, exist_ok=True)
    for size in ("small", *LOGS.values()):
        if not (work / f"{size}.csv").exists():
            python(ROOT / "benchmarks/logs.py", size, "draft.csv", folder=work)
            (work / "draft.csv").rename(work / f"{size}.csv")
    package("small", ROOT, work, "small")  # only a first run compiles
    for log, size in LOGS.items():
        ours = partial(package, size, ROOT, work)
        jobs = {
            "new": ("PatternRank", partial(ours, f"new-{size}")),
            "new-dcmgnn": ("DCMGNN, one epoch", partial(ours, f"new-dcmgnn-{size}", *ONE_EPOCH)),
            "old": ("0.1.0", partial(package, size, args.old.resolve(), work, f"old-{size}")),
            "implicit": ("implicit's BM25", partial(implicit, size, work)),
        }
        for key, (name, measure) in jobs.items():
            rows.append({"log": log, "model": name} | kept(work / f"{key}-{size}.json", measure))
    line = "python benchmarks/live.py --old=CHECKOUT --work=DIR --output=FILE"
    write_results(args.output, "Fitting, starting and answering", line, {"Time and memory": rows})


if __name__ == "__main__":
    main()
