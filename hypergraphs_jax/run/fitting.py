"""From a data set to a trained run."""

import copy
import logging
import os
import statistics
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, as_completed
from dataclasses import replace
from typing import Any

import jax
from tqdm import tqdm

from hypergraphs_jax.data.checks import check_labels, note_unconnected
from hypergraphs_jax.data.dataset import Dataset
from hypergraphs_jax.errors import DivergedError, InputError
from hypergraphs_jax.machine import workers
from hypergraphs_jax.run.checkpoints import Checkpoints
from hypergraphs_jax.run.cost import members_at_once
from hypergraphs_jax.run.destination import RUN, claimed
from hypergraphs_jax.run.preparation import (
    Outcome,
    Preparation,
    Problem,
    Trial,
    checked_trial,
    member_knobs,
)
from hypergraphs_jax.run.storage import job_definition, write_run
from hypergraphs_jax.run.trained import Run, load_run
from hypergraphs_jax.tasks.links.ranking import BY_HGB
from hypergraphs_jax.training.layouts import ByRows, Layout
from hypergraphs_jax.training.loop import train

log = logging.getLogger(__name__)


class _Fitting:
    """One trial in training. It gives a run whenever a member has been validated."""

    def __init__(
        self,
        data: Dataset,
        model: str,
        preset: str,
        trial: Trial,
        layout: Layout,
        so_far: Checkpoints,
    ) -> None:
        problem = Problem(data, trial.settings)
        problem.make_room(model, trial.settings)
        self._prepared = Preparation(problem, model, trial.settings, so_far.states)
        so_far.states = dict(self._prepared.ensemble.states)
        self._model, self._preset, self._trial = model, preset, trial
        self._layout, self._so_far = layout, so_far

    def _checks(self, member: int, show: bool) -> Iterator[None]:
        """Train a member, and yield after each validation."""
        ensemble, settings = self._prepared.ensemble, self._trial.settings
        if (start := self._so_far.of(member)) and not start.running.any():
            return
        title = f"member {member + 1} of {settings.members}" if settings.members > 1 else None
        task, inference = ensemble.tasks[member], ensemble.members[member]
        steps = self._prepared.steps(member, self._layout)
        knobs = member_knobs(ensemble, member, [self._trial])
        with tqdm(
            desc=title, total=settings.epochs, unit="epoch", leave=False, disable=not show
        ) as bar:
            for progress in train(task, inference, steps, settings, knobs, self._layout, start):
                if not progress.curves[0]:
                    raise DivergedError
                self._so_far.note(member, progress)
                loss = progress.curves[0][-1].validation_loss
                log.debug("Epoch %d: validation loss %.4f.", progress.epoch, loss)
                bar.set_postfix_str(f"validation loss {loss:.4f}", refresh=False)
                bar.update(progress.epoch - bar.n)
                yield

    def finish(self, show: bool) -> Run:
        """Train what is left to train. On a CPU, members gain most from a core each."""
        threads = members_at_once(self._trial.settings) if self._layout.rows is None else 1
        with workers(threads) as (pool, go_on):

            def take_all(checks: Iterator[None]) -> None:
                for _ in checks:
                    go_on()

            running: set[Future] = set()
            for member in range(self._trial.settings.members):
                if len(running) == threads:
                    running.remove(done := next(as_completed(running)))
                    done.result()
                # Members start in order, since the first to need a shape sets it for the rest.
                next(checks := self._checks(member, show), None)
                if threads == 1:
                    take_all(checks)
                else:
                    running.add(pool.submit(take_all, checks))
            for done in as_completed(running):
                done.result()
        return self.run()

    def run(self, *, finished: bool = True) -> Run:
        """The best weights so far, of the members that have started."""
        prepared, done = self._prepared, self._so_far.members
        pairs = zip(prepared.ensemble.members, done, strict=False)
        ensemble = prepared.ensemble.of([m.using(self._layout, p.best)[0] for m, p in pairs])
        outcome = prepared.problem.outcome(ensemble, [progress.curves[0] for progress in done])
        if (further := prepared.problem.data.further) and finished:
            outcome = averaged_over(further, outcome, self._model, self._preset, self._trial)
        elif further:
            for scores in _test_scores(outcome.metrics):
                scores |= dict.fromkeys(BY_HGB)
        if mix := outcome.decision.get("mix"):
            weights = ", ".join(f"{name.replace('_', ' ')} {weight:.0%}" for name, weight, _ in mix)
            log.info("These baselines help on held-out rows, and are mixed in: %s.", weights)
        ensemble.batches.keep(0)
        return Run(
            model=self._model,
            preset=self._preset,
            seed=self._trial.seed,
            settings=replace(self._trial.settings, members=len(done)),
            data=prepared.problem.data,
            **prepared.fields(len(done)),
            **outcome._asdict(),
            _ready=[ensemble],
        )


def averaged_over(
    further: Sequence[Dataset], outcome: Outcome, model: str, preset: str, trial: Trial
) -> Outcome:
    """The outcome with HGB's scores as means over its relation and ``further`` ones.

    Each of those is trained for its scores alone.
    """
    runs = (_Fitting(data, model, preset, trial, Layout(), Checkpoints(None)) for data in further)
    others = [fitting.finish(False).metrics for fitting in runs]
    metrics = copy.deepcopy(outcome.metrics)
    for own, *rest in zip(*map(_test_scores, [metrics, *others]), strict=True):
        own |= {key: statistics.fmean(each[key] for each in (own, *rest)) for key in BY_HGB}
    return outcome._replace(metrics=metrics)


def _test_scores(metrics: dict[str, Any]) -> list[dict[str, Any]]:
    return [each["test"] for each in (metrics, *metrics["baselines"].values())]


def fit(
    data: Dataset,
    *,
    model: str = "mvhgnn",
    preset: str = "default",
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    resume: bool = False,
    shard: bool = False,
    progress: bool = False,
    **changes: Any,
) -> Run:
    """Train on the data's task, stop early on validation, and score the test split once.

    Further keywords change settings, as ``--set`` does. With ``out`` the run is saved there, and
    a training that was cut short can ``resume``. ``shard`` spreads each batch's rows over all of
    `jax.devices`. ``progress`` shows a bar on standard error.
    """
    check_labels(data)
    note_unconnected(data)
    trial = checked_trial(data, model, preset, seed, changes)
    layout = ByRows(jax.devices()) if shard else Layout()
    on_hosts = shard and jax.process_count() > 1
    if resume and (out is None or on_hosts):
        raise InputError("Only a training on one host that was given a folder can resume.")
    if out is None or (on_hosts and jax.process_index()):
        return _Fitting(data, model, preset, trial, layout, Checkpoints(None)).finish(progress)
    with claimed(out, RUN, overwrite=overwrite, resume=resume, inputs=data.files) as place:
        if place.begin(job_definition(data, model, preset, *trial)):
            return load_run(out)
        so_far = Checkpoints(place.progress)
        fitting = _Fitting(data, model, preset, trial, layout, so_far)
        try:
            run = fitting.finish(progress)
        except KeyboardInterrupt:
            if so_far.members:
                so_far.write()
                log.warning("Saving the best model so far to %s.", place.for_unfinished())
                with place.staged(finished=False) as folder:
                    write_run(vars(fitting.run(finished=False)), folder)
                log.warning("Pass --resume to go on.")
            raise
        with place.staged() as folder:
            write_run(vars(run), folder)
    return run
