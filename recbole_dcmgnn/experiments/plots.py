"""The plots of a comparison. Rows keep their number and their colour in all of them."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from recbole_dcmgnn.experiments.comparison import Comparison
from recbole_dcmgnn.experiments.report import Plot, one_line
from recbole_dcmgnn.experiments.views import labels, metric_name

WIDTH = 9.0


def accuracy(comparison: Comparison) -> Plot:
    caption = "Test accuracy, with the 95% interval of the mean over users."
    return Plot("accuracy", caption, partial(_intervals, comparison))


def trade_offs(comparison: Comparison) -> list[Plot]:
    """Accuracy against time, and visited against discovery if the data has both."""
    main = comparison.protocol.headline[0]
    name, draw = metric_name(main), partial(_scatter, comparison)
    timed = partial(draw, {"seconds": "Seconds to train, validate and test", main: name})
    plots = [Plot("time", "Accuracy against the time of one run.", timed)]
    axes = {f"{part}_{main}": f"{part.title()} {name}" for part in ("visited", "discovery")}
    if set(axes) <= set(comparison.table):
        caption = "Finding again what the user has visited, against finding something new."
        plots.append(Plot("slices", caption, partial(draw, axes)))
    return plots


def curves(comparison: Comparison) -> list[Plot]:
    """The validation score and the loss after each epoch, if any model has epochs."""
    main = comparison.protocol.headline[0]
    kinds: dict[str, tuple[str, Callable[[Any], float | None]]] = {
        "curves": (f"Validation {metric_name(main)}", lambda e: e.get("valid", {}).get(main)),
        "losses": (
            "Training loss, as a share of the first epoch's",
            lambda e: sum(e["losses"].values()),
        ),
    }
    plots = []
    for name, (title, value_of) in kinds.items():
        lines = {}
        for n, entry in enumerate(comparison.entries):
            epochs = [] if entry.error else entry.outcomes[0].result["curve"]
            line = pd.Series(
                {each["epoch"]: value_of(each) for each in epochs}, dtype=float
            ).dropna()
            if len(line) > 1:
                lines[n] = line / (abs(line.iloc[0]) or 1) if name == "losses" else line
        if lines:
            caption = f"{title}, after each epoch, for the first seed."
            plots.append(Plot(name, caption, partial(_curves, comparison, lines, title)))
    return plots


def patterns(comparison: Comparison) -> list[Plot]:
    """The learned pattern weights, if any model has them."""
    weights = {
        name: pd.DataFrame([outcome.result["pattern_weights"] for outcome in entry.outcomes])
        for name, entry in zip(_names(comparison), comparison.entries, strict=True)
        if not entry.error and entry.outcomes[0].result.get("pattern_weights")
    }
    caption = "The learned weight of each behavior pattern: mean and deviation over the seeds."
    return [Plot("patterns", caption, partial(_weights, weights))] if weights else []


def trend(comparison: Comparison, setting: str, values: Sequence[float]) -> Plot:
    """The headline metrics against one setting, which has a value for each row."""

    def draw() -> Figure:
        figure, panels = _panels(comparison, 3.2)
        for metric, axes in panels.items():
            means, deviations = comparison.table[metric], comparison.table[f"{metric}_std"]
            axes.errorbar(list(map(str, values)), means, deviations.fillna(0), fmt="o-", capsize=3)
            axes.set(xlabel=setting, ylabel=metric_name(metric))
        return figure

    return Plot("trend", f"Test accuracy by {setting}: mean and deviation over the seeds.", draw)


def groups(comparison: Comparison, table: pd.DataFrame) -> Plot:
    """Each row's accuracy in each group of users, over bars of the groups' sizes."""

    def draw() -> Figure:
        figure, panels = _panels(comparison, 3.8 + 0.07 * len(comparison.entries))
        sizes = table.groupby("group", sort=False)["users"].first()
        for metric, axes in panels.items():
            axes.bar_label(axes.bar(sizes.index, sizes, color="#e3e7ed"), fmt="{:,.0f}", fontsize=8)
            axes.set(xlabel="Known target items of the user", ylabel="Users")
            axes.grid(False)
            right = axes.twinx()
            for n, name in enumerate(_names(comparison)):
                own = table[table["model"] == comparison.entries[n].row.label]
                right.plot(own["group"], own[metric], marker="o", ms=4, label=name, **_look(n))
            right.set(ylabel=metric_name(metric), ylim=(0, None))
            right.grid(False)
        figure.legend(handles=right.lines, loc="outside lower center", ncols=3)
        return figure

    return Plot("groups", "Accuracy by group (lines, right axis) and group size (bars).", draw)


def _intervals(comparison: Comparison) -> Figure:
    table = comparison.table
    figure, panels = _panels(comparison, 1.1 + 0.25 * len(table), sharey=True)
    marks = None
    for metric, axes in panels.items():
        for n, row in table.iterrows():
            spread = row[f"{metric}_margin"]
            axes.errorbar(row[metric], n, xerr=spread, fmt="o", capsize=2, color=_look(n)["color"])
        if (published := table.get(f"published_{metric}")) is not None:
            marks = axes.scatter(published, table.index, marker="x", color="black", zorder=3)
        axes.set(xlabel=metric_name(metric), xlim=(0, None), ylim=(len(table) - 0.5, -0.5))
        axes.set_yticks(table.index, _names(comparison))
        axes.locator_params(axis="x", nbins=5)
    if marks:
        figure.legend([marks], ["Published figure"], loc="outside lower right")
    return figure


def _scatter(comparison: Comparison, titles: Mapping[str, str]) -> Figure:
    (x, y), names = titles, _names(comparison)
    figure, axes = _with_room_for_legend(len(names))
    for n, row in comparison.table.dropna(subset=[x, y]).iterrows():
        axes.plot(row[x], row[y], "o", ms=7, color=_look(n)["color"], label=names[n])
        axes.annotate(str(n + 1), (row[x], row[y]), (4, 4), textcoords="offset points", fontsize=8)
    axes.set(xlabel=titles[x], ylabel=titles[y])
    axes.margins(0.07)
    if x == "seconds":
        _logarithmic(axes)
    figure.legend(loc="outside right upper", fontsize=8)
    return figure


def _curves(comparison: Comparison, lines: Mapping[int, pd.Series], title: str) -> Figure:
    figure, axes = _with_room_for_legend(len(lines))
    names = _names(comparison)
    for n, points in lines.items():
        axes.plot(points.index, points, label=names[n], **_look(n))
    axes.set(xlabel="Epoch", ylabel=title)
    _logarithmic(axes)
    figure.legend(loc="outside right upper", fontsize=8)
    return figure


def _weights(weights: Mapping[str, pd.DataFrame]) -> Figure:
    across = min(len(weights), 2 if len(weights) == 4 else 3)
    down, bars = math.ceil(len(weights) / across), max(each.shape[1] for each in weights.values())
    figure = Figure((min(WIDTH, 5 * across), down * (1 + 0.2 * bars)))
    for place, (name, table) in enumerate(weights.items(), start=1):
        axes = figure.add_subplot(down, across, place)
        axes.barh(range(table.shape[1]), table.mean(), xerr=table.std().fillna(0))
        axes.set_yticks(range(table.shape[1]), map(_short, table.columns))
        axes.set_title(name, fontsize=8, loc="right")
        axes.set_xlabel("Learned weight")
        axes.invert_yaxis()
    return figure


def _panels(comparison: Comparison, height: float, **shared: Any) -> tuple[Figure, dict[str, Any]]:
    """Axes side by side for the first two headline metrics."""
    metrics, figure = comparison.protocol.headline[:2], Figure((WIDTH, height))
    panels = figure.subplots(1, len(metrics), squeeze=False, **shared)[0]
    return figure, dict(zip(metrics, panels, strict=True))


def _with_room_for_legend(lines: int) -> tuple[Figure, Axes]:
    figure = Figure((WIDTH, max(4, 0.3 + 0.18 * lines)))
    return figure, figure.add_subplot()


def _logarithmic(axes: Axes) -> None:
    """With plain numbers, as the usual powers of ten are formulas."""
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.xaxis.set_minor_formatter(NullFormatter())


def _names(comparison: Comparison) -> list[str]:
    return [f"{n}. {_short(label)}" for n, label in zip(*labels(comparison).values(), strict=True)]


def _short(text: str) -> str:
    text = one_line(text)
    return text if len(text) <= 40 else f"{text[:24]}…{text[-15:]}"


def _look(n: int) -> dict[str, Any]:
    dashes = ("-", "--", ":", "-.")
    return {"color": matplotlib.colormaps["tab10"](n % 10), "linestyle": dashes[n // 10 % 4]}
