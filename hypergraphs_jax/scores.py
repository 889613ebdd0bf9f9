"""Which way each score is better."""

ERRORS = ("rmse", "mae")


def merit(name: str, score: float) -> float:
    """The score, signed so that more is better."""
    return -score if name in ERRORS else score
