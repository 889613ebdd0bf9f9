"""What the tasks on the nodes of one type share, from their steps to the stack that predicts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from jax import Array
from threadpoolctl import threadpool_limits

from hypergraphs_jax.data.dataset import TEST, TRAIN, VALIDATION, NodeTask
from hypergraphs_jax.graph.table import Table
from hypergraphs_jax.graph.typed import Graph
from hypergraphs_jax.models.contract import State, Visible
from hypergraphs_jax.scores import chosen_metric
from hypergraphs_jax.settings import Settings
from hypergraphs_jax.tasks.baselines.contract import Baseline, Fold, Inputs
from hypergraphs_jax.tasks.baselines.panel import Panel
from hypergraphs_jax.tasks.contract import Predictor, Request, Stage, View
from hypergraphs_jax.tasks.stacking import fit_weights

NETWORK = "network"
_MOST_ENTRIES = 2**20  # of the held-out outputs that a stack is fitted on


def mean_over_real(losses: Array, penalties: tuple[Array, ...], real: Array) -> Array:
    """The mean of each row's loss and penalty, without the padding."""
    return jnp.sum(losses + penalties[0], where=real) / jnp.maximum(real.sum(), 1)


class Shared(NamedTuple):
    """What the members of a run have in common."""

    table: Table
    members: list["OnNodes"]  # each adds itself


