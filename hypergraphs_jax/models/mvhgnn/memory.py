"""The memory that MV-HGNN takes."""

import numpy as np

from hypergraphs_jax.graph.label_spreading import WIDEST_CODE
from hypergraphs_jax.graph.metapaths import Metapath
from hypergraphs_jax.models.contract import RESIDENT_BYTES, Visible
from hypergraphs_jax.models.mvhgnn.features import encoded_width
from hypergraphs_jax.models.mvhgnn.settings import MVHGNNSettings


def memory(
    visible: Visible, paths: list[Metapath], rows: np.ndarray, settings: MVHGNNSettings
) -> dict[str, float]:
    """Bytes for the channels and the products that make them, the views, and the networks."""
    graph, target = visible.graph, paths[0].start
    widths = {t: encoded_width(graph, t, target, settings.rank) for t in graph.nodes}
    viewed = list(graph.nodes) if settings.view_types == "all" else [target]
    ends = [path.end for path in paths] + 2 * viewed
    features = (
        len(ends) * max(widths[t] for t in ends) if settings.rank else sum(widths[t] for t in ends)
    )
    code = min(sum(labels.shape[1] for labels in visible.labels.values()), WIDEST_CODE)
    labels = code * settings.label_inputs * (1 + sum(path.end == target for path in paths))
    size, stored = len(graph.nodes[target]), np.dtype(settings.storage).itemsize
    batch = min(len(rows), settings.batch_size)
    steps = stored * (features + labels) * max(len(rows), batch * settings.draws)
    width = max(settings.width, min(2 * code, WIDEST_CODE))
    weights = width * (features + labels + len(ends) * width * (1 + 4 * settings.transformer))
    return {
        "rank or max_metapaths": stored * size * features
        + 4.0 * sum(len(graph.nodes[t]) * (widths[t] + widths[target]) for t in set(ends))
        + min(3 * steps, RESIDENT_BYTES if steps > RESIDENT_BYTES else np.inf),
        "members or max_metapaths": float(stored * size * labels * settings.members),
        "neighbours": 40.0 * size * len(viewed) * min(settings.neighbours, graph.size),
        "width or batch_size": 4.0 * weights * (8 + settings.members)
        + 8.0 * batch * (features + labels + 4 * len(ends) * width),
    }
