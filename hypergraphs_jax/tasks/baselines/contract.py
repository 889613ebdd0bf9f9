"""What a baseline is given, and what it must offer."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.graph.table import Table
from hypergraphs_jax.graph.typed import Graph
from hypergraphs_jax.models.contract import State


class Inputs(NamedTuple):
    """What all folds share."""

    graph: Graph
    node_type: str
    table: Table


class Fold(NamedTuple):
    """One member's split."""

    train: np.ndarray
    validation: np.ndarray
    shown: sp.csr_array  # [N, C] the training labels, as inputs to other nodes
    truth: Callable[[np.ndarray], np.ndarray]  # [rows, K] for training or validation rows


# For each fold: a state that a run can save, and the outputs of the rows that were asked for.
Candidate: TypeAlias = list[tuple[State, np.ndarray]]


class Baseline(Protocol):
    """Outputs are ``[rows, K]``: scores from zero to one for classes, or one number."""

    def candidates(
        self, inputs: Inputs, folds: Sequence[Fold], rows: np.ndarray
    ) -> Iterator[Candidate]:
        """Fit on each fold, once for each setting to choose from. None, if that costs too much."""

    def outputs(self, inputs: Inputs, fold: Fold, state: State, rows: np.ndarray) -> np.ndarray:
        """What one fold's state gives these rows."""