class OnNodes(ABC):
    """A `Task` on labelled nodes whose split is complete.

    The network and each baseline are *parts*. A part's outputs are calibrated into *estimates*,
    ``[rows, K]``: probabilities, or a number in the label's units. A decision holds the network's
    calibration as ``network``, the baselines to ``mix`` in as [name, weight, state], and the
    ``rule`` that finishes the mixture. All are fitted on rows that the parts held out.
    """

    state: State
    shown: sp.csr_array  # [N, C] the training labels, as inputs
    outputs: int
    head: nn.Module
    loss: Callable[..., Array]

    def __init__(self, graph: Graph, stated: NodeTask, settings: Settings, shared: Shared) -> None:
        assert stated.split is not None
        self._graph, self._settings, self.split = graph, settings, stated.split
        self.node_types: tuple[str, ...] = (stated.node_type,)
        self.metric, self.table = chosen_metric(settings.metric, stated.kind), shared.table
        self.rows = {
            part: np.flatnonzero(stated.split == part) for part in (TRAIN, VALIDATION, TEST)
        }
        self.train_size, self.validation_size = len(self.rows[TRAIN]), len(self.rows[VALIDATION])
        self._members = shared.members
        shared.members.append(self)

    @abstractmethod
    def targets(self, rows: np.ndarray) -> Any:
        """What the loss compares these rows' outputs with."""

    @abstractmethod
    def validation_loss(self, predictor: Predictor) -> float:
        """What early stopping lowers."""

    @abstractmethod
    def truth(self, rows: np.ndarray) -> np.ndarray:
        """What a baseline is to learn, ``[rows, K]``."""

    @abstractmethod
    def methods(self) -> dict[str, Baseline]:
        """The baselines by name. The first is a constant, and is never mixed in."""

    @abstractmethod
    def fit_calibration(self, part: str, outputs: np.ndarray, rows: np.ndarray) -> State:
        """What turns a part's outputs for these held-out rows into their best estimates."""

    @abstractmethod
    def calibrated(self, part: str, outputs: np.ndarray, calibration: State) -> np.ndarray:
        """A part's estimates."""

    @abstractmethod
    def surprise(self, estimates: np.ndarray, rows: np.ndarray) -> float:
        """The negative log-likelihood of these rows' labels, summed."""

    @abstractmethod
    def fit_rule(self, estimates: np.ndarray, rows: np.ndarray) -> State:
        """What turns these held-out rows' estimates into the best predictions by `metric`."""

    @abstractmethod
    def finished(self, estimates: np.ndarray, rule: State) -> np.ndarray:
        """The estimates as the user gets them."""

    @abstractmethod
    def scored(self, estimates: np.ndarray, rule: State, rows: np.ndarray) -> dict[str, Any]:
        """The scores of these labelled rows' `finished` estimates."""

    @abstractmethod
    def predictions(self, predictor: Predictor, decision: State, rows: np.ndarray) -> pa.Table:
        """The columns that `Run.predict` gives for these rows."""

    @cached_property
    def _visible(self) -> Visible:
        return Visible(self._graph, {self.node_types[0]: self.shown}, self.table)

    def visible(self, view: View = Stage.VALIDATION) -> Visible:
        """The whole graph, the training labels and the table."""
        return self._visible

    def offsets(self, rows: np.ndarray) -> np.ndarray | float:
        """Nothing is added to the outputs."""
        return 0.0

    def requests(self, rng: np.random.Generator) -> list[Request]:
        """The training rows, shuffled and cut into equal batches."""
        rows = rng.permutation(self.rows[TRAIN])
        parts = map(np.sort, np.array_split(rows, -(-len(rows) // self._settings.batch_size)))
        return [Request((part,), self.targets(part)) for part in parts]

    @cached_property
    def panel(self) -> Panel:
        """The baselines, on every member's fold."""
        folds = [Fold(m.rows[TRAIN], m.rows[VALIDATION], m.shown, m.truth) for m in self._members]
        return Panel(Inputs(self._graph, self.node_types[0], self.table), folds, self.methods())

    def _enough_of(self, held_out: np.ndarray) -> np.ndarray:
        return held_out[: _MOST_ENTRIES // self.outputs]  # rows are in the order of their hashes

    @cached_property
    def _held_out(self) -> np.ndarray:
        return np.unique(np.concatenate([member.rows[VALIDATION] for member in self._members]))

    @cached_property
    def fitted(self) -> dict[str, State]:
        """Each baseline's state: those of its ``folds``, and its ``calibration``."""
        rows, fitted = self._enough_of(self._held_out), {}

        def loss(name: str, outputs: np.ndarray) -> float:
            calibration = self.fit_calibration(name, outputs, rows)
            return self.surprise(self.calibrated(name, outputs, calibration), rows)

        with threadpool_limits(1):  # NumPy's and SciPy's threads would wait for each other
            for name, states in self.panel.fit(rows, np.r_[self._held_out, self.rows[TEST]], loss):
                calibration = self.fit_calibration(
                    name, self.panel.outputs(name, states, rows), rows
                )
                fitted[name] = {"folds": states, "calibration": calibration}
        return fitted

    def of_baseline(self, name: str, state: State, rows: np.ndarray) -> np.ndarray:
        """A fitted baseline's estimates."""
        outputs = (
            self.panel.outputs(name, state["folds"], rows)
            if len(rows)
            else np.zeros((0, self.outputs))
        )
        return self.calibrated(name, outputs, state["calibration"])

    def _outputs(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        return predictor.outputs(rows) if len(rows) else np.zeros((0, self.outputs))

    def mixed(
        self, outputs: np.ndarray, others: Mapping[str, np.ndarray], decision: State
    ) -> np.ndarray:
        """The network's outputs mixed with these baselines' estimates, in the decision's ratios."""
        weights = {name: weight for name, weight, _ in decision["mix"]}
        own = 1 - sum(weights.values())
        if (total := own + sum(weights[name] for name in others)) < 1e-6:
            own = total = 1
        estimates = own * self.calibrated(NETWORK, outputs, decision[NETWORK])
        return (estimates + sum(weights[name] * each for name, each in others.items())) / total

    def estimates(self, predictor: Predictor, decision: State, rows: np.ndarray) -> np.ndarray:
        """The whole stack's, as the user gets them."""
        others = {name: self.of_baseline(name, state, rows) for name, _, state in decision["mix"]}
        return self.finished(
            self.mixed(self._outputs(predictor, rows), others, decision), decision["rule"]
        )

    def fit_decision(self, predictor: Predictor, held_out: np.ndarray) -> State:
        """Calibrate the network, weigh it against the baselines, and fit the rule."""
        rows = self._enough_of(held_out)
        outputs = predictor.outputs(held_out)[: len(rows)]
        decision: State = {NETWORK: self.fit_calibration(NETWORK, outputs, rows)}
        rivals = dict(list(self.fitted.items())[1:]) if self._settings.mix_baselines else {}
        others = {name: self.of_baseline(name, state, rows) for name, state in rivals.items()}
        own = self.calibrated(NETWORK, outputs, decision[NETWORK])
        weights = fit_weights([own, *others.values()], lambda mixed: self.surprise(mixed, rows))
        mix = zip(rivals.items(), weights[1:].tolist(), strict=True)
        decision["mix"] = [[name, weight, state] for (name, state), weight in mix if weight]
        others = {name: others[name] for name, *_ in decision["mix"]}
        return decision | {"rule": self.fit_rule(self.mixed(outputs, others, decision), rows)}

    def score(self, predictor: Predictor, decision: State, rows: np.ndarray) -> dict[str, Any]:
        """The scores of these labelled rows."""
        return self.scored(self.estimates(predictor, decision, rows), decision["rule"], rows)

    @property
    def _parts(self) -> dict[str, np.ndarray]:
        return {"validation": self.rows[VALIDATION], "test": self.rows[TEST]}

    def metrics(
        self, predictor: Predictor, decision: State, held_out: np.ndarray
    ) -> dict[str, Any]:
        """Scores of the validation, the test and all held-out rows, and of the network alone."""
        parts = self._parts | (
            {"cross_validation": held_out} if len(held_out) > self.validation_size else {}
        )
        metrics = {name: self.score(predictor, decision, rows) for name, rows in parts.items()}
        alone = {name: metrics[name] for name in self._parts}
        if decision["mix"]:
            rows = self._enough_of(held_out)
            own = self.calibrated(
                NETWORK, predictor.outputs(held_out)[: len(rows)], decision[NETWORK]
            )
            unmixed = decision | {"mix": [], "rule": self.fit_rule(own, rows)}
            alone = {
                name: self.score(predictor, unmixed, rows) for name, rows in self._parts.items()
            }
        return metrics | {NETWORK: alone}

    def baselines(self) -> dict[str, Any]:
        """Each baseline's scores, with a calibration and a rule of its own."""
        results, held = {}, self._enough_of(self._held_out)
        for name, state in self.fitted.items():
            rule = self.fit_rule(self.of_baseline(name, state, held), held)
            results[name] = {
                part: self.scored(
                    self.finished(self.of_baseline(name, state, rows), rule), rule, rows
                )
                for part, rows in self._parts.items()
            }
        return results
