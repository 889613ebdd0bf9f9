"""How much each metapath's space bends its vectors, in measures that no rescaling changes."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hypergraphs_jax.analysis.curvature.functions import over_steps
from hypergraphs_jax.analysis.curvature.probing import Probe, Step
from hypergraphs_jax.graph.matrices import reciprocal
from hypergraphs_jax.poincare import tangent_add_weights


def _instance_bend(u: Array, bias: Array, c: Array) -> Array:
    """|t - (u + b)| / |t|, where t = A·u + B·b."""
    uu, ub, bb = (jnp.sum(x * y, axis=-1) for x, y in ((u, u), (u, bias), (bias, bias)))
    a, b = tangent_add_weights(uu, ub, bb, c)
    gap2, length2 = (x * x * uu + 2 * x * y * ub + y * y * bb for x, y in ((a - 1, b - 1), (a, b)))
    return jnp.sqrt(jnp.where(length2 > 0, jnp.maximum(gap2, 0) / length2, 0))


def _inside(probe: Probe, step: Step, log_c: Array) -> list[dict[str, Array]]:
    """For each tower: its metapaths' embeddings and weights, and sums over their instances."""
    params, found = probe.params_at(log_c), []
    for index, (tower, batch) in enumerate(zip(probe.network.towers, step.batches, strict=False)):
        own, metapaths = params[f"towers_{index}"], batch.present.shape[1]
        encoding, state = tower.apply({"params": own}, batch, mutable="intermediates")
        real = batch.nodes[0].reshape(len(batch.metapath), -1) > 0
        u = state["intermediates"]["instances"][0].reshape(*real.shape, -1)
        c = jnp.broadcast_to(jnp.exp(own.get("log_curvature", -jnp.inf)), metapaths)
        c = c[batch.metapath, None]
        terms = {"count": jnp.ones(real.shape), "radius": jnp.sqrt(c * jnp.sum(u * u, axis=-1))}
        if "instance_bias" in own:
            terms["instance_bend"] = _instance_bend(u, own["instance_bias"][None], c)
        sums = {
            name: jax.ops.segment_sum(jnp.sum(x, axis=1, where=real), batch.metapath, metapaths)
            for name, x in terms.items()
        }
        h = state["intermediates"]["metapaths"][0]
        found.append(sums | {"h": h, "beta": encoding.attention["metapath"]})
    return found


def bending(probe: Probe) -> list[dict[str, np.ndarray]]:
    """For each tower, means over the validation rows or their instances, each ``[M]``.

    ``attention`` is β, ``radius`` is √c·|u|, and ``bend`` is |h - h₀| / |h| between a metapath's
    embedding and its flat one. The tangent geometry also has ``instance_bend``.
    """
    curved, flat = (
        jax.device_get(over_steps(_inside, probe, at)) for at in (probe.log_c, probe.log_c - np.inf)
    )
    found = []
    for own, other, batch in zip(curved, flat, probe.steps.batches, strict=False):
        present, h, beta = np.asarray(batch.present), own.pop("h"), own.pop("beta")
        bend = np.linalg.norm(h - other["h"], axis=-1) * reciprocal(np.linalg.norm(h, axis=-1))
        per_instance = reciprocal(own.pop("count").sum(axis=0))
        found.append(
            {
                "attention": beta.sum(axis=(0, 1), where=present) / present.any(axis=-1).sum(),
                "bend": bend.sum(axis=(0, 1), where=present) * reciprocal(present.sum(axis=(0, 1))),
                **{name: sums.sum(axis=0) * per_instance for name, sums in own.items()},
            }
        )
    return found
