"""Points in a plane, for pictures."""

import numpy as np

_PERPLEXITY = 30
_STEPS, _EARLY_STEPS, _EXAGGERATION = 260, 60, 12
_TINY = 1e-12  # coinciding points have no spread to divide by


def principal_plane(points: np.ndarray) -> np.ndarray:
    """Two orthonormal directions ``[d, 2]`` of most variance. With d = 1 the second is zero."""
    centred = points - points.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    return np.pad(axes, ((0, 0), (0, 2 - axes.shape[1])))


def _squared_distances(points: np.ndarray, plus: float = 0) -> np.ndarray:
    squares, ones = np.sum(points**2, axis=1), np.ones(len(points), points.dtype)
    return np.c_[points, squares + plus, ones] @ np.c_[-2 * points, ones, squares].T


def _affinities(points: np.ndarray) -> np.ndarray:
    """Symmetric ``[N, N]``, with sum one. Each point's bandwidth is found by bisection."""
    size = len(points)
    count, distances = min(3 * _PERPLEXITY, size - 1), _squared_distances(points)
    np.fill_diagonal(distances, np.inf)
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    gaps = np.take_along_axis(distances, nearest, 1)
    gaps -= gaps.min(axis=1, keepdims=True)
    gaps /= gaps.mean(axis=1, keepdims=True) + _TINY
    sharpness = np.ones((size, 1))
    for step in 0.5 ** np.arange(-3, 9):
        weights = np.exp(-sharpness * gaps)
        total = weights.sum(axis=1, keepdims=True)
        entropy = np.log(total) + np.sum(sharpness * gaps * weights / total, 1, keepdims=True)
        sharpness *= np.exp(step * np.sign(entropy - np.log(count / 3)))
    affinities = np.zeros((size, size), np.float32)
    np.put_along_axis(affinities, nearest, weights / total, 1)
    return (affinities + affinities.T) / (2 * size)


def tsne(points: np.ndarray) -> np.ndarray:
    """Places ``[N, 2]`` that keep neighbours together, by exact t-SNE, at a cost of N²."""
    points = points - points.mean(axis=0, dtype=float)
    places = points @ principal_plane(points)
    if len(points) < 4:
        return places
    affinities, ones = _affinities(points), np.ones(len(points), np.float32)
    places = (0.01 * places / (places.std() + _TINY)).astype(np.float32)
    velocity = np.zeros_like(places)
    for step in range(_STEPS):
        pull = _EXAGGERATION if step < _EARLY_STEPS else 1
        nearness = np.reciprocal(_squared_distances(places, plus=1))
        forces = nearness * (-1 / (pull * (ones @ nearness @ ones - len(places))))
        forces += affinities
        forces *= nearness
        gradient = (forces @ ones)[:, None] * places - forces @ places
        velocity = 0.8 * velocity - len(places) * gradient
        places += velocity
    return places
