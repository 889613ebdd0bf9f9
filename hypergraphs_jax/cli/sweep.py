"""``hgjax sweep``."""

import sys
from argparse import Namespace
from typing import Any

from hypergraphs_jax.cli.caching import keep_compiled_code
from hypergraphs_jax.cli.options import assignments, changed_settings
from hypergraphs_jax.cli.printing import cell, table_text
from hypergraphs_jax.data.load import load
from hypergraphs_jax.models import resolve_settings
from hypergraphs_jax.run import sweeping
from hypergraphs_jax.run.destination import SWEEP, check_destination


def _with_spread(mean: float | None, deviation: float | None) -> str:
    return " ± ".join(cell(each) for each in (mean, deviation)[: 1 + (deviation is not None)])


def sweep(options: Namespace) -> tuple[dict[str, Any], str]:
    """The settings by their mean validation score, and where the best one's run is."""
    changes: dict[str, Any] = changed_settings(options)
    grid = {key: text.split(",") for key, text in assignments("--grid", options.grid).items()}
    for key, values in grid.items():
        for value in values if key != "seed" else ():
            resolve_settings(options.model, options.preset, {key: value})
    check_destination(options.out, SWEEP, overwrite=options.overwrite, resume=options.resume)
    keep_compiled_code()
    found = sweeping.sweep(
        load(options.data),
        model=options.model,
        preset=options.preset,
        seeds=options.seeds,
        grid=grid,
        out=options.out,
        overwrite=options.overwrite,
        resume=options.resume,
        chunk=options.chunk,
        progress=sys.stderr.isatty(),
        **changes,
    )
    summary, best = found.summary.to_pylist(), options.out / "best"
    columns = list(summary[0])
    front = columns[: columns.index("diverged") + any(row["diverged"] for row in summary)]
    shown = [f"{part}_{found.metric}" for part in ("validation", "test", "network_test")]
    shown = [name for name in shown if name in columns]
    rows = [
        {name: str(row[name]) if name in grid else row[name] for name in front}
        | {
            name.replace("network_test", "network alone, test").replace("_", " ", 1): _with_spread(
                row[name], row[f"{name}_std"]
            )
            for name in shown
        }
        for row in summary
    ]
    result = {"summary": summary, "best": str(best), "best_trial": found.best_trial}
    return result | {"trials": found.table.to_pylist()}, (
        f"{table_text(rows)}\n\nThe first row is the best on validation. Its run is {best}\n"
        f"Every trial is in {options.out / 'results.csv'}"
    )
