"""Who does the stages of a fit: this process's threads, or the tasks of a Ray cluster."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass, field
from typing import TypeVar

from recbole_dcmgnn.cluster import as_tasks
from recbole_dcmgnn.core.scratch import Scratch
from recbole_dcmgnn.core.threads import in_parallel, n_threads

logger = logging.getLogger(__name__)

A = TypeVar("A")
B = TypeVar("B")

_QUIET_SECONDS = 10


@dataclass(eq=False)
class Workers:
    """A job changes nothing, but for putting values into `scratch`. So it can be repeated.

    Attributes:
        scratch: Where jobs leave large values for later ones. On Ray, every node must see it.
        shard_size: The events in a shard. None chooses it by the number of items.
        n_cpus_on_ray: Those of the cluster that this process has joined, or 0 to use threads.
    """

    scratch: Scratch = field(default_factory=Scratch)
    shard_size: int | None = None
    n_cpus_on_ray: int = 0
    _last_said: float | None = None

    @property
    def n_cpus(self) -> int:
        return self.n_cpus_on_ray or n_threads()

    def map(self, function: Callable[[A], B], jobs: Iterable[A], stage: str = "") -> Iterator[B]:
        """`function` of each job, in order. A `stage` with a name shows its progress."""
        run = as_tasks if self.n_cpus_on_ray else in_parallel
        for done, result in enumerate(run(function, jobs), start=1):
            if stage and isinstance(jobs, Sized) and done < len(jobs):
                self.report(f"{stage}: {done / len(jobs):.0%}")
            yield result

    def report(self, progress: str) -> None:
        """Log how far the work is, but only every few seconds, so that a small fit stays quiet."""
        self._last_said = self._last_said or time.monotonic()
        if time.monotonic() - self._last_said >= _QUIET_SECONDS:
            self._last_said = time.monotonic()
            logger.info("%s", progress)
