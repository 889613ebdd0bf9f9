"""The evidence behind one prediction, in the user's ids and names."""

import logging
import numbers
from dataclasses import replace
from typing import Any

import numpy as np

from hypergraphs_jax.analysis.explain.links import LinkScore, Scorer
from hypergraphs_jax.analysis.explain.nodes import node_prediction
from hypergraphs_jax.analysis.explain.prediction import COLUMN, Prediction
from hypergraphs_jax.data.dataset import Links
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.graph.hiding import Hiding
from hypergraphs_jax.graph.typed import Graph, edge_matrix
from hypergraphs_jax.models.contract import Piece
from hypergraphs_jax.run.trained import NewData, Run
from hypergraphs_jax.tasks.links.pairs import linked

log = logging.getLogger(__name__)


def _rows(graph: Graph, node_type: str, node: str) -> tuple[int, int]:
    """A node's row in the user's order, and in `Nodes.order`."""
    [row] = graph.rows_of(node_type, [node])
    return int(row), int(np.argmax(graph.nodes[node_type].order == row))


def _link_score(run: Run, relation: str, node: str, target: str | None) -> Prediction:
    graph = run.data.graph
    ends = graph.relations[relation]
    row, source = _rows(graph, ends.source, node)
    if target is None:
        best = run.recommend(top=1, ids=[node])["target"].to_pylist()
        if not best:
            raise InputError(f"{node!r} is linked to every {ends.target}. Name one as the target.")
        target = best[0]
    column, other = _rows(graph, ends.target, target)
    if (ends.source, row) == (ends.target, column):
        raise InputError(f"No link from {node!r} to itself is predicted. Name another target.")
    if linked(graph, relation)[row, column]:
        log.info("This link is in the data. It is explained as if it were not.")
        pair = edge_matrix([row], [column], ends.adjacency.shape)
        graph = Hiding(graph, relation).hide(graph, pair)
        run = run.on(replace(run.data, graph=graph, task=Links(relation)))
    return LinkScore(Scorer(run), source, other)


def prediction_of(run: Run, node: str, target: str | None = None) -> Prediction:
    """A node's prediction, or that of its link to ``target``, ready to have evidence removed."""
    stated = run.data.task
    if isinstance(stated, Links):
        return _link_score(run, stated.relation, node, target)
    assert stated is not None
    if target is not None:
        raise InputError("This run predicts labels, so there is no link. Leave out the target.")
    return node_prediction(run, _rows(run.data.graph, stated.node_type, node)[1])


def _path(found: Prediction, piece: Piece, effect: float) -> dict[str, Any]:
    assert piece.node is not None
    source = found.sources[piece.source]
    walk = zip(source.types, found.weighed[piece.source].walk(piece.node), strict=True)
    return {
        "name": source.name,
        "view": source.view,
        "effect": effect,
        "weight": float(found.shares[piece.source][piece.node]),
        "nodes": [found.node(*at) | {"label": found.label(*at)} for at in walk],
    }


def explain(
    run: Run, node: str, *, target: str | None = None, top: int = 5, data: NewData | None = None
) -> dict[str, Any]:
    """The ``views``, ``evidence``, ``columns``, ``paths`` and ``neighbours`` behind a prediction.

    Each has the ``effect`` by which the prediction's ``value`` falls without it. In a link run,
    the prediction is the link to ``target`` or else the best recommendation.
    """
    if not isinstance(top, numbers.Integral) or top < 1:
        raise InputError(f"top cannot be {top!r}. Give a whole number above zero.")
    found = prediction_of(run.on(data), node, target)
    views: dict[str, list[Piece]] = {}
    for index, source in enumerate(found.sources):
        if source.view != COLUMN:  # columns are another cut through the same evidence
            views.setdefault(source.view, []).append(Piece(index))
    paths = found.strongest_paths(top)
    *of_views, together = found.effects([*views.values(), paths]).tolist()
    sources = [*zip(found.sources, found.source_effects.tolist(), found.weighed, strict=True)]

    def ranked(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return sorted(records, key=lambda record: -float(found.strength(record["effect"])))

    return found.summary() | {
        "value": float(found.values([frozenset()])[0]),
        "views": ranked([{"view": v, "effect": e} for v, e in zip(views, of_views, strict=True)]),
        "evidence": ranked(
            [
                {"name": source.name, "view": source.view, "effect": e, "weight": each.attention}
                for source, e, each in sources
                if source.view != COLUMN
            ]
        ),
        "columns": ranked(
            [{"name": s.name, "effect": e} for s, e, _ in sources if s.view == COLUMN]
        ),
        "paths": [_path(found, *each) for each in paths.items()],
        "paths_effect": together,
        "neighbours": [_path(found, *each) for each in found.strongest_neighbours(top).items()],
    }
