"""What the entries of one graph.toml share: parsed files, ids, and how columns were read."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hypergraphs_jax.data.described.ids import Ids
from hypergraphs_jax.data.described.spec import EdgeSpec, GraphSpec, LabelSpec, NodeSpec
from hypergraphs_jax.data.tables.reading import JOINER, Table, read_table
from hypergraphs_jax.data.tables.source import NoRowsError, Source, folded
from hypergraphs_jax.data.tables.times import Reading
from hypergraphs_jax.errors import InputError

LEARNED = "learned"  # the key of `Dataset.description` that holds `Reader.learned`


def column_key(owner: str, column: str) -> str:
    """Where `Reader.learned` keeps a column's notation."""
    return f"{owner}: {folded(column)}"


def _whole(source: Source) -> Source:
    """The source less the keys that do not bear on parsing."""
    return replace(source, where={}, missing=[], decimal="", duplicates="")


class Reader:
    """Reads the tables of a spec.

    ``learned`` collects what the whole of a column decided, such as its decimal mark. For new
    data, ``usual`` is what the training data taught, and a table of edges may have no rows.
    """

    def __init__(self, spec: GraphSpec, usual: Mapping[str, Any] | None) -> None:
        self.spec, self.is_new, self.usual = spec, usual is not None, usual or {}
        self.learned: dict[str, Any] = {}
        self.ids: dict[str, Ids] = {}
        self._entries: list[NodeSpec | EdgeSpec | LabelSpec] = [*spec.nodes.values(), *spec.edges]
        self._entries += [spec.task] if isinstance(spec.task, LabelSpec) else []
        self._parsed: dict[str, Table] = {}

    @property
    def files(self) -> list[Path]:
        """Every file that the tables are made of."""
        sources = [entry.source for entry in self._entries if entry.source.table is None]
        return list(
            dict.fromkeys(part.file.absolute() for source in sources for part in source.parts)
        )

    def table(self, entry: NodeSpec | EdgeSpec | LabelSpec) -> Table:
        """An entry's columns and rows."""
        source, wanted = entry.source, self.spec.columns(entry)
        try:
            table = self._read(source, wanted, self.spec.as_stored(entry))
        except NoRowsError:
            if not self.is_new or isinstance(entry, NodeSpec):
                raise
            cells = dict.fromkeys(wanted, pa.chunked_array([], pa.string()))
            table = Table(replace(source, table=pa.table(cells)), cells, np.zeros(0, int))
        if stray := table.lists.difference(entry.listable):
            raise InputError(
                f"{source.file}: column {min(stray)!r} holds lists, as only a `text` column, a "
                "relation's target and a column of classes may. Give each row one value."
            )
        return table

    def separator(self, table: Table, owner: str, column: str, stated: str) -> str:
        """What splits a column's cells. Lists need no separator, and later text has theirs."""
        key = f"separator of {column_key(owner, column)}"
        if column in table.lists:
            self.learned[key] = JOINER
        return self.learned.get(key) or stated or self.usual.get(key, "")

    def _read(self, source: Source, wanted: list[str], as_stored: set[str]) -> Table:
        """A text that several entries name is parsed once, with the columns of all."""
        whole = _whole(source)
        texts = [entry for entry in self._entries if entry.source.delimited]
        sharing = [entry for entry in texts if source.delimited and _whole(entry.source) == whole]
        if len(sharing) < 2:
            return read_table(source, wanted, as_stored, self.spec.optional)
        if repr(whole) not in self._parsed:
            columns = [c for e in sharing for c in [*self.spec.columns(e), *e.source.where]]
            self._parsed[repr(whole)] = read_table(whole, columns, optional=self.spec.optional)
        parsed = self._parsed[repr(whole)]
        part = read_table(replace(source, table=pa.table(parsed.cells)), wanted)
        places = replace(parsed, cells={}).take(part.rows - 1)
        return replace(places, source=source, cells=part.cells)

    def values(
        self, read: Callable[..., Reading], table: Table, owner: str, column: str, **options: str
    ) -> np.ndarray:
        """A column through one of the number readers in `cells`, with its notation remembered."""
        key = column_key(owner, column)
        values, notation = read(table, column, self.usual.get(key, ""), **options)
        if not np.isnan(values).all():
            self.learned[key] = notation
        return values
