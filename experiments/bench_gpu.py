"""Each model on a GPU, beside its PyTorch peer on the same card: a step, and a sweep of 64.

Each side has a process to itself, and is timed from loaded data. Runs in turn are timed on the
first seed of each setting, after one that warms up, and scaled to 64.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import product

import hypergraphs_jax as hg
from experiments import bench_msgat
from experiments.bench_sweep import GRID
from experiments.measure import by_figure, data_path, run_cold
from experiments.stepping import default_preparation, median_ms, step_ms

CASES = {"msgat": "gtn-dblp", "mvhgnn": "hgb-dblp"}
SEEDS = 16
SETTINGS = [dict(zip(GRID, values, strict=True)) for values in product(*GRID.values())]


def _seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _in_turn(train: Callable[[dict], object]) -> float:
    train(SETTINGS[0])
    return SEEDS * sum(_seconds(lambda c=changes: train(c)) for changes in SETTINGS)


def ours(model: str, export: str) -> dict[str, float]:
    """The sweep comes first, so that its first time includes all compilation."""
    import jax

    from hypergraphs_jax.cli.caching import keep_compiled_code

    if jax.default_backend() != "gpu":
        raise SystemExit("JAX finds no GPU. See docs/devices.md.")
    keep_compiled_code()
    path, sweeps = data_path(CASES[model]), []
    data = hg.load(path)
    cold, warm = (
        _seconds(lambda: sweeps.append(hg.sweep(data, model=model, seeds=SEEDS, grid=GRID)))
        for _ in range(2)
    )
    prepared, settings = default_preparation(path, model)
    default = {key: getattr(settings, key) for key in GRID}
    (scores,) = (row for row in sweeps[0].summary.to_pylist() if default.items() <= row.items())
    # A new dropout rate would make `fit` compile anew. Leaving it out favours this side.
    in_turn = _in_turn(lambda c: hg.fit(data, model=model, learning_rate=c["learning_rate"]))
    if model == "msgat":
        ms = bench_msgat.ours_step(path, export)["ms"]
    else:  # as many of our steps as cover the rows of the peer's one
        ms = step_ms(prepared, settings) * -(
            -prepared.ensemble.task.train_size // settings.batch_size
        )
    return {
        "step_ms": ms,
        "sweep_cold_s": cold,
        "sweep_s": warm,
        "in_turn_s": in_turn,
        "macro_f1": scores["test_macro_f1"],
        "macro_f1_std": scores["test_macro_f1_std"],
    }


def peer(model: str, export: str) -> dict[str, float]:
    """MSGAT in PyTorch, or SeHGNN. Neither pays for preparing its inputs."""
    if model == "msgat":
        times = bench_msgat.torch_step(export)
        parts = bench_msgat.torch_parts(export, min(times, key=times.get) == "sparse")
        in_turn = _in_turn(lambda changes: bench_msgat.torch_fit(parts, changes))
        return {"torch_step_ms": min(times.values()), "torch_in_turn_s": in_turn}
    from experiments.torch_sehgnn import Trainer, prepare

    parts = prepare(CASES[model])
    trainer = Trainer(parts)
    return {
        "torch_step_ms": median_ms(lambda: [trainer.step() for _ in range(8)][-1].item(), 8),
        "torch_in_turn_s": _in_turn(lambda _: Trainer(parts).fit()),
    }


def _case(model: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        found = run_cold(__name__, "ours", model, f"{folder}/instances").result
        found |= run_cold(__name__, "peer", model, f"{folder}/instances").result
    return {
        "speedup": found["torch_step_ms"] / found["step_ms"],
        "sweep_speedup": found["torch_in_turn_s"] / found["sweep_s"],
        "sweep_speedup_over_ours": found["in_turn_s"] / found["sweep_s"],
        **found,
    }


def run() -> dict[str, dict[str, float]]:
    """Every figure for each model."""
    return by_figure({f"{model} {name}": _case(model) for model, name in CASES.items()})


if __name__ == "__main__":
    print(json.dumps({"ours": ours, "peer": peer}[sys.argv[1]](*sys.argv[2:])))
