"""Take checked values from the tables of a graph.toml, or from the same keys given in Python."""

import codecs
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from hypergraphs_jax.data.tables.arrow import arrow_table
from hypergraphs_jax.data.tables.source import Source
from hypergraphs_jax.errors import InputError, choices

SOURCE_KEYS = ["file", "table", "columns", "delimiter", "encoding", "decimal"]
SOURCE_KEYS += ["where", "missing", "duplicates"]


def _plain(value: Any, path: tuple[str, ...] = ()) -> Any:
    """A copy in the types that TOML has. Frames stay as they are, and None is no value."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if path[-1:] in [("file",), ("table",)] and path[:-1] != ("nodes",):
        return [_plain(item, path) for item in value] if isinstance(value, list | tuple) else value
    if isinstance(value, Mapping):
        return {str(k): _plain(v, (*path, k)) for k, v in value.items() if v is not None}
    if isinstance(value, list | tuple):
        return [_plain(item, path) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _absolute(path: Path) -> Path:
    """Unlike `Path.resolve`, this keeps the name of a symbolic link."""
    return Path(os.path.normpath(path.absolute()))


def _shortest_ending(path: Path, others: set[Path]) -> Path:
    """The file's name, with only as many of its folders as tell it from the others."""
    endings = (path.parts[-count:] for count in range(1, len(path.parts) + 1))
    return Path(*next(e for e in endings if all(o.parts[-len(e) :] != e for o in others - {path})))


class Document:
    """The values, where they came from, and the tables that they name."""

    def __init__(self, values: Mapping[str, Any], origin: str, folder: Path) -> None:
        self.origin, self.folder = origin, folder
        try:
            self.top = Section(self, "top level", _plain(values))
        except RecursionError:
            raise InputError(f"{origin} nests its keys too deeply. Remove the surplus.") from None
        self._frames: dict[int, Source] = {}
        self._entries: list[tuple[dict[str, Any], Source]] = []

    def source(self, entry: dict[str, Any], title: str, given: Any) -> Source:
        """The files or the frame of an entry. A frame keeps the name of its first use."""
        if isinstance(given, list):
            first, *more = (self.folder / name for name in given)
            source = Source(first, more=more)
        else:
            if id(given) not in self._frames:
                name = f"the table of {title}"
                self._frames[id(given)] = Source(Path(name), table=arrow_table(given, name))
            source = self._frames[id(given)]
        self._entries.append((entry, source))
        return source

    def description(self) -> dict[str, Any]:
        """The values as JSON holds them: frames by name, and no path outside the folder."""
        base = _absolute(self.folder)
        paths = {_absolute(p) for _, s in self._entries if s.table is None for p in s.listed}

        def name(given: Path) -> str:
            path = _absolute(given)
            inside = path.is_relative_to(base) and base != Path(base.anchor)
            return (path.relative_to(base) if inside else _shortest_ending(path, paths)).as_posix()

        for entry, source in self._entries:
            entry.pop("table" if "table" in entry else "file")
            if source.table is None:
                entry["file"] = [*map(name, source.listed)] if source.more else name(source.file)
            else:
                entry["table"] = str(source.file)
        return json.loads(json.dumps(self.top.values, default=str))


class Section:
    """A TOML table whose values are checked as they are taken."""

    def __init__(self, document: Document, title: str, values: Any) -> None:
        self.document, self.title, self.values = document, title, values
        if not isinstance(values, dict):
            raise self.error(f"this must be keys with values, not a {type(values).__name__}.")

    def error(self, problem: str) -> InputError:
        """The error for this table."""
        return InputError(f"{self.document.origin}, {self.title}: {problem}")

    def allow(self, keys: Sequence[str]) -> Self:
        """Refuse any other key."""
        for key in self.values:
            if key not in keys:
                raise self.error(f"unknown key {key!r}. {choices(key, keys)}")
        return self

    def text(self, key: str, default: str | None = None, among: tuple[str, ...] = ()) -> str:
        """A text, which must be there unless it has a default."""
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
        """A list of texts, or one text as a list."""
        values = self.values.get(key, [])
        values = [values] if isinstance(values, str) else values
        if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
            raise self.error(f'{key!r} must be a list of texts, such as ["a", "b"].')
        return values

    def inner(self, key: str) -> "Section":
        """The table under a key."""
        return Section(self.document, f"{self.title} {key}", self.values.get(key, {}))

    def source(self) -> Source:
        """The entry's file or frame, and how to read it."""
        delimiter, encoding = self.text("delimiter", ""), self.text("encoding", "")
        if len(delimiter.encode()) > 1 or delimiter in ("\n", "\r", "\0", '"'):
            raise self.error('"delimiter" must be one character, such as ";" or "\\t".')
        try:
            codecs.lookup(encoding or "utf-8")
        except (LookupError, ValueError):
            raise self.error(f'unknown encoding {encoding!r}. Name one such as "cp1251".') from None
        if "file" in self.values and "table" in self.values:
            raise self.error("there is both a `file` and a `table`. Keep one.")
        given = self.values.get("table", self.values.get("file"))
        given = [given] if isinstance(given, str) else given
        names = given if isinstance(given, list) else []
        if (
            given is None
            or isinstance(given, int | float)
            or (isinstance(given, list) and not names)
            or not all(isinstance(name, str) and name and "\0" not in name for name in names)
        ):
            raise self.error(
                "give a path in quotes as `file`, or a list of them, or in Python a data frame as "
                "`table`."
            )
        if len({os.path.normpath(name) for name in names}) < len(names):
            raise self.error("`file` lists a path twice. Remove one.")
        missing: Any = self.values.get("missing")
        if isinstance(missing, dict):
            missing = {column: self.inner("missing").texts(column) for column in missing}
        where = self.inner("where").values
        return replace(
            self.document.source(self.values, self.title, given),
            columns=self.texts("columns"),
            delimiter=delimiter,
            encoding=encoding,
            decimal=self.text("decimal", "", among=(".", ",")),
            where={k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in where.items()},
            missing=missing if isinstance(missing, dict) else self.texts("missing"),
            duplicates=self.text("duplicates", "", among=("first", "last")),
        )
