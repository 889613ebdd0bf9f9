"""The exception that stands for a user's mistake."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A mistake in the data or the options. The message gives the cause and the remedy."""


class DivergedError(InputError):
    """No weights were finite at any validation."""

    def __init__(self, *_: object) -> None:
        super().__init__("Training diverged at once. Lower learning_rate, or rescale the features.")


def choices(given: str, known: Iterable[str], *, most: int = 40) -> str:
    """The remedy for an unknown name: the closest known one, then the list."""
    names = list(known)
    close = difflib.get_close_matches(given, names, n=1)
    guess = f"Did you mean {close[0]!r}? " if close else ""
    more = ", ..." if len(names) > most else "."
    return f"{guess}Choose from: {', '.join(names[:most])}{more}"
