"""Finite changes to the curvatures, and what they do to the validation loss."""

from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from hypergraphs_jax.analysis.curvature.functions import row_losses, row_profiles
from hypergraphs_jax.analysis.curvature.intervals import interval, margin, pooled
from hypergraphs_jax.analysis.curvature.probing import Probe, probes
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.run.trained import Run

FACTORS = (1 / 16, 1 / 4, 1 / 2, 1.0, 2.0, 4.0, 16.0)


def _tied(probe: Probe) -> Array:
    """Each tower's geometric mean. Two towers have unrelated scales."""
    logs = [probe.log_c[part] for part in probe.parts.values()]
    return jnp.concatenate([jnp.full_like(own, own.mean()) for own in logs])


def _without_bias(probe: Probe) -> Probe:
    towers = {
        name: {**own, "instance_bias": jnp.zeros_like(own["instance_bias"])}
        for name, own in probe.params.items()
        if "instance_bias" in own
    }
    return probe.replace(params={**probe.params, **towers})


def together(members: Sequence[Probe]) -> dict[str, dict[str, float]]:
    """Changes to all curvatures at once. ``flat_without_bias`` is measured from ``no_bias``."""

    def losses(log_c: Callable[[Probe], Array], of: Sequence[Probe] = members) -> np.ndarray:
        return pooled(of, lambda probe: row_losses(probe, log_c(probe)))

    def shifted(shift: float, of: Sequence[Probe] = members) -> np.ndarray:
        return losses(lambda probe: probe.log_c + shift, of)

    first, trained = members[0], shifted(0.0)
    shifts = {"flat": -np.inf, "quarter": -float(np.log(4)), "fourfold": float(np.log(4))}
    changes = {name: shifted(shift) - trained for name, shift in shifts.items()}
    if len(first.curvatures) > len(first.parts):
        changes["tied"] = losses(_tied) - trained
    if "instance_bias" in first.params["towers_0"]:
        unbiased = [_without_bias(probe) for probe in members]
        curved, flat = shifted(0.0, unbiased), shifted(-np.inf, unbiased)
        changes |= {"no_bias": curved - trained, "flat_without_bias": flat - curved}
    return {name: interval(rows.mean(), margin(rows)) for name, rows in changes.items()}


def one_at_a_time(members: Sequence[Probe]) -> np.ndarray:
    """Each row's change, ``[rows, K, 1 + factors]``: for a flat space, then for `FACTORS`."""
    return pooled(members, lambda probe: row_profiles(probe, probe.log_c, np.r_[0, FACTORS]))


def described(members: Sequence[Probe], changes: np.ndarray) -> list[dict[str, Any]]:
    """A record for each curvature, from `one_at_a_time`."""
    log_c = np.mean([probe.log_c for probe in members], axis=0)
    return [
        {
            "metapath": each.metapath,
            "node_type": each.node_type,
            "end": members[0].end(each.module),
            "c": float(np.exp(log_c[k])),
            "factors": list(FACTORS),
            **interval(changes[:, k, 1:].mean(axis=0), margin(changes[:, k, 1:])),
            "flat": interval(changes[:, k, 0].mean(), margin(changes[:, k, 0])),
        }
        for k, each in enumerate(members[0].curvatures)
    ]


def profiles(run: Run) -> list[dict[str, Any]]:
    """For each curvature, the ``change`` in validation loss as it alone is scaled by ``factors``.

    ``low`` and ``high`` bound the paired 95% interval. The list is empty if the run has no
    curvature, or no validation rows to measure it on.
    """
    try:
        members = probes(run)
    except InputError:
        return []
    return described(members, one_at_a_time(members))
