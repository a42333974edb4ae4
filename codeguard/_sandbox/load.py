"""Turns a rule's code into a function that can reach only the sandbox."""

import ast
from collections.abc import Callable, Collection
from functools import lru_cache
from types import CodeType
from typing import Any

from RestrictedPython.compile import compile_restricted_exec

from codeguard._core.errors import CompileError, Refuse
from codeguard._core.values import normal
from codeguard._sandbox import syntax
from codeguard._sandbox.answers import ANSWERS
from codeguard._sandbox.builtins import BUILTINS
from codeguard._sandbox.frame import charge, running
from codeguard._sandbox.rewrite import GUARDS, Rewriter
from codeguard._sandbox.views import RESULT, HistoryView, Record, plain, view

FILENAME = "<rule>"
_TOOLBOX_STEPS = 50


def problems(code: str, functions: Collection[str]) -> list[str]:
    """Everything that keeps code out of the sandbox, given the names of the toolbox functions."""
    try:
        load(code, frozenset(functions))
    except CompileError as refused:
        return list(refused.failures)
    return []


@lru_cache(maxsize=4096)
def load(code: str, functions: frozenset[str]) -> Callable[..., Any]:
    """The rule's function. It holds no state, so threads and policies can share it. Raises CompileError."""
    names: dict[str, Any] = {"__builtins__": _names(functions, "approved_by" in code)}
    exec(rewritten(code, functions), names)
    function: Callable[..., Any] = names["_rule"]
    return function


def rewritten(code: str, functions: Collection[str], rewriter: type[Rewriter] = Rewriter) -> CodeType:
    """A module that defines `_rule`, with every operation guarded. Raises CompileError."""
    try:
        tree = syntax.parse(code)
        if faults := syntax.faults(tree, functions):
            raise CompileError(faults)
        for node in () if code.isascii() and "\\" not in code else ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                node.value = normal(node.value)
        result = compile_restricted_exec(tree, FILENAME, policy=rewriter)
    except SyntaxError as error:
        raise CompileError(syntax.fault(error.lineno or 1, error.msg)) from None
    except RecursionError:
        raise CompileError(syntax.fault(1, syntax.TOO_DEEP)) from None
    if result.code is None:
        raise CompileError(syntax.fault(*text.removeprefix("Line ").split(": ", 1)) for text in result.errors)
    module: CodeType = result.code
    return module


@lru_cache(maxsize=64)
def _names(functions: frozenset[str], picks_approvers: bool) -> dict[str, Any]:
    toolboxes = {name: _toolbox_function(name, picks_approvers) for name in functions}
    return toolboxes | BUILTINS | ANSWERS | GUARDS


def _toolbox_function(name: str, picks_approvers: bool) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        frame = running.frame
        charge(_TOOLBOX_STEPS)
        sent = [_outgoing(arg) for arg in args]
        named = {key: _outgoing(arg) for key, arg in kwargs.items()}
        try:
            result = frame.call(name, sent, named)
        except Refuse as refusal:
            # Any approval answers a toolbox's escalation, unless this rule says whose counts.
            answered = refusal.decision == "escalate" and frame.approved and not picks_approvers
            if not answered or refusal.result is None:
                raise
            result = refusal.result
        finally:
            # The function may have run a check of its own on this thread.
            running.frame = frame
        result = view(result, None, RESULT, None, None)
        if type(result) is str:
            charge(len(result) >> 6)
        if type(result) is not Record:
            frame.trail.append((None, name, result))
        return result

    return call


def _outgoing(value: Any) -> Any:
    return value._history() if type(value) is HistoryView else plain(value)
