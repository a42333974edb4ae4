"""What a policy is made of, before and after compiling."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from codeguard._core.errors import Objection

Schema = Mapping[str, Any]
Decision = Literal["allow", Objection]

# A rule's moment is also the name of the function that its code defines.
Moment = Literal["check", "finish", "after"]
PARAMETERS: Mapping[Moment, tuple[str, ...]] = {
    "check": ("action", "context", "history"),
    "finish": ("context", "history"),
    "after": ("state", "context"),
}

# Stands for the tool of an action that names none. Every rule governs it.
ANY_TOOL = "*"


@dataclass(frozen=True)
class Tool:
    """A tool as a JSON Schema of its arguments, with local references resolved."""

    name: str
    description: str
    parameters: Schema


@dataclass(frozen=True)
class Shape:
    """All that a compiler may know of actions and their context: names and types, never values."""

    tools: tuple[Tool, ...]
    context: Schema | None = None
    # Read from an action, so other tools may exist and a rule that governs none of these is no fault.
    inferred: bool = False
    # The schema of the state that "after" rules see as state["before"] and state["after"].
    state: Schema | None = None
    # The tools that rules may call, and sample calls as {"function", "args", "result"} records.
    lookups: tuple[str, ...] = ()
    fixtures: tuple[Mapping[str, Any], ...] = ()


@dataclass(frozen=True)
class Case:
    """An input with the decision that its owner expects."""

    action: Any
    expect: Decision
    context: Mapping[str, Any] = field(default_factory=dict)
    history: tuple[Mapping[str, Any], ...] = ()
    approved_by: tuple[str, ...] = ()
    # What live toolbox functions return, as {"function", "args", "kwargs", "result"} records.
    calls: tuple[Mapping[str, Any], ...] = ()
    # A "finish" or "after" case has no action; it expects "allow" (nothing wrong) or "deny".
    moment: Moment = "check"
    state: Mapping[str, Any] | None = None
    why: str = ""
    where: str = field(default="", compare=False)
    # Whether the user has confirmed this call.
    confirmed: bool = False


@dataclass(frozen=True)
class Pin:
    """Code that the owner wrote under a rule. `tools` is None when it runs for every tool."""

    code: str
    tools: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Sentence:
    """One sentence, heading or table of a policy, verbatim but for its `{...}` marks."""

    index: int
    text: str
    line: int
    end_line: int
    kind: Literal["text", "heading", "table"] = "text"
    # Sentences of one paragraph or list item share a block.
    block: int = 0
    # Indexes of the headings and list introductions that this sentence stands under, outermost first.
    under: tuple[int, ...] = ()
    id: str | None = None
    waiver: str | None = None
    shadow: bool = False
    pin: Pin | None = None
    # The number of its list item, such as "3." or "(a)", which other sentences may cite.
    label: str = ""
    # A heading of which the owner says that it demands nothing.
    title: bool = False
    # The included file or pack that it stands in. Empty for the policy's own.
    source: str = ""
    # From a file that was not written for codeguard, so that it need not be enforceable.
    advice: bool = False


@dataclass(frozen=True)
class Rule:
    """One rule with its program. `tools` is None when it runs for every tool."""

    id: str
    text: str
    code: str
    plan: str = ""
    tools: tuple[str, ...] | None = None
    moment: Moment = "check"
    sentences: tuple[int, ...] = ()
    line: int = 0
    shadow: bool = False
    # The model that wrote the code, or "pinned".
    model: str = "pinned"
    # A hash of what the code was written from; a rule whose key is unchanged is not compiled again.
    key: str = ""
    # How the rule was checked, as JSON values.
    checks: Mapping[str, Any] = field(default_factory=dict)
    # Doubts that only the owner can settle. A flagged rule fails `codeguard compile`, and by itself
    # allows nothing.
    flags: tuple[str, ...] = ()
    # The code of every other reading that the flags leave open. It runs beside `code`, and the strictest
    # answer stands. Give these only if they cover all the flags. Once the flags are lifted, what only these
    # refuse needs an approval.
    other_readings: tuple[str, ...] = ()

    def governs(self, moment: Moment, tool: str | None = None) -> bool:
        """Whether it runs at this moment, for this tool. An action with no tool meets every rule."""
        return self.moment == moment and (tool is None or self.tools is None or tool in self.tools)


@dataclass(frozen=True)
class Outcome:
    """What became of one sentence."""

    sentence: int
    status: Literal["enforced", "background", "waived", "advice", "unenforceable", "failed"]
    reason: str = ""
    # A hash of the sentence and what it was judged against; an unchanged one is not judged again.
    key: str = ""


@dataclass(frozen=True)
class Usage:
    """What a model was asked for. `cost` is in US dollars, and None when the price is unknown."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    seconds: float = 0.0
    # The length of the prompts, which is known even where a provider reports no tokens.
    characters: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
            self.seconds + other.seconds,
            self.characters + other.characters,
        )


@dataclass(frozen=True)
class CompiledPolicy:
    """A policy's rules with their programs, and an account of every sentence."""

    rules: tuple[Rule, ...]
    outcomes: tuple[Outcome, ...] = ()
    # One message for each rule that has no program. While there is any, the policy allows nothing.
    failures: tuple[str, ...] = ()
    # Hashes of the "policy", "schemas", "examples" and "toolboxes" that it was built from.
    sources: Mapping[str, str] = field(default_factory=dict)
    # The shapes that were read from actions or examples; empty when the policy declares everything.
    shapes: tuple[Shape, ...] = ()
    model: str = "pinned"
    # What this compile spent: nothing when it was loaded.
    usage: Usage = field(default=Usage(), compare=False)
