"""A trained model with all that it needs to predict."""

import numbers
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias, cast

import numpy as np
import pyarrow as pa

from hypergraphs_jax.data.dataset import SPLIT_NAMES, TEST, Dataset, Links
from hypergraphs_jax.data.new_data import conform
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.graph.matrices import row_blocks
from hypergraphs_jax.models import model_named
from hypergraphs_jax.models.contract import State
from hypergraphs_jax.run import storage
from hypergraphs_jax.run.carrying import Scored, carried_over, note_scored
from hypergraphs_jax.run.destination import RUN, claimed
from hypergraphs_jax.run.ensemble import Ensemble, member_tasks
from hypergraphs_jax.run.recommending import recommendations
from hypergraphs_jax.settings import Settings
from hypergraphs_jax.tasks.contract import Stage
from hypergraphs_jax.tasks.nodes import OnNodes
from hypergraphs_jax.training.loop import Check

_ROWS_AT_ONCE = 2**15
# A data set, or a path as ``--data`` takes it.
NewData: TypeAlias = Dataset | str | os.PathLike[str]


@dataclass(frozen=True, eq=False, kw_only=True)
class Run:
    """What `fit` and `load_run` return. Methods that take ``data`` first apply `on`."""

    model: str
    preset: str
    seed: int
    metrics: dict[str, Any]
    settings: Settings = field(repr=False)
    data: Dataset = field(repr=False)  # with the complete split
    splits: list[Any] = field(repr=False)  # each member's own
    states: dict[str, State] = field(repr=False)  # the model's input state by node type
    task_states: list[State] = field(repr=False)  # for each member
    params: list[Any] = field(repr=False)  # for each member
    decision: State = field(repr=False)
    history: list[list[Check]] = field(repr=False)  # for each member
    unseen: dict[str, Any] = field(default_factory=dict, repr=False)  # set by `on`
    scored: Scored | None = field(default=None, repr=False)  # set by `on`
    _ready: list[Ensemble] = field(default_factory=list, repr=False)

    def ensemble(self, view: Stage = Stage.FINAL) -> Ensemble:
        """The members with their inputs, which take rows in `Nodes.order`."""
        if not self._ready:
            tasks = member_tasks(self.data, self.splits, self.settings, self.task_states)
            model = model_named(self.model)
            self._ready.append(Ensemble(model, self.settings, tasks, states=self.states, view=view))
        self._ready[0].load(self.params)
        self._ready[0] = self._ready[0].seeing(view)
        return self._ready[0]

    def on(self, data: NewData | None) -> "Run":
        """This run on another graph of the same schema, with nothing refitted.

        The result's ``unseen`` counts the nodes, edges and categories that are new to the run.
        """
        if data is None:
            return self
        conformed, unseen = conform(data, self.data)
        echoes = any(name == "label_propagation" for name, *_ in self.decision.get("mix", ()))
        carried = carried_over(self.data, self.splits, conformed, echoes=echoes)
        return replace(self, **carried._asdict(), unseen=unseen, _ready=[])

    def _on_nodes(self) -> tuple[Ensemble, OnNodes]:
        if isinstance(self.data.task, Links):
            raise InputError("This run predicts links. Use `recommend` for them.")
        ensemble = self.ensemble()
        assert isinstance(ensemble.task, OnNodes)
        return ensemble, ensemble.task

    def predict(self, data: NewData | None = None) -> pa.Table:
        """A row per target node, in the data's order: ``id``, ``prediction``, ``p_<class>``...

        The last column, ``split``, is ``test`` in the rows that `score` scores.
        """
        run = self.on(data)
        ensemble, task = run._on_nodes()
        nodes = run.data.graph.nodes[task.node_types[0]]
        blocks = row_blocks(np.arange(len(nodes)), 1, _ROWS_AT_ONCE)
        table = pa.concat_tables(task.predictions(ensemble, self.decision, rows) for rows in blocks)
        table = table.take(np.argsort(nodes.order))
        if nodes.names is not None:
            table = table.append_column("name", pa.array(nodes.names, pa.string()))
        stated: Any = run.scored.task if run.scored else run.data.task
        table = table.append_column("split", pa.array([None, *SPLIT_NAMES[1:]]).take(stated.split))
        return table.add_column(0, "id", pa.array(nodes.ids, pa.string()))

    def score(self, data: NewData | None = None) -> dict[str, Any]:
        """The scores of the test rows. In new data, those are the rows with a label that is new."""
        run = self.on(data)
        ensemble, task = run._on_nodes()
        if run.scored:
            note_scored(run.scored.counts)
        if run.scored and run.scored.counts["labelled_anew"]:
            truth = replace(run.data, task=run.scored.task)
            tasks = member_tasks(truth, [run.scored.task.split], self.settings, self.task_states)
            task = cast(OnNodes, tasks[0])
        rows = task.rows[TEST]
        return {"rows": len(rows), **task.score(ensemble, self.decision, rows)}

    def embed(
        self, data: NewData | None = None, *, end: Literal["source", "target"] = "source"
    ) -> pa.Table:
        """A row per target node, or per node at this ``end`` of the links: ``id``, ``e0``..."""
        if end != "source" and not (end == "target" and isinstance(self.data.task, Links)):
            raise InputError(f"This run has no end {end!r}. Only links have a source and a target.")
        run, tower = self.on(data), int(end == "target")
        ensemble = run.ensemble()
        nodes = run.data.graph.nodes[ensemble.task.node_types[tower]]
        embeddings = ensemble.embed(np.arange(len(nodes)), tower)[np.argsort(nodes.order)]
        columns = {f"e{i}": column for i, column in enumerate(embeddings.T)}
        return pa.table({"id": pa.array(nodes.ids, pa.string()), **columns})

    def recommend(
        self,
        data: NewData | None = None,
        *,
        top: int = 10,
        ids: Iterable[str] | None = None,
        reverse: bool = False,
    ) -> pa.Table:
        """Each source's ``top`` unlinked targets: ``source``, ``target``, ``rank``, ``score``.

        ``reverse`` ranks each target's sources instead. ``ids`` names the nodes to do it for.
        """
        if not isinstance(self.data.task, Links):
            raise InputError(
                'This run predicts labels. Use `predict`, or train with kind = "link".'
            )
        if not isinstance(top, numbers.Integral) or top < 1:
            raise InputError(f"top cannot be {top!r}. Give a whole number above zero.")
        run = self.on(data)
        return recommendations(run.ensemble(), run.data.graph, top, ids, reverse)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the run to a new folder. ``overwrite`` allows replacing an earlier run."""
        if self.unseen:
            raise InputError("This is a run on new data. Save the run that it came from.")
        with (
            claimed(path, RUN, overwrite=overwrite, inputs=self.data.files) as place,
            place.staged() as folder,
        ):
            storage.write_run(vars(self), folder)


def load_run(path: str | os.PathLike[str]) -> Run:
    """Open a saved run."""
    return Run(**storage.read_run(Path(path)))
