"""Numbers, ranges and names as a reader wants them."""

import unicodedata
from bisect import bisect
from itertools import accumulate

import numpy as np


def number(value: float | None) -> str:
    """Four significant digits, or the whole number if it has more."""
    if value is None:
        return "–"
    return (f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}").replace("-", "−")


def beside(value: float, largest: float) -> str:
    """A number in a column, whose largest has three significant digits."""
    decimals = int(np.clip(2 - np.floor(np.log10(largest or 1)), 0, 9))
    return f"{value:z,.{decimals}f}".replace("-", "−")


def ranges(values: np.ndarray, most: int = 5) -> list[tuple[str, np.ndarray]]:
    """Ranges of about equally many values, each as its name and indices. Ties stay together."""
    cuts = np.quantile(values, np.arange(1, most) / most) if len(values) else []
    group = np.searchsorted(cuts, values)
    return [
        (" to ".join(dict.fromkeys([number(values[at].min()), number(values[at].max())])), at)
        for at in (np.flatnonzero(group == each) for each in np.unique(group))
    ]


def _widths(text: str) -> list[int]:
    return [1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text]


def width(text: str) -> int:
    """In Latin letters. An East Asian one counts twice."""
    return sum(_widths(text))


def shortened(text: str, most: int) -> str:
    """The text, without its middle if it is wider than this."""
    if width(text) <= most:
        return text
    head, tail = (bisect(list(accumulate(_widths(t))), (most - 1) // 2) for t in (text, text[::-1]))
    return f"{text[:head]}…{text[-tail:]}"
