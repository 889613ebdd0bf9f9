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
from hypergraphs_jax.tasks.classes.rules import choose
from hypergraphs_jax.tasks.classes.task import Classification
from hypergraphs_jax.tasks.nodes import OnNodes
from hypergraphs_jax.tasks.regress import Regression


class _OnNode(Prediction):
    """The tower's sources come first, then the baselines that are part of the prediction."""

    def __init__(self, run: Run, row: int, baselines: Sequence[str]) -> None:
        ensemble = run.ensemble()
        tasks = cast(list[OnNodes], ensemble.tasks)
        voters = np.flatnonzero(ensemble.voters(np.array([row])))
        self._row, self._type = row, ensemble.task.node_types[0]
        self._voters: list[Any] = [tasks[index] for index in voters]
        self._tower = Tower(model_named(run.model), [ensemble.members[i] for i in voters], 0, row)
        self.graph = ensemble.task.visible().graph
        self.sources = self._tower.sources + [Source(name, "baseline") for name in baselines]
        self.weighed = self._tower.weighed + [Weighed() for _ in baselines]
        self._baselines = [Piece(i) for i in range(len(self._tower.sources), len(self.sources))]

    def _outputs(self, removals: Sequence[Removal]) -> np.ndarray:
        return self._tower.without(removals).mean(axis=1, dtype=float)

    def _trained_on(self, node_type: str, row: int) -> Any:
        """The task of a member that reads this node's label, if any does."""
        other = node_type == self._type and row != self._row
        return next((task for task in self._voters if other and task.split[row] == TRAIN), None)


class ClassPrediction(_OnNode):
    """The predicted class's probability. With several, their mean."""

    def __init__(self, run: Run, row: int) -> None:
        self._task, self._decision = cast(Classification, run.ensemble().task), run.decision
        super().__init__(run, row, [name.replace("_", " ") for name, *_ in run.decision["mix"]])
        self._logits = self._outputs([frozenset()])
        self._all = self._mixed(self._logits, run.decision["mix"])
        self._chosen = np.sort(choose(self._all[None], run.decision["threshold"]).indices)

    def _mixed(self, logits: np.ndarray, mix: list) -> np.ndarray:
        decision = self._decision | {"mix": mix}
        return self._task.from_logits(logits, decision, np.array([self._row]))[0]

    def values(self, removals: Sequence[Removal]) -> np.ndarray:
        """A baseline that is removed leaves its weight to the rest."""
        mix, values = list(zip(self._baselines, self._decision["mix"], strict=True)), []
        for removal, logits in zip(removals, self._outputs(removals), strict=True):
            kept = [each for piece, each in mix if piece not in removal]
            values.append(self._mixed(logits[None], kept)[self._chosen].mean())
        return np.array(values)

    def strength(self, effects: np.ndarray) -> np.ndarray:
        """Evidence for the predicted class comes first, and evidence against it last."""
        return effects

    def label(self, node_type: str, row: int) -> str | None:
        """Several labels are joined with ``|``."""
        task = self._trained_on(node_type, row)
        return task and "|".join(np.array(task.classes)[task.targets(np.array([row]))[0] > 0])

    def summary(self) -> dict[str, Any]:
        """Each part is its own probability times its weight in the mix."""
        parts: dict[str, tuple[float, list]] = {"network": (1.0, [])}
        for piece, (name, weight, state) in zip(
            self._baselines, self._decision["mix"], strict=True
        ):
            parts = {part: (w * (1 - weight), mix) for part, (w, mix) in parts.items()}
            parts[f"{self.sources[piece.source].name} baseline"] = weight, [[name, 1, state]]
        return {
            "node": self.node(self._type, self._row),
            "prediction": "|".join(self._task.classes[column] for column in self._chosen),
            "measure": "probability",
            "probabilities": dict(zip(self._task.classes, self._all.tolist(), strict=True)),
            "parts": [
                {
                    "name": name,
                    "weight": weight,
                    "value": float(weight * self._mixed(self._logits, mix)[self._chosen].mean()),
                }
                for name, (weight, mix) in parts.items()
            ],
        }


class NumberPrediction(_OnNode):
    """The number, in the label's units."""

    def __init__(self, run: Run, row: int) -> None:
        super().__init__(run, row, ["linear"] * run.settings.linear_start)
        self._task = cast(Regression, run.ensemble().task)
        self._start = np.mean([task.offsets(np.array([row])) for task in self._voters])

    def values(self, removals: Sequence[Removal]) -> np.ndarray:
        """Without the linear model, the network adds to the training labels' mean."""
        kept = np.array([removal.isdisjoint(self._baselines) for removal in removals])
        return self._task.in_units(self._outputs(removals) + self._start * kept[:, None])

    def label(self, node_type: str, row: int) -> float | None:
        """In the label's units."""
        task = self._trained_on(node_type, row)
        return task and float(task.values[row])

    def summary(self) -> dict[str, Any]:
        """The parts are the training labels' mean, the linear start and the network."""
        value, mean = float(self.values([frozenset()])[0]), self._task.state["mean"]
        linear = float(self.effects([self._baselines])[0])
        parts = {"training mean": mean} | ({"linear baseline": linear} if self._baselines else {})
        parts["network"] = value - mean - linear
        return {
            "node": self.node(self._type, self._row),
            "prediction": value,
            "measure": "prediction",
            "parts": [{"name": name, "value": part} for name, part in parts.items()],
        }


def node_prediction(run: Run, row: int) -> Prediction:
    """The prediction for a row of the target type."""
    on_classes = isinstance(run.ensemble().task, Classification)
    return (ClassPrediction if on_classes else NumberPrediction)(run, row)
