"""What the commands take of their machine."""

import builtins
import io
import os
import subprocess
import sys

import pytest

from hypergraphs_jax import machine


@pytest.mark.skipif(sys.platform != "linux", reason="needs control groups")
def test_a_containers_cpu_quota_bounds_the_cores(monkeypatch):
    quota, exists, opens = "/sys/fs/cgroup/cpu.max", os.path.exists, builtins.open

    def opened(path, *arguments, **options):
        return io.StringIO("100000 100000") if path == quota else opens(path, *arguments, **options)

    monkeypatch.setattr(os.path, "exists", lambda path: path == quota or exists(path))
    monkeypatch.setattr(builtins, "open", opened)
    assert machine.cores.__wrapped__() == 1


@pytest.mark.skipif(sys.platform != "linux", reason="sets the cache's place as Linux does")
def test_the_cache_of_compiled_programs_is_bounded(tmp_path):
    program = (
        "import jax; from hypergraphs_jax.cli import caching; caching._MOST_BYTES = 12_000;"
        "caching.keep_compiled_code();"
        "jax.config.update('jax_persistent_cache_min_compile_time_secs', 0);"
        "[jax.jit(lambda x: x * n + 1)(1.0) for n in range(2, 22)]"
    )
    own = {k: v for k, v in os.environ.items() if not k.startswith("JAX_COMPILATION")}
    subprocess.run(
        [sys.executable, "-c", program], env=own | {"XDG_CACHE_HOME": tmp_path}, check=True
    )
    sizes = [file.stat().st_size for file in tmp_path.rglob("*-cache")]
    assert 0 < len(sizes) < 20 and sum(sizes) <= 12_000
