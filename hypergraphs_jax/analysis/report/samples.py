"""The nodes that the maps and disks show, and their colours."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from hypergraphs_jax.analysis.report.words import ranges
from hypergraphs_jax.data.dataset import TEST, TRAIN, VALIDATION, Classes, Links, NodeTask, Stated
from hypergraphs_jax.run.trained import Run

_MOST = 1000
_GREY = "#c3c9d0"
_PALETTE = [to_hex(colormaps["tab10"](i)) for i in (0, 1, 2, 3, 4, 5, 6, 8, 9)] + ["#1b2a49"]


class Sample(NamedTuple):
    """Some nodes of one tower's type. Rows are in `Nodes.order`, so the first are a random few."""

    node_type: str
    rows: np.ndarray
    colours: np.ndarray  # of each row
    legend: list[tuple[str, str]]  # colour and meaning
    trained: int = 0  # how many of them some member trained on


def _coloured(size: int, groups: Sequence[np.ndarray], palette: list[str]) -> np.ndarray:
    colours = np.full(size, _GREY)
    for at, colour in zip(groups, palette, strict=False):
        colours[at] = colour
    return colours


def _by_value(values: np.ndarray) -> tuple[np.ndarray, list[tuple[str, str]]]:
    spans, groups = zip(*ranges(values), strict=True)
    palette = [to_hex(each) for each in colormaps["viridis"](np.linspace(0, 0.92, len(groups)))]
    return _coloured(len(values), groups, palette), list(zip(palette, spans, strict=True))


def _by_class(stated: Classes) -> tuple[np.ndarray, list[tuple[str, str]]]:
    """The largest classes get a colour each. A node in several takes the rarest one's."""
    sizes = stated.labels.sum(axis=0)
    largest = np.argsort(-sizes, kind="stable")[: len(_PALETTE)]
    groups = [stated.labels[:, [column]].nonzero()[0] for column in largest]
    colours = _coloured(stated.labels.shape[0], groups, _PALETTE)
    legend = [(colour, stated.classes[c]) for colour, c in zip(_PALETTE, largest, strict=False)]
    return colours, [each for each in [*legend, (_GREY, "other classes")] if each[0] in colours]


def _labelled(stated: NodeTask, trained: np.ndarray) -> Sample:
    """Held-out nodes first, since a model separates its training nodes too well."""
    assert stated.split is not None
    parts = [np.flatnonzero(stated.split == part) for part in (TEST, VALIDATION, TRAIN)]
    rows = np.concatenate(parts)[:_MOST]
    taken = stated.take(rows)
    coloured = _by_class(taken) if isinstance(taken, Classes) else _by_value(taken.values)
    return Sample(stated.node_type, rows, *coloured, int(trained[rows].sum()))


def samples(run: Run, stated: Stated) -> list[Sample]:
    """One for each tower, coloured by label or by number of links. ``stated`` is in order."""
    graph = run.data.graph
    if not isinstance(stated, Links):
        trained = np.any(np.equal(run.splits, TRAIN), axis=0)
        return [_labelled(stated, trained[graph.nodes[stated.node_type].order])]
    ends = graph.relations[stated.relation]
    links = graph.in_order(stated.relation, ends.adjacency).astype(bool)
    degrees = links.sum(axis=1)[:_MOST], links.sum(axis=0)[:_MOST]
    return [
        Sample(name, np.arange(len(each)), *_by_value(each))
        for name, each in zip((ends.source, ends.target), degrees, strict=True)
    ]
