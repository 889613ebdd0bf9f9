"""Build a data set from data frames."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from hypergraphs_jax.data.dataset import Dataset
from hypergraphs_jax.data.described.graph_toml import build
from hypergraphs_jax.data.described.spec import check_spec

Entry: TypeAlias = Mapping[str, Any]


def from_tables(
    nodes: Mapping[str, Entry] | None = None,
    edges: Sequence[Entry] | Entry | None = None,
    task: Entry | None = None,
) -> Dataset:
    """The keys of a graph.toml as dicts and lists, with ``table=<data frame>`` in place of a file.

    A frame is from pandas, Polars or Arrow, or a dict of columns. ``edges`` is a list of entries,
    one entry, or entries by name. An end may be written ``(type, column)``.
    """
    if isinstance(edges, Mapping):
        by_name = all(isinstance(entry, Mapping) and "source" in entry for entry in edges.values())
        edges = [{"name": name, **entry} for name, entry in edges.items()] if by_name else [edges]
    return build(check_spec({"nodes": nodes, "edges": edges, "task": task}, "from_tables", Path()))
