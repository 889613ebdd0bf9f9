"""What an MSGAT run's curvatures do, measured on its validation rows. See docs/curvature.md."""

from hypergraphs_jax.analysis.curvature.changes import profiles
from hypergraphs_jax.analysis.curvature.findings import analyse
from hypergraphs_jax.analysis.curvature.functions import (
    gradient,
    hessian,
    loss,
    predictions,
    row_gradients,
    row_losses,
    row_profiles,
)
from hypergraphs_jax.analysis.curvature.probing import Probe, probes
from hypergraphs_jax.analysis.curvature.retraining import retrain

__all__ = [
    "Probe",
    "analyse",
    "gradient",
    "hessian",
    "loss",
    "predictions",
    "probes",
    "profiles",
    "retrain",
    "row_gradients",
    "row_losses",
    "row_profiles",
]
