"""The held-out results in detail, for each kind of task. Each has a template of its kind's name."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
import scipy.sparse as sp
from scipy.stats import binned_statistic

from hypergraphs_jax.analysis.report import figures
from hypergraphs_jax.analysis.report.words import ranges
from hypergraphs_jax.data.dataset import TEST, TRAIN, Classes, Links, Values
from hypergraphs_jax.graph.matrices import entries_where, one_hot
from hypergraphs_jax.graph.typed import Nodes
from hypergraphs_jax.run.trained import Run
from hypergraphs_jax.tasks.classes.task import Classification
from hypergraphs_jax.tasks.contract import Stage
from hypergraphs_jax.tasks.links.ranking import best_targets
from hypergraphs_jax.tasks.links.task import LinkPrediction
from hypergraphs_jax.tasks.metrics import errors
from hypergraphs_jax.tasks.numbers.task import Regression

_EXAMPLES = 8
_FEW = 20  # classes, which a table alone shows well
_MOST_DOTS = 5000
_MOST_SOURCES = 1000
_LONGEST_LIST, _LIST = 100, 20


def _node(nodes: Nodes, row: int) -> dict[str, Any]:
    """The node at this place in `Nodes.order`."""
    row = nodes.order[row]
    return {"id": nodes.ids[row], "name": None if nodes.names is None else nodes.names[row]}


def calibration(chances: np.ndarray, right: np.ndarray) -> dict[str, Any]:
    """The reliability diagram and the expected calibration error, over ten equal ranges."""
    sums = binned_statistic(chances.clip(0, 1), [chances, right, right | True], "sum", 10, (0, 1))
    expected, hits, counts = sums.statistic[:, sums.statistic[2] > 0]
    return {
        "calibration": figures.rates(expected / counts, hits, counts, probability=True),
        "calibration_error": np.abs(expected - hits).sum() / counts.sum(),
    }


def _rare_class(
    task: Classification, truth: np.ndarray, chances: np.ndarray, chosen: sp.csr_array
) -> dict[str, Any] | None:
    """With two classes, the rarer one's precision-recall curve and the place of the predictions."""
    if (rare := task.rare_class) is None or not truth[:, rare].any():
        return None
    order = np.argsort(-chances[:, rare], kind="stable")
    hits, flagged = truth[order, rare].cumsum(), int(chosen[:, [rare]].sum())
    ends = np.flatnonzero(np.diff(chances[order, rare], append=-1))  # ties stand or fall together
    curve = np.c_[hits / hits[-1], hits / np.arange(1, len(hits) + 1)]
    point = curve[flagged - 1] if flagged else None
    return {"name": task.classes[rare], "curve": figures.precision_recall(curve[ends], point)}


def _classes(run: Run, stated: Classes, part: int) -> dict[str, Any]:
    ensemble, names = run.ensemble(), np.array(stated.classes, object)
    task = cast(Classification, ensemble.task)
    rows, known = task.rows[part], task.state["known"]
    chances = task.estimates(ensemble, run.decision, rows)
    truth = stated.labels[rows]
    chosen = task.chosen(chances, run.decision["rule"]) @ one_hot(known, len(names))
    hits = truth * chosen
    missed, wrong = truth - hits, chosen - hits
    confused = (missed.T @ wrong).tocsr()
    rivals, times = confused.argmax(axis=1), confused.max(axis=1).toarray()
    true, said, right = (matrix.sum(axis=0, dtype=float) for matrix in (truth, chosen, hits))
    seen = np.flatnonzero(true + said)
    f1 = 2 * right / np.maximum(true + said, 1)
    classes = [
        {
            "name": names[c],
            "nodes": true[c],
            "precision": right[c] / said[c] if said[c] else None,
            "recall": right[c] / true[c] if true[c] else None,
            "f1": f1[c],
            "rival": names[rivals[c]],
            "times": times[c],
        }
        for c in seen[np.argsort(-true[seen], kind="stable")]
    ]
    sureness = (wrong[:, known] * chances).max(axis=1).toarray()
    mistakes = [
        _node(run.data.graph.nodes[stated.node_type], rows[at])
        | {"true": names[truth[[at]].indices], "chance": sureness[at]}
        | {"said": names[known[(wrong[[at]][:, known] * chances[at]).argmax()]]}
        for at in np.argsort(-sureness, kind="stable")[:_EXAMPLES]
        if sureness[at]
    ]
    outcomes = truth[:, known].astype(bool).toarray()
    judged = np.s_[:] if stated.multilabel else (np.arange(len(rows)), chances.argmax(axis=1))
    sizes = stated.labels[task.rows[TRAIN]].sum(axis=0)
    trained = seen[sizes[seen] > 0]
    return {
        "classes": classes,
        "mistakes": mistakes,
        "rare": _rare_class(task, outcomes, chances, chosen[:, known]),
        "sizes": figures.class_sizes(sizes[trained], f1[trained]) if len(trained) > _FEW else None,
        **calibration(chances[judged].ravel(), outcomes[judged].ravel()),
    }


