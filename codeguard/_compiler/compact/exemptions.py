"""When a call is free of a rule. A small model gets this right more often when it is asked apart."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from codeguard._compiler.compact.binding import HISTORY_FUNCTIONS, UnknownName, bind, find
from codeguard._compiler.compact.conditions import refusal, unless
from codeguard._compiler.compact.doubts import is_named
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

    @property
    def is_whole(self) -> bool:
        return any(getattr(test, "value", None) is True for test in self._tests.values())

    def frees_some(self, exception: Sentence) -> bool:
        test = self._tests[exception.text]
        return test is not None and getattr(test, "value", None) is not False

    def excepted(self, condition: ast.expr) -> ast.expr:
        """For a condition that was written without the exceptions."""
        for test in filter(None, self._tests.values()):
            condition = unless(condition, test)
        return condition

    def unapproved(self, condition: ast.expr) -> ast.expr:
        """For one that asks for an approval, and overlooks the fact which says that it was given."""
        fact = self._approval
        if fact is None or any(find(node, self._fields) == fact for node in ast.walk(condition)):
            return condition
        return unless(condition, ast.parse(fact.name, mode="eval").body)

    @cached_property
    def _fields(self) -> list[Field]:
        return [*arguments(self.tool), *facts(self.shape)]

    @cached_property
    def _tests(self) -> dict[str, ast.expr | None]:
        return {
            s.text: self._test(self.questions.exempt(s.text, self.tool).take().text) for s in self.exceptions
        }

    def _test(self, line: str) -> ast.expr | None:
        """An exception that turns on earlier calls changes what is counted, and frees no call."""
        if (test := refusal(line, asserts=False)) is None or any(name in line for name in HISTORY_FUNCTIONS):
            return None
        try:
            bind(test, self._fields)
        except UnknownName:
            return None
        return test

    @cached_property
    def _approval(self) -> Field | None:
        """The agent writes the arguments, so only the context can vouch for an approval."""
        flags = [
            f for f in facts(self.shape) if f.kind == "boolean" and is_named(f.name, self.questions.text)
        ]
        if self.kind != "approval" or not flags:
            return None
        named = self.questions.approved(self.tool).take().text
        return next((flag for flag in flags if flag.name == named), None)
