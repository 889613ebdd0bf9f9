"""The memory that a training takes, from the data's sizes alone."""

from collections import Counter
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from hypergraphs_jax import machine
from hypergraphs_jax.data.aggregates import table_bytes
from hypergraphs_jax.data.dataset import TRAIN, Classes, Dataset, Links
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.graph.metapaths import Metapath
from hypergraphs_jax.models import model_named
from hypergraphs_jax.models.contract import Visible, metapaths_for
from hypergraphs_jax.settings import Settings
from hypergraphs_jax.tasks.baselines.ridge import design_bytes

_MOST_AT_ONCE = 3  # each holds batches of its own, for which the estimate leaves room
_RUNTIME_BYTES = 0.6e9  # Python, JAX and the compiler
_BYTES_PER_PAIR = 24.0  # its features and its weight
_ITEM_MODEL_BYTES = 40.0  # for each pair of targets


def members_at_once(settings: Settings) -> int:
    """How many of a run's members train at the same time."""
    on_cpu = jax.default_backend() == "cpu"
    return min(settings.members, machine.cores(), _MOST_AT_ONCE) if on_cpu else 1


def towers_metapaths(
    data: Dataset, settings: Settings, *, quietly: bool = False
) -> list[list[Metapath]]:
    """The metapaths of each node type that the task embeds."""
    task, graph = data.task, data.graph
    assert task is not None
    if isinstance(task, Links):
        ends = graph.relations[task.relation]
        return [
            metapaths_for(graph, t, settings, quietly=quietly) for t in (ends.source, ends.target)
        ]
    return [metapaths_for(graph, task.node_type, settings, quietly=quietly)]


def memory(
    data: Dataset, model: str, settings: Settings, paths: list[list[Metapath]]
) -> Counter[str]:
    """Bytes at the peak of training on split data, by the settings that they grow with."""
    task, graph, of_model = data.task, data.graph, model_named(model).memory
    assert task is not None and task.split is not None
    parts: Any = Counter({"": _RUNTIME_BYTES + 4 * graph.nbytes})
    if isinstance(task, Links):
        sizes = [len(graph.nodes[each[0].start]) for each in paths]
        shape = np.minimum(sizes, (settings.batch_size, settings.pool)).tolist()
        steps = min(settings.link_steps, settings.folds * -(-sizes[0] // settings.batch_size))
        parts["link_steps, batch_size or pool"] = 3 * steps * shape[0] * shape[1] * _BYTES_PER_PAIR
        parts[""] += _ITEM_MODEL_BYTES * min(*sizes, 4096) ** 2
        for each, size in zip(paths, shape, strict=True):
            own = replace(settings, draws=steps, batch_size=size)
            parts.update(of_model(Visible(graph), each, np.arange(size), own))
        return parts
    labels = {task.node_type: task.labels} if isinstance(task, Classes) else {}
    rows = np.flatnonzero(task.split == TRAIN)
    parts.update(of_model(Visible(graph, labels), paths[0], rows, settings))
    parts[""] += table_bytes(len(graph.nodes[task.node_type]))
    if isinstance(task, Classes):  # the scores of the model and the baselines
        parts[""] += len(task.classes) * (
            len(rows) + 40 * (np.count_nonzero(task.split) - len(rows))
        )
    else:  # the linear models, and the copies that fitting one makes
        parts[""] += (settings.members * settings.linear_start + 5) * design_bytes(
            graph, task.node_type
        )
    return parts


def check_memory(data: Dataset, model: str, settings: Settings) -> float:
    """The bytes that a training needs. One that cannot fit is refused before it allocates."""
    room = machine.free_memory() + min(machine.used_memory(), _RUNTIME_BYTES + data.graph.nbytes)
    parts = memory(data, model, settings, towers_metapaths(data, settings, quietly=True))
    if (needed := parts.total()) > room:
        alone = parts.pop("")
        remedy = "Use a part of the data" if alone > room else f"Lower {parts.most_common()[0][0]}"
        raise InputError(
            f"Training needs about {needed / 1e9:,.1f} GB of memory, and {room / 1e9:,.1f} GB are "
            f"free. {remedy}, or state the memory that it may take in HGJAX_MEMORY_GB."
        )
    return needed
