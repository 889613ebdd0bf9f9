"""A model's towers under a task's head."""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
from jax import Array


class Network(nn.Module):
    """Its parameters are ``towers_0``, ``towers_1``... and ``head``."""

    towers: tuple[nn.Module, ...]
    head: nn.Module
    output_layer: nn.Module | None = None

    @nn.nowrap
    def varied(self, values: Mapping[str, Any]) -> "Network":
        """The same network with these settings of its towers replaced, perhaps by tracers."""
        towers = (tower.clone(settings=tower.settings.traced(values)) for tower in self.towers)
        return self.clone(towers=tuple(towers)) if values else self

    def __call__(self, batches: tuple, *, train: bool = False) -> tuple[Array, tuple[Array, ...]]:
        """The head's outputs and each tower's penalty, from a batch per tower and any extras."""
        pairs = zip(self.towers, batches, strict=False)
        encodings = [tower(batch, train=train) for tower, batch in pairs]
        outputs = self.decode(
            *(encoding.embedding for encoding in encodings), *batches[len(encodings) :]
        )
        return outputs, tuple(encoding.penalty for encoding in encodings)

    def infer(self, batch: Any, tower: int) -> tuple[Array, Array | None]:
        """One tower's embeddings and, where it is the only tower, the head's outputs."""
        embedding = self.towers[tower](batch).embedding
        return embedding, self.decode(embedding) if len(self.towers) == 1 else None

    def decode(self, *inputs: Array) -> Array:
        """The head's outputs, from each tower's embeddings and any extras."""
        with jax.default_matmul_precision("highest"):
            outputs = self.head(*inputs)
        return outputs if self.output_layer is None else self.output_layer(outputs)
