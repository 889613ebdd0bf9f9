"""Build a data set from the tables that a graph.toml names."""

import logging
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hypergraphs_jax import machine
from hypergraphs_jax.data.dataset import Dataset, Links, NodeTask
from hypergraphs_jax.data.described.edges import Edges, read_edges
from hypergraphs_jax.data.described.ids import Ids
from hypergraphs_jax.data.described.labels import read_labels
from hypergraphs_jax.data.described.link_splits import split_links
from hypergraphs_jax.data.described.reader import LEARNED, Reader, column_key
from hypergraphs_jax.data.described.spec import GraphSpec, LabelSpec, LinkSpec, read_spec
from hypergraphs_jax.data.encoders import encoded, fit_encoder, side_by_side
from hypergraphs_jax.data.tables import cells
from hypergraphs_jax.data.tables.reading import Table
from hypergraphs_jax.data.tables.source import signature
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.graph.matrices import Matrix
from hypergraphs_jax.graph.typed import Graph, Nodes, Relation

log = logging.getLogger(__name__)

_MOST_THREADS = 8  # each holds several copies of one column in double precision


def _extended(column: Any, size: int) -> pa.ChunkedArray:
    """The column with empty cells for the nodes that its table lacks."""
    column = pa.chunked_array([column]) if isinstance(column, np.ndarray) else column
    return pa.chunked_array([*column.chunks, pa.nulls(size - len(column), column.type)])


def _features(
    reader: Reader, name: str, table: Table
) -> tuple[Matrix | None, list[dict[str, Any]], pa.Table]:
    """A type's features, their encoders, and the columns as `Dataset.columns` keeps them.

    There, stored numbers stay as they are, and so does text that a run that knows decimal commas
    might read otherwise.
    """
    spec, owner, size = reader.spec.nodes[name], f"nodes {name}", len(reader.ids[name])

    def read(feature: tuple[str, str]) -> tuple[Matrix, dict[str, Any], pa.ChunkedArray]:
        kind, column = feature
        values = given = table.cells[column]
        if kind == "numeric":
            order = spec.date_order
            values = reader.values(cells.numbers_or_dates, table, owner, column, date_order=order)
        values = _extended(values, size)
        encoder = fit_encoder(kind, column, values)
        assumed = reader.learned.get(column_key(owner, column)) == "." and not spec.source.decimal
        as_given = assumed or not pa.types.is_string(given.type)
        return encoded(encoder, values), encoder, _extended(given, size) if as_given else values

    with ThreadPoolExecutor(min(machine.cores(), _MOST_THREADS)) as pool:
        done = list(pool.map(read, spec.features))
    kept = pa.table([column for *_, column in done], [title for _, title in spec.features])
    return side_by_side([block for block, *_ in done]), [encoder for _, encoder, _ in done], kept


def _relation(reader: Reader, name: str, edges: Edges) -> Relation:
    if not len(edges.columns["source"]) and not reader.is_new:
        problem = f"{edges.entries[0].source.file}: no row has both ends of the relation {name!r}."
        if reader.spec.task:  # with no task, this may be a few nodes to predict for
            raise InputError(f"{problem} Check its columns, or remove it from the graph.toml.")
        log.warning(problem)
    gap, key = None, f"median weight of {name}"
    if "weight" in edges.columns:
        gap = reader.learned[key] = reader.usual.get(key) or edges.median_weight()
    source, target = edges.types
    shape = len(reader.ids[source]), len(reader.ids[target])
    adjacency = edges.adjacency(shape, gap)
    if not isinstance(reader.spec.task, LinkSpec):
        return Relation(source, target, adjacency, edges.rows(adjacency.nnz))
    if any(entry.features for entry in edges.entries):
        log.warning("A link task does not read the numeric and categorical columns of %r.", name)
    return Relation(source, target, adjacency)


def build(spec: GraphSpec, usual: Mapping[str, Any] | None = None) -> Dataset:
    """Read the tables, number each type's ids and fit the feature encoders.

    For new data, ``usual`` is what `Reader` learned from the training data.
    """
    reader = Reader(spec, usual)
    tables = {name: cells.one_row_per_id(reader.table(n), n.id) for name, n in spec.nodes.items()}
    for name in [*spec.nodes, *(end.type for edge in spec.edges for end in edge.ends)]:
        listed = tables[name].cells[spec.nodes[name].id] if name in tables else None
        reader.ids[name] = Ids(name, listed, reader.is_new)
    edges = {name: read_edges(reader, name) for name in dict.fromkeys(e.name for e in spec.edges)}
    task: NodeTask | Links | None = None
    if isinstance(spec.task, LabelSpec):
        task = read_labels(reader, spec.task)
    relations = {name: _relation(reader, name, rows) for name, rows in edges.items()}

    nodes, columns, encoders = {}, {}, {}
    for name, ids in reader.ids.items():
        features = names = None
        if node := spec.nodes.get(name):
            features, encoders[name], columns[name] = _features(reader, name, tables[name])
            if node.name:
                names = _extended(tables[name].cells[node.name], len(ids)).to_numpy()
        nodes[name] = Nodes(ids.known.to_numpy(zero_copy_only=False), features, names)
    graph = Graph(nodes, relations)
    if isinstance(spec.task, LinkSpec):
        task = split_links(spec.task, edges, graph)
    description = spec.description | {LEARNED: dict(sorted(reader.learned.items()))}
    signatures = sorted(map(signature, files := reader.files))
    return Dataset(graph, task, columns, encoders, description, files, signatures)


def read_graph_toml(path: Path) -> Dataset:
    """The data set that a graph.toml describes."""
    data = build(read_spec(path))
    return replace(data, files=[path.absolute(), *data.files])
