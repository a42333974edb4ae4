"""Confidence intervals for rates."""

from math import sqrt

_Z = 1.959964


def wilson(hits: int, total: int) -> tuple[float, float]:
    """The 95% Wilson interval of hits / total. With no trials, nothing is known."""
    if total == 0:
        return 0.0, 1.0
    centre = (hits + _Z**2 / 2) / (total + _Z**2)
    margin = _Z * sqrt(hits * (total - hits) / total + _Z**2 / 4) / (total + _Z**2)
    return max(0.0, centre - margin), min(1.0, centre + margin)
