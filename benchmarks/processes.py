"""Commands of this checkout or another, each timed in a process of its own."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]


class Finished(NamedTuple):
    seconds: float
    mib: float
    """The peak of memory. A child inherits its parent's, so the caller must stay small."""
    output: str
    cpu_seconds: float


def python(*words: object, root: Path = ROOT, folder: Path | None = None) -> Finished:
    """Run Python in `folder`, with the package of the checkout `root`."""
    line, environment = [sys.executable, *map(str, words)], os.environ | {"PYTHONPATH": str(root)}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(line, cwd=folder, env=environment, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, status
        output.seek(0), errors.seek(0)
        if status:
            sys.exit(f"{' '.join(line)} failed in {root}:\n{errors.read()}")
        cpu_seconds = usage.ru_utime + usage.ru_stime
        return Finished(seconds, usage.ru_maxrss / 1024, output.read(), cpu_seconds)


def command(*words: object, root: Path = ROOT, folder: Path | None = None) -> Finished:
    """Run `recbole-dcmgnn` likewise."""
    return python("-m", "recbole_dcmgnn", *words, root=root, folder=folder)
