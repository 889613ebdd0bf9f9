"""Finding the data, and timing whole processes."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from hypergraphs_jax import InputError

FILES = {
    **{f"gtn-{name}": f"gtn/gtn-{name}.zip" for name in ("dblp", "acm", "imdb")},
    **{f"hgb-{name.lower()}": f"hgb/{name}.zip" for name in ("DBLP", "ACM", "IMDB", "LastFM")},
    "flights": "flights/flights.csv.gz",
    "freebase": "heco/freebase/labels.csv",
    "movies": "tables/movie_metadata.csv",
}


def data_path(name: str) -> Path:
    """A benchmark's file in the folder that ``HGJAX_DATA`` names."""
    path = Path(os.environ.get("HGJAX_DATA", "data")) / FILES[name]
    if not path.is_file():
        raise InputError(f"{path} is missing. Set HGJAX_DATA to a folder that holds {FILES[name]}.")
    return path.resolve()


class Finished(NamedTuple):
    """A process that has ended."""

    seconds: float
    peak_gb: float
    result: Any


def run_cold(module: str, *arguments: object, cache: str = "") -> Finished:
    """Run a module that prints JSON in a new process, by default with no code compiled yet."""
    print("running", module, *arguments, file=sys.stderr)
    command = [sys.executable, "-m", module, *map(str, arguments)]
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": cache or empty}
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        raise RuntimeError(f"{command} failed")
    unit = 1 if sys.platform == "darwin" else 1024
    return Finished(seconds, usage.ru_maxrss * unit / 1e9, json.loads(output))


def train_cold(data: Path, *options: object) -> Finished:
    """The whole ``hgjax train`` command, from the file to the saved run."""
    with tempfile.TemporaryDirectory() as folder:
        return run_cold(
            "hypergraphs_jax", "train", data, "--out", f"{folder}/run", "--json", *options
        )


def by_figure(cases: dict[str, dict[str, float]]) -> dict[str, dict[str, float]]:
    """From figures by case to cases by figure."""
    titles = dict.fromkeys(title for figures in cases.values() for title in figures)
    return {t: {case: each[t] for case, each in cases.items() if t in each} for t in titles}
