"""The scale on which a number is learned: tamed, made even if it is skewed, and standardised."""

import logging
from typing import NamedTuple

import numpy as np

log = logging.getLogger(__name__)

_SKEWED = 1.5
_WILD = 5  # times the range of the middle 98%, beyond that range


class Scale(NamedTuple):
    """With a ``unit``, the scale is linear within that much of zero and logarithmic beyond."""

    mean: float
    deviation: float
    unit: float | None
    low: float | None  # the bounds of the labels that are not wild
    high: float | None
    floor: float | None  # zero, if no label is below it

    def _evened(self, values: np.ndarray) -> np.ndarray:
        return values if self.unit is None else np.arcsinh(values / self.unit)

    def tamed(self, values: np.ndarray) -> np.ndarray:
        """The values, with the wild ones at the others' bounds."""
        return values if self.low is None else values.clip(self.low, self.high)

    def standard(self, values: np.ndarray) -> np.ndarray:
        """Labels on this scale."""
        return (self._evened(self.tamed(values)) - self.mean) / self.deviation

    def in_units(self, standard: np.ndarray) -> np.ndarray:
        """The reverse of `standard`. On a logarithmic scale, it stays near the labels' range."""
        values = self.mean + self.deviation * standard
        if self.unit is not None:
            low, high = self._evened(np.array([self.low, self.high]))
            values = self.unit * np.sinh(values.clip(low - 1, high + 1))
        return values if self.floor is None else np.maximum(values, self.floor)


def _middle(values: np.ndarray) -> tuple[float, float]:
    """The bounds of the middle 98%, which leave out at least one value at each end."""
    ordered, spare = np.sort(values), max(len(values) // 100, len(values) > 10)
    low, high = ordered[[spare, -1 - spare]]
    return (low, high) if low < high else (ordered[0], ordered[-1])


def fit_scale(values: np.ndarray, *, quietly: bool = False) -> Scale:
    """The scale for these labels, of which at least two differ."""
    centred = (inner := values.clip(*_middle(values))) - inner.mean()
    skewed = abs(np.mean((centred / centred.std()) ** 3)) > _SKEWED
    unit = float(np.quantile(np.abs(values[values != 0]), 0.05)) if skewed else None
    scale = Scale(0, 1, unit, None, None, 0.0 if values.min() >= 0 else None)
    low, high = _middle(even := scale.standard(values))
    tame = np.abs(even - even.clip(low, high)) <= _WILD * (high - low)
    scale = scale._replace(low=float(values[tame].min()), high=float(values[tame].max()))
    if not tame.all() and not quietly:
        log.warning(
            "%d labels, such as %g, lie far outside the others' range of %g to %g. They train as "
            "if they were at its ends, and are scored as they are. Empty any mistakes.",
            *(np.sum(~tame), values[~tame][0], scale.low, scale.high),
        )
    even = scale.standard(values)
    return scale._replace(mean=float(even.mean()), deviation=float(even.std()))
