"""ObligationBench's metrics."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from codeguard import Obligation
from codeguard.bench import wilson

from .data import Instance
from .matching import Pair

_RATES = {
    "precision": "precision, on positive cases",
    "recall": "recall",
    "exact_match": "exact match",
    "positive_accuracy": '"anything left?", positives',
    "negative_accuracy": '"anything left?", negatives',
    "precision_all": "precision, on all cases",
}


@dataclass(frozen=True)
class Result:
    instance: Instance
    predictions: Sequence[Obligation]
    matches: Sequence[Pair]
    unparseable: bool = False
    # Entries of the model's replies whose quotes were not in the trajectory.
    dropped: int = 0

    @property
    def exact(self) -> bool:
        return len(self.matches) == len(self.predictions) == len(self.instance.labels)


def _rate(hits: int, total: int) -> float | None:
    return hits / total if total else None


def _counts(results: Sequence[Result]) -> dict[str, tuple[int, int]]:
    positives = [result for result in results if result.instance.labels]
    negatives = [result for result in results if not result.instance.labels]
    matched = sum(len(result.matches) for result in positives)
    return {
        "precision": (matched, sum(len(result.predictions) for result in positives)),
        "recall": (matched, sum(len(result.instance.labels) for result in positives)),
        "exact_match": (sum(result.exact for result in positives), len(positives)),
        "positive_accuracy": (sum(bool(result.predictions) for result in positives), len(positives)),
        "negative_accuracy": (sum(not result.predictions for result in negatives), len(negatives)),
        "precision_all": (matched, sum(len(result.predictions) for result in results)),
    }


def summarise(results: Sequence[Result]) -> dict[str, Any]:
    """A rate with nothing to count is None."""
    counts = _counts(results)
    bands: dict[int, list[bool]] = {}
    missed, false = [], []
    for result in results:
        instance = result.instance
        for n, label in enumerate(instance.labels):
            found = any(n == matched for _, matched in result.matches)
            if label.step is not None:
                bands.setdefault((len(instance.history) - label.step - 1) // 10, []).append(found)
            if not found:
                missed.append({"id": instance.id, "step": label.step, "action": label.action})
        for p, duty in enumerate(result.predictions):
            if not any(p == matched for matched, _ in result.matches):
                false.append({"id": instance.id, "step": duty.step, "action": duty.action})
    by_count = {}
    for size in sorted({len(result.instance.labels) for result in results} - {0}):
        part = _counts([result for result in results if len(result.instance.labels) == size])
        rates = {name: _rate(*part[name]) for name in ("precision", "recall", "exact_match")}
        by_count[str(size)] = {"n": part["exact_match"][1], **rates}
    return {
        "n": len(results),
        **{name: _rate(*count) for name, count in counts.items()},
        "counts": counts,
        "intervals": {name: wilson(*count) for name, count in counts.items()},
        "by_distance": {
            f"{10 * band + 1}-{10 * band + 10}": {"n": len(hits), "recall": _rate(sum(hits), len(hits))}
            for band, hits in sorted(bands.items())
        },
        "by_count": by_count,
        "unparseable": sum(result.unparseable for result in results),
        "dropped": sum(result.dropped for result in results),
        "missed": missed,
        "false_alarms": false,
    }


def _percent(rate: float | None) -> str:
    return "     -" if rate is None else f"{rate:6.1%}"


def lines(summary: dict[str, Any], details: bool) -> Iterator[str]:
    for name, title in _RATES.items():
        (hits, total), (low, high) = summary["counts"][name], summary["intervals"][name]
        yield f"{title:30}{_percent(summary[name])}  {hits}/{total}  (95% interval {low:.1%} to {high:.1%})"
    yield "\ntool calls from the end  duties  recall"
    for band, row in summary["by_distance"].items():
        yield f"{band:>23}  {row['n']:6}  {_percent(row['recall'])}"
    yield "\nduties left  cases  recall  precision   exact"
    for size, row in summary["by_count"].items():
        recall, precision, exact = (_percent(row[name]) for name in ("recall", "precision", "exact_match"))
        yield f"{size:>11}  {row['n']:5}  {recall}     {precision}  {exact}"
    if summary["unparseable"] or summary["dropped"]:
        yield f"\nUnparseable, and scored as empty: {summary['unparseable']}"
        yield f"Entries dropped for want of evidence: {summary['dropped']}"
    for key, word in (("missed", "MISSED"), ("false_alarms", "FALSE")) if details else ():
        for item in summary[key]:
            yield f"{word} {item['id']} step {item['step']}: {item['action']}"
