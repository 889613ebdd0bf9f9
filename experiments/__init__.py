"""Benchmarks, baselines and the scripts that build shipped data. Not part of the package."""
