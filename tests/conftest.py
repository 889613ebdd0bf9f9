import os
import tomllib
from pathlib import Path

import jax
import pyarrow as pa
import pyarrow.parquet
import pytest

import hypergraphs_jax as hg
from hypergraphs_jax.cli.main import main
from hypergraphs_jax.data.proposal import propose

# On a GPU, workers share the card, and tests that compare bits need sums in a fixed order.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("XLA_FLAGS", "--xla_gpu_deterministic_ops --xla_gpu_enable_triton_gemm=false")


@pytest.fixture(scope="session", autouse=True)
def compilation_cache(tmp_path_factory):
    """Keep the command's cache out of the user's home, and share it between tests."""
    folder = str(tmp_path_factory.getbasetemp() / "compiled")
    os.environ["JAX_COMPILATION_CACHE_DIR"] = folder
    jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


@pytest.fixture
def float64():
    with jax.enable_x64():
        yield


@pytest.fixture
def real_data():
    def find(name):
        default = Path(__file__).parents[2] / "shared" / "data"
        path = Path(os.environ.get("HGJAX_DATA", default)) / name
        if not path.exists():
            pytest.skip(f"{name} is not in the folder that HGJAX_DATA names")
        return path

    return find


@pytest.fixture
def init(tmp_path):
    """Save tables, propose a graph.toml and load it. Returns its content and the data set."""

    def run(files, **options):
        for name, content in files.items():
            if isinstance(content, pa.Table):
                pyarrow.parquet.write_table(content, tmp_path / name)
            else:
                (tmp_path / name).write_bytes(content.encode() if type(content) is str else content)
        run.text = propose([tmp_path / name for name in files], folder=tmp_path, **options)
        (tmp_path / "graph.toml").write_text(run.text, "utf-8")
        return tomllib.loads(run.text), hg.load(tmp_path)

    return run


@pytest.fixture
def hgjax(capsys):
    """Run the command in this process. Returns its status, output and notes."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
