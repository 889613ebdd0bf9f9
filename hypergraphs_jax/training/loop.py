"""Training with Adam and early stopping, for any model and task."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax

from hypergraphs_jax.errors import InputError
from hypergraphs_jax.models.contract import Inputs
from hypergraphs_jax.padding import lengths, stack
from hypergraphs_jax.settings import Settings
from hypergraphs_jax.tasks.contract import Request, Task, View
from hypergraphs_jax.training.inference import Inference
from hypergraphs_jax.training.network import Network

# With fewer examples than this, a stronger decay would pull every weight to zero.
_FEWEST_EXAMPLES = 500


class TrainState(NamedTuple):
    """All that one step hands to the next."""

    params: Any
    average: Any  # the moving average of params, which is what gets validated and kept
    optimizer: Any
    step: Array


class Rates(NamedTuple):
    """The optimiser's settings. They are traced, so changing them compiles nothing."""

    learning_rate: float
    weight_decay: float
    averaging: float

    @classmethod
    def of(cls, settings: Settings, examples: int) -> "Rates":
        """The rates of these settings. Like a prior, the decay fades as examples grow in number."""
        decay = settings.weight_decay / max(examples, _FEWEST_EXAMPLES)
        return cls(settings.learning_rate, decay, settings.averaging)


class Check(NamedTuple):
    """One point of the learning curve."""

    epoch: int
    train_loss: float
    validation_loss: float


def _optimizer(rates: Rates) -> optax.GradientTransformation:
    # Only matrices decay. The level of a curvature means nothing, so it must not be pulled on.
    def matrices(params: Any) -> Any:
        return jax.tree.map(lambda leaf: leaf.ndim > 1, params)

    decay = optax.add_decayed_weights(rates.weight_decay, matrices)
    return optax.chain(decay, optax.adam(rates.learning_rate))


def _key(seed: Array | int, purpose: int, step: Array | int = 0) -> Array:
    # Flax hashes this key for each use, so it need only be distinct.
    words = jnp.array([seed, 2 * step + purpose], np.uint32)
    return jax.random.wrap_key_data(words, impl="threefry2x32")


@partial(jax.jit, static_argnums=0)
def initialise(network: Network, steps: Any, seed: int) -> TrainState:
    """Fresh weights for a network that takes these stacked steps."""
    batches, _ = jax.tree.map(lambda leaf: leaf[0], steps)
    params = network.init(_key(seed, 0), batches)["params"]
    return TrainState(params, params, _optimizer(Rates(0, 0, 0)).init(params), jnp.int32(0))


@partial(jax.jit, static_argnums=(0, 1))
def advance(
    network: Network,
    loss: Callable[..., Array],
    state: TrainState,
    steps: Any,
    order: Array,
    rates: Rates,
    seed: int,
) -> tuple[TrainState, Array]:
    """Take the stacked ``steps`` in this ``order``. Returns the new state and each step's loss.

    Steps within one program share their working memory. Separate calls on a CPU would each
    page it in anew, which can cost as much as the step.
    """

    def objective(params: Any, batches: tuple, targets: Any, key: Array) -> Array:
        results = network.apply({"params": params}, batches, train=True, rngs={"dropout": key})
        return loss(*results, targets)

    def step(state: TrainState, index: Array) -> tuple[TrainState, Array]:
        pick = partial(lax.dynamic_index_in_dim, keepdims=False, allow_negative_indices=False)
        batches, targets = jax.tree.map(lambda leaf: pick(leaf, index), steps)
        key = _key(seed, 1, state.step)
        value, gradient = jax.value_and_grad(objective)(state.params, batches, targets, key)
        updates, optimizer = _optimizer(rates).update(gradient, state.optimizer, state.params)
        params = optax.apply_updates(state.params, updates)
        share = jnp.maximum(1 - rates.averaging, 1 / (state.step + 1))
        average = optax.incremental_update(params, state.average, share)
        return TrainState(params, average, optimizer, state.step + 1), value

    return lax.scan(step, state, order)


def plan_draws(task: Task, settings: Settings, seed: int) -> list[list[Request]]:
    """Differently drawn epochs, enough to hold ``draws`` steps. Training takes them in turn."""
    epochs: list[list[Request]] = []
    while sum(map(len, epochs)) < settings.draws:
        rng = np.random.default_rng([seed, 0, len(epochs)])
        epochs.append(task.requests(rng))
    return epochs


def stack_steps(
    task: Task, inputs: Callable[[View], Sequence[Inputs]], settings: Settings, seed: int
) -> tuple[Any, np.ndarray]:
    """Every step's batches and targets on the device, and their indices ``[epochs, steps]``."""
    epochs, steps, inputs = plan_draws(task, settings, seed), [], lru_cache(1)(inputs)
    for draw, requests in enumerate(epochs, 1):
        for rows, targets, view, extras in requests:
            towers = zip(inputs(view), rows, strict=True)
            steps.append(((*(tower.batch(part, draw) for tower, part in towers), *extras), targets))
    indices = np.arange(len(steps), dtype=np.int32).reshape(len(epochs), -1)
    # Members' batches differ a little in size. Rounded up, they share one compiled program.
    needed = np.max([lengths(step) for step in steps], axis=0)
    unit = 2 ** np.maximum(np.log2(needed + 1).astype(int) - 4, 0) if settings.members > 1 else 1
    return jax.device_put(stack(steps, -(-needed // unit) * unit)), indices


def epochs_per_check(settings: Settings, draws: np.ndarray) -> int:
    """The fewest whole epochs that hold ``check_every`` steps."""
    return math.ceil(settings.check_every / draws.shape[1])


def train(
    task: Task,
    inference: Inference,
    inputs: Callable[[View], Sequence[Inputs]],
    settings: Settings,
    seed: int,
    on_check: Callable[[Check], None] | None = None,
) -> list[Check]:
    """Train, and leave the weights with the lowest validation loss in ``inference.params``."""
    steps, draws = stack_steps(task, inputs, settings, seed)
    state = initialise(inference.network, steps, seed)
    # Validation prepares its batches and compiles while the first steps do.
    inference.params, inference.keep_batches = state.params, True
    helper = ThreadPoolExecutor(1)
    warming_up = helper.submit(task.validation_loss, inference)
    helper.shutdown(wait=False)
    rates = Rates.of(settings, task.train_size)
    stride = epochs_per_check(settings, draws)
    history: list[Check] = []
    best, best_params = Check(0, math.inf, math.inf), None
    for start in range(0, settings.epochs, stride):
        epochs = range(start, min(start + stride, settings.epochs))
        order = [
            np.random.default_rng([seed, 1, e]).permutation(draws[e % len(draws)]) for e in epochs
        ]
        state, losses = advance(
            inference.network, task.loss, state, steps, np.concatenate(order), rates, seed
        )
        warming_up.result()
        inference.params = state.average
        check = Check(
            epochs.stop, float(np.asarray(losses).mean()), task.validation_loss(inference)
        )
        if not math.isfinite(check.train_loss + check.validation_loss):
            break
        history.append(check)
        if on_check:
            on_check(check)
        if check.validation_loss < best.validation_loss:
            best, best_params = check, state.average
        if check.epoch - best.epoch >= settings.patience * stride:
            break
    if best_params is None:
        raise InputError("Training diverged at once. Lower learning_rate, or rescale the features.")
    inference.params, inference.keep_batches = best_params, False
    return history
