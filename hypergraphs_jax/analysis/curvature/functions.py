"""The validation loss as a function of the curvatures, with every other weight held.

Each function is pure, and works under `jax.jit` and `jax.vmap`. ``log_c`` is ``[K]``, in the order
of `Probe.curvatures`, and ``-inf`` is a flat space. Derivatives are in log c, which makes them the
same for every rescaling of one network.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from hypergraphs_jax.analysis.curvature.probing import Probe, Step


@partial(jax.jit, static_argnums=0)
def _mapped(function: Callable[..., Any], probe: Probe, *arguments: Array) -> Any:
    return lax.map(lambda step: function(probe, step, *arguments), probe.steps)


def over_steps(function: Callable[..., Any], probe: Probe, *arguments: ArrayLike) -> Any:
    """``function(probe, step, *arguments)``, stacked. The count of real rows compiles nothing."""
    return _mapped(function, probe.replace(places=None, nodes=None), *map(jnp.asarray, arguments))


def _by_row(function: Callable[..., Array], probe: Probe, *arguments: ArrayLike) -> Array:
    return lax.collapse(over_steps(function, probe, *arguments), 0, 2)[probe.places]


def _outputs(probe: Probe, step: Step, log_c: Array) -> Array:
    return probe.network.apply({"params": probe.params_at(log_c)}, step.batches)[0] + step.offsets


def _losses(probe: Probe, step: Step, log_c: Array) -> Array:
    return probe.losses_of(_outputs(probe, step, log_c), step.targets)


def _profile(probe: Probe, step: Step, log_c: Array, shifts: Array) -> Array:
    """Metapaths first meet in Eq. 8, so one pass for each shift gives all their embeddings."""

    def embeddings(shift: Array) -> dict[str, Array]:
        variables = {"params": probe.params_at(log_c + shift)}
        sown = probe.network.apply(variables, step.batches, mutable="intermediates")[1]
        return {tower: each["metapaths"][0] for tower, each in sown["intermediates"].items()}

    def moved_alone(chosen: Array, shift: Array, moved: dict[str, Array]) -> Array:
        def substitute(call: Callable[..., Any], args: tuple, kwargs: dict, context: Any) -> Any:
            if context.module.name == "to_common_space" and context.method_name == "__call__":
                tower = context.module.path[0]
                mixed = jnp.where(chosen[None, probe.parts[tower], None], moved[tower], held[tower])
                args = (mixed.reshape(args[0].shape),)
            return call(*args, **kwargs)

        with nn.intercept_methods(substitute):
            return _losses(probe, step, log_c + jnp.where(chosen, shift, 0))

    shifts = jnp.append(shifts, 0)
    embedded = lax.map(embeddings, shifts)
    held = jax.tree.map(lambda leaf: leaf[-1], embedded)
    each = partial(jax.vmap(moved_alone, (0, None, None)), jnp.eye(len(log_c), dtype=bool))
    losses = lax.map(lambda pair: each(*pair), (shifts, embedded))
    return (losses[:-1] - losses[-1:]).T


_gradients = jax.jacfwd(_losses, 2)


def predictions(probe: Probe, log_c: ArrayLike) -> Array:
    """``[rows, C]``: logits, a standardised number, or the log-odds of each sampled target."""
    return _by_row(_outputs, probe, log_c)


def row_losses(probe: Probe, log_c: ArrayLike) -> Array:
    """The task's loss on each row, ``[rows]``."""
    return _by_row(_losses, probe, log_c)


def loss(probe: Probe, log_c: ArrayLike) -> Array:
    """The mean of `row_losses`."""
    return row_losses(probe, log_c).mean()


def row_gradients(probe: Probe, log_c: ArrayLike) -> Array:
    """Each row's dL/dlog c, ``[rows, K]``."""
    return _by_row(_gradients, probe, log_c)


def gradient(probe: Probe, log_c: ArrayLike) -> Array:
    """dL/dlog c, ``[K]``."""
    return row_gradients(probe, log_c).mean(axis=0)


@jax.jit
def hessian(probe: Probe, log_c: ArrayLike) -> Array:
    """d²L/dlog c², ``[K, K]``. It is found a column at a time, to bound the memory."""
    at = jnp.asarray(log_c)

    def column(direction: Array) -> Array:
        return jax.jvp(partial(gradient, probe), (at,), (direction,))[1]

    return lax.map(column, jnp.eye(len(at), dtype=at.dtype))


def row_profiles(probe: Probe, log_c: ArrayLike, factors: ArrayLike) -> Array:
    """``[rows, K, factors]``: the change in each row's loss as one c alone is multiplied."""
    if not probe.curvatures:
        return jnp.zeros((len(probe.places), 0, jnp.size(jnp.asarray(factors))))
    return _by_row(_profile, probe, log_c, jnp.log(jnp.asarray(factors, float)))
