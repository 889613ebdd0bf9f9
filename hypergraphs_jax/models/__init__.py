"""The models, by name."""

from collections.abc import Mapping
from typing import Any

from hypergraphs_jax.data.dataset import Dataset, Links
from hypergraphs_jax.errors import InputError, choices
from hypergraphs_jax.models import msgat, mvhgnn
from hypergraphs_jax.models.contract import Model
from hypergraphs_jax.settings import Settings

MODELS = {"mvhgnn": mvhgnn.MODEL, "msgat": msgat.MODEL}
SOME, MANY = 10_000, 50_000


def model_named(name: str) -> Model:
    """The parts of a model."""
    if name not in MODELS:
        raise InputError(f"Unknown model {name!r}. {choices(name, MODELS)}")
    return MODELS[name]


def situations(data: Dataset) -> list[str]:
    """The names of the adjustments that this data calls for. A later one overrides an earlier."""
    task = data.task
    if task is None or isinstance(task, Links):
        return [task.kind] if task else []
    nodes, labels = len(task.labelled), task.labelled.sum()
    sizes = {
        "many nodes": nodes >= MANY,
        "some labels": labels >= SOME,
        "many labels": labels >= MANY,
    }
    return [*(name for name, reached in sizes.items() if reached), task.kind]


def resolve_settings(
    model: str, preset: str, changes: Mapping[str, Any], *adjusted_for: str
) -> Settings:
    """A model's preset for some `situations`, with some values changed."""
    presets, adjustments, *_ = model_named(model)
    if preset not in presets:
        raise InputError(f"Unknown preset {preset!r}. {choices(preset, presets)}")
    names = adjusted_for if preset == "default" else ()
    adjusted = {key: v for name in names for key, v in adjustments.get(name, {}).items()}
    return presets[preset].updated({**adjusted, **changes})
