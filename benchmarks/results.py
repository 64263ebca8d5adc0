"""Result files, from which the manual's figures are rendered."""

import json
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import psutil

RESULTS = Path(__file__).with_name("results")


def _gpus() -> list[str]:
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    return subprocess.check_output(query, text=True).splitlines() if shutil.which(query[0]) else []


def hardware() -> str:
    info = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    found = re.search(r"model name\s*: (.*)", info)
    memory = psutil.virtual_memory().total / 2**30
    processor = f"{os.cpu_count()} cores of an {found[1] if found else platform.machine()}"
    parts = [processor, f"{memory:.0f} GiB", f"Python {platform.python_version()}"]
    return ", ".join([*(f"one {name}" for name in _gpus()), *parts])


def kept(path: Path, measure: Callable[[], Any]) -> Any:
    """The figures at `path`, which are measured only if they are missing."""
    if not path.exists():
        path.write_text(json.dumps(measure()), encoding="utf-8")
    return json.loads(path.read_text(encoding="utf-8"))


def write_results(
    path: Path, title: str, command: str, tables: dict[str, list[dict[str, Any]]]
) -> None:
    """Print the tables, and store them with the command and the hardware."""
    for name, rows in tables.items():
        print(f"{name}\n{pd.DataFrame(rows).round(4).to_string(index=False, na_rep='-')}\n")
    content = {"title": title, "command": command, "hardware": hardware(), "tables": tables}
    path.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
