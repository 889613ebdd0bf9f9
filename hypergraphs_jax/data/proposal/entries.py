"""Fill in the entries of a graph.toml, with notes on what was left out."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hypergraphs_jax.data.dataset import TRAIN
from hypergraphs_jax.data.described.spec import FEATURE_KINDS
from hypergraphs_jax.data.proposal import doubts, names
from hypergraphs_jax.data.proposal.columns import Column
from hypergraphs_jax.data.proposal.giveaways import Giveaways
from hypergraphs_jax.data.proposal.goal import labels, task_kind
from hypergraphs_jax.data.proposal.joins import Keyed
from hypergraphs_jax.data.proposal.node_types import node_types
from hypergraphs_jax.data.proposal.schema import Edges, Schema
from hypergraphs_jax.data.proposal.sheets import Sheet
from hypergraphs_jax.data.proposal.text import Entry, listed, toml_key
from hypergraphs_jax.data.tables import cells
from hypergraphs_jax.data.tables.reading import Table
from hypergraphs_jax.data.tables.source import ROW
from hypergraphs_jax.errors import InputError

_FEATURES = {"number": "numeric", "date": "numeric", "few": "categorical", "text": "text"}
_REASONS = {
    "constant": "one value",
    "address": "a web address",
    "unique": "another value in each row",
    "split": "a split must be in the table of the labels or links",
}
_FEWEST_TIMES = 10  # for a split by time


class Entries:
    """The entries for one schema and one goal."""

    def __init__(
        self, schema: Schema, goal: tuple[Column, Keyed] | Edges | None, folder: Path
    ) -> None:
        self.goal, self.folder, self.options = goal, folder, labels(schema)
        self.label = goal[0] if isinstance(goal, tuple) else None
        self.types = node_types(schema)
        self.leaks = Giveaways(*goal, schema) if isinstance(goal, tuple) else None
        self.dropped = {
            e: why for e in schema.edges if self.leaks and (why := self.leaks.of_edges(e))
        }
        self.schema = replace(schema, edges=[e for e in schema.edges if e not in self.dropped])

    def _hidden(self, column: Column) -> str:
        return self.leaks.of_column(column) if self.leaks else ""

    def _file(self, sheet: Sheet) -> dict[str, Any]:
        def relative(file: Path) -> str:
            whole = file.resolve() if file.is_dir() else file.parent.resolve() / file.name
            return Path(os.path.relpath(whole, self.folder.resolve())).as_posix()

        source = sheet.source
        keys = {key: getattr(source, key) for key in ("columns", "delimiter", "where", "missing")}
        files = [*map(relative, source.listed)]
        return {"file": files if source.more else files[0], **keys}

    def _rows(self, table: Keyed, entry: Entry) -> None:
        """Add the id, and what to do where it repeats."""
        if table.numbered:
            entry.notes.append("No column is an id, so the rows are numbered.")
            return
        whole, key = table.sheet.table, table.key.name
        firsts = replace(whole, source=replace(whole.source, duplicates="first"))
        repeats = len(whole.rows) - len(cells.one_row_per_id(firsts, key).rows)
        entry.values["id"] = key
        if table.key.problem(cells.one_row_per_id):
            entry.values["duplicates"] = "first"
            entry.warn(f"{repeats:,} rows repeat the {table.key.place}. The first of each is used.")

    def _unused(self, table: Keyed) -> list[Column]:
        used = [c for e in self.schema.edges for c in (*e.targets, *e.rest)]
        if self.label and self.label.table is table.key.table:
            used += [self.label, *(c for c in table.sheet.columns if c.kind == "split")]
        return [c for c in table.sheet.columns if c not in (table.key, *used) and len(c.values)]

    def node(self, table: Keyed) -> Entry:
        """A ``[nodes.<type>]`` entry."""
        entry = Entry(f"[nodes.{toml_key(self.types[table.key])}]", self._file(table.sheet))
        columns = self._unused(table)
        titles = [
            c
            for c in columns
            if c.words & names.NAME
            and c.kind != "few"
            and not self._hidden(c)
            and c.name not in table.sheet.lacking
        ]
        title = max(titles, key=lambda column: column.distinct, default=None)
        self._rows(table, entry)
        entry.values |= {"name": title and title.name} | {kind: [] for kind in FEATURE_KINDS}
        for column in columns:
            kind = _FEATURES.get("unique" if column.words & names.ID else column.kind, "")
            reason = "" if kind else _REASONS.get(column.kind, _REASONS["unique"])
            if leak := self._hidden(column):
                reason = leak
            elif column.name in table.sheet.lacking:
                reason = f"{table.sheet.lacking[column.name].name} lacks it"
            elif kind == "numeric" and column.graded:
                kind = "categorical"
                entry.notes.append(f"{column.name} is categorical, since it also holds text.")
            elif kind == "numeric":
                reason = column.problem(cells.numbers_or_dates)
            if not reason:
                entry.values[kind].append(column.name)
            elif column is not title:
                entry.left_out(column.name, reason, aloud=bool(leak) or kind == "numeric")
        return entry

    def _edge_kind(self, column: Column) -> str:
        """The list of features that an edge's column goes into, if any. Links do not read those."""
        kind = _FEATURES.get("few" if column.graded else column.kind, "")
        if not self.label or column.timed or column.words & names.ID or self._hidden(column):
            return ""
        return kind * (
            kind == "categorical" or (kind == "numeric" and not column.problem(cells.numbers))
        )

    def edge(self, edges: Edges) -> Entry:
        """An ``[[edges]]`` entry."""
        entry = Entry("[[edges]]", {"name": edges.name, **self._file(edges.sheet)})
        targets = [column.name for column in edges.targets]
        ends = (
            (edges.source, edges.source.name),
            (edges.targets[0], targets if targets[1:] else targets[0]),
        )
        for side, (column, name) in zip(["source", "target"], ends, strict=True):
            entry.values[side] = {"type": self.types[column]} | (
                {} if name == ROW else {"column": name}
            )
        entry.values["separator"] = max(column.separator for column in edges.targets)
        rest = [column for column in edges.rest if len(column.values) and column.kind != "split"]
        rest = [column for column in rest if column.name not in edges.sheet.lacking]
        amounts = [c for c in rest if c.kind == "number" and not c.timed and not c.words & names.ID]
        for column in rest:
            if column.words & names.LABEL and {*column.values.to_pylist()} == {"0", "1"}:
                entry.values["where"] = {**entry.values["where"], column.name: "1"}
                continue
            weighs = column in amounts and (column.words & names.WEIGHT or len(amounts) == 1)
            role = "time" if column.timed else "weight" if weighs else ""
            if self._hidden(column) or not role or role in entry.values:
                reason = (
                    "an edge has no place for it"
                    if self.label
                    else "links have two ends, a weight and a time"
                )
            else:
                reason = column.problem(cells.numbers_or_dates if role == "time" else _weights)
            if reason and (kind := self._edge_kind(column)):
                entry.values.setdefault(kind, []).append(column.name)
                continue
            naming = reason and (column.words & names.ID or column.kind == "many")
            if naming and column.distinct < 0.9 * len(column.items):
                entry.warn(
                    f"The relation {edges.name} joins {edges.source.name} to {targets[0]}, and "
                    f"leaves out {column.name}. If that is one of its ends, change it."
                )
            elif reason:
                entry.left_out(column.name, reason, aloud=reason.startswith("row "))
            else:
                entry.values[role] = column.name
        return entry

    def _link_task(self, edges: Edges, time: str) -> Entry:
        entry = Entry(
            "[task]",
            {
                "kind": "link",
                "edge": edges.name,
                "split": _split(edges.rest) or _by_file(edges.sheet),
            },
        )
        times = [c for c in edges.rest if c.name == time and not c.cells.null_count]
        if not entry.values["split"] and times and len(times[0].values) >= _FEWEST_TIMES:
            entry.values["split"] = {"by": "time"}
            entry.notes.append(
                'The latest links are held out. Add per = "source" for each one\'s own.'
            )
        return entry

    def _label_task(self, label: Column, table: Keyed) -> Entry:
        entry = Entry("[task]", {"kind": task_kind(label), "node": self.types[table.key]})
        if table not in self.schema.nodes:
            entry.values |= self._file(table.sheet)
            self._rows(table, entry)
        split = _split(table.sheet.columns) or _by_file(table.sheet, label)
        entry.values |= {"label": label.name, "separator": label.separator, "split": split}
        for doubt in doubts.of_label(label):
            entry.warn(doubt)
        return entry

    def _start(self) -> Column:
        """A column that names the predicted type, or else any type."""
        if isinstance(self.goal, tuple):
            return self.goal[1].key
        return self.goal.source if self.goal else self.schema.nodes[0].key

    def all(self, *, guessed: bool) -> list[Entry]:
        """The nodes, the edges and the task."""
        nodes = [self.node(table) for table in self.schema.nodes]
        edges = {each: self.edge(each) for each in self.schema.edges}
        if isinstance(self.goal, Edges):
            task = self._link_task(self.goal, edges[self.goal].values.get("time", ""))
        else:
            task = self._label_task(*self.goal) if self.goal else Entry("", {})
        for table in self.schema.sides:
            if unused := ", ".join(column.name for column in self._unused(table)):
                columns = f"{unused} of {table.sheet.source.file.name}"
                task.left_out(columns, "a type has one table of features", aloud=True)
        for each, reason in self.dropped.items():
            # A node's entry reports its own columns.
            if all(each.source is not table.key for table in self.schema.nodes + self.schema.sides):
                task.left_out(f"the relation {each.name}", reason, aloud=True)
        for doubt in doubts.of_joins(self.schema, self.types, self._start()):
            task.warn(doubt)
        if guessed:
            task.notes.append(
                "The task is a guess." if self.goal else "There is nothing to predict."
            )
        task.notes += [
            "For another, run init with --label COLUMN or --link RELATION, or edit this entry.",
            "The label must not also be a feature or an edge above.",
            'kind = "link" takes edge = "<name>".',
        ]
        others = [column for column in self.options if column is not self.label]
        for kind in "classify", "regress":
            found = [
                f"{c.name} (separator {c.separator})" if c.separator else c.name
                for c in others
                if task_kind(c) == kind
            ]
            task.notes += listed(f"To {kind}", found)
        task.notes += listed("To link", [e.name for e in edges if e is not self.goal])
        return [*nodes, *edges.values(), task]


def _by_file(sheet: Sheet, label: Column | None = None) -> dict[str, str] | None:
    """The split of a table in files that are named for theirs, if a held-out one has labels."""
    if (splits := sheet.file_splits) is None:
        return None
    return {"by": "file"} if set(splits[label.sampled] if label else splits) > {TRAIN} else None


def _weights(table: Table, name: str) -> None:
    if np.nanmin(cells.numbers(table, name).values) <= 0:
        raise InputError("a weight must be above zero")


def _split(columns: list[Column]) -> str:
    named = [c for c in columns if c.kind == "split" and not c.problem(cells.splits)]
    return next((c.name for c in named if TRAIN in cells.splits(c.sample, c.name)), "")
