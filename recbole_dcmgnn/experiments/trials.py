"""A search's trials on Ray Tune."""

import io
import json
import logging
import os
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import asdict, replace
from typing import Any

import cloudpickle

from recbole_dcmgnn.cluster import is_private, ray_session, task_resources
from recbole_dcmgnn.core.splits import ROW_SETS, Split
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.experiments.bench import for_ray
from recbole_dcmgnn.experiments.isolation import Failure, isolated, use_threads
from recbole_dcmgnn.experiments.search import Search, Trial
from recbole_dcmgnn.host import environment, own_process
from recbole_dcmgnn.training.config import Parcel
from recbole_dcmgnn.training.progress import Epoch
from recbole_dcmgnn.training.runner import Session

logger = logging.getLogger(__name__)

THREADS = 1
_RETRIES = 2
_QUIET = dict.fromkeys(["TUNE_DISABLE_SIGINT_HANDLER", "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"], "1")


def without_test(split: Split) -> Split:
    """The known events alone, so that no test row ever reaches a trial's process."""
    log = replace(split.log, events=split.log.events[split.known])
    return Split(log, split.rule, *(getattr(split, name)[split.known] for name in ROW_SETS))


def run_trials(*searches: Search) -> None:
    """Run what is left of these searches, one after another.

    A private Ray gets a process of its own: it needs switches that Ray reads only on import, and
    it changes the environment, the signal handlers and the logging of the process that starts it.
    """
    if not (todo := [search for search in searches if search.ready()]):
        return
    if not is_private(todo[0].bench.ray_address):
        _on_ray(todo)
        return
    try:
        isolated(_on_private_ray, cloudpickle.dumps(todo), log_level=logging.INFO)
    except Failure as failure:
        raise (RuntimeError(failure.trace) if failure.trace else InputError(failure)) from None
    for search in todo:
        search.reload()


def _on_private_ray(pickled: bytes) -> None:
    searches = cloudpickle.loads(pickled)
    if (index := searches[0].config["device"].index) is not None:  # Ray is to see gpu_id alone
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        os.environ["CUDA_VISIBLE_DEVICES"] = visible.split(",")[index] if visible else str(index)
    _on_ray(searches)


def _on_ray(searches: Sequence[Search]) -> None:
    with ray_session(searches[0].bench.ray_address):
        for search in searches:
            logger.info("Tuning %s.", search.config.settings["model"])
            search.reload()
            _tune(search)


def _tune(search: Search) -> None:
    from ray import tune

    threads = search.bench.threads or THREADS
    needs = task_resources(threads, use_gpu=search.config.wants_gpu())
    trainable = tune.with_parameters(
        _on_worker,
        parcel=for_ray(search.config, needs, show_progress=False),
        split=without_test(search.bench.split),
        threads=threads,
    )
    # Tune's own records are pickles. The search keeps its own, so these are thrown away.
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as storage,
        environment(_QUIET),
        redirect_stdout(io.StringIO()),  # its banner names that folder
    ):
        tune.run(
            trainable,
            resources_per_trial=tune.PlacementGroupFactory([needs]),
            search_alg=_searcher(search),
            scheduler=_keeping_workers(),
            num_samples=-1,
            reuse_actors=True,
            max_failures=_RETRIES,
            raise_on_failed_trial=False,
            storage_path=storage,
            trial_dirname_creator=lambda trial: trial.trial_id,
            verbose=0,
        )


def _searcher(search: Search) -> Any:
    """The search as Tune wants it. Made here, because Ray must not be imported any earlier."""
    from ray.tune.search import Searcher

    running: dict[str, Trial] = {}

    class Ledger(Searcher):
        def suggest(self, trial_id: str) -> Any:
            if not search.ready():
                return Searcher.FINISHED if search.exhausted else None
            running[trial_id] = search.take()
            return {"trial": json.dumps(asdict(running[trial_id]))}

        def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
            trial = running.pop(trial_id)
            if result and "ended" in result:
                search.record(Trial(**json.loads(result["ended"])))
            else:
                cause = f"Its process died or could not start, {_RETRIES + 1} times."
                search.record(replace(trial, status="failed", error=cause))

        def save(self, checkpoint_path: str) -> None:
            """The search has saved itself."""

    return Ledger()


def _keeping_workers() -> Any:
    """Tune ends idle workers while the search waits for a trial, and a new one takes seconds."""
    from ray.tune.schedulers import FIFOScheduler

    class Keeper(FIFOScheduler):
        def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
            tune_controller._actor_cache.increase_max(trial.placement_group_factory)

    return Keeper()


def _on_worker(job: Mapping[str, str], parcel: Parcel, split: Split, threads: int) -> None:
    import torch._dynamo  # noqa: F401 - or it would make a worker's first trial look slow
    from ray import tune

    use_threads(threads)
    trial = Trial(**json.loads(job["trial"]))
    with own_process():
        train_trial(trial, parcel, split, tune.report)
    tune.report({"ended": json.dumps(asdict(trial))})


def train_trial(
    trial: Trial, parcel: Parcel, split: Split, report: Callable[[dict[str, Any]], None]
) -> None:
    """Fill in the trial. It reports each validation, and stops on the very rung that it misses."""
    start = time.perf_counter()

    def after(epoch: Epoch) -> bool:
        if "valid" not in epoch:
            return False
        report({"epoch": epoch["epoch"], **epoch["valid"]})
        trial.epochs.append(epoch["epoch"])
        trial.scores.append(epoch["valid"][parcel.settings["valid_metric"]])
        return trial.falls_short()

    try:
        trainer = Session(parcel.open(**trial.params), split).choose(after)
        cut = trainer.progress.ended == "callback" and trial.epochs[-1] < trainer.epochs
        trial.status = "stopped" if cut else "finished"
    except Exception as error:
        failure = Failure.of(error)
        trial.status, trial.error, trial.trace = "failed", str(failure), failure.trace
    trial.seconds = time.perf_counter() - start
