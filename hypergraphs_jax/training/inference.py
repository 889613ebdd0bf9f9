"""Embedding any rows with one compiled program."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array

from hypergraphs_jax.models.contract import Inputs
from hypergraphs_jax.padding import lengths, pad
from hypergraphs_jax.training.network import Network

# Batches are padded this far beyond the first one's size, so that later ones seldom need a new
# shape and a new compilation.
_HEADROOM = 1.2


@partial(jax.jit, static_argnums=(0, 1))
def _embed(network: Network, tower: int, params: Any, batch: Any) -> Array:
    return network.apply({"params": params}, batch, tower, method="embed")  # type: ignore[return-value]


@partial(jax.jit, static_argnums=0)
def _decode(network: Network, params: Any, *embeddings: Array) -> Array:
    return network.apply({"params": params}, *embeddings, method="decode")  # type: ignore[return-value]


class Inference:
    """A `Predictor` for the weights in ``params``, which training replaces as it goes."""

    def __init__(
        self, network: Network, inputs: Sequence[Inputs], batch_size: int, params: Any = None
    ) -> None:
        self.network, self.params = network, params
        self._inputs, self._batch_size = inputs, batch_size
        self._sizes: dict[int, np.ndarray] = {}
        self._kept: dict[tuple[int, bytes], Any] = {}

    def _batch(self, rows: np.ndarray, tower: int) -> Any:
        batch = self._inputs[tower].batch(rows)
        needed, sizes = lengths(batch), self._sizes.get(tower, np.array(-1))
        if (needed > sizes).any():
            roomy = np.where(needed == len(rows), self._batch_size, np.ceil(needed * _HEADROOM))
            sizes = self._sizes[tower] = np.maximum(sizes, roomy.astype(int))
        return jax.device_put(pad(batch, sizes))

    def embed(self, rows: np.ndarray, tower: int = 0, *, keep: bool = False) -> np.ndarray:
        """Embeddings ``[rows, d]``. With ``keep``, the batches stay ready for the next call."""
        embeddings = []
        for start in range(0, len(rows), self._batch_size):
            part = rows[start : start + self._batch_size]
            name = tower, part.tobytes()
            batch = self._kept[name] if name in self._kept else self._batch(part, tower)
            if keep:
                self._kept[name] = batch
            embedding = _embed(self.network, tower, self.params, batch)
            embeddings.append(np.asarray(embedding)[: len(part)])
        return np.concatenate(embeddings)

    def head(self, *embeddings: np.ndarray) -> np.ndarray:
        """The task's head."""
        return np.asarray(_decode(self.network, self.params, *embeddings))
