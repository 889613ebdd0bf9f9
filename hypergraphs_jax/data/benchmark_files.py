"""What the HGB and GTN formats share: one numbering of all nodes, and mirrored relations."""

from collections.abc import Iterable
from importlib.resources.abc import Traversable

from hypergraphs_jax.errors import InputError
from hypergraphs_jax.graph.typed import Relation, same_matrix


def required(folder: Traversable, name: str) -> Traversable:
    """A file that the format cannot do without."""
    if not (folder / name).is_file():
        raise InputError(f"{folder / name} is missing. Fetch the whole data set again.")
    return folder / name


def damaged(file: Traversable, cause: str) -> InputError:
    """The error for a file that breaks its format."""
    return InputError(f"{file}: {cause}. The file is cut off or damaged: fetch it again.")


def mirrors(relation: Relation, other: Relation) -> bool:
    """Whether one relation is the other in reverse."""
    return (other.source, other.target) == (relation.target, relation.source) and same_matrix(
        other.adjacency, relation.adjacency.T
    )


def without_mirrors(named: Iterable[tuple[str, Relation]]) -> dict[str, Relation]:
    """Leave out each relation that only reverses an earlier one, and make names distinct."""
    kept: dict[str, Relation] = {}
    for number, (name, relation) in enumerate(named):
        if not any(mirrors(relation, other) for other in kept.values()):
            kept[f"{name}_{number}" if name in kept else name] = relation
    return kept
