"""A folder with one file of `user item` pairs for each behavior, as papers' repositories ship."""

import io
import logging
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from recbole_dcmgnn.errors import InputError, unknown
from recbole_dcmgnn.io.event_logs.sources.streams import opened, plain_name
from recbole_dcmgnn.io.permissions import private_like

logger = logging.getLogger(__name__)

_CHAIN = ("view", "click", "pv", "ipv", "collect", "fav", "cart", "buy", "purchase")
_VALIDATION = ("valid", "validation", "val")
_NO_BEHAVIOR = ("test", *_VALIDATION, "train", "all", "count", "data_size", "readme")
_PAIR = ["user", "item"]


@dataclass(frozen=True, eq=False)
class BehaviorFiles:
    """The rows of `train` and, if the folder has them, of `valid` and `test`."""

    parts: dict[str, pd.DataFrame]
    behaviors: list[str]
    mode: int

    def __str__(self) -> str:
        counts = self.parts["train"]["behavior"].value_counts()
        sizes = [f"{name} {counts.get(name, 0):,}" for name in self.behaviors]
        sizes += [f"{name} {len(rows):,}" for name, rows in self.parts.items() if name != "train"]
        return f"the pairs ({', '.join(sizes)})"

    @property
    def holdout(self) -> str:
        """`pair` if training has no test pair under any behavior, so that validation is alike."""
        if "test" not in self.parts:
            return "target"
        return "target" if _among(self.parts["test"], self.parts["train"]).any() else "pair"


def read_behavior_files(folder: Path, behaviors: list[str] | None) -> BehaviorFiles:
    """Read `view.txt`, `buy.txt`, `test.txt` and their like. Usual names need no `behaviors`."""
    paths = _text_files(folder)
    behaviors = behaviors or _usual_order(folder, paths)
    for name in behaviors:
        if name.lower() not in paths:
            raise unknown(f"file in {folder} for the behavior", name, paths)
    train = {name: _pairs(paths[name.lower()], name) for name in behaviors}
    target, held = behaviors[-1], {}
    if "test" in paths:
        if validation := next((paths[name] for name in _VALIDATION if name in paths), None):
            held["valid"] = _pairs(validation, target)
            train[target] = _without(train[target], held["valid"], validation)
        held["test"] = _pairs(paths["test"], target)
    elif any(name in paths for name in _VALIDATION):
        raise InputError(f"{folder} has a validation file and no test.txt. Add it, or remove both.")
    parts = {"train": pd.concat(train.values(), ignore_index=True), **held}
    return BehaviorFiles(parts, behaviors, private_like(folder, *paths.values()))


def _text_files(folder: Path) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if (plain := plain_name(path)).suffix.lower() == ".txt" and not path.name.startswith("."):
            twin = paths.setdefault(plain.stem.lower(), path)
            if twin != path:
                raise InputError(f"{folder} has both {twin.name} and {path.name}. Keep one.")
    return paths


def _usual_order(folder: Path, paths: dict[str, Path]) -> list[str]:
    names = [name for name in paths if name not in _NO_BEHAVIOR and not name.endswith("_dict")]
    if not names:
        raise InputError(
            f"{folder} has no files such as view.txt and buy.txt. "
            "If it holds an event log, name its columns with --user and --item."
        )
    if not set(names) <= set(_CHAIN) or not set(names) & set(_CHAIN[-2:]):
        names += ["train"] * ("train" in paths)
        raise InputError(
            f"{folder} has the files {', '.join(names)}. List the behaviors among them in chain "
            "order with the target last, as in --behaviors=view,cart,buy."
        )
    return sorted(names, key=_CHAIN.index)


def _pairs(path: Path, behavior: str) -> pd.DataFrame:
    """A user and an item on each line, or a user and all of that user's items."""
    with opened(path, str(path), "utf-8") as stream:
        text = io.TextIOWrapper(stream, "utf-8-sig").read()
    rows = [cells for line in text.replace(",", " ").split("\n") if (cells := line.split())]
    if (
        rows
        and not any(map(str.isdigit, rows[0]))
        and rows[0][0].lower().startswith(("user", "uid"))
    ):
        del rows[0]
    widths = set(map(len, rows))
    if max(widths, default=0) < 2:
        raise InputError(f"{path} has no line with a user and an item.")
    if max(widths) > 2 and (len(widths) == 1 or len({cells[0] for cells in rows}) < len(rows)):
        raise InputError(
            f"{path} has more than a user and an item on a line. Read it as an event log: "
            f"name it as {behavior}={path}, with --columns, --user and --item."
        )
    users = [cells[0] for cells in rows for _ in cells[1:]]
    items = [item for cells in rows for item in cells[1:]]
    return pd.DataFrame({"user": users, "item": items, "behavior": behavior})


def _among(rows: pd.DataFrame, others: pd.DataFrame) -> pd.Series:
    return (
        rows[_PAIR].merge(others[_PAIR].drop_duplicates(), "left", indicator=True)["_merge"]
        == "both"
    )


def _without(target: pd.DataFrame, valid: pd.DataFrame, path: Path) -> pd.DataFrame:
    """A pair that is trained on cannot validate."""
    if n_shared := int((shared := _among(target, valid)).sum()):
        logger.info(
            "%s rows of the target are in %s too. They validate, and the last fit trains on them.",
            *(f"{n_shared:,}", path.name),
        )
    return target[~shared]
