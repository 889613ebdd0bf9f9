"""The evidence behind predictions, weighed by removing it. docs/explain.md is the manual."""

from hypergraphs_jax.analysis.explain.explanation import explain, prediction_of
from hypergraphs_jax.analysis.explain.overall import importance
from hypergraphs_jax.analysis.explain.prediction import Prediction
from hypergraphs_jax.models.contract import Piece

__all__ = ["Piece", "Prediction", "explain", "importance", "prediction_of"]
