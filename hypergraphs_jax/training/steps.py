"""A task's steps as stacked batches, and the order in which to take them."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from hypergraphs_jax.machine import ahead
from hypergraphs_jax.models.contract import RESIDENT_BYTES, Inputs
from hypergraphs_jax.padding import lengths, nbytes, stack
from hypergraphs_jax.settings import Settings
from hypergraphs_jax.tasks.contract import Request, Stage, Task, View

_BLOCK_BYTES, _LONGEST_BLOCK = 2**27, 16
_SAMPLED_STEPS, _HEADROOM = 4, 1.08


def plan_draws(task: Task, settings: Settings, seed: int) -> list[list[Request]]:
    """Differently drawn epochs, enough to hold ``draws`` steps. Training takes them in turn."""
    epochs: list[list[Request]] = []
    while sum(map(len, epochs)) < settings.draws:
        rng = np.random.default_rng([seed, 0, len(epochs)])
        epochs.append(task.requests(rng))
    return epochs


def _rounded_up(sizes: np.ndarray) -> np.ndarray:
    unit = 2 ** np.maximum(np.log2(sizes + 1).astype(int) - 4, 0)
    return -(-sizes // unit) * unit


class Steps:
    """Every step's batches and targets, which any number of networks can train on.

    They stay on the device if they fit `RESIDENT_BYTES`. Otherwise each epoch is drawn anew, and
    made a block at a time while the block before it trains. ``inputs`` gives each tower's inputs
    in a view, and ``share`` is a `Layout`'s.
    """

    def __init__(
        self,
        task: Task,
        inputs: Callable[[View], Sequence[Inputs]],
        settings: Settings,
        seed: int,
        share: Callable[[Any], Any],
    ) -> None:
        self._task, self._inputs, self._seed, self._share = task, lru_cache(1)(inputs), seed, share
        epochs = plan_draws(task, settings, seed)
        drawn = [(draw, request) for draw, each in enumerate(epochs, 1) for request in each]
        self.per_epoch, self._block = len(epochs[0]), 0
        steps = [self._step(*each) for each in drawn[:_SAMPLED_STEPS]]
        # A fold's steps are few, and its inputs are costly to make again.
        if isinstance(drawn[0][1].view, Stage) and nbytes(steps[0]) * len(drawn) > RESIDENT_BYTES:
            seen = np.array([lengths(step) for step in steps])
            # Rows differ by one at most. Other lengths vary, and a new shape is a new compilation.
            varies = np.ptp(seen, axis=0) > 1
            self._sizes = np.ceil(seen.max(axis=0) * np.where(varies, _HEADROOM, 1)).astype(int)
            self._block = int(np.clip(_BLOCK_BYTES // nbytes(steps[0]), 1, _LONGEST_BLOCK))
            self.stacked = share(stack(steps[:1], self._sizes))
            return
        steps += [self._step(*each) for each in drawn[_SAMPLED_STEPS:]]
        # Members' batches differ a little in size. Rounded up, they share one compiled program.
        needed = np.max([lengths(step) for step in steps], axis=0)
        self.stacked = share(stack(steps, _rounded_up(needed) if settings.members > 1 else needed))
        self._draws = np.arange(len(steps), dtype=np.int32).reshape(len(epochs), -1)
        self._inputs.cache_clear()

    def _step(self, draw: int, request: Request) -> Any:
        towers = zip(self._inputs(request.view), request.rows, strict=True)
        batches = (tower.batch(rows, draw) for tower, rows in towers)
        return (*batches, *request.extras), request.targets

    def _made(self, draw: int, requests: Sequence[Request]) -> tuple[Any, np.ndarray]:
        steps = [self._step(draw, request) for request in requests]
        needed = np.max([lengths(step) for step in steps], axis=0)
        sizes = np.where(needed > self._sizes, _rounded_up(needed), self._sizes)
        return self._share(stack(steps, sizes)), np.arange(len(steps), dtype=np.int32)

    def epochs_per_check(self, settings: Settings) -> int:
        """The fewest whole epochs that hold ``check_every`` steps."""
        return math.ceil(settings.check_every / self.per_epoch)

    def blocks(self, epochs: range) -> Iterator[tuple[Any, np.ndarray]]:
        """These epochs, as stacked steps and the order in which to take them."""
        if not self._block:
            rngs = {epoch: np.random.default_rng([self._seed, 1, epoch]) for epoch in epochs}
            order = [rng.permutation(self._draws[e % len(self._draws)]) for e, rng in rngs.items()]
            yield self.stacked, np.concatenate(order)
            return
        for epoch in epochs:
            requests = self._task.requests(np.random.default_rng([self._seed, 0, epoch]))
            parts = (requests[at : at + self._block] for at in range(0, len(requests), self._block))
            yield from ahead(partial(self._made, epoch + 1), parts, threads=1)
