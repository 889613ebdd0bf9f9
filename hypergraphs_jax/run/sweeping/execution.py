"""Training a plan's trials, chunk by chunk."""

from collections.abc import Callable, Sequence
from concurrent.futures import as_completed
from typing import NamedTuple

import jax

from hypergraphs_jax.machine import workers
from hypergraphs_jax.run.ensemble import Ensemble
from hypergraphs_jax.run.fitting import averaged_over
from hypergraphs_jax.run.preparation import Outcome, Preparation, Problem, member_knobs
from hypergraphs_jax.run.sweeping.capacity import arrange
from hypergraphs_jax.run.sweeping.plan import Plan
from hypergraphs_jax.run.sweeping.records import Records
from hypergraphs_jax.training.layouts import Layout, SideBySide
from hypergraphs_jax.training.loop import train
from hypergraphs_jax.training.steps import Steps
from hypergraphs_jax.training.update import working_bytes


class _Chunk(NamedTuple):
    """Trials that train as one program."""

    indices: list[int]
    ensemble: Ensemble
    varied: list[str]
    layout: Layout


def _outcomes(
    plan: Plan, problem: Problem, steps: Sequence[Steps], chunk: _Chunk, go_on: Callable[[], None]
) -> list[Outcome | None]:
    """Each trial's outcome, or None if one of its members diverged at once."""
    trials, ensemble = [plan.trials[index] for index in chunk.indices], chunk.ensemble
    members, curves = [], []
    for index, (task, member) in enumerate(zip(ensemble.tasks, ensemble.members, strict=True)):
        knobs = member_knobs(ensemble, index, trials, chunk.varied)
        for done in train(task, member, steps[index], trials[0].settings, knobs, chunk.layout):  # noqa: B007
            go_on()
        members.append(member.using(chunk.layout, done.best))
        curves.append(done.curves)
    return [
        problem.outcome(ensemble.of(own), list(history)) if all(history) else None
        for own, history in zip(zip(*members, strict=True), zip(*curves, strict=True), strict=False)
    ]


def _train_prepared(
    plan: Plan,
    prepared: Preparation,
    indices: list[int],
    per_device: int | None,
    records: Records,
    on_trial: Callable[[], object],
) -> None:
    devices, groups = jax.local_devices(), plan.by_program(indices)
    shared = SideBySide(devices, 1) if len(devices) > 1 else Layout()
    steps = [prepared.steps(member, shared) for member in range(len(prepared.problem.tasks))]
    ensembles, sizes = [], []
    for group in groups:
        trial = plan.trials[group[0]]
        ensembles.append(ensemble := prepared.ensemble.reshaped(trial.settings))
        (knobs,) = member_knobs(ensemble, 0, [trial])
        size = working_bytes(ensemble.network, ensemble.task.loss, knobs, steps[0].stacked)
        sizes.append((len(group), size))
    layouts, threads = arrange(devices, sizes, per_device)
    chunks = [
        _Chunk(group[start : start + layout.size], ensemble, plan.varied(group), layout)
        for group, ensemble, layout in zip(groups, ensembles, layouts, strict=True)
        for start in range(0, len(group), layout.size)
    ]
    records.put_shared(indices[0], prepared.fields())
    with workers(threads) as (pool, go_on):
        running = {
            pool.submit(_outcomes, plan, prepared.problem, steps, chunk, go_on): chunk.indices
            for chunk in chunks
            if records.lacks(chunk.indices)
        }
        for future in as_completed(running):
            for index, outcome in zip(running.pop(future), future.result(), strict=True):
                if records.lacks([index]):
                    if outcome and (further := plan.data.further):
                        trial = plan.trials[index]
                        outcome = averaged_over(further, outcome, plan.model, plan.preset, trial)
                    records.put(index, indices[0], outcome)
                    on_trial()


def execute(
    plan: Plan, per_device: int | None, records: Records, on_trial: Callable[[], object]
) -> None:
    """Train the trials that the records lack, and put each outcome there as it comes."""
    for of_problem in filter(records.lacks, plan.by_problem()):
        problem = Problem(plan.data, plan.trials[of_problem[0]].settings)
        for group in plan.by_program(of_problem):
            problem.make_room(plan.model, plan.trials[group[0]].settings)
        for indices in filter(records.lacks, plan.by_preparation(of_problem)):
            settings, states = plan.trials[indices[0]].settings, records.states(indices[0])
            prepared = Preparation(problem, plan.model, settings, states)
            _train_prepared(plan, prepared, indices, per_device, records, on_trial)
            del prepared  # before the next is made
