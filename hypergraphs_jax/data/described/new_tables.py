"""Find and read the tables of new data, by the description of the training data if need be."""

import copy
import glob
import logging
import os
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from hypergraphs_jax.data.dataset import Classes, Dataset, Values
from hypergraphs_jax.data.described.graph_toml import build
from hypergraphs_jax.data.described.reader import LEARNED
from hypergraphs_jax.data.described.spec import (
    EdgeSpec,
    GraphSpec,
    LabelSpec,
    NodeSpec,
    check_spec,
    read_values,
)
from hypergraphs_jax.data.formats.archives import files_in, opened_zip
from hypergraphs_jax.data.load import load
from hypergraphs_jax.data.tables.reading import read_table
from hypergraphs_jax.data.tables.source import (
    AbsentError,
    NoRowsError,
    Source,
    folded,
    parquet_files,
)
from hypergraphs_jax.errors import InputError

log = logging.getLogger(__name__)

_DESCRIBED = "The run's description of its tables"
_GIVE = "Give a graph.toml with the same node types and relations, or a data set built in Python."


def _names(entry: dict[str, Any]) -> list[str]:
    """The files of an entry's table, or its data frame's name."""
    named = entry.get("file") or entry.get("table") or []
    return [named] if isinstance(named, str) else named


def _named(entry: dict[str, Any]) -> str:
    return " + ".join(_names(entry))


def _described(old: Dataset) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """A copy of the old graph.toml's content, and its entries of nodes and edges."""
    values = {key: copy.deepcopy(v) for key, v in old.description.items() if key != LEARNED}
    return values, [*values.get("nodes", {}).values(), *values.get("edges", [])]


def _one_table(table: Any, title: str, old: Dataset) -> dict[str, Any]:
    """The old description, with this file or frame in place of its only table."""
    values, entries = _described(old)
    names = list(dict.fromkeys(map(_named, entries)))
    if len(names) != 1:
        cause = f"{len(names)} tables ({', '.join(names)})" if names else "no table"
        folder = " A folder with files of those names will also do." * ("file" in [*entries, {}][0])
        raise InputError(f"{title} is one table, but the run came from {cause}. {_GIVE}{folder}")
    task = values.get("task", {})
    if _named(task) not in ("", *names):
        del values["task"]
    for entry in filter(_named, [*entries, task]):
        entry.pop("file", None)
        entry["table"] = table
    return values


def _find(folder: Path, name: str) -> str | None:
    """Where the folder has a file of the old name: in the old place, at its top, or once below."""
    for path in folder / name, folder / Path(name).name:
        if path.exists():
            return path.relative_to(folder).as_posix()
    if len(below := list(folder.rglob(glob.escape(name)))) != 1:
        return None
    log.warning("%s stands for %s.", below[0], name)
    return below[0].relative_to(folder).as_posix()


def _in_folder(folder: Path, old: Dataset) -> dict[str, Any] | None:
    """The old description for a folder with files of its names, or with one table's parts."""
    values, entries = _described(old)
    from_files = bool(entries) and all("file" in entry for entry in entries)
    task = values.get("task", {})
    find = cache(partial(_find, folder))
    found = {name: find(name) for entry in entries if from_files for name in _names(entry)}
    if not any(found.values()) and len({*map(_named, entries)}) == 1 and parquet_files(folder):
        return _one_table(".", str(folder), old)
    if not from_files:
        return None
    if lacking := [_names(e)[0] for e in entries if not any(map(found.get, _names(e)))]:
        names = ", ".join(dict.fromkeys(Path(name).name for name in lacking))
        raise InputError(
            f"{folder} has no graph.toml and lacks {names}. Add the missing files under the names "
            "that they had in training, or a graph.toml."
        )
    if absent := [name for name, place in found.items() if not place]:
        log.warning("%s lacks %s, so only the other parts are read.", folder, ", ".join(absent))
    for entry in [*entries, task] if "file" in task else entries:
        entry["file"] = [*dict.fromkeys(filter(None, map(find, _names(entry))))]
    if "table" in task or task.get("file") == []:
        del values["task"]
    return values


def _is_table(path: Path) -> bool:
    """Whether the path is one file of rows, and not a zipped benchmark."""
    if not path.is_file() or path.suffix.lower() != ".zip":
        return path.is_file()
    with opened_zip(path) as top:
        return len(files_in(top)) == 1


def _has(source: Source, known: str, column: str) -> bool:
    """Whether the table exists and has a column. A ``known`` column helps to find the header."""
    try:
        read_table(source, [known, column], optional=[column])
    except (AbsentError, NoRowsError):
        return False
    return True


def fits_an_old_table(file: Path, old: Dataset) -> bool:
    """Whether a file has the name of one of the old tables, and the first columns read there."""
    values, entries = _described(old)
    if not entries or not all("file" in entry for entry in entries):
        return False
    if "table" in values.get("task", {}):
        del values["task"]
    spec = check_spec(values, _DESCRIBED, Path())
    for entry in [*spec.nodes.values(), *spec.edges, spec.task]:
        if isinstance(entry, NodeSpec | EdgeSpec | LabelSpec) and any(
            folded(path.name) == folded(file.name) for path in entry.source.listed
        ):
            try:
                read_table(replace(entry.source, file=file, more=(), where={}), entry.columns[:2])
            except AbsentError:
                continue
            except InputError:  # it has the columns, and something else is wrong with it
                pass
            return True
    return False


def _relaxed(spec: GraphSpec) -> GraphSpec:
    """The spec less the labels and times that the tables do not have."""
    task = spec.task
    labelled = isinstance(task, LabelSpec) and _has(task.source, task.id, task.label)
    edges = [
        edge
        if edge.time and edge.weight and _has(edge.source, edge.weight, edge.time)
        else replace(edge, time="")
        for edge in spec.edges
    ]
    return replace(spec, edges=edges, task=task if labelled else None)


def read_new(new: Any, old: Dataset) -> Dataset:
    """Read a path or a data frame, as leniently as data to predict for deserves."""
    origin, folder = _DESCRIBED, Path()
    if not isinstance(new, str | os.PathLike):
        values = _one_table(new, "A data frame", old)
    else:
        path = Path(new)
        toml = path / "graph.toml" if path.is_dir() else path
        if toml.suffix.lower() == ".toml" and toml.is_file():
            values, origin, folder = read_values(toml), str(toml), toml.parent
        elif _is_table(path):
            values = _one_table(str(path), str(path), old)
        elif path.is_dir() and (found := _in_folder(path, old)):
            values, folder = found, path
        else:
            return load(new)
    if not isinstance(old.task, Classes | Values):
        values.pop("task", None)
    elif isinstance(values.get("task"), dict):
        values["task"].pop("split", None)
    return build(_relaxed(check_spec(values, origin, folder)), old.description.get(LEARNED, {}))
