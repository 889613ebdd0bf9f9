"""Seeded power-law graphs with planted labels, written as Parquet files and a graph.toml.

Classes fall into areas. An edge mostly ignores classes or keeps to an area, and seldom keeps to a
class; features are a class's centre under much noise. So neither tells the label by itself.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

_WITHIN_CLASS, _WITHIN_AREA, _CLASSES_PER_AREA = 0.04, 0.4, 10
_TAIL = 1.5  # of the nodes' Pareto weights: degrees fall with the power 2.5
_SIGNAL = 2.2  # the length of a class's centre, against noise of one in each feature
_SPLIT = {"train": 0.855, "validation": 0.088, "test": 0.057}  # ogbn-mag's shares


class Shape(NamedTuple):
    """The sizes of a graph. The first node type has the features and the labels."""

    nodes: Mapping[str, int]
    relations: Mapping[str, tuple[str, str, int]]
    features: int
    classes: int
    hub: int = 0  # the edges of one more node, which is of the first type

    def scaled(self, share: float) -> "Shape":
        """With this share of the nodes and edges."""
        relations = {name: (*r[:2], round(r[2] * share)) for name, r in self.relations.items()}
        nodes = {name: round(count * share) for name, count in self.nodes.items()}
        return self._replace(nodes=nodes, relations=relations)


MAG = Shape(
    {"paper": 736_389, "author": 1_134_649, "institution": 8_740, "field": 59_965},
    {
        "writes": ("author", "paper", 7_145_660),
        "cites": ("paper", "paper", 5_416_271),
        "about": ("paper", "field", 7_505_078),
        "works_at": ("author", "institution", 1_043_998),
    },
    features=128,
    classes=349,
)


class _Type:
    """Nodes sorted by class, each drawn in proportion to its weight."""

    def __init__(self, count: int, classes: int, rng: np.random.Generator) -> None:
        shares = 1 / np.sqrt(np.arange(classes) + 1.0)
        self.classes = np.sort(rng.choice(classes, count, p=shares / shares.sum()))
        self.ids, self._rng = rng.permutation(count), rng
        self._bounds = np.r_[0, np.cumsum(1 + rng.pareto(_TAIL, count))]

    def draw(self, first: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """A node for each range of classes."""
        low, high = (self._bounds[np.searchsorted(self.classes, end)] for end in (first, stop))
        found = np.searchsorted(self._bounds, self._rng.uniform(low, high), "right") - 1
        return np.minimum(found, len(self.ids) - 1)


def _edges(
    source: _Type, target: _Type, count: int, classes: int, rng: np.random.Generator
) -> dict:
    sources = np.sort(source.draw(np.zeros(count, int), np.full(count, classes)))
    reach = rng.choice(
        [1, min(_CLASSES_PER_AREA, classes), classes],
        count,
        p=[_WITHIN_CLASS, _WITHIN_AREA, 1 - _WITHIN_CLASS - _WITHIN_AREA],
    )
    first = source.classes[sources] // reach * reach
    return {"source": source.ids[sources], "target": target.ids[target.draw(first, first + reach)]}


def _entry(name: str, source: str, target: str) -> str:
    return (
        f'[[edges]]\nname = "{name}"\nfile = "{name}.parquet"\n'
        f'source = {{ type = "{source}", column = "source" }}\n'
        f'target = {{ type = "{target}", column = "target" }}\n'
    )


def write_graph(shape: Shape, folder: Path, seed: int = 0) -> Path:
    """Write the tables, and return the graph.toml that describes them."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, main = np.random.default_rng(seed), next(iter(shape.nodes))
    types = {name: _Type(count, shape.classes, rng) for name, count in shape.nodes.items()}
    labels, entries = types[main].classes, []
    columns = {"id": types[main].ids, "label": labels}
    columns["split"] = rng.choice(list(_SPLIT), len(labels), p=list(_SPLIT.values()))
    for name in (features := [f"x{i}" for i in range(shape.features)]):
        centres = rng.normal(0, _SIGNAL / np.sqrt(shape.features), shape.classes)
        columns[name] = (centres[labels] + rng.normal(size=len(labels))).astype(np.float32)
    pq.write_table(pa.table(columns), folder / f"{main}.parquet", use_dictionary=["split"])
    for name, (source, target, count) in shape.relations.items():
        edges = _edges(types[source], types[target], count, shape.classes, rng)
        pq.write_table(pa.table(edges), folder / f"{name}.parquet")
        entries.append(_entry(name, source, target))
    if shape.hub:
        fans = {"source": np.arange(shape.hub), "target": np.zeros(shape.hub, int)}
        pq.write_table(pa.table(fans), folder / "follows.parquet")
        entries.append(_entry("follows", "fan", main))
    (file := folder / "graph.toml").write_text(
        f'[nodes.{main}]\nfile = "{main}.parquet"\nid = "id"\nnumeric = {features}\n\n'
        + "\n".join(entries)
        + f'\n[task]\nkind = "classify"\nnode = "{main}"\nlabel = "label"\nsplit = "split"\n'
    )
    return file
