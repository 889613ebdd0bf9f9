"""Read the attributes of one PyTorch Geometric store: arrays, labels, and each form of split."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.data.dataset import TEST, TRAIN, VALIDATION
from hypergraphs_jax.data.formats.shared import flat
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.graph.matrices import dense

_PARTS = {"train": TRAIN, "val": VALIDATION, "valid": VALIDATION, "test": TEST}
_MARKS = {f"{p}_{form}": part for p, part in _PARTS.items() for form in ("mask", "idx", "index")}


def _array(value: Any) -> Any:
    """A tensor on any device, or an array, in NumPy or SciPy form."""
    if value is None or sp.issparse(value):
        return value
    if not hasattr(value, "detach"):
        return np.asarray(value)
    tensor = value.detach().cpu()
    if "sparse" in str(getattr(tensor, "layout", "")):
        entries = tensor.to_sparse().coalesce()
        return sp.coo_array(
            (_array(entries.values()), tuple(_array(entries.indices()))), tensor.shape
        )
    return (tensor.float() if "bfloat16" in str(tensor.dtype) else tensor).numpy()


def get(store: Any, name: str) -> Any:
    """An attribute as an array, or None."""
    return _array(getattr(store, name, None))


def edge_list(store: Any, name: str, owner: Any) -> np.ndarray:
    """An attribute that lists edges, ``[2, E]``."""
    ends = get(store, name)
    if ends is None or ends.shape[:-1] != (2,) or (ends.size and ends.dtype.kind not in "iu"):
        raise InputError(f"{owner} has no {name} of integers, shaped [2, edges]. Give one.")
    return ends.astype(np.int64, copy=False)


def _rows(store: Any, name: str, owner: Any, size: int) -> np.ndarray:
    """The rows that a mask marks or an index lists."""
    values = flat(get(store, name))
    if name.endswith("mask") or values.dtype == bool:
        if values.shape != (size,) or not np.isin(values, (0, 1)).all():
            raise InputError(f"The {name} of {owner!r} is not {size} booleans. Give one such mask.")
        return np.flatnonzero(values)
    if values.ndim != 1 or not np.isin(values, np.arange(size)).all():
        raise InputError(f"The {name} of {owner!r} is no list of rows from 0 to {size - 1}.")
    return values.astype(np.int64)


def marked_split(store: Any, owner: Any, size: int) -> np.ndarray | None:
    """The split that masks or indices give to a store's nodes or edges, if it has any."""
    names = [name for name in _MARKS if getattr(store, name, None) is not None]
    split = np.zeros(size, np.int8)
    for name in names:
        rows = _rows(store, name, owner, size)
        if not np.isin(split[rows], (0, _MARKS[name])).all():
            raise InputError(f"The {name} of {owner!r} overlaps another split. Keep them apart.")
        split[rows] = _MARKS[name]
    return split if names else None


def label_sources(store: Any) -> dict[str, str | None]:
    """Each attribute that holds labels, with the one that says whose they are, if there is one."""
    indexed = {"y": "y_index", **{f"{part}_y": f"{part}_idx" for part in _PARTS}}
    found = {
        name: index if getattr(store, index, None) is not None else None
        for name, index in indexed.items()
        if getattr(store, name, None) is not None
    }
    return {"y": found["y"]} if "y" in found else found


def labels_of(store: Any, owner: str, size: int) -> np.ndarray:
    """A label or a multi-hot row for every node. Those that no index names get -1 or NaN."""
    whole = None
    for name, index in label_sources(store).items():
        given = flat(dense(get(store, name)))
        rows = _rows(store, index, owner, size) if index else np.arange(size)
        if given.shape[:1] != rows.shape:
            raise InputError(
                f"The {name} of {owner!r} has shape {given.shape}. Give a row for each node"
                f"{f' in {index}' if index else ''}."
            )
        if not index:
            return given
        if whole is None:
            gap = {"f": np.nan, "O": "", "U": ""}.get(given.dtype.kind, -1)
            kind = np.result_type(given, np.int8) if gap == -1 else given.dtype
            whole = np.full((size, *given.shape[1:]), gap, kind)
        whole[rows] = given
        if not np.array_equal(whole[rows], given, equal_nan=given.dtype.kind == "f"):
            raise InputError(f"The {index} of {owner!r} gives a node two labels. Keep one.")
    assert whole is not None
    return whole


class Listed(NamedTuple):
    """Pairs that an edge store lists beside its ``edge_index``, ``[2, E]`` each."""

    part: int  # zero if the attribute's name does not tell
    links: np.ndarray
    others: np.ndarray  # the pairs that are no links


def listed_pairs(store: Any, owner: Any) -> list[Listed]:
    """What ``edge_label_index``, ``test_pos_edge_index`` and their kin hold."""
    found = []
    for prefix, part in {"": 0, **{f"{p}_": part for p, part in _PARTS.items()}}.items():
        for sign in "", "pos_", "neg_":
            for stem in ("edge_label", "edge") if prefix or sign else ("edge_label",):
                if getattr(store, name := f"{prefix}{sign}{stem}_index", None) is None:
                    continue
                ends, labels = edge_list(store, name, owner), get(store, name[: -len("_index")])
                linked = np.full(ends.shape[1], sign != "neg_")
                if labels is not None and not sign:
                    if flat(labels).shape != linked.shape:
                        raise InputError(f"The labels of {name} in {owner} do not fit its pairs.")
                    linked = flat(labels) > 0
                found.append(Listed(part, ends[:, linked], ends[:, ~linked]))
    return found
