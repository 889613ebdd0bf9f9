"""Build a data set from the tables that a graph.toml names."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hypergraphs_jax.data import cells
from hypergraphs_jax.data.dataset import Classes, Dataset
from hypergraphs_jax.data.encoders import encode, fit_encoder
from hypergraphs_jax.data.spec import EdgeSpec, NodeSpec, TaskSpec, read_spec
from hypergraphs_jax.data.tables import Table, flags, read_table
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.graph.typed import Graph, Nodes, Relation, edge_matrix

log = logging.getLogger(__name__)


class _Ids:
    """One type's ids: those of its own table, then any that other tables name."""

    def __init__(self, node_type: str, listed: pa.ChunkedArray | None = None) -> None:
        self._type = node_type
        self._listed = 0 if listed is None else len(listed)
        self.known = pa.array([], pa.string()) if listed is None else listed.combine_chunks()

    def rows(self, ids: pa.ChunkedArray, table: Table, column: str) -> np.ndarray:
        """The row of each id. New ids are added."""
        coded = pa.chunked_array([self.known, *ids.chunks]).dictionary_encode()
        before = len(self.known)
        self.known = coded.chunks[-1].dictionary if len(ids) else self.known
        rows = pa.chunked_array([chunk.indices for chunk in coded.chunks], pa.int32()).to_numpy()[
            before:
        ]
        if len(rows) and 0 < self._listed <= rows.min():
            raise InputError(
                f"{table.source.file}, column {column!r}: none of its ids (such as "
                f"{ids[0].as_py()!r}) is among the {self._type} nodes (such as "
                f"{self.known[0].as_py()!r}). Check that both columns hold the same kind of id."
            )
        if self._listed and len(self.known) > before:
            log.warning(
                "%s names %d %s ids that their table lacks (such as %r). They get no features.",
                *(table.source.file.name, len(self.known) - before, self._type),
                self.known[before].as_py(),
            )
        return rows


class _Edges(NamedTuple):
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None


def _weights(table: Table, column: str) -> np.ndarray:
    """Weights above zero. An empty one takes the median."""
    values = cells.numbers(table, column)
    if (wrong := (values < 1e-30) | (values > 1e30)).any():
        problem = f"{values[wrong.argmax()]:g} is no weight. Give one above zero, or drop the row."
        raise table.error(int(wrong.argmax()), column, problem)
    known = values[~np.isnan(values)]
    return np.nan_to_num(values, nan=np.median(known) if len(known) else 1)


def _read_edges(spec: EdgeSpec, ids: dict[str, _Ids]) -> Iterator[_Edges]:
    source, target = spec.ends
    table = read_table(
        spec.source, [*source.columns, *target.columns, *filter(None, [spec.weight])]
    )
    weights = _weights(table, spec.weight) if spec.weight else None
    for source_column, target_column in product(source.columns, target.columns):
        rows, targets = cells.items(table, target_column, spec.separator)
        sources = table.cells[source_column]
        if spec.separator or len(rows) < len(sources) or sources.null_count:
            whole = flags(sources.is_valid())[rows]
            rows, targets, sources = rows[whole], targets.filter(whole), sources.take(rows[whole])
        yield _Edges(
            ids[source.type].rows(sources, table, source_column),
            ids[target.type].rows(targets, table, target_column),
            None if weights is None else weights[rows],
        )


def _relation(spec: EdgeSpec, parts: list[_Edges], ids: dict[str, _Ids]) -> Relation:
    """Identical rows merge. Rows that join one pair with different weights add up."""
    source, target = (end.type for end in spec.ends)
    shape = len(ids[source].known), len(ids[target].known)
    ends = [np.concatenate([part[side] for part in parts]) for side in (0, 1)]
    if not len(ends[0]):
        raise InputError(
            f"{spec.source.file}: no row has both ends of the relation {spec.name!r}. "
            "Check its columns, or remove it from the graph.toml."
        )
    if all(part.weights is None for part in parts):
        return Relation(source, target, edge_matrix(ends[0], ends[1], shape))
    weights = [np.ones(len(p.sources)) if p.weights is None else p.weights for p in parts]
    rows = pa.table([*ends, np.concatenate(weights)], ["source", "target", "weight"])
    sources, targets, strengths = rows.group_by(rows.column_names, use_threads=False).aggregate([])
    return Relation(source, target, edge_matrix(sources, targets, shape, strengths))


