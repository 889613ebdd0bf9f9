"""MSGAT: attention over metapath instances, in one learned hyperbolic space per metapath."""

from hypergraphs_jax.models.contract import Model
from hypergraphs_jax.models.msgat.evidence import InstanceEvidence
from hypergraphs_jax.models.msgat.inputs import InstanceBatch, MSGATInputs
from hypergraphs_jax.models.msgat.memory import memory
from hypergraphs_jax.models.msgat.module import MSGAT, attend
from hypergraphs_jax.models.msgat.settings import ADJUSTMENTS, PRESETS, MSGATSettings

__all__ = [
    "MSGAT",
    "PRESETS",
    "InstanceBatch",
    "MSGATInputs",
    "MSGATSettings",
    "attend",
]

MODEL = Model(PRESETS, ADJUSTMENTS, memory, MSGATInputs, MSGAT, InstanceEvidence)
