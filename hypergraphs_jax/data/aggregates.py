"""Choose and compute a `Table`: own columns, and counts, sums and extremes along metapaths."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache, reduce
from itertools import chain, islice, zip_longest
from operator import matmul
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from hypergraphs_jax.data.encoders import by_column, decoded, encoded, fit_encoder
from hypergraphs_jax.graph.matrices import dense
from hypergraphs_jax.graph.metapaths import Metapath, choose_metapaths
from hypergraphs_jax.graph.table import Table
from hypergraphs_jax.graph.typed import Graph, Step

_HOPS, _METAPATHS = 2, 24
_MOST_CELLS, _FEWEST_COLUMNS, _MOST_COLUMNS = 3e7, 32, 320
_MOST_OWN_TERMS, _MOST_TERMS = 32, 8  # of a node's own categorical column, and of any other
_FEW_NUMBERS = 32  # a neighbour with more has a block of features, in which none stands alone
_KNOTS = np.linspace(0, 1, 65)
_LINEAR_WITHIN = 5  # typical distances from the median
_SAMPLE = 50_000


class Column(NamedTuple):
    """How one column of a table is made."""

    path: Metapath
    source: str  # "node" at the path's end, or the first step's "edge" rows, "weight" or "count"
    name: str = ""
    term: str | None = None  # of a categorical column
    statistic: str = "sum"  # or mean, min, max, or "weighted sum"

    @property
    def title(self) -> str:
        """The input that it is made from."""
        if self.source == "node":
            return f"{self.name} of {self.path.name}" if self.path.steps else self.name
        if self.source == "count":
            return f"number of {self.path.name}"
        return f"{self.name or 'weight'} of {self.path.steps[0].relation}"


class _Walks(NamedTuple):
    """A route from the nodes of the table to some values."""

    route: list[sp.csr_array]
    values: np.ndarray
    ends: np.ndarray | None = None  # the node that each value leads to, if it is an edge's


def _extremes(function: np.ufunc, matrix: sp.csr_array, values: np.ndarray) -> np.ndarray:
    """The function over each row's columns' values, or NaN."""
    filled, result = np.diff(matrix.indptr) > 0, np.full(matrix.shape[0], np.nan)
    if filled.any():
        result[filled] = function.reduceat(values[matrix.indices], matrix.indptr[:-1][filled])
    return result


def _reduced(route: Sequence[sp.csr_array], values: np.ndarray, statistic: str) -> np.ndarray:
    """A statistic of the values at the ends of a route's walks. Gaps are passed over."""
    if statistic == "mean":
        known = np.where(np.isnan(values), np.nan, 1)
        with np.errstate(invalid="ignore"):
            return _reduced(route, values, "sum") / _reduced(route, known, "sum")
    for matrix in reversed(route):
        if statistic in ("min", "max"):
            values = _extremes(np.fmin if statistic == "min" else np.fmax, matrix, values)
        else:
            values = matrix @ np.nan_to_num(values)
    return values


