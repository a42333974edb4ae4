"""What a sentence is taken to do, given the probability of each kind."""

from collections.abc import Mapping

from codeguard._models import larger_models

DECISIONS = {
    "limit": "deny",
    "approval": "escalate",
    "verify": "verify",
    "ask": "clarify",
    "consent": "confirm",
}
UNWRITABLE = {
    "todo": "it seems to say what must be done later, and not which calls to refuse",
    "remark": "it seems to forbid nothing",
    "table": "it is a table, or too long",
    "moment": "it is not about a call",
}
# A kind of sentence other than a limit is a doubt from the first probability, and holds from the second.
MAYBE_KIND, _SURE_KIND = 0.6, 0.8
# It takes more to give a milder decision than `deny`.
_SURE_DECISION = 0.9
# A sentence stands alone from the first probability that it refuses anything, and exempts below the second.
_ALONE, _HARMLESS = 0.35, 0.15


def kind_of(chances: Mapping[str, float]) -> str:
    """A sentence is taken for a limit unless the model is sure that it is something else."""
    kind = max(chances, key=lambda kind: chances[kind])
    if chances[kind] < (_SURE_DECISION if kind in DECISIONS else _SURE_KIND):
        return "limit"
    return "exception" if kind == "same" else kind


def leans(chances: Mapping[str, float]) -> bool:
    """Whether it says little until it is read with the rule before it, as "The same goes for shirts" does."""
    return kind_of(chances) == "limit" and sum(chances[kind] for kind in DECISIONS) < _ALONE


def only_allows(chances: Mapping[str, float]) -> bool:
    return chances["exception"] > chances["same"] and chances["exception"] + chances["same"] > 1 - _HARMLESS


def beyond(why: str) -> str:
    return f"the embedded model cannot write it: {why} ({larger_models()})"
