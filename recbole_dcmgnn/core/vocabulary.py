"""Between the IDs that owners use and the numbers that models use."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_dcmgnn.core.compiled import compiled
from recbole_dcmgnn.core.events import MAX_IDS
from recbole_dcmgnn.errors import check_limit

PAD = "[PAD]"
_FEW = 100


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The IDs of all users or of all items. Number 0 is padding, and stands for any unknown ID.

    It consists of plain arrays, so a stored one can be searched without being read.

    Attributes:
        data: The UTF-8 bytes of all IDs, in the order of their numbers.
        offsets: Where each ID starts in `data`, and where the last one ends.
        order: The numbers from 1 up, sorted by ID.
        kind: The type in which the IDs came, such as `text` or `integer`.
        added: The numbers of IDs that came later, with fresh events.
    """

    data: np.ndarray
    offsets: np.ndarray
    order: np.ndarray
    kind: str = "text"
    added: dict[str, int] = field(default_factory=dict)

    @staticmethod
    def of(ids: Sequence[str] | np.ndarray, kind: str = "text") -> "Vocabulary":
        """The vocabulary in which `ids[n]` has the number `n + 1`."""
        texts = pa.array([PAD, *ids], pa.large_string())
        _, offsets, data = texts.buffers()
        ends = np.frombuffer(offsets, np.int64, len(texts) + 1)
        order = 1 + pc.sort_indices(texts[1:]).to_numpy().astype(np.int32)
        return Vocabulary(np.frombuffer(data, np.uint8, ends[-1]), ends, order, kind)

    @staticmethod
    def numbering(column: pd.Series, seed: int) -> tuple[np.ndarray, "Vocabulary"]:
        """Each row's number, and the vocabulary that `by_hash` makes of the column's IDs."""
        codes, found = pd.factorize(column)
        numbers, vocabulary = Vocabulary.by_hash(np.asarray(found, object), str(column.name), seed)
        return numbers[codes], vocabulary

    @staticmethod
    def by_hash(
        ids: np.ndarray, side: str, seed: int, kind: str = "text"
    ) -> tuple[np.ndarray, "Vocabulary"]:
        """The numbers of distinct IDs, and their vocabulary, in the order of a seeded hash.

        Neither the order of rows nor the size of an ID then reaches a model or breaks a tie.
        """
        check_limit(len(ids), MAX_IDS, f"{side} IDs", "Drop the rare ones.")
        order = np.argsort(pd.util.hash_array(ids, hash_key=f"{seed:016d}", categorize=False))
        numbers = np.empty(len(ids), dtype=np.int32)
        numbers[order] = np.arange(1, len(ids) + 1)
        return numbers, Vocabulary.of([str(each) for each in ids[order]], kind)

    def __len__(self) -> int:
        """The number of IDs, with the padding."""
        return self.n_fitted + len(self.added)

    def __getitem__(self, numbers: Any) -> Any:
        """The IDs of these numbers, as Python strings."""
        return self._objects[numbers]

    @property
    def n_fitted(self) -> int:
        """The length without the `added` IDs."""
        return len(self.offsets) - 1

    @cached_property
    def width(self) -> int:
        """The length in bytes of all fitted IDs, or 0 if they differ in length."""
        lengths = np.diff(self.offsets[1:])
        width = int(lengths.max(initial=0))
        return width if width == lengths.min(initial=width, where=lengths > 0) else 0

    def tolist(self) -> list[str]:
        return [*self._texts.to_pylist(), *self.added]

    def texts(self, numbers: np.ndarray) -> pa.Array:
        """The IDs of these numbers."""
        if not self.added or not (is_added := numbers >= self.n_fitted).any():
            return self._texts.take(numbers)
        later = pa.array(self.added, pa.large_string()).take(numbers[is_added] - self.n_fitted)
        return pc.replace_with_mask(self._texts.take(numbers * ~is_added), is_added, later)

    def spelled(self, numbers: Sequence[int]) -> list[str]:
        """The IDs of a few numbers, sooner than `texts` gives them."""
        if self.added and max(numbers, default=0) >= self.n_fitted:
            return self.texts(np.array(numbers)).to_pylist()
        data, offsets = self.data.data, self.offsets.data
        return [str(data[offsets[n] : offsets[n + 1]], "utf-8") for n in numbers]

    def in_use(self) -> np.ndarray:
        """Every number that has an ID."""
        return np.append(self.order, np.arange(self.n_fitted, len(self), dtype=np.int32))

    def number(self, text: str) -> int:
        """The ID's number, or 0."""
        wanted, data = text.encode(errors="replace"), self.data.data
        offsets, order = self.offsets.data, self.order.data

        def spelling(number: int) -> bytes:
            return data[offsets[number] : offsets[number + 1]].tobytes()

        place = bisect_left(order, wanted, key=spelling)
        found = place < len(order) and spelling(order[place]) == wanted
        return order[place] if found else self.added.get(text, 0)

    def numbers(self, texts: Sequence[str]) -> np.ndarray:
        """Each ID's number, or 0. A few are searched for, and many are hashed."""
        if len(texts) < 3:
            return np.array([self.number(text) for text in texts], dtype=np.int32)
        if len(texts) * 10 < self.n_fitted or len(texts) < _FEW:
            wanted = [text.encode(errors="replace") for text in texts]
            ends = np.array([0, *accumulate(map(len, wanted))])
            joined = np.frombuffer(b"".join(wanted), np.uint8)
            data, offsets, order = map(_read_only, (self.data, self.offsets, self.order))
            numbers = _search(data, offsets, order, joined, ends)
            for row in np.flatnonzero(numbers == 0).tolist() if self.added else ():
                numbers[row] = self.added.get(texts[row], 0)
            return numbers
        known = pa.chunked_array([self._texts[1:], pa.array(self.added, pa.large_string())])
        given = pa.array([text or None for text in texts], pa.large_string())
        return pc.index_in(given, known).fill_null(-1).to_numpy() + 1

    def extended(self, texts: Sequence[str]) -> tuple[np.ndarray, "Vocabulary"]:
        """Each ID's number, in a vocabulary that has the new IDs after the old ones."""
        numbers = self.numbers(texts)
        if numbers.all():
            return numbers, self
        added = dict(self.added)
        for row in np.flatnonzero(numbers == 0).tolist():
            numbers[row] = added.setdefault(texts[row], self.n_fitted + len(added))
        return numbers, replace(self, added=added)

    def compacted(self) -> "Vocabulary":
        """With the `added` IDs among the arrays, if they are many."""
        return Vocabulary.of(self.tolist()[1:], self.kind) if len(self.added) > _FEW else self

    def without(self, numbers: np.ndarray) -> "Vocabulary":
        """With no trace of these numbers' IDs. All other IDs keep their numbers."""
        ids = self.tolist()
        for number in numbers.tolist():
            ids[number] = ""
        left = Vocabulary.of(ids[1:], self.kind)
        return replace(left, order=left.order[np.diff(left.offsets)[left.order] > 0])

    @cached_property
    def _texts(self) -> pa.Array:
        buffers = pa.py_buffer(self.offsets), pa.py_buffer(self.data)
        return pa.LargeStringArray.from_buffers(self.n_fitted, *buffers)

    @cached_property
    def _objects(self) -> np.ndarray:
        return np.array(self.tolist(), dtype=object)


def _read_only(array: np.ndarray) -> np.ndarray:
    """So that one compilation serves stored arrays and Arrow's alike."""
    view = array.view()
    view.flags.writeable = False
    return view


@compiled
def _search(
    data: np.ndarray, offsets: np.ndarray, order: np.ndarray, wanted: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """`Vocabulary.number` of each of the texts that lie one after the other in `wanted`."""
    numbers = np.zeros(len(ends) - 1, np.int32)
    for row in range(len(numbers)):
        low, high = 0, len(order)
        while low < high and not numbers[row]:
            number = order[(low + high) // 2]
            mine, theirs = ends[row], offsets[number]
            while (
                mine < ends[row + 1]
                and theirs < offsets[number + 1]
                and wanted[mine] == data[theirs]
            ):
                mine, theirs = mine + 1, theirs + 1
            own = wanted[mine] + 1 if mine < ends[row + 1] else 0
            other = data[theirs] + 1 if theirs < offsets[number + 1] else 0
            if own == other:
                numbers[row] = number
            low, high = ((low + high) // 2 + 1, high) if own > other else (low, (low + high) // 2)
    return numbers