class _Maker:
    """Makes columns from one graph."""

    def __init__(self, graph: Graph, encoders: Mapping[str, list[dict[str, Any]]]) -> None:
        self._graph, self._encoders = graph, encoders
        self._pattern, self._rows = cache(self._pattern_of), cache(self._rows_of)
        self._columns = cache(self._columns_of)
        self._kept_walks = lru_cache(_FEWEST_COLUMNS)(self._walks)

    def _pattern_of(self, step: Step) -> sp.csr_array:
        return self._graph.adjacency(step).astype(bool)

    def _rows_of(self, step: Step) -> sp.csr_array:
        """From each node to its rows in the relation's table. Without those, to its edges."""
        rows, edges = self._graph.relations[step.relation].rows, self._graph.adjacency(step)
        owners = rows["ends"][int(step.reverse)] if rows else edges.tocoo().row
        entries = np.ones(len(owners), bool), (owners, np.arange(len(owners)))
        return sp.csr_array(entries, shape=(edges.shape[0], len(owners)))

    def _columns_of(self, node_type: str) -> dict[tuple[str, bool], tuple[Any, dict[str, Any]]]:
        """A type's features with their encoder, by their name and whether they are categories."""
        features, encoders = self._graph.nodes[node_type].features, self._encoders.get(node_type)
        if encoders:
            blocks = zip(by_column(encoders, features), encoders, strict=True)
            return {(e["column"], "terms" in e): (b, e) for b, e in blocks if e["kind"] != "text"}
        if features is None or features.shape[1] > (
            _FEW_NUMBERS if sp.issparse(features) else _MOST_COLUMNS
        ):
            return {}
        return {
            (f"feature {i}", False): (features[:, i : i + 1], {}) for i in range(features.shape[1])
        }

    def _of_nodes(self, column: Column) -> np.ndarray:
        block, encoder = self._columns(column.path.end)[column.name, column.term is not None]
        if column.term is not None:
            return dense(block[:, [encoder["terms"].index(column.term)]])[:, 0].astype(float)
        return decoded(encoder, dense(block)) if encoder else dense(block)[:, 0].astype(float)

    def _of_rows(self, column: Column) -> np.ndarray:
        rows: Any = self._graph.relations[column.path.steps[0].relation].rows
        if column.term is None:
            return rows["numeric"][column.name]
        terms, places = rows["categorical"][column.name]
        return 1.0 * (places == (terms.index(column.term) if column.term in terms else len(terms)))

    def _walks(self, column: Column) -> _Walks:
        steps = column.path.steps
        route = [*map(self._pattern, steps)]
        if column.source == "node":
            if column.statistic == "weighted sum":
                route[0] = self._graph.adjacency(steps[0])
            return _Walks(route, self._of_nodes(column))
        if column.source == "weight":
            edges = self._graph.adjacency(steps[0])
            own = route[0].data, np.arange(edges.nnz), edges.indptr
            shape = edges.shape[0], edges.nnz
            return _Walks([sp.csr_array(own, shape)], edges.data.astype(float), edges.indices)
        if not column.name:
            return _Walks(route, np.ones(route[-1].shape[1]))
        rows: Any = self._graph.relations[steps[0].relation].rows
        ends = rows["ends"][int(not steps[0].reverse)]
        values = self._of_rows(column) if column.source == "edge" else np.ones(len(ends))
        return _Walks([self._rows(steps[0])], values, ends)

    def values(self, column: Column) -> np.ndarray:
        """One column in its own units, ``[N]``."""
        route, values, _ = self._walks(column)
        return _reduced(route, values, column.statistic)

    def value_without(self, column: Column, row: int, lost: Sequence[int] | None) -> np.ndarray:
        """One row's value, ``[1]``, less the walks that end at the ``lost`` nodes, or all walks."""
        if lost is None:
            return _reduced([sp.csr_array((1, 0))], np.zeros(0), column.statistic)
        (first, *rest), values, ends = self._kept_walks(column)
        reached = reduce(matmul, rest, first[[row]].astype(float))
        reached.data[np.isin(reached.indices if ends is None else ends[reached.indices], lost)] = 0
        reached.eliminate_zeros()
        return _reduced([reached], values, column.statistic)

    def options(self, path: Metapath, most: int) -> Iterator[Column]:
        """The columns that a metapath offers, the likeliest to help first."""
        several = any(np.diff(self._pattern(s).indptr).max(initial=0) > 1 for s in path.steps)
        statistics: tuple[str, ...] = ("mean", "sum", "max", "min") if several else ("mean",)
        if path.steps:
            yield Column(path, "count")
        if len(path.steps) == 1:
            rows, edges = (
                self._graph.relations[path.steps[0].relation].rows,
                self._graph.adjacency(path.steps[0]),
            )
            if rows:
                yield Column(path, "count", "rows")
                every = ("mean", "sum", "max", "min")
                yield from (
                    Column(path, "edge", n, None, s) for s in every for n in rows["numeric"]
                )
                for name, (terms, places) in rows["categorical"].items():
                    counts = np.bincount(places + 1, minlength=len(terms) + 1)[1:]
                    for _, term in sorted(zip(-counts, terms, strict=True))[:_MOST_TERMS]:
                        yield from (Column(path, "edge", name, term, s) for s in ("mean", "sum"))
            if edges.nnz and np.ptp(edges.data):
                yield from (Column(path, "weight", statistic=s) for s in statistics)
                statistics += ("weighted sum",)
        columns = self._columns(path.end)
        numbers = [name for name, categorical in columns if not categorical]
        if len(numbers) <= (_FEW_NUMBERS if path.steps else most):
            yield from (Column(path, "node", n, None, s) for s in statistics for n in numbers)
        terms = [
            [
                Column(path, "node", name, term, "mean")
                for term in encoder["terms"][:_MOST_OWN_TERMS]
            ]
            for (name, categorical), (_, encoder) in columns.items()
            if categorical and len(path.steps) < _HOPS
        ]
        for by_turn in islice(zip_longest(*terms), _MOST_TERMS if path.steps else None):
            yield from filter(None, by_turn)


