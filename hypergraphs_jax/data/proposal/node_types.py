"""Name the node types, and decide which columns without a node table share one."""

from hypergraphs_jax.data.proposal import names
from hypergraphs_jax.data.proposal.columns import Column
from hypergraphs_jax.data.proposal.schema import Schema


def _alike(end: list[Column], group: list[Column]) -> bool:
    """Whether an end names the things that a group of columns does."""
    column, source = end[0], end[0].table.source
    named = any(c.subject == column.subject for c in group)
    if named and column.subject:
        return True
    if column.whole:
        beside = any(c.table is column.table for c in group)
        # Without a header, a third column suggests ratings, whose two ends are numbered apart.
        rated = beside and source.columns[2:] and not source.where
        return not rated and not column.subject and (named or beside)
    people = all(c.words & names.PEOPLE for c in (column, *group))
    return max(c.within(group) for c in end) > (0 if named or people else 0.05)


def node_types(schema: Schema) -> dict[Column, str]:
    """The type that each id column names. Those without a table share one where they overlap."""
    groups: list[list[Column]] = []
    for end in [end for e in schema.edges for end in ([e.source], e.targets)]:
        if end[0] not in schema.home:
            alike = [group for group in groups if _alike(end, group)]
            groups = [g for g in groups if g not in alike] + [[c for g in (*alike, end) for c in g]]
    types: dict[Column, str] = {}
    for table in schema.nodes:
        name = names.fresh(table.subject or "node", types.values())
        types |= {column: name for column, home in schema.home.items() if home is table}
    for group in groups:
        subjects = dict.fromkeys(c.subject for c in group if c.subject)
        people = len(subjects) > 1 and any(c.words & names.PEOPLE for c in group)
        name = "person" if people else next(iter(subjects), "node" if group[1:] else group[0].name)
        types |= dict.fromkeys(group, names.fresh(name, types.values()))
    return types
