"""From a data set and a grid to a finished sweep."""

import logging
import numbers
import os
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from tqdm import tqdm

from hypergraphs_jax.data.checks import check_labels, note_unconnected
from hypergraphs_jax.data.dataset import Dataset
from hypergraphs_jax.data.tables.writing import write_table
from hypergraphs_jax.errors import DivergedError, InputError
from hypergraphs_jax.run.destination import SWEEP, Destination, claimed
from hypergraphs_jax.run.storage import job_definition, write_run
from hypergraphs_jax.run.sweeping.execution import execute
from hypergraphs_jax.run.sweeping.plan import Plan, plan_trials
from hypergraphs_jax.run.sweeping.records import Records
from hypergraphs_jax.run.sweeping.results import Sweep

log = logging.getLogger(__name__)


def _train(plan: Plan, records: Records, chunk: int | None, show: bool) -> None:
    total = len(plan.trials)
    done = sum(not records.lacks([index]) for index in range(total))
    with tqdm(total=total, initial=done, unit="trial", leave=False, disable=not show) as bar:
        execute(plan, chunk, records, bar.update)


def _definition(plan: Plan) -> dict[str, Any]:
    """The grid's keys hold lists."""
    first, trials = plan.trials[0], plan.trials
    grid = {key: list(dict.fromkeys(getattr(t.settings, key) for t in trials)) for key in plan.keys}
    seeds = list(dict.fromkeys(trial.seed for trial in trials))
    definition = job_definition(plan.data, plan.model, plan.preset, *first)
    return definition | grid | {"seed": seeds, "grid": plan.keys}


def _publish(found: Sweep, place: Destination, *, finished: bool) -> None:
    with place.staged(finished=finished) as folder:
        write_table(found.table, folder / "results.csv")
        write_table(found.summary, folder / "summary.csv")
        write_run(vars(found.best), folder / "best")
        ignore = shutil.ignore_patterns(".*")
        shutil.copytree(place.progress, folder / "trials", ignore=ignore)


def sweep(
    data: Dataset,
    *,
    model: str = "mvhgnn",
    preset: str = "default",
    seeds: int | Iterable[int] = 3,
    grid: Mapping[str, Iterable[Any]] | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    resume: bool = False,
    chunk: int | None = None,
    progress: bool = False,
    **changes: Any,
) -> Sweep:
    """Train every setting of the ``grid`` with every seed, on all of this host's devices.

    A number of ``seeds`` counts from zero. ``out``, ``overwrite``, ``resume`` and further keywords
    are as in `fit`. ``chunk`` is how many trials a device trains at once; by default, as many as
    fit an accelerator's memory.
    """
    check_labels(data)
    note_unconnected(data)
    plan = plan_trials(data, model, preset, seeds, grid or {}, changes)
    if chunk is not None and (not isinstance(chunk, numbers.Integral) or chunk < 1):
        raise InputError(f"chunk cannot be {chunk!r}. Give a whole number above zero.")
    if out is None:
        if resume:
            raise InputError("There is nothing to resume without a folder. Give out as well.")
        _train(plan, records := Records(None), chunk, progress)
        return Sweep(plan, records)
    with claimed(out, SWEEP, overwrite=overwrite, resume=resume, inputs=data.files) as place:
        if not place.begin(_definition(plan)):
            records = Records(place.progress)
            try:
                _train(plan, records, chunk, progress)
            except KeyboardInterrupt:
                with suppress(DivergedError):  # no trial has finished
                    _publish(Sweep(plan, records), place, finished=False)
                    log.warning("The finished trials are in %s.", place.for_unfinished())
                log.warning("Pass --resume to go on.")
                raise
            try:
                found = Sweep(plan, records)
            except DivergedError:
                shutil.rmtree(place.progress)  # nothing in it is worth resuming
                raise
            _publish(found, place, finished=True)
    return Sweep(plan, Records(Path(place.path, "trials")))
