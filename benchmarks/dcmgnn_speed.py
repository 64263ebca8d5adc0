"""Time DCMGNN's whole command and its epochs, beside an older checkout in the same run.

python benchmarks/dcmgnn_speed.py --old=CHECKOUT --output=benchmarks/results/dcmgnn_speed.json
python benchmarks/dcmgnn_speed.py --old=CHECKOUT --gpu --output=benchmarks/results/dcmgnn_gpu.json

Each run is a process of its own, on two CPU threads or on the GPU. This checkout runs three seeds
where a target asks for a figure of quality, and the older one runs the first of them. The same
command run again measures only what is missing, unless a checkout's code has changed.
"""

import argparse
import hashlib
import json
import multiprocessing
import shutil
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import processes
from logs import tenfold_log
from results import write_results

from recbole_dcmgnn import __version__
from recbole_dcmgnn.host import environment
from recbole_dcmgnn.io.atomic import write_inter
from recbole_dcmgnn.io.files import atomic_write
from recbole_dcmgnn.io.synthetic import shop_log

OLD, NEW = "0.1.0", __version__
SEEDS = (2020, 2021, 2022)
ONE_EPOCH = "--epochs=1 --refit=false --valid_users=1000"
QUICK = f"{ONE_EPOCH} --n_layers=1 --train_batch_size=12000 --n_negatives=256 --topk=10"
UNTRAINED = f"{ONE_EPOCH} --learning_rate=1e-12 --train_batch_size=1000000 --popularity_weight=0"
GENERATED = {
    "small": shop_log,
    "tenfold": tenfold_log,
    "hundredfold": lambda: shop_log(1_500_000, 1_200_000, 49, n_tastes=1000),
}


@dataclass(frozen=True)
class Job:
    """`old_flags` is None if the older checkout has no such run."""

    dataset: str
    flags: str = ""
    old_flags: str | None = ""
    n_seeds: int = len(SEEDS)
    width: int = 128


JOBS = {
    "Tmall": Job("tmall"),
    "Tmall, quickly": Job("tmall", QUICK, "--epochs=1 --refit=false"),
    "Tmall, untrained": Job("tmall", UNTRAINED, None, 1),
    "Tmall, untrained and wide": Job("tmall", UNTRAINED, None, 1, width=512),
    "Retail": Job("retail", width=64),
    "Ten times Tmall": Job("tenfold", ONE_EPOCH, ONE_EPOCH, 1),
}
GPU_JOBS = {
    "Tmall": Job("tmall"),
    "Ten times Tmall": Job("tenfold", ONE_EPOCH, None, 1),
    "A hundred times Tmall": Job("hundredfold", ONE_EPOCH, None, 1),
}


