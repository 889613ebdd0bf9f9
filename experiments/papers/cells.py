"""An experiment's cells: each a tuned sweep, run in a process of its own and kept as JSON."""

import argparse
import json
import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import hypergraphs_jax as hg
from hypergraphs_jax.machine import cores


def command_line(description: str | None, seeds: int) -> argparse.Namespace:
    """The options that both papers' commands take."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, required=True, help="for cells and figures")
    parser.add_argument("--seeds", type=int, default=seeds)
    parser.add_argument("--jobs", type=int, default=1, help="cells at once")
    return parser.parse_args()


def tuned(data: hg.Dataset, seeds: int, grid: Mapping, **options: Any) -> tuple[dict, Iterable]:
    """The grid's best setting by mean validation score, and its run for each seed."""
    found = hg.sweep(data, seeds=seeds, grid=grid, **options)
    best = {key: found.summary[key][0].as_py() for key in grid}
    rows = [row for row in found.table.to_pylist() if best.items() <= row.items()]
    return best, (found.run(row["trial"]) for row in rows)


def _keep(file: Path, cell: Callable[[], dict]) -> float:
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
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        missing = [key for key in cells if not files[key].exists()]
        running = {pool.submit(_keep, files[key], cells[key]): key for key in missing}
        for future in as_completed(running):
            took = repr(future.exception()) if future.exception() else f"{future.result():.0f} s"
            print(*running[future], took, file=sys.stderr)
    if failed := [file.stem for file in files.values() if not file.exists()]:
        raise SystemExit(f"These cells failed: {', '.join(failed)}")
    return {key: json.loads(file.read_text()) for key, file in files.items()}
