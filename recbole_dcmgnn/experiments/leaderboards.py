"""The leaderboard: models by seeds on one split, ranked, tested and reported."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

from recbole_dcmgnn.data.defaults import dataset_defaults
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.experiments import plots, views
from recbole_dcmgnn.experiments.bench import Bench
from recbole_dcmgnn.experiments.comparison import Comparison, Protocol, Seeds
from recbole_dcmgnn.experiments.origins import command_line, origin_of
from recbole_dcmgnn.experiments.report import Report
from recbole_dcmgnn.experiments.rows import Models, Row, configs_of, read_rows, used_by
from recbole_dcmgnn.experiments.search import Budget, Search
from recbole_dcmgnn.experiments.spaces import space_for
from recbole_dcmgnn.experiments.summary import summary
from recbole_dcmgnn.experiments.trials import run_trials
from recbole_dcmgnn.training.config import Config, check_dataset_exists
from recbole_dcmgnn.training.resolving import for_model, gather
from recbole_dcmgnn.training.runner import prepare_split

DEFAULT_MODELS = "DCMGNN,PatternRank,LightGCN,BPR"


def leaderboard(
    dataset: str | Sequence[str] | None = None,
    models: Models | None = None,
    *,
    output: str | Path,
    seeds: Seeds = 3,
    trials: int | None = None,
    time_budget: float | None = None,
    pair_by: str = "users",
    config_file_list: Iterable[str | Path] | None = None,
    config_dict: Mapping[str, Any] | None = None,
    ray_address: str | None = None,
    threads: int | None = None,
) -> Report:
    """Run each model with each seed, and write the report into `output`.

    Args:
        dataset: A data set. Several, as a list or as `a,b`, get a report each, and the one
            returned joins them.
        models: The rows: names, classes, `Row`s, `A,B:key=value`, or a YAML file of rows.
        output: The folder of the report. Finished runs and trials stay there, and are reused for
            as long as data, settings and code are unchanged.
        seeds: How many, counting up from the setting `seed`, or the seeds themselves.
        trials: First give each row a search of this many trials.
        time_budget: Start no trial of a row's search after this many seconds.
        pair_by: What the significance tests pair: `users` or `seeds`.
        config_file_list: YAML files of settings for all rows.
        config_dict: Settings for all rows, which win over those of the files.
        ray_address: Run on this Ray cluster: `HOST:PORT`, or `auto`.
        threads: The CPU threads of each run and trial.
    """
    models = models if isinstance(models, str | Path | type | None) else list(models)
    given = gather(config_file_list, config_dict)
    rows = read_rows(models or given.get("model") or DEFAULT_MODELS)
    given = used_by([row.model for row in rows], given)
    names: Any = dataset.split(",") if isinstance(dataset, str) else dataset or [None]
    plans = [configs_of(rows, name and name.strip(), given) for name in dict.fromkeys(names)]
    protocols = [Protocol.of(configs[0], seeds, pair_by) for configs in plans]
    _check_comparable(protocols)
    budgets = [_budget(row, trials, time_budget) for row in rows]
    command = command_line(
        "leaderboard",
        given=given,
        dataset=dataset,
        models=models,
        seeds=seeds,
        trials=trials,
        time_budget=time_budget,
        pair_by=pair_by,
        threads=threads,
        output=output,
    )
    boards = {}
    for configs, protocol in zip(plans, protocols, strict=True):
        bench = Bench(prepare_split(protocol.config), Path(output), ray_address, threads)
        name = protocol.config["dataset"]
        boards[name] = _compare(bench, protocol, rows, configs, budgets)
        report = views.labelled(_report(boards[name]), protocol.config)
        report = replace(report, origin=origin_of(command, {"": boards[name]}))
        if len(plans) > 1:
            report = replace(report, name=f"{Path(name).name}_{report.name}")
        report.write(bench.output)
    if len(plans) > 1:
        origin = origin_of(command, {f"{name}: ": board for name, board in boards.items()})
        report = replace(views.labelled(summary(boards), protocol.config), origin=origin)
        report.write(Path(output))
    return report


def _check_comparable(protocols: Sequence[Protocol]) -> None:
    for protocol in protocols:
        check_dataset_exists(protocol.config)
    if len({views.ranking(protocol.config) for protocol in protocols}) > 1:
        raise InputError("The data sets differ in the mode of eval_args. Give one for all of them.")


def _compare(
    bench: Bench,
    protocol: Protocol,
    rows: Sequence[Row],
    configs: Sequence[Config],
    budgets: Sequence[Budget | None],
) -> Comparison:
    searches = [_search(bench, *each) for each in zip(rows, configs, budgets, strict=True)]
    run_trials(*filter(None, searches))
    tuned = [_tuned(*each) for each in zip(rows, configs, searches, strict=True)]
    return Comparison.run(bench, protocol, *zip(*tuned, strict=True))


def _budget(row: Row, trials: int | None, seconds: float | None) -> Budget | None:
    if row.trials is not None:
        return Budget(row.trials, seconds) if row.trials else None
    return Budget(trials or None, seconds) if trials or seconds is not None else None


def _search(bench: Bench, row: Row, config: Config, budget: Budget | None) -> Search | None:
    """The row's search, which leaves the row's own settings alone."""
    space = space_for(config, fixed=row.settings) if budget else {}
    return Search(bench, config, space, budget) if budget and space else None


def _tuned(row: Row, config: Config, search: Search | None) -> tuple[Row, Config]:
    """The row and its config after its search."""
    before = row.tuning or _tuned_before(config)
    if not search:
        return replace(row, tuning=before or "no search"), config
    found = search.best.params if search.best else {}  # if all failed, its runs will say why
    tuning = "; ".join(filter(None, [before, f"{len(search.trials)} trials"]))
    return replace(row, settings={**row.settings, **found}, tuning=tuning), config.changed(**found)


def _tuned_before(config: Config) -> str | None:
    """Settings that a data set's file holds for a model may have been tuned beforehand."""
    defaults = dataset_defaults(config["dataset"], config.settings["data_path"])
    has_own = for_model(config.choice, {"models": defaults.get("models")})
    return "from the data set's file" if has_own else None


def _report(comparison: Comparison) -> Report:
    main = comparison.protocol.headline[0]
    order = comparison.table[main].sort_values(ascending=False, kind="stable").index
    comparison = replace(comparison, entries=[comparison.entries[n] for n in order])
    number = {entry.row.label: n for n, entry in enumerate(comparison.entries, start=1)}
    tests = comparison.tests(combinations(number, 2))
    won = tests[tests["significant"] & (tests["metric"] == main)]
    beats = [views.ranges(won["against"][won["model"] == label].map(number)) for label in number]
    note = "Beats: the rows that this one is better than, by a "
    return Report(
        "leaderboard",
        f"Leaderboard on {comparison.protocol.config['dataset']}",
        views.protocol(comparison),
        comparison.table,
        [
            views.overview(comparison, {"Beats": beats}, note + views.test_note(comparison, tests)),
            *views.details(comparison),
        ],
        [
            plots.accuracy(comparison),
            *plots.trade_offs(comparison),
            *plots.curves(comparison),
            *plots.patterns(comparison),
        ],
        comparison.details | {"tests": tests},
    )
