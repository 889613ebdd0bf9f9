"""MV-HGNN, Eq. 6 to 23.

Every view has weights of its own, but all views run as one batched computation: a channel picks
its view's weights, and attention is masked between views.
"""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hypergraphs_jax.graph.label_spreading import WIDEST_CODE
from hypergraphs_jax.models.contract import Encoding
from hypergraphs_jax.models.mvhgnn.inputs import LABELS, ChannelBatch
from hypergraphs_jax.models.mvhgnn.settings import MVHGNNSettings
from hypergraphs_jax.models.table_branch import TableBranch
from hypergraphs_jax.noise import dropout, glorot, is_zero

_NORM_EPSILON = 1e-5
_SLOPE = 0.25  # PReLU's at the start


def output_layer(settings: MVHGNNSettings) -> nn.Module | None:
    """The PReLU that Eq. 22 puts on the head's outputs."""
    return nn.PReLU(negative_slope_init=_SLOPE) if settings.output_activation else None


class MVHGNN(nn.Module):
    """Maps a `ChannelBatch` to embeddings ``[B, width]`` and the consistency penalty.

    With the transformer, its attention is ``"channel"``, ``[B, C, C]``. With ``train=True`` it
    needs a ``"dropout"`` key.
    """

    settings: MVHGNNSettings = MVHGNNSettings()

    def _project(self, batch: ChannelBatch, key: Array | None) -> Array:
        """Each channel through its own matrix, ``[C, B, d]`` (Eq. 6 and 7)."""
        # Narrower than a label's code, the network could not even pass the labels on.
        width, projected = max(self.settings.width, min(2 * batch.label_width, WIDEST_CODE)), []
        for index, group in enumerate(batch.groups):
            shape = *group.shape[1:], width
            weights = self.param(f"projection_{index}", glorot, shape)
            x = jnp.swapaxes(group, 0, 1).astype(jnp.promote_types(group.dtype, jnp.float32))
            x = dropout(x, self.settings.input_dropout, key, 4 + index)
            projected.append(x @ weights)
        h = jnp.concatenate(projected)
        settings, of_labels = self.settings, np.array([c == LABELS for c in batch.channels])
        rates = jnp.where(of_labels, settings.label_dropout, settings.channel_dropout)
        return h * dropout(jnp.ones((*h.shape[:2], 1)), rates[:, None, None], key, 3)

    def _attend(self, h: Array, views: np.ndarray) -> tuple[Array, Array]:
        """Attention among the channels of each view, and its weights (Eq. 8 to 13)."""
        width = h.shape[-1]
        shape = int(views.max()) + 1, width, width
        q, k, v = (h @ self.param(name, glorot, shape)[views] for name in ("query", "key", "value"))
        scores = jnp.einsum("ibd,jbd->bij", q, k) / math.sqrt(width)
        alpha = nn.softmax(scores, where=(views[:, None] == views)[None])
        # At zero, the block starts as the identity and attention is learned only where it helps.
        mixing = self.param("attention_output", nn.initializers.zeros, shape)
        return h + jnp.einsum("bij,jbd->ibd", alpha, v) @ mixing[views], alpha

    def _fuse(self, name: str, parts: Array, groups: np.ndarray) -> Array:
        """Eq. 14 to 16 on each group's concatenated parts: ``[P, B, d]`` to ``[G, B, d]``."""
        width, count = parts.shape[-1], int(groups.max()) + 1
        kernel = self.param(f"{name}_kernel", glorot, (len(groups) * width, width))
        members = (np.arange(count)[:, None] == groups).astype(np.float32)
        x = jnp.tensordot(members, parts @ kernel.reshape(-1, width, width), 1)

        def vector(role: str, start: float, size: int = width) -> Array:
            flat = self.param(f"{name}_{role}", nn.initializers.constant(start), (count * size,))
            return flat.reshape(count, 1, size)

        x += vector("bias", 0)
        if self.settings.layer_norm:
            x = nn.standardize(x, epsilon=_NORM_EPSILON) * vector("scale", 1) + vector("shift", 0)
        return jnp.where(x >= 0, x, vector("slope", _SLOPE, 1) * x)

    @nn.compact
    def __call__(self, batch: ChannelBatch, *, train: bool = False) -> Encoding:
        """Embed the batch's rows."""
        with jax.default_matmul_precision(self.settings.matmul_precision):
            return self._embed(batch, train)

    def _embed(self, batch: ChannelBatch, train: bool) -> Encoding:
        key = self.make_rng("dropout") if train else None
        names = list(dict.fromkeys(channel.view for channel in batch.channels))
        views = np.array([names.index(channel.view) for channel in batch.channels])
        h, attention = self._project(batch, key), {}
        if self.settings.transformer:
            h, attention["channel"] = self._attend(h, views)
        z = dropout(
            self._fuse("view", h, views), self.settings.view_dropout, key, 1
        )  # Eq. 18 to 20
        embedding = self._fuse("fusion", z, np.zeros(len(z), int))[0]  # Eq. 21
        embedding = dropout(embedding, self.settings.dropout, key, 2)
        if batch.table:
            embedding = TableBranch(name="table")(
                embedding, batch.table, self.settings.dropout, key
            )
        penalty = jnp.zeros(len(embedding), embedding.dtype)
        if not is_zero(self.settings.consistency) and len(z) > 1:
            # The mean squared distance over all pairs of views (Eq. 23) is twice their variance.
            penalty = self.settings.consistency * 2 * z.var(axis=0, ddof=1).sum(axis=-1)
        return Encoding(embedding, penalty, attention)
