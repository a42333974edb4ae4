"""What a small model is asked. Questions continue worked examples, which it need read only once."""

import heapq
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from codeguard._analysis.mentions import in_digits, numbers_in
from codeguard._compiler.compact.fields import Field, arguments, brief, facts
from codeguard._core.numbers import find_numbers
from codeguard._core.rules import ANY_TOOL, Shape, Tool
from codeguard._models import Model, Token

# In characters. Beyond this, a question shows only the fields of the tool that it is about.
_WHOLE_LISTING = 2000
_LONGEST_LINE, _LONGEST_ACT, _LONGEST_REASON = 100, 16, 32
# A line that is less likely than this, beside the likeliest, is never written out.
_FAINT = 0.003
# How unlikely a list of tools may be and still be written out, and how many are.
_LISTED, _MOST_LISTS = 0.1, 4


@dataclass(frozen=True)
class Line:
    text: str
    # Its probability, as a share of that of the model's first answer.
    odds: float


class Lines:
    """The model's answers to one question: its first, then those that branch off where it hesitated."""

    def __init__(self, model: Model, question: str) -> None:
        self._model, self._question = model, question
        self._forks = [(-1.0, "")]
        self.found: list[Line] = []

    @property
    def next_odds(self) -> float:
        return -self._forks[0][0] if self._forks else 0.0

    def take(self) -> Line:
        odds, text = heapq.heappop(self._forks)
        ended = text.endswith("\n")
        for token in (
            () if ended else self._model.line(_lessons("rules"), self._question + text, _LONGEST_LINE)
        ):
            chosen, ended = _to_line_end(token.text), "\n" in token.text
            chances: dict[str, float] = {}
            for other, chance in token.chances.items():
                chances[_to_line_end(other)] = chances.get(_to_line_end(other), 0.0) + chance
            own = chances.pop(chosen, 1.0)
            for other, chance in chances.items():
                if other and -odds * chance / own >= _FAINT:
                    heapq.heappush(self._forks, (odds * min(chance / own, 1.0), text + other))
            text += chosen
            if ended:
                break
        # A line that was cut off may lack a part, so it counts for nothing.
        self.found.append(Line(text.strip() if ended else "", -odds))
        return self.found[-1]


def kinds(model: Model, text: str) -> dict[str, float]:
    """The probability of each kind of sentence that the worked examples show."""
    lessons = _lessons("kinds")
    tokens = model.line(lessons, f"{_plain(text)} ->", 1)
    likely = tokens[0].chances if tokens else {}
    # A label may take several tokens.
    chances = {
        kind: sum(
            chance for start, chance in likely.items() if len(start) > 3 and f" {kind}".startswith(start)
        )
        for kind in re.findall(r"-> (\w+)", lessons)
    }
    chances["limit"], chances["exception"] = chances.pop("restricts"), chances.pop("allows")
    return {kind: chance / max(sum(chances.values()), 0.5) for kind, chance in chances.items()}


