"""Regression: the scale on which numbers are learned, and the task."""
