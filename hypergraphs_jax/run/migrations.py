"""Bring a run that an earlier release saved up to today's format.

A step gets the saved values as plain dicts: the keys of ``run.json``, and ``metrics``, ``data``,
``state`` and ``params``. It states every value itself and reads no default of today, so that the
run predicts as it did. Adding, renaming or removing a setting needs a line in the latest step,
or a new step if the latest format has been released.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

Saved: TypeAlias = dict[str, Any]


def _from_1(saved: Saved) -> None:
    saved["weights_hash"] = None
    saved["data"]["signatures"] = []
    for nodes in saved["data"]["nodes"].values():
        nodes["known_as"] = None


_STEPS: dict[int, Callable[[Saved], None]] = {1: _from_1}
FORMAT_VERSION = max(_STEPS) + 1


def migrate(saved: Saved) -> None:
    """Change the saved values of any earlier format into those of `FORMAT_VERSION`."""
    for version in range(saved["format_version"], FORMAT_VERSION):
        _STEPS[version](saved)
