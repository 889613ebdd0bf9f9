"""MSGAT's settings and presets."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from hypergraphs_jax.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class MSGATSettings(Settings):
    """The default preset. docs/settings.md describes each field."""

    OF_MODULE: ClassVar = frozenset({"curvature", "dropout", "feature_dropout", "path_dropout"})
    OF_PROGRAM: ClassVar = Settings.OF_PROGRAM | {"width", "heads", "geometry", "feature_transform"}

    batch_size: int = setting(512, least=1)
    draws: int = setting(16, least=1)
    learning_rate: float = setting(0.003, above=0)
    weight_decay: float = setting(0.1, least=0)
    averaging: float = setting(0.95, least=0, below=1)
    hops: int = setting(4, least=0)
    width: int = setting(64, least=1)
    heads: int = setting(2, least=1)
    cap: int = setting(16, least=1)
    predict_cap: int = setting(64, least=1)
    feature_cap: int = setting(32, least=0)
    variant: Literal["full", "concat", "euclid", "single"] = "full"
    geometry: Literal["tangent", "distance"] = "tangent"
    curvature: float = setting(1.0, above=0)
    dropout: float = setting(0.5, least=0, below=1)
    feature_dropout: float = setting(0.8, least=0, below=1)
    path_dropout: float = setting(0.4, least=0, below=1)
    per_type_projection: bool = True
    feature_transform: bool = False
    scale_features: bool = True
    hub_ids: bool = True
    edge_weights: bool = True
    label_inputs: bool = True

    @property
    def link_curvature(self) -> float | None:
        """The distance geometry scores links by distance too."""
        if self.geometry == "tangent":
            return None
        return 0.0 if self.variant == "euclid" else self.curvature


PRESETS = {
    "default": MSGATSettings(),
    "paper": MSGATSettings(
        draws=1,
        averaging=0.0,
        mix_baselines=False,
        table_inputs=False,
        link_loss="balanced",
        pair_features=False,
        hops=3,
        cap=64,
        feature_cap=0,
        dropout=0.0,
        feature_dropout=0.0,
        path_dropout=0.0,
        per_type_projection=False,
        feature_transform=True,
        scale_features=False,
        hub_ids=False,
        edge_weights=False,
        label_inputs=False,
    ),
}
ADJUSTMENTS: dict[str, dict[str, Any]] = {
    "many nodes": {"max_metapaths": 8, "predict_cap": 16},
    "some labels": {
        "patience": 3,
        "cap": 8,
        "predict_cap": 16,
        "learning_rate": 0.01,
        "weight_decay": 1.0,
        "feature_dropout": 0.5,
        "path_dropout": 0.2,
        "dropout": 0.3,
    },
    "many labels": {
        "batch_size": 1024,
        "most_steps": 1800,
        "patience": 2,
        "cap": 8,
        "predict_cap": 8,
        "learning_rate": 0.01,
        "weight_decay": 3.0,
        "hub_ids": False,
        "feature_dropout": 0.0,
        "path_dropout": 0.1,
        "dropout": 0.1,
    },
    "link": {
        "batch_size": 256,
        "draws": 1,
        "hops": 2,
        "max_metapaths": 6,
        "cap": 8,
        "predict_cap": 16,
        "width": 32,
        "learning_rate": 0.006,
        "patience": 3,
        "averaging": 0.98,
    },
    "regress": {
        "hops": 3,
        "max_metapaths": 8,
        "cap": 8,
        "width": 32,
        "learning_rate": 0.006,
        "weight_decay": 1.0,
        "feature_dropout": 0.1,
        "dropout": 0.1,
    },
}
