"""From a run to its validation rows, as arrays for pure functions."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hypergraphs_jax.data.dataset import VALIDATION
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.graph.metapaths import Metapath
from hypergraphs_jax.models.contract import Inputs
from hypergraphs_jax.models.msgat import MSGATSettings
from hypergraphs_jax.padding import lengths, stack
from hypergraphs_jax.run.trained import Run
from hypergraphs_jax.tasks.contract import Request, Stage, Task
from hypergraphs_jax.tasks.links.task import LinkPrediction
from hypergraphs_jax.tasks.nodes import OnNodes
from hypergraphs_jax.training.network import Network

# Rows are in the order of their ids' hashes, so the first ones are a uniform sample.
_MOST_ROWS = 4096


class Curvature(NamedTuple):
    """One entry of the curvature vector."""

    module: str  # the network's part that holds it: "towers_0", "towers_1" or "head"
    node_type: str
    metapath: str  # or "(all metapaths)", or "(link score)"


class Step(NamedTuple):
    """One batch of validation rows."""

    batches: tuple  # for each tower, then the head's extras
    targets: Any
    offsets: np.ndarray  # [B, 1], added to the head's outputs


class Probe(flax.struct.PyTreeNode):
    """One member's weights and validation rows. It is a pytree, so pass it through `jax.jit`.

    For links a row is a source, and its loss covers a sample of the targets.
    """

    params: Any
    steps: Step  # stacked
    places: Array | np.ndarray  # [rows] where each row lies among the steps' padded rows
    nodes: Array | np.ndarray  # [rows] each row's position in the data's own `Nodes.ids`
    network: Network = flax.struct.field(pytree_node=False)
    # The task's mean loss on nodes. None for links, whose targets are the weights of pairs.
    mean_loss: Callable[..., Array] | None = flax.struct.field(pytree_node=False)
    curvatures: tuple[Curvature, ...] = flax.struct.field(pytree_node=False)

    @property
    def parts(self) -> dict[str, slice]:
        """Where each module's curvatures lie in the vector."""
        owners = [each.module for each in self.curvatures]
        return {m: slice(owners.index(m), owners.index(m) + owners.count(m)) for m in owners}

    @property
    def log_c(self) -> Array:
        """The trained log curvatures, in the order of ``curvatures``."""
        logs = [jnp.ravel(self.params[module]["log_curvature"]) for module in self.parts]
        return jnp.concatenate(logs) if logs else jnp.zeros(0)

    def end(self, module: str) -> str | None:
        """The end of the links that a module embeds, if any."""
        return None if self.mean_loss else {"towers_0": "source", "towers_1": "target"}.get(module)

    def params_at(self, log_c: Array) -> Any:
        """The weights with other curvatures."""
        if jnp.shape(log_c) != (len(self.curvatures),):
            raise InputError(
                f"log_c has the shape {jnp.shape(log_c)}. Give one number for each of the "
                f"{len(self.curvatures)} curvatures, and use jax.vmap for several vectors."
            )
        params = dict(self.params)
        for module, part in self.parts.items():
            shape = params[module]["log_curvature"].shape
            params[module] = {**params[module], "log_curvature": log_c[part].reshape(shape)}
        return params

    def losses_of(self, outputs: Array, targets: Any) -> Array:
        """The loss of each row of a step, ``[B]``."""
        if (mean_loss := self.mean_loss) is None:
            margins = jnp.sign(targets) * outputs[:, : targets.shape[1]]
            return jnp.sum(jnp.abs(targets) * nn.softplus(-margins), axis=1)
        alone = jax.tree.map(lambda leaf: leaf[:, None], (outputs, targets))
        return jax.vmap(lambda row, target: mean_loss(row, (jnp.zeros(1),), target))(*alone)


