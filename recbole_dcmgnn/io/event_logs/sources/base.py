"""What every source of rows can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from recbole_dcmgnn.io.event_logs.sources.cells import Cells, joined
from recbole_dcmgnn.io.permissions import ANYONE

Block = tuple[int, dict[str, Cells]]
"""A number of rows, and their cells under each of the wanted names that they have."""

_ROWS = 1 << 20


class Source(ABC):
    """One file, frame or query."""

    name: str
    header: Sequence[str] = ()
    """The names of its columns, known at the latest when all rows have been read."""
    has_schema = True
    """False if each record has its own fields, so that any may be missing from all of them."""
    partitions: Mapping[str, str | None] = {}
    """Columns that it has by its place, as in the folder `shop=7`."""
    behavior: str | None = None
    """The behavior of all its rows, if it was named as in `buy=orders.csv`."""
    mode = ANYONE
    """The widest permissions for what is made from it."""
    unit = "row"
    n_malformed = 0
    """How many rows were skipped, for the cause in `malformed`."""
    malformed = "wrong number of cells"

    @abstractmethod
    def blocks(self, names: Sequence[str], size: int) -> Iterator[Block]:
        """All rows, at most `size` at a time. With a header there is a block, if only empty."""

    def read(self, names: Sequence[str]) -> dict[str, Cells]:
        """All cells under each of these names that it has."""
        blocks = list(self.blocks(names, _ROWS))
        return {
            name: joined([cells.get(name, Cells.nulls(n)) for n, cells in blocks], self.what(name))
            for name in names
            if any(name in cells for _, cells in blocks)
        }

    def what(self, name: str) -> str:
        return f"{self.name}: the {'column' if self.has_schema else 'field'} {name}"

    def all_names(self) -> list[str]:
        """Every name that `read` can be asked for."""
        return list(self.header)

    def lines(self, rows: np.ndarray) -> pd.DataFrame:
        """The first `line` and the `span` in lines of these rising rows, and of all malformed ones.

        The index is the row, or -1.
        """
        return pd.DataFrame({"line": rows + 1, "span": 1}, index=rows)
