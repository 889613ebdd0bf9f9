"""Tasks: splits, what a model may see, heads, losses, scores and simple baselines."""

from collections.abc import Callable

from hypergraphs_jax.tasks.classes.task import Classification
from hypergraphs_jax.tasks.nodes import OnNodes
from hypergraphs_jax.tasks.numbers.task import Regression

# By the ``kind`` of the task as the user states it.
ON_NODES: dict[str, Callable[..., OnNodes]] = {"classify": Classification, "regress": Regression}
