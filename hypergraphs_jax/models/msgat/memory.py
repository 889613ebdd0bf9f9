"""The memory that MSGAT takes."""

import math

import numpy as np

from hypergraphs_jax.graph.instances import count_instances
from hypergraphs_jax.graph.metapaths import Metapath
from hypergraphs_jax.models.contract import RESIDENT_BYTES, Visible
from hypergraphs_jax.models.msgat.features import MOST_IDS_PER_TYPE
from hypergraphs_jax.models.msgat.inputs import BLOCK
from hypergraphs_jax.models.msgat.settings import MSGATSettings

_COMPILER_BYTES = 0.25e9


def memory(
    visible: Visible, paths: list[Metapath], rows: np.ndarray, settings: MSGATSettings
) -> dict[str, float]:
    """Bytes for the samplers, the stored batches, one step's arrays and the weights."""
    graph = visible.graph
    per_epoch = max(math.ceil(len(rows) / settings.batch_size), 1)
    counts = np.array([count_instances(graph, path)[rows] for path in paths])
    nodes = [graph.nodes[t] for t in {t for path in paths for t in path.types}]
    features = [each.features for each in nodes if each.features is not None]
    per_node = sum(m.nbytes if isinstance(m, np.ndarray) else 16 * m.nnz for m in features)
    per_node /= max(sum(map(len, nodes)), 1)
    hops = max(len(path.steps) for path in paths)

    def slots(cap: int) -> float:
        return BLOCK * np.ceil(np.minimum(counts, cap) / BLOCK).sum() / per_epoch

    def batch_bytes(cap: int) -> float:
        return slots(cap) * 12 * (hops + 1) + per_node * min(graph.size, slots(cap) * hops / 2)

    steps = batch_bytes(settings.cap) * per_epoch * math.ceil(settings.draws / per_epoch)
    columns = sum(
        min(len(each), MOST_IDS_PER_TYPE) if each.features is None else each.features.shape[1]
        for each in nodes
    )
    squares = settings.feature_transform * sum(width**2 for width in {m.shape[1] for m in features})
    edges = sum(graph.adjacency(step).nnz for path in paths for step in path.steps)
    return {
        "": _COMPILER_BYTES,
        "max_metapaths or hops": 16.0 * edges,
        "cap or draws": RESIDENT_BYTES if steps > RESIDENT_BYTES else 3 * steps,
        "predict_cap or batch_size": 4 * batch_bytes(settings.predict_cap),
        "width, heads or batch_size": 4.0
        * (9 + settings.members)
        * (columns * settings.width + squares)
        + 40.0 * settings.heads * settings.width**2
        + settings.width * max(20 * slots(settings.cap), 6 * slots(settings.predict_cap)),
    }
