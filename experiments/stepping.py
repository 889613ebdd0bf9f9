"""Timing single training steps."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import hypergraphs_jax as hg

TIMED_STEPS = 48  # after one call that warms up


def median_ms(call: Callable[[], object], steps: int) -> float:
    """The time per step of a call that takes so many, and waits for the device."""
    seconds = []
    for _ in range(1 + max(TIMED_STEPS // steps, 3)):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:]) / steps * 1e3


def default_preparation(path: str, model: str, **changes: Any) -> tuple[Any, Any]:
    """A model's inputs and its default settings."""
    from hypergraphs_jax.models import resolve_settings
    from hypergraphs_jax.run.preparation import Preparation, Problem

    settings = resolve_settings(model, "default", changes)
    prepared = Preparation(Problem(hg.load(path), settings), model, settings)
    prepared.problem.start_baselines().result()
    return prepared, settings


def step_ms(prepared: Any, settings: Any, networks: int = 1) -> float:
    """One step of so many networks side by side, as the loop takes it: several to a call."""
    import jax

    from hypergraphs_jax.run.preparation import Trial, member_knobs
    from hypergraphs_jax.training.layouts import Layout, SideBySide
    from hypergraphs_jax.training.update import advance, initialise

    layout = SideBySide(jax.devices()[:1], networks) if networks > 1 else Layout()
    ensemble, steps = prepared.ensemble, prepared.steps(0, layout)
    knobs = layout.join(member_knobs(ensemble, 0, [Trial(settings, i) for i in range(networks)]))
    state = layout.program(initialise, ensemble.network)((knobs,), (steps.stacked,))
    take_steps = layout.program(advance, ensemble.network, ensemble.task.loss, None)
    stacked, order = next(steps.blocks(range(steps.epochs_per_check(settings))))

    def call() -> None:
        nonlocal state
        state, losses = take_steps((state, knobs), (stacked, order))
        layout.fetch(losses)

    return median_ms(call, len(order))
