"""How a small model writes rules: by narrow questions, each answered within a grammar made from the schema.

It picks the tools, then writes one line twice, as what is refused and as what is allowed. Lines are ranked
by how far the two sides agree, by the sentence's numbers and names, and by the owner's examples.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

from codeguard._compiler.narrow.examples import Known, known_from
from codeguard._compiler.narrow.questions import Predictor
from codeguard._compiler.narrow.render import plan, program
from codeguard._compiler.narrow.sketch import Sketch
from codeguard._core.rules import Case, Shape
from codeguard._models import Model

if TYPE_CHECKING:
    from codeguard._compiler.memory import Example

__all__ = ["Draft", "write_rules"]

_LONGEST_SENTENCE = 600


@dataclass(frozen=True)
class Draft:
    """A program, or a `failure`. With neither, the sentence governs none of an inferred shape's tools."""

    code: str = ""
    plan: str = ""
    tools: tuple[str, ...] = ()
    checks: Mapping[str, Any] = field(default_factory=dict)
    flags: tuple[str, ...] = ()
    failure: str | None = None


def write_rules(
    texts: Sequence[str],
    shape: Shape,
    *,
    model: Model,
    examples: Sequence[Case] = (),
    nearest: Callable[[str], Sequence["Example"]] | None = None,
    progress: Callable[[str], None] | None = None,
) -> list[Draft]:
    """A draft for each sentence. No rule may refuse an allowed example, and some rule must refuse the others.

    The first failure ends the work: the policy then allows nothing, and each further rule costs many seconds.
    """
    known = [found for case in examples if (found := known_from(case, shape))]
    for index, text in enumerate(texts):
        if len(text) > _LONGEST_SENTENCE or "\n" in text.strip():
            return _failed(len(texts), index, "it is a table or too long a sentence")
    sketches = []
    for index, text in enumerate(texts):
        if progress:
            progress(f"writing rule {index + 1} of {len(texts)}: {text}")
        sketch = Sketch(text, shape, cast(Predictor, model), known, nearest(text) if nearest else ())
        if len(texts) == 1:
            _heed_alone(sketch, known)
        if why := sketch.failure():
            return _failed(len(texts), index, why)
        sketches.append(sketch)
    for case in known:
        if case.denied and not any(case in sketch.refused for sketch in sketches):
            _assign(case, sketches)
    return [_draft(sketch) for sketch in sketches]


def _heed_alone(sketch: Sketch, known: Sequence[Known]) -> None:
    """The only rule being written governs every tool that has a refused example."""
    sketch.refused = [case for case in known if case.denied]
    for case in sketch.refused:
        sketch.chances[case.tool] = 1.0
    sketch.tools = [name for name, chance in sketch.chances.items() if name in sketch.tools or chance == 1]


def _assign(case: Known, sketches: Sequence[Sketch]) -> None:
    """Make a refused example the duty of the rule that has to change least to refuse it."""

    def ease(sketch: Sketch) -> float:
        found = sketch.candidates(case.tool)
        weight = next((c.weight / found[0].weight for c in found if case.meets(c.condition)), 0.0)
        return weight * (1 if case.tool in sketch.tools else sketch.chances[case.tool])

    governing = [sketch for sketch in sketches if case.tool in sketch.tools]
    able = [sketch for sketch in governing if ease(sketch) == 1] or [s for s in sketches if ease(s)]
    if able:
        chosen = max(able, key=ease)
        chosen.refused.append(case)
        if case.tool not in chosen.tools:
            chosen.tools.append(case.tool)


def _draft(sketch: Sketch) -> Draft:
    if not (conditions := sketch.conditions()):
        return Draft()
    return Draft(
        program(conditions), plan(conditions), tuple(conditions), sketch.checks(), tuple(sketch.flags())
    )


def _failed(count: int, index: int, why: str) -> list[Draft]:
    failure = f"the embedded model cannot write this rule: {why}"
    skipped = Draft(failure="not written, because the embedded model failed on another rule")
    return [Draft(failure=failure) if n == index else skipped for n in range(count)]
