"""The scores of each kind of task, and which way each is better."""

from typing import Literal, TypeAlias

from hypergraphs_jax.errors import InputError, choices

ERRORS = ("rmse", "mae", "log_loss")
# The first of each kind is the one that "auto" stands for.
OF_TASK = {
    "classify": ("macro_f1", "micro_f1", "log_loss", "roc_auc", "average_precision"),
    "regress": ("rmse", "mae"),
    "link": ("recall_at_20", "ndcg_at_20", "mrr", "roc_auc"),
}
Metric: TypeAlias = Literal[
    "auto", "macro_f1", "micro_f1", "log_loss", "roc_auc", "average_precision", "rmse", "mae",
    "recall_at_20", "ndcg_at_20", "mrr",
]  # fmt: skip


def merit(name: str, score: float) -> float:
    """The score, signed so that more is better."""
    return -score if name in ERRORS else score


def chosen_metric(metric: str, kind: str) -> str:
    """The score that the setting ``metric`` names for this kind of task."""
    if metric not in ("auto", *OF_TASK[kind]):
        raise InputError(f"This task has no score {metric!r}. {choices(metric, OF_TASK[kind])}")
    return OF_TASK[kind][0] if metric == "auto" else metric
