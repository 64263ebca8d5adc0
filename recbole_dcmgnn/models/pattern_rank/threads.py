"""PatternRank's steps are small, so it gives each core whole blocks of users, not parts of steps.

Parts of small steps keep the cores waiting for one another, and on a busy machine that can make a
fit many times slower.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

A = TypeVar("A")
B = TypeVar("B")


@contextmanager
def one_thread() -> Iterator[int]:
    """Keep each torch operation on one thread. Yields how many it had."""
    n_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield n_threads
    finally:
        torch.set_num_threads(n_threads)


def side_by_side(function: Callable[[A], B], blocks: Sequence[A]) -> list[B]:
    """`function` of each block, in order and without gradients."""
    function = torch.no_grad()(function)
    if len(blocks) < 2:
        return [function(block) for block in blocks]
    with one_thread() as n_threads, ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(function, blocks))
