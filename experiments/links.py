"""``python -m experiments.links [--set KEY=VALUE]...``: both models on HGB's LastFM.

Each seed is the whole ``train`` command with an empty compilation cache.
"""

import argparse

import numpy as np

from experiments.measure import data_path, train_cold

SCORES = "recall_at_20", "ndcg_at_20", "mrr", "hgb_roc_auc", "hgb_mrr"


def main() -> None:
    """Print the test scores, times and baselines as a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    changes = [f"--set={change}" for change in options.set]
    print(
        "| | recall@20 | NDCG@20 | MRR | HGB's AUC | HGB's MRR | recall by seed | AUC by seed "
        "| seconds | peak GB |"
    )
    print("|---" * 10 + "|")
    for model in "mvhgnn", "msgat":
        runs = [
            train_cold(
                data_path("hgb-lastfm"),
                "--model",
                model,
                "--seed",
                seed,
                f"--set=batch_seed={seed}",
                *changes,
            )
            for seed in range(options.seeds)
        ]
        scores = np.array([[run.result["test"][key] for key in SCORES] for run in runs])
        cells = [f"{mean:.4f}" for mean in scores.mean(axis=0)]
        cells += [", ".join(f"{score:.4f}" for score in scores[:, key]) for key in (0, 3)]
        cells += [", ".join(f"{run.seconds:.0f}" for run in runs)]
        print("|", " | ".join([model, *cells, f"{max(run.peak_gb for run in runs):.1f}"]), "|")
    for name, found in runs[0].result["baselines"].items():
        print("|", " | ".join([name, *(f"{found['test'][key]:.4f}" for key in SCORES)]), "|")


if __name__ == "__main__":
    main()
