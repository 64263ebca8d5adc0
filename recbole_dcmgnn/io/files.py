"""Files and folders that appear whole or not at all, even if the writer is killed."""

import ctypes
import glob
import hashlib
import os
import platform
import shutil
import sys
import uuid
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.io.permissions import ANYONE, inherit, private_like

if sys.platform != "win32":
    import fcntl

_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_HERE, _EXCHANGE = -100, 2  # Linux's AT_FDCWD and RENAME_EXCHANGE

Ours = Callable[[Path], Collection[str]]
"""Gives the relative paths of the files that we wrote in a folder; none if it is not ours."""


@contextmanager
def atomic_write(path: Path, *, mode: int = ANYONE) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` if the block succeeds.

    The file keeps the permissions of the one that it replaces, within `mode`.
    """
    path = Path(os.path.realpath(path)) if path.is_symlink() else path
    with _draft(path) as draft:
        draft.touch(0o600 if path.exists() else 0o666 & mode)
        yield draft
        inherit(draft, path, mode)
        draft.replace(path)


@contextmanager
def atomic_folder(path: Path, *, ours: Ours | None = None, mode: int = ANYONE) -> Iterator[Path]:
    """Yield a scratch folder that becomes `path` if the block succeeds.

    Args:
        path: The folder. It and its files keep the permissions of those that they replace.
        ours: Names the files that may be replaced. Without it, the folder must be absent or empty.
        mode: The widest permissions to give, as `private_like` finds them.
    """
    path = Path(os.path.realpath(path))
    check_vacant(path, ours=ours)
    with _draft(path) as draft:
        draft.mkdir(0o700 if path.exists() else mode)
        yield draft
        for_new_names = mode & private_like(*path.glob("*"))
        for file in draft.rglob("*"):
            earlier = path / file.relative_to(draft)
            inherit(file, earlier, mode if earlier.exists() else for_new_names)
        inherit(draft, path, mode)
        try:
            draft.rename(path)  # fails if the folder holds anything, however lately it came
        except OSError:
            check_vacant(path, ours=ours)
            _exchange(draft, path)


@contextmanager
def hidden_folder(parent: Path) -> Iterator[Path]:
    """A hidden, private folder for the length of a block. The next removes a killed one's."""
    with _draft(parent / "scratch") as draft:
        draft.mkdir(0o700)
        yield draft


def check_vacant(path: Path, *, ours: Ours | None = None) -> None:
    """Refuse a folder that holds anything but the files that `ours` names."""
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if not path.is_dir():
        raise InputError(f"{path} is a file, and a folder is to be written. Choose another name.")
    if ours is None:
        raise InputError(f"{path} already exists. Choose another name, or pass --overwrite.")
    files = {Path(name) for name in ours(path)}
    folders = {parent for file in files for parent in file.parents}
    for entry in path.rglob("*"):
        if (name := entry.relative_to(path)) not in (folders if entry.is_dir() else files):
            raise InputError(
                f"{path} is not ours to overwrite: it holds {name}, which we did not write. "
                "Choose another name, or move that away."
            )


@contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[None]:
    """Keep other processes from locking this folder. Windows has no such locks.

    Raises:
        InputError: If another has it, and `wait` is false.
    """
    if sys.platform == "win32":
        yield
        return
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise InputError(f"Another command has locked {folder}. Run this one again.") from None
        yield
    finally:
        os.close(handle)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    """A hidden name beside `path`. Drafts of it that a killed process has left are removed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{_HOST}-{os.getpid()}-{uuid.uuid4().hex[:8]}.partial.{path.name}")
    for left in path.parent.glob(f".{_HOST}-*.partial.{glob.escape(path.name)}"):
        import psutil  # slow to import, and seldom needed

        if not psutil.pid_exists(int(left.name.split("-")[1])):
            with suppress(OSError):  # taken over first, so that no half of it can be published
                _remove(left.rename(draft))
    try:
        yield draft
    except OSError as error:
        if error.errno is None or (error.filename and draft.name not in str(error.filename)):
            raise
        raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
    finally:
        _remove(draft)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def _exchange(draft: Path, path: Path) -> None:
    """Swap two folders: in one step on Linux, and elsewhere by way of a name in plain sight."""
    if sys.platform == "linux" and (rename := getattr(ctypes.CDLL(None), "renameat2", None)):
        names = _HERE, os.fsencode(draft), _HERE, os.fsencode(path)
        if rename(*names, _EXCHANGE) == 0:
            return
    earlier = path.rename(path.with_name(f"{path.name}.earlier-{uuid.uuid4().hex[:8]}"))
    try:
        draft.rename(path)
    finally:
        earlier.rename(draft if path.exists() else path)
