"""The commands' cache of compiled programs."""

import os

import jax
import platformdirs

_MOST_BYTES = 2**28  # beyond these, JAX drops the programs that were used longest ago


def keep_compiled_code() -> None:
    """Use a bounded per-user cache of compiled programs, unless the user has set up their own."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        folder = platformdirs.user_cache_path("hypergraphs-jax") / "programs"
        jax.config.update("jax_compilation_cache_dir", str(folder))
        if "JAX_COMPILATION_CACHE_MAX_SIZE" not in os.environ:
            jax.config.update("jax_compilation_cache_max_size", _MOST_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
