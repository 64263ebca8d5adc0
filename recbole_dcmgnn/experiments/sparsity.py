"""The report of the sparsity study: accuracy by how many target items a user has."""

import numpy as np
import pandas as pd

from recbole_dcmgnn.experiments import plots, views
from recbole_dcmgnn.experiments.comparison import Comparison
from recbole_dcmgnn.experiments.report import Report, View

GROUPS = {"[0,4)": 0, "[4,5)": 4, "[5,6)": 5, "[6,7)": 6, "[7,10)": 7, "10+": 10}
"""The paper's groups of users, with the fewest known target items of each. Its last ends at 60."""


def sparsity_report(comparison: Comparison) -> Report:
    """The per-user results of whole runs, grouped by how much is known of the user."""
    table, config = _by_group(comparison), comparison.protocol.config
    groups = dict(list(table.groupby("group", sort=False)))
    note = (
        "Users are grouped by their number of known target items. The number of test users in "
        f"each group is in parentheses.{views.cut_note(comparison)}"
    )
    tables = []
    for metric in comparison.protocol.headline:
        columns = {
            f"{name} ({group['users'].iloc[0]:,})": views.figures(
                group[metric], group[f"{metric}_std"], config["metric_decimal_place"]
            )
            for name, group in groups.items()
        }
        tables.append(View(views.metric_name(metric), views.labels(comparison) | columns, note))
    return Report(
        "sparsity",
        f"Sparsity study on {config['dataset']}",
        views.protocol(comparison),
        table,
        [*tables, *views.failures(comparison)],
        [plots.groups(comparison, table)],
        {"runs": comparison.runs},
    )


def _by_group(comparison: Comparison) -> pd.DataFrame:
    """A line for each group and row."""
    users = comparison.any_outcome.per_user
    metrics = users.columns.drop(["user_id", "n_targets"])
    group = pd.cut(users["n_targets"], [*GROUPS.values(), np.inf], right=False, labels=list(GROUPS))
    lines = []
    for name in GROUPS:
        inside = group == name
        for entry in comparison.entries:
            line = {"model": entry.row.label, "group": name, "users": inside.sum()}
            if not entry.error:
                means = pd.DataFrame(
                    [o.per_user.loc[inside, metrics].mean() for o in entry.outcomes]
                )
                line |= {**means.mean(), **means.std().add_suffix("_std")}
            lines.append(line)
    return pd.DataFrame(lines)
