"""Tell node tables from edge tables, and find which columns name the same things."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import combinations, product

import pyarrow.compute as pc

from hypergraphs_jax.data.proposal import names
from hypergraphs_jax.data.proposal.columns import Column
from hypergraphs_jax.data.proposal.sheets import Sheet
from hypergraphs_jax.data.tables.source import folded
from hypergraphs_jax.errors import InputError

_NAMING = ("list", "few", "many", "unique", "constant")  # kinds of column that may hold ids


@dataclass(eq=False)
class Keyed:
    """A table with a row per node."""

    sheet: Sheet
    key: Column

    @property
    def subject(self) -> str:
        """What a row is, as far as any name tells."""
        named = self.key.subject if self.key.words & names.ID else ""
        kind = next(iter(self.sheet.source.where.values()), "")
        return kind or named or names.subject(self.sheet.stem) or self.key.subject


@dataclass(eq=False)
class Edges:
    """A relation. Its sheet is a table of edges, or else the source is that sheet's id."""

    name: str
    sheet: Sheet
    source: Column
    targets: list[Column]
    rest: list[Column] = field(default_factory=list)  # the columns that describe an edge


@dataclass
class Schema:
    """The tables by role."""

    nodes: list[Keyed]  # one for each type that has a table
    sides: list[Keyed]  # further tables about the same nodes, such as labels
    edges: list[Edges]
    home: dict[Column, Keyed]  # the node table whose ids a column holds


def _may_name(column: Column) -> bool:
    coded = column.whole or column.words & names.ID
    return (
        len(column.values) > 0 and column.kind != "split" and bool(coded or column.kind in _NAMING)
    )


def _fit(column: Column, table: Keyed, *, end: bool) -> float:
    """How well a column matches a table's ids. Whole numbers match anything, so names must too."""
    key, subject = table.key, column.subject
    if column is key or not _may_name(column):
        return 0
    named = subject and subject in map(names.subject, (table.subject, table.sheet.stem, key.name))
    vague = not subject and (end or column.words & (names.ID | names.END - names.LABEL))
    if not named and column.whole and not vague:
        return 0
    share = column.within([key])
    return (
        share + bool(named)
        if share > (0 if named else 0.5 if end and not column.whole else 0.9)
        else 0
    )


def _home(column: Column, tables: Iterable[Keyed], *, end: bool = False) -> Keyed | None:
    """The smallest of the tables that match best."""
    fits = {table: _fit(column, table, end=end) for table in tables}
    best = max(fits, key=lambda table: (fits[table], -len(table.key.cells)), default=None)
    return best if best and fits[best] else None


def _points(column: Column, sheet: Sheet) -> bool:
    named = column.words & (names.ID | names.END) or column.subject in ("user", "item")
    return bool(named) and not column.words & names.KIND and column.kind != "date"


def _keyed(sheet: Sheet, sheets: list[Sheet], label: str) -> Keyed | None:
    """The sheet with its id, unless it is a table of edges, whose rows may have ids too."""
    foreign = [c for other in sheets if other is not sheet for c in other.columns[:50]]
    options = [Keyed(sheet, key) for key in sheet.keys if folded(key.name) != label]
    used = {option: any(_fit(c, option, end=False) for c in foreign) for option in options}

    def merit(option: Keyed) -> tuple[bool, bool, bool, bool, int]:
        key = option.key
        named, first = bool(key.words & names.ID), key is sheet.columns[0]
        return sheet.owns(key), used[option], named, first, key.distinct

    if not (best := max(options, key=merit, default=None)):
        return None
    others = [c for c in sheet.columns if not (c is best.key and sheet.owns(c))]
    aliases = [key for key in sheet.keys if used[best] and key is not best.key]
    ends = [c for c in others if _points(c, sheet) and c not in aliases]
    if sum(bool(c.words & names.END) and not c.subject for c in ends) > 1 and not used[best]:
        return None
    titled = any(
        c.words & names.NAME or c.words & names.LABEL or folded(c.name) == label for c in others
    )
    return best if len(ends) < 2 or titled or (used[best] and sheet.owns(best.key)) else None


def _family(column: Column, columns: list[Column]) -> list[Column]:
    """The columns whose names differ from this one's in a number alone."""
    alike = [c for c in columns if c.words == column.words and c.subject]
    return sorted(alike, key=lambda c: c.name) or [column]


