"""The head that scores pairs, and its losses."""

import math
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from hypergraphs_jax import hyperboloid
from hypergraphs_jax.noise import glorot, uniform

_HIDDEN = 32
# The pair features' few weights must move far sooner than the towers can memorise links. Adam
# takes steps of one size, so a gain on them is a higher learning rate.
_GAIN = 4.0


class LinkScorer(nn.Module):
    """The log-odds ``[B, C]`` of a link from each of B sources to each of C targets.

    They are the likeness of the two projected embeddings, plus a small network on the pair
    features ``[B, F, C]`` if there are any. Likeness is the inner product or, given a starting
    ``curvature``, a term for each end less their squared distance. A curvature of zero stays zero.
    """

    prior: float = 0.0
    curvature: float | None = None

    def _likeness(self, sources: Array, targets: Array) -> Array:
        width = sources.shape[-1]
        left = nn.Dense(width, kernel_init=glorot, name="source")(sources)
        right = nn.Dense(width, kernel_init=glorot, name="target")(targets)
        products = jnp.matmul(left, right.T, precision=lax.Precision.HIGHEST)
        if self.curvature is None:
            return products
        c = jnp.zeros((), left.dtype)
        if self.curvature:
            c = jnp.exp(
                self.param("log_curvature", nn.initializers.constant(math.log(self.curvature)), ())
            )
        x, y = (hyperboloid.lift(jnp.sum(u * u, axis=-1, keepdims=True), c) for u in (left, right))
        y = hyperboloid.Lifted(y.scale.T, y.height.T)
        own = partial(nn.Dense, 1, kernel_init=nn.initializers.zeros)
        terms = own(name="source_term")(sources) + own(name="target_term")(targets).T
        return terms - hyperboloid.squared_distance(x, y, products, c)

    @nn.compact
    def __call__(self, sources: Array, targets: Array, pairs: Array | None = None) -> Array:
        """Score every pair. Rows of ``targets`` beyond the pair features' are padding."""
        if pairs is None:
            return self.prior + self._likeness(sources, targets)
        # The embeddings start with no say, and earn it where the pair features leave room.
        likeness = self._likeness(sources, targets[: pairs.shape[2]])
        likeness *= self.param("likeness_weight", nn.initializers.zeros, ())
        count = pairs.shape[1]
        linear = self.param("pair_linear", lambda _: jnp.zeros(count).at[0].set(1 / _GAIN))
        # Vectors, since only matrices are subject to weight decay.
        kernel = self.param("pair_kernel", lambda key: uniform(key, (_HIDDEN * count,)) - 0.5)
        bias = self.param("pair_bias", nn.initializers.zeros, (_HIDDEN,))
        output = self.param("pair_output", nn.initializers.zeros, (_HIDDEN,))
        offset = self.param("offset", nn.initializers.zeros, ())

        def of_source(features: Array) -> Array:
            x = features.astype(sources.dtype) - 1
            return linear @ x + output @ nn.relu(kernel.reshape(-1, count) @ x + bias[:, None])

        # A source at a time, the hidden layer stays in a CPU's cache: ten times faster.
        in_turn = partial(lax.map, jax.checkpoint(of_source))
        evidence = lax.platform_dependent(pairs, cpu=in_turn, default=jax.vmap(of_source))
        return self.prior + _GAIN * (offset + evidence) + likeness


def _loss(scores: Array, penalties: tuple[Array, ...], links: Array, others: Array) -> Array:
    """The weighted logistic loss, per link."""
    scores = scores[:, : links.shape[1]]
    total = jnp.sum((links + others) * nn.softplus(scores) - links * scores)
    of_sources = jnp.sum(penalties[0] * links.sum(1))
    of_targets = jnp.sum(penalties[1][: links.shape[1]] * links.sum(0))
    return (total + of_sources + of_targets) / jnp.maximum(links.sum(), 1)


@jax.jit
def logistic_loss(scores: Array, penalties: tuple[Array, ...], weights: Array) -> Array:
    """An estimate of the logistic loss over all pairs.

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
