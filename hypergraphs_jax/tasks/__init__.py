"""Tasks: splits, what a model may see, heads, losses, scores and simple baselines."""

from collections.abc import Callable

from hypergraphs_jax.tasks.classes.task import Classification
from hypergraphs_jax.tasks.contract import Task
from hypergraphs_jax.tasks.links.task import LinkPrediction
from hypergraphs_jax.tasks.regress import Regression

# By the ``kind`` of the task as the user states it.
TASKS: dict[str, Callable[..., Task]] = {
    "classify": Classification,
    "regress": Regression,
    "link": LinkPrediction,
}
