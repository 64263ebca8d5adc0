"""Ranking spread over a Ray cluster. The model travels with the work, so no disk is shared."""

import math
from collections.abc import Iterator

import numpy as np

from recbole_dcmgnn.cluster import as_tasks, n_cpus, ray_session
from recbole_dcmgnn.core.threads import slices
from recbole_dcmgnn.serving.ranker import Ranked, Ranker


def spread(ranker: Ranker, users: np.ndarray, most: int, address: str) -> Iterator[Ranked]:
    """The lists in order, for at most `most` users at a time. Ray repeats a lost node's work."""
    with ray_session(address):
        size = min(most, math.ceil(len(users) / (2 * n_cpus())))
        blocks = [users[rows] for rows in slices(len(users), size)]
        yield from as_tasks(ranker, blocks, use_gpu=ranker.scorer.uses_gpu)
