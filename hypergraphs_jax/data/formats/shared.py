"""What the readers of other projects' formats share: errors, mirrored relations, label arrays."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from importlib.resources.abc import Traversable

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from hypergraphs_jax.data.dataset import NO_LABEL, Classes, NodeTask, Values
from hypergraphs_jax.data.limits import HEAVIEST, LIGHTEST
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.graph.matrices import Matrix
from hypergraphs_jax.graph.typed import Nodes, Relation, edge_matrix, same_matrix

log = logging.getLogger(__name__)


def required(folder: Traversable, name: str) -> Traversable:
    """A file that the format cannot do without."""
    if not (folder / name).is_file():
        raise InputError(f"{folder / name} is missing. Fetch the whole data set again.")
    return folder / name


def damaged(file: Traversable, cause: str) -> InputError:
    """The error for a file that breaks its format."""
    return InputError(f"{file}: {cause}. The file is cut off or damaged: fetch it again.")


def check_weights(file: Traversable, weights: np.ndarray) -> None:
    """Refuse a file with a weight that training cannot sum."""
    if not ((weights >= np.float64(LIGHTEST)) & (weights <= np.float64(HEAVIEST))).all():
        raise damaged(file, f"every weight must lie between {LIGHTEST:g} and {HEAVIEST:g}")


def nodes_in(
    file: Traversable, ids: ArrayLike, features: Matrix | None, names: ArrayLike | None = None
) -> Nodes:
    """`Nodes.of`, with errors that name the file."""
    try:
        return Nodes.of(ids, features, names)
    except InputError as error:
        raise InputError(f"{file}: {error}") from error


def mirrors(relation: Relation, other: Relation, *, weights: bool = True) -> bool:
    """Whether one relation is the other in reverse, with or without regard to weights."""
    if (other.source, other.target) != (relation.target, relation.source):
        return False
    a, b = relation.adjacency.T, other.adjacency
    return same_matrix(a, b) if weights else same_matrix(a > 0, b > 0)


def without_mirrors(named: Iterable[tuple[str, Relation]]) -> dict[str, Relation]:
    """Leave out each relation that only reverses an earlier one, and make names distinct."""
    kept: dict[str, Relation] = {}
    for number, (name, relation) in enumerate(named):
        if not any(mirrors(relation, other) for other in kept.values()):
            kept[f"{name}_{number}" if name in kept else name] = relation
    return kept


def relation_names(triples: Sequence[tuple[str, str, str]]) -> list[str]:
    """A name for each (source, name, target): its own, or all three where others share it."""
    counts = Counter(name for _, name, _ in triples)
    return ["_".join(triple) if counts[triple[1]] > 1 else triple[1] for triple in triples]


def flat(array: np.ndarray) -> np.ndarray:
    """A single column as a vector. Any other array as it is."""
    return array[:, 0] if array.shape[1:] == (1,) else array


def checked_edges(
    what: str, ends: np.ndarray, shape: tuple[int, int], weights: np.ndarray | None
) -> sp.csr_array:
    """The adjacency of ``ends``, ``[2, E]``, and ``weights``, ``[E]``, that a user gave."""
    if ends.size and not ((ends >= 0) & (ends < np.array(shape)[:, None])).all():
        raise InputError(
            f"{what} name nodes that do not exist. Number the {shape[0]} sources and the "
            f"{shape[1]} targets from 0."
        )
    if weights is not None and (
        weights.shape != ends.shape[1:] or not (np.isfinite(weights) & (weights > 0)).all()
    ):
        raise InputError(f"{what} have unfit weights. Give each edge one finite weight above zero.")
    return edge_matrix(ends[0], ends[1], shape, weights)


def labelled(labels: np.ndarray) -> np.ndarray:
    """Which entries of labels, ``[N]`` or ``[N, C]``, are set. Negative, NaN and "" are not."""
    if labels.dtype.kind in "OU":
        return np.array([label not in ("", None) and label == label for label in labels], bool)
    if labels.ndim == 2:
        return labels > 0
    return ~np.isnan(labels) if labels.dtype.kind == "f" else labels >= 0


def node_task(node_type: str, labels: np.ndarray, split: np.ndarray | None) -> NodeTask:
    """Floats ``[N]`` are values. Integers, text and multi-hot rows ``[N, C]`` are classes.

    Among multi-hot rows, one of zeros that has a split is known to have no label.
    """
    task = _node_task(node_type, labels, split)
    if split is not None and (lacking := np.count_nonzero(split[~task.labelled])):
        log.warning(
            "%d nodes of %r have a split and no label, and are not used.", lacking, node_type
        )
    return task


def _node_task(node_type: str, labels: np.ndarray, split: np.ndarray | None) -> NodeTask:
    what, known = f"The labels of {node_type!r}", labelled(labels)
    if labels.ndim == 1 and labels.dtype.kind == "f":
        if np.isinf(labels).any():
            raise InputError(f"{what} hold infinite values. Replace them with NaN.")
        if (labels[known] % 1 == 0).all():
            log.warning(
                "%s are floats, so the task is regression. For classes, give integers.", what
            )
        return Values(node_type, labels.astype(np.float64), split)
    if labels.ndim == 1:
        return Classes.of(node_type, len(labels), np.flatnonzero(known), labels[known], split=split)
    if labels.ndim != 2 or (labels[known] != 1).any():
        raise InputError(
            f"{what} have shape {labels.shape} and are not zeros and ones. "
            "Give one number per node, or a multi-hot row."
        )
    several = bool(known.sum(axis=1).max(initial=0) > 1)
    rows, columns = known.nonzero()
    none = np.flatnonzero(~labels.any(axis=1) & (several and split is not None and split > 0))
    rows, names = np.r_[rows, none], [*columns, *[NO_LABEL] * len(none)]
    return Classes.of(node_type, len(labels), rows, names, multilabel=several, split=split)
