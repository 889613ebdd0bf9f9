"""From a data set to a trained run."""

import numbers
from dataclasses import replace
from typing import Any

from tqdm import tqdm

from hypergraphs_jax.data.dataset import Dataset
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.models import model_named, resolve_settings
from hypergraphs_jax.run.pipeline import Pipeline
from hypergraphs_jax.run.trained import Run
from hypergraphs_jax.tasks.classify import Classification
from hypergraphs_jax.tasks.splits import complete_split
from hypergraphs_jax.training.loop import Check, train


def with_split(data: Dataset, seed: int = 0) -> Dataset:
    """The data set with the complete split that `fit` uses for this ``split_seed``."""
    if data.task is None:
        raise InputError("The data has no node labels to learn. In a graph.toml, add a [task].")
    split = complete_split(data.task, data.graph.nodes[data.task.node_type].keys, seed)
    return replace(data, task=replace(data.task, split=split))


def fit(
    data: Dataset,
    *,
    model: str = "msgat",
    preset: str = "default",
    seed: int = 0,
    progress: bool = False,
    **changes: Any,
) -> Run:
    """Train on the data's task, stop early on validation, and score the test split once.

    Further keywords change settings, as ``--set`` does. ``progress`` shows a bar on standard error.
    """
    settings, parts = resolve_settings(model, preset, changes), model_named(model)
    if not isinstance(seed, numbers.Integral) or not 0 <= int(seed) < 2**31:
        raise InputError(f"The seed cannot be {seed!r}. Give a whole number from 0 to 2147483647.")
    seed = int(seed)
    data = with_split(data, settings.split_seed)
    ordered = data.canonical()
    assert ordered.task is not None
    task = Classification(ordered.graph, ordered.task)
    task.check()
    states = [parts.fit_state(task.visible(), name, settings, seed) for name in task.node_types]
    pipeline = Pipeline(parts, settings, task, states)

    with tqdm(total=settings.epochs, unit="epoch", leave=False, disable=not progress) as bar:

        def show(check: Check) -> None:
            bar.set_postfix_str(f"validation loss {check.validation_loss:.4f}", refresh=False)
            bar.update(check.epoch - bar.n)

        history = train(task, pipeline.inference, pipeline.inputs, settings, seed, show)
    decision = task.fit_decision(pipeline.inference)
    return Run(
        model=model,
        preset=preset,
        seed=seed,
        settings=settings,
        data=data,
        states=states,
        params=pipeline.inference.params,
        decision=decision,
        history=history,
        metrics=task.metrics(pipeline.inference, decision),
        _ready=[task, pipeline.inference],
    )
