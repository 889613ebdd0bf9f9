"""A model, a task and a graph wired together, once for each averaged member."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self, cast

import numpy as np

from hypergraphs_jax.data.aggregates import make_table, plan_table
from hypergraphs_jax.data.dataset import TRAIN, Dataset, Links
from hypergraphs_jax.models.contract import Inputs, Model, State
from hypergraphs_jax.settings import Settings
from hypergraphs_jax.tasks import ON_NODES
from hypergraphs_jax.tasks.contract import Stage, Task, View
from hypergraphs_jax.tasks.links.task import LinkPrediction
from hypergraphs_jax.tasks.nodes import OnNodes, Shared
from hypergraphs_jax.tasks.stacking import voters
from hypergraphs_jax.training.inference import Batches, Inference
from hypergraphs_jax.training.network import Network

# Rows are embedded in batches of the validation set's size, so that validation and prediction
# share one compiled program, but never so few that the cost of a call dominates.
_SMALLEST_INFERENCE_BATCH = 128


def member_tasks(
    data: Dataset, splits: Sequence[Any], settings: Settings, states: Sequence[State] = ()
) -> list[Task]:
    """A task for each member's split, on the graph in canonical order."""
    assert data.task is not None
    graph, tasks = data.graph.canonical(), list[Task]()
    if isinstance(data.task, Links):
        stated = data.in_order(replace(data.task, split=splits[0]))
        return [LinkPrediction(graph, cast(Links, stated), settings, *states[:1])] * len(splits)
    inputs = graph, data.encoders, data.task.node_type
    plan = states[0]["table"] if states else plan_table(*inputs)
    shared = Shared(make_table(*inputs, plan), [])
    for index, split in enumerate(splits):
        stated = data.in_order(replace(data.task, split=split))
        tasks.append(
            ON_NODES[stated.kind](graph, stated, settings, shared, *states[index : index + 1])
        )
    tasks[0].state["table"] = plan
    return tasks


class Ensemble:
    """A `Predictor` that averages a member per task. They share all inputs but the labels.

    ``states`` holds the model's input state by node type. With none, they are fitted.
    """

    def __init__(
        self,
        model: Model,
        settings: Settings,
        tasks: Sequence[Task],
        *,
        states: Mapping[str, State] | None = None,
        view: View = Stage.VALIDATION,
    ) -> None:
        self._model, self._settings, self._view = model, settings, view
        self.tasks, self.task = tasks, tasks[0]
        fitted = None
        if states is None:
            basis, types = self.task.visible(Stage.BASIS), self.task.node_types
            build = partial(model.inputs, seed=settings.batch_seed)
            fitted = {t: build(basis, t, settings) for t in dict.fromkeys(types)}
            states = {name: inputs.state for name, inputs in fitted.items()}
            fitted = fitted if basis is self.task.visible(view) else None
        self.states = states
        self.network = self._network(settings)
        largest = max(task.validation_size for task in tasks) or settings.batch_size
        self.batches = Batches(min(settings.batch_size, max(largest, _SMALLEST_INFERENCE_BATCH)))
        self.members = self._members(fitted or self._inputs(self.task, view))

    def _network(self, settings: Settings) -> Network:
        # The network is a static argument, so what only the loop reads would compile it anew.
        unread = {*settings.OF_OPTIMIZER, "epochs", "most_steps", "patience", "check_every"}
        settings = settings.traced(dict.fromkeys(unread))
        towers = tuple(self._model.module(settings) for _ in self.task.node_types)
        return Network(towers, self.task.head, self._model.output_layer(settings))

    def _inputs(self, task: Task, view: View) -> dict[str, Inputs]:
        visible, build = task.visible(view), self._model.inputs
        return {t: build(visible, t, self._settings, state=s) for t, s in self.states.items()}

    def _members(self, first: Mapping[str, Inputs]) -> list[Inference]:
        members: list[Inference] = []
        for task in self.tasks:
            inputs = [first[name] for name in task.node_types]
            if members and (labels := task.visible(self._view).labels):
                inputs = [each.with_labels(labels) for each in inputs]
            members.append(Inference(self.network, inputs, self.batches, task.offsets))
        return members

    def inputs(self, member: int, view: View) -> Sequence[Inputs]:
        """What a member reads in a view."""
        task = self.tasks[member]
        if task.visible(view) is task.visible(self._view):
            return self.members[member].inputs
        inputs = self._inputs(task, view)
        return [inputs[name] for name in task.node_types]

    def seeing(self, view: View) -> Self:
        """The same weights on what the task shows in this view."""
        if self.task.visible(view) is self.task.visible(self._view):
            return self
        other = copy.copy(self)
        other._view = view
        other.members = other._members(self._inputs(self.task, view))
        other.load([member.params for member in self.members])
        return other

    def of(self, members: Sequence[Inference]) -> Self:
        """The same inputs under these members, which stand for its first ones."""
        other = copy.copy(self)
        other.members, other.network = list(members), members[0].network
        other.tasks = self.tasks[: len(members)]
        return other

    def reshaped(self, settings: Settings) -> Self:
        """The same inputs under another network, whose settings must not bear on them."""
        network, pairs = self._network(settings), zip(self.members, self.tasks, strict=True)
        return self.of([Inference(network, m.inputs, self.batches, t.offsets) for m, t in pairs])

    def load(self, params: Sequence[Any]) -> None:
        """Give each member its weights."""
        for member, weights in zip(self.members, params, strict=True):
            member.params = weights

    def embed(self, rows: np.ndarray, tower: int = 0) -> np.ndarray:
        """The members' embeddings side by side."""
        return np.hstack([member.embed(rows, tower) for member in self.members])

    def decode(self, *inputs: np.ndarray) -> np.ndarray:
        """The mean output of the members' heads."""
        towers = len(self.network.towers)
        own = zip(*(np.hsplit(both, len(self.members)) for both in inputs[:towers]), strict=True)
        outputs = [m.decode(*e, *inputs[towers:]) for m, e in zip(self.members, own, strict=True)]
        return np.mean(outputs, axis=0)

    def voters(self, rows: np.ndarray) -> np.ndarray:
        """``[members, rows]``: those that never trained on a row, or all where none is such."""
        return voters(np.array([cast(OnNodes, task).split[rows] == TRAIN for task in self.tasks]))

    def outputs(self, rows: np.ndarray) -> np.ndarray:
        """The mean output of each row's `voters`."""
        voters = self.voters(rows)
        votes = [
            (np.flatnonzero(v), member) for v, member in zip(voters, self.members, strict=True)
        ]
        results = [(at, member.outputs(rows[at])) for at, member in votes if len(at)]
        total = np.zeros((len(rows), results[0][1].shape[1]))
        for at, outputs in results:
            total[at] += outputs
        return total / voters.sum(axis=0)[:, None]
