"""A model, a task and a graph wired together, once for each averaged member."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hypergraphs_jax.data.dataset import TRAIN, Dataset
from hypergraphs_jax.models.contract import Inputs, Model, State
from hypergraphs_jax.settings import Settings
from hypergraphs_jax.tasks.classify import Classification
from hypergraphs_jax.training.inference import Inference
from hypergraphs_jax.training.network import Network

# Rows are embedded in batches of the validation set's size, so that validation and prediction
# share one compiled program, but never so few that the cost of a call dominates.
_SMALLEST_INFERENCE_BATCH = 128


class Ensemble:
    """A `Predictor` that averages its members. They share all inputs but the labels.

    ``data`` is canonical, and ``splits`` ``[members, N]`` gives each member's split of it.
    """

    def __init__(
        self,
        model: Model,
        settings: Settings,
        data: Dataset,
        splits: np.ndarray,
        *,
        seed: int,
        states: Sequence[State] = (),
    ) -> None:
        assert data.task is not None
        self._model, self._settings, self._splits = model, settings, splits
        self.tasks = [
            Classification(data.graph, replace(data.task, split=row), settings) for row in splits
        ]
        self.task = self.tasks[0]
        visible, types = self.task.visible(), self.task.node_types
        first = [
            model.inputs(visible, name, settings, seed=seed, state=states[i] if states else None)
            for i, name in enumerate(types)
        ]
        self.states = [inputs.state for inputs in first]
        towers = tuple(model.module(settings) for _ in types)
        network = Network(towers, self.task.head, model.output_layer(settings))
        largest = max(task.validation_size for task in self.tasks)
        rows = min(settings.batch_size, max(largest, _SMALLEST_INFERENCE_BATCH))
        others = [[i.with_labels(task.visible().labels) for i in first] for task in self.tasks[1:]]
        sizes: dict[int, np.ndarray] = {}
        self.members = [Inference(network, inputs, rows, sizes) for inputs in [first, *others]]

    def inputs(self, member: int, fold: int | None) -> Sequence[Inputs]:
        """What a member reads while it trains on a fold."""
        if fold is None:
            return self.members[member].inputs
        visible = self.tasks[member].visible(fold)
        pairs = zip(self.task.node_types, self.states, strict=True)
        return [self._model.inputs(visible, t, self._settings, state=state) for t, state in pairs]

    def load(self, params: Sequence[Any]) -> None:
        """Give each member its weights."""
        for member, weights in zip(self.members, params, strict=True):
            member.params = weights

    def embed(self, rows: np.ndarray, tower: int = 0) -> np.ndarray:
        """The members' embeddings side by side."""
        return np.hstack([member.embed(rows, tower) for member in self.members])

    def outputs(self, rows: np.ndarray) -> np.ndarray:
        """The mean output. A row that some members never trained on gets theirs alone."""
        unseen = self._splits[:, rows] != TRAIN
        voters = unseen | ~unseen.any(axis=0)
        votes = [
            (np.flatnonzero(v), member) for v, member in zip(voters, self.members, strict=True)
        ]
        results = [(at, member.outputs(rows[at])) for at, member in votes if len(at)]
        total = np.zeros((len(rows), results[0][1].shape[1]))
        for at, outputs in results:
            total[at] += outputs
        return total / voters.sum(axis=0)[:, None]
