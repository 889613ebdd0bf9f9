"""A data set from the tables that a graph.toml, or `from_tables`, describes."""
