"""A link model's best candidates, in the user's ids."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from hypergraphs_jax.graph.typed import Graph
from hypergraphs_jax.run.ensemble import Ensemble
from hypergraphs_jax.tasks.contract import Stage
from hypergraphs_jax.tasks.links.ranking import best_sources, best_targets
from hypergraphs_jax.tasks.links.task import LinkPrediction


def recommendations(
    ensemble: Ensemble, graph: Graph, top: int, ids: Iterable[str] | None, reverse: bool
) -> pa.Table:
    """See `Run.recommend`. ``graph`` is in the user's order, unlike the ensemble's."""
    task = ensemble.task
    assert isinstance(task, LinkPrediction)
    ends = dict(zip(("source", "target"), task.node_types, strict=True))
    own, other = reversed(ends) if reverse else ends
    nodes = {end: graph.nodes[name] for end, name in ends.items()}
    chosen = np.arange(len(nodes[own])) if ids is None else graph.rows_of(ends[own], ids)
    asked = np.argsort(nodes[own].order)[chosen]
    sources = np.arange(len(nodes["source"])) if reverse else asked
    scores, best = (
        task.scores(ensemble, Stage.FINAL, sources),
        best_sources if reverse else best_targets,
    )
    found, values = best(scores, asked, task.known(Stage.FINAL), top)
    row, place = np.nonzero(values > -np.inf)
    rows = {own: chosen[row], other: nodes[other].order[found[row, place]]}
    columns = {end: pa.array(nodes[end].ids, pa.string()).take(rows[end]) for end in ends}
    names = {
        f"{end}_name": pa.array(nodes[end].names, pa.string()).take(rows[end])
        for end in ends
        if nodes[end].names is not None
    }
    return pa.table({**columns, "rank": place + 1, "score": values[row, place], **names})
