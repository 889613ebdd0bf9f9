"""What a user must hear about a proposal: doubtful joins, and labels with two readings."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from hypergraphs_jax.data.proposal.columns import NUMBER, Column, share
from hypergraphs_jax.data.proposal.goal import task_kind
from hypergraphs_jax.data.proposal.joins import Keyed
from hypergraphs_jax.data.proposal.schema import Schema
from hypergraphs_jax.data.tables.reading import read_table

_MOST_COLUMNS, _MOST_CANDIDATES = 50, 4


def _candidates(schema: Schema, table: Keyed) -> list[str]:
    """The joins of this table to another that the values allow, the likeliest first."""
    tables = schema.nodes + schema.sides
    sheets = dict.fromkeys([*(t.sheet for t in tables), *(e.sheet for e in schema.edges)])
    columns = [c for sheet in sheets for c in sheet.columns[:_MOST_COLUMNS] if c not in schema.home]
    pairs = [
        (column, other)
        for column in columns
        for other in schema.nodes
        if (other is table) != (column.table is table.key.table)
        and column.table is not other.key.table
        and not other.numbered
        and column.within([other.key]) > 0.5
    ]
    pairs.sort(key=lambda pair: -pair[1].key.within([pair[0]]))
    return [f"{c.place} may hold the {other.key.place}" for c, other in pairs[:_MOST_CANDIDATES]]


def of_joins(schema: Schema, types: dict[Column, str], start: Column) -> Iterator[str]:
    """Joins that are guesses, and tables that no edges lead to from the type of ``start``."""
    for column, table in schema.guessed.items():
        yield f"{column.place} is joined to {table.key.place} by its values alone. Check that."
    if not schema.edges:
        yield "The graph has no edge, so each prediction will rest on its own row alone."
    reached, joined = {types[start]}, [{types[e.source], types[e.targets[0]]} for e in schema.edges]
    for _ in joined:
        reached = reached.union(*(ends for ends in joined if ends & reached))
    for table in (table for table in schema.nodes if types[table.key] not in reached):
        found = _candidates(schema, table)
        yield (
            f"Nothing joins {table.sheet.source.file.name} to {types[start]}, so it is of no use. "
            + (f"Candidates: {'; '.join(found)}. " if found else "")
            + "To join it, add an [[edges]] entry."
        )
    for edges in schema.edges:
        if types[edges.source] not in reached and edges.source not in schema.home:
            yield f"Nothing joins the relation {edges.name} to {types[start]}, so it is of no use."


def of_label(label: Column) -> Iterator[str]:
    """Cells of the label that could be read in another way."""
    source, texts = label.table.source, label.sample.cells[label.name]
    if (gaps := source.gaps(label.name)) and task_kind(label) == "classify":
        written = read_table(replace(source, missing=[]), [label.name], optional=[label.name])
        cells = written.cells[label.name]
        for each in pc.value_counts(cells.filter(pc.is_in(cells, pa.array(gaps)))).to_pylist():
            yield (
                f"{each['counts']} rows whose {label.name} is {each['values']!r} count as "
                "unlabelled. If that is a class, remove it from `missing`."
            )
    for gap in {"NA", "-"}.intersection(label.values.to_pylist()):
        yield f"{gap!r} is a class of {label.name}. If it means no label, list it under `missing`."
    commas = texts.filter(pc.match_substring(texts, ","))
    if len(commas) and share(commas, NUMBER) > 0.8 and label.table.delimiter != ";":
        readings = ["several labels", "a number"][:: 1 if label.separator else -1]
        other = (
            'kind = "regress" and no separator'
            if label.separator
            else 'kind = "classify" and separator = ","'
        )
        yield (
            f"{commas[0].as_py()!r} in {label.name} is read as {readings[0]}. If it is "
            f"{readings[1]}, write {other}."
        )
