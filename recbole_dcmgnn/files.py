"""Files and folders that appear whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from recbole_dcmgnn.errors import InputError


def _beside(path: Path) -> Path:
    """A hidden, unique name on the same file system, so that a rename is atomic."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{uuid.uuid4().hex[:12]}.partial.{path.name}")


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` if the block succeeds."""
    draft = _beside(path)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def check_vacant(path: Path, *, replace_if_has: str | None = None) -> None:
    """Refuse a folder that holds anything, unless the named file marks it as ours to replace."""
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if replace_if_has is None:
        raise InputError(f"{path} already exists. Choose another name, or pass --overwrite.")
    if not (path / replace_if_has).is_file():
        raise InputError(f"{path} has no {replace_if_has}, so it is not ours to overwrite.")


@contextmanager
def whole_folder(path: Path, *, replace_if_has: str | None = None) -> Iterator[Path]:
    """Yield a scratch folder that becomes `path` if the block succeeds."""
    path = Path(os.path.realpath(path))
    check_vacant(path, replace_if_has=replace_if_has)
    draft, old = _beside(path), _beside(path)
    draft.mkdir()
    try:
        yield draft
        check_vacant(path, replace_if_has=replace_if_has)
        if replace_if_has and path.exists():
            path.rename(old)
        draft.rename(path)
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
        for leftover in (draft, old):
            shutil.rmtree(leftover, ignore_errors=True)
