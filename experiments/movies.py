"""``python -m experiments.movies``: one uncleaned table, from `init` to scores on later films.

The peer is scikit-learn's linear model on the same encoded columns and rows, with its penalty and
its thresholds chosen on the same validation rows.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.linear_model import LogisticRegression, Ridge

import hypergraphs_jax as hg
from experiments.measure import data_path
from hypergraphs_jax.data.dataset import TEST, TRAIN, VALIDATION
from hypergraphs_jax.data.proposal import propose
from hypergraphs_jax.tasks.baselines import ridge as linear
from hypergraphs_jax.tasks.classes import rules
from hypergraphs_jax.tasks.metrics import errors, f1_scores

SEEDS, FIRST_LATER_YEAR = 3, 2015
PENALTIES = (0.1, 0.3, 1, 3, 10, 30)


def _rows(data: hg.Dataset, columns: dict, part: int) -> tuple[sp.csr_array, np.ndarray]:
    task, rows = data.task, np.flatnonzero(data.task.split == part)
    labels = task.values[rows] if isinstance(task, hg.Values) else task.labels[rows].toarray()
    return linear.design(data.graph, task.node_type, columns, rows), labels


def _peer(data: hg.Dataset, scored: hg.Dataset) -> dict[str, float]:
    columns = linear.fit_design(data.graph, data.task.node_type)
    (x, y), (held_x, held_y) = (_rows(data, columns, part) for part in (TRAIN, VALIDATION))
    test_x, test_y = _rows(scored, columns, TEST)
    if isinstance(data.task, hg.Values):
        models = [Ridge(penalty).fit(x, y) for penalty in PENALTIES]
        best = min(models, key=lambda model: errors(held_y, model.predict(held_x))["rmse"])
        return errors(test_y, best.predict(test_x))
    found, both = [], sp.vstack([held_x, test_x])
    for penalty in PENALTIES:
        scores = np.zeros((both.shape[0], test_y.shape[1]))
        for column in np.flatnonzero(y.any(axis=0)):
            model = LogisticRegression(C=1 / penalty, max_iter=500).fit(x, y[:, column])
            scores[:, column] = model.predict_proba(both)[:, 1]
        truth = sp.csr_array(held_y, shape=(len(held_y), y.shape[1]))
        truth.resize(len(held_y), test_y.shape[1])
        threshold = rules.fit_threshold(scores[: len(held_y)], truth)
        quality = sum(f1_scores(truth, rules.choose(scores[: len(held_y)], threshold)).values())
        found.append((quality, rules.choose(scores[len(held_y) :], threshold)))
    return f1_scores(sp.csr_array(test_y), max(found, key=lambda each: each[0])[1])


def _cells(label: str, table: Path, later: Path, folder: Path) -> Iterator[str]:
    (folder / "graph.toml").write_text(propose([table], label=label, folder=folder))
    data = hg.load(folder)
    for model in "mvhgnn", "msgat":
        runs = [
            hg.fit(data, model=model, seed=seed, batch_seed=seed).on(later) for seed in range(SEEDS)
        ]
        scores = np.array([list(run.score().values())[1:3] for run in runs])
        yield " / ".join(f"{mean:.3f}" for mean in scores.mean(axis=0))
        yield ", ".join(f"{score:.3f}" for score in scores[:, 0])
    yield " / ".join(f"{s:.3f}" for s in _peer(hg.with_split(data), runs[0].data).values())


def main() -> None:
    """Print a Markdown table."""
    print("| label | MV-HGNN | by seed | MSGAT | by seed | linear |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as name:
        folder, whole = Path(name), data_path("movies")
        films = pd.read_csv(whole, dtype=str, keep_default_na=False)
        year = pd.to_numeric(films["title_year"])
        films[year < FIRST_LATER_YEAR].to_csv(earlier := folder / "earlier.csv", index=False)
        films[year >= FIRST_LATER_YEAR].to_csv(later := folder / "later.csv", index=False)
        for label in "genres", "imdb_score":
            cells = [label, *_cells(label, earlier, later, folder)]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
