"""Training with early stopping, for any model and task, and any number of networks at once."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np

from hypergraphs_jax.settings import Settings
from hypergraphs_jax.tasks.contract import Task
from hypergraphs_jax.training.inference import Inference
from hypergraphs_jax.training.layouts import Layout
from hypergraphs_jax.training.steps import Steps
from hypergraphs_jax.training.update import Knobs, TrainState, advance, initialise


class Check(NamedTuple):
    """One point of the learning curve."""

    epoch: int
    train_loss: float
    validation_loss: float


class Progress(NamedTuple):
    """All that one validation hands to the next."""

    epoch: int
    state: TrainState
    best: Any  # each network's weights at its lowest validation loss
    curves: list[list[Check]]  # an empty one is of a network that diverged at once
    running: np.ndarray  # [networks] false once it has stopped


def lowest(curve: Sequence[Check]) -> Check:
    """The first check with the lowest validation loss."""
    return min(curve, key=lambda check: check.validation_loss)


def train(
    task: Task,
    inference: Inference,
    steps: Steps,
    settings: Settings,
    knobs: Sequence[Knobs],
    layout: Layout,
    start: Progress | None = None,
) -> Iterator[Progress]:
    """Train a network for each of the ``knobs``, and yield after each validation.

    Each stops by itself, when its patience ends or it diverges. It still takes the others' steps,
    but nothing reads its state again. Of the state to ``start`` from, only the leaves count.
    """
    network, own = inference.network, layout.join(knobs)
    state = layout.program(initialise, network)((own,), (steps.stacked,))
    progress = Progress(0, state, state.average, [[] for _ in knobs], np.ones(len(knobs), bool))
    if start:
        state = jax.tree.unflatten(jax.tree.structure(state), jax.tree.leaves(start.state))
        state, progress = layout.share(state), start
    take_steps = layout.program(advance, network, task.loss, layout.rows)
    # Validation prepares its batches and compiles while the first steps do.
    helper = ThreadPoolExecutor(1)
    warming_up = helper.submit(task.validation_loss, inference.using(layout, state.average)[0])
    helper.shutdown(wait=False)
    stride = steps.epochs_per_check(settings)
    last = min(settings.epochs, math.ceil(settings.most_steps / steps.per_epoch))
    while progress.running.any():
        epochs, parts = range(progress.epoch, min(progress.epoch + stride, last)), []
        for block in steps.blocks(epochs):
            state, part = take_steps((state, own), block)
            parts.append(layout.fetch(part))
        warming_up.result()
        predictors = inference.using(layout, state.average)
        losses = np.full((len(knobs), 2), np.nan)
        for index in np.flatnonzero(progress.running):
            if np.isfinite(taken := np.hstack([part[index] for part in parts])).all():
                losses[index] = taken.mean(dtype=float), task.validation_loss(predictors[index])
        losses = layout.agreed(losses)

        curves, (improved, running) = list(progress.curves), np.zeros((2, len(knobs)), bool)
        for index in np.flatnonzero(np.isfinite(losses).all(axis=1)):
            curves[index] = [*curves[index], Check(epochs.stop, *losses[index].tolist())]
            waited = epochs.stop - lowest(curves[index]).epoch
            improved[index] = waited == 0
            running[index] = waited < settings.patience * stride and epochs.stop < last
        best = layout.where(improved, state.average, progress.best)
        progress = Progress(epochs.stop, state, best, curves, running)
        yield progress
