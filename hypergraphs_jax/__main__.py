"""``python -m hypergraphs_jax``."""

from hypergraphs_jax.cli.main import main

raise SystemExit(main())
