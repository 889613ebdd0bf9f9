"""Embedding any rows with one compiled program."""

import copy
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import jax
import numpy as np

from hypergraphs_jax.graph.matrices import row_blocks
from hypergraphs_jax.machine import ahead
from hypergraphs_jax.models.contract import Inputs
from hypergraphs_jax.padding import lengths, nbytes, pad
from hypergraphs_jax.training.layouts import Layout
from hypergraphs_jax.training.network import Network

# Batches are padded this far beyond the first one's size, so that later ones seldom need a new
# shape and a new compilation.
_HEADROOM = 1.2
_FEW = 2  # batches, for which another thread would gain nothing


@partial(jax.jit, static_argnums=(0, 1))
def infer(network: Network, tower: int, params: Any, batch: Any) -> Any:
    """`Network.infer`."""
    return network.apply({"params": params}, batch, tower, method="infer")


@partial(jax.jit, static_argnums=0)
def _decode(network: Network, params: Any, *inputs: Any) -> Any:
    return network.apply({"params": params}, *inputs, method="decode")


class Batches:
    """Pads batches for inference, and keeps them on the device while it has ``room`` in bytes.

    Those who share it share compiled code, and may do so from several threads.
    """

    def __init__(self, rows: int) -> None:
        self.rows, self.room = rows, 0
        self._sizes: dict[int, np.ndarray] = {}  # each tower's padded lengths
        self._kept: dict[tuple[Inputs, bytes], Any] = {}
        self._lock = threading.Lock()

    def keep(self, room: int) -> None:
        """Forget the kept batches, and keep so many bytes of those to come."""
        self.room, self._kept = room, {}

    def of(self, inputs: Inputs, rows: np.ndarray, tower: int) -> Any:
        """The padded batch of these rows."""
        with self._lock:
            if (name := (inputs, rows.tobytes())) in self._kept:
                return self._kept[name]
            batch = inputs.batch(rows)
            needed, sizes = lengths(batch), self._sizes.get(tower, np.array(-1))
            if (needed > sizes).any():
                roomy = np.where(needed == len(rows), self.rows, np.ceil(needed * _HEADROOM))
                sizes = self._sizes[tower] = np.maximum(sizes, roomy.astype(int))
            batch = jax.device_put(pad(batch, sizes))
            if nbytes(batch) <= self.room:
                self._kept[name], self.room = batch, self.room - nbytes(batch)
            return batch


@dataclass
class _Weights:
    """The weights of a layout's networks. One call gives the results of them all."""

    layout: Layout
    params: Any
    results: dict[tuple[int, int, bytes], np.ndarray] = field(default_factory=dict)


class Inference:
    """A `Predictor` for the weights in ``params``."""

    def __init__(
        self,
        network: Network,
        inputs: Sequence[Inputs],
        batches: Batches,
        offsets: Callable[[np.ndarray], np.ndarray | float],
    ) -> None:
        self.network, self.inputs, self._batches, self._offsets = network, inputs, batches, offsets
        self.params = None

    @property
    def params(self) -> Any:
        """This network's weights."""
        return self._weights.layout.pick(self._weights.params, self._index)

    @params.setter
    def params(self, params: Any) -> None:
        self._weights, self._index, self._remember = _Weights(Layout(), params), 0, False

    def using(self, layout: Layout, params: Any) -> list[Self]:
        """A copy for each of a layout's networks. They remember their results, for each other."""
        weights, copies = _Weights(*layout.for_inference(params)), []
        for index in range(layout.size):
            copies.append(other := copy.copy(self))
            other._weights, other._index, other._remember = weights, index, True
        return copies

    def _run(self, rows: np.ndarray, tower: int, result: int) -> np.ndarray:
        layout, known = self._weights.layout, self._weights.results if self._remember else {}
        if (name := (tower, result, rows.tobytes())) not in known:
            program, parts = layout.program(infer, self.network, tower), []
            blocks = row_blocks(rows, 1, self._batches.rows)
            make = partial(self._batches.of, self.inputs[tower], tower=tower)
            batches = ahead(make, blocks, threads=1) if len(blocks) > _FEW else map(make, blocks)
            for part, batch in zip(blocks, batches, strict=True):
                found = program((self._weights.params,), (batch,))[result]
                parts.append(layout.fetch(found)[:, : len(part)])
            known[name] = np.concatenate(parts, axis=1)
        return known[name][self._index]

    def embed(self, rows: np.ndarray, tower: int = 0) -> np.ndarray:
        """Embeddings ``[rows, d]``."""
        return self._run(rows, tower, 0)

    def outputs(self, rows: np.ndarray) -> np.ndarray:
        """The head's outputs, plus the task's offsets."""
        return self._run(rows, 0, 1).astype(np.float64) + self._offsets(rows)

    def decode(self, *inputs: np.ndarray) -> np.ndarray:
        """The head's outputs, from each tower's embeddings and any extras."""
        return np.asarray(_decode(self.network, self.params, *inputs))
