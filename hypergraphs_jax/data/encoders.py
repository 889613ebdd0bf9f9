"""Turn numeric, categorical and text columns into features.

An encoder is a plain dict, so that a run can save it. Fitting never sees a label.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from hypergraphs_jax.graph.matrices import Matrix, compact, dense, one_hot, unit_rows
from hypergraphs_jax.graph.typed import edge_matrix

_MOST_TERMS = 4096  # per column, the most frequent first
_CACHED_ROWS = 2048  # turned from columns into rows at a time, within the processor's cache


def _vocabulary(terms: pa.ChunkedArray) -> tuple[list[str], np.ndarray]:
    """The terms that occur twice or more, and their counts. A term seen once relates no nodes."""
    counted = pc.value_counts(terms.drop_null())
    table = pa.table({"term": counted.field("values"), "count": counted.field("counts")})
    table = table.filter(pc.greater(table["count"], 1))
    table = table.sort_by([("count", "descending"), ("term", "ascending")])[:_MOST_TERMS]
    return table["term"].to_pylist(), table["count"].to_numpy()


def _positions(terms: pa.ChunkedArray, vocabulary: Sequence[str]) -> np.ndarray:
    return pc.index_in(terms, pa.array(vocabulary, pa.string())).fill_null(-1).to_numpy()


def _words(column: pa.ChunkedArray) -> pa.Table:
    """Each row's distinct words."""
    text = pc.utf8_lower(pc.utf8_normalize(column, "NFKD"))
    lists = pc.split_pattern_regex(text, r"[^\pL\pN\pM]+")
    rows = np.repeat(np.arange(len(lists)), pc.list_value_length(lists).fill_null(0).to_numpy())
    words = pa.table({"row": rows, "word": pc.list_flatten(lists)})
    return words.filter(pc.not_equal(words["word"], "")).group_by(["row", "word"]).aggregate([])


def _bounded(values: np.ndarray) -> np.ndarray:
    """The values, kept so far within float64 that the difference of two cannot overflow."""
    return np.clip(values, -1e300, 1e300)


def _squashed(values: np.ndarray, encoder: dict[str, Any]) -> np.ndarray:
    """Linear near the median and logarithmic in the tails."""
    with np.errstate(over="ignore"):
        return np.arcsinh(_bounded((values - encoder["median"]) / encoder["spread"]))


def fit_encoder(
    kind: str, name: str, column: pa.ChunkedArray, linear_within: float = 1
) -> dict[str, Any]:
    """Fit the encoder of one ``numeric``, ``categorical`` or ``text`` column.

    Numbers are squashed beyond ``linear_within`` times their typical distance from the median.
    """
    encoder: dict[str, Any] = {"kind": kind, "column": name}
    if kind == "categorical":
        return encoder | {"terms": _vocabulary(column)[0]}
    if kind == "text":
        terms, counts = _vocabulary(_words(column)["word"])
        return encoder | {"terms": terms, "weights": np.log1p(len(column) / counts)}
    values = _bounded(column.to_numpy())
    known = np.sort(values[~np.isnan(values)]) if not np.isnan(values).all() else np.zeros(1)
    median = np.median(known)
    distances = np.abs(known - median)
    spread = np.median(distances[distances > 0]) if distances.any() else 1.0
    encoder |= {"median": float(median), "spread": float(spread) * linear_within}
    squashed = _squashed(known, encoder)
    scale = float(squashed.std()) or 1.0
    return encoder | {
        "mean": float(squashed.mean()),
        "scale": scale,
        "gaps": len(known) < len(values),
    }


def encoded(encoder: dict[str, Any], column: pa.ChunkedArray) -> Matrix:
    """One column's features, ``[rows, F]``: dense for numbers and sparse for terms."""
    if encoder["kind"] == "categorical":
        return one_hot(_positions(column, encoder["terms"]), len(encoder["terms"]))
    if encoder["kind"] == "text":
        words = _words(column)
        at = _positions(words["word"], encoder["terms"])
        rows, at = words["row"].to_numpy()[at >= 0], at[at >= 0]
        shape = len(column), len(encoder["terms"])
        return unit_rows(edge_matrix(rows, at, shape, encoder["weights"][at]))
    values = _bounded(column.to_numpy())
    standard = np.nan_to_num((_squashed(values, encoder) - encoder["mean"]) / encoder["scale"])
    return np.array([standard, np.isnan(values)][: 1 + encoder["gaps"]], np.float32).T


def decoded(encoder: dict[str, Any], features: np.ndarray) -> np.ndarray:
    """The numbers that `encoded` made these features of, to float32's precision. A gap is NaN."""
    squashed = features[:, 0].astype(float) * encoder["scale"] + encoder["mean"]
    values = np.sinh(squashed.clip(-80, 80)) * encoder["spread"] + encoder["median"]
    return np.where(features[:, 1:].any(axis=1), np.nan, values)


def side_by_side(blocks: Sequence[Matrix]) -> Matrix | None:
    """The features of all columns as one matrix, or None if there are none."""
    if not (width := sum(block.shape[1] for block in blocks)):
        return None
    if 2 * sum(block.shape[1] for block in blocks if isinstance(block, np.ndarray)) < width:
        return compact(sp.hstack([sp.csr_array(block) for block in blocks], format="csr"))
    joined = np.empty((blocks[0].shape[0], width), np.float32)
    for start in range(0, len(joined), _CACHED_ROWS):
        rows = slice(start, start + _CACHED_ROWS)
        joined[rows] = np.vstack([dense(block[rows]).T for block in blocks]).T
    return compact(joined)


def encode(encoders: Sequence[dict[str, Any]], columns: pa.Table) -> Matrix | None:
    """The features ``[rows, F]``, from a column for each encoder, or None if there are none."""
    return side_by_side([encoded(*pair) for pair in zip(encoders, columns.columns, strict=True)])


def by_column(encoders: Sequence[dict[str, Any]], features: Matrix | None) -> list[Matrix]:
    """The features that each encoder made."""
    widths = [len(e["terms"]) if "terms" in e else 1 + e["gaps"] for e in encoders]
    whole = np.zeros((0, 0)) if features is None else features
    return [whole[:, start:end] for start, end in pairwise(np.cumsum([0, *widths]))]


def filled_share(encoder: dict[str, Any], features: Matrix) -> float:
    """The share of rows with a number, or with a known term, from one encoder's features."""
    marked = np.count_nonzero(features[:, "terms" not in encoder :].sum(axis=1))
    share = marked / max(features.shape[0], 1)
    return share if "terms" in encoder else 1 - share


def unknown_terms(encoder: dict[str, Any], column: pa.ChunkedArray) -> int:
    """How many of a column's distinct values or words lie outside the encoder's vocabulary."""
    terms = _words(column)["word"] if encoder["kind"] == "text" else column.drop_null()
    return int(np.sum(_positions(terms.unique(), encoder["terms"]) < 0))
