"""Embedding any rows with one compiled program."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from hypergraphs_jax.models.contract import Inputs
from hypergraphs_jax.padding import lengths, pad
from hypergraphs_jax.training.network import Network

# Batches are padded this far beyond the first one's size, so that later ones seldom need a new
# shape and a new compilation.
_HEADROOM = 1.2


@partial(jax.jit, static_argnums=(0, 1))
def _infer(network: Network, tower: int, params: Any, batch: Any) -> Any:
    return network.apply({"params": params}, batch, tower, method="infer")


@partial(jax.jit, static_argnums=0)
def _decode(network: Network, params: Any, *inputs: Any) -> Any:
    return network.apply({"params": params}, *inputs, method="decode")


class Inference:
    """A `Predictor` for the weights in ``params``, which training replaces as it goes.

    ``sizes`` holds each tower's padded lengths. Those who share it share compiled code.
    """

    def __init__(
        self,
        network: Network,
        inputs: Sequence[Inputs],
        batch_size: int,
        sizes: dict[int, np.ndarray],
        offsets: Callable[[np.ndarray], np.ndarray | float],
    ) -> None:
        self.network, self.inputs = network, inputs
        self.params: Any = None
        self.keep_batches = False  # on while the same validation rows come again and again
        self._batch_size, self._sizes, self._offsets = batch_size, sizes, offsets
        self._kept: dict[tuple[int, bytes], Any] = {}

    def _batch(self, rows: np.ndarray, tower: int) -> Any:
        batch = self.inputs[tower].batch(rows)
        needed, sizes = lengths(batch), self._sizes.get(tower, np.array(-1))
        if (needed > sizes).any():
            roomy = np.where(needed == len(rows), self._batch_size, np.ceil(needed * _HEADROOM))
            sizes = self._sizes[tower] = np.maximum(sizes, roomy.astype(int))
        return jax.device_put(pad(batch, sizes))

    def _run(self, rows: np.ndarray, tower: int, result: int) -> np.ndarray:
        results = []
        for start in range(0, len(rows), self._batch_size):
            part = rows[start : start + self._batch_size]
            name = tower, part.tobytes()
            batch = self._kept[name] if name in self._kept else self._batch(part, tower)
            if self.keep_batches:
                self._kept[name] = batch
            results.append(
                np.asarray(_infer(self.network, tower, self.params, batch)[result])[: len(part)]
            )
        return np.concatenate(results)

    def embed(self, rows: np.ndarray, tower: int = 0) -> np.ndarray:
        """Embeddings ``[rows, d]``."""
        return self._run(rows, tower, 0)

    def outputs(self, rows: np.ndarray) -> np.ndarray:
        """The head's outputs, plus the task's offsets."""
        return self._run(rows, 0, 1).astype(np.float64) + self._offsets(rows)

    def decode(self, *inputs: np.ndarray) -> np.ndarray:
        """The head's outputs, from each tower's embeddings and any extras."""
        return np.asarray(_decode(self.network, self.params, *inputs))
