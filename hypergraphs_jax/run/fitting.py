"""From a data set to a trained run."""

import numbers
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from tqdm import tqdm

from hypergraphs_jax.data.dataset import VALIDATION, Dataset, Links
from hypergraphs_jax.data.described.labels import check_labels
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.models import model_named, resolve_settings
from hypergraphs_jax.run.ensemble import Ensemble, member_tasks
from hypergraphs_jax.run.trained import Run
from hypergraphs_jax.settings import Settings
from hypergraphs_jax.tasks.links.hiding import complete_link_split
from hypergraphs_jax.tasks.splits import complete_split, member_splits
from hypergraphs_jax.training.loop import Check, train


def with_split(data: Dataset, seed: int = 0) -> Dataset:
    """The data set with the complete split that `fit` uses for this ``split_seed``."""
    task = data.task
    if task is None:
        raise InputError("The data has nothing to learn. In a graph.toml, add a [task].")
    if isinstance(task, Links):
        return replace(data, task=replace(task, split=complete_link_split(data.graph, task, seed)))
    split = complete_split(task, data.graph.nodes[task.node_type].keys, seed)
    return replace(data, task=replace(task, split=split))


def _member_splits(stated: Dataset, split: Any, settings: Settings) -> tuple[list, np.ndarray]:
    """Each member's split, and the nodes that any of them holds out, in canonical order."""
    assert stated.task is not None
    if isinstance(stated.task, Links):
        return [split] * settings.members, np.zeros(0, int)
    nodes = stated.graph.nodes[stated.task.node_type]
    splits = member_splits(stated.task, split, nodes.keys, settings.members, settings.split_seed)
    return list(splits), np.flatnonzero((splits == VALIDATION).any(axis=0)[nodes.order])


def _train_member(
    ensemble: Ensemble, index: int, settings: Settings, seed: int, progress: bool
) -> list[Check]:
    title = f"member {index + 1} of {settings.members}" if settings.members > 1 else None
    with tqdm(
        desc=title, total=settings.epochs, unit="epoch", leave=False, disable=not progress
    ) as bar:

        def show(check: Check) -> None:
            bar.set_postfix_str(f"validation loss {check.validation_loss:.4f}", refresh=False)
            bar.update(check.epoch - bar.n)

        own_seed = int(np.random.default_rng([seed, index]).integers(2**31))
        task, member = ensemble.tasks[index], ensemble.members[index]
        return train(task, member, partial(ensemble.inputs, index), settings, own_seed, show)


def fit(
    data: Dataset,
    *,
    model: str = "mvhgnn",
    preset: str = "default",
    seed: int = 0,
    progress: bool = False,
    **changes: Any,
) -> Run:
    """Train on the data's task, stop early on validation, and score the test split once.

    Further keywords change settings, as ``--set`` does. ``progress`` shows a bar on standard error.
    """
    check_labels(data)
    settings = resolve_settings(model, preset, changes, data.task.kind if data.task else "")
    if not isinstance(seed, numbers.Integral) or not 0 <= int(seed) < 2**31:
        raise InputError(f"The seed cannot be {seed!r}. Give a whole number from 0 to 2147483647.")
    seed, stated, data = int(seed), data, with_split(data, settings.split_seed)
    assert data.task is not None
    splits, held_out = _member_splits(stated, data.task.split, settings)
    tasks = member_tasks(data, splits, settings)
    ensemble = Ensemble(model_named(model), settings, tasks, seed=seed)
    with ThreadPoolExecutor(1) as helper:
        baselines = helper.submit(ensemble.task.baselines)
        history = [_train_member(ensemble, i, settings, seed, progress) for i in range(len(splits))]
    decision = ensemble.task.fit_decision(ensemble, held_out)
    metrics = ensemble.task.metrics(ensemble, decision, held_out)
    return Run(
        model=model,
        preset=preset,
        seed=seed,
        settings=settings,
        data=data,
        splits=splits,
        states=dict(ensemble.states),
        task_states=[task.state for task in tasks],
        params=[member.params for member in ensemble.members],
        decision=decision,
        history=history,
        metrics=metrics | {"baselines": baselines.result()},
        _ready=[ensemble],
    )
