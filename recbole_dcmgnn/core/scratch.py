"""Where a fit keeps what is too large for memory: files that any of its processes can map."""

import mmap
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from recbole_dcmgnn.core.threads import slices

T = TypeVar("T")
Arrays = tuple[np.ndarray, ...]

_ALIGNMENT = 64
_STREAMED_BYTES = 1 << 25


@dataclass(eq=False)
class Ref(Generic[T]):
    """A value in memory, or in files. `get` maps those anew, and reads only what is then used."""

    get: Callable[[], T]
    files: Sequence[Path] = ()

    @staticmethod
    def to(value: T) -> "Ref[T]":
        return Ref(lambda: value)

    def discard(self) -> None:
        """Free its memory or its disk space."""
        del self.get
        for file in self.files:
            with suppress(OSError):  # Windows keeps a file that is still mapped
                file.unlink()


@dataclass(eq=False)
class Scratch:
    """Keeps values in memory until they have taken `room` bytes, and later ones in `folder`.

    A file is written once, under a new name. So work that was cut off can simply be done again.
    """

    folder: Path | None = None
    room: int = 0

    @property
    def is_spilling(self) -> bool:
        return self.folder is not None and self.room <= 0

    def put(self, value: T) -> Ref[T]:
        if self.folder is None:
            return Ref.to(value)
        buffers: list[pickle.PickleBuffer] = []
        outline = pickle.dumps(value, 5, buffer_callback=buffers.append)
        parts = [memoryview(outline), *(buffer.raw() for buffer in buffers)]
        if not self.is_spilling:
            self.room -= sum(map(len, parts))
            return Ref.to(value)
        places = []
        with (path := self._new_path()).open("wb") as file:
            for part in parts:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                places.append(slice(file.tell(), file.tell() + file.write(part)))
        return Ref(partial(_value_in, path, places), [path])

    def join(self, blocks: Iterable[Arrays]) -> Ref[Arrays]:
        """The first arrays of all blocks as one, then the second ones, and so on."""
        if not self.is_spilling:
            return Ref.to(tuple(map(np.concatenate, zip(*blocks, strict=True))))
        kinds: dict[Path, np.dtype] = {}
        with ExitStack() as stack:
            for block in blocks:
                if not kinds:
                    kinds = {self._new_path(): array.dtype for array in block}
                    files = [stack.enter_context(path.open("wb")) for path in kinds]
                for file, array in zip(files, block, strict=True):
                    file.write(np.ascontiguousarray(array).data)
        return Ref(partial(_arrays_in, kinds), list(kinds))

    def _new_path(self) -> Path:
        assert self.folder
        return self.folder / uuid.uuid4().hex


def streamed(array: np.ndarray) -> Iterator[np.ndarray]:
    """The rows of an array in contiguous parts. Those of a scratch file leave memory again."""
    owner: Any = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.obj if isinstance(owner, memoryview) else owner.base
    for rows in slices(len(array), max(1, _STREAMED_BYTES // max(array[:1].nbytes, 1))):
        yield np.ascontiguousarray(array[rows])
        if isinstance(owner, _Mapped) and hasattr(mmap, "MADV_DONTNEED"):
            owner.madvise(mmap.MADV_DONTNEED)


class _Mapped(mmap.mmap):
    """Writable, since compiled loops would be compiled again for arrays that are not."""


def _bytes_in(path: Path) -> memoryview:
    if not path.stat().st_size:
        return memoryview(bytearray())
    with path.open("rb") as file:
        return memoryview(_Mapped(file.fileno(), 0, access=mmap.ACCESS_COPY))


def _value_in(path: Path, places: list[slice]) -> Any:
    outline, *buffers = map(_bytes_in(path).__getitem__, places)
    return pickle.loads(outline, buffers=buffers)


def _arrays_in(kinds: dict[Path, np.dtype]) -> Arrays:
    return tuple(np.frombuffer(_bytes_in(path), kind) for path, kind in kinds.items())
