"""MV-HGNN's settings and presets."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from hypergraphs_jax.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class MVHGNNSettings(Settings):
    """The default preset. docs/settings.md describes each field."""

    OF_MODULE: ClassVar = frozenset(
        {
            "consistency",
            "dropout",
            "input_dropout",
            "channel_dropout",
            "label_dropout",
            "view_dropout",
        }
    )
    OF_PROGRAM: ClassVar = Settings.OF_PROGRAM.union(
        {"width", "transformer", "layer_norm", "output_activation"}
    )
    OF_VIEWS: ClassVar = (
        "similarity",
        "diffusion",
        "view_types",
        "neighbours",
        "candidates",
        "restart",
        "heat_time",
        "tolerance",
    )

    members: int = setting(5, least=1)
    batch_size: int = setting(256, least=1)
    draws: int = setting(8, least=1)
    patience: int = setting(4, least=1)
    learning_rate: float = setting(0.006, above=0)
    weight_decay: float = setting(3.0, least=0)
    averaging: float = setting(0.9, least=0, below=1)
    hops: int = setting(4, least=0)
    max_metapaths: int = setting(24, least=1)
    prune_metapaths: bool = True
    rank: int = setting(128, least=0)
    storage: Literal["float32", "float16"] = "float32"
    label_inputs: bool = True
    similarity: bool = True
    diffusion: Literal["ppr", "heat", "none"] = "ppr"
    view_types: Literal["all", "target"] = "target"
    neighbours: int = setting(16, least=1)
    candidates: int = setting(8192, least=1)
    restart: float = setting(0.15, least=0.01, below=1)
    heat_time: float = setting(3.0, above=0, below=100)
    tolerance: float = setting(1e-3, least=0)
    width: int = setting(32, least=1)
    transformer: bool = False
    layer_norm: bool = False
    consistency: float = setting(0.0, least=0)
    dropout: float = setting(0.2, least=0, below=1)
    input_dropout: float = setting(0.6, least=0, below=1)
    channel_dropout: float = setting(0.5, least=0, below=1)
    label_dropout: float = setting(0.2, least=0, below=1)
    view_dropout: float = setting(0.0, least=0, below=1)
    output_activation: bool = False


PRESETS = {
    "default": MVHGNNSettings(),
    "paper": MVHGNNSettings(
        members=1,
        batch_size=1024,
        draws=1,
        check_every=2,
        patience=15,
        learning_rate=0.001,
        weight_decay=0.0,
        averaging=0.0,
        mix_baselines=False,
        table_inputs=False,
        link_loss="balanced",
        pair_features=False,
        dropout=0.5,
        hops=3,
        max_metapaths=128,
        prune_metapaths=False,
        rank=0,
        label_inputs=False,
        view_types="all",
        neighbours=60,
        tolerance=1e-5,
        width=64,
        consistency=0.001,
        transformer=True,
        layer_norm=True,
        view_dropout=0.5,
        input_dropout=0.0,
        channel_dropout=0.0,
        output_activation=True,
    ),
}
ADJUSTMENTS: dict[str, dict[str, Any]] = {
    "many nodes": {"max_metapaths": 14, "storage": "float16"},
    "some labels": {
        "members": 2,
        "batch_size": 512,
        "patience": 3,
        "learning_rate": 0.004,
        "averaging": 0.97,
        "input_dropout": 0.4,
        "channel_dropout": 0.3,
    },
    "many labels": {
        "members": 1,
        "batch_size": 1024,
        "most_steps": 6000,
        "patience": 2,
        "learning_rate": 0.002,
        "averaging": 0.99,
        "input_dropout": 0.2,
        "channel_dropout": 0.2,
    },
    "link": {
        "members": 1,
        "draws": 1,
        "hops": 2,
        "max_metapaths": 8,
        "rank": 64,
        "similarity": False,
        "diffusion": "none",
        "patience": 3,
        "averaging": 0.98,
    },
    "regress": {
        "hops": 3,
        "max_metapaths": 12,
        "rank": 32,
        "width": 64,
        "patience": 8,
        "weight_decay": 0.5,
        "input_dropout": 0.0,
        "dropout": 0.0,
    },
}
