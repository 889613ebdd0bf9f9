"""The contents of a graph.toml, checked. docs/graph-toml.md describes every key."""

import os
import tomllib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hypergraphs_jax.data.described.sections import SOURCE_KEYS, Document, Section
from hypergraphs_jax.data.tables.source import FILE_SPLIT, ROW, Source, folded
from hypergraphs_jax.data.tables.times import DATE_ORDERS
from hypergraphs_jax.errors import InputError

FEATURE_KINDS = ("numeric", "categorical", "text")
EDGE_KINDS = ("numeric", "categorical")
_LABEL_KEYS = ["kind", "node", "label", "id", "split", *SOURCE_KEYS]
_TASK_KEYS = {
    "classify": [*_LABEL_KEYS, "separator"],
    "regress": _LABEL_KEYS,
    "link": ["kind", "edge", "split"],
}


@dataclass(frozen=True)
class NodeSpec:
    """A ``[nodes.<type>]`` entry."""

    source: Source
    id: str  # a column, or ROW
    name: str
    features: list[tuple[str, str]]  # (kind, column)
    date_order: str

    @property
    def columns(self) -> list[str]:
        """The columns that it reads."""
        return [self.id, *filter(None, [self.name]), *(column for _, column in self.features)]

    @property
    def listable(self) -> list[str]:
        """The columns that may be stored as lists."""
        return [column for kind, column in self.features if kind == "text"]


@dataclass(frozen=True)
class End:
    """One end of an ``[[edges]]`` entry."""

    type: str
    columns: list[str]


@dataclass(frozen=True)
class EdgeSpec:
    """An ``[[edges]]`` entry."""

    source: Source
    name: str
    ends: tuple[End, End]
    separator: str
    weight: str
    time: str
    date_order: str
    features: list[tuple[str, str]]  # (kind, column)

    @property
    def columns(self) -> list[str]:
        """The columns that it reads."""
        ends = [column for end in self.ends for column in end.columns]
        measured = [column for _, column in self.features]
        return [*ends, *filter(None, [self.weight, self.time]), *measured]

    @property
    def listable(self) -> list[str]:
        """The columns that may be stored as lists."""
        return self.ends[1].columns


@dataclass(frozen=True)
class LabelSpec:
    """A ``[task]`` entry that classifies or regresses."""

    source: Source
    kind: str
    node: str
    id: str
    label: str
    separator: str
    split: str

    @property
    def columns(self) -> list[str]:
        """The columns that it reads."""
        return [self.id, self.label, *filter(None, [self.split])]

    @property
    def listable(self) -> list[str]:
        """The columns that may be stored as lists."""
        return [self.label] if self.kind == "classify" else []


@dataclass(frozen=True)
class LinkSpec:
    """A ``[task]`` entry that predicts links."""

    edge: str
    split: str = ""  # a column of the edge table
    by_time: bool = False
    per_source: bool = False


@dataclass(frozen=True)
class GraphSpec:
    """A whole graph.toml. ``description`` is its content, with no frame and no absolute path."""

    nodes: dict[str, NodeSpec]
    edges: list[EdgeSpec]
    task: LabelSpec | LinkSpec | None
    description: dict[str, Any]

    def columns(self, entry: NodeSpec | EdgeSpec | LabelSpec) -> list[str]:
        """The columns to read for an entry. The relation to predict may hold the split."""
        task = self.task
        linked = (
            isinstance(task, LinkSpec) and isinstance(entry, EdgeSpec) and entry.name == task.edge
        )
        return [*entry.columns, *([task.split] if task and task.split and linked else [])]

    @property
    def optional(self) -> list[str]:
        """The columns that some of a table's files may lack: the label and its split."""
        return [self.task.label, self.task.split] if isinstance(self.task, LabelSpec) else []

    def as_stored(self, entry: NodeSpec | EdgeSpec | LabelSpec) -> set[str]:
        """The columns that serve only as numbers or as ends of edges, and so need no text."""
        uses = []
        if isinstance(entry, NodeSpec):
            uses = [column for kind, column in entry.features if kind == "numeric"]
        elif isinstance(entry, EdgeSpec):
            uses = [*entry.ends[0].columns, *entry.ends[1].columns, entry.weight]
        return set(uses).difference(Counter(self.columns(entry)) - Counter(uses))


