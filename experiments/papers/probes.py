"""How the MSGAT paper scores embeddings and links."""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import (
    adjusted_rand_score,
    f1_score,
    normalized_mutual_info_score,
    precision_recall_curve,
    roc_auc_score,
)
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.svm import LinearSVC

import hypergraphs_jax as hg
from hypergraphs_jax.data.dataset import TEST, VALIDATION
from hypergraphs_jax.graph.matrices import row_blocks
from hypergraphs_jax.tasks.contract import Stage
from hypergraphs_jax.tasks.links.ranking import block_rows

REPEATS = 10


def svm(points: np.ndarray, labels: np.ndarray, share: float) -> list[float]:
    """Macro- and micro-F1 of a linear SVM that trains on this share, over `REPEATS` splits."""
    scores = []
    splits = StratifiedShuffleSplit(REPEATS, train_size=share, random_state=0)
    for train, test in splits.split(points, labels):
        said = LinearSVC(dual=False).fit(points[train], labels[train]).predict(points[test])
        scores.append([f1_score(labels[test], said, average=mean) for mean in ("macro", "micro")])
    return np.mean(scores, axis=0).tolist()


def clusters(points: np.ndarray, labels: np.ndarray) -> list[float]:
    """NMI and ARI of k-means, the best of `REPEATS` starts by its own objective."""
    found = KMeans(len(set(labels)), n_init=REPEATS, random_state=0).fit_predict(points)
    return [normalized_mutual_info_score(labels, found), adjusted_rand_score(labels, found)]


def _pair_scores(run: hg.Run, stage: Stage, part: int) -> tuple[np.ndarray, np.ndarray]:
    """Which pairs are links, and their scores: a part's links, and a uniform negative for each."""
    split, rng = run.data.in_order(run.data.task).split, np.random.default_rng(0)
    sources, targets = (split == part).nonzero()
    others = targets.copy()
    while (linked := split[sources, others] > 0).any():
        others[linked] = rng.integers(split.shape[1], size=linked.sum())
    ensemble, scores = run.ensemble(stage), np.zeros((2, len(sources)))
    scorer = ensemble.task.scores(ensemble, stage, sources)
    for rows in row_blocks(np.unique(sources), 1, block_rows(split.shape[1])):
        at = np.flatnonzero(np.isin(sources, rows))
        scores[:, at] = scorer(rows)[np.searchsorted(rows, sources[at]), [targets[at], others[at]]]
    return np.repeat([True, False], len(sources)), scores.ravel()


def links(run: hg.Run) -> list[float]:
    """AUC and F1 on the test links, with F1's threshold from the validation links."""
    precision, recall, thresholds = precision_recall_curve(
        *_pair_scores(run, Stage.VALIDATION, VALIDATION)
    )
    threshold = thresholds[np.argmax((precision * recall / (precision + recall + 1e-12))[:-1])]
    truth, scores = _pair_scores(run, Stage.TEST, TEST)
    return [roc_auc_score(truth, scores), f1_score(truth, scores >= threshold)]