def _edge_tables(sheet: Sheet, tables: list[Keyed]) -> Iterator[Edges]:
    """The relations in a table without ids: one for each value of a column that names them."""
    by = [c for c in sheet.columns if c.words & names.KIND and len(c.values) < len(c.cells)]
    if sheet.source.columns and len(sheet.columns) == 3 and not any(c.whole for c in sheet.columns):
        fewest = min(sheet.columns[1:], key=lambda column: column.distinct)
        by = [fewest] if fewest is sheet.columns[1] or fewest.kind == "few" else []
    by = by if len(sheet.columns) - len(by) >= 2 else []
    described = names.TIME | names.WEIGHT
    options = [c for c in sheet.columns if c not in by and _may_name(c)]
    options = [c for c in options if _points(c, sheet) or not c.words & described]
    ends = sorted(
        options,
        key=lambda c: (
            c in sheet.keys and sheet.owns(c),
            len(options) > 2 and not sheet.source.columns and not _home(c, tables),
            not _points(c, sheet),
            c.kind == "constant" or (c.whole and not sheet.source.columns),
        ),
    )[:2]
    if len(ends) < 2:
        raise InputError(
            f"{sheet.source.file} has neither a column that tells its rows apart nor two that name "
            "the ends of an edge. Add a column called id, or leave the file out."
        )
    ends.sort(
        key=lambda c: (bool(c.separator), not c.words & {*names.SOURCE, "user"}, options.index(c))
    )
    for part in sheet.parts(by) if by else [sheet]:
        source, target = (next(c for c in part.columns if c.name == end.name) for end in ends)
        for end, (title, kind) in product((source, target), part.source.where.items()):
            said = {*names.words(title)}
            if said > (own := end.words - names.ID - names.NAME) and said - own <= names.KIND:
                end.subject = names.subject(kind)  # as source_type says of source_id
        targets = _family(target, [c for c in part.columns if c is not source])
        rest = [c for c in part.columns if c is not source and c not in targets]
        name = "_".join(part.source.where.values()) or sheet.stem
        if any(
            pc.any(pc.and_(source.cells.is_valid(), c.cells.is_valid())).as_py() for c in targets
        ):
            yield Edges(name, part, source, targets, rest)


def _by_kind(table: Keyed, edges: list[Edges], label: str) -> list[Keyed]:
    """A table for each kind of node, provided that every end of a relation keeps to one kind."""
    kinds = [
        c for c in table.sheet.columns if c.words & (names.KIND | names.LABEL) and c.kind == "few"
    ]
    for kind in (c for c in kinds if folded(c.name) != label and not c.cells.null_count):
        ends = [c for e in edges for c in (e.source, *e.targets) if _fit(c, table, end=True)]
        seen = [
            kind.cells.take(pc.index_in(c.items, table.key.cells)).drop_null().unique()
            for c in ends
        ]
        if all(len(each) == 1 for each in seen) and len({each[0] for each in seen}) > 1:
            parts = table.sheet.parts([kind])
            return [Keyed(p, next(c for c in p.columns if c.name == table.key.name)) for p in parts]
    return [table]


def _embedded(table: Keyed, schema: Schema) -> Iterator[Edges]:
    """The relations in a node table: its columns that name other things."""
    columns = [c for c in table.sheet.columns if c is not table.key and _may_name(c)]
    for column in columns:
        family = _family(column, [c for c in columns if c.whole == column.whole])
        if column is not family[0] or (
            column.words & names.NAME and column.subject in ("", table.subject)
        ):
            continue
        if home := _home(column, schema.nodes):
            schema.home |= dict.fromkeys(family, home)
        person = column.words & names.PEOPLE and column.kind in ("few", "unique")
        coded = column.words & names.ID and column.distinct < 0.9 * len(column.items)
        if home or person or coded or column.kind in ("list", "many"):
            yield Edges(column.subject or column.name, table.sheet, table.key, family)


def _adopt(schema: Schema) -> None:
    """Give a table that nothing names the end that holds most of its ids and few others."""
    for table in schema.nodes:
        loose = [c for e in schema.edges for c in (e.source, *e.targets) if c not in schema.home]
        if loose and not any(
            home is table and c is not table.key for c, home in schema.home.items()
        ):
            end = max(loose, key=lambda c: c.within([table.key]) * table.key.within([c]))
            if end.within([table.key]) > 0.9:
                schema.home |= {c: table for c in loose if c.name == end.name}


def _refuse_split_files(sheets: list[Sheet]) -> None:
    """Read as two relations or types, the test rows would be input to training."""
    parts = [sheet for sheet in sheets if names.SPLIT & {*names.words(sheet.stem)}]
    for a, b in combinations(parts, 2):
        if a.table.cells.keys() == b.table.cells.keys():
            raise InputError(
                f"{a.source.file} and {b.source.file} look like parts of one table. Join them, "
                "with a column that says train, validation or test."
            )


def infer_schema(sheets: list[Sheet], label: str) -> Schema:
    """Sort the sheets into node tables and relations. ``label`` is a folded name, or empty."""
    _refuse_split_files(sheets)
    keyed = {sheet: _keyed(sheet, sheets, label) for sheet in sheets}
    tables = [table for table in keyed.values() if table]
    edges = [e for sheet in sheets if not keyed[sheet] for e in _edge_tables(sheet, tables)]
    tables = [part for table in tables for part in _by_kind(table, edges, label)]
    schema = Schema([], [], edges, {})
    for table in sorted(tables, key=lambda t: (-len(t.sheet.columns), -len(t.key.cells))):
        table.key.subject = table.key.subject or names.subject(table.subject)
        others = [t for t in schema.nodes if t.sheet.source.file != table.sheet.source.file]
        home = _home(table.key, others, end=True)
        (schema.sides if home else schema.nodes).append(table)
        schema.home[table.key] = home or table
    schema.nodes.sort(key=tables.index)
    for column in [c for e in edges for c in (e.source, *e.targets)]:
        if home := _home(column, schema.nodes, end=True):
            schema.home[column] = home
    _adopt(schema)
    for table in tables:
        found = list(_embedded(table, schema))
        if table in schema.sides and len(found) == 1:  # edges, one to a source by chance
            described = [c for c in table.sheet.columns if c.kind in ("number", "date")]
            found[0].rest = [c for c in described if c not in (table.key, *found[0].targets)]
        edges += found
    for i, each in enumerate(edges):
        each.name = names.fresh(each.name, (other.name for other in edges[:i]))
    return schema
