"""Whether curvature helps: the variants trained anew on paired seeds, with no test label."""

import numbers
from dataclasses import asdict, replace
from itertools import product
from typing import Any

import numpy as np
import scipy.sparse as sp
from tqdm import tqdm

from hypergraphs_jax.analysis.curvature.functions import row_losses
from hypergraphs_jax.analysis.curvature.intervals import direction, in_words, interval, margin
from hypergraphs_jax.analysis.curvature.probing import probes, settings_of
from hypergraphs_jax.data.dataset import TEST, TRAIN, UNUSED, VALIDATION, Classes, Dataset, Links
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.graph.hiding import Hiding
from hypergraphs_jax.graph.matrices import entries_where, scale_rows, without
from hypergraphs_jax.run.fitting import fit
from hypergraphs_jax.run.trained import Run

_VARIANTS = ("full", "single", "euclid")
_PAIRS = (("full", "euclid"), ("single", "euclid"), ("full", "single"))


def without_test(data: Dataset) -> Dataset:
    """Data with a complete split, less its test labels or test links."""
    task = data.task
    assert task is not None and task.split is not None
    if isinstance(task, Links):
        links: sp.csr_array = task.split
        test = entries_where(links, links.data == TEST)
        kept = replace(task, split=without(links, test), pairs=None)
        graph = Hiding(data.graph, task.relation).hide(data.graph, test)
        return replace(data, graph=graph, task=kept)
    shown = np.isin(task.split, (TRAIN, VALIDATION))
    split = np.where(shown, task.split, UNUSED).astype(np.int8)
    if isinstance(task, Classes):
        labels = sp.csr_array(scale_rows(task.labels.copy(), shown))
        labels.eliminate_zeros()
        return replace(data, task=replace(task, labels=labels, split=split))
    return replace(
        data, task=replace(task, values=np.where(shown, task.values, np.nan), split=split)
    )


def compare(losses: dict[str, np.ndarray]) -> dict[str, Any]:
    """Differences between the variants' losses ``[seeds, rows]``, and a ``verdict``.

    Other seeds and other rows would both change the result, so an interval adds both errors.
    """
    found = {}
    for one, other in _PAIRS:
        gaps = losses[one] - losses[other]
        half = np.hypot(margin(gaps.mean(axis=1)), margin(gaps.mean(axis=0)))
        found[f"{one} - {other}"] = interval(gaps.mean(), half)
    curved, untied = (
        (found[f"full - {other}"], float(losses[other].mean())) for other in ("euclid", "single")
    )
    answer = {
        -1: "Curvature helps on this graph",
        0: "Retraining does not show that curvature helps or hurts on this graph",
        1: "Curvature hurts on this graph",
    }[direction(*curved)]
    verdict = (
        f"{answer}: against a Euclidean twin, a curvature per metapath {in_words(*curved)}. "
        f"Against one shared curvature, it {in_words(*untied)}."
    )
    return {"differences": found, "verdict": verdict}


def retrain(run: Run, *, seeds: int = 3, progress: bool = False) -> dict[str, Any]:
    """Train one member of each variant for each seed, with the run's other settings and split."""
    settings = asdict(settings_of(run)) | {"members": 1}
    if not isinstance(seeds, numbers.Integral) or seeds < 2:
        raise InputError(f"The seeds cannot number {seeds!r}. An interval needs two or more.")
    data, used = without_test(run.data), [(run.seed + i) % 2**31 for i in range(seeds)]
    losses: dict[str, list[np.ndarray]] = {variant: [] for variant in _VARIANTS}
    scores: dict[str, list[dict[str, Any]]] = {variant: [] for variant in _VARIANTS}
    jobs = list(product(_VARIANTS, used))
    for variant, seed in tqdm(jobs, unit="run", leave=False, disable=not progress):
        changes = settings | {"variant": variant}
        trained = fit(data, model=run.model, preset=run.preset, seed=seed, **changes)
        (probe,) = probes(trained)
        losses[variant].append(np.asarray(row_losses(probe, probe.log_c), np.float64))
        scores[variant].append(trained.metrics["validation"])
    variants = {
        name: {
            "loss": float(np.mean(losses[name])),
            "loss_by_seed": np.mean(losses[name], axis=1).tolist(),
            "scores": {
                key: None if first is None else float(np.mean([each[key] for each in own]))
                for key, first in own[0].items()
            },
        }
        for name, own in scores.items()
    }
    return {
        "seeds": used,
        "variants": variants,
        **compare({k: np.array(v) for k, v in losses.items()}),
    }
