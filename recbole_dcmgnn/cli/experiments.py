"""`tune`, `leaderboard` and `study`."""

import argparse
import logging
from typing import Any

from recbole_dcmgnn import experiments
from recbole_dcmgnn.cli.options import Commands, add_command, add_dataset, comma_list
from recbole_dcmgnn.errors import unknown

logger = logging.getLogger(__name__)

STUDIES = ("ablation", "sparsity", "dimension", "layers", "order")


def add_commands(commands: Commands) -> None:
    parser = _add_experiment(commands, tune)
    parser.add_argument("--model", "-m", help="the model to tune (DCMGNN)")
    _add_budget(parser, "how many settings to try (20)")
    parser.add_argument(
        "--space", "--params_file", metavar="FILE", help="a YAML file or RecBole's parameter file"
    )
    parser.add_argument("--parallel", type=int, metavar="N", help="the most trials at once (4)")
    parser.add_argument("--grace", type=int, metavar="N", help="validations before ASHA may stop")
    parser.add_argument("--no_asha", dest="asha", action="store_false", help="stop no trial early")

    parser = _add_experiment(commands, leaderboard)
    rows = "A,B:key=value,file.py:Class, all, or a YAML file of rows"
    parser.add_argument("--models", "--model", "-m", help=rows)
    _add_comparison(parser)
    _add_budget(parser, "first give each model a search of this size")

    parser = _add_experiment(commands, study)
    parser.add_argument("names", nargs="*", metavar="STUDY", help=", ".join(STUDIES))
    parser.add_argument(
        "--vary", action="append", metavar="KEY=a,b,c", help="any setting, with values to try"
    )
    parser.add_argument("--model", "-m", help="the model to vary (DCMGNN)")
    parser.add_argument("--models", help="the rows of the sparsity study, as for leaderboard")
    _add_comparison(parser)


def tune(args: argparse.Namespace) -> None:
    """Search for a model's best settings on validation, with Ray Tune."""
    _show(experiments.tune(**_arguments(args)), args)


def leaderboard(args: argparse.Namespace) -> None:
    """Compare models over several seeds, with paired tests, tables and plots."""
    _show(experiments.leaderboard(**_arguments(args)), args)


def study(args: argparse.Namespace) -> None:
    """Vary any setting, or run the paper's ablation, sparsity and sensitivity studies."""
    for name in set(args.names) - set(STUDIES):
        raise unknown("study", name, STUDIES)
    wanted = [(name, None) for name in args.names] + [(None, vary) for vary in args.vary or ()]
    for name, vary in wanted or [(None, None)]:
        unused = ["models"] if name != "sparsity" and "sparsity" in args.names else []
        options = _arguments(args, "names", "vary", *unused)
        _show(experiments.study(name, vary=vary, **options), args)


def seeds(text: str) -> int | list[int]:
    return [int(seed) for seed in comma_list(text) if seed] if "," in text else int(text)


def _add_experiment(commands: Commands, function: Any) -> argparse.ArgumentParser:
    parser = add_command(commands, function.__name__, function)
    add_dataset(parser)
    parser.add_argument(
        "--output", required=True, metavar="DIR", help="for the report; work kept there is reused"
    )
    parser.add_argument(
        "--ray_address", metavar="HOST:PORT", help="run on this Ray cluster, or auto"
    )
    parser.add_argument("--threads", type=int, metavar="N", help="CPU threads for each run")
    return parser


def _add_budget(parser: argparse.ArgumentParser, trials: str) -> None:
    parser.add_argument("--trials", type=int, metavar="N", help=trials)
    parser.add_argument(
        "--time_budget", type=float, metavar="SECONDS", help="start no trial of a search after this"
    )


def _add_comparison(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seeds", type=seeds, help="how many (3), or a list such as 1,2,3")
    parser.add_argument("--pair_by", choices=("users", "seeds"), help="what tests pair (users)")


def _arguments(args: argparse.Namespace, *unused: str) -> dict[str, Any]:
    """The options that were given, under the names that the Python functions have for them."""
    renamed = {"config_files": "config_file_list", "overrides": "config_dict"}
    given = {key: value for key, value in vars(args).items() if key not in ("command", *unused)}
    return {renamed.get(key, key): value for key, value in given.items() if value is not None}


def _show(report: Any, args: argparse.Namespace) -> None:
    print(report.text())
    page = report.name if report.plots else f"DATASET_{report.name}"
    logger.info("Saved in %s. Open %s.html there for the plots.", args.output, page)
