"""The schema as a picture: types on a ring, and one line for each pair that is joined."""

from collections import defaultdict
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import depth_first_order

from hypergraphs_jax.analysis.report.words import shortened, width
from hypergraphs_jax.graph.typed import Graph

# In pixels.
_BOX = np.array([66, 22])  # half of a box
_RING, _ROW, _LOOP = 150, 125, 62
_LETTER, _LINE = 7, 16

_LONGEST = 15  # letters of a name
_MOST_LABELS = 12  # among more lines, nobody could tell whose a label is


def _ring(names: list[str], pairs: list[tuple[str, str]]) -> dict[str, np.ndarray]:
    """Each type's place. Depth-first order keeps joined types close, so few lines cross."""
    size = len(names)
    joined = np.zeros((size, size))
    for source, target in pairs:
        joined[names.index(source), names.index(target)] = 1
    hub = int(np.argmax(joined.sum(axis=0) + joined.sum(axis=1)))
    reached = depth_first_order(sp.csr_array(joined), hub, directed=False)[0]
    turns = np.arange(size) / size
    side = np.sin(2 * np.pi * turns).round(9)
    x = _RING * (np.sign(side) + side) / 2
    y = _ROW * max(size, 3) * (0.25 - np.abs(turns - 0.5))
    order = dict.fromkeys([*reached, *range(size)])
    return {names[index]: place for index, place in zip(order, np.c_[x, y], strict=True)}


def _line(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Points from one box's edge to another's: a loop, straight, or around the boxes between."""
    t = np.linspace(0, 1, 200)[:, None]
    points = (1 - t) * start + t * end
    if (start == end).all():
        up, angle = 1 if start[1] > 0 else -1, 2 * np.pi * t
        points += [38 * np.sign(start[0]), up * _LOOP / 2]
        points += 22 * np.c_[np.sin(angle), -up * np.cos(angle)]
    elif abs(start[1] - end[1]) > 1.1 * _ROW:
        points[:, :1] *= 1 - (4 * t * (1 - t)) ** 0.5 * 0.85
    outside = [(np.abs(points - box) > _BOX + 2).any(axis=1) for box in (start, end)]
    return points[outside[0] & outside[1]]


def _label(text: str, points: np.ndarray, taken: list[tuple[np.ndarray, np.ndarray]]) -> Any:
    """A label at a free place along a line, which it adds to those ``taken``. None: no room."""
    text = shortened(text, _LONGEST)
    half = np.array([_LETTER * width(text), _LINE]) / 2
    for share in 0.5, 0.35, 0.65:
        place = points[int(share * len(points))]
        if all((np.abs(place - other) > half + size).any() for other, size in taken):
            taken.append((place, half))
            return {"text": text, "at": place.round()}
    return None


def schema(graph: Graph, predicted: str | None = None) -> dict[str, Any]:
    """The picture's ``view``, ``boxes`` and ``lines``. A ``predicted`` relation is marked."""
    pairs: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name, relation in graph.relations.items():
        ends = relation.source, relation.target
        pairs[ends[::-1] if ends[::-1] in pairs else ends].append(name)
    places = _ring(list(graph.nodes), list(pairs))
    taken, lines = [(place, _BOX) for place in places.values()], []
    for (source, target), names in pairs.items():
        points = _line(places[source], places[target])
        text = names[0] if len(names) == 1 else f"{len(names)} relations"
        lines.append(
            {
                "names": names,
                "points": points[np.linspace(0, len(points) - 1, 20).astype(int)].round(1),
                "both_ways": any(graph.relations[name].source != source for name in names),
                "marked": predicted in names,
                "label": _label(text, points, taken) if len(pairs) <= _MOST_LABELS else None,
            }
        )
    heights = [place[1] for place in places.values()]
    side = _RING + _BOX[0] + 14
    return {
        "view": (-side, min(heights) - _LOOP - 4, 2 * side, np.ptp(heights) + 2 * _LOOP + 8),
        "half": _BOX,
        "boxes": [
            {
                "name": name,
                "text": shortened(name, _LONGEST),
                "size": len(graph.nodes[name]),
                "at": at,
            }
            for name, at in places.items()
        ],
        "lines": lines,
    }
