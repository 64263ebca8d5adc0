"""Who does the stages of a fit: this process's threads, or the tasks of a Ray cluster."""

from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass, field
from typing import TypeVar

from recbole_dcmgnn.cluster import as_tasks
from recbole_dcmgnn.core.progress import Progress
from recbole_dcmgnn.core.scratch import Scratch
from recbole_dcmgnn.core.threads import in_parallel, n_threads

A = TypeVar("A")
B = TypeVar("B")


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
    progress: Progress = field(default_factory=Progress)

    @property
    def n_cpus(self) -> int:
        return self.n_cpus_on_ray or n_threads()

    def map(self, function: Callable[[A], B], jobs: Iterable[A], stage: str = "") -> Iterator[B]:
        """`function` of each job, in order. A `stage` with a name shows its progress."""
        run = as_tasks if self.n_cpus_on_ray else in_parallel
        for done, result in enumerate(run(function, jobs), start=1):
            if stage and isinstance(jobs, Sized):
                self.progress.reached(stage, done, len(jobs))
            yield result
