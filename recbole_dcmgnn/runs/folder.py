"""The run folder: plain data that opens without the data set, and runs no code."""

import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from recbole_dcmgnn.core.events import Events
from recbole_dcmgnn.core.interactions import Interactions
from recbole_dcmgnn.core.period import Period
from recbole_dcmgnn.core.scores import Popularity
from recbole_dcmgnn.core.scratch import streamed
from recbole_dcmgnn.core.splits import ROW_SETS, Rule, Split
from recbole_dcmgnn.core.threads import in_parallel
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.io.files import atomic_folder, check_vacant, locked, sha256
from recbole_dcmgnn.io.values import read_yaml, write_yaml
from recbole_dcmgnn.runs import arrays
from recbole_dcmgnn.scorers.base import Scorer
from recbole_dcmgnn.scorers.related import Related

FORMAT = 2
RESULT, SETTINGS, OUTLINE = "result.json", "config.yaml", "arrays.json"
_LARGE = 1 << 23
_RESULT_KEYS = {"format", "files", "model", "refit", "test", "test_users", "data_digest"}


@dataclass(frozen=True, eq=False)
class Fitted:
    """The part of a folder that is stored as arrays, and memory-mapped.

    `row_sets` is None if nothing was held out. `scorer` is None for a model that only RecBole can
    run, and that is rebuilt from its weights. `related` is None until an item's list is asked for.
    """

    log: Interactions
    rule: Rule
    row_sets: tuple[np.ndarray, ...] | None
    scorer: Scorer | None
    period: Period
    fallback: Popularity
    related: Related | None = None
    candidates: Events | None = None

    @staticmethod
    def of(
        split: Split, scorer: Scorer, period: Period, fallback: Popularity, related: Related | None
    ) -> "Fitted":
        row_sets = None if split.train.all() else tuple(getattr(split, name) for name in ROW_SETS)
        stored = scorer if arrays.is_storable(scorer) else None
        return Fitted(
            split.log, split.rule, row_sets, stored, period, fallback, related, split.candidates
        )

    @property
    def split(self) -> Split:
        if self.row_sets is None:
            return Split.whole(self.log, self.rule)
        return Split(self.log, self.rule, *self.row_sets, candidates=self.candidates)

    def write(self, path: Path) -> None:
        files: dict[int, str] = {}

        def keep(name: str, array: np.ndarray) -> str:
            if files.setdefault(id(array), name) != name:  # several parts share it
                return files[id(array)]
            with (path / name).open("wb") as file:  # np.save would not tell why a write failed
                header = np.lib.format.header_data_from_array_1_0(array) | {"fortran_order": False}
                np.lib.format.write_array_header_1_0(file, header)
                file.writelines(part.reshape(-1).view(np.uint8).data for part in streamed(array))
            return name

        outlines = {name: arrays.outline(part, name, keep) for name, part in vars(self).items()}
        _write_json(path / OUTLINE, outlines)

    @staticmethod
    def read(path: Path, result: Mapping[str, Any]) -> "Fitted":
        """Check every file, and map the arrays. A page is read when it is first used."""
        sums = result["files"]
        verify(path, result, [OUTLINE, *(name for name in sums if name.endswith(".npy"))])

        @cache
        def array(name: str) -> np.ndarray:
            if name not in sums:
                raise damaged(path / OUTLINE)
            return np.asarray(np.load(path / name, mmap_mode="c", allow_pickle=False))

        try:
            outlines = read_json(path / OUTLINE)
            return Fitted(**{name: arrays.rebuild(part, array) for name, part in outlines.items()})
        except (KeyError, TypeError, ValueError):
            raise damaged(path / OUTLINE) from None


@contextmanager
def writing(
    path: Path, result: Mapping[str, Any], *, overwrite: bool, mode: int, in_place: bool = False
) -> Iterator[Path]:
    """Yield a draft folder. It gets `result.json` with its files' sums, and then becomes `path`.

    `in_place` replaces only the very folder that `result` was read from.
    """
    ours = partial(_files_as_read, result["files"]) if in_place else _our_files
    lock = locked(path, wait=False) if in_place else nullcontext()
    with lock, atomic_folder(path, ours=ours if overwrite else None, mode=mode) as draft:
        yield draft
        files = sorted(draft.iterdir())
        sums = dict(zip((file.name for file in files), in_parallel(sha256, files), strict=True))
        seals = {file.name: _seal(file) for file in files if file.stat().st_size > _LARGE}
        _write_json(draft / RESULT, {**result, "format": FORMAT, "files": sums, "seals": seals})


def check_free(path: Path, *, overwrite: bool) -> None:
    """Refuse before training what `writing` would refuse after it."""
    check_vacant(path, ours=_our_files if overwrite else None)


def read_result(path: Path) -> dict[str, Any]:
    """A folder's `result.json`, in a format that this release reads."""
    if not (path / RESULT).is_file():
        raise InputError(f"{path} is not a run folder: it has no {RESULT}.")
    try:
        result = read_json(path / RESULT)
        newer = result["format"] > FORMAT
        sound = newer or (
            result.keys() >= _RESULT_KEYS and all(map(_is_name, result["files"].keys()))
        )
    except (ValueError, KeyError, TypeError, AttributeError):
        sound = False
    if not sound:
        raise InputError(f"{path / RESULT} is damaged.")
    if newer:
        raise InputError(
            f"{path} has format {result['format']}, and this release reads up to format {FORMAT}. "
            "Upgrade recbole-dcmgnn."
        )
    return result


def verify(path: Path, result: Mapping[str, Any], names: Iterable[str]) -> None:
    """Refuse a folder in which one of these files has neither its seal nor its SHA-256."""
    sums, seals = result["files"], result.get("seals", {})

    def is_whole(name: str) -> bool:
        file = path / name
        return file.is_file() and (
            _stamp(file) == seals.get(name) or sha256(file) == sums.get(name)
        )

    for name, whole in zip(listed := list(names), in_parallel(is_whole, listed), strict=True):
        if not whole:
            raise damaged(path / name)


def damaged(file: Path | str) -> InputError:
    return InputError(f"{file} is missing, damaged or was changed after the run.")


def write_settings(path: Path, settings: Mapping[str, Any]) -> None:
    write_yaml(path / SETTINGS, {**settings, "resume": None})


def read_settings(path: Path, result: Mapping[str, Any]) -> dict[str, Any]:
    verify(path, result, [SETTINGS])
    return read_yaml(path / SETTINGS)


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def _write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def _seal(file: Path) -> list[int]:
    """Put a file safely on disk, and date it back so that any later write changes its stamp.

    While the stamp stays, the file need not be read to be trusted, and a large run opens at once.
    """
    with file.open("rb+") as handle:
        os.fsync(handle.fileno())
    earlier = int(file.stat().st_mtime) // 2 * 2 - 2  # some file systems keep even seconds alone
    os.utime(file, (earlier, earlier))
    return _stamp(file)


def _stamp(file: Path) -> list[int]:
    return [file.stat().st_size, file.stat().st_mtime_ns]


def _is_name(name: str) -> bool:
    return Path(name).name == name


def _files_as_read(sums: Mapping[str, str], path: Path) -> Collection[str]:
    if read_result(path)["files"] != sums:
        raise InputError(f"Another command has changed {path} meanwhile. Run this one again.")
    return [RESULT, *sums]


def _our_files(path: Path) -> Collection[str]:
    try:
        return [RESULT, *read_result(path)["files"]]
    except InputError:
        return []
