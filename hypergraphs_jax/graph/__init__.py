"""The typed graph and what is computed from it once, in NumPy and SciPy."""
