"""A trained model with all that it needs to predict."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hypergraphs_jax.data.dataset import Dataset
from hypergraphs_jax.graph.typed import Nodes
from hypergraphs_jax.models import model_named
from hypergraphs_jax.models.contract import State
from hypergraphs_jax.run import storage
from hypergraphs_jax.run.pipeline import Pipeline
from hypergraphs_jax.settings import Settings
from hypergraphs_jax.tasks.classify import Classification
from hypergraphs_jax.tasks.contract import Task
from hypergraphs_jax.training.inference import Inference
from hypergraphs_jax.training.loop import Check


@dataclass(frozen=True, eq=False, kw_only=True)
class Run:
    """What `fit` and `load_run` return."""

    model: str
    preset: str
    seed: int
    metrics: dict[str, Any]
    settings: Settings = field(repr=False)
    data: Dataset = field(repr=False)  # with the complete split
    states: list[State] = field(repr=False)  # the model's input state for each tower
    params: Any = field(repr=False)
    decision: State = field(repr=False)
    history: list[Check] = field(repr=False)
    _ready: list[Any] = field(default_factory=list, repr=False)

    def _prepared(self) -> tuple[Task, Inference]:
        if not self._ready:
            ordered = self.data.canonical()
            assert ordered.task is not None
            task = Classification(ordered.graph, ordered.task)
            pipeline = Pipeline(model_named(self.model), self.settings, task, self.states)
            self._ready.extend([task, pipeline.inference])
        task, inference = self._ready
        inference.params = self.params
        return task, inference

    def _by_id(self, nodes: Nodes, columns: pa.Table) -> pa.Table:
        """Rows in canonical order back in the user's, behind their ids and names."""
        table = columns.take(np.argsort(nodes.order))
        if nodes.names is not None:
            table = table.append_column("name", pa.array(nodes.names, pa.string()))
        return table.add_column(0, "id", pa.array(nodes.ids, pa.string()))

    def predict(self) -> pa.Table:
        """A row per target node, in the data's order: ``id``, ``prediction``, ``p_<class>``..."""
        task, inference = self._prepared()
        nodes = self.data.graph.nodes[task.node_types[0]]
        return self._by_id(nodes, task.predictions(inference, self.decision, np.arange(len(nodes))))

    def embed(self) -> pa.Table:
        """A row per target node, in the data's order: ``id``, ``e0``, ``e1``..."""
        task, inference = self._prepared()
        nodes = self.data.graph.nodes[task.node_types[0]]
        embeddings = inference.embed(np.arange(len(nodes)))[np.argsort(nodes.order)]
        columns = {f"e{i}": column for i, column in enumerate(embeddings.T)}
        return pa.table({"id": pa.array(nodes.ids, pa.string()), **columns})

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the run to a new folder. ``overwrite`` allows replacing an earlier run."""
        storage.write_run(
            {name: getattr(self, name) for name in storage.FIELDS}, Path(path), overwrite
        )


def load_run(path: str | os.PathLike[str]) -> Run:
    """Open a saved run."""
    return Run(**storage.read_run(Path(path)))
