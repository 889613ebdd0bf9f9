"""What a data set holds, and what training on it would take."""

from typing import Any

import numpy as np

from hypergraphs_jax.data.dataset import SPLIT_NAMES, TRAIN, Dataset
from hypergraphs_jax.graph.instances import count_instances
from hypergraphs_jax.graph.metapaths import Metapath
from hypergraphs_jax.graph.typed import Graph
from hypergraphs_jax.models import model_named
from hypergraphs_jax.models.contract import Visible, metapaths_for
from hypergraphs_jax.run.fitting import with_split
from hypergraphs_jax.settings import Settings

_RUNTIME_BYTES = 0.6e9  # Python, JAX and the compiler


def _node_type(graph: Graph, name: str) -> dict[str, Any]:
    nodes, degrees = graph.nodes[name], graph.degrees(name)
    return {
        "type": name,
        "nodes": len(nodes),
        "features": 0 if nodes.features is None else nodes.features.shape[1],
        "isolated": int(np.sum(degrees == 0)),
        "median_degree": int(np.median(degrees)) if len(nodes) else 0,
        "max_degree": int(degrees.max(initial=0)),
        "hub": nodes.ids[np.lexsort((nodes.keys, degrees))[-1]] if len(nodes) else "",
    }


def _metapath(graph: Graph, path: Metapath) -> dict[str, Any]:
    counts = count_instances(graph, path)
    return {
        "metapath": path.name,
        "instances": int(counts.sum()),
        "median_per_node": int(np.median(counts)),
        "max_per_node": int(counts.max()),
        "nodes_with_any": int(np.count_nonzero(counts)),
    }


def summarise(data: Dataset, model: str, settings: Settings) -> dict[str, Any]:
    """Counts, degrees, hubs, labels, the model's metapaths and an estimate of peak memory."""
    graph = data.graph
    summary: dict[str, Any] = {
        "node_types": [_node_type(graph, name) for name in graph.nodes],
        "relations": [
            {
                "relation": name,
                "source": r.source,
                "target": r.target,
                "edges": int(r.adjacency.nnz),
            }
            for name, r in graph.relations.items()
        ],
        "task": None,
        "metapaths": [],
        "memory_gb": None,
    }
    if data.task is None:
        return summary
    task = with_split(data, settings.split_seed).task
    assert task is not None and task.split is not None
    parts, visible = model_named(model), Visible(graph, {task.node_type: task.labels})
    paths = metapaths_for(graph, task.node_type, settings)
    sizes = task.labels.sum(axis=0).astype(int)
    needed = parts.memory(visible, paths, np.flatnonzero(task.split == TRAIN), settings)
    return summary | {
        "task": {
            "node_type": task.node_type,
            "multilabel": task.multilabel,
            "classes": {task.classes[i]: int(sizes[i]) for i in np.argsort(-sizes, kind="stable")},
            "split": {n: int(np.sum(task.split == i)) for i, n in enumerate(SPLIT_NAMES) if n},
        },
        "metapaths": [_metapath(graph, path) for path in paths],
        "memory_gb": round((_RUNTIME_BYTES + 4 * graph.nbytes + needed) / 1e9, 2),
    }
