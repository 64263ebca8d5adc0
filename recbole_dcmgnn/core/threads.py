"""Independent blocks of work on several cores. No setting of the host process is changed."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")


def n_threads() -> int:
    """`OMP_NUM_THREADS`, or else the number of cores that this process may use."""
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    if wanted.isdecimal() and int(wanted):
        return int(wanted)
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def in_parallel(function: Callable[[A], B], blocks: Iterable[A]) -> Iterator[B]:
    """`function` of each block, in order. Only a few results wait for the caller at a time."""
    rest = iter(blocks)
    n_first = len(first := list(islice(rest, 2)))
    blocks = chain(first, rest)
    if n_first < 2 or (n_workers := n_threads()) == 1:
        yield from map(function, blocks)
        return
    with ThreadPoolExecutor(n_workers) as pool:
        running: deque[Future[B]] = deque()
        for block in blocks:
            running.append(pool.submit(function, block))
            if len(running) > 2 * n_workers:
                yield running.popleft().result()
        yield from (job.result() for job in running)


def slices(length: int, size: int) -> list[slice]:
    """`0:length` in blocks of `size`. There is always at least one, which may be empty."""
    return [slice(start, min(start + size, length)) for start in range(0, length or 1, size)]
