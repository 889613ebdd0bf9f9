"""What a data set holds, and what training on it would take."""

from itertools import chain
from typing import Any

import numpy as np

from hypergraphs_jax.data.dataset import (
    Dataset,
    Links,
    Stated,
    Values,
    split_sizes,
)
from hypergraphs_jax.graph.instances import count_instances
from hypergraphs_jax.graph.metapaths import Metapath
from hypergraphs_jax.graph.typed import Graph
from hypergraphs_jax.run.cost import memory, towers_metapaths
from hypergraphs_jax.run.preparation import with_split
from hypergraphs_jax.settings import Settings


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


def _stated(task: Stated) -> dict[str, Any]:
    if isinstance(task, Links):
        return {"description": f"the links of {task.relation}", "relation": task.relation}
    if isinstance(task, Values):
        known = task.values[task.labelled]
        span = f", from {known.min():g} to {known.max():g}" if len(known) else ""
        return {"description": f"a number per {task.node_type}{span}", "node_type": task.node_type}
    sizes = task.labels.sum(axis=0).astype(int)
    count = "several labels" if task.multilabel else "one label"
    return {
        "description": f"{count} per {task.node_type}",
        "node_type": task.node_type,
        "multilabel": task.multilabel,
        "classes": {task.classes[i]: int(sizes[i]) for i in np.argsort(-sizes, kind="stable")},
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
    data = with_split(data, settings.split_seed)
    task = data.task
    assert task is not None
    paths = towers_metapaths(data, settings)
    return summary | {
        "task": {"kind": task.kind, **_stated(task), "split": split_sizes(task)},
        "metapaths": [_metapath(graph, path) for path in dict.fromkeys(chain(*paths))],
        "memory_gb": round(memory(data, model, settings, paths).total() / 1e9, 2),
    }
