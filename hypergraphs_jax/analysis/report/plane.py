"""Points in a plane, for pictures."""

import numpy as np
from sklearn.manifold import TSNE

_PERPLEXITY = 30
_STEPS = 500


def principal_plane(points: np.ndarray) -> np.ndarray:
    """Two orthonormal directions ``[d, 2]`` of most variance. With d = 1 the second is zero."""
    centred = points - points.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    return np.pad(axes, ((0, 0), (0, 2 - axes.shape[1])))


def tsne(points: np.ndarray) -> np.ndarray:
    """Places ``[N, 2]`` that keep neighbours together."""
    places = (points - points.mean(axis=0)) @ principal_plane(points)
    if len(points) < 4 or not places.any():
        return places
    perplexity, start = min(_PERPLEXITY, (len(points) - 1) / 3), 1e-4 * places / places.std()
    return TSNE(perplexity=perplexity, init=start, max_iter=_STEPS).fit_transform(points)
