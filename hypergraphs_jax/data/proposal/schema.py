"""Tell node tables from edge tables, and find which columns name the same things."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product

import pyarrow.compute as pc

from hypergraphs_jax.data.proposal import names
from hypergraphs_jax.data.proposal.columns import Column
from hypergraphs_jax.data.proposal.joins import Keyed, by_values, fit, home_of, may_name
from hypergraphs_jax.data.proposal.sheets import Sheet
from hypergraphs_jax.data.tables.source import folded
from hypergraphs_jax.errors import InputError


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
    guessed: dict[Column, Keyed] = field(default_factory=dict)  # those that no name supports


def _points(column: Column, sheet: Sheet) -> bool:
    named = column.words & (names.ID | names.END) or column.subject in ("user", "item")
    return bool(named) and not column.words & names.KIND and column.kind != "date"


def _has(sheet: Sheet, name: str) -> bool:
    return any(folded(column.name) == name for column in sheet.columns)


def _keyed(sheet: Sheet, sheets: list[Sheet], label: str) -> Keyed | None:
    """The sheet with its id, unless it is a table of edges, whose rows may have ids too."""
    foreign = [c for other in sheets if other is not sheet for c in other.columns[:50]]
    options = [Keyed(sheet, key) for key in sheet.keys if folded(key.name) != label]
    used = {option: any(fit(c, option, end=False) for c in foreign) for option in options}

    def merit(option: Keyed) -> tuple[bool, bool, bool, bool, int]:
        key = option.key
        named, first = bool(key.words & names.ID), key is sheet.columns[0]
        return sheet.owns(key), used[option], named, first, key.distinct

    if not (best := max(options, key=merit, default=None)):
        return None
    if not all(best.key.determines(c) for c in sheet.columns if folded(c.name) == label):
        return None  # one id with several labels: each row is an example of its own
    amount = best.key.kind == "number" and not (best.key.words & names.ID or best.key.serial)
    if amount and len(sheets) == 1 and not sheet.source.columns:  # its values differ by chance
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


def _end_options(sheet: Sheet, kinds: list[Column]) -> list[Column]:
    options = [c for c in sheet.columns if c not in kinds and may_name(c)]
    return [c for c in options if _points(c, sheet) or not c.words & (names.TIME | names.WEIGHT)]


def _groups_rows(column: Column, sheet: Sheet) -> bool:
    """Whether this is an order's id beside those of its user and its items."""
    others = [c for c in sheet.columns if c is not column and may_name(c) and not c.timed]
    others = [c for c in others if _points(c, sheet) or c.kind == "many"]
    if len(others) < 2 or column.subject in ("user", "item"):
        return False
    if column.words & names.RECORD or column.distinct == len(column.cells):
        return True
    times = [c for c in sheet.columns if c.timed and c.distinct > 1]
    return any(map(column.determines, times)) and any(map(column.determines, others))