class Questions:
    """About one rule. `recalled` holds remembered rules, each with its tool and its line."""

    def __init__(
        self, model: Model, shape: Shape, text: str, recalled: Sequence[tuple[str, str, str]] = ()
    ) -> None:
        self._model, self._shape, self.text, self._recalled = model, shape, _plain(text), recalled
        self._once = cache(lambda lessons, text, most: model.line(_lessons(lessons), text, most))

    def tools(self, kind: str) -> dict[str, float]:
        """For each tool, the probability that the model lists it among those that the rule restricts."""
        lines = Lines(self._model, f"{self._opening(kind, None)}\nRestricts:")
        while lines.next_odds >= _LISTED and len(lines.found) < _MOST_LISTS:
            lines.take()
        total = sum(line.odds for line in lines.found)
        return {
            tool.name: sum(line.odds for line in lines.found if name_of(tool) in line.text.split(", "))
            / total
            for tool in self._shape.tools
        }

    def doers(self) -> dict[str, float]:
        """A second opinion: the model names the restricted act, and says of each tool if it is one."""
        lessons, asked = _lessons("tools"), f"Rule: {self.text}\nAct:"
        act = _joined(self._model.line(lessons, asked, _LONGEST_ACT))
        chances = {}
        for tool in self._shape.tools:
            tokens = self._model.line(
                lessons, f"{asked} {act}\nIs {name_of(tool)} ({_about(tool)}) {act}?", 1
            )
            chances[tool.name] = _chance(tokens, [" yes"], [" no"])
        return chances

    def covers(self, tool: Tool) -> float:
        """A third opinion, for which the model first gives a reason."""
        asked = f"Rule: {self.text}\nAction: {_about(tool)} ({name_of(tool)})\n"
        return _chance(self._once("scope", asked, _LONGEST_REASON), [" yes"], [" no"])

    def breaks(self, condition: str, read: Sequence[Field]) -> float:
        """The probability that a call breaks the rule where the condition holds."""
        asked = "\n".join([f"Rule: {self.text}", *dict.fromkeys(map(str, read)), f"Case: {condition}\n"])
        return _chance(self._once("breaks", asked, _LONGEST_REASON), [" broken"], [" kept"])

    def quote(self, limit: str) -> str | None:
        """The rule's words for a limit. None if they hold another number, as in "2 to 4"."""
        words = _joined(self._once("limits", f"Rule: {self.text}\nLimit {limit}:", _LONGEST_ACT))
        quoted, stated, own = ({value for _, value in numbers_in(t)} for t in (words, self.text, limit))
        if (tail := re.search(r" or (\w+)$", words)) and f"{tail[1]} than {limit}" in self.text:
            return None  # "Lower than 7" is never "7 or lower".
        return None if len(quoted) > 1 or (own & stated and quoted - own) else words

    def goes_up(self, limit: str) -> float:
        """The probability that the limit itself is treated like the values above it.

        The model reads its own quote apart from the rule, whose "not" would mislead it.
        """
        if (quote := self.quote(limit)) is None:
            return 0.5
        # With a unit before it, the model overlooks the "or" of "or more".
        words = re.sub(r"^.*(?= or [a-z]+$)", lambda _: limit, quote)
        return _chance(self._once("bounds", f'"{words}": x', 1), [" <", " >="], [" >", " <="])

    def in_cents(self, kind: str, tool: Tool, field: Field) -> float:
        """Its examples come last, so that the model need not read the tools again for the next question."""
        asked = f"{self._opening(kind, tool)}\n\n{_lessons('units')}{field} ->"
        return _chance(self._once("rules", asked, 1), [" cents"], [" whole"])

    def fields(self, kind: str, tool: Tool) -> list[str]:
        listed = _joined(self._once("rules", f"{self._opening(kind, tool)}\nReads:", _LONGEST_LINE))
        return [name.strip() for name in listed.split(",")]

    def block(self, kind: str, tool: Tool) -> Lines:
        return Lines(self._model, f"{self._opening(kind, tool)}\nBlock {name_of(tool)} if:")

    def check(self, kind: str, tool: Tool) -> Lines:
        return Lines(self._model, f"{self._opening(kind, tool)}\nCheck {name_of(tool)}:")

    def exempt(self, exception: str, tool: Tool) -> Lines:
        asked = f"{self._rule(tool)}\nException: {_plain(exception)}\nExempt {name_of(tool)} if:"
        return Lines(self._model, asked)

    def is_approval(self, fact: Field) -> float:
        return _chance(self._once("facts", f"{fact} ->", 1), [" yes"], [" no"])

    def _opening(self, kind: str, about: Tool | None) -> str:
        return f"{self._rule(about)}\nKind: {kind}"

    def _rule(self, about: Tool | None) -> str:
        listing = _listing(self._shape, self._shape.tools)
        if len(listing) > _WHOLE_LISTING:
            listing = _listing(self._shape, [about] if about else [])
        remembered = "".join(
            f"Rule: {_plain(text)}\nKind: limit\nBlock {tool} if: {line}\n\n"
            for text, tool, line in self._recalled
        )
        return f"{listing}\n{remembered}Rule: {self.text}"


def name_of(tool: Tool) -> str:
    return "act" if tool.name == ANY_TOOL else brief(tool.name)


def _about(tool: Tool) -> str:
    return brief(tool.description).partition(". ")[0].rstrip(".") or name_of(tool).replace("_", " ")


def _joined(tokens: Sequence[Token]) -> str:
    return "".join(token.text for token in tokens).strip()


def _chance(tokens: Sequence[Token], words: Sequence[str], others: Sequence[str]) -> float:
    """The probability of some words against others, at the last place where the model wrote one."""
    places = [token.chances for token in tokens if token.text in (*words, *others) or len(tokens) == 1]
    own, rest = (sum(at.get(word, 0.0) for at in places[-1:] for word in each) for each in (words, others))
    return (1 + own - rest) / 2  # Any third word counts for both.


def _listing(shape: Shape, detailed: Sequence[Tool]) -> str:
    lines = ["Tools:"]
    for tool in shape.tools:
        described = tool in detailed or not detailed
        lines.append(f"{name_of(tool)}: {brief(tool.description) if described else ''}".rstrip())
        lines += [f"  {field}" for field in arguments(tool) if tool in detailed]
    if detailed and (known := facts(shape)):
        lines += ["Facts:", *(f"  {field}" for field in known)]
    return "\n".join(lines) + "\n"


def _plain(text: str) -> str:
    """On one line, and with "10k" and "thirty" in digits, since the model slips when it converts them."""
    for number in reversed(list(find_numbers(text))):
        if number.text[-1].isalpha() and len(number.readings) == 1:
            text = f"{text[: number.start]}{number.readings[0].normalize():f}{text[number.end :]}"
    return " ".join(in_digits(text).split())


def _to_line_end(token: str) -> str:
    return "".join(token.partition("\n")[:2])


@cache
def _lessons(name: str) -> str:
    return (Path(__file__).parent.parent / "prompts" / f"compact_{name}.txt").read_text(encoding="utf-8")
