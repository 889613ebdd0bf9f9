"""``python -m hypergraphs_jax``."""

from hypergraphs_jax.cli.main import program

raise SystemExit(program())