def settings_of(run: Run) -> MSGATSettings:
    """The settings of a run that can have curvatures."""
    if not isinstance(run.settings, MSGATSettings):
        raise InputError(
            f"This run's model is {run.model}, which has no curvature. Train one with --model "
            "msgat, or use `hgjax explain` to see what this one relies on."
        )
    return run.settings


def metapaths_of(run: Run) -> list[list[Metapath]]:
    """Each tower's metapaths."""
    types = run.ensemble(Stage.VALIDATION).task.node_types
    return [[Metapath.restore(path) for path in run.states[t]["metapaths"]] for t in types]


def _curvatures(run: Run) -> tuple[Curvature, ...]:
    params, found, towers = run.params[0], [], metapaths_of(run)
    for tower, paths in enumerate(towers):
        if "log_curvature" in params[module := f"towers_{tower}"]:
            tied = settings_of(run).variant == "single"
            names = ["(all metapaths)"] if tied else [path.name for path in paths]
            found += [Curvature(module, paths[0].start, name) for name in names]
    if "log_curvature" in params["head"]:
        found.append(Curvature("head", towers[0][0].start, "(link score)"))
    return tuple(found)


def _requests(task: Task, batch_size: int) -> list[Request]:
    if isinstance(task, OnNodes):
        rows = task.rows[VALIDATION][:_MOST_ROWS]
        parts = np.array_split(rows, -(-len(rows) // batch_size)) if len(rows) else []
        return [Request((part,), task.targets(part)) for part in parts]
    assert isinstance(task, LinkPrediction)
    requests, weighted = task.validation_requests, []
    scale = -2 * sum(len(request.rows[0]) for request in requests) / max(len(requests), 1)
    for request in requests:
        # A logistic loss has the slope ∓1/2 at zero, so this reads off each pair's true weight.
        penalties = tuple(np.zeros(len(part)) for part in request.rows)
        slopes = jax.grad(task.loss)(np.zeros_like(request.targets), penalties, request.targets)
        weighted.append(request._replace(targets=np.asarray(slopes) * scale))
    return weighted


def _step(task: Task, inputs: Sequence[Inputs], request: Request) -> Step:
    batches = [tower.batch(rows) for tower, rows in zip(inputs, request.rows, strict=True)]
    offsets = np.zeros((len(request.rows[0]), 1)) + task.offsets(request.rows[0])
    return Step((*batches, *request.extras), request.targets, offsets.astype(np.float32))


def probes(run: Run) -> list[Probe]:
    """A probe for each member of an MSGAT run. They share compiled code, and read no test label."""
    batch_size, ensemble = settings_of(run).batch_size, run.ensemble(Stage.VALIDATION)
    requests = [_requests(task, batch_size) for task in ensemble.tasks]
    if min(sum(len(request.rows[0]) for request in own) for own in requests) < 2:
        raise InputError(
            "The run has fewer than two validation rows, so no change can be measured. Train on "
            "more labels or links, or give more of them to validation."
        )

    steps = [
        [_step(task, member.inputs, request) for request in own]
        for task, member, own in zip(ensemble.tasks, ensemble.members, requests, strict=True)
    ]
    sizes = np.max([lengths(each) for own in steps for each in own], axis=0)
    towers = tuple(tower.clone(forward_mode=True) for tower in ensemble.network.towers)
    network, curvatures = ensemble.network.clone(towers=towers), _curvatures(run)
    order = run.data.graph.nodes[ensemble.task.node_types[0]].order
    mean_loss, found = ensemble.task.loss if isinstance(ensemble.task, OnNodes) else None, []
    for params, own, asked in zip(run.params, steps, requests, strict=True):
        stacked, rows = stack(own, sizes), [request.rows[0] for request in asked]
        real = np.arange(stacked.offsets.shape[1]) < np.array([[len(part)] for part in rows])
        places, nodes = np.flatnonzero(real), order[np.concatenate(rows)]
        probe = Probe(params, stacked, places, nodes, network, mean_loss, curvatures)
        found.append(jax.device_put(probe))
    return found
