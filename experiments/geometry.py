"""``python -m experiments.geometry widths|defaults [CASE...]``: does curvature help MSGAT?

``widths`` sets the distance geometry against its Euclidean twin, with links scored by embeddings
alone. Each picks its learning rate on the first seed's validation score. ``defaults`` sets it
against the paper's geometry with all else at its default, and reads validation scores only.
"""

import argparse
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

import hypergraphs_jax as hg
from experiments.accuracy import load

WIDTHS, RATES, SEEDS = (4, 8, 16, 64), (0.005, 0.02), 3
SETTINGS: dict[str, dict[str, Any]] = {
    "link": {
        **{"pair_features": False, "hops": 1, "cap": 16, "predict_cap": 32, "epochs": 20},
        **{"dropout": 0, "feature_dropout": 0.3, "path_dropout": 0, "weight_decay": 5},
    },
    "classify": {
        "mix_baselines": False,
        "hops": 2,
        "max_metapaths": 12,
        "dropout": 0.1,
        "feature_dropout": 0.5,
    },
}
SCORES = {"link": "recall_at_20", "classify": "macro_f1"}
CASES = ("debian-links", "hgb-lastfm", "debian", "gtn-dblp")


def _data(case: str) -> hg.Dataset:
    if case == "debian-links":
        return hg.Dataset(hg.example().graph, hg.Links("depends"))
    return load(case)


def _scores(data: hg.Dataset, seed: int = 0, **settings: Any) -> np.ndarray:
    """Validation's and test's, in percent."""
    metrics = hg.fit(data, model="msgat", seed=seed, batch_seed=seed, **settings).metrics
    return np.array(
        [100 * metrics[part][SCORES[data.task.kind]] for part in ("validation", "test")]
    )


def _cells(first: np.ndarray, second: np.ndarray) -> list[str]:
    """Each seed's score on both sides, and the mean paired gap with its standard error."""
    gaps = first - second
    sides = [", ".join(f"{score:.1f}" for score in side) for side in (first, second)]
    return [*sides, f"{gaps.mean():+.1f} ± {gaps.std(ddof=1) / np.sqrt(len(gaps)):.1f}"]


def widths(data: hg.Dataset) -> Iterator[list[str]]:
    """Width; test scores of the curved and the flat model, and their gap; the validation gap."""
    for width in WIDTHS:
        sides = []
        for variant in "full", "euclid":
            chosen = {"geometry": "distance", "variant": variant, "width": width}
            chosen |= SETTINGS[data.task.kind]
            tried = {rate: _scores(data, learning_rate=rate, **chosen) for rate in RATES}
            rate = max(tried, key=lambda rate: tried[rate][0])
            rest = [_scores(data, learning_rate=rate, seed=s, **chosen) for s in range(1, SEEDS)]
            sides.append(np.array([tried[rate], *rest]).T)
            jax.clear_caches()
        validation, test = zip(*sides, strict=True)
        yield [str(width), *_cells(*test), _cells(*validation)[-1]]


def defaults(data: hg.Dataset) -> Iterator[list[str]]:
    """Validation scores of the distance and the tangent geometry, and their gap."""
    yield _cells(
        *(
            np.array([_scores(data, geometry=geometry, seed=seed)[0] for seed in range(SEEDS)])
            for geometry in ("distance", "tangent")
        )
    )


def main() -> None:
    """Print the rows of the chosen table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["widths", "defaults"])
    parser.add_argument("cases", nargs="*", default=CASES)
    options = parser.parse_args()
    for case in options.cases:
        for cells in (widths if options.table == "widths" else defaults)(_data(case)):
            print("|", " | ".join([case, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
