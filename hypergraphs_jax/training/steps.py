"""A task's steps as stacked batches, and the order in which to take them."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from hypergraphs_jax.models.contract import Inputs
from hypergraphs_jax.padding import lengths, stack
from hypergraphs_jax.settings import Settings
from hypergraphs_jax.tasks.contract import Request, Task, View


def plan_draws(task: Task, settings: Settings, seed: int) -> list[list[Request]]:
    """Differently drawn epochs, enough to hold ``draws`` steps. Training takes them in turn."""
    epochs: list[list[Request]] = []
    while sum(map(len, epochs)) < settings.draws:
        rng = np.random.default_rng([seed, 0, len(epochs)])
        epochs.append(task.requests(rng))
    return epochs


class Steps:
    """Every step's batches and targets, which any number of networks can train on.

    ``inputs`` gives each tower's inputs in a view, and ``share`` is a `Layout`'s.
    """

    def __init__(
        self,
        task: Task,
        inputs: Callable[[View], Sequence[Inputs]],
        settings: Settings,
        seed: int,
        share: Callable[[Any], Any],
    ) -> None:
        epochs, steps, inputs = plan_draws(task, settings, seed), [], lru_cache(1)(inputs)
        for draw, requests in enumerate(epochs, 1):
            for rows, targets, view, extras in requests:
                towers = zip(inputs(view), rows, strict=True)
                batches = (tower.batch(part, draw) for tower, part in towers)
                steps.append(((*batches, *extras), targets))
        # Members' batches differ a little in size. Rounded up, they share one compiled program.
        needed = np.max([lengths(step) for step in steps], axis=0)
        unit = 2 ** np.maximum(np.log2(needed + 1).astype(int) - 4, 0)
        sizes = -(-needed // unit) * unit if settings.members > 1 else needed
        self.stacked, self._seed = share(stack(steps, sizes)), seed
        self._draws = np.arange(len(steps), dtype=np.int32).reshape(len(epochs), -1)

    def epochs_per_check(self, settings: Settings) -> int:
        """The fewest whole epochs that hold ``check_every`` steps."""
        return math.ceil(settings.check_every / self._draws.shape[1])

    def blocks(self, epochs: range) -> Iterator[tuple[Any, np.ndarray]]:
        """These epochs, as stacked steps and the order in which to take them."""
        order = [
            np.random.default_rng([self._seed, 1, e]).permutation(self._draws[e % len(self._draws)])
            for e in epochs
        ]
        yield self.stacked, np.concatenate(order)