def _numbers(run: Run, stated: Values, part: int) -> dict[str, Any]:
    ensemble = run.ensemble()
    task = cast(Regression, ensemble.task)
    rows = task.rows[part]
    said = task.predictions(ensemble, run.decision, rows)["prediction"].to_numpy()
    truth, nodes = stated.values[rows], run.data.graph.nodes[stated.node_type]
    return {
        "agreement": figures.agreement(said[:_MOST_DOTS], truth[:_MOST_DOTS]),
        "misses": figures.misses(said - truth),
        "ranges": [
            {"span": span, "nodes": len(at), "said": said[at].mean()}
            | {"true": truth[at].mean(), **errors(truth[at], said[at])}
            for span, at in ranges(said)
        ],
        "mistakes": [
            _node(nodes, rows[at]) | {"true": truth[at], "said": said[at]}
            for at in np.argsort(-np.abs(said - truth), kind="stable")[:_EXAMPLES]
        ],
    }


def _recall_by(degrees: np.ndarray, recalls: np.ndarray) -> list[dict[str, Any]]:
    return [
        {"span": span, "count": len(at), "recall": recalls[at].mean()}
        for span, at in ranges(degrees)
    ]


def _links(run: Run, stated: Links, part: int) -> dict[str, Any]:
    assert stated.split is not None
    view = Stage.TEST if part == TEST else Stage.VALIDATION
    ensemble = run.ensemble(view)
    task = cast(LinkPrediction, ensemble.task)
    truth = entries_where(stated.split, stated.split.data == part).astype(bool)
    asked = np.flatnonzero(np.diff(truth.indptr))
    sources, known = asked[:_MOST_SOURCES], task.known(view)
    found, scores = best_targets(
        task.scores(ensemble, view, sources), sources, known, _LONGEST_LIST
    )
    truth, listed = truth[sources], scores > -np.inf
    hits = truth[np.arange(len(sources))[:, None], found].toarray() & listed
    recalls = hits.cumsum(axis=1) / truth.sum(axis=1)[:, None]
    short, (source, target) = listed & (np.arange(found.shape[1]) < _LIST), truth.nonzero()
    recalled = np.any((found[source, :_LIST] == target[:, None]) & short[source, :_LIST], axis=1)
    shown = task.visible(view).graph.relations[stated.relation].adjacency.astype(bool)
    groups = ranges(scores[short], 10)
    by_score = [[scores[short][at].mean(), hits[short][at].sum(), len(at)] for _, at in groups]
    lists = np.bincount(found[short], minlength=known.shape[1])
    nodes = run.data.graph.nodes[task.node_types[1]]
    return {
        "sources": len(sources),
        "all_sources": len(asked),
        "list": _LIST,
        "recall": figures.recall(recalls.mean(axis=0)),
        "by_score": figures.rates(*np.reshape(by_score, (-1, 3)).T, probability=False),
        "by_source": _recall_by(shown.sum(axis=1)[sources], recalls[:, :_LIST][:, -1]),
        "by_target": _recall_by(shown.sum(axis=0)[target], recalled),
        "coverage": np.mean(lists > 0),
        "favourites": [
            _node(nodes, row) | {"share": lists[row] / len(sources)}
            for row in np.argsort(-lists, kind="stable")[:_EXAMPLES]
        ],
    }


# By the task's ``kind``: (run, the task with rows in `Nodes.order`, TEST or VALIDATION)
RESULTS: dict[str, Callable[..., dict[str, Any]]] = {
    "classify": _classes,
    "regress": _numbers,
    "link": _links,
}
