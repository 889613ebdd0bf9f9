"""All that can be said of a run's curvatures without training again."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np

from hypergraphs_jax.analysis.curvature import changes
from hypergraphs_jax.analysis.curvature.bending import bending
from hypergraphs_jax.analysis.curvature.functions import row_gradients, row_losses
from hypergraphs_jax.analysis.curvature.intervals import (
    ROUNDING,
    direction,
    in_words,
    margin,
    pooled,
    standard_error,
)
from hypergraphs_jax.analysis.curvature.probing import Probe, metapaths_of, probes, settings_of
from hypergraphs_jax.graph.hyperbolicity import hyperbolicity
from hypergraphs_jax.graph.instances import count_instances
from hypergraphs_jax.graph.metapaths import Metapath
from hypergraphs_jax.graph.typed import Graph
from hypergraphs_jax.machine import cores
from hypergraphs_jax.run.trained import Run
from hypergraphs_jax.tasks.contract import Stage

_QUANTILES = {"least": 0.0, "median": 0.5, "p90": 0.9, "p99": 0.99, "most": 1.0}
_ESTIMATOR = (
    "the mean four-point delta of quadruples among up to 512 nodes, drawn uniformly from the "
    "largest component of the relations that the metapath walks"
)
_CAVEATS = (
    "The weights were trained with these curvatures, so a rise in loss shows that they rely on "
    "them, not that a flat model would do worse. Only retraining shows that.",
    "The validation rows also stopped the training, which slightly favours the trained values.",
    "Rescaling the weights changes the level of c and no prediction. Compare ratios only.",
)


def _instances(graph: Graph, path: Metapath) -> dict[str, Any]:
    counts = count_instances(graph, path)
    quantiles = np.quantile(counts, list(_QUANTILES.values()), method="inverted_cdf")
    return {
        "coverage": float(np.mean(counts > 0)),
        "instances": dict(zip(_QUANTILES, map(int, quantiles), strict=True)),
    }


def _metapaths(run: Run, members: Sequence[Probe]) -> list[dict[str, Any]]:
    graph, towers = run.ensemble(Stage.VALIDATION).task.visible().graph, metapaths_of(run)
    measured = zip(*map(bending, members), strict=True)

    @cache
    def delta(relations: frozenset[str]) -> dict[str, Any] | None:
        walked = Graph(graph.nodes, {name: graph.relations[name] for name in relations})
        found = hyperbolicity(walked.merged()[0])
        return found._asdict() if found else None

    return [
        {
            "metapath": path.name,
            "node_type": path.start,
            "end": members[0].end(f"towers_{tower}"),
            **{name: float(np.mean([each[name][m] for each in own])) for name in own[0]},
            **_instances(graph, path),
            "delta": delta(frozenset(step.relation for step in path.steps)),
        }
        for tower, (paths, own) in enumerate(zip(towers, measured, strict=True))
        for m, path in enumerate(paths)
    ]


def _curvatures(
    members: Sequence[Probe], alone: np.ndarray, slopes: np.ndarray
) -> list[dict[str, Any]]:
    log_c = np.array([probe.log_c for probe in members], np.float64)
    records = changes.described(members, alone)
    for k, (record, each) in enumerate(zip(records, members[0].curvatures, strict=True)):
        record |= {
            "c_by_member": np.exp(log_c[:, k]).tolist(),
            "ratio": float(
                np.exp(log_c[:, k].mean() - log_c[:, members[0].parts[each.module]].mean())
            ),
            "slope": float(slopes[:, k].mean()),
            "slope_error": float(standard_error(slopes[:, k])),
        }
    return records


def _multiplicity(alone: np.ndarray, loss: float) -> dict[str, Any]:
    """How many changes to one curvature are clear, and whose stay so once all are counted."""
    alone = np.delete(alone, 1 + changes.FACTORS.index(1), axis=2)
    size, count = np.abs(alone.mean(axis=0)) - ROUNDING * loss, alone[0].size
    corrected = size > margin(alone, count)
    return {
        "comparisons": count,
        "clear": int(np.sum(size > margin(alone))),
        "clear_after_correction": int(corrected.sum()),
        "curvatures": np.flatnonzero(corrected.any(axis=1)).tolist(),
    }


def verdict(together: dict[str, dict[str, float]], tally: dict[str, Any], loss: float) -> str:
    """What the changes show. An interval that covers zero supports no claim."""
    answer = {
        1: "These weights rely on their curvature",
        0: "No effect of curvature as a whole is shown",
        -1: "These weights do better without their curvature",
    }[direction(together["flat"], loss)]
    sentences = [f"{answer}: flattening every space {in_words(together['flat'], loss)}."]
    if "tied" in together:
        sentences.append(f"Giving all metapaths one curvature {in_words(together['tied'], loss)}.")
    sentences.append(
        f"Of {tally['comparisons']} changes to one curvature at a time, {tally['clear']} show an "
        f"effect beyond their interval and rounding, and {tally['clear_after_correction']} after "
        "Bonferroni's correction for making so many."
    )
    return " ".join(sentences)


def analyse(run: Run) -> dict[str, Any]:
    """What ``hgjax curvature --json`` prints. docs/curvature.md describes each key."""
    settings, members = settings_of(run), probes(run)
    with ThreadPoolExecutor(cores()) as pool:  # most of the time goes to compiling each program
        if members[0].curvatures:
            slopes = pool.submit(pooled, members, lambda probe: row_gradients(probe, probe.log_c))
            profiled = pool.submit(changes.one_at_a_time, members)
        metapaths = pool.submit(_metapaths, run, members)
        losses = pooled(members, lambda probe: row_losses(probe, probe.log_c))
    loss = float(losses.mean())
    found = {
        "geometry": settings.geometry,
        "variant": settings.variant,
        "members": len(members),
        "rows": len(losses),
        "loss": loss,
        "metapaths": metapaths.result(),
        "delta_estimator": _ESTIMATOR,
    }
    if not members[0].curvatures:
        flat = "This run is Euclidean, so it has no curvature to change."
        return found | {
            "curvatures": [],
            "changes": {},
            "one_at_a_time": None,
            "verdict": flat,
            "caveats": [],
        }
    alone, together = profiled.result(), changes.together(members)
    tally = _multiplicity(alone, loss)
    return found | {
        "curvatures": _curvatures(members, alone, slopes.result()),
        "changes": together,
        "one_at_a_time": tally,
        "verdict": verdict(together, tally, loss),
        "caveats": list(_CAVEATS),
    }
