"""The part of either model that reads a node's table: its columns, counts, sums and extremes."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from hypergraphs_jax.graph.table import TableBatch
from hypergraphs_jax.noise import glorot, uniform

_PIECES = 16
_WIDTH = 64
_GATE = 0.01
_SALT = 101  # no other dropout draws with it


class TableBranch(nn.Module):
    """Adds to embeddings ``[B, d]`` what two layers make of them and of the table's rows.

    Each number enters as it is, and as a piecewise-linear code of its rank (Gorishniy et al.,
    2022), in which a threshold is one weight. Each has a gate that starts nearly shut and decays
    like a weight, so that only those which say something open. No single column is ever dropped.
    A share ``rate`` of the training rows lose the whole addition instead: else the branch learns
    a few rows by heart before the graph's part has learned anything. Rows of padding stay finite.
    """

    @nn.compact
    def __call__(
        self, embedding: Array, table: TableBatch, rate: float | Array, key: Array | None
    ) -> Array:
        """The embeddings with the table's part added. With no ``key``, every row gets it."""
        value, rank = jnp.split(jnp.asarray(table.numbers, embedding.dtype), 2, axis=-1)
        filled = (rank > 0).astype(value.dtype)
        pieces = jnp.clip((rank - 1) * _PIECES - jnp.arange(_PIECES), 0, 1) - 0.5
        codes = jnp.concatenate([value, 1 - filled, filled * pieces / 2], axis=-1)
        if codes.size:
            codes *= self.param("gate", nn.initializers.constant(_GATE), (codes.shape[1], 1))
        x = jnp.concatenate([codes.reshape(len(codes), -1), table.shares], axis=-1)
        hidden = nn.relu(nn.Dense(_WIDTH, kernel_init=glorot, name="columns")(x))
        both = jnp.concatenate([hidden, embedding], axis=-1)
        hidden = nn.relu(nn.Dense(_WIDTH, kernel_init=glorot, name="joined")(both))
        added = nn.Dense(embedding.shape[-1], kernel_init=nn.initializers.zeros, name="out")(hidden)
        if key is not None:
            added = jnp.where(uniform(key, (len(added), 1), _SALT) >= rate, added, 0)
        return embedding + added
