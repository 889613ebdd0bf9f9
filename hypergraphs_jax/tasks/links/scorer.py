"""The head that scores pairs, and its losses."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from hypergraphs_jax.noise import glorot, uniform

_HIDDEN = 16
# The pair features' few weights must move far sooner than the towers can memorise links. Adam
# takes steps of one size, so a gain on them is a higher learning rate.
_GAIN = 4.0


class LinkScorer(nn.Module):
    """The log-odds ``[B, C]`` of a link from each of B sources to each of C targets.

    They are the inner product of the two projected embeddings, plus a small network on the pair
    features ``[B, F, C]`` if there are any.
    """

    prior: float = 0.0

    @nn.compact
    def __call__(self, sources: Array, targets: Array, pairs: Array | None = None) -> Array:
        """Score every pair. Rows of ``targets`` beyond the pair features' are padding."""
        width, start = sources.shape[-1], glorot if pairs is None else nn.initializers.zeros
        left = nn.Dense(width, kernel_init=glorot, name="source")(sources)
        right = nn.Dense(width, kernel_init=start, name="target")(targets)
        if pairs is None:
            return self.prior + left @ right.T
        count = pairs.shape[1]
        linear = self.param("pair_linear", lambda _: jnp.zeros(count).at[0].set(1 / _GAIN))
        # Vectors, since only matrices are subject to weight decay.
        kernel = self.param("pair_kernel", lambda key: uniform(key, (_HIDDEN * count,)) - 0.5)
        bias = self.param("pair_bias", nn.initializers.zeros, (_HIDDEN,))
        output = self.param("pair_output", nn.initializers.zeros, (_HIDDEN,))
        offset = self.param("offset", nn.initializers.zeros, ())

        def of_source(features: Array) -> Array:
            x = features.astype(left.dtype) - 1
            return linear @ x + output @ nn.relu(kernel.reshape(-1, count) @ x + bias[:, None])

        # A source at a time, the hidden layer stays in a CPU's cache: ten times faster.
        in_turn = partial(lax.map, jax.checkpoint(of_source))
        evidence = lax.platform_dependent(pairs, cpu=in_turn, default=jax.vmap(of_source))
        return self.prior + _GAIN * (offset + evidence) + left @ right[: pairs.shape[2]].T


def _loss(scores: Array, penalties: tuple[Array, ...], links: Array, others: Array) -> Array:
    """The weighted logistic loss, per link."""
    scores = scores[:, : links.shape[1]]
    total = jnp.sum((links + others) * nn.softplus(scores) - links * scores)
    of_sources, of_targets = (
        penalties[0] @ links.sum(1),
        penalties[1][: links.shape[1]] @ links.sum(0),
    )
    return (total + of_sources + of_targets) / jnp.maximum(links.sum(), 1)


@jax.jit
def logistic_loss(scores: Array, penalties: tuple[Array, ...], weights: Array) -> Array:
    """An unbiased estimate of the logistic loss over all pairs, so scores are calibrated.

    ``weights`` ``[B, C]`` says how many pairs each one stands for: above zero for a link, below
    zero for none.
    """
    return _loss(scores, penalties, nn.relu(weights), nn.relu(-weights))


@jax.jit
def balanced_loss(scores: Array, penalties: tuple[Array, ...], weights: Array) -> Array:
    """MSGAT's Eq. 14, in expectation over one uniformly drawn unlinked pair per link."""
    links, others = nn.relu(weights), nn.relu(-weights)
    return _loss(scores, penalties, links, others * links.sum() / jnp.maximum(others.sum(), 1))


LOSSES = {"logistic": logistic_loss, "balanced": balanced_loss}
