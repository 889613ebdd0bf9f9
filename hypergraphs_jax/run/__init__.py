"""Fitting a model, and the saved run."""
