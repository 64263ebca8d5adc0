"""Sources of one record after another: JSON, dicts and the rows of a query."""

import io
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic_core import from_json

from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.io.event_logs.sources.base import Block, Source
from recbole_dcmgnn.io.event_logs.sources.cells import ABSENT, from_objects, pluck
from recbole_dcmgnn.io.event_logs.sources.streams import opened

_BATCH = 10_000
_SCALARS = {str, int, float}


class Records(Source):
    """Dicts, taken in batches so that only the fields in use stay in memory."""

    has_schema = False

    def __init__(self, name: str, records: Iterable[Any]) -> None:
        self.name, self._records = name, records

    def blocks(self, names: Sequence[str], size: int) -> Iterator[Block]:
        header: dict[str, None] = {}
        records = iter(self._records)
        while batch := list(islice(records, min(size, _BATCH))):
            for kind in set(map(type, batch)):
                if not issubclass(kind, Mapping):
                    raise InputError(f"{self.name}: each must be a dict, not a {kind.__name__}.")
            header |= dict.fromkeys(path for each in batch[:20] for path in _paths(each))
            cells = {}
            for name in names:
                values = [
                    v if type(v := r.get(name)) in _SCALARS else pluck(r, name) for r in batch
                ]
                if any(value is not ABSENT for value in values):
                    cells[name] = from_objects(values, self.what(name))
            yield len(batch), cells
        self.header = list(header)

    def all_names(self) -> list[str]:
        """This keeps the records in memory, as any of them may bring another field."""
        self._records = list(self._records)
        return list(dict.fromkeys(path for each in self._records for path in _paths(each) if path))


def _paths(value: Any, start: str = "") -> list[str]:
    if isinstance(value, Mapping):
        return [path for key in value for path in _paths(value[key], f"{start}{key}.")]
    return _paths(value[0], start) if isinstance(value, list) and value else [start[:-1]]


class JsonFile(Records):
    """JSON Lines, an array of records, or an object that wraps one such array."""

    malformed = "no JSON object"

    def __init__(self, path: Path, name: str, encoding: str) -> None:
        super().__init__(name, self._parse(path, encoding))
        self._good, self._bad = array("q"), array("q")

    def lines(self, rows: np.ndarray) -> pd.DataFrame:
        if self.unit == "row":
            return super().lines(rows)
        lines = np.concatenate([np.array(self._good)[rows], self._bad])
        index = np.concatenate([rows, np.full(len(self._bad), -1)])
        return pd.DataFrame({"line": lines, "span": 1}, index=index)

    def _parse(self, path: Path, encoding: str) -> Iterator[Any]:
        with opened(path, self.name, encoding) as stream:
            text = io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding)
            start = list(islice(text, 100))
            filled = [line for line in start if line.strip()]
            objects = [line for line in filled if line[0] + line.rstrip()[-1] == "{}"]
            if len(filled) > 1 and 2 * len(objects) >= len(filled) and filled[0][0] != "[":
                yield from self._by_line(chain(start, text))
            elif filled:
                yield from self._whole("".join(start) + text.read())

    def _by_line(self, lines: Iterable[str]) -> Iterator[Any]:
        self.unit = "line"
        for n, line in enumerate(lines, start=1):
            try:
                record = from_json(line)
            except ValueError:
                record = None
            if type(record) is dict:
                self._good.append(n)
                yield record
            elif line.strip():
                self._bad.append(n)
                self.n_malformed += 1

    def _whole(self, text: str) -> list[Any]:
        try:
            content = from_json(text)
        except ValueError as error:
            raise InputError(f"{self.name} is not valid JSON: {error}.") from None
        if not isinstance(content, dict):
            return content if isinstance(content, list) else [content]
        inner, *others = content.values() or [None]
        return inner if isinstance(inner, list) and not others else [content]


def query_source(url: str, query: str) -> Records:
    """The rows of a query, in a transaction that is never committed."""
    import sqlalchemy  # slow to import

    try:
        address = sqlalchemy.make_url(url)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise InputError("Name the database as in postgresql://user@host/shop.") from None
    name = address.set(query={}).render_as_string(hide_password=True)
    if address.get_backend_name() == "sqlite":  # which would otherwise make a missing file
        file = Path(address.database or "").resolve().as_uri()
        address = address.set(database=file, query={"mode": "ro", "uri": "true"})

    def rows() -> Iterator[dict[str, Any]]:
        try:
            engine = sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool)
            with engine.connect() as connection:
                options = {"yield_per": _BATCH, "no_parameters": True}
                result = connection.exec_driver_sql(query, execution_options=options)
                keys = list(result.keys())
                yield from (dict(zip(keys, row, strict=True)) for row in result)
        except ImportError as error:
            raise InputError(f"{name} needs the driver {error.name}. Install it.") from None
        except sqlalchemy.exc.SQLAlchemyError as error:
            raise InputError(f"Cannot query {name}: {getattr(error, 'orig', error)}") from None

    return Records(name, rows())
