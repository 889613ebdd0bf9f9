"""MSGAT's spaces: a Poincaré disk for each metapath, and a profile for each curvature."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jax import Array

from hypergraphs_jax.analysis.report import figures
from hypergraphs_jax.analysis.report.plane import principal_plane
from hypergraphs_jax.analysis.report.samples import Sample
from hypergraphs_jax.graph.matrices import reciprocal
from hypergraphs_jax.graph.metapaths import Metapath
from hypergraphs_jax.run.trained import Run

MOST_DOTS = 300


def on_disk(tangents: np.ndarray, c: float) -> tuple[np.ndarray, float]:
    """Tangent vectors ``[N, d]`` as points of the unit disk, and the share of variance kept.

    A point's radius is that of ``expmap0`` in the whole ball, times √c. Its angle is its direction
    from the mean, in the plane of most variance. Rescaling the network changes neither.
    """
    centred = tangents - tangents.mean(axis=0)
    flat = centred @ principal_plane(tangents)
    angles, radii = np.arctan2(*flat.T[::-1]), np.tanh(c**0.5 * np.linalg.norm(tangents, axis=1))
    kept = np.sum(flat**2) * reciprocal(np.sum(centred**2, keepdims=True)).item()
    return radii[:, None] * np.c_[np.cos(angles), np.sin(angles)], float(kept)


@partial(jax.jit, static_argnums=0)
def _tangents(tower: nn.Module, params: Any, batch: Any) -> Array:
    sown = tower.apply({"params": params}, batch, mutable="intermediates")[1]
    return sown["intermediates"]["metapaths"][0]


def disks(run: Run, tower: int, sample: Sample) -> dict[str, dict[str, Any]]:
    """The first member's disks by metapath. A model with no curvature has none."""
    params = run.params[0][f"towers_{tower}"]
    if "log_curvature" not in params:
        return {}
    ensemble = run.ensemble()
    paths = [Metapath.restore(path) for path in run.states[sample.node_type]["metapaths"]]
    batch = ensemble.members[0].inputs[tower].batch(sample.rows[:MOST_DOTS])
    tangents = np.asarray(_tangents(ensemble.network.towers[tower], params, batch), float)
    curvatures = np.broadcast_to(np.exp(params["log_curvature"]), len(paths))
    ratios, found = curvatures / np.exp(np.mean(params["log_curvature"])), {}
    for m, (path, present) in enumerate(zip(paths, batch.present.T, strict=True)):
        found[path.name] = {"ratio": ratios[m]}
        if present.any():
            places, kept = on_disk(tangents[present, m], curvatures[m])
            image = figures.disk(places, sample.colours[:MOST_DOTS][present])
            found[path.name] |= {"image": image, "kept": kept}
    return found


def charts(profiles: Sequence[dict[str, Any]]) -> dict[tuple[str | None, str], str]:
    """Each profile's image by (end, metapath). They share a scale, so a small effect looks so."""
    changes = np.array([[each[key] for key in ("change", "low", "high")] for each in profiles])
    span = np.array([changes.min(initial=0), changes.max(initial=0)])
    return {
        (each["end"], each["metapath"]): figures.profile(np.array(each["factors"]), change, span)
        for each, change in zip(profiles, changes, strict=True)
    }
