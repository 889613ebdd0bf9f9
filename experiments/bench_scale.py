"""Each model's default ``train`` and ``predict`` on a graph of ogbn-mag's shape, from Parquet.

Growth is from a tenth of that size, on which eight epochs are enough to time.
"""

import json
import logging
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np

from experiments.measure import by_figure, run_cold
from experiments.synthetic import MAG, write_graph


def timed_train(graph: str, out: str, *options: str) -> dict[str, float]:
    """The command, with the times at which it says that it has prepared and has validated."""
    start, times = time.time(), {}
    from hypergraphs_jax.cli.main import main, process

    process.set_up()

    def note(record: logging.LogRecord) -> bool:
        if record.levelno == logging.DEBUG:
            times[record.getMessage()] = record.created - start
            print(f"{record.created - start:.0f} s: {record.getMessage()}", file=sys.stderr)
        return record.levelno > logging.DEBUG

    for name in "preparation", "fitting":
        (log := logging.getLogger(f"hypergraphs_jax.run.{name}")).setLevel(logging.DEBUG)
        log.addFilter(note)
    with redirect_stdout(sys.stderr):
        if main(["train", graph, "--out", out, *options]):
            raise SystemExit(1)
    metrics = json.loads(Path(out, "metrics.json").read_text())
    baselines = times.pop("The baselines are ready.", 0) - times.pop("The baselines come first.", 0)
    ends = list(times.values())
    return {
        "prepare_s": ends[0] - baselines,
        "baselines_first_s": baselines,
        "epoch_s": float(np.diff(ends).min()),  # early ones share the cores with the baselines
        "epochs": len(ends) - 1,
        "micro_f1": metrics["test"]["micro_f1"],
        "propagation_micro_f1": metrics["baselines"]["label_propagation"]["test"]["micro_f1"],
    }


def _case(model: str, tenth: Path, full: Path, folder: Path) -> dict[str, float]:
    small = run_cold(__name__, tenth, folder / "tenth", "--model", model, "--set", "epochs=8")
    train = run_cold(__name__, full, folder / "full", "--model", model)
    predict = run_cold(
        "hypergraphs_jax", "predict", folder / "full", "--out", folder / "p.parquet", "--json"
    )
    estimate = run_cold("hypergraphs_jax", "inspect", full, "--model", model, "--json")
    return {
        "peak_gb": max(train.peak_gb, predict.peak_gb),
        "minutes": (train.seconds + predict.seconds) / 60,
        "train_gb": train.peak_gb,
        "estimated_gb": estimate.result["memory_gb"],
        "predict_s": predict.seconds,
        "predicted": predict.result["rows"],
        **train.result,
        "prepare_growth": train.result["prepare_s"] / small.result["prepare_s"],
        "epoch_growth": train.result["epoch_s"] / small.result["epoch_s"],
        "memory_growth": train.peak_gb / small.peak_gb,
    }


def run() -> dict[str, dict[str, float]]:
    """Every figure for each model."""
    with tempfile.TemporaryDirectory() as name:
        folder, found = Path(name), {}
        graphs = [write_graph(MAG.scaled(share), folder / str(share)) for share in (0.1, 1)]
        for model in "mvhgnn", "msgat":
            found[model] = _case(model, *graphs, folder / model)
            print(model, found[model], file=sys.stderr)
    return by_figure(found)


if __name__ == "__main__":
    print(json.dumps(timed_train(*sys.argv[1:])))
