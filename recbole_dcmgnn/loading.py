"""Opening a run folder. Only a model that is not stored as arrays needs the training half."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from recbole_dcmgnn.io.permissions import private_like
from recbole_dcmgnn.runs import folder
from recbole_dcmgnn.runs.attachments import CURVE, WEIGHTS, Attachments
from recbole_dcmgnn.runs.run import Run
from recbole_dcmgnn.serving.recommender import Recommender


def load(path: str | Path, model: str | type | None = None) -> Recommender:
    """Open a folder that `fit`, `train` or `Recommender.save` wrote, in this or an earlier release.

    Args:
        path: The run folder. It is never changed.
        model: The class, or `file.py:Class`, of a model that is neither installed nor stored as
            arrays. A run folder holds no code, and never names any to run.

    Raises:
        InputError: If the folder is damaged, or comes from a later release.
    """
    return load_run(path, model).recommender()


def load_data_and_model(model_file: str | Path, model: str | type | None = None) -> tuple[Any, ...]:
    """RecBole's call of this name, for a run folder of `train`.

    Args:
        model_file: The run folder, which stands in place of RecBole's `.pth` file.
        model: The class, or `file.py:Class`, of a model that is not installed.

    Returns:
        The config, the trained RecBole model, the data set, and the loaders of training, validation
        and test on the run's own split. RecBole's `full_sort_topk` takes the model and the last.
    """
    from recbole_dcmgnn.training.restoring import data_and_model

    return data_and_model(Path(model_file), load_run(model_file, model), model)


def load_run(path: str | Path, model: str | type | None = None) -> Run:
    path = Path(path)
    result = folder.read_result(path)
    sums = result["files"]
    settings = folder.read_settings(path, result)
    folder.verify(path, result, sums.keys() & {CURVE, WEIGHTS})
    attachments = Attachments.mapped(path, sums)
    if result["format"] == 1:
        from recbole_dcmgnn.training.restoring import migrate

        run = migrate(path, settings, result, attachments)
    else:
        fitted = folder.Fitted.read(path, result)
        if (scorer := fitted.scorer) is None:
            from recbole_dcmgnn.training.restoring import restore_scorer

            scorer = restore_scorer(path, settings, fitted.split, result, model)
        run = Run(
            settings, fitted.split, scorer, fitted.period, fitted.fallback, result, attachments
        )
        run = replace(run, stored_related=fitted.related)
    return replace(run, mode=private_like(path, *(path / name for name in sums)))
