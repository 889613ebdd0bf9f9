"""A model's towers under a task's head."""

from typing import Any

import flax.linen as nn
from jax import Array


class Network(nn.Module):
    """Its parameters are ``towers_0``, ``towers_1``... and ``head``."""

    towers: tuple[nn.Module, ...]
    head: nn.Module

    def __call__(self, batches: tuple, *, train: bool = False) -> tuple[Array, tuple[Array, ...]]:
        """The head's outputs and each tower's penalty, from a batch per tower."""
        pairs = zip(self.towers, batches, strict=True)
        encodings = [tower(batch, train=train) for tower, batch in pairs]
        outputs = self.head(*(encoding.embedding for encoding in encodings))
        return outputs, tuple(encoding.penalty for encoding in encodings)

    def embed(self, batch: Any, tower: int) -> Array:
        """One tower's embeddings."""
        return self.towers[tower](batch).embedding

    def decode(self, *embeddings: Array) -> Array:
        """The head alone."""
        return self.head(*embeddings)
