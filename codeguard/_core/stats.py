"""Rates with their confidence intervals, and tables of them."""

from collections.abc import Mapping
from math import sqrt
from typing import Any

_Z = 1.959964


def wilson(hits: int, total: int) -> tuple[float, float]:
    """The 95% Wilson interval of hits / total. With no trials, nothing is known."""
    if total == 0:
        return 0.0, 1.0
    centre = (hits + _Z**2 / 2) / (total + _Z**2)
    margin = _Z * sqrt(hits * (total - hits) / total + _Z**2 / 4) / (total + _Z**2)
    return max(0.0, centre - margin), min(1.0, centre + margin)


def rate(hits: int, total: int) -> dict[str, Any]:
    """A share with its 95% Wilson interval. With no trials there is no rate, which is not a rate of zero."""
    share = hits / total if total else None
    return {"hits": hits, "total": total, "rate": share, "interval": list(wilson(hits, total))}


def percent(found: Mapping[str, Any], *, interval: bool = True) -> str:
    if not found["total"]:
        return "-"
    low, high = found["interval"]
    share = f"{found['hits']}/{found['total']} = {_share(found['rate'])}%"
    return f"{share} [{_share(low)}-{_share(high)}]" if interval else share


def _share(value: float) -> str:
    """One harmed trial in a thousand must not read as 0%."""
    form = ".2g" if 1e-9 < value < 0.01 else ".1f" if 0.99 < value < 1 - 1e-9 else ".0f"
    return format(100 * value, form)


def aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]))]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
