"""The links to predict, split as a column or their times say."""

import logging
from collections.abc import Mapping

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.data.dataset import TEST, TRAIN, VALIDATION, Links, first_splits
from hypergraphs_jax.data.described.edges import Edges
from hypergraphs_jax.data.described.spec import LinkSpec
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.graph.hiding import Hiding
from hypergraphs_jax.graph.matrices import entries_where, without
from hypergraphs_jax.graph.typed import Graph, pair_keys

log = logging.getLogger(__name__)

_HELD_SHARE = 0.1  # each of test and validation, in a split by time


def _matrix(edges: Edges, splits: np.ndarray, shape: tuple[int, int]) -> sp.csr_array:
    sources, targets = edges.columns["source"], edges.columns["target"]
    return first_splits(sources, targets, splits, shape, within=len({*edges.types}) == 1)


def _given(spec: LinkSpec, edges: Edges, shape: tuple[int, int]) -> Links:
    file, splits = edges.entries[0].source.file, edges.columns["split"]
    if unused := np.count_nonzero(splits == 0):
        log.warning("%d rows of %s name no split, and are not used.", unused, file.name)
    if TRAIN not in splits:
        raise InputError(
            f"{file}, column {spec.split!r}: no link is for training. Mark some as train."
        )
    before = edges.take(splits == TRAIN)
    repeated = edges.take(splits != TRAIN).pattern(shape).multiply(before.pattern(shape))
    heavier = "weight" in edges.columns and repeated.nnz
    earlier = {spec.edge: before.adjacency(shape)} if heavier else {}
    return Links(spec.edge, _matrix(edges, splits, shape), earlier=earlier)


def _runs(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of some sorted rows, where its run of equal rows starts and ends."""
    opens = np.r_[True, np.any([column[1:] != column[:-1] for column in columns], axis=0)]
    starts, run = np.flatnonzero(opens), opens.cumsum() - 1
    return starts[run], np.r_[starts[1:], len(opens)][run]


def _reduced(
    function: np.ufunc, groups: np.ndarray, values: np.ndarray, size: int, empty: float
) -> np.ndarray:
    result = np.full(size, empty, values.dtype)
    function.at(result, groups, values)
    return result


def _latest(groups: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The split of each link, with the latest of each group held out.

    An instant goes to the side on which its middle link lies. A group's first instant always
    trains. Its last is for testing, and one before that, if it has three, for validation.
    """
    order = np.lexsort((times, groups))
    groups, times = groups[order], times[order]
    (first, last), (start, end) = _runs(groups), _runs(groups, times)
    middle, share = (start + end) / 2, _HELD_SHARE * (last - first)
    test = (start > first) & ((end == last) | ((middle > last - share) & (start > end[first])))
    tested_from = last - np.bincount(groups, test)[groups]
    validation = (start > first) & ((end == tested_from) | (middle > tested_from - share))
    splits = np.empty(len(order), np.int8)
    splits[order] = np.select([test, validation], [TEST, VALIDATION], TRAIN)
    return splits


def _split_by_time(
    edges: Edges, size: int, per_source: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's split and whether it precedes the cut, and the cut of each source."""
    sources, targets, times = (edges.columns[name] for name in ("source", "target", "time"))
    within = edges.types[0] == edges.types[1]
    ends = np.sort([sources, targets], axis=0) if within else (sources, targets)
    keys, pair = np.unique(pair_keys(*ends), return_inverse=True)
    began = _reduced(np.minimum, pair, times, len(keys), np.inf)
    if not per_source:
        splits = _latest(np.zeros(len(keys), int), began)
        cut = began[splits > TRAIN].min(initial=np.inf)
        return splits[pair], times < cut, np.full(size, cut)
    _, rows = np.unique(pair_keys(sources, targets), return_index=True)
    owners, pairs = sources[rows], pair[rows]
    splits = _latest(owners, began[pairs])
    cuts = _reduced(
        np.minimum, owners, np.where(splits > TRAIN, began[pairs], np.inf), size, np.inf
    )
    # A pair that both of its ends list is held out only if both can spare it.
    splits = _reduced(np.minimum, pairs, splits, len(keys), TEST)
    until = _reduced(np.maximum, pairs, cuts[owners], len(keys), -np.inf)
    return splits[pair], times < until[pair], cuts


def _timed(edges: Edges) -> Edges:
    empty = np.isnan(edges.columns["time"])
    if empty.any():
        name = edges.entries[0].name
        log.warning("%d rows of the relation %r have no time, and are not used.", empty.sum(), name)
    return edges.take(~empty) if empty.any() else edges


def _place(edges: Edges) -> str:
    entry = next(entry for entry in edges.entries if entry.time)
    return f"{entry.source.file}, column {entry.time!r}"


def _by_time(spec: LinkSpec, relations: Mapping[str, Edges], graph: Graph) -> Links:
    def shape(edges: Edges) -> tuple[int, int]:
        return graph.relations[edges.entries[0].name].adjacency.shape

    timed = {name: _timed(edges) for name, edges in relations.items() if "time" in edges.columns}
    links = timed.pop(spec.edge)
    for edges in links, *timed.values():
        if len(edges.dated | links.dated) > 1:
            raise InputError(
                f"{_place(edges)}: the times are dates in one table and numbers in another, so "
                "they cannot be cut at one instant. Write them alike."
            )
    if not len(links.columns["time"]):
        raise InputError(f"{_place(links)}: no link has a time. Fill them in.")
    splits, before, cuts = _split_by_time(links, shape(links)[0], spec.per_source)
    if VALIDATION not in splits or TEST not in splits:
        raise InputError(
            f"{_place(links)}: a split by time needs links from three different times or more"
            f"{' at one source' * spec.per_source}. Check the column, or split in another way."
        )
    earlier = {spec.edge: links.take(before).adjacency(shape(links))}
    for name, edges in timed.items():
        sides = zip(["source", "target"], edges.types, strict=True)
        own = [cuts[edges.columns[side]] for side, kind in sides if kind == links.types[0]]
        cut = np.min(own, axis=0) if own else cuts.min()
        earlier[name] = edges.take(edges.columns["time"] < cut).adjacency(shape(edges))
    split = _matrix(links, splits, shape(links))
    if set(graph.nodes) - set(links.types):  # an order with a held-out link is later as a whole
        held, later = entries_where(split, split.data > TRAIN), links.take(~before)
        for name, shown in Hiding(graph, spec.edge).edges(held, later.pattern(split.shape)).items():
            if {*relations[name].types} - set(links.types):
                earlier[name] = without(earlier.get(name, graph.relations[name].adjacency), shown)
    return Links(spec.edge, split, earlier=earlier)


def split_links(spec: LinkSpec, relations: Mapping[str, Edges], graph: Graph) -> Links:
    """The task, from the rows of each of the graph's relations."""
    if spec.by_time:
        return _by_time(spec, relations, graph)
    if spec.split:
        return _given(spec, relations[spec.edge], graph.relations[spec.edge].adjacency.shape)
    return Links(spec.edge)
