"""A scorer for a folder that has none as arrays: from its weights, or by fitting again."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from recbole_dcmgnn.core.sharded_graph import ShardedGraph
from recbole_dcmgnn.core.splits import Split
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.runs import format_1
from recbole_dcmgnn.runs.attachments import WEIGHTS, Attachments
from recbole_dcmgnn.runs.folder import FORMAT, verify
from recbole_dcmgnn.runs.run import Run
from recbole_dcmgnn.scorers.base import Scorer
from recbole_dcmgnn.scorers.fitters import FITTERS
from recbole_dcmgnn.training.resolving import stored_settings

logger = logging.getLogger(__name__)


def migrate(
    path: Path, stored: Mapping[str, Any], result: dict[str, Any], attachments: Attachments
) -> Run:
    """The run of a format 1 folder, with its figures and events. The folder stays as it is."""
    settings, split = stored_settings(stored), format_1.read_split(path, result)
    if fitter := FITTERS.get(settings["model"]):
        how = f"{settings['model']} is fitted again from its events, and its lists may differ"
        files = {name: content for name, content in attachments.files.items() if name != WEIGHTS}
        attachments = replace(attachments, files=files)
    else:
        how = f"{settings['model']} is rebuilt from its weights"
    logger.warning(
        "This run has format 1, so %s. To open at once, write it in format %d: "
        "recbole-dcmgnn upgrade FOLDER --output=NEW",
        *(how, FORMAT),
    )
    if fitter:
        scorer = fitter(ShardedGraph.of(_training_graph(split, result)), split.rule, settings)
    else:
        scorer = restore_scorer(path, settings, split, result)
    return Run.of(settings, split, scorer, result, attachments)


def restore_scorer(
    path: Path,
    settings: Mapping[str, Any],
    split: Split,
    result: Mapping[str, Any],
    choice: str | type | None = None,
) -> Scorer:
    from recbole_dcmgnn.models.scoring import scorer_of

    return scorer_of(restore_model(path, settings, split, result, choice))


def restore_model(
    path: Path,
    settings: Mapping[str, Any],
    split: Split,
    result: Mapping[str, Any],
    choice: str | type | None = None,
) -> Any:
    """Build the RecBole model on the stored events, and give it the stored weights."""
    from recbole_dcmgnn.data.dataset import MultiBehaviorDataset
    from recbole_dcmgnn.training.building import build_model
    from recbole_dcmgnn.training.config import Config
    from recbole_dcmgnn.training.state import load_state

    verify(path, result, [WEIGHTS])
    config = Config.stored(settings, choice, gpu_id=None)  # it may come from another machine
    rows = split.known if result["refit"] else split.train
    model = build_model(config, MultiBehaviorDataset(config, split).training(rows))
    try:
        model.load_state_dict(load_state(path / WEIGHTS))
    except RuntimeError as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(
            f"The weights in {path} are not those of {result['model']}. {cause}"
        ) from None
    return model


def data_and_model(path: Path, run: Run, choice: str | type | None) -> tuple[Any, ...]:
    """As RecBole's `data_preparation` makes the loaders, but without unpickling any cache."""
    from recbole.data import create_samplers, get_dataloader

    from recbole_dcmgnn.data.dataset import MultiBehaviorDataset
    from recbole_dcmgnn.training.building import build_loader
    from recbole_dcmgnn.training.config import Config

    if not run.split.test.any():
        raise InputError(f"{path} comes from `fit`, so it has no test part. Open it with load.")
    model = restore_model(path, run.settings, run.split, run.result, choice).eval()
    in_full = run.settings["eval_args"] | {"mode": "full"}
    config = Config.stored(run.settings, choice, gpu_id=None, eval_args=in_full)
    parts = (dataset := MultiBehaviorDataset(config, run.split)).build()
    held_out = zip(
        ("valid", "test"), parts[1:], create_samplers(config, dataset, parts)[1:], strict=True
    )
    loaders = (get_dataloader(config, name)(config, *each) for name, *each in held_out)
    return config, model, dataset, build_loader(config, parts[0]), *loaders


def _training_graph(split: Split, result: Mapping[str, Any]) -> Any:
    return split.log.graph(split.known if result["refit"] else split.train)
