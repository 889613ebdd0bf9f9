"""Bring new data into the form of a run's training data. Nothing is fitted again."""

import logging
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hypergraphs_jax.data.dataset import Classes, Dataset, NodeTask, Values
from hypergraphs_jax.data.described.new_tables import read_new
from hypergraphs_jax.data.described.reader import LEARNED, column_key
from hypergraphs_jax.data.described.spec import EDGE_KINDS
from hypergraphs_jax.data.differences import note_empty, note_lacking, note_unseen
from hypergraphs_jax.data.encoders import encode, unknown_terms
from hypergraphs_jax.data.matching import matched
from hypergraphs_jax.data.tables import cells
from hypergraphs_jax.data.tables.reading import Table
from hypergraphs_jax.data.tables.source import Source, folded
from hypergraphs_jax.data.tables.spelling import respelled
from hypergraphs_jax.data.tables.times import DATES
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.graph.matrices import Matrix
from hypergraphs_jax.graph.typed import Graph

log = logging.getLogger(__name__)


def _check_schema(new: Graph, old: Graph) -> None:
    for what, had, has in (
        ("node type", old.nodes, new.nodes),
        ("relation", old.relations, new.relations),
    ):
        if lacking := [name for name in had if name not in has]:
            raise InputError(
                f"The new data has no {what} {lacking[0]!r}, which the run was trained with. "
                f"Add it under that name. It has: {', '.join(has) or 'none'}."
            )
        if extra := [name for name in has if name not in had]:
            log.warning(
                "The run knows no %s %s, so it is left out.", what, ", ".join(map(repr, extra))
            )
    for name, relation in old.relations.items():
        found = new.relations[name]
        if (found.source, found.target) != (relation.source, relation.target):
            raise InputError(
                f"The relation {name!r} runs from {found.source!r} to {found.target!r} in the new "
                f"data. Make it run from {relation.source!r} to {relation.target!r}."
            )
        for kind in EDGE_KINDS:
            before, now = ({*(each.rows or {}).get(kind, ())} for each in (relation, found))
            if lacking := sorted(before - now):
                raise InputError(
                    f"The new data has no {kind} column {lacking[0]!r} for the relation {name!r}, "
                    f"which the run was trained with. List it under `{kind}` in its [[edges]]."
                )


def _column(new: Dataset, old: Dataset, node_type: str, encoder: dict[str, Any]) -> pa.ChunkedArray:
    """The new values for one of the old encoders."""
    kind, name = encoder["kind"], encoder["column"]
    found = [
        (other["column"] != name, i)
        for i, other in enumerate(new.encoders.get(node_type, []))
        if (other["kind"], folded(other["column"])) == (kind, folded(name))
    ]
    if not found:
        raise InputError(
            f"The new data has no {kind} column {name!r} for {node_type!r}, which the run was "
            f"trained with. List it under `{kind}` in [nodes.{node_type}]."
        )
    column = new.columns[node_type][min(found)[1]]
    if kind == "categorical":
        known = pa.array(encoder["terms"], pa.string())
        return pa.chunked_array([respelled(column.combine_chunks(), known)])
    if kind == "text":
        return column
    key = column_key(f"nodes {node_type}", name)
    now, usual = (data.description.get(LEARNED, {}).get(key) for data in (new, old))
    if None not in (now, usual) and (now in DATES) != (usual in DATES):
        raise InputError(
            f"The column {name!r} of {node_type!r} held {'dates' if usual in DATES else 'numbers'} "
            "in training, and does not in the new data. Write it as it was."
        )
    table = Table(Source(Path("new data")), {name: column}, np.arange(len(column)))
    return pa.chunked_array([cells.numbers(table, name, usual or ".").values])


def _same_encoders(a: list[dict[str, Any]], b: list[dict[str, Any]]) -> bool:
    pairs = zip(a, b, strict=False)
    return len(a) == len(b) and all(np.array_equal(x[k], y.get(k, [])) for x, y in pairs for k in x)


def _given_features(new: Dataset, old: Dataset, node_type: str) -> Matrix | None:
    """Features that came as arrays, checked."""
    features, trained = (data.graph.nodes[node_type].features for data in (new, old))
    if trained is None:
        return None
    mine, theirs = (data.encoders.get(node_type) for data in (new, old))
    if mine and theirs and not _same_encoders(mine, theirs):
        raise InputError(
            f"The features of {node_type!r} in the new data were encoded for another run. "
            "Give the tables that they came from."
        )
    if (width := 0 if features is None else features.shape[1]) != trained.shape[1]:
        raise InputError(
            f"{node_type!r} has {width} features in the new data. Give the {trained.shape[1]} "
            "that it had in training."
        )
    return features


def _labels(new: Dataset, old: Dataset) -> NodeTask | None:
    task, trained = new.task, old.task
    if isinstance(task, Classes) and isinstance(trained, Classes):
        if task.multilabel and not trained.multilabel:
            return None
        names = respelled(*(pa.array(each.classes, pa.string()) for each in (task, trained)))
        task = replace(task, classes=tuple(names.to_pylist()), multilabel=trained.multilabel)
    elif not (isinstance(task, Values) and isinstance(trained, Values)):
        return None
    usable = task.node_type == trained.node_type and task.labelled.any()
    return replace(task, split=None) if usable else None


def conform(
    new: Dataset | str | os.PathLike[str] | Any, old: Dataset
) -> tuple[Dataset, dict[str, dict[str, int]]]:
    """New data with the node types, relations and encoders of ``old``, and what was unseen.

    ``new`` is a data set, anything that `load` reads, a folder with tables of the old names, or,
    if the old graph came from one table, a file or a data frame. Its labels are kept if they fit
    the old task, with their own class names and no split. The counts are of ``nodes`` by type,
    ``edges`` by relation and ``categories`` by ``type.column`` or ``relation.column``.
    """
    new = new if isinstance(new, Dataset) else read_new(new, old)
    _check_schema(new.graph, old.graph)
    nodes = {}
    categories: dict[str, int] = {}
    for name in old.graph.nodes:
        encoders = old.encoders.get(name)
        if encoders and (name in new.columns or new.graph.nodes[name].features is None):
            columns = [_column(new, old, name, encoder) for encoder in encoders]
            note_empty(old, name, columns)
            features = encode(encoders, pa.table(columns, [e["column"] for e in encoders]))
            for encoder, column in zip(encoders, columns, strict=True):
                if "terms" in encoder:
                    key = f"{name}.{encoder['column']}"
                    categories[key] = categories.get(key, 0) + unknown_terms(encoder, column)
        else:
            features = _given_features(new, old, name)
        nodes[name] = replace(new.graph.nodes[name], features=features)
    graph = matched(Graph(nodes, {n: new.graph.relations[n] for n in old.graph.relations}), old)
    for name, relation in old.graph.relations.items():
        now: Any = graph.relations[name].rows
        for heading, (terms, _) in (relation.rows or {}).get("categorical", {}).items():
            categories[f"{name}.{heading}"] = len({*now["categorical"][heading][0]} - {*terms})
    unseen = note_unseen(graph, old.graph, categories)
    note_lacking(graph, old)
    task, files = _labels(new, old), [*old.files, *new.files]
    return Dataset(graph, task, {}, old.encoders, old.description, files, old.signatures), unseen