def _paths(source: Source) -> list[str]:
    return [os.path.realpath(path) for path in source.listed]


def _node(section: Section) -> NodeSpec:
    section.allow(["id", "name", *FEATURE_KINDS, *SOURCE_KEYS, "date_order"])
    features = [(kind, column) for kind in FEATURE_KINDS for column in section.texts(kind)]
    source = section.source()
    order = section.text("date_order", "", among=DATE_ORDERS)
    return NodeSpec(source, section.text("id", ROW), section.text("name", ""), features, order)


def _end(edge: Section, key: str, source: Source, nodes: dict[str, NodeSpec]) -> End:
    value = edge.values.get(key)
    if isinstance(value, list) and len(value) == 2:
        edge.values[key] = value = dict(zip(["type", "column"], value, strict=True))
    if isinstance(value, dict):
        end = edge.inner(key).allow(["type", "column"])
        if end.texts("column"):
            return End(end.text("type"), end.texts("column"))
        own = nodes.get(end.text("type"))
        if own and own.id == ROW and _paths(own.source) == _paths(source):
            return End(end.text("type"), [ROW])
    raise edge.error(
        f'give the end as {key} = {{ type = "...", column = "..." }}. Only a type whose rows are '
        "numbered needs no column, in its own table."
    )


def _edge(section: Section, nodes: dict[str, NodeSpec]) -> EdgeSpec:
    keys = ["name", "source", "target", "separator", "weight", "time", *SOURCE_KEYS, "date_order"]
    source = section.allow([*keys, *EDGE_KINDS]).source()
    features = [(kind, column) for kind in EDGE_KINDS for column in section.texts(kind)]
    ends = _end(section, "source", source, nodes), _end(section, "target", source, nodes)
    name = section.text("name", f"{ends[0].type}_{ends[1].type}")
    separator = section.text("separator", "")
    weight, time = section.text("weight", ""), section.text("time", "")
    order = section.text("date_order", "", among=DATE_ORDERS)
    return EdgeSpec(source, name, ends, separator, weight, time, order, features)


def _by_file(section: Section, sources: list[Source]) -> str:
    if any(source.table is not None for source in sources):
        raise section.error("a data frame has no file to be split by. Name a column as the split.")
    return FILE_SPLIT


def _labels(section: Section, nodes: dict[str, NodeSpec], edges: list[EdgeSpec]) -> LabelSpec:
    types = dict.fromkeys([*nodes, *(end.type for edge in edges for end in edge.ends)])
    kind, node = section.text("kind"), section.text("node", among=tuple(types))
    own = nodes.get(node)
    if own and not {"file", "table"} & set(section.values):
        if stray := set(section.values) & set(SOURCE_KEYS):
            raise section.error(
                f"{stray.pop()!r} needs `file` beside it, or belongs in [nodes.{node}]."
            )
        source = own.source
    else:
        source = section.source()
    if not isinstance(section.values.get("split"), dict):
        split = section.text("split", "")
    elif section.values["split"] == {"by": "file"}:
        split = _by_file(section, [source])
    else:
        raise section.error(
            "only links are split by time. Name a column of train, validation and test, or write "
            'split = { by = "file" }.'
        )
    id_column = section.text("id", own.id if own else None)
    if own and id_column == ROW and _paths(source) != _paths(own.source):
        raise section.error(
            f"the rows of {node!r} are numbered, so labels in another table need an `id` that "
            "holds those numbers. Name it, or put the labels in the nodes' own table."
        )
    label, separator = section.text("label"), section.text("separator", "")
    return LabelSpec(source, kind, node, id_column, label, separator, split)


