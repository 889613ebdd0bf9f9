"""MSGAT's settings and presets."""

from dataclasses import dataclass
from typing import Literal

from hypergraphs_jax.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class MSGATSettings(Settings):
    """The default preset. docs/settings.md describes each field."""

    draws: int = setting(4, least=1)
    width: int = setting(64, least=1)
    heads: int = setting(2, least=1)
    cap: int = setting(32, least=1)
    variant: Literal["full", "concat", "euclid", "single"] = "full"
    curvature: float = setting(1.0, above=0)
    dropout: float = setting(0.5, least=0, below=1)
    node_dropout: float = setting(0.0, least=0, below=1)
    path_dropout: float = setting(0.0, least=0, below=1)
    feature_dropout: float = setting(0.0, least=0, below=1)
    per_type_projection: bool = True
    feature_transform: bool = False
    scale_features: bool = True
    label_inputs: bool = True
    init: float = 1.0
    hub: float = 0.3
    label: float = 1.0


PRESETS = {
    "default": MSGATSettings(),
    "paper": MSGATSettings(
        draws=1,
        dropout=0.0,
        per_type_projection=False,
        feature_transform=True,
        scale_features=False,
        label_inputs=False,
    ),
}
