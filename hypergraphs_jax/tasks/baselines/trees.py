"""Gradient-boosted trees on a node's table and on the labels around it."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from hypergraphs_jax.data.aggregates import short_metapaths
from hypergraphs_jax.graph.label_spreading import LabelSpreader
from hypergraphs_jax.models.contract import State
from hypergraphs_jax.tasks.baselines.contract import Candidate, Fold, Inputs

_MOST_ROWS, _MOST_LABEL_COLUMNS = 100_000, 96
_BUDGET, _TREE_COST = 8e9, 1e5  # about nanoseconds, but counted and not timed
_FEWEST_ROUNDS, _MOST_ROUNDS, _PATIENCE = 20, 1000, 15
_OPTIONS = {
    "lambda_l2": 3.0,
    "num_threads": 1,  # the networks train beside them
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


def _design(inputs: Inputs, fold: Fold) -> Callable[[np.ndarray], np.ndarray]:
    """Some rows' table, and the mean label at the end of each short metapath, less their own."""
    graph, own, classes = inputs.graph, inputs.node_type, fold.shown.shape[1]
    paths = short_metapaths(graph, own)
    closed = [path for path in paths[1:] if path.end == own][: _MOST_LABEL_COLUMNS // classes]
    around = LabelSpreader(graph, own, closed, []).spread(fold.shown)
    around[~around.any(axis=2)] = np.nan
    around = around[:, :, classes == 2 :].reshape(len(around), -1)
    return lambda rows: np.c_[inputs.table.values[rows], around[rows], np.zeros(len(rows), "f")]


class Trees:
    """LightGBM with this ``objective``: one model for all classes, or one for each output.

    ``target`` turns a fold's truth into what the trees are to learn, and ``result`` their
    predictions into outputs.
    """

    def __init__(
        self,
        objective: str,
        target: Callable[[np.ndarray], np.ndarray] = np.asarray,
        result: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> None:
        self._objective, self._target, self._result = objective, target, result
        self._designs: dict[int, tuple[Fold, Callable[[np.ndarray], np.ndarray]]] = {}
        self._boosters: dict[bytes, Any] = {}

    def _design(self, inputs: Inputs, fold: Fold) -> Callable[[np.ndarray], np.ndarray]:
        if id(fold) not in self._designs:
            self._designs[id(fold)] = fold, _design(inputs, fold)
        return self._designs[id(fold)][1]

    def _fit(self, inputs: Inputs, fold: Fold, share: float) -> State | None:
        import lightgbm

        train, held = (rows[:_MOST_ROWS] for rows in (fold.train, fold.validation))
        x, held_x = map(self._design(inputs, fold), (train, held))
        y, held_y = (self._target(fold.truth(rows)) for rows in (train, held))
        (size, columns), many = x.shape, y.shape[1] > 2
        shape = {
            "num_leaves": int(np.clip(np.sqrt(size) / 5, 6, 31)),
            "max_bin": int(np.clip(4096 / columns, 31 if many else 63, 255)),
            "feature_fraction": np.clip(12 / columns, 0.25 if many else 0.5, 1),
        }
        work = (
            columns
            * shape["feature_fraction"]
            * (3 * size + 20 * shape["max_bin"] * shape["num_leaves"])
        )
        rounds = min(
            int(share * _BUDGET / (y.shape[1] * (work + 150 * size + _TREE_COST))), _MOST_ROUNDS
        )
        if rounds < _FEWEST_ROUNDS:
            return None
        options = (
            _OPTIONS
            | shape
            | {
                "objective": self._objective,
                "learning_rate": np.clip(max(8 / rounds, 4 / np.sqrt(size)), 0.04, 0.2),
                "min_data_in_leaf": int(np.clip(size / 100, 2, 40)),
            }
        )
        labels = list(zip(y.T, held_y.T, strict=True))
        if self._objective == "multiclass":
            options["num_class"], labels = y.shape[1], [(y.argmax(axis=1), held_y.argmax(axis=1))]
        data = lightgbm.Dataset(x, labels[0][0], params=options, free_raw_data=False)
        models, validation = [], data.create_valid(held_x, labels[0][1])
        for own, held_own in labels:
            stop = lightgbm.early_stopping(_PATIENCE, verbose=False)
            sets = data.set_label(own), [validation.set_label(held_own)]
            booster = lightgbm.train(options, sets[0], rounds, sets[1], callbacks=[stop])
            models.append(
                np.frombuffer(zlib.compress(booster.model_to_string().encode(), 1), np.uint8)
            )
        return {"models": models}

    def candidates(
        self, inputs: Inputs, folds: Sequence[Fold], rows: np.ndarray
    ) -> Iterator[Candidate]:
        """Each fold stops early on its own validation rows."""
        fitted = []
        for fold in folds:
            if (state := self._fit(inputs, fold, 1 / len(folds))) is None:
                return
            fitted.append((state, self.outputs(inputs, fold, state, rows)))
        yield fitted

    def outputs(self, inputs: Inputs, fold: Fold, state: State, rows: np.ndarray) -> np.ndarray:
        """Probabilities, or the number that ``target`` made."""
        return self._predict(state, self._design(inputs, fold)(rows))

    def with_table(
        self, inputs: Inputs, fold: Fold, state: State, row: int, values: np.ndarray
    ) -> np.ndarray:
        """One row's outputs with each of these rows of ``values`` in the place of its table."""
        x = self._design(inputs, fold)(np.full(len(values), row))
        x[:, : values.shape[1]] = values
        return self._predict(state, x)

    def _predict(self, state: State, x: np.ndarray) -> np.ndarray:
        import lightgbm

        found = []
        for packed in (model.tobytes() for model in state["models"]):
            if packed not in self._boosters:
                self._boosters[packed] = lightgbm.Booster(
                    model_str=zlib.decompress(packed).decode()
                )
            found.append(self._boosters[packed].predict(x, num_threads=1))
        return self._result(np.column_stack(found))
