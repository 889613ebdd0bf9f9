"""One ``sweep`` command of 32 trials, beside the 32 ``train`` commands that it stands for.

Each side starts with an empty compilation cache, which the ``train`` commands then share.
"""

import tempfile
from itertools import product

from experiments.measure import by_figure, data_path, run_cold

CASES = {"mvhgnn": "hgb-dblp", "msgat": "gtn-imdb"}
GRID = {"learning_rate": (0.003, 0.006), "dropout": (0.2, 0.5)}
SEEDS = 8


def _case(model: str, name: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
        common = data_path(name), "--model", model, "--json", "--overwrite", "--out"
        grid = [f"--grid={key}={','.join(map(str, values))}" for key, values in GRID.items()]
        batch = run_cold(
            "hypergraphs_jax", "sweep", *common, f"{folder}/a", "--seeds", SEEDS, *grid
        )
        in_turn = [
            run_cold(
                *("hypergraphs_jax", "train", *common, f"{folder}/b", "--seed", seed),
                *map("--set={}={}".format, GRID, values),
                cache=cache,
            )
            for *values, seed in product(*GRID.values(), range(SEEDS))
        ]
    seconds = sum(each.seconds for each in in_turn)
    pairs = zip(batch.result["trials"], in_turn, strict=True)
    gaps = [abs(row["test_macro_f1"] - solo.result["test"]["macro_f1"]) for row, solo in pairs]
    return {
        "speedup": seconds / batch.seconds,
        "sweep_s": batch.seconds,
        "in_turn_s": seconds,
        "peak_gb": batch.peak_gb,
        "largest_gap_in_macro_f1": max(gaps),
    }


def run() -> dict[str, dict[str, float]]:
    """Every figure for each model."""
    return by_figure({f"{model} {name}": _case(model, name) for model, name in CASES.items()})
