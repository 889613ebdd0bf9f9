"""Many runs as one batch."""

from hypergraphs_jax.run.sweeping.job import sweep
from hypergraphs_jax.run.sweeping.results import Sweep

__all__ = ["Sweep", "sweep"]
