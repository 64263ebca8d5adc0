"""From what a user names (files, folders, patterns, frames, a database) to sources."""

import glob
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd

from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.io.event_logs.options import LogOptions
from recbole_dcmgnn.io.event_logs.sources import LogInput, tables
from recbole_dcmgnn.io.event_logs.sources.base import Source
from recbole_dcmgnn.io.event_logs.sources.delimited import DelimitedFile
from recbole_dcmgnn.io.event_logs.sources.records import JsonFile, Records, query_source
from recbole_dcmgnn.io.event_logs.sources.streams import opened, plain_name
from recbole_dcmgnn.io.permissions import private_like

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_NO_DATA = re.compile(r"[._]|~\$|(readme|licen[cs]e)\b", re.I)
_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*\"")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def are_dicts(events: object) -> bool:
    """Whether these are events themselves, and not the names of inputs."""
    return isinstance(events, list | tuple) and all(isinstance(each, Mapping) for each in events)


def labelled_inputs(events: LogInput) -> list[tuple[str | None, Any]]:
    """Each input, after the behavior of all its rows if it has one, as in `buy=orders.csv`."""
    if isinstance(events, Mapping):
        return [(str(label), each) for label in events for each in _several(events[label])]
    pairs: list[tuple[str | None, Any]] = []
    for each in _several(events):
        label = re.fullmatch(r"([\w -]+)=(.+)", each) if isinstance(each, str) else None
        pairs.append((label[1], label[2]) if label and not _places(each) else (None, each))
    return pairs


def open_sources(events: LogInput, options: LogOptions, scratch: ExitStack) -> list[Source]:
    """The sources behind all inputs. `scratch` removes the copies of pipes."""
    sources: list[Source] = []
    seen: set[tuple[Path, str | None]] = set()
    for label, given in labelled_inputs(events):
        if options.query is not None:
            found = [_database(given, options.query)]
        elif isinstance(given, str | os.PathLike):
            files = dict(_files(os.fspath(given)))
            new = {
                file: place for file, place in files.items() if (file.resolve(), label) not in seen
            }
            seen |= {(file.resolve(), label) for file in new}
            found = [s for file in new for s in _file_sources(file, new[file], options, scratch)]
        else:
            found = [_in_memory(given, options)]
        for source in found:
            source.behavior = label
        sources += found
    return sources


def _several(events: Any) -> list[Any]:
    return list(events) if isinstance(events, list | tuple) and not are_dicts(events) else [events]


def _in_memory(given: Any, options: LogOptions) -> Source:
    if are_dicts(given):
        return Records("The events", given)
    if isinstance(given, pd.DataFrame) or hasattr(given, "__arrow_c_stream__"):
        return tables.frame_source(given, options)
    raise InputError(f"Events come as paths, DataFrames or dicts, not as {type(given).__name__}.")


def _database(given: Any, query: str) -> Source:
    if not isinstance(given, str | os.PathLike):
        raise InputError("--query needs a database URL or an SQLite file in place of the events.")
    source = query_source(url := str(given) if "://" in str(given) else f"sqlite:///{given}", query)
    source.mode = private_like(url.removeprefix("sqlite:///"))
    return source


def _places(text: str) -> list[Path]:
    """A path that exists stands for itself, even if it looks like a pattern."""
    if text == "-" or os.path.exists(text := os.path.expanduser(text)):  # noqa: PTH110, PTH111
        return [Path(text)]
    return [Path(each) for each in sorted(glob.glob(text, recursive=True))]  # noqa: PTH207


def _files(text: str) -> Iterator[tuple[Path, Path | None]]:
    """Each file, and the folder in which it was found."""
    if "://" in text:
        raise InputError("An address must be a database's, with --query. No file is downloaded.")
    if not (places := _places(text)):
        raise InputError(f"{text} is not a file or folder. Name the files of events.")
    for place in places:
        if not place.is_dir():
            if len(places) == 1 or not _NO_DATA.match(place.name):
                yield place, None
            continue
        if (place / "_delta_log").exists():
            raise InputError(f"{place} is a Delta table, with outdated files. Export it first.")
        inside = (file for file in sorted(place.rglob("*")) if not file.is_dir())
        files = [f for f in inside if not any(map(_NO_DATA.match, f.relative_to(place).parts))]
        if not files and len(places) == 1:
            raise InputError(f"{place} is a folder without files of events.")
        yield from ((file, place) for file in files)


def _file_sources(
    path: Path, folder: Path | None, options: LogOptions, scratch: ExitStack
) -> list[Source]:
    if str(path) == "-" or not path.is_file():
        name = "Standard input" if str(path) == "-" else str(path)
        return _by_format(_copy_of_pipe(path, scratch), name, options)
    partitions = (part.partition("=") for part in path.parent.parts if "=" in part)
    constants = {unquote(k): None if v == _NULL_PARTITION else unquote(v) for k, _, v in partitions}
    sources = _by_format(path, str(path), options)
    for source in sources:
        source.partitions, source.mode = constants, private_like(path, folder)
    return sources


def _copy_of_pipe(path: Path, scratch: ExitStack) -> Path:
    """A private copy, as a pipe can be read only once."""
    copy = Path(scratch.enter_context(tempfile.TemporaryDirectory()), path.name)
    pipe = sys.stdin.buffer if str(path) == "-" else scratch.enter_context(path.open("rb"))
    with copy.open("wb") as file:
        shutil.copyfileobj(pipe, file)
    return copy


def _by_format(path: Path, name: str, options: LogOptions) -> list[Source]:
    """By the suffix, or else by the first bytes. An empty text file has no source."""
    if (suffix := plain_name(path).suffix.lower()) in _WORKBOOKS:
        return [*tables.sheet_sources(path, name, options)]
    with opened(path, name, options.encoding) as stream:
        start = stream.read(256)
    if start.startswith(b"PAR1") or suffix in (".parquet", ".pq"):
        return [tables.parquet_source(path, name, options)]
    if start.startswith(b"ARROW1"):
        return [tables.arrow_source(path, name, options)]
    if start.startswith(b"SQLite format"):
        raise InputError(f'{name} is a database. Pass --query="SELECT * FROM ...".')
    if start.startswith((b"\x1f\x8b", b"PK\x03\x04")):
        raise InputError(f"{name} is compressed. Unpack it, or name it .gz, .zip or .xlsx.")
    if len(start) < 256 and not start.removeprefix(b"\xef\xbb\xbf").strip():
        return []
    if suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(start):
        return [JsonFile(path, name, options.encoding)]
    return [DelimitedFile(path, name, options)]
