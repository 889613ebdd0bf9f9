"""Which evidence matters to a run as a whole."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.analysis.explain.links import LinkScore, Scorer
from hypergraphs_jax.analysis.explain.nodes import node_prediction
from hypergraphs_jax.analysis.explain.prediction import COLUMN, Prediction
from hypergraphs_jax.data.dataset import VALIDATION, Links
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.run.trained import Run
from hypergraphs_jax.tasks.contract import Stage
from hypergraphs_jax.tasks.nodes import OnNodes


def _held_out(run: Run, sample: int, rng: np.random.Generator) -> Iterator[Prediction]:
    """Validation nodes of any member, or validation links from the graph that lacks them."""
    stated = run.data.task
    if not isinstance(stated, Links):
        rows = [cast(OnNodes, task).rows[VALIDATION] for task in run.ensemble().tasks]
        for row in rng.permutation(np.unique(np.concatenate(rows)))[:sample].tolist():
            yield node_prediction(run, row)
    elif stated.split is not None:
        split = run.data.graph.in_order(stated.relation, sp.csr_array(stated.split))
        scorer = Scorer(run, Stage.VALIDATION)
        for pair in rng.permutation(np.transpose((split == VALIDATION).nonzero()))[:sample]:
            yield LinkScore(scorer, *pair.tolist())


def importance(run: Run, *, sample: int = 96, seed: int = 0) -> list[dict[str, Any]]:
    """Each source of evidence by falling effect, then each column, over a validation sample.

    ``effect`` is the mean drop in the predicted class's probability, or the mean absolute change
    of a number or a link's score, when the source is removed. ``error`` is its standard error,
    and ``weight`` the mean share of attention, or None.
    """
    effects, attention = [], []
    for each in _held_out(run, sample, np.random.default_rng(seed)):
        effects.append(each.strength(each.source_effects))
        attention.append([weighed.attention for weighed in each.weighed])
    if not effects:
        raise InputError("This data has no validation rows. Use the run on its own data.")
    errors = np.std(effects, axis=0) / np.sqrt(max(len(effects) - 1, 1))
    weights = np.array(attention, float).mean(axis=0)
    columns = np.mean(effects, axis=0).tolist(), errors.tolist(), weights.tolist()
    found = [
        {
            "name": source.name,
            "view": source.view,
            "effect": effect,
            "error": error,
            "weight": None if np.isnan(weight) else weight,
        }
        for source, effect, error, weight in zip(each.sources, *columns, strict=True)
    ]
    return sorted(found, key=lambda record: (record["view"] == COLUMN, -record["effect"]))