@dataclass(frozen=True)
class Checkout:
    name: str
    root: Path
    work: Path
    gpu: bool

    @cached_property
    def digest(self) -> str:
        files = [*self.root.glob("recbole_dcmgnn/**/*.py"), *self.root.glob("dataset_configs/*")]
        return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()

    def command(self, *words: str) -> float:
        """Run a command of this checkout, and return its seconds."""
        (folder := self.work / self.name).mkdir(parents=True, exist_ok=True)
        with environment({} if self.gpu else {"OMP_NUM_THREADS": "2", "CUDA_VISIBLE_DEVICES": ""}):
            return processes.command(*words, root=self.root, folder=folder).seconds

    def train(self, dataset: str, flags: str, seed: int) -> dict[str, Any]:
        words = [
            "train",
            "--model=DCMGNN",
            f"--dataset={dataset}",
            f"--seed={seed}",
            *flags.split(),
        ]
        key = hashlib.sha256(str([self.digest, self.gpu, words]).encode()).hexdigest()[:16]
        if not (kept := self.work / f"{self.name}-{key}.json").exists():
            print(f"{self.name}: {' '.join(words)}", file=sys.stderr)
            row = self.measure([*words, *self.prepared(dataset)])
            with atomic_write(kept) as draft:
                draft.write_text(json.dumps(row), encoding="utf-8")
        return json.loads(kept.read_text(encoding="utf-8"))

    def prepared(self, dataset: str) -> list[str]:
        """Fetch, generate and compile, as only a first run does. Returns flags for the data."""
        if not (first := self.work / self.name / f"first-{self.digest[:16]}").exists():
            self.command("train", "-d", "demo", "--epochs=1", f"--output={first}")
        if dataset not in GENERATED:
            if not (self.work / self.name / "atomic_data" / dataset).exists():
                self.command("inspect", "-d", dataset)
            return []
        if not (self.work / "generated" / dataset / f"{dataset}.test.inter").exists():
            in_child(generate, self.work / "generated" / dataset)
        folder = self.work / "generated" / dataset
        shutil.copy(self.root / "dataset_configs/tmall.yaml", folder / f"{dataset}.yaml")
        return [f"--data_path={folder.parent}"]

    def measure(self, words: list[str]) -> dict[str, Any]:
        run = self.work / self.name / "run"
        fresh = f"--checkpoint_dir=checkpoints-{time.time_ns()}"  # or a run cut short would resume
        seconds = self.command(*words, f"--output={run}", "--overwrite", fresh)
        result, curve = (
            json.loads((run / f"{name}.json").read_text(encoding="utf-8"))
            for name in ("result", "curve")
        )
        if (result["device"] == "cuda") != self.gpu:
            sys.exit(f"The run was on {result['device']}.")
        return {
            "command s": seconds,
            "first epoch s": curve[0]["seconds"],
            "epoch s": curve[-1]["seconds"] / len(curve),
            "median epoch s": np.median(np.diff([0, *(epoch["seconds"] for epoch in curve)])),
            "last loss": sum(curve[-1]["losses"].values()),
            "Recall@10": result["test"]["recall@10"],
            "discovery": result["slices"]["discovery"].get("recall@10"),
            "peak GiB": result["peak_mib"] / 1024,
        } | ({"GPU GiB": result["gpu_peak_mib"] / 1024} if "gpu_peak_mib" in result else {})


