"""The charts, each as the address of an image that holds its own data."""

import base64
import io
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Concatenate, ParamSpec

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

_Data = ParamSpec("_Data")

_BLUE, _GREY = "#2f6bb0", "#9aa3ad"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "",  # else ids are random, and one run gives different pages
    "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    "axes.edgecolor": _GREY,
    "axes.formatter.limits": (-3, 6),
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": "#eceff2",
    **dict.fromkeys(["axes.labelcolor", "xtick.color", "ytick.color"], "#4a5560"),
    **dict.fromkeys(["xtick.major.size", "ytick.major.size", "xtick.minor.size"], 0),
}
_SVG_NOTES = dict.fromkeys(["Creator", "Date", "Format", "Type"])


def _chart(
    width: float = 4.2, height: float = 3, margins: tuple[float, ...] = (0.8, 0.5, 0.25)
) -> Callable[[Callable[Concatenate[Axes, _Data], None]], Callable[_Data, str]]:
    """Turn a function that draws into one that gives an image. The caller's style is untouched.

    Sizes are in inches, and margins are left, bottom and the other two.
    """
    left, bottom, rest = margins
    box = left / width, bottom / height, 1 - (left + rest) / width, 1 - (bottom + rest) / height

    def decorate(draw: Callable[Concatenate[Axes, _Data], None]) -> Callable[_Data, str]:
        @wraps(draw)
        def image(*args: _Data.args, **options: _Data.kwargs) -> str:
            with matplotlib.style.context(["default", _STYLE]):
                figure, file = Figure((width, height)), io.BytesIO()
                draw(figure.add_axes(box), *args, **options)
                figure.savefig(file, format="svg", dpi=170, metadata=_SVG_NOTES)
            return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()

        return image

    return decorate


def _dots(axes: Axes, points: np.ndarray, colours: np.ndarray | str, area: float) -> None:
    """Dots that shrink as they grow in number. As pixels they take less room than as shapes."""
    (x, y), size = points.T, area * np.clip(np.sqrt(1000 / max(len(points), 1)), 1, 4)
    axes.scatter(x, y, s=size, c=colours, linewidths=0, alpha=0.75, rasterized=True)


@_chart()
def learning(axes: Axes, curves: Sequence[np.ndarray], kept: Sequence[int], title: str) -> None:
    """Each member's (epoch, loss) points, with a dot on the one whose weights were kept."""
    for curve, best in zip(curves, kept, strict=True):
        axes.plot(*curve.T, "o-", markevery=[best], color=_BLUE, alpha=0.7, linewidth=1.3, ms=5)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.set(xlabel="epoch", ylabel=title)


@_chart()
def rates(
    axes: Axes, x: np.ndarray, hits: np.ndarray, counts: np.ndarray, *, probability: bool
) -> None:
    """The share of hits in each group with Wilson's 95% interval, by probability or by score."""
    share, z2 = hits / counts, 1.96**2
    middle = (hits + z2 / 2) / (counts + z2)
    half = np.sqrt(z2 * (hits * (1 - share) + z2 / 4)) / (counts + z2)
    axes.vlines(x, middle - half, middle + half, color=_BLUE, alpha=0.25, linewidth=4)
    axes.plot(x, share, "o-", color=_BLUE, ms=4, clip_on=False)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    if probability:
        axes.plot([0, 1], [0, 1], "--", color=_GREY, linewidth=1, zorder=1)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.set(
            xlabel="predicted probability", ylabel="share that is right", xlim=(0, 1), ylim=(0, 1)
        )
    else:
        axes.set(xlabel="score", ylabel="held-out links", ylim=(0, None))


@_chart()
def recall(axes: Axes, recalls: np.ndarray) -> None:
    """Recall at 1, 2 and so on."""
    axes.plot(np.arange(len(recalls)) + 1, recalls, color=_BLUE, clip_on=False)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel="length of the list", ylabel="recall", xlim=(0, None), ylim=(0, None))


@_chart()
def precision_recall(axes: Axes, curve: np.ndarray, point: np.ndarray | None) -> None:
    """(recall, precision) points, the level of chance, and a dot for the predictions."""
    axes.step(*curve[:: 1 + len(curve) // 1000].T, color=_BLUE, clip_on=False)
    axes.axhline(curve[-1, 1], color=_GREY, linestyle="--", linewidth=1)
    if point is not None:
        axes.plot(*point, "o", color=_BLUE, clip_on=False)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1))


@_chart()
def class_sizes(axes: Axes, sizes: np.ndarray, scores: np.ndarray) -> None:
    """Each class's F1 against its size."""
    _dots(axes, np.c_[sizes, scores], _BLUE, 10)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.set(xlabel="training nodes in the class", ylabel="F1", ylim=(-0.04, 1.04))


@_chart()
def agreement(axes: Axes, predicted: np.ndarray, truth: np.ndarray) -> None:
    """True values against predicted ones."""
    _dots(axes, np.c_[predicted, truth], _BLUE, 6)
    axes.axline((truth[0], truth[0]), slope=1, color=_GREY, linestyle="--", linewidth=1)
    axes.locator_params(nbins=5)
    axes.set(xlabel="predicted", ylabel="true")


@_chart()
def misses(axes: Axes, errors: np.ndarray) -> None:
    """A histogram of the errors."""
    axes.hist(errors, int(np.clip(np.sqrt(len(errors)) * 2, 5, 40)), color=_BLUE, rwidth=0.9)
    axes.locator_params(nbins=5)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(xlabel="predicted − true", ylabel="nodes")


@_chart(6, 4.4, (0, 0, 0))
def cloud(axes: Axes, places: np.ndarray, colours: np.ndarray) -> None:
    """Points whose coordinates mean nothing."""
    _dots(axes, places, colours, 13)
    axes.set_axis_off()


@_chart(2.2, 2.2, (0, 0, 0))
def disk(axes: Axes, places: np.ndarray, colours: np.ndarray) -> None:
    """Points in the unit disk, with rings at hyperbolic distances 1, 2 and 3 from its centre."""
    axes.add_patch(Circle((0, 0), 1, facecolor="#f8f9fb", edgecolor=_GREY, zorder=0))
    for radius in np.tanh(np.arange(1, 4) / 2):
        axes.add_patch(Circle((0, 0), radius, fill=False, edgecolor="#e1e5ea", zorder=0))
    _dots(axes, places, colours, 3)
    axes.set(xlim=(-1.04, 1.04), ylim=(-1.04, 1.04))
    axes.set_axis_off()


@_chart(2.2, 1.3, (0.62, 0.22, 0.16))
def profile(axes: Axes, factors: np.ndarray, change: np.ndarray, span: np.ndarray) -> None:
    """The loss's ``change``, as (mean, low, high), against the factor on one curvature."""
    axes.fill_between(factors, *change[1:], color=_BLUE, alpha=0.2, linewidth=0)
    axes.axhline(0, color=_GREY, linewidth=0.8)
    axes.plot(factors, change[0], color=_BLUE)
    axes.set_xscale("log")
    ticks = factors.min(), 1, factors.max()
    axes.set_xticks(ticks, [f"÷{1 / t:.3g}" if t < 1 else f"×{t:.3g}" for t in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.update_datalim(np.c_[[1, 1], span])
    axes.locator_params("y", nbins=3)
    axes.yaxis.set_major_formatter("{x:.2g}")
    axes.tick_params(labelsize=8.5)
