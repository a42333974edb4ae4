"""The checks that need no model: static ones, and the owner's examples."""

import ast
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from codeguard import _sandbox
from codeguard._analysis import schemas
from codeguard._analysis.code import parsed
from codeguard._analysis.fields import read_code
from codeguard._analysis.mentions import ignored
from codeguard._analysis.probes import as_json, inputs, read_case, tool_of
from codeguard._compiler.compilation import Compilation
from codeguard._compiler.replies import names_in
from codeguard._core.errors import CodeguardError
from codeguard._core.rules import Case, Rule, Schema, Shape
from codeguard._core.verdict import SEVERITY, Verdict

_LONGEST_CASE = 3000
_AGREEMENT = re.compile(
    r"(?<![a-z])b?(?:yes|yeah|okay|go ahead|proceed|confirm(?:ed)?|agreed?)(?![a-z])", re.I
)


@dataclass(frozen=True)
class Trial:
    """One of the owner's examples, with the verdict that it got."""

    case: Case
    verdict: Verdict

    @property
    def passed(self) -> bool:
        return self.verdict.error is None and self.verdict.decision == self.case.expect

    @property
    def overshot(self) -> bool:
        """No other rule can make up for a crash, or for a decision that is stricter than expected."""
        return bool(self.verdict.error) or SEVERITY[self.verdict.decision] > SEVERITY[self.case.expect]

    @property
    def result(self) -> str:
        if self.verdict.error:
            return f"an error ({self.verdict.error})"
        messages = "; ".join(reason.message for reason in self.verdict.reasons)
        return self.verdict.decision + (f" ({messages})" if messages else "")

    def for_model(self) -> str:
        why = f" ({self.case.why})" if self.case.why else ""
        return f"the owner expects {self.case.expect}{why} but gets {self.result}, for {shown(self.case)}"


def shown(case: Case, room: int = _LONGEST_CASE) -> str:
    text = as_json(inputs(case))
    return text if len(text) <= room else f"{text[:room]}..."


def static_faults(build: Compilation, rule: Rule, unseen: Collection[str] = ()) -> list[str]:
    """Code may read the fields that no schema has if it says that they are missing, or they are `unseen`."""
    unseen = [*unseen, *names_in(rule.checks.get("missing", ""))]
    faults = list(_sandbox.problems(rule.code, build.functions))
    policy, shape = build.policy, build.shape
    if rule.model == "pinned":
        faults = [_with_lookup_hint(fault, [tool.name for tool in policy.tools]) for fault in faults]
        # Pinned code is written for every call, so only what its owner declared can show it wrong.
        shape = Shape(policy.tools, policy.context_schema, state=policy.state_schema)
    advice = any(policy.sentences[index].advice for index in rule.sentences)
    others, pinned = advice or policy.other_tools == "allow", rule.model == "pinned"
    read = read_code(
        rule.code, rule.tools, shape, build.toolboxes, unseen=unseen, other_tools=others, portable=pinned
    )
    return faults + read.problems


def _with_lookup_hint(fault: str, tools: Sequence[str]) -> str:
    for name in tools:
        start, found, _ = fault.partition(f"there is no {name}. ")
        if found:
            return f"{start}{name} is a tool, but no lookup. If it only reads, add it to `lookups:`"
    return fault


def guesswork(build: Compilation, rule: Rule) -> list[str]:
    """Where a model's code reads text by itself, although the guard has a fact for it."""
    code, faults = parsed(rule.code), []
    reading = read_code(rule.code, rule.tools, build.shape, build.toolboxes)
    words = [text for text in reading.constants if isinstance(text, str) and _AGREEMENT.search(text)]
    if words and reading.names & {"messages", "last_user_message"}:
        faults.append(f"it looks for {words[0]!r} in the conversation. Return confirm(...): the guard asks")
    keys = [n.slice for n in code.nodes if isinstance(n, ast.Subscript)]
    keys += [n.args[0] for n in code.nodes if isinstance(n, ast.Call) and n.args]
    raw = any(isinstance(key, ast.Constant) and key.value in ("command", "cmd") for key in keys)
    argument = any(isinstance(n, ast.Subscript) and ast.unparse(n.value) == "action.args" for n in code.nodes)
    coding = "runs_command" in build.functions
    if coding and raw:
        faults.append("it reads a command's text itself. Use runs_command or commands_run on the action")
    elif coding and argument and rule.tools is None and "tool" not in reading.names:
        faults.append("it runs for every tool, and would refuse those that lack the argument that it reads")
    return faults


def reaches(rule: Rule, case: Case) -> bool:
    if case.moment != rule.moment:
        return False
    return rule.tools is None or (tool := tool_of(case)) is None or tool in rule.tools


def try_examples(build: Compilation, rule: Rule) -> list[Trial]:
    """What this rule alone makes of the examples that reach it. One that is itself malformed is left out."""
    cases = [case for case in build.examples if reaches(rule, case)]
    if not cases:
        return []
    engine, empty = build.engine([rule]), build.engine([])
    return [Trial(case, engine.run_case(case)) for case in cases if not empty.run_case(case).error]


def failing_examples(build: Compilation, rules: Sequence[Rule]) -> list[Trial]:
    """The examples that the rules together get wrong."""
    if not build.examples:
        return []
    engine = build.engine(rules)
    return [trial for case in build.examples if not (trial := Trial(case, engine.run_case(case))).passed]


def uses_live_data(build: Compilation, rule: Rule) -> bool:
    """If so, made-up cases say little: the system that it asks knows nothing of made-up ids."""
    names = parsed(rule.code).names
    return any(f.live and name in names for box in build.toolboxes for name, f in box.functions.items())


def ignored_mentions(build: Compilation, rule: Rule) -> list[str]:
    return [
        f'its text mentions "{mention}", which its code does not' for mention in ignored(rule, build.shape)
    ]


def own_case(build: Compilation, rule: Rule, entry: Any) -> Case | None:
    """An input that the second reader wrote, unless it is malformed or lacks a required field."""
    if not isinstance(entry, dict):
        return None
    try:
        case = read_case({**entry, "expect": "allow"}, "the second reader's case")
    except CodeguardError:
        return None
    if case.moment != rule.moment or build.engine([]).run_case(case).error:
        return None
    data = inputs(case)
    given: list[tuple[Any, Schema | None]] = [
        (data["action"]["args"], t.parameters) for t in build.shape.tools if t.name == tool_of(case)
    ]
    given.append((data.get("context", {}), build.shape.context))
    return None if any(_incomplete(value, schema) for value, schema in given) else case


def _incomplete(value: Any, schema: Schema | None) -> bool:
    schema = schemas.flatten(schema)
    if isinstance(value, list):
        return any(_incomplete(item, schemas.each(schema)) for item in value)
    if not isinstance(value, dict):
        return False
    fields = schemas.properties(schema)
    return any(name not in value for name in schemas.required(schema)) or any(
        _incomplete(item, fields.get(key, schemas.each(schema))) for key, item in value.items()
    )
