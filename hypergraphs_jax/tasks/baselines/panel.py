"""A task's baselines over all members' folds, so that each held-out row has outputs out of fold."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from hypergraphs_jax.graph.keys import find
from hypergraphs_jax.models.contract import State
from hypergraphs_jax.tasks.baselines.contract import Baseline, Fold, Inputs
from hypergraphs_jax.tasks.baselines.simple import Columns
from hypergraphs_jax.tasks.baselines.trees import Trees
from hypergraphs_jax.tasks.stacking import voters


class Panel:
    """The members of a run share one. A baseline's saved ``states`` are the first folds'."""

    def __init__(
        self, inputs: Inputs, folds: Sequence[Fold], methods: Mapping[str, Baseline]
    ) -> None:
        same = all(np.array_equal(fold.train, folds[0].train) for fold in folds)
        self._inputs, self.folds, self.methods = inputs, folds[:1] if same else folds, methods
        self._known: dict[tuple[str, int], tuple[np.ndarray, np.ndarray]] = {}

    def _voted(self, rows: np.ndarray, outputs: Sequence[np.ndarray]) -> np.ndarray:
        """The mean over the folds that never trained on a row, or over all where none is such."""
        if len(outputs) == 1:
            return outputs[0]
        votes = voters(np.array([find(rows, f.train) >= 0 for f in self.folds[: len(outputs)]]))
        return np.einsum("fr,frk->rk", votes / votes.sum(axis=0), np.array(outputs))

    def fit(
        self, held_out: np.ndarray, others: np.ndarray, loss: Callable[[str, np.ndarray], float]
    ) -> Iterator[tuple[str, list[State]]]:
        """Each affordable baseline's states, at the setting with the lowest held-out ``loss``."""
        rows = np.union1d(held_out, others)
        held = np.searchsorted(rows, held_out)
        for name, method in self.methods.items():
            best = min(
                method.candidates(self._inputs, self.folds, rows),
                key=lambda each: loss(name, self._voted(held_out, [own[held] for _, own in each])),
                default=[],
            )
            self._known |= {(name, index): (rows, own) for index, (_, own) in enumerate(best)}
            if best:
                yield name, [state for state, _ in best]

    def _of_fold(self, name: str, index: int, state: State, rows: np.ndarray) -> np.ndarray:
        known, outputs = self._known.get((name, index), (rows[:0], None))
        if outputs is None or (find(rows, known) < 0).any():
            method, known = self.methods[name], rows
            if name != "label_propagation":
                return method.outputs(self._inputs, self.folds[index], state, rows)
            known = np.arange(len(self._inputs.table.values))  # all rows cost no more than one
            outputs = method.outputs(self._inputs, self.folds[index], state, known)
            self._known[name, index] = known, outputs
        return outputs[np.searchsorted(known, rows)]

    def outputs(self, name: str, states: Sequence[State], rows: np.ndarray) -> np.ndarray:
        """A baseline's outputs, ``[rows, K]``."""
        states = states[: len(self.folds)]
        return self._voted(rows, [self._of_fold(name, *each, rows) for each in enumerate(states)])

    def with_table(
        self, name: str, states: Sequence[State], row: int, values: np.ndarray
    ) -> np.ndarray:
        """One row's outputs with each of these rows of ``values`` in the place of its table."""
        method, rows = self.methods[name], np.full(len(values), row)
        if not isinstance(method, Trees | Columns):
            return self.outputs(name, states, rows[:1]).repeat(len(rows), axis=0)
        pairs = zip(self.folds, states, strict=False)
        return self._voted(
            rows, [method.with_table(self._inputs, *each, row, values) for each in pairs]
        )
