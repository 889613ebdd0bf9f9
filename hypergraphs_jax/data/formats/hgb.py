"""The format of HGB (Lv et al., 2021): tab-separated files over one numbering of all nodes."""

import io
import json
import logging
from collections import defaultdict
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from importlib.resources.abc import Traversable
from typing import Any

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.data.dataset import TEST, TRAIN, Classes, Dataset, Links
from hypergraphs_jax.data.formats.archives import contents
from hypergraphs_jax.data.formats.number_lines import parse_number_lines
from hypergraphs_jax.data.formats.shared import (
    check_weights,
    damaged,
    mirrors,
    nodes_in,
    required,
    without_mirrors,
)
from hypergraphs_jax.data.limits import MOST_KINDS, MOST_WHOLE, all_whole, check_count
from hypergraphs_jax.graph.keys import find
from hypergraphs_jax.graph.typed import Graph, Relation, edge_matrix, same_matrix

log = logging.getLogger(__name__)

# Features are parsed in pieces of this size, which stay in the processor's cache.
_PIECE_BYTES = 2**19


@dataclass
class _Listed:
    """The lines of node.dat for one type."""

    ids: list[int] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    features: list[sp.csr_array] = field(default_factory=list)


class _Numbering:
    """From the files' node numbers to a type and its rows."""

    def __init__(
        self, file: Traversable, listed: dict[int, _Listed], types: dict[int, str]
    ) -> None:
        self.types, self._sizes = types, {kind: len(nodes.ids) for kind, nodes in listed.items()}
        ids = np.concatenate([nodes.ids for nodes in listed.values()])
        order = np.argsort(ids)
        self._ids = ids[order]
        self._types = np.repeat(list(listed), list(self._sizes.values()))[order]
        self._rows = np.concatenate([np.arange(len(nodes.ids)) for nodes in listed.values()])[order]
        if (np.diff(self._ids) == 0).any():
            raise damaged(file, "a node is listed twice")

    def locate(self, file: Traversable, ids: np.ndarray) -> tuple[int, np.ndarray]:
        places = find(ids, self._ids)
        if places.min() < 0:
            raise damaged(file, f"it names node {ids[places.argmin()]:.0f}, which node.dat lacks")
        if np.ptp(self._types[places]):
            raise damaged(file, "nodes of different types stand where one type is expected")
        return int(self._types[places[0]]), self._rows[places]

    def relation(
        self, file: Traversable, sources: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> Relation:
        (source, rows), (target, columns) = (self.locate(file, ids) for ids in (sources, targets))
        matrix = edge_matrix(rows, columns, (self._sizes[source], self._sizes[target]), weights)
        return Relation(self.types[source], self.types[target], matrix)


def _tabulated(text: str) -> dict[str, Any]:
    """The names in an info.dat of tab-separated tables, as Freebase has, in the JSON layout."""
    types, links, heading = {}, {}, []
    for line in text.splitlines():
        cells = [cell for cell in map(str.strip, line.split("\t")) if cell]
        if not cells or not cells[0].isdecimal():
            heading = cells
        elif heading == ["TYPE", "MEANING"] and len(cells) == 2:
            types[cells[0]] = cells[1].lower()
        elif heading == ["LINK", "START", "END", "MEANING"] and len(cells) == 4:
            links[cells[0]] = {"meaning": cells[3].lower()}
    return {"node.dat": types, "link.dat": links}


def _info(folder: Traversable) -> dict[str, Any]:
    """info.dat, which is optional and gives names only."""
    file = folder / "info.dat"
    text = contents(file).decode("utf-8-sig", errors="replace") if file.is_file() else "{}"
    try:
        return _tabulated(text) if "TYPE\t" in text else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise damaged(file, f"it is not JSON ({error})") from error


def _name(info: Any, default: str, *keys: str | int) -> str:
    """A name in info.dat, whose layouts differ in whether the middle level exists."""
    for key in keys:
        if isinstance(info, dict):
            info = info.get("node type") or info.get("link type") or info
            info = info.get(str(key)) if isinstance(info, dict) else None
    return info.encode(errors="replace").decode() if info and isinstance(info, str) else default


def _whole(text: bytes) -> int:
    if abs(number := int(text)) > MOST_WHOLE:
        raise ValueError(f"a number is beyond {MOST_WHOLE:.0e}")
    return number


def _read_nodes(file: Traversable) -> dict[int, _Listed]:
    listed: dict[int, _Listed] = defaultdict(_Listed)
    number = 0
    with file.open("rb") as raw:
        stream = io.BufferedReader(raw, _PIECE_BYTES)  # type: ignore[type-var]
        while lines := stream.readlines(_PIECE_BYTES):
            values: dict[int, list[bytes]] = defaultdict(list)
            try:
                for line in lines:
                    number += 1
                    if line.isspace():
                        continue
                    node, name, kind, *features = line.rstrip().split(b"\t", 3)
                    index = _whole(kind)
                    listed[index].ids.append(_whole(node))
                    listed[index].names.append(name.decode(errors="replace"))
                    values[index] += features
                for index, texts in values.items():
                    listed[index].features += [parse_number_lines(texts)] if texts else []
            except ValueError as error:
                raise damaged(file, f"at or shortly before line {number}, {error}") from error
            check_count(file, len(listed), "node types", MOST_KINDS)
    if not listed:
        raise damaged(file, "it is empty")
    for index, nodes in listed.items():
        shapes = np.array([piece.shape for piece in nodes.features])
        if len(shapes) and (np.ptp(shapes[:, 1]) or shapes[:, 0].sum() != len(nodes.ids)):
            raise damaged(file, f"nodes of type {index} differ in their number of features")
    return dict(sorted(listed.items()))


def _read_numbers(file: Traversable, columns: range | None = None) -> np.ndarray:
    text = contents(file)
    if not text or text.isspace():
        raise damaged(file, "it is empty")
    try:
        rows = np.loadtxt(io.BytesIO(text), comments=None, ndmin=2, usecols=columns)
    except ValueError as error:
        raise damaged(file, str(error)) from error
    if not rows.size or not all_whole(rows[:, :3] if columns else rows):
        raise damaged(file, f"nodes and relations must be whole numbers up to {MOST_WHOLE:.0e}")
    return rows


def _read_links(file: Traversable, numbering: _Numbering) -> dict[int, Relation]:
    """Relations by number, from rows of (source, target, relation, weight)."""
    links = _read_numbers(file, range(4))
    check_weights(file, links[:, 3])
    kinds = np.unique(links[:, 2])
    check_count(file, len(kinds), "relations", MOST_KINDS)
    return {
        int(kind): numbering.relation(file, *links[links[:, 2] == kind].T[[0, 1, 3]])
        for kind in kinds
    }


def _check_ends(file: Traversable, relation: Relation, like: Relation) -> None:
    if (relation.source, relation.target) != (like.source, like.target):
        raise damaged(file, f"its links do not join {like.source} to {like.target}")


def _read_pairs(file: Traversable, numbering: _Numbering, test: Relation) -> sp.csr_array:
    """From three lines: sources, targets, and 1 or 0. A pair that repeats keeps its count."""
    lines = _read_numbers(file)
    if len(lines) != 3 or set(lines[2]) != {0, 1}:
        raise damaged(file, "it must hold three lines: sources, targets, and both ones and zeros")
    listed = numbering.relation(file, lines[0], lines[1], 2 * lines[2] - 1)
    _check_ends(file, listed, test)
    pairs = listed.adjacency
    cancelled = abs(pairs).sum(dtype=float) < lines.shape[1]
    if cancelled or not same_matrix(pairs > 0, pairs * test.adjacency != 0):
        raise damaged(file, "its ones and zeros disagree with each other or with link.dat.test")
    return pairs


def _read_labels(file: Traversable) -> np.ndarray:
    """Rows of (node, label)."""
    pairs = []
    for number, line in enumerate(contents(file).splitlines(), 1):
        try:
            if line.strip():
                node, _, _, labels = line.split(b"\t")
                pairs += [(_whole(node), _whole(label)) for label in labels.split(b",")]
        except ValueError as error:
            raise damaged(file, f"line {number} is not 'node, name, type, labels'") from error
    return np.array(pairs, np.int64).reshape(-1, 2)


def _read_classes(folder: Traversable, numbering: _Numbering, graph: Graph, info: Any) -> Classes:
    file, test_file = required(folder, "label.dat"), folder / "label.dat.test"
    train = _read_labels(file)
    test = _read_labels(test_file) if test_file.is_file() else train[:0]
    if not len(train):
        raise damaged(file, "it is empty")
    if np.isin(test[:, 0], train[:, 0]).any():
        raise damaged(test_file, "it names nodes that label.dat names too")
    if (folder / "label.dat.test_full").is_file():
        log.warning(
            "This is HGB's old release. Its test set is partial, so scores are not comparable "
            "with published ones. The shuffled label.dat.test_full is never scored."
        )
    pairs = np.concatenate([train, test])
    kind, rows = numbering.locate(file, pairs[:, 0])
    node_type = numbering.types[kind]
    split = np.zeros(len(graph.nodes[node_type]), np.int8)
    split[rows] = np.repeat([TRAIN, TEST], [len(train), len(test)])
    multilabel = len(np.unique(train, axis=0)) > len(np.unique(train[:, 0]))
    if not multilabel and len(np.unique(test, axis=0)) > len(np.unique(test[:, 0])):
        raise damaged(test_file, "a node has several labels, and none in label.dat has")
    names = {k: _name(info, str(k), "label.dat", kind, k) for k in np.unique(pairs[:, 1])}
    if len(set(names.values())) < len(names):
        raise damaged(folder / "info.dat", "two classes share a name")
    labels = [names[label] for label in pairs[:, 1]]
    return Classes.of(node_type, len(split), rows, labels, multilabel=multilabel, split=split)


def _with_test_links(
    folder: Traversable,
    numbering: _Numbering,
    named: dict[int, tuple[str, Relation]],
    kind: int,
    test: Relation,
) -> tuple[dict[str, Relation], Links]:
    """The relations with one's test links added and its mirror left out, and the task."""
    file = folder / "link.dat.test"
    if kind not in named:
        raise damaged(file, f"it names relation {kind}, which link.dat lacks")
    name, train = named[kind]
    _check_ends(file, test, train)
    if twice := (train.adjacency * test.adjacency).nnz:
        log.warning("%d test links are in link.dat too. They are left out of training.", twice)
    whole = replace(train, adjacency=train.adjacency.maximum(test.adjacency))
    split = (TRAIN * (train.adjacency > 0)).maximum(TEST * (test.adjacency > 0)).astype(np.int8)
    files = [f for f in folder.iterdir() if fnmatchcase(f.name, f"[!.]*_ini_{kind}_label.txt")]
    pairs = _read_pairs(min(files, key=str), numbering, test) if files else None
    rest = [
        (other_name, other)
        for other_name, other in named.values()
        if other is not train and not any(mirrors(other, r, weights=False) for r in (train, whole))
    ]
    return without_mirrors([(name, whole), *rest]), Links(name, split, pairs)


def read_hgb(folder: Traversable) -> Dataset:
    """Counts and widths come from the data. With a link.dat.test, the task is to predict links."""
    info = _info(folder)
    listed = _read_nodes(file := required(folder, "node.dat"))
    types = {kind: _name(info, f"type{kind}", "node.dat", kind) for kind in listed}
    if len(set(types.values())) < len(types):
        raise damaged(folder / "info.dat", "two node types share a name")
    numbering = _Numbering(file, listed, types)
    nodes = {
        types[kind]: nodes_in(
            file,
            found.ids,
            sp.vstack(found.features, format="csr") if found.features else None,
            found.names if any(found.names) else None,
        )
        for kind, found in listed.items()
    }

    named = {
        kind: (_name(info, f"{r.source}_{r.target}", "link.dat", kind, "meaning"), r)
        for kind, r in _read_links(required(folder, "link.dat"), numbering).items()
    }
    if (folder / "link.dat.test").is_file():
        tests = _read_links(folder / "link.dat.test", numbering).items()
        tasks = [_with_test_links(folder, numbering, named, *test) for test in tests]
        first, *further = (Dataset(Graph(nodes, relations), task) for relations, task in tasks)
        fixed = all(task.pairs is not None for _, task in tasks)
        if further:
            log.warning(
                "link.dat.test holds %d relations. The task is the first, %s. %s",
                *(len(tasks), tasks[0][1].relation),
                "HGB's scores are means over all, so each other one gets a training of its own."
                if fixed
                else "HGB's scores need fixed pairs for each.",
            )
        if not fixed:
            return replace(first, task=replace(tasks[0][1], pairs=None))
        return replace(first, further=further)
    graph = Graph(nodes, without_mirrors(named.values()))
    return Dataset(graph, _read_classes(folder, numbering, graph, info))
