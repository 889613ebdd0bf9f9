"""Find the node table whose ids a column holds."""

from collections.abc import Iterable
from dataclasses import dataclass

from hypergraphs_jax.data.proposal import names
from hypergraphs_jax.data.proposal.columns import Column
from hypergraphs_jax.data.proposal.sheets import Sheet
from hypergraphs_jax.data.tables.source import ROW, folded

_NAMING = ("list", "few", "many", "unique", "constant")  # kinds of column that may hold ids


@dataclass(eq=False)
class Keyed:
    """A table with a row per node."""

    sheet: Sheet
    key: Column

    @property
    def numbered(self) -> bool:
        """Whether it has no id, so that nothing else can name its rows."""
        return self.key.name == ROW

    @property
    def subject(self) -> str:
        """What a row is, as far as any name tells."""
        named = self.key.subject if self.key.words & names.ID else ""
        kind = next(iter(self.sheet.source.where.values()), "")
        own = "row" if self.numbered else self.key.subject
        return kind or named or names.subject(self.sheet.stem) or own


def may_name(column: Column) -> bool:
    """Whether a column could hold ids."""
    coded = column.whole or column.words & names.ID
    return (
        len(column.values) > 0 and column.kind != "split" and bool(coded or column.kind in _NAMING)
    )


def _points_at(column: Column, table: Keyed, *, named: bool, end: bool) -> bool:
    """Whether the name of a column of whole numbers makes them references to a table's rows."""
    if column.subject:  # the flight of a flight is its number, and not another row
        own = {folded(c.name) for c in table.sheet.columns if c is not table.key}
        return named and (bool(column.words & names.KIN) or folded(column.name) not in own)
    coded, ending = column.words & names.ID, column.words & names.END - names.LABEL
    if end or column.words & names.KIN or (coded and ending):
        return True
    return bool(coded or ending) and column.spans(table.key)


def fit(column: Column, table: Keyed, *, end: bool) -> float:
    """How well a column matches a table's ids. ``end`` says that it is known to name nodes.

    Small whole numbers match any ids that count from one, so there the name must fit too.
    """
    key, subject = table.key, column.subject
    if column is key or ROW in (column.name, key.name) or not may_name(column):
        return 0
    named = subject and subject in map(names.subject, (table.subject, table.sheet.stem, key.name))
    least = 0 if named else 0.5 if end and not column.whole else 0.9
    if column.by_chance(key):
        if not _points_at(column, table, named=bool(named), end=end):
            return 0
        least = least if column.words & (names.ID | names.KIN) else max(least, 0.5)
    share = column.within([key])
    return share + bool(named) if share > least else 0


def home_of(column: Column, tables: Iterable[Keyed], *, end: bool = False) -> Keyed | None:
    """The smallest of the tables that match best."""
    fits = {table: fit(column, table, end=end) for table in tables}
    best = max(fits, key=lambda table: (fits[table], -len(table.key.cells)), default=None)
    return best if best and fits[best] else None


def by_values(
    columns: Iterable[Column], tables: list[Keyed], homes: dict[Column, Keyed]
) -> dict[Column, Keyed]:
    """For the tables that no column names, the whole numbers that fit their ids and no others."""
    named = {home for column, home in homes.items() if column is not home.key}
    options, found = [table for table in tables if not table.numbered], {}
    for column in columns if set(options) - named else ():
        if column not in homes:
            fitting = [
                t for t in options if t.key.table is not column.table and column.spans(t.key)
            ]
            if len(fitting) == 1 and fitting[0] not in named:
                found[column] = fitting[0]
    return found
