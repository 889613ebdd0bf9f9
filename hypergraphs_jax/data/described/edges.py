"""Read the rows of a relation, and make its matrix."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from hypergraphs_jax.data.described.ids import coded
from hypergraphs_jax.data.described.reader import Reader, column_key
from hypergraphs_jax.data.described.spec import EDGE_KINDS, EdgeSpec, LinkSpec
from hypergraphs_jax.data.limits import HEAVIEST, LIGHTEST, check_count
from hypergraphs_jax.data.tables import cells
from hypergraphs_jax.data.tables.reading import Table, flags
from hypergraphs_jax.data.tables.times import DATES
from hypergraphs_jax.graph.typed import edge_matrix, pair_keys

_UNSTATED = {"weight": 1.0, "time": np.nan, "split": 0}  # for an entry without that column


@dataclass(frozen=True)
class Edges:
    """The rows of one relation, with repeats."""

    entries: Sequence[EdgeSpec]
    # source and target, any of weight, time and split, and the features as "numeric price" or
    # "categorical shop". An empty number is NaN, and an empty category None.
    columns: dict[str, np.ndarray]
    dated: frozenset[bool]  # whether the times are dates, for each entry that has some

    @property
    def types(self) -> list[str]:
        """The source's type and the target's."""
        return [end.type for end in self.entries[0].ends]

    def take(self, rows: np.ndarray) -> "Edges":
        """These rows."""
        return replace(self, columns={name: values[rows] for name, values in self.columns.items()})

    def rows(self, pairs: int) -> dict[str, Any] | None:
        """The `Relation.rows`, for a relation with so many distinct pairs."""
        features: dict[str, dict[str, Any]] = {kind: {} for kind in EDGE_KINDS}
        for key, values in self.columns.items():
            kind, _, name = key.partition(" ")
            if kind == "categorical":
                terms = pa.array(values, pa.string(), from_pandas=True).dictionary_encode()
                features[kind][name] = (
                    terms.dictionary.to_pylist(),
                    terms.indices.fill_null(-1).to_numpy(),
                )
            elif kind == "numeric":
                features[kind][name] = values
        if pairs == len(self.columns["source"]) and not any(features.values()):
            return None
        return {
            "ends": np.array([self.columns["source"], self.columns["target"]], np.int32),
            **features,
        }

    def median_weight(self) -> float:
        """What an empty weight stands for."""
        known = self.columns["weight"][~np.isnan(self.columns["weight"])]
        return float(np.median(known)) if len(known) else 1.0

    def pattern(self, shape: tuple[int, int]) -> sp.csr_array:
        """A one for each pair."""
        return edge_matrix(self.columns["source"], self.columns["target"], shape)

    def adjacency(self, shape: tuple[int, int], gap: float | None = None) -> sp.csr_array:
        """Identical rows merge, and other rows of one pair add up. ``gap`` is an empty weight."""
        if "weight" not in self.columns:
            return self.pattern(shape)
        sources, targets, weights = (self.columns[n] for n in ("source", "target", "weight"))
        weights = np.where(np.isnan(weights), gap or self.median_weight(), weights)
        keys = pair_keys(sources, targets)
        ordered = np.sort(keys)
        repeats = ordered[1:][ordered[1:] == ordered[:-1]]
        rows = np.flatnonzero(flags(pc.is_in(pa.array(keys), pa.array(repeats))))
        times = np.nan_to_num(self.columns["time"][rows]) if "time" in self.columns else 0 * rows
        parts = times, weights[rows], keys[rows]
        order = np.lexsort(parts)
        changes = [np.r_[True, part[order][1:] != part[order][:-1]][: len(rows)] for part in parts]
        rows, first = rows[order], changes[-1]
        sums = np.bincount(first.cumsum() - 1, weights[rows] * np.any(changes, axis=0))
        weights[rows], weights[rows[first]] = 0, sums
        return edge_matrix(sources, targets, shape, np.minimum(weights, np.finfo("f").max))


def _weights(reader: Reader, table: Table, owner: str, column: str) -> np.ndarray:
    values = reader.values(cells.numbers, table, owner, column)
    if (wrong := (values < LIGHTEST) | (values > HEAVIEST)).any():
        problem = f"{values[wrong.argmax()]:g} is no weight. Give one above zero, or drop the row."
        raise table.error(int(wrong.argmax()), column, problem)
    return values


def _details(reader: Reader, spec: EdgeSpec, table: Table, owner: str) -> dict[str, np.ndarray]:
    """The weight, time and split of each row of the table, as far as they matter."""
    task, details = reader.spec.task, {}
    if spec.weight:
        details["weight"] = _weights(reader, table, owner, spec.weight)
    if spec.time and isinstance(task, LinkSpec) and task.by_time:
        read, order = cells.numbers_or_dates, spec.date_order
        details["time"] = reader.values(read, table, owner, spec.time, date_order=order)
    elif spec.time and spec.weight:  # the times only tell rows apart, so any text will do
        details["time"] = coded(table.cells[spec.time].fill_null(""))[1].astype(float)
    for kind, column in () if isinstance(task, LinkSpec) else spec.features:
        if kind == "numeric":
            read, order = cells.numbers_or_dates, spec.date_order
            details[f"{kind} {column}"] = reader.values(
                read, table, owner, column, date_order=order
            )
        else:
            details[f"{kind} {column}"] = table.cells[column].to_numpy()
    if isinstance(task, LinkSpec) and task.split and task.edge == spec.name:
        details["split"] = cells.splits(table, task.split)
    return details


def _read_entry(reader: Reader, spec: EdgeSpec, owner: str) -> Iterator[dict[str, np.ndarray]]:
    table = reader.table(spec)
    details = _details(reader, spec, table, owner)
    for columns in product(*(end.columns for end in spec.ends)):
        sources, targets = (table.cells[column] for column in columns)
        rows: np.ndarray | slice = slice(None)
        separator = reader.separator(table, owner, columns[1], spec.separator)
        if separator or sources.null_count or targets.null_count:
            filled, targets = cells.items(table, columns[1], separator)
            whole = flags(sources.is_valid())[filled]
            rows = filled[whole]
            sources, targets = sources.take(rows), targets.filter(whole)
        with ThreadPoolExecutor(2) as pool:
            codes = list(pool.map(coded, [sources, targets]))
        ends = zip(["source", "target"], spec.ends, codes, columns, strict=True)
        part = {side: reader.ids[end.type].rows(*c, table, name) for side, end, c, name in ends}
        yield part | {name: values[rows] for name, values in details.items()}


def read_edges(reader: Reader, name: str) -> Edges:
    """The rows of all entries with this name. Their ids join the reader's."""
    entries = [entry for entry in reader.spec.edges if entry.name == name]
    parts: list[dict[str, np.ndarray]] = []
    dated = set()
    for number, entry in enumerate(entries, 1):
        owner = f"edges {name} {number}"
        parts += _read_entry(reader, entry, owner)
        if entry.time and (key := column_key(owner, entry.time)) in reader.learned:
            dated.add(reader.learned[key] in DATES)
    check_count(f"The relation {name!r}", sum(len(part["source"]) for part in parts), "edges")
    columns = parts[0]
    if len(parts) > 1:
        columns = {
            key: np.concatenate(
                [
                    p[key] if key in p else np.full(len(p["source"]), _UNSTATED.get(key, np.nan))
                    for p in parts
                ]
            )
            for key in sorted(set().union(*parts))
        }
    return Edges(entries, columns, frozenset(dated))
