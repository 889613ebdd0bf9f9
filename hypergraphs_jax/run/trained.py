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
from hypergraphs_jax.run.ensemble import Ensemble
from hypergraphs_jax.settings import Settings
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
    splits: np.ndarray = field(repr=False)  # [members, N] each member's own
    states: list[State] = field(repr=False)  # the model's input state for each tower
    params: list[Any] = field(repr=False)  # for each member
    decision: State = field(repr=False)
    history: list[list[Check]] = field(repr=False)  # for each member
    _ready: list[Ensemble] = field(default_factory=list, repr=False)

    def _prepared(self) -> tuple[Ensemble, Nodes]:
        """The members, ready to predict rows in canonical order, and the target nodes."""
        assert self.data.task is not None
        nodes = self.data.graph.nodes[self.data.task.node_type]
        if not self._ready:
            parts, splits = model_named(self.model), self.splits[:, nodes.order]
            ordered = self.data.canonical()
            self._ready.append(
                Ensemble(parts, self.settings, ordered, splits, seed=self.seed, states=self.states)
            )
        self._ready[0].load(self.params)
        return self._ready[0], nodes

    def _by_id(self, nodes: Nodes, columns: pa.Table) -> pa.Table:
        """Rows in canonical order back in the user's, behind their ids and names."""
        table = columns.take(np.argsort(nodes.order))
        if nodes.names is not None:
            table = table.append_column("name", pa.array(nodes.names, pa.string()))
        return table.add_column(0, "id", pa.array(nodes.ids, pa.string()))

    def predict(self) -> pa.Table:
        """A row per target node, in the data's order: ``id``, ``prediction``, ``p_<class>``..."""
        ensemble, nodes = self._prepared()
        return self._by_id(
            nodes, ensemble.task.predictions(ensemble, self.decision, np.arange(len(nodes)))
        )

    def embed(self) -> pa.Table:
        """A row per target node, in the data's order: ``id``, ``e0``, ``e1``..."""
        ensemble, nodes = self._prepared()
        embeddings = ensemble.embed(np.arange(len(nodes)))[np.argsort(nodes.order)]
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
