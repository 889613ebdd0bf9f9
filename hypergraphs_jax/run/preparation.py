"""All that is made before the first step, and that runs with other seeds and rates can share."""

import logging
import numbers
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from hypergraphs_jax.data.dataset import VALIDATION, Dataset, Links
from hypergraphs_jax.data.leaks import note_giveaways
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.models import model_named, resolve_settings, situations
from hypergraphs_jax.models.contract import State
from hypergraphs_jax.run.cost import check_memory
from hypergraphs_jax.run.ensemble import Ensemble, member_tasks
from hypergraphs_jax.scores import chosen_metric
from hypergraphs_jax.settings import Settings
from hypergraphs_jax.tasks.links.splits import complete_link_split
from hypergraphs_jax.tasks.nodes import OnNodes
from hypergraphs_jax.tasks.splits import complete_split, member_splits
from hypergraphs_jax.training.layouts import Layout
from hypergraphs_jax.training.loop import Check
from hypergraphs_jax.training.steps import Steps
from hypergraphs_jax.training.update import Knobs

log = logging.getLogger(__name__)

_LARGE_BYTES = 6e9  # up to here, the baselines may add to the peak by running beside the training
_KEPT_BYTES = 2**29  # of the batches that validation and scoring read again and again


def with_split(data: Dataset, seed: int = 0) -> Dataset:
    """The data set with the complete split that `fit` uses for this ``split_seed``."""
    task = data.task
    if task is None:
        raise InputError("The data has nothing to learn. In a graph.toml, add a [task].")
    if isinstance(task, Links):
        return replace(data, task=replace(task, split=complete_link_split(data.graph, task, seed)))
    split = complete_split(task, data.graph.nodes[task.node_type].keys, seed)
    return replace(data, task=replace(task, split=split))


def _member_seed(seed: int, member: int) -> int:
    return int(np.random.default_rng([seed, member]).integers(2**31))


class Trial(NamedTuple):
    """What tells one run from another on the same data."""

    settings: Settings
    seed: int


def checked_trial(
    data: Dataset, model: str, preset: str, seed: Any, changes: Mapping[str, Any]
) -> Trial:
    """A seed and the settings for this data, or the reason why they cannot be."""
    settings = resolve_settings(model, preset, changes, *situations(data))
    if data.task:
        chosen_metric(settings.metric, data.task.kind)
    if not isinstance(seed, numbers.Integral) or not 0 <= int(seed) < 2**31:
        raise InputError(f"The seed cannot be {seed!r}. Give a whole number from 0 to 2147483647.")
    return Trial(settings, int(seed))


class Outcome(NamedTuple):
    """What a trial adds to its preparation, under the names of `Run`'s fields."""

    params: list[Any]
    decision: State
    history: list[list[Check]]
    metrics: dict[str, Any]


class Problem:
    """The split data and each member's task: all that no model has a part in."""

    def __init__(self, stated: Dataset, settings: Settings) -> None:
        self.data = with_split(stated, settings.split_seed)
        assert stated.task is not None and self.data.task is not None
        split: Any = self.data.task.split
        if isinstance(stated.task, Links):
            self.splits = [split] * settings.members
        else:
            keys, seed = stated.graph.nodes[stated.task.node_type].keys, settings.split_seed
            note_giveaways(self.data)
            self.splits = list(member_splits(stated.task, split, keys, settings.members, seed))
        self.tasks = member_tasks(self.data, self.splits, settings)
        self._baselines: Future | None = None

    def make_room(self, model: str, settings: Settings) -> None:
        """Refuse a training that cannot fit. Before a large one, finish the baselines."""
        if check_memory(self.data, model, settings) > _LARGE_BYTES:
            log.debug("The baselines come first.")
            self.start_baselines().result()
            log.debug("The baselines are ready.")

    def start_baselines(self) -> Future:
        """Fit the baselines on another thread, once."""
        if self._baselines is None:
            helper = ThreadPoolExecutor(1)
            self._baselines = helper.submit(self.tasks[0].baselines)
            helper.shutdown(wait=False)
        return self._baselines

    def outcome(self, trained: Ensemble, history: list[list[Check]]) -> Outcome:
        """Fit the decision on held-out rows, and score the test split."""
        baselines, task = self.start_baselines().result(), self.tasks[0]
        on_nodes = [each for each in trained.tasks if isinstance(each, OnNodes)]
        held_out = np.flatnonzero(np.any([each.split == VALIDATION for each in on_nodes], axis=0))
        decision = task.fit_decision(trained, held_out)
        metrics = task.metrics(trained, decision, held_out) | {"baselines": baselines}
        params = jax.device_get([member.params for member in trained.members])
        return Outcome(params, decision, history, metrics)


class Preparation:
    """A problem with a model's inputs.

    To resume, give the ``states`` that were fitted at first. Fitted again on another machine, a
    basis may have other signs, and the weights so far would mean nothing.
    """

    def __init__(
        self, problem: Problem, model: str, settings: Settings, states: State | None = None
    ) -> None:
        self.problem, self._settings = problem, settings
        self.ensemble = Ensemble(model_named(model), settings, problem.tasks, states=states)
        self.ensemble.batches.keep(_KEPT_BYTES)
        problem.start_baselines()
        log.debug("The inputs are ready.")

    def fields(self, members: int | None = None) -> dict[str, Any]:
        """Its part of a `Run` of the first ``members``, less the data."""
        return {
            "splits": self.problem.splits[:members],
            "states": dict(self.ensemble.states),
            "task_states": [task.state for task in self.problem.tasks[:members]],
        }

    def steps(self, member: int, layout: Layout) -> Steps:
        """One member's steps. They follow from ``batch_seed``, and are the same for any trial."""
        task, inputs = self.problem.tasks[member], partial(self.ensemble.inputs, member)
        seed = _member_seed(self._settings.batch_seed, member)
        return Steps(task, inputs, self._settings, seed, layout.share)


def member_knobs(
    ensemble: Ensemble, member: int, trials: Sequence[Trial], varied: Sequence[str] = ()
) -> list[Knobs]:
    """One member's knobs in each trial. Only the ``varied`` settings of the module are traced."""
    examples = ensemble.tasks[member].train_size
    return [Knobs.of(t.settings, _member_seed(t.seed, member), examples, varied) for t in trials]
