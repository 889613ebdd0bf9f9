"""Recognise what a path holds and read it."""

import os
from collections.abc import Callable
from importlib.resources.abc import Traversable
from pathlib import Path

from hypergraphs_jax.data.dataset import Dataset
from hypergraphs_jax.data.described.graph_toml import read_graph_toml
from hypergraphs_jax.data.formats.archives import opened_zip
from hypergraphs_jax.data.formats.downloads import BENCHMARKS, fetch
from hypergraphs_jax.data.formats.gtn import read_gtn
from hypergraphs_jax.data.formats.hgb import read_hgb
from hypergraphs_jax.errors import InputError, choices

EXAMPLE = Path(__file__).parent / "debian"
_READERS: dict[str, Callable[[Traversable], Dataset]] = {
    **dict.fromkeys(["node.dat", "link.dat"], read_hgb),
    **dict.fromkeys(["edges.pkl", "node_features.pkl"], read_gtn),
}
_FORMATS = "Give a graph.toml or its folder, an HGB or GTN folder or zip, or a benchmark's name."


def _read_benchmark(top: Traversable) -> Dataset:
    """Read the benchmark in this folder, or in the only folder within it."""
    inner = [item for item in top.iterdir() if item.is_dir() and item.name != "__MACOSX"]
    for folder in [top, *inner] if len(inner) == 1 else [top]:
        for marker, read in _READERS.items():
            if (folder / marker).is_file():
                return read(folder)
    raise InputError(f"{top} holds no graph.toml, node.dat or edges.pkl. {_FORMATS}")


def load(path: str | os.PathLike[str]) -> Dataset:
    """Read a ``graph.toml`` (or its folder), an HGB or GTN folder or zip, or a named benchmark.

    A benchmark such as ``hgb-dblp`` is downloaded on first use. An existing path wins over a name.
    """
    name, path = os.fspath(path), Path(path)
    try:
        if name in BENCHMARKS and not path.exists():
            path = fetch(name)
        if not path.exists():
            names = f" {choices(name.lower(), BENCHMARKS)}" if name == path.stem else ""
            raise InputError(f"{path} does not exist. {_FORMATS}{names}")
        if path.is_dir() and not (path / "graph.toml").exists():
            return _read_benchmark(path)
        if path.is_dir() or path.suffix.lower() == ".toml":
            return read_graph_toml(path / "graph.toml" if path.is_dir() else path)
        if path.suffix.lower() != ".zip":
            raise InputError(f"{path} is not a data set. {_FORMATS}")
        with opened_zip(path) as top:
            return _read_benchmark(top)
    except MemoryError as error:
        raise InputError(
            f"{path} does not fit in memory. Give a part of the data, or use a larger machine."
        ) from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}. Check the path and its rights.") from error


def example() -> Dataset:
    """Part of Debian's package graph. The task is to predict a package's section."""
    return load(EXAMPLE)