def _links(section: Section, edges: list[EdgeSpec]) -> LinkSpec:
    if not edges:
        raise section.error("there is no relation to predict. Add one under [[edges]].")
    name = section.text("edge", among=tuple(dict.fromkeys(edge.name for edge in edges)))
    if not isinstance(section.values.get("split"), dict):
        return LinkSpec(name, section.text("split", ""))
    split = section.inner("split").allow(["by", "per"])
    if split.text("by", among=("time", "file")) == "file":
        sources = [edge.source for edge in edges if edge.name == name]
        return LinkSpec(name, _by_file(split.allow(["by"]), sources))
    if not all(edge.time for edge in edges if edge.name == name):
        raise split.error(f'{name!r} has no times. Add time = "<column>" to its [[edges]] entry.')
    return LinkSpec(name, by_time=True, per_source=bool(split.text("per", "", among=("source",))))


def _share_rows(a: Source, b: Source) -> bool:
    apart = any(b.where.get(column, value) != value for column, value in a.where.items())
    return bool(set(_paths(a)) & set(_paths(b))) and not apart


def _refuse_leaks(section: Section, spec: GraphSpec) -> None:
    """Neither the label nor the split may reach the model as an input."""
    uses = [
        (n.source, column, "a feature") for n in spec.nodes.values() for _, column in n.features
    ]
    for edge in spec.edges:
        columns = [*edge.ends[0].columns, *edge.ends[1].columns, edge.weight]
        columns += [column for _, column in edge.features]
        uses += [(edge.source, column, f"part of the relation {edge.name!r}") for column in columns]
    task = spec.task
    if isinstance(task, LabelSpec):
        hidden = [(task.source, task.label, "label"), (task.source, task.split, "split")]
        uses += [
            (edge.source, column, f"the `where` of the relation {edge.name!r}")
            for edge in spec.edges
            for column in edge.source.where
            if folded(column) == folded(task.label)
        ]
    else:
        hidden = [
            (e.source, task.split, "split") for e in spec.edges if task and e.name == task.edge
        ]
    for source, name, what in hidden:
        for other, column, role in uses:
            if name and folded(column) == folded(name) and _share_rows(source, other):
                raise section.error(
                    f"the {what} {name!r} of {source.file.name} is also {role}, which would hand "
                    "the model its answers. Remove it there."
                )


def check_spec(values: Mapping[str, Any], origin: str, folder: Path) -> GraphSpec:
    """Check the content of a graph.toml, whose paths start at ``folder``. No file is opened."""
    document = Document(values, origin, folder)
    top = document.top.allow(["nodes", "edges", "task"])
    if not isinstance(top.values.get("edges", []), list):
        raise top.error("write each relation under [[edges]], with double brackets.")
    nodes = {
        name: _node(Section(document, f"[nodes.{name}]", entry))
        for name, entry in top.inner("nodes").values.items()
    }
    edges = [
        _edge(Section(document, f"[[edges]] number {number}", entry), nodes)
        for number, entry in enumerate(top.values.get("edges", []), 1)
    ]
    if not nodes and not edges:
        raise top.error("there are no nodes and no edges. Add [nodes.<type>] or [[edges]].")
    joined: dict[str, list[str]] = {}
    for edge in edges:
        types = [end.type for end in edge.ends]
        if joined.setdefault(edge.name, types) != types:
            raise top.error(
                f"two relations between other types are called {edge.name!r}. Rename one."
            )
    if "task" not in top.values:
        return GraphSpec(nodes, edges, None, document.description())
    section = Section(document, "[task]", top.values["task"])
    kind = section.text("kind", among=tuple(_TASK_KEYS))
    section.allow(_TASK_KEYS[kind])
    task = _links(section, edges) if kind == "link" else _labels(section, nodes, edges)
    spec = GraphSpec(nodes, edges, task, document.description())
    _refuse_leaks(section, spec)
    return spec


def read_values(path: Path) -> dict[str, Any]:
    """The content of a graph.toml, unchecked."""
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}. Check the path and its rights.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}. Correct it there.") from error


def read_spec(path: Path) -> GraphSpec:
    """Read and check a graph.toml. No table is opened yet."""
    return check_spec(read_values(path), str(path), path.parent)
