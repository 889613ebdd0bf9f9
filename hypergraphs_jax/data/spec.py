"""The contents of a graph.toml, checked. docs/graph-toml.md describes every key."""

import codecs
import tomllib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from hypergraphs_jax.data.tables import Source, folded
from hypergraphs_jax.errors import InputError, choices

FEATURE_KINDS = ("numeric", "categorical", "text")
_SOURCE_KEYS = [spec.name for spec in fields(Source) if spec.name != "table"]


@dataclass(frozen=True)
class NodeSpec:
    """A ``[nodes.<type>]`` entry."""

    source: Source
    id: str
    name: str
    features: list[tuple[str, str]]  # (kind, column)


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


@dataclass(frozen=True)
class TaskSpec:
    """The ``[task]`` entry."""

    source: Source
    node: str
    id: str
    label: str
    separator: str
    split: str


@dataclass(frozen=True)
class GraphSpec:
    """A whole graph.toml."""

    nodes: dict[str, NodeSpec]
    edges: list[EdgeSpec]
    task: TaskSpec | None


class _Section:
    """A TOML table whose values are checked as they are taken."""

    def __init__(self, path: Path, title: str, values: Any, keys: list[str] | None) -> None:
        self.path, self.title, self.values = path, title, values
        if not isinstance(values, dict):
            raise self.error("this must be a table of keys and values.")
        for key in values:
            if keys is not None and key not in keys:
                raise self.error(f"unknown key {key!r}. {choices(key, keys)}")

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.path}, {self.title}: {problem}")

    def text(self, key: str, default: str | None = None, among: tuple[str, ...] = ()) -> str:
        if key not in self.values:
            if default is None:
                raise self.error(f"{key!r} is missing. Add it.")
            return default
        value = self.values[key]
        if not isinstance(value, str) or not value:
            raise self.error(f"{key!r} must be text in quotes, and not empty.")
        if among and value not in among:
            raise self.error(f"{key!r} cannot be {value!r}. {choices(value, among)}")
        return value

    def texts(self, key: str) -> list[str]:
        values = self.values.get(key, [])
        values = [values] if isinstance(values, str) else values
        if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
            raise self.error(f'{key!r} must be a list of texts, such as ["a", "b"].')
        return values

    def inner(self, key: str, keys: list[str] | None) -> "_Section":
        return _Section(self.path, f"{self.title} {key}", self.values.get(key, {}), keys)

    def source(self) -> Source:
        delimiter, encoding = self.text("delimiter", ""), self.text("encoding", "")
        if len(delimiter.encode()) > 1 or delimiter in ("\n", "\r", "\0", '"'):
            raise self.error('"delimiter" must be one character, such as ";" or "\\t".')
        try:
            codecs.lookup(encoding or "utf-8")
        except (LookupError, ValueError):
            raise self.error(f'unknown encoding {encoding!r}. Name one such as "cp1251".') from None
        where = self.inner("where", None).values
        return Source(
            self.path.parent / self.text("file"),
            self.texts("columns"),
            delimiter,
            encoding,
            self.text("decimal", "", among=(".", ",")),
            {k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in where.items()},
            self.texts("missing"),
            self.text("duplicates", "", among=("first", "last")),
        )


def _node(path: Path, name: str, values: Any) -> NodeSpec:
    section = _Section(
        path, f"[nodes.{name}]", values, ["id", "name", *FEATURE_KINDS, *_SOURCE_KEYS]
    )
    features = [(kind, column) for kind in FEATURE_KINDS for column in section.texts(kind)]
    return NodeSpec(section.source(), section.text("id"), section.text("name", ""), features)


def _end(section: _Section) -> End:
    if not section.texts("column"):
        raise section.error('give the end as { type = "...", column = "..." }.')
    return End(section.text("type"), section.texts("column"))


def _edge(path: Path, number: int, values: Any) -> EdgeSpec:
    keys = ["name", "source", "target", "separator", "weight", *_SOURCE_KEYS]
    section = _Section(path, f"[[edges]] number {number}", values, keys)
    source, target = (_end(section.inner(end, ["type", "column"])) for end in ("source", "target"))
    name = section.text("name", f"{source.type}_{target.type}")
    separator, weight = section.text("separator", ""), section.text("weight", "")
    return EdgeSpec(section.source(), name, (source, target), separator, weight)


def _task(path: Path, values: Any, nodes: dict[str, NodeSpec], edges: list[EdgeSpec]) -> TaskSpec:
    keys = ["kind", "node", "label", "separator", "id", "split", *_SOURCE_KEYS]
    section = _Section(path, "[task]", values, keys)
    section.text("kind", among=("classify",))
    types = dict.fromkeys([*nodes, *(end.type for edge in edges for end in edge.ends)])
    node = section.text("node", among=tuple(types) or ("",))
    own = nodes.get(node)
    if own and "file" not in values:
        if stray := set(values) & set(_SOURCE_KEYS):
            raise section.error(
                f"{stray.pop()!r} needs `file` beside it, or belongs in [nodes.{node}]."
            )
        source = own.source
    else:
        source = section.source()
    label, split = section.text("label"), section.text("split", "")

    uses = [
        (spec.source, column, "a feature") for spec in nodes.values() for _, column in spec.features
    ]
    for edge in edges:
        columns = [*edge.ends[0].columns, *edge.ends[1].columns, edge.weight]
        uses += [(edge.source, column, f"part of the relation {edge.name!r}") for column in columns]
    for other, column, role in uses:
        if folded(column) == folded(label) and other.file.resolve() == source.file.resolve():
            raise section.error(
                f"the label {label!r} of {source.file.name} is also {role}, which would hand the "
                "model its answers. Remove it there."
            )
    id_column = section.text("id", own.id if own else None)
    return TaskSpec(source, node, id_column, label, section.text("separator", ""), split)


def read_spec(path: Path) -> GraphSpec:
    """Read and check a graph.toml. No table is opened yet."""
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}. Correct it there.") from error
    top = _Section(path, "top level", values, ["nodes", "edges", "task"])
    if not isinstance(values.get("edges", []), list):
        raise top.error("write each relation under [[edges]], with double brackets.")
    nodes = {name: _node(path, name, v) for name, v in top.inner("nodes", None).values.items()}
    edges = [_edge(path, number, v) for number, v in enumerate(values.get("edges", []), 1)]
    if not nodes and not edges:
        raise top.error("there are no nodes and no edges. Add [nodes.<type>] or [[edges]].")
    joined: dict[str, list[str]] = {}
    for edge in edges:
        types = [end.type for end in edge.ends]
        if joined.setdefault(edge.name, types) != types:
            raise top.error(
                f"two relations between other types are called {edge.name!r}. Rename one."
            )
    task = _task(path, values["task"], nodes, edges) if "task" in values else None
    return GraphSpec(nodes, edges, task)
