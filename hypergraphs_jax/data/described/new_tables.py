"""Find and read the tables of new data, by the description of the training data if need be."""

import copy
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from hypergraphs_jax.data.dataset import Classes, Dataset, Values
from hypergraphs_jax.data.described.graph_toml import build
from hypergraphs_jax.data.described.reader import LEARNED
from hypergraphs_jax.data.described.spec import GraphSpec, LabelSpec, check_spec, read_values
from hypergraphs_jax.data.load import load
from hypergraphs_jax.data.tables.reading import read_table
from hypergraphs_jax.data.tables.source import AbsentError, NoRowsError, Source
from hypergraphs_jax.errors import InputError

_GIVE = "Give a graph.toml with the same node types and relations, or a data set built in Python."


def _named(entry: dict[str, Any]) -> str | None:
    return entry.get("file") or entry.get("table")


def _described(old: Dataset) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """A copy of the old graph.toml's content, and its entries of nodes and edges."""
    values = {key: copy.deepcopy(v) for key, v in old.description.items() if key != LEARNED}
    return values, [*values.get("nodes", {}).values(), *values.get("edges", [])]


def _one_table(table: Any, title: str, old: Dataset) -> dict[str, Any]:
    """The old description, with this file or frame in place of its only table."""
    values, entries = _described(old)
    names = list(dict.fromkeys(map(_named, entries)))
    if len(names) != 1:
        cause = f"{len(names)} tables ({', '.join(map(str, names))})" if names else "no table"
        folder = " A folder with files of those names will also do." * ("file" in [*entries, {}][0])
        raise InputError(f"{title} is one table, but the run came from {cause}. {_GIVE}{folder}")
    task = values.get("task", {})
    if _named(task) not in (None, *names):
        del values["task"]
    for entry in filter(_named, [*entries, task]):
        entry.pop("file", None)
        entry["table"] = table
    return values


def _in_folder(folder: Path, old: Dataset) -> dict[str, Any] | None:
    """The old description, if the folder has files of its names."""
    values, entries = _described(old)
    if not entries or not all("file" in entry for entry in entries):
        return None
    if "table" in values.get("task", {}):
        del values["task"]
    for entry in filter(_named, [*entries, values.get("task", {})]):
        if not (folder / entry["file"]).is_file():
            entry["file"] = Path(entry["file"]).name
    names = dict.fromkeys(entry["file"] for entry in entries)
    if lacking := [name for name in names if not (folder / name).is_file()]:
        raise InputError(
            f"{folder} has no graph.toml and lacks {', '.join(lacking)}. Add the missing files "
            "under the names that they had in training, or a graph.toml."
        )
    return values


def _has(source: Source, known: str, column: str) -> bool:
    """Whether the table exists and has a column. A ``known`` column helps to find the header."""
    try:
        read_table(source, [known, column])
    except (AbsentError, NoRowsError):
        return False
    return True


def _relaxed(spec: GraphSpec) -> GraphSpec:
    """The spec with no split, and less the labels and times that the tables do not have."""
    task = spec.task
    labelled = isinstance(task, LabelSpec) and _has(task.source, task.id, task.label)
    edges = [
        edge
        if edge.time and edge.weight and _has(edge.source, edge.weight, edge.time)
        else replace(edge, time="")
        for edge in spec.edges
    ]
    kept = replace(task, split="") if task and labelled else None
    return replace(spec, edges=edges, task=kept)


def read_new(new: Any, old: Dataset) -> Dataset:
    """Read a path or a data frame, as leniently as data to predict for deserves."""
    origin, folder = "The run's description of its tables", Path()
    if not isinstance(new, str | os.PathLike):
        values = _one_table(new, "A data frame", old)
    else:
        path = Path(new)
        toml = path / "graph.toml" if path.is_dir() else path
        if toml.suffix.lower() == ".toml" and toml.is_file():
            values, origin, folder = read_values(toml), str(toml), toml.parent
        elif path.is_file() and path.suffix.lower() != ".zip":
            values = _one_table(str(path), str(path), old)
        elif path.is_dir() and (found := _in_folder(path, old)):
            values, folder = found, path
        else:
            return load(new)
    if not isinstance(old.task, Classes | Values):
        values.pop("task", None)
    return build(_relaxed(check_spec(values, origin, folder)), old.description.get(LEARNED, {}))
