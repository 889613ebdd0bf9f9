"""One network's training as pure functions: fresh weights, and steps of Adam."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from hypergraphs_jax.settings import Settings
from hypergraphs_jax.training.network import Network

# With fewer examples than this, a stronger decay would pull every weight to zero.
_FEWEST_EXAMPLES = 500


class TrainState(NamedTuple):
    """All that one step hands to the next."""

    params: Any
    average: Any  # the moving average of params, which is what gets validated and kept
    optimizer: Any
    step: Array


class Knobs(NamedTuple):
    """The numbers that may differ between networks that share one compiled program."""

    seed: int  # of the first weights and of dropout
    learning_rate: float
    weight_decay: float
    averaging: float
    module: Mapping[str, float]  # these replace the towers' own settings

    @classmethod
    def of(
        cls, settings: Settings, seed: int, examples: int, varied: Sequence[str] = ()
    ) -> "Knobs":
        """The knobs of these settings. Like a prior, the decay fades as examples grow in number."""
        decay = settings.weight_decay / max(examples, _FEWEST_EXAMPLES)
        module = {name: getattr(settings, name) for name in varied}
        return cls(seed, settings.learning_rate, decay, settings.averaging, module)


def _optimizer(knobs: Knobs) -> optax.GradientTransformation:
    # Only matrices decay. The level of a curvature means nothing, so it must not be pulled on.
    def matrices(params: Any) -> Any:
        return jax.tree.map(lambda leaf: leaf.ndim > 1, params)

    decay = optax.add_decayed_weights(knobs.weight_decay, matrices)
    return optax.chain(decay, optax.adam(knobs.learning_rate))


def _key(seed: Array | int, purpose: int, step: Array | int = 0) -> Array:
    # Flax hashes this key for each use, so it need only be distinct.
    words = jnp.array([seed, 2 * step + purpose], jnp.uint32)
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def _step_at(steps: Any, index: Array | int) -> Any:
    pick = partial(lax.dynamic_index_in_dim, keepdims=False, allow_negative_indices=False)
    return jax.tree.map(lambda leaf: pick(leaf, index), steps)


def _objective(
    network: Network, loss: Callable[..., Array], step: Any, key: Array, params: Any
) -> Array:
    batches, targets = step
    results = network.apply({"params": params}, batches, train=True, rngs={"dropout": key})
    return loss(*results, targets)


@partial(jax.jit, static_argnums=0)
def initialise(network: Network, knobs: Knobs, steps: Any) -> TrainState:
    """Fresh weights for a network that takes these stacked steps."""
    batches, _ = _step_at(steps, 0)
    params = network.varied(knobs.module).init(_key(knobs.seed, 0), batches)["params"]
    return TrainState(params, params, _optimizer(knobs).init(params), jnp.int32(0))


@partial(jax.jit, static_argnums=(0, 1, 2))
def advance(
    network: Network,
    loss: Callable[..., Array],
    rows: jax.NamedSharding | None,
    state: TrainState,
    knobs: Knobs,
    steps: Any,
    order: Array,
) -> tuple[TrainState, Array]:
    """Take the stacked ``steps`` in this ``order``. Returns the new state and each step's loss.

    The losses are NaN once a weight is not finite. ``rows`` spreads each batch over devices.
    Steps within one program share their working memory. Separate calls on a CPU would each
    page it in anew, which can cost as much as the step.
    """
    network = network.varied(knobs.module)

    def take(state: TrainState, index: Array) -> tuple[TrainState, Array]:
        step = _step_at(steps, index)
        step = step if rows is None else lax.with_sharding_constraint(step, rows)
        objective = partial(_objective, network, loss, step, _key(knobs.seed, 1, state.step))
        value, gradient = jax.value_and_grad(objective)(state.params)
        updates, optimizer = _optimizer(knobs).update(gradient, state.optimizer, state.params)
        params = optax.apply_updates(state.params, updates)
        share = jnp.maximum(1 - knobs.averaging, 1 / (state.step + 1))
        average = optax.incremental_update(params, state.average, share)
        return TrainState(params, average, optimizer, state.step + 1), value

    state, losses = lax.scan(take, state, order)
    if rows is not None:
        state = lax.with_sharding_constraint(state, rows.update(spec=jax.P()))
    finite = jnp.isfinite(sum(leaf.sum() for leaf in jax.tree.leaves(state.average)))
    return state, jnp.where(finite, losses, jnp.nan)


def working_bytes(network: Network, loss: Callable[..., Array], knobs: Knobs, steps: Any) -> int:
    """What one network holds during a step: its state, and all that its gradient is made from."""

    def held(steps: Any) -> Any:
        state = initialise(network, knobs, steps)
        objective = partial(_objective, network, loss, _step_at(steps, 0), _key(0, 1))
        return state, jax.vjp(objective, state.params)

    shapes = jax.tree.leaves(jax.eval_shape(held, steps))
    return sum(leaf.size * leaf.dtype.itemsize for leaf in shapes)
