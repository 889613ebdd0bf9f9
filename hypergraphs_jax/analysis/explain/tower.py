"""One node through one tower of some members, with pieces of its evidence removed."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from hypergraphs_jax.models.contract import Model, Piece, Removal, Weighed
from hypergraphs_jax.training.inference import Inference
from hypergraphs_jax.training.network import Network

_FEWEST_ROWS = 16


@partial(jax.jit, static_argnums=(0, 1))
def _read(network: Network, tower: int, params: Any, batch: Any) -> Any:
    def method(bound: Network) -> Any:
        embedding, _, attention = bound.towers[tower](batch)
        return bound.decode(embedding) if len(bound.towers) == 1 else embedding, attention

    return network.apply({"params": params}, method=method)


def _mean(members: Sequence[Weighed]) -> Weighed:
    """Members attend differently and see different labels. They share the paths."""

    def shares() -> np.ndarray:
        each = [member.shares() for member in members]
        return np.mean([np.pad(s, (0, max(map(len, each)) - len(s))) for s in each], axis=0)

    known = [member.attention for member in members if member.attention is not None]
    return Weighed(float(np.mean(known)) if known else None, shares, members[0].walk)


class Tower:
    """All batches have one shape, whatever the node and the removals: one compiled program."""

    def __init__(self, model: Model, members: Sequence[Inference], tower: int, row: int) -> None:
        self._members, self._tower = members, tower
        self._evidence = [model.evidence(member.inputs[tower], row) for member in members]
        self.sources = self._evidence[0].sources
        self._rows = max(len(self.sources) + 1, _FEWEST_ROWS)
        self._results: dict[Removal, np.ndarray] = {}
        wholes = [frozenset([Piece(source)]) for source in range(len(self.sources))]
        seen = zip(self._evidence, self._run([frozenset(), *wholes]), strict=True)
        weighed = [each.weigh(batch, jax.device_get(found)) for each, (batch, found) in seen]
        self.weighed = [_mean(each) for each in zip(*weighed, strict=True)]

    def _run(self, removals: list[Removal]) -> list[tuple[Any, Any]]:
        """Store the results of one batch's worth. Returns each member's batch and attention."""
        padded = removals + [frozenset()] * (self._rows - len(removals))
        batches = [evidence.batch(padded) for evidence in self._evidence]
        found = [
            _read(member.network, self._tower, member.params, batch)
            for member, batch in zip(self._members, batches, strict=True)
        ]
        self._results.update(zip(padded, np.stack([f[0] for f in found], axis=1), strict=True))
        return [(batch, f[1]) for batch, f in zip(batches, found, strict=True)]

    def without(self, removals: Sequence[Removal], first: int = 0) -> np.ndarray:
        """``[removals, members, d]``: embeddings or, for an only tower, the head's outputs.

        The removals count this tower's sources from ``first``, and may hold others.
        """
        own = range(first, first + len(self.sources))
        removals = [
            frozenset(Piece(source - first, node) for source, node in each if source in own)
            for each in removals
        ]
        new = [each for each in dict.fromkeys(removals) if each not in self._results]
        for start in range(0, len(new), self._rows):
            self._run(new[start : start + self._rows])
        return np.array([self._results[each] for each in removals])
