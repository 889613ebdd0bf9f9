"""MV-HGNN: a metapath view, a similarity view and a diffusion view, fused."""

from hypergraphs_jax.models.contract import Model
from hypergraphs_jax.models.mvhgnn.evidence import ChannelEvidence
from hypergraphs_jax.models.mvhgnn.inputs import ChannelBatch, MVHGNNInputs
from hypergraphs_jax.models.mvhgnn.memory import memory
from hypergraphs_jax.models.mvhgnn.module import MVHGNN, output_layer
from hypergraphs_jax.models.mvhgnn.settings import ADJUSTMENTS, PRESETS, MVHGNNSettings

__all__ = ["MVHGNN", "PRESETS", "ChannelBatch", "MVHGNNInputs", "MVHGNNSettings"]

MODEL = Model(PRESETS, ADJUSTMENTS, memory, MVHGNNInputs, MVHGNN, ChannelEvidence, output_layer)
