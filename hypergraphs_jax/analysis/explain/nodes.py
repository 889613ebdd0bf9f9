"""A node's classes or number, as `Run.predict` gives them."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from hypergraphs_jax.analysis.explain.prediction import Prediction
from hypergraphs_jax.analysis.explain.tower import Tower
from hypergraphs_jax.data.dataset import TRAIN
from hypergraphs_jax.models import model_named
from hypergraphs_jax.models.contract import Piece, Removal, Source, Weighed
from hypergraphs_jax.run.trained import Run
from hypergraphs_jax.tasks.classes.task import Classification
from hypergraphs_jax.tasks.nodes import NETWORK, OnNodes


class _OnNode(Prediction):
    """The tower's sources come first, then the baselines that are part of the prediction."""

    def __init__(self, run: Run, row: int, starts: Sequence[str] = ()) -> None:
        ensemble, self._decision = run.ensemble(), run.decision
        tasks = cast(list[OnNodes], ensemble.tasks)
        voters = np.flatnonzero(ensemble.voters(np.array([row])))
        self._row, self._type, self._task = row, ensemble.task.node_types[0], cast(Any, tasks[0])
        self._voters: list[Any] = [tasks[index] for index in voters]
        mixed = [name for name, *_ in run.decision["mix"]]
        table = tasks[0].table if run.settings.table_inputs or mixed else None
        members = [ensemble.members[index] for index in voters]
        self._tower = Tower(model_named(run.model), members, 0, row, table)
        self.graph = ensemble.task.visible().graph
        names = [name.replace("_", " ") for name in (*mixed, *starts)]
        self.sources = self._tower.sources + [Source(name, "baseline") for name in names]
        self.weighed = self._tower.weighed + [Weighed() for _ in names]
        pieces = [Piece(index) for index in range(len(self._tower.sources), len(self.sources))]
        self._mixed, self._starts = dict(zip(mixed, pieces, strict=False)), pieces[len(mixed) :]

    def _outputs(self, removals: Sequence[Removal]) -> np.ndarray:
        outputs = self._tower.without(removals).mean(axis=1, dtype=float)
        start = np.mean([task.offsets(np.array([self._row])) for task in self._voters])
        return outputs + start * np.array([[each.isdisjoint(self._starts)] for each in removals])

    def _of_baselines(self, removals: Sequence[Removal]) -> dict[str, np.ndarray]:
        """Each mixed-in baseline's estimates. A removal reaches them only through the table."""
        task, found = self._task, {}
        for name, _, state in self._decision["mix"]:
            values = self._tower.table_without(removals).values
            outputs = task.panel.with_table(name, state["folds"], self._row, values)
            found[name] = task.calibrated(name, outputs, state["calibration"])
        return found

    def _estimates(self, removals: Sequence[Removal]) -> np.ndarray:
        """The whole stack's. A baseline that is removed leaves its weight to the rest."""
        outputs, others, mixed = self._outputs(removals), self._of_baselines(removals), []
        for at, removal in enumerate(removals):
            kept = {n: each[[at]] for n, each in others.items() if self._mixed[n] not in removal}
            mixed.append(self._task.mixed(outputs[[at]], kept, self._decision))
        return self._task.finished(np.vstack(mixed), self._decision["rule"])

    def _parts(self) -> dict[str, tuple[float, np.ndarray]]:
        """Each part's weight and its own estimates, by its name."""
        whole, mix = [frozenset[Piece]()], self._decision["mix"]
        own = self._task.calibrated(NETWORK, self._outputs(whole), self._decision[NETWORK])
        others = self._of_baselines(whole)
        return {NETWORK: (max(1 - sum(weight for _, weight, _ in mix), 0.0), own[0])} | {
            f"{name.replace('_', ' ')} baseline": (weight, others[name][0])
            for name, weight, _ in mix
        }

    def _trained_on(self, node_type: str, row: int) -> Any:
        """The task of a member that reads this node's label, if any does."""
        other = node_type == self._type and row != self._row
        return next((task for task in self._voters if other and task.split[row] == TRAIN), None)


class ClassPrediction(_OnNode):
    """The predicted class's probability. With several, their mean."""

    def __init__(self, run: Run, row: int) -> None:
        super().__init__(run, row)
        self._all = self._estimates([frozenset()])[0]
        self._chosen = np.sort(self._task.chosen(self._all[None], run.decision["rule"]).indices)

    def values(self, removals: Sequence[Removal]) -> np.ndarray:
        """As `Run.predict` would give it."""
        return self._estimates(removals)[:, self._chosen].mean(axis=1)

    def strength(self, effects: np.ndarray) -> np.ndarray:
        """Evidence for the predicted class comes first, and evidence against it last."""
        return effects

    def label(self, node_type: str, row: int) -> str | None:
        """Several labels are joined with ``|``."""
        task = self._trained_on(node_type, row)
        return task and "|".join(np.array(task.classes)[task.targets(np.array([row]))[0] > 0])

    def summary(self) -> dict[str, Any]:
        """The parts share the probability as their weights times their own probabilities do."""
        parts = self._parts()
        scale = self._all / np.maximum(sum(weight * own for weight, own in parts.values()), 1e-300)
        return {
            "node": self.node(self._type, self._row),
            "prediction": "|".join(self._task.classes[column] for column in self._chosen),
            "measure": "probability",
            "probabilities": dict(zip(self._task.classes, self._all.tolist(), strict=True)),
            "parts": [
                {"name": name, "weight": w, "value": float((w * own * scale)[self._chosen].mean())}
                for name, (w, own) in parts.items()
            ],
        }


class NumberPrediction(_OnNode):
    """The number, in the label's units."""

    def __init__(self, run: Run, row: int) -> None:
        super().__init__(run, row, ["linear start"] * run.settings.linear_start)

    def values(self, removals: Sequence[Removal]) -> np.ndarray:
        """Without a linear start, the network adds to the training labels' mean."""
        return self._estimates(removals)[:, 0]

    def label(self, node_type: str, row: int) -> float | None:
        """In the label's units."""
        task = self._trained_on(node_type, row)
        return task and float(task.values[row])

    def summary(self) -> dict[str, Any]:
        """The parts are the labels' mean, and how far the network and each baseline leave it."""
        value = float(self.values([frozenset()])[0])
        mean = float(self._task.scale.in_units(np.zeros(1))[0])
        parts = [
            {"name": name, "weight": weight, "value": float(weight * (own[0] - mean))}
            for name, (weight, own) in self._parts().items()
        ]
        return {
            "node": self.node(self._type, self._row),
            "prediction": value,
            "measure": "prediction",
            "parts": [{"name": "training mean", "weight": None, "value": mean}, *parts],
        }


def node_prediction(run: Run, row: int) -> Prediction:
    """The prediction for a row of the target type."""
    on_classes = isinstance(run.ensemble().task, Classification)
    return (ClassPrediction if on_classes else NumberPrediction)(run, row)
