"""Choose what to predict."""

from hypergraphs_jax.data.proposal import names
from hypergraphs_jax.data.proposal.columns import Column
from hypergraphs_jax.data.proposal.joins import Keyed
from hypergraphs_jax.data.proposal.schema import Edges, Schema
from hypergraphs_jax.data.tables.source import folded
from hypergraphs_jax.errors import InputError, choices

_MOST_GRADES = 20  # whole numbers with more values than this are amounts, not classes


def task_kind(column: Column) -> str:
    """Whether a label is to ``classify`` or to ``regress``."""
    graded = (column.whole or column.graded) and column.distinct <= min(
        _MOST_GRADES, len(column.items) / 2
    )
    named = column.whole and column.words & {"class", "label", *names.TOPIC, *names.ID}
    return "regress" if column.kind == "number" and not (graded or named) else "classify"


def labels(schema: Schema) -> dict[Column, Keyed]:
    """The columns that could be predicted, each with its table, the likeliest first."""

    def merit(pair: tuple[Column, Keyed]) -> tuple[int, bool, int]:
        column, table = pair
        place = table.sheet.columns.index(column)
        return _signs(column, table, schema), task_kind(column) == "classify", place

    pairs = [
        (column, table)
        for table in schema.nodes + schema.sides
        for column in table.sheet.columns
        if column is not table.key and column not in schema.home
        if column.kind in ("few", "list", "number")
        or (column.words & names.LABEL and column.distinct > 1)
    ]
    return dict(sorted(pairs, key=merit, reverse=True))


def _signs(column: Column, table: Keyed, schema: Schema) -> int:
    """How much suggests that the column is a label."""
    others = (c for c in table.sheet.columns if c is not table.key and c is not column)
    alone = all(c.kind == "split" for c in others)
    filed = (alone and table in schema.sides) or names.LABEL & {*names.words(table.sheet.stem)}
    named = column.words & names.LABEL and column.words <= names.LABEL | names.ID | names.NAME
    topic = column.words & names.TOPIC and column.kind != "number"
    withheld = column.name in table.sheet.lacking
    return 2 * bool(named) + 2 * bool(filed) + bool(topic) + 4 * withheld


def _named_label(schema: Schema, label: str) -> tuple[Column, Keyed]:
    tables = schema.sides + schema.nodes
    pairs = [(c, table) for table in tables for c in table.sheet.columns if c is not table.key]
    if found := [pair for pair in pairs if folded(pair[0].name) == folded(label)]:
        return max(found, key=lambda pair: len(pair[0].items))
    sheets = [*(table.sheet for table in tables), *(edges.sheet for edges in schema.edges)]
    known = dict.fromkeys(column.name for sheet in sheets for column in sheet.columns)
    raise InputError(f"No table has a column {label!r}. {choices(label, known)}")


def _named_link(schema: Schema, link: str) -> Edges:
    for edges in schema.edges:
        if folded(link) == folded(edges.name):
            return edges
    for edges in schema.edges:
        files = [
            file.name.partition(".")[0]
            for file in edges.sheet.source.listed
            if edges.sheet.source.more
        ]
        if folded(link) in map(folded, [*files, *(column.name for column in edges.targets)]):
            return edges
    known = [edges.name for edges in schema.edges]
    raise InputError(f"The tables have no relation {link!r}. {choices(link, known)}")


def choose_goal(schema: Schema, label: str, link: str) -> tuple[Column, Keyed] | Edges | None:
    """The label with its table, or the relation: as named, or else the likeliest."""
    if label or link:
        return _named_label(schema, label) if label else _named_link(schema, link)

    def merit(edges: Edges) -> tuple[bool, bool, int]:
        split = any(column.kind == "split" for column in edges.rest)
        logged = any(column.words & {"rating", "timestamp"} for column in edges.rest)
        return split, logged, len(edges.targets[0].items)

    best = next(iter(labels(schema).items()), None)
    edges = max(schema.edges, key=merit, default=None)
    if not best or not edges:
        return best or edges
    split, logged, _ = merit(edges)
    signs = _signs(*best, schema) + 2 * any(c.kind == "split" for c in best[1].sheet.columns)
    classes = task_kind(best[0]) == "classify"
    return best if not split and (signs > logged or (classes and not logged)) else edges