def _read_nodes(spec: NodeSpec) -> Table:
    wanted = [spec.id, *filter(None, [spec.name]), *(column for _, column in spec.features)]
    return cells.one_row_per_id(read_table(spec.source, wanted), spec.id)


def _extended(column: Any, size: int) -> pa.ChunkedArray:
    """The column with empty cells for the nodes that its table lacks."""
    column = pa.chunked_array([column]) if isinstance(column, np.ndarray) else column
    return pa.chunked_array([*column.chunks, pa.nulls(size - len(column), column.type)])


def _feature_columns(spec: NodeSpec, table: Table, size: int) -> pa.Table:
    columns = [
        _extended(cells.numbers(table, name) if kind == "numeric" else table.cells[name], size)
        for kind, name in spec.features
    ]
    return pa.table(columns, [name for _, name in spec.features])


def _refuse_respellings(
    table: Table, column: str, rows: np.ndarray, labels: pa.ChunkedArray
) -> None:
    """Two spellings of one class would silently train and score as two classes."""
    seen: dict[str, str] = {}
    for label in labels.unique().to_pylist():
        plain = " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split())
        if seen.setdefault(plain, label) != label:
            raise table.error(
                rows[pc.index(labels, label).as_py()],
                column,
                f"{label!r} looks like another spelling of {seen[plain]!r}. Write them alike, or "
                "give clearly different names if they are two classes.",
            )


def _read_task(spec: TaskSpec, ids: _Ids) -> Classes:
    table = read_table(spec.source, [spec.id, spec.label, *filter(None, [spec.split])])
    table = cells.one_row_per_id(table, spec.id)
    nodes = ids.rows(table.cells[spec.id], table, spec.id)
    rows, labels = cells.items(table, spec.label, spec.separator)
    if spec.separator and (joined := flags(pc.match_substring(labels, "|"))).any():
        problem = "a label holds '|', which joins several labels in predictions. Rename it."
        raise table.error(rows[joined.argmax()], spec.label, problem)
    _refuse_respellings(table, spec.label, rows, labels)
    split = None
    if spec.split:
        split = np.zeros(len(ids.known), np.int8)
        split[nodes] = cells.splits(table, spec.split)
        if unused := np.count_nonzero(split[np.unique(nodes[rows])] == 0):
            log.warning("%d labelled rows name no split, and are not used.", unused)
    size, names = len(ids.known), labels.to_pylist()
    return Classes.of(
        spec.node, size, nodes[rows], names, multilabel=bool(spec.separator), split=split
    )


def read_graph_toml(path: Path) -> Dataset:
    """Read the tables, number each type's ids and fit the feature encoders."""
    spec = read_spec(path)
    tables = {name: _read_nodes(node) for name, node in spec.nodes.items()}
    ids = {name: _Ids(name, tables[name].cells[node.id]) for name, node in spec.nodes.items()}
    edges: dict[str, list[_Edges]] = defaultdict(list)
    for edge in spec.edges:
        ids |= {end.type: _Ids(end.type) for end in edge.ends if end.type not in ids}
        edges[edge.name] += _read_edges(edge, ids)
    task = _read_task(spec.task, ids[spec.task.node]) if spec.task else None

    nodes, columns, encoders = {}, {}, {}
    for name, found in ids.items():
        features = names = None
        if node := spec.nodes.get(name):
            columns[name] = _feature_columns(node, tables[name], len(found.known))
            pairs = zip(node.features, columns[name].columns, strict=True)
            encoders[name] = [fit_encoder(*feature, column) for feature, column in pairs]
            features = encode(encoders[name], columns[name])
            if node.name:
                names = _extended(tables[name].cells[node.name], len(found.known)).to_pylist()
        nodes[name] = Nodes.of(found.known.to_pylist(), features, names)
    by_name = {edge.name: edge for edge in spec.edges}
    relations = {name: _relation(edge, edges[name], ids) for name, edge in by_name.items()}
    return Dataset(Graph(nodes, relations), task, columns, encoders)
