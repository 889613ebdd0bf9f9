"""The models, by name."""

from collections.abc import Mapping
from typing import Any

from hypergraphs_jax.errors import InputError, choices
from hypergraphs_jax.models import msgat, mvhgnn
from hypergraphs_jax.models.contract import Model
from hypergraphs_jax.settings import Settings

MODELS = {"mvhgnn": mvhgnn.MODEL, "msgat": msgat.MODEL}


def model_named(name: str) -> Model:
    """The parts of a model."""
    if name not in MODELS:
        raise InputError(f"Unknown model {name!r}. {choices(name, MODELS)}")
    return MODELS[name]


def resolve_settings(
    model: str, preset: str, changes: Mapping[str, Any], kind: str = "classify"
) -> Settings:
    """A model's preset for this kind of task, with some values changed."""
    presets, adjustments, *_ = model_named(model)
    if preset not in presets:
        raise InputError(f"Unknown preset {preset!r}. {choices(preset, presets)}")
    adjusted = adjustments.get(kind, {}) if preset == "default" else {}
    return presets[preset].updated({**adjusted, **changes})
