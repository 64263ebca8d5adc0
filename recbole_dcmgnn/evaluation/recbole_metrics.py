"""RecBole's other ranking metrics, such as GAUC and GiniIndex, fed with our lists."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from recbole.evaluator import Collector, Evaluator

from recbole_dcmgnn.core.query import Query
from recbole_dcmgnn.core.scores import Scores
from recbole_dcmgnn.core.topk import top_k
from recbole_dcmgnn.evaluation.task import Task


class RecBoleMetrics:
    """Collects what the metrics need, block by block."""

    def __init__(self, names: list[str], settings: Mapping[str, Any], task: Task) -> None:
        self.task, self.wants_ranks = task, "gauc" in names
        self.config = {"metrics": names, "metric_decimal_place": 15, "device": "cpu"}
        self.config |= {"topk": settings["topk"], "tail_ratio": settings["tail_ratio"]}
        self.collector = Collector(
            self.config | {"metrics": ["gauc"], "eval_args": {"mode": "full"}}
        )

    def collect(self, query: Query, scores: Scores) -> None:
        """GAUC needs the rank of every label among all items."""
        if not self.wants_ranks:
            return
        task, table = self.task, np.full((len(query), query.n_items), -np.inf, np.float32)
        lists = top_k(scores, query, query.n_items, task.hiding, task.fallback)
        np.put_along_axis(table, lists.items, lists.scores, axis=1)
        table[:, 0] = -np.inf
        labels = Query.of(query.users, task.labels, query.n_items).events
        where = (torch.from_numpy(index).long() for index in (labels.user, labels.item))
        self.collector.eval_batch_collect(torch.from_numpy(table), None, *where)

    def result(self, lists: np.ndarray) -> dict[str, float]:
        struct, known = self.collector.data_struct, self.task.known
        buyers = enumerate(self.task.counts.buyers.tolist())
        struct.set("data.num_items", known.n_listable)
        struct.set("data.count_items", Counter({item: n for item, n in buyers if n}))
        struct.set("rec.items", torch.from_numpy(lists).long())
        return {
            name: float(value) for name, value in Evaluator(self.config).evaluate(struct).items()
        }
