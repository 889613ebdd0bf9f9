"""From files to a graph and a task."""
