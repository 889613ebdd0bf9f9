"""Low-rank bases, for compressing features before they are propagated."""

import numpy as np

from hypergraphs_jax.graph.matrices import Matrix

_POWER_STEPS = 2
_OVERSAMPLING = 16
_MOST_ROWS = 50_000  # more rows barely change a basis
# Directions with less than this share of the largest one's energy are rounding noise in float32.
_NOISE = 1e-6


def _principal_axes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal directions ``[width, rank]`` by falling energy, and that energy."""
    energy, axes = np.linalg.eigh((rows.T @ rows).astype(np.float64))
    kept = np.flatnonzero(energy > _NOISE * energy.max(initial=0))[::-1]
    return axes[:, kept].astype(np.float32), energy[kept].astype(np.float32)


def top_basis(matrix: Matrix, rank: int) -> np.ndarray:
    """Up to ``rank`` leading right singular vectors ``[columns, rank]``, by subspace iteration."""
    matrix = matrix[:: -(-matrix.shape[0] // _MOST_ROWS) or 1]
    columns = matrix.shape[1]
    if columns <= rank:
        return np.eye(columns, dtype=np.float32)
    basis = np.random.default_rng(0).standard_normal((columns, rank + _OVERSAMPLING), np.float32)
    for _ in range(_POWER_STEPS):
        images = matrix @ basis
        axes, energy = _principal_axes(images)
        basis = matrix.T @ (images @ (axes / np.sqrt(energy)))
        axes, energy = _principal_axes(basis)
        basis = basis @ (axes / np.sqrt(energy))
    return np.ascontiguousarray(basis[:, :rank])
