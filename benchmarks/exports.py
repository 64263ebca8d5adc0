"""The exports of `logs.py`, made once in a folder of work, and the flags that read them."""

from pathlib import Path

from processes import ROOT, python

COLUMNS = [f"--{role}={role}" for role in ("user", "item", "behavior", "time")]
COLUMNS += ["--behaviors=view,cart,buy"]


def export(millions: int, work: Path) -> Path:
    """The folder of `events.csv` and `catalog.csv`."""
    if not (folder := work / f"export-{millions}").exists():
        python(ROOT / "benchmarks/logs.py", millions, work / "draft")
        (work / "draft").rename(folder)
    return folder


def first_event(folder: Path) -> dict[str, str]:
    with (folder / "events.csv").open(encoding="utf-8") as file:
        return dict(zip(*(next(file).strip().split(",") for _ in range(2)), strict=True))
