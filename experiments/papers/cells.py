"""An experiment's cells: each a tuned sweep, run in a process of its own and kept as JSON."""

import argparse
import json
import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import hypergraphs_jax as hg
from hypergraphs_jax.cli.caching import keep_compiled_code
from hypergraphs_jax.cli.process import set_up
from hypergraphs_jax.machine import cores


def command_line(description: str | None, seeds: int) -> argparse.Namespace:
    """The options that both papers' commands take."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, required=True, help="for cells and figures")
    parser.add_argument("--seeds", type=int, default=seeds)
    parser.add_argument("--jobs", type=int, default=1, help="cells at once")
    return parser.parse_args()


def tuned(data: hg.Dataset, seeds: int, grid: Mapping, **options: Any) -> tuple[dict, list[hg.Run]]:
    """The grid's best setting by seed 0's validation score, and its run for each seed."""
    if not grid:
        return {}, list(map(hg.sweep(data, seeds=seeds, **options).run, range(seeds)))
    first = hg.sweep(data, seeds=1, grid=grid, **options).best
    best = {key: getattr(first.settings, key) for key in grid}
    rest = hg.sweep(data, seeds=range(1, seeds), **best, **options)
    return best, [first, *map(rest.run, range(seeds - 1))]


def _keep(file: Path, cell: Callable[[], dict]) -> float:
    keep_compiled_code()
    start = time.perf_counter()
    file.write_text(json.dumps(cell()))
    return time.perf_counter() - start


def results(cells: Mapping[tuple, Callable[[], dict]], options: argparse.Namespace) -> dict:
    """Every cell's result. Those that the folder holds already are not run again."""
    options.out.mkdir(parents=True, exist_ok=True)
    files = {key: options.out / f"{'_'.join(map(str, key))}_x{options.seeds}.json" for key in cells}
    if options.jobs > 1:
        os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = f"{0.8 / options.jobs:.3f}"
        os.environ["OMP_NUM_THREADS"] = str(max(cores() // options.jobs, 1))
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn"), set_up) as pool:
        missing = [key for key in cells if not files[key].exists()]
        running = {pool.submit(_keep, files[key], cells[key]): key for key in missing}
        for future in as_completed(running):
            took = repr(future.exception()) if future.exception() else f"{future.result():.0f} s"
            print(*running[future], took, file=sys.stderr)
    if failed := [file.stem for file in files.values() if not file.exists()]:
        raise SystemExit(f"These cells failed: {', '.join(failed)}")
    return {key: json.loads(file.read_text()) for key, file in files.items()}