def _edge_tables(sheet: Sheet, tables: list[Keyed]) -> Iterator[Edges]:
    """The relations in a table without ids: one for each value of a column that names them."""
    by = [c for c in sheet.columns if c.words & names.KIND and len(c.values) < len(c.cells)]
    if sheet.source.columns and len(sheet.columns) == 3 and not any(c.whole for c in sheet.columns):
        fewest = min(sheet.columns[1:], key=lambda column: column.distinct)
        by = [fewest] if fewest is sheet.columns[1] or fewest.kind == "few" else []
    by = by if len(sheet.columns) - len(by) >= 2 else []
    options = _end_options(sheet, by)
    ends = sorted(
        options,
        key=lambda c: (
            c in sheet.keys and sheet.owns(c),
            _groups_rows(c, sheet),
            len(options) > 2 and not sheet.source.columns and not home_of(c, tables),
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
    kinds = [] if table.numbered else kinds
    for kind in (c for c in kinds if folded(c.name) != label and not c.cells.null_count):
        ends = [c for e in edges for c in (e.source, *e.targets) if fit(c, table, end=True)]
        seen = [
            kind.cells.take(pc.index_in(c.items, table.key.cells)).drop_null().unique()
            for c in ends
        ]
        if all(len(each) == 1 for each in seen) and len({each[0] for each in seen}) > 1:
            parts = table.sheet.parts([kind])
            return [Keyed(p, next(c for c in p.columns if c.name == table.key.name)) for p in parts]
    return [table]


def _restarts(column: Column, sheet: Sheet) -> bool:
    """Whether this is a bare id in a table's parts: unless it is the key, each counts anew."""
    return bool(sheet.source.more) and sheet.owns(column) and not column.subject


def _families(table: Keyed) -> Iterator[list[Column]]:
    """The columns of a node table that could name other things, with those of like names."""
    columns = [c for c in table.sheet.columns if c is not table.key and may_name(c)]
    columns = [
        c for c in columns if c.name not in table.sheet.lacking and not _restarts(c, table.sheet)
    ]
    alike = defaultdict(list)
    for column in columns:
        alike[column.words, column.whole, column.subject or column.name].append(column)
    for family in (sorted(family, key=lambda c: c.name) for family in alike.values()):
        if not (family[0].words & names.NAME and family[0].subject in ("", table.subject)):
            yield family


def _embedded(table: Keyed, schema: Schema) -> Iterator[Edges]:
    """The relations in a node table: its columns that name other things."""
    for family in _families(table):
        column = family[0]
        if home := schema.home.get(column):
            schema.home |= dict.fromkeys(family, home)
        person = column.words & names.PEOPLE and column.kind in ("few", "unique")
        coded = column.words & names.ID and column.distinct < 0.9 * len(column.items)
        if home or person or coded or column.kind in ("list", "many"):
            yield Edges(column.subject or column.name, table.sheet, table.key, family)


def _rows_are_nodes(sheet: Sheet, tables: list[Keyed], label: str, linking: bool) -> bool:
    """For a table with no id: whether it holds the label, or nothing like the ends of an edge."""
    if label and _has(sheet, label) and not any(_has(table.sheet, label) for table in tables):
        return True
    options = [column for column in _end_options(sheet, []) if not _restarts(column, sheet)]
    if len(options) < 2 or linking or sheet.source.columns or len(sheet.columns) <= 3:
        return len(options) < 2
    recurring = ("list", "many")
    return not any(_points(c, sheet) or c.kind in recurring or home_of(c, tables) for c in options)


def infer_schema(sheets: list[Sheet], label: str, *, linking: bool = False) -> Schema:
    """Sort the sheets into node tables and relations.

    ``label`` is a folded name, or empty. ``linking`` says that links are to be predicted.
    """
    keyed = {sheet: _keyed(sheet, sheets, label) for sheet in sheets}
    tables = [table for table in keyed.values() if table]
    for sheet in (sheet for sheet in sheets if not keyed[sheet]):
        if _rows_are_nodes(sheet, tables, label, linking):
            keyed[sheet] = Keyed(sheet, sheet.numbering)
    tables = [table for table in keyed.values() if table]
    edges = [e for sheet in sheets if not keyed[sheet] for e in _edge_tables(sheet, tables)]
    tables = [part for table in tables for part in _by_kind(table, edges, label)]
    schema = Schema([], [], edges, {})
    for table in sorted(tables, key=lambda t: (-len(t.sheet.columns), -len(t.key.cells))):
        table.key.subject = table.key.subject or names.subject(table.subject)
        others = [t for t in schema.nodes if t.sheet.source.file != table.sheet.source.file]
        home = home_of(table.key, others, end=True)
        (schema.sides if home else schema.nodes).append(table)
        schema.home[table.key] = home or table
    schema.nodes.sort(key=tables.index)
    ends = [c for e in edges for c in (e.source, *e.targets)]
    inner = [family[0] for table in tables for family in _families(table)]
    homes = {c: home_of(c, schema.nodes) for c in inner}
    homes |= {c: home_of(c, schema.nodes, end=True) for c in ends}
    schema.home |= {column: home for column, home in homes.items() if home}
    loose = [c for c in (*ends, *inner) if folded(c.name) != label]
    schema.guessed = by_values(loose, schema.nodes, schema.home)
    schema.home |= schema.guessed
    for table in tables:
        found = list(_embedded(table, schema))
        if table in schema.sides and len(found) == 1:  # edges, one to a source by chance
            described = [c for c in table.sheet.columns if c.kind in ("number", "date")]
            found[0].rest = [c for c in described if c not in (table.key, *found[0].targets)]
        edges += found
    for i, each in enumerate(edges):
        each.name = names.fresh(each.name, (other.name for other in edges[:i]))
    return schema