def in_child(function: Any, *args: Any) -> Any:
    """Later processes would inherit this one's peak of memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *args).result()


def generate(folder: Path) -> None:
    """A log without times, as Tmall is. Its test is small, since only the epoch is wanted."""
    log = GENERATED[folder.name]().drop(columns="time").drop_duplicates(ignore_index=True)
    purchases = log[log["behavior"] == "buy"]
    test = purchases.sample(min(1000, len(purchases) // 10), random_state=0)
    folder.mkdir(parents=True, exist_ok=True)
    write_inter(folder / f"{folder.name}.train.inter", log.drop(test.index))
    write_inter(folder / f"{folder.name}.test.inter", test)


def count_events(folder: Path) -> int:
    with (folder / f"{folder.name}.train.inter").open("rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 24), b"")) - 1


def runs_table(jobs: dict[str, Job], new: Checkout, old: Checkout | None) -> list[dict[str, Any]]:
    rows = []
    for name, job in jobs.items():
        for checkout, flags, n_seeds in (new, job.flags, job.n_seeds), (old, job.old_flags, 1):
            if checkout is None or flags is None:
                continue
            flags += f" --embedding_size={job.width}" * (job.width != Job.width)
            runs = pd.DataFrame(checkout.train(job.dataset, flags, s) for s in SEEDS[:n_seeds])
            if job.dataset in GENERATED:
                runs[["Recall@10", "discovery", "median epoch s"]] = None
            means = runs.drop(columns="last loss").astype(float).mean().dropna().round(4).to_dict()
            labels = {"run": name, "version": checkout.name, "width": job.width, "seeds": n_seeds}
            if job.dataset in GENERATED:
                labels["events"] = count_events(new.work / "generated" / job.dataset)
            rows.append(labels | means | {"flags": flags})
    return rows


def ratios_table(runs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    table = pd.DataFrame(runs).set_index(["run", "version"])
    pairs = {
        f"{run}, {what}: {OLD} over {NEW}": (column, (run, OLD), (run, NEW))
        for run, what, column in [
            *((run, "whole command", "command s") for run in ("Tmall", "Tmall, quickly", "Retail")),
            ("Tmall", "an epoch", "epoch s"),
            ("Tmall", "the median epoch", "median epoch s"),
        ]
    }
    for code in NEW, OLD:
        sizes = ("Ten times Tmall", code), ("Tmall", code)
        pairs[f"First epoch, ten times Tmall over Tmall: {code}"] = ("first epoch s", *sizes)
    return [
        {"of": name, "ratio": round(table[column][above] / table[column][below], 2)}
        for name, (column, above, below) in pairs.items()
        if above in table.index
    ]


def repeats_table(new: Checkout, dataset: str) -> list[dict[str, Any]]:
    """One seed twice. The second run spells out a default, or the first would be reused."""
    flags = {"first": "", "second": "--reproducibility=true"}
    runs = {name: new.train(dataset, each, SEEDS[0]) for name, each in flags.items()}
    shown = "last loss", "Recall@10", "discovery"
    return [{"run": name} | {key: f"{run[key]:.6f}" for key in shown} for name, run in runs.items()]


def kernels_table(device: str) -> list[dict[str, Any]]:
    """Both sparse kernels at width 128, on a generated graph of about Tmall's size."""
    import scipy.sparse as sp
    import torch
    from torch.utils.benchmark import Timer

    from recbole_dcmgnn.nn.sparse import bag_product, csr_product, normalized_adjacency

    log = shop_log(15_000, 12_000, 60).drop_duplicates(["user", "item"])
    pairs = sp.csr_array(([1.0] * len(log), (log["user"].cat.codes, log["item"].cat.codes)))
    matrix = normalized_adjacency(pairs, torch.device(device))
    inputs = matrix.layout, matrix.values, torch.randn(sum(pairs.shape), 128, device=device)
    where = torch.cuda.get_device_name() if device == "cuda" else device
    timers = {
        kernel.__name__: Timer("kernel(*inputs)", globals={"kernel": kernel, "inputs": inputs})
        for kernel in (bag_product, csr_product)
    }
    return [
        {"device": where, "kernel": name, "ms": round(timer.blocked_autorange().median * 1e3, 3)}
        for name, timer in timers.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, required=True, help="the JSON file of results")
    parser.add_argument("--old", type=Path, help=f"a checkout of version {OLD}")
    parser.add_argument("--work", type=Path, default="saved/dcmgnn_speed", help="for data and runs")
    parser.add_argument("--gpu", action="store_true", help="on the GPU, and up to 100M events")
    parser.add_argument("--demo", action="store_true", help="try the script out on small logs")
    args = parser.parse_args()
    new = Checkout(NEW, Path(__file__).resolve().parents[1], args.work.resolve(), args.gpu)
    old = args.old and replace(new, name=OLD, root=args.old.resolve())
    jobs = GPU_JOBS if args.gpu else JOBS
    if args.demo:
        jobs = {
            name: replace(job, dataset="small" if job.dataset in GENERATED else "demo", n_seeds=1)
            for name, job in jobs.items()
        }
    tables = {"Runs": (runs := runs_table(jobs, new, old)), "Ratios": ratios_table(runs)}
    if args.gpu:
        tables["One seed twice"] = repeats_table(new, jobs["Tmall"].dataset)
        tables["Sparse kernels"] = in_child(kernels_table, "cuda")
    flags = ["--old=CHECKOUT"] * bool(old) + ["--gpu"] * args.gpu + ["--demo"] * args.demo
    title = "DCMGNN's speed" + " on a GPU" * args.gpu + ": a try-out on small logs" * args.demo
    command = " ".join(["python benchmarks/dcmgnn_speed.py", *flags, "--output=FILE"])
    args.output.parent.mkdir(parents=True, exist_ok=True)
    write_results(args.output, title, command, tables)


if __name__ == "__main__":
    main()
