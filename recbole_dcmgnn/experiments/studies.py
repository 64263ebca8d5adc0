"""Studies of any setting, and those of the paper (5.6 to 5.8), run and kept like a leaderboard."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import permutations
from pathlib import Path
from typing import Any, get_args

from recbole_dcmgnn.core.interactions import Interactions
from recbole_dcmgnn.errors import InputError, unknown
from recbole_dcmgnn.experiments import plots, views
from recbole_dcmgnn.experiments.bench import Bench
from recbole_dcmgnn.experiments.comparison import Comparison, Protocol, Seeds
from recbole_dcmgnn.experiments.origins import as_text, command_line, origin_of
from recbole_dcmgnn.experiments.report import Report
from recbole_dcmgnn.experiments.rows import (
    COMMON,
    Models,
    Row,
    configs_of,
    read_rows,
    split_at_commas,
    used_by,
)
from recbole_dcmgnn.experiments.sparsity import sparsity_report
from recbole_dcmgnn.models.dcmgnn.settings import Ablation
from recbole_dcmgnn.training import registry
from recbole_dcmgnn.training.config import Config
from recbole_dcmgnn.training.registry import ModelChoice
from recbole_dcmgnn.training.resolving import DEFAULT_MODEL, gather
from recbole_dcmgnn.training.runner import prepare_split

Variants = dict[str, Any]
"""For each label, the value of the setting that a study varies."""


def _ablations(config: Config, _log: Interactions) -> Variants:
    return {config.settings["model"]: None} | {f"w/o {part}": part for part in get_args(Ablation)}


def _widths(config: Config, _log: Interactions) -> Variants:
    return {f"d = {d}": d for d in sorted({8, 16, 32, 64, 128, 256, config["embedding_size"]})}


def _depths(config: Config, _log: Interactions) -> Variants:
    return {f"L = {n}": n for n in sorted({1, 2, 3, 4, config["n_layers"]})}


def _orders(config: Config, log: Interactions) -> Variants:
    """Every order of the behaviors. The current one keeps its spelling, and so its runs."""
    if not 2 <= len(log.behaviors) <= 4:
        raise InputError(
            f"The order study takes two to four behaviors, and the data has {len(log.behaviors)}."
        )
    current = config["chain_order"] or list(log.behaviors)
    return {
        " > ".join(order): config["chain_order"] if list(order) == current else list(order)
        for order in permutations(log.behaviors)
    }


_VARIED: dict[str, tuple[str, Callable[[Config, Interactions], Variants]]] = {
    "ablation": ("ablation", _ablations),
    "dimension": ("embedding_size", _widths),
    "layers": ("n_layers", _depths),
    "order": ("chain_order", _orders),
}


STUDIES = (*_VARIED, "sparsity")


def study(
    name: str | None = None,
    dataset: str | None = None,
    *,
    output: str | Path,
    vary: str | Mapping[str, Sequence[Any]] | None = None,
    model: ModelChoice | None = None,
    models: Models | None = None,
    seeds: Seeds = 3,
    pair_by: str = "users",
    config_file_list: Iterable[str | Path] | None = None,
    config_dict: Mapping[str, Any] | None = None,
    ray_address: str | None = None,
    threads: int | None = None,
) -> Report:
    """Vary one setting of a model, test each value against the current one, and write the report.

    Args:
        name: One of the paper's studies: `ablation`, `sparsity`, `dimension`, `layers` or `order`.
        dataset: A built-in data set, or a folder of atomic files in `data_path`.
        output: The folder of the report. Studies and leaderboards that share it share their runs.
        vary: In place of a name, any setting and its values: `KEY=a,b,c` or `{KEY: [a, b, c]}`.
        model: The model to vary: its name, its class, or `file.py:Class`. By default DCMGNN.
        models: The rows that `sparsity` compares, as for `leaderboard`.
        seeds: How many, counting up from the setting `seed`, or the seeds themselves.
        pair_by: What the significance tests pair: `users` or `seeds`.
        config_file_list: YAML files of settings.
        config_dict: Settings, which win over those of the files.
        ray_address: Run on this Ray cluster: `HOST:PORT`, or `auto`.
        threads: The CPU threads of each run.
    """
    if bool(name) == bool(vary):
        raise InputError(f"Name one study ({', '.join(STUDIES)}), or give --vary=KEY=a,b,c.")
    if name and name not in STUDIES:
        raise unknown("study", name, STUDIES)
    if models and name != "sparsity":
        raise InputError("This study varies one model. Name it with --model, not --models.")
    given = gather(config_file_list, config_dict)
    chosen = registry.find(model or given.get("model") or DEFAULT_MODEL)
    rows = read_rows(models or [chosen]) if name == "sparsity" else [Row("The model", chosen)]
    given = used_by([row.model for row in rows], given)
    configs = configs_of(rows, dataset, given)
    protocol = Protocol.of(base := configs[0], seeds, pair_by)
    options = {"model": model, "models": models, "dataset": dataset, "seeds": seeds}
    options |= {"pair_by": pair_by, "threads": threads, "output": output}
    if name == "sparsity":
        bench = Bench(prepare_split(base), Path(output), ray_address, threads)
        report = sparsity_report(comparison := Comparison.run(bench, protocol, rows, configs))
    else:
        setting, variants_of = _VARIED[name] if name else _varied(vary)
        _check_varies(base, setting)
        bench = Bench(prepare_split(base), Path(output), ray_address, threads)
        variants = variants_of(base, bench.split.log)
        current = _current(base, setting, variants)
        rows = [Row(k, chosen, {setting: v}, published=k) for k, v in variants.items()]
        comparison = Comparison.run(bench, protocol, rows, configs_of(rows, dataset, given))
        report = _variation(name, comparison, setting, current)
        options["vary"] = vary and f"{setting}={','.join(map(as_text, variants.values()))}"
    command = command_line(*filter(None, ["study", name]), given=given, **options)
    report = replace(views.labelled(report, base), origin=origin_of(command, {"": comparison}))
    report.write(bench.output)
    return report


def _varied(vary: Any) -> tuple[str, Callable[[Config, Interactions], Variants]]:
    """The setting that `vary` names. Its variants begin with the current value if they lack it."""
    if isinstance(vary, str):
        key, _, listed = vary.partition("=")
        vary = {key.strip(): split_at_commas(listed) if listed else []}
    (setting, values), *more = vary.items()
    if more or not values or isinstance(values, str):
        raise InputError("A study varies one setting. Write --vary=KEY=a,b,c.")

    def variants(config: Config, _log: Interactions) -> Variants:
        checked = [config.changed(**{setting: value}).settings[setting] for value in values]
        if (current := config.settings[setting]) not in checked:
            checked.insert(0, current)
        if _are_numbers(checked):
            checked.sort()
        return {f"{setting} = {as_text(value)}": value for value in checked}

    return setting, variants


def _are_numbers(values: Iterable[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _check_varies(config: Config, setting: str) -> None:
    model = config.settings["model"]
    if setting in (*COMMON, "model"):
        raise InputError(f"A study cannot vary {setting}, which its rows must share.")
    if setting not in config.settings and registry.takes_any_setting(config.choice):
        raise InputError(f"The study needs a value to test against. Give one: --{setting}=VALUE.")
    if setting not in config.settings or setting in registry.idle_settings(config.choice):
        near = get_close_matches(setting, config.settings.keys() - {setting}, n=1, cutoff=0.8)
        hint = "".join(f" Is {key} meant?" for key in near)
        raise InputError(f"The study varies {setting}, which {model} does not have.{hint}")


def _current(config: Config, setting: str, variants: Variants) -> str:
    """The label of the row that the others are tested against."""
    for label, value in variants.items():
        if value == config.settings[setting]:
            return label
    raise InputError(f"{setting} is {config[setting]}, which is none of: {', '.join(variants)}.")


def _variation(name: str | None, comparison: Comparison, setting: str, current: str) -> Report:
    """Each value of one setting, tested against the current value."""
    protocol, base = comparison.protocol, comparison.protocol.config
    variants = {entry.row.label: entry.row.settings[setting] for entry in comparison.entries}
    tests = comparison.tests((label, current) for label in variants if label != current)
    main = protocol.headline[0]
    found = tests[tests["metric"] == main].set_index("model").reindex(list(variants))
    verdicts = {
        "Change": views.shown(found["difference"], "+.4f"),
        "p": views.shown(found["p_holm"], ".2g"),
    }
    note = f"Change and p: against {current}, by a {views.test_note(comparison, tests)}"
    numeric = _are_numbers(variants.values())
    title = f"{name.title()} study of" if name else f"Study of {setting} in"
    return Report(
        name or "vary_" + re.sub(r"\W", "_", setting),
        f"{title} {base.settings['model']} on {base['dataset']}",
        views.protocol(comparison),
        comparison.table.drop(columns="tuning"),
        [views.overview(comparison, verdicts, note), *views.details(comparison)],
        [
            *([plots.trend(comparison, setting, list(variants.values()))] if numeric else []),
            plots.accuracy(comparison),
            *plots.curves(comparison),
            *plots.patterns(comparison),
        ],
        comparison.details | {"tests": tests},
    )
