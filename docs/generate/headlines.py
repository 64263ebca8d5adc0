"""The README's figures, picked from the result files."""

from importlib.resources import files
from typing import Any

import yaml

from docs.generate import results
from recbole_dcmgnn import __version__

Rows = list[dict[str, Any]]


def table(name: str) -> str:
    needed, pick = _TABLES[name]
    if missing := [each for each in needed if each not in results.names()]:
        return f"Not measured yet: run `benchmarks/{missing[0]}.py`, and then `make docs`."
    first_tables = (next(iter(results.read(each)["tables"].values())) for each in needed)
    return results.figures(pick(*first_tables))


def _research(dcmgnn: Rows, others: Rows) -> Rows:
    runs = {row["run"]: row for row in dcmgnn if row["version"] == __version__}
    lists = {(row["model"], row["data set"]): row for row in others}

    def ours(run: str) -> dict[str, Any]:
        return {"Width": runs[run]["width"], "Recall@10": runs[run]["Recall@10"]}

    rows = []
    for dataset in ("Tmall", "Retail"):
        models = {
            "DCMGNN, as its paper reports": {"Width": 64, "Recall@10": _published(dataset.lower())},
            "DCMGNN, with our recipe": ours(dataset)
            | {"Discovery": runs[dataset]["discovery"], "Seconds": runs[dataset]["command s"]},
        }
        for run in (run for run in runs if run.startswith(f"{dataset}, untrained")):
            label = "DCMGNN, untrained" + run.partition("untrained")[2]
            models[label] = ours(run) | {"Discovery": runs[run]["discovery"]}
        for model in ("History", "PatternRank"):
            row = lists[model, dataset.lower()]
            models[model] = {"Recall@10": row["Recall@10"], "Discovery": row["discovery"]}
        rows += [{"Data set": dataset, "Model": name} | row for name, row in models.items()]
    return rows


def _published(dataset: str) -> float:
    text = (files("recbole_dcmgnn.experiments") / "published.yaml").read_text(encoding="utf-8")
    figures = yaml.safe_load(text)[dataset]
    return figures["models"]["DCMGNN"][figures["metrics"].index("recall@10")]


def _shops(rows: Rows) -> Rows:
    left_out = ("last days", "buyers", "users")
    return [
        {key: value for key, value in row.items() if key not in left_out}
        for row in rows
        if row["buyers"] == "all"
    ]


def _speed(rows: Rows) -> Rows:
    columns = {
        "log": "Log",
        "fit s": "`fit`, seconds",
        "one user s": "`recommend` for one user, seconds",
        "click ms": "A list after a click, milliseconds",
    }
    return [
        {title: row[key] for key, title in columns.items()}
        for row in rows
        if row["model"] == "PatternRank"
    ]


def _scale(rows: Rows) -> Rows:
    lists = results.read("scale")["tables"]["Lists"]
    return [
        {
            "Million events": fit["million events"],
            "`fit`, seconds": fit["fit s"],
            "`fit`, GiB": fit["fit GiB"],
            "Lists for all users, seconds": its["all users s"],
        }
        for fit, its in zip(rows, lists, strict=True)
    ]


_TABLES: dict[str, tuple[list[str], Any]] = {
    "research": (["dcmgnn_speed", "pattern_rank"], _research),
    "shops": (["later_events"], _shops),
    "speed": (["live"], _speed),
    "scale": (["scale"], _scale),
}
"""The result files from whose first tables each is picked."""
