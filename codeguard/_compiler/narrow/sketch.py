"""One sentence on its way to a program: the candidates for each tool, and the doubts that remain."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from codeguard._compiler.narrow.conditions import Compare, Condition, Match, fields_in, tests_in
from codeguard._compiler.narrow.examples import Known
from codeguard._compiler.narrow.fields import fields_of
from codeguard._compiler.narrow.quantities import quantities_in
from codeguard._compiler.narrow.questions import Predictor, ask_code
from codeguard._compiler.narrow.ranking import Candidate, Ranking, rank
from codeguard._compiler.narrow.recall import recalled
from codeguard._compiler.narrow.render import case_in_words, in_words
from codeguard._compiler.narrow.tools import GOVERNED, SURE, SURE_ALONE, UNSURE, ask_tools, is_named
from codeguard._compiler.narrow.wording import Wording, words_in
from codeguard._core.rules import Shape

if TYPE_CHECKING:
    from codeguard._compiler.memory import Example

# The share of the weight that the best candidate needs, for its rivals to raise no flag.
_CLEAR_LEAD = 0.6
# What the best candidate needs from the better of the two sides, and from the other; or else unprompted.
_SUPPORT = 0.1
_CONFIRMATION = 0.03
_CONVICTION = 0.75
# The probability that the sentence is beyond the grammar, from which it is flagged and from which it fails.
_MAYBE_BEYOND = 0.15
_BEYOND = 0.5
# Allowed examples, and as many refused ones, that settle a doubt which names no case.
_VOUCHING = 2


class Sketch:
    def __init__(
        self, text: str, shape: Shape, model: Predictor, known: Sequence[Known], nearest: Sequence["Example"]
    ) -> None:
        self.text, self.shape, self.model, self.nearest = " ".join(text.split()), shape, model, nearest
        self.allowed = [case for case in known if not case.denied]
        # The refused examples that are this rule's to refuse.
        self.refused: list[Known] = []
        self.chances = ask_tools(model, self.text, shape)
        self.tools = [name for name, chance in self.chances.items() if chance >= GOVERNED]
        self._rankings: dict[str, Ranking] = {}

    def ranking(self, name: str) -> Ranking:
        if name not in self._rankings:
            tool = next(tool for tool in self.shape.tools if tool.name == name)
            wording = Wording(self.text, tool, fields_of(tool, self.shape.context))
            readings = ask_code(self.model, wording, recalled(self.nearest, wording.fields))
            self._rankings[name] = rank(readings, wording)
        return self._rankings[name]

    def candidates(self, tool: str) -> list[Candidate]:
        """Those that agree with the examples, heaviest first."""
        cases = [case for case in (*self.allowed, *self.refused) if case.tool == tool]
        return [
            candidate
            for candidate in self.ranking(tool).candidates
            if all(case.meets(candidate.condition) == case.denied for case in cases)
        ]

    def conditions(self) -> dict[str, Condition]:
        return {tool: found[0].condition for tool in self.tools if (found := self.candidates(tool))}

    def failure(self) -> str | None:
        """Why no program can be written. A tool that was in doubt, and that no code fits, is dropped."""
        for tool in sorted(self.tools, key=lambda name: -self.chances[name]):
            if self._is_stranger(tool):
                self.tools.remove(tool)
                continue
            beyond = self.ranking(tool).beyond
            if sum(beyond.values()) >= _BEYOND:
                why = f"it {max(beyond, key=lambda reason: beyond[reason])}"
            elif self.candidates(tool):
                continue
            elif self.ranking(tool).candidates:
                why = f"none of its drafts for {tool} passes the examples"
            else:
                why = f"it found no test of the fields of {tool} or of the context that fits"
            if self.chances[tool] >= 0.5 or self.shape.inferred:
                return why
            self.tools.remove(tool)
        return None

    def _is_stranger(self, name: str) -> bool:
        """Whether the rule limits a number, and an undeclared tool that was only a guess has none."""
        if not self.shape.inferred or self.chances[name] >= SURE_ALONE:
            return False
        tool = next(tool for tool in self.shape.tools if tool.name == name)
        numberless = all(field.kind in ("text", "flag") for field in fields_of(tool, self.shape.context))
        return numberless and any(not quantity.incidental for quantity in quantities_in(self.text))

    def flags(self) -> list[str]:
        doubts = [doubt for tool in self.tools for doubt in self._code_doubts(tool)]
        return list(dict.fromkeys([*doubts, *self._tool_doubts()]))

    def checks(self) -> dict[str, Any]:
        """How sure the model was, for the compiled file."""
        best = {tool: self.candidates(tool) for tool in self.tools}
        return {
            "candidates": {
                tool: {
                    "tried": len(self.ranking(tool).candidates),
                    "lead": round(_lead(found), 2),
                    "as_refusal": round(min(1, found[0].as_refusal), 2),
                    "as_permission": round(min(1, found[0].as_permission), 2),
                }
                for tool, found in best.items()
            }
        }

    def _code_doubts(self, tool: str) -> Iterator[str]:
        ranking, found = self.ranking(tool), self.candidates(tool)
        best = found[0]
        allowed, refused = (
            sum(case.tool == tool for case in cases) for cases in (self.allowed, self.refused)
        )
        if (rival := _rival(found)) and _lead(found) < _CLEAR_LEAD:
            yield _dispute(tool, ranking, best, rival)
        if min(allowed, refused) >= _VOUCHING:
            return
        doubts = [mismatch.message for mismatch in ranking.wording.mismatches(best.condition)]
        if sum(ranking.beyond.values()) >= _MAYBE_BEYOND:
            doubts.append(
                f"the code may miss that the rule {max(ranking.beyond, key=lambda r: ranking.beyond[r])}"
            )
        if any(map(_is_loose, tests_in(best.condition))):
            doubts.append("the code trusts a piece of text, which is easy to get round")
        weaker, stronger = sorted((best.as_refusal, best.as_permission))
        confirmed = weaker >= _CONFIRMATION or best.unprompted >= _CONVICTION or (allowed and refused)
        if stronger < _SUPPORT or not confirmed:
            doubts.append(
                f"a second reading did not confirm that {tool} is denied when {in_words(best.condition)}"
            )
        for doubt in doubts:
            yield f"{doubt}; to settle it, give {tool} {_VOUCHING} allowed and {_VOUCHING} denied examples"

    def _tool_doubts(self) -> Iterator[str]:
        conditions, tools = self.conditions(), self.shape.tools
        general = not any(is_named(tool, tools, self.text) for tool in tools if tool.name in conditions)
        for tool in tools:
            name, chance = tool.name, self.chances[tool.name]
            if name in conditions:
                if chance < (SURE_ALONE if self.shape.inferred else SURE) and not any(
                    case.tool == name for case in self.refused
                ):
                    yield f"the rule may not be about {name}; add an example of {name} that would break it"
            elif conditions and not any(
                case.tool == name and any(case.meets(c) is not False for c in conditions.values())
                for case in self.allowed
            ):
                paths = {field.path for field in fields_of(tool, None)}
                # The model seldom sees that a sentence which names no tool is about several.
                twin = any(
                    _tests_only(paths, condition) and (general or words_in(name)[:1] == words_in(other)[:1])
                    for other, condition in conditions.items()
                )
                if chance >= UNSURE or twin:
                    yield f"the rule may also be about {name}; add an example of {name} that would break it"


def _rival(found: Sequence[Candidate]) -> Candidate | None:
    """The next best that keeps as close to the sentence's wording."""
    return next((candidate for candidate in found[1:] if candidate.odds >= found[0].odds), None)


def _lead(found: Sequence[Candidate]) -> float:
    rival = _rival(found)
    return found[0].weight / (found[0].weight + rival.weight) if rival else 1.0


def _dispute(tool: str, ranking: Ranking, best: Candidate, rival: Candidate) -> str:
    index = next(i for i, refuses in enumerate(best.refuses) if refuses != rival.refuses[i])
    fields = tuple(dict.fromkeys((*fields_in(best.condition), *fields_in(rival.condition))))
    verdict, other = ("denies", "allows") if best.refuses[index] else ("allows", "denies")
    return (
        f"the code {verdict} {tool} with {case_in_words(fields, ranking.probes[index])}, "
        f"and another reading of the rule {other} it; add that case as an example"
    )


def _is_loose(test: Compare | Match) -> bool:
    """Whether it allows text for how it starts or ends, or for something in it."""
    return isinstance(test, Match) and (
        test.how in ("startswith", "endswith") or (test.how == "contains" and test.negated)
    )


def _tests_only(paths: set[tuple[str, ...]], condition: Condition) -> bool:
    """Whether the condition tests arguments, and all of them are among these."""
    tested = {field.path for field in fields_in(condition) if field.path[0] == "args"}
    return bool(tested) and tested <= paths
