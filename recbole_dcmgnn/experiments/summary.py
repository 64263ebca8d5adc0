"""Leaderboards on several data sets as one table, the way that papers print it."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import pandas as pd

from recbole_dcmgnn.evaluation.significance import LEVEL
from recbole_dcmgnn.experiments import views
from recbole_dcmgnn.experiments.comparison import Comparison
from recbole_dcmgnn.experiments.report import Report, RunnerUp, View, marked


def summary(boards: Mapping[str, Comparison]) -> Report:
    """A line for each row, and the first row's lead over the best of the others."""
    first = next(iter(boards.values()))
    labels = [entry.row.label for entry in first.entries]
    columns, groups, leads = {"Model": [*labels, "Improvement"]}, {}, []
    for dataset, board in boards.items():
        tests = board.tests(combinations(labels, 2))
        groups[dataset] = list(map(views.metric_name, board.protocol.headline))
        for metric in board.protocol.headline:
            leads.append({"dataset": dataset} | _lead(board, metric, tests))
            columns[f"{dataset} {views.metric_name(metric)}"] = _column(board, leads[-1])
    note = (
        f"Bold is the best and underlined the runner-up. Improvement is that of {labels[0]} over "
        f"the best other row. † marks it as better by a two-sided t-test that pairs "
        f"{first.protocol.pair_by}, at the {LEVEL} level after Holm's correction for all pairs of "
        f"rows.{max(map(views.cut_note, boards.values()))}"
    )
    tables = {dataset: board.table for dataset, board in boards.items()}
    return Report(
        "leaderboard",
        f"Leaderboard on {', '.join(boards)}",
        _protocol(boards),
        pd.concat(tables, names=["dataset"]).reset_index("dataset").reset_index(drop=True),
        [View("Overview", columns, note, groups=groups, has_footer=True)],
        details={"improvements": pd.DataFrame(leads)},
    )


def _protocol(boards: Mapping[str, Comparison]) -> str:
    ranking = views.ranking(next(iter(boards.values())).protocol.config)
    text = f"{ranking}. Means over the seeds, with epochs chosen on validation."
    for dataset, board in boards.items():
        result, seeds = board.any_outcome.result, board.protocol.seeds
        text += (
            f" {dataset}: {result['test_users']:,} test users, holdout: {result['holdout']}, "
            f"{'seeds' if seeds[1:] else 'seed'} {views.ranges(seeds)}"
            f"{', refitted with the validation rows' * result['refit']}."
        )
    return text


def _lead(board: Comparison, metric: str, tests: pd.DataFrame) -> dict[str, Any]:
    means = board.table.set_index("model")[metric]
    ours, others = means.index[0], means.iloc[1:].dropna()
    lead = {"metric": metric, "model": ours, "improvement": None, "significant": False}
    if others.empty or pd.isna(means[ours]):
        return lead
    rival = others.idxmax()
    test = tests.set_index(["metric", "model", "against"]).loc[metric, ours, rival]
    return lead | {
        "against": rival,
        "improvement": means[ours] / means[rival] - 1 if means[rival] else None,
        "p_holm": test["p_holm"],
        "significant": bool(test["significant"] and test["difference"] > 0),
    }


def _column(board: Comparison, lead: Mapping[str, Any]) -> list[str]:
    means, cut = board.table[lead["metric"]], board.table["cut_short"].gt(0)
    texts = views.figures(means, None, board.protocol.config["metric_decimal_place"])
    second = means[means < means.max()].max()
    texts = [RunnerUp(text) if x == second else text for text, x in zip(texts, means, strict=True)]
    texts[0] = marked(texts[0], "†" * lead["significant"])
    texts = [marked(text, " *" * is_cut) for text, is_cut in zip(texts, cut, strict=True)]
    texts = [
        "failed" if entry.error else text for text, entry in zip(texts, board.entries, strict=True)
    ]
    return [*texts, *views.shown([lead["improvement"]], "+.1%")]
