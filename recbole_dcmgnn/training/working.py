"""The workers of a fit, and their scratch folder, which lasts as long as the fit."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from recbole_dcmgnn.cluster import check_shared, n_cpus, ray_session
from recbole_dcmgnn.core.scratch import Scratch
from recbole_dcmgnn.core.workers import Workers
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.io.files import hidden_folder

_IN_MEMORY = 1 << 29
"""A fit that puts fewer bytes aside writes no scratch file."""
_LEAST_SHARD = 100


@contextmanager
def working(
    parent: str | Path | None,
    output: str | Path | None,
    ray_address: str | None,
    shard_size: int | None,
) -> Iterator[Workers]:
    """The folder goes into `parent`, or beside `output`: the system's own may lie in memory."""
    if shard_size is not None and shard_size < _LEAST_SHARD:
        raise InputError(f"shard_size is {shard_size}, but must be at least {_LEAST_SHARD}.")
    if parent is None and output is not None:
        parent = next(each for each in Path(output).resolve().parents if each.is_dir())
    with ExitStack() as stack:
        folder = stack.enter_context(hidden_folder(Path(parent or tempfile.gettempdir()).resolve()))
        if not ray_address:
            yield Workers(Scratch(folder, _IN_MEMORY), shard_size)
            return
        stack.enter_context(ray_session(ray_address))
        check_shared(folder)
        yield Workers(Scratch(folder), shard_size, n_cpus())
