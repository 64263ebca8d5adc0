"""A finished run: a fitted model with its settings, its data and what was measured."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from recbole_dcmgnn.core.catalog import Catalog
from recbole_dcmgnn.core.period import Period
from recbole_dcmgnn.core.scores import Popularity
from recbole_dcmgnn.core.sharded_graph import ShardedGraph
from recbole_dcmgnn.core.splits import Split
from recbole_dcmgnn.core.topk import Hiding
from recbole_dcmgnn.evaluation.evaluating import Evaluation, evaluate
from recbole_dcmgnn.evaluation.task import Task
from recbole_dcmgnn.evidence.page import write_page
from recbole_dcmgnn.io.event_logs.options import LogOptions
from recbole_dcmgnn.io.permissions import ANYONE
from recbole_dcmgnn.runs import folder
from recbole_dcmgnn.runs.attachments import Attachments
from recbole_dcmgnn.runs.forgetting import without_users
from recbole_dcmgnn.runs.quality import lists_table, quality_table
from recbole_dcmgnn.scorers.base import Scorer, UsesCatalog
from recbole_dcmgnn.scorers.demand import recent_demand
from recbole_dcmgnn.scorers.related import Related
from recbole_dcmgnn.serving.recommender import Recommender


@dataclass(frozen=True, eq=False)
class Run:
    """What a run folder holds.

    Attributes:
        settings: Every setting, as plain data.
        split: All events, and which of them were held out. After `fit`, none is.
        scorer: The fitted model.
        period: When the events end that the model knows.
        fallback: The list of a user without a history.
        result: The figures, as in `result.json`.
        attachments: The files that serving does not need.
        mode: The widest permissions to give to what is written from it.
        stored_related: What `fit` has learned from sessions. See `related`.
    """

    settings: Mapping[str, Any]
    split: Split
    scorer: Scorer
    period: Period
    fallback: Popularity
    result: dict[str, Any]
    attachments: Attachments = field(default_factory=Attachments)
    mode: int = ANYONE
    stored_related: Related | None = None

    @staticmethod
    def of(
        settings: Mapping[str, Any],
        split: Split,
        scorer: Scorer,
        result: dict[str, Any],
        attachments: Attachments,
    ) -> "Run":
        known = ShardedGraph.of(split.log.graph(split.known))
        return Run(settings, split, scorer, known.period, recent_demand(known), result, attachments)

    @property
    def curve(self) -> list[dict[str, Any]]:
        """For each epoch: its seconds, each loss term by name, and the validation metrics."""
        return self.attachments.curve()

    @property
    def per_user(self) -> pd.DataFrame | None:
        """Each test user's metrics."""
        return self.attachments.per_user()

    @cached_property
    def related(self) -> Related:
        """The lists from items to items. A run of `train` makes them when they are first used."""
        split = self.split
        return self.stored_related or Related.of(ShardedGraph.of(split.log.graph(split.known)))

    def with_catalog(self, catalog: Catalog) -> "Run":
        """The same model over another version of the catalog."""
        log, scorer, related = self.split.log, self.scorer, self.related
        if log.catalog is None or catalog.terms is not log.catalog.terms:
            related = related.with_terms(catalog.terms)
            scorer = scorer.with_terms(catalog.terms) if isinstance(scorer, UsesCatalog) else scorer
        split = replace(self.split, log=replace(log, catalog=catalog))
        return replace(self, split=split, scorer=scorer, stored_related=related)

    def without(self, users: np.ndarray) -> "Run":
        """With no ID, event, vector or figure of these users."""
        return without_users(self, users)

    def quality(self) -> pd.DataFrame:
        return quality_table(self.result)

    def list_quality(self) -> pd.DataFrame:
        return lists_table(self.result)

    def test(self) -> Evaluation:
        """Evaluate on the test rows again.

        The model of `fit` has learned from every event, so its stored figures are returned.
        """
        if not self.split.test.any():
            result, per_user = self.result, self.per_user
            table = pd.DataFrame() if per_user is None else per_user
            return Evaluation(result["test"], result["slices"], table, result.get("coverage", {}))
        task = Task.of(self.split, "test", self.settings["hide"])
        return evaluate(self.scorer, task, self.settings, detailed=True)

    def recommender(self) -> Recommender:
        """It knows and hides what the run's test did. After `fit` it knows every event."""
        split, hide = self.split, self.settings["hide"]
        log = replace(split.log, events=split.log.graph(split.known).events)
        log = replace(log, items=log.catalog.items) if log.catalog else log
        hiding = Hiding.of(log, hide, repeats=split.rule.repeats)
        reading = LogOptions.of(self.result.get("log_options") or self._atomic_columns())
        return Recommender(self, self.scorer, log, self.period, self.fallback, hiding, reading)

    def save(self, path: Path, *, overwrite: bool = False, in_place: bool = False) -> None:
        """Write the folder, whole or not at all.

        `in_place` replaces the folder that this run was loaded from, unless that has changed since.
        """
        parts = self.split, self.scorer, self.period, self.fallback, self.stored_related
        fitted = folder.Fitted.of(*parts)
        with folder.writing(
            path, self.result, overwrite=overwrite or in_place, mode=self.mode, in_place=in_place
        ) as draft:
            folder.write_settings(draft, self.settings)
            fitted.write(draft)
            self.attachments.write(draft)
            if "evidence" in self.result:
                write_page(draft, self.recommender())

    def _atomic_columns(self) -> dict[str, Any]:
        """A run that `fit` did not make expects fresh events in the fields of its atomic files."""
        settings, log = self.settings, self.split.log
        return {
            "user": settings["USER_ID_FIELD"],
            "item": settings["ITEM_ID_FIELD"],
            "behavior": settings["BEHAVIOR_FIELD"] if len(log.behaviors) > 1 else None,
            "time": settings["TIME_FIELD"] if log.events.time is not None else None,
            "behaviors": list(log.behaviors),
        }
