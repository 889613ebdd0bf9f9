"""The whole default command beside `torch_sehgnn`, each from the zip to saved weights."""

import statistics
import tempfile

from experiments.measure import by_figure, data_path, run_cold, train_cold

CASES = ("hgb-dblp", "hgb-acm", "hgb-imdb")
REPEATS = 3  # of the library's command; the peer's takes minutes, and runs once


def _case(name: str) -> dict[str, float]:
    ours = [train_cold(data_path(name)) for _ in range(REPEATS)]
    with tempfile.TemporaryDirectory() as folder:
        peer = run_cold("experiments.torch_sehgnn", name, f"{folder}/weights.pt")
    seconds = statistics.median(each.seconds for each in ours)
    return {
        "speedup": peer.seconds / seconds,
        "seconds": seconds,
        "sehgnn_seconds": peer.seconds,
        "peak_gb": max(each.peak_gb for each in ours),
        "sehgnn_peak_gb": peer.peak_gb,
        **ours[0].result["test"],
        **{f"sehgnn_{title}": value for title, value in peer.result.items()},
    }


def run() -> dict[str, dict[str, float]]:
    """Every figure for every HGB graph."""
    return by_figure({name: _case(name) for name in CASES if data_path(name)})
