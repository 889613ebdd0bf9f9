"""The commands' cache of compiled programs."""

import os

import jax
import platformdirs


def keep_compiled_code() -> None:
    """Use a per-user cache of compiled programs, unless the user has set up their own."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        folder = platformdirs.user_cache_path("hypergraphs-jax") / "compiled"
        jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