def _is_share(column: Column) -> bool:
    return column.term is not None and column.statistic == "mean"


def _scales(values: np.ndarray) -> dict[str, Any]:
    """What standardises a column of numbers, and the values at which its ranks are known."""
    known = values[~np.isnan(values)]
    knots, places = np.unique(np.quantile(known, _KNOTS, method="nearest"), return_inverse=True)
    ranks = np.bincount(places, _KNOTS) / np.bincount(places)
    encoder = fit_encoder("numeric", "", pa.chunked_array([known]), linear_within=_LINEAR_WITHIN)
    return encoder | {"knots": knots, "ranks": ranks}


def short_metapaths(graph: Graph, node_type: str) -> list[Metapath]:
    """The node itself, then the metapaths along which its table aggregates."""
    return choose_metapaths(
        graph, node_type, hops=_HOPS, budget=_METAPATHS, prune=True, quietly=True
    )


def _most_columns(size: int) -> int:
    return int(np.clip(_MOST_CELLS / max(size, 1), _FEWEST_COLUMNS, _MOST_COLUMNS))


def table_bytes(size: int) -> int:
    """The most that the values and ranks of this many nodes take."""
    return 6 * size * _most_columns(size)


def plan_table(graph: Graph, encoders: Mapping[str, list[dict[str, Any]]], node_type: str) -> list:
    """Each column with its scales, for `make_table`. It reads no label, and a run saves it.

    A node's own columns come first. Metapaths then take turns, the shorter ones before the longer,
    until the budget is spent. Columns that are constant or repeat another are left out.
    """
    maker, size = _Maker(graph, encoders), len(graph.nodes[node_type])
    most = _most_columns(size)
    paths = short_metapaths(graph, node_type)
    turns = (
        zip_longest(
            *(maker.options(path, most * 3 // 4) for path in paths if len(path.steps) == hops)
        )
        for hops in range(_HOPS + 1)
    )
    plan, seen = list[Any](), set()
    for column in islice(filter(None, chain.from_iterable(chain(*turns))), 2 * most):
        values = maker.values(column)[:: 1 + size // _SAMPLE]
        rounded = np.nan_to_num(values.clip(-1e38, 1e38), nan=np.pi).astype(np.float32)
        if len(plan) < most and np.ptp(rounded) and (key := rounded.tobytes()) not in seen:
            seen.add(key)
            plan.append(
                [column, {"usual": np.nanmean(values)} if _is_share(column) else _scales(values)]
            )
    return sorted(plan, key=lambda each: _is_share(each[0]))


def _scaled(scales: dict[str, Any], own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A column's standardised values and their ranks. A share stays as it is."""
    if "knots" not in scales:
        return own, own
    standard = encoded(scales, pa.chunked_array([own]))[:, 0]
    ranks, gaps = np.interp(own, scales["knots"], scales["ranks"]), np.isnan(own)
    return np.where(gaps, np.nan, standard), np.where(gaps, np.nan, ranks)


def make_table(
    graph: Graph, encoders: Mapping[str, list[dict[str, Any]]], node_type: str, plan: list
) -> Table:
    """The planned columns of this graph, which need not be the one that they were planned on."""
    maker, size = _Maker(graph, encoders), len(graph.nodes[node_type])
    columns = [Column(Metapath.restore(path), *rest) for (path, *rest), _ in plan]
    values, usual = np.empty((size, len(plan)), np.float32), np.empty(len(plan), np.float32)
    ranks = np.empty((size, sum(not _is_share(column) for column in columns)), np.float16)
    for index, (column, (_, scales)) in enumerate(zip(columns, plan, strict=True)):
        middle = scales["usual" if _is_share(column) else "median"]
        standard, ranked = _scaled(scales, np.r_[maker.values(column), middle])
        values[:, index], usual[index] = standard[:-1], standard[-1]
        ranks[:, index : index + 1] = ranked[:-1, None]
    later = _Maker(graph, encoders)  # holds no copy of the edges until it is asked

    def remade(index: int, row: int, lost: Sequence[int] | None) -> tuple[float, float]:
        [value], [rank] = _scaled(plan[index][1], later.value_without(columns[index], row, lost))
        return value, rank

    titles, paths = [column.title for column in columns], [column.path for column in columns]
    return Table(titles, paths, values, ranks, usual, remade)
