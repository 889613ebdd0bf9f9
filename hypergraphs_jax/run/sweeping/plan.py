"""From a grid to trials, and from trials to the groups that share work."""

import numbers
from collections.abc import Iterable, Mapping
from dataclasses import fields
from itertools import product
from typing import Any, NamedTuple

from hypergraphs_jax.data.dataset import Dataset, Links
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.run.preparation import Trial, checked_trial
from hypergraphs_jax.settings import Settings

_MOST_TRIALS = 100_000
_OF_INPUTS_ONLY = {"hops", "max_metapaths", "prune_metapaths", "metapaths", "draws", "batch_seed"}


class Plan(NamedTuple):
    """A sweep's trials: every setting of the grid, with every seed."""

    data: Dataset
    model: str
    preset: str
    keys: tuple[str, ...]  # of the grid
    trials: list[Trial]

    def _grouped(self, indices: Iterable[int], names: set[str]) -> list[list[int]]:
        settings = self.trials[0].settings
        names = names - settings.OF_OPTIMIZER - settings.OF_MODULE
        names |= {"link_curvature"} if isinstance(self.data.task, Links) else set()
        groups: dict[tuple, list[int]] = {}
        for index in indices:
            values = tuple(getattr(self.trials[index].settings, name) for name in names)
            groups.setdefault(values, []).append(index)
        return list(groups.values())

    def by_problem(self) -> list[list[int]]:
        """The trials that share splits, tasks and baselines. Tasks read no model's settings."""
        names = {spec.name for spec in fields(Settings)} - Settings.OF_PROGRAM - _OF_INPUTS_ONLY
        return self._grouped(range(len(self.trials)), names)

    def by_preparation(self, indices: Iterable[int]) -> list[list[int]]:
        """Those of them that share inputs and batches."""
        settings = self.trials[0].settings
        return self._grouped(indices, vars(settings).keys() - settings.OF_PROGRAM)

    def by_program(self, indices: Iterable[int]) -> list[list[int]]:
        """Those of them that share compiled code."""
        return self._grouped(indices, set(vars(self.trials[0].settings)))

    def varied(self, group: Iterable[int]) -> list[str]:
        """The module's settings that differ within a group, and so must be traced."""
        settings = [self.trials[index].settings for index in group]
        names = sorted(settings[0].OF_MODULE)
        return [name for name in names if len({getattr(each, name) for each in settings}) > 1]


def _listed(name: str, values: Any) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable) or not (values := list(values)):
        raise InputError(f"The values of {name} cannot be {values!r}. Give a list of one or more.")
    return values


def plan_trials(
    data: Dataset,
    model: str,
    preset: str,
    seeds: int | Iterable[int],
    grid: Mapping[str, Iterable[Any]],
    changes: Mapping[str, Any],
) -> Plan:
    """Check every setting before any work is done. Values that repeat count once."""
    if isinstance(seeds, numbers.Integral):
        if not 1 <= int(seeds) <= _MOST_TRIALS:
            raise InputError(f"The seeds cannot number {seeds}. Give 1 to {_MOST_TRIALS:,}.")
        seeds = range(int(seeds))
    if "seed" in grid:
        raise InputError("The grid cannot hold the seed. Give the number of seeds with --seeds.")
    if both := sorted(grid.keys() & changes.keys()):
        raise InputError(f"{both[0]} is both set and in the grid. Leave one out.")
    trials: dict[Trial, None] = {}
    axes = [_listed(name, values) for name, values in [*grid.items(), ("seeds", seeds)]]
    for *values, seed in product(*axes):
        changed = {**changes, **dict(zip(grid, values, strict=True))}
        trials[checked_trial(data, model, preset, seed, changed)] = None
        if len(trials) > _MOST_TRIALS:
            raise InputError(f"The sweep has over {_MOST_TRIALS:,} trials. Shrink the grid.")
    return Plan(data, model, preset, tuple(grid), list(trials))
