"""Scores over seeds as Markdown."""

from collections.abc import Iterable, Sequence

import numpy as np


def spread(scores: Sequence[float]) -> str:
    """The mean and standard deviation, in percent."""
    return f"{100 * np.mean(scores):.2f} ± {100 * np.std(scores, ddof=1):.2f}"


def gap(scores: Sequence[float], reference: Sequence[float]) -> str:
    """The mean difference over paired seeds and its standard error, in points."""
    gaps = 100 * np.subtract(scores, reference[: len(scores)])
    return f"{gaps.mean():+.2f} ± {gaps.std(ddof=1) / np.sqrt(len(gaps)):.2f}"


def show(title: str, heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table under a heading."""
    print(f"\n### {title}\n")
    for cells in heads, ["---"] * len(heads), *rows:
        print("|", " | ".join(map(str, cells)), "|")
