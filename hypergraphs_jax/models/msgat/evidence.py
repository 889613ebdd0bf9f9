"""What MSGAT reads about one node: the instances of each metapath, grouped by where they end."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hypergraphs_jax.models.contract import Removal, Source, Weighed, removed_nodes
from hypergraphs_jax.models.msgat.inputs import InstanceBatch, MSGATInputs
from hypergraphs_jax.padding import pad
from hypergraphs_jax.sparse import SparseRows


def _heaviest(instances: np.ndarray, alpha: np.ndarray, end: int) -> list[int]:
    return instances[np.argmax(np.where(instances[:, -1] == end, alpha, -1))].tolist()


class InstanceEvidence:
    """An `Evidence`. Attention spreads over the instances and metapaths that a removal leaves."""

    def __init__(self, inputs: MSGATInputs, row: int) -> None:
        labelled = inputs.state["columns"]["labels"]
        self.sources = [
            Source(path.name, "metapath", path.types, path.end in labelled)
            for path in inputs.metapaths
        ]
        self._inputs = inputs
        self._instances = [instances for _, instances in inputs.sample(np.array([row]))]

    def batch(self, removals: Sequence[Removal]) -> InstanceBatch:
        """A row of the node for each removal. The batch has no gradient."""
        kept = [np.ones((len(removals), len(each)), bool) for each in self._instances]
        for row, removal in enumerate(removals):
            for source, ends in removed_nodes(removal).items():
                last = self._instances[source][:, -1]
                kept[source][row] = False if ends is None else ~np.isin(last, ends)
        samples = zip(kept, self._instances, strict=True)
        batch = self._inputs.packed([(k.sum(axis=1), each[k.nonzero()[1]]) for k, each in samples])
        lanes, nodes, entries = self._inputs.largest(len(removals))
        nothing = SparseRows(np.zeros(0, "f"), np.zeros(0, "i"), np.zeros(0, "i"))
        names = "nodes", "metapath", "segment", "row", "log_weights"
        in_lanes = {name: getattr(batch, name) for name in names}
        return replace(
            batch,
            dense=pad(batch.dense, np.array(nodes)) if batch.dense else (),
            sparse=pad(batch.sparse, np.array([entries, entries, nodes])),
            sparse_transposed=nothing,
            visits=nothing,
            **pad(in_lanes, np.array(lanes)),
        )

    def weigh(self, batch: InstanceBatch, attention: Mapping[str, np.ndarray]) -> list[Weighed]:
        """β for each metapath, and for each piece the sum of its α, as a mean over heads."""
        own = (batch.row == 0)[..., None] & (batch.nodes[0] > 0)
        bounds = np.cumsum([len(each) for each in self._instances])[:-1]
        alphas = np.split(attention["instance"][:, own].mean(axis=0), bounds)
        betas = attention["metapath"][0].tolist()
        return [
            Weighed(beta, partial(np.bincount, each[:, -1], alpha), partial(_heaviest, each, alpha))
            for beta, alpha, each in zip(betas, alphas, self._instances, strict=True)
        ]
