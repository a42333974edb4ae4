"""When a call is free of a rule. A small model gets this right more often when it is asked apart."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from codeguard._compiler.compact.binding import HISTORY_FUNCTIONS, UnknownName, bind, find
from codeguard._compiler.compact.conditions import refusal, unless
from codeguard._compiler.compact.doubts import is_named, names_the_approver
from codeguard._compiler.compact.fields import Field, arguments, facts
from codeguard._compiler.compact.questions import Questions
from codeguard._core.rules import Sentence, Shape, Tool


@dataclass
class Exemptions:
    shape: Shape
    tool: Tool
    questions: Questions
    exceptions: Sequence[Sentence]
    kind: str

    def excepted(self, condition: ast.expr) -> ast.expr:
        """For a condition that was written without the exceptions."""
        for test in self.tests.values():
            condition = unless(condition, test)
        return condition

    def unapproved(self, condition: ast.expr) -> ast.expr:
        """For one that asks for an approval, and overlooks the fact which says that it was given."""
        found = [fact for fact in self.approvals if names_the_approver(fact, self.questions.text)]
        if len(found) != 1 or any(find(node, self._fields) in self.approvals for node in ast.walk(condition)):
            return condition
        return unless(condition, ast.parse(found[0].name, mode="eval").body)

    @cached_property
    def _fields(self) -> list[Field]:
        return [*arguments(self.tool), *facts(self.shape)]

    @cached_property
    def tests(self) -> dict[Sentence, ast.expr]:
        """For each exception that frees some calls of this tool."""
        return {s: test for s, line in self._lines.items() if (test := self._test(line))}

    def is_unconditional(self, exception: Sentence) -> bool:
        return self._lines[exception] in ("True", "False")

    @cached_property
    def _lines(self) -> dict[Sentence, str]:
        return {s: self.questions.exempt(s.text, self.tool).take().text for s in self.exceptions}

    def _test(self, line: str) -> ast.expr | None:
        """An exception that turns on earlier calls changes what is counted, and frees no call."""
        if (test := refusal(line, asserts=False)) is None or any(name in line for name in HISTORY_FUNCTIONS):
            return None
        try:
            return test if bind(test, self._fields)[1] else None
        except UnknownName:
            return None

    @cached_property
    def approvals(self) -> list[Field]:
        """The facts that record one. The agent writes the arguments, so only the context can."""
        flags = [f for f in facts(self.shape) if f.kind == "boolean" and self.kind == "approval"]
        named = [flag for flag in flags if is_named(str(flag), self.questions.text)]
        return [flag for flag in named if self.questions.is_approval(flag) > 0.5]
