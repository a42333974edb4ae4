"""Finds code that lets a call pass on the user's words alone: "ACC-9 belongs to my ex" names ACC-9 too."""

import ast
from collections.abc import Iterable

from codeguard._analysis.code import parsed
from codeguard._analysis.fields import governed
from codeguard._core.rules import ANY_TOOL, Rule, Shape
from codeguard._policy.fixtures import code_name
from codeguard._sandbox.language import ANSWERS

_ASKING = """

def check(action, context, history):
    if {condition}unheard(action, context, history) is not None:
        return confirm("the user wrote of this, which is not yet their permission")
"""


def passed_on_words(rule: Rule, shape: Shape) -> list[str]:
    """The tools, lookups apart, whose call the code may let through once it has read what the user wrote."""
    if rule.moment != "check":
        return []
    tools = [tool.name for tool in governed(rule.tools, shape)] or rule.tools or [ANY_TOOL]
    return [
        tool for tool in tools if code_name(tool) not in shape.lookups and _Paths(rule.code, tool).trusts()
    ]


def asking_reading(code: str, enough: Iterable[str]) -> str:
    """A program that asks the user about each call that the code would refuse had they said nothing."""
    exempt = f"action.tool not in {tools!r} and " if (tools := list(enough)) else ""
    return ast.unparse(_Unheard().visit(ast.parse(code))) + "\n" + _ASKING.format(condition=exempt)


class _Paths:
    """Follows every way through `check` for one tool, noting whether it has read the user's words."""

    def __init__(self, code: str, tool: str) -> None:
        self._tool, self._passes = tool, False
        module = parsed(code).nodes[0]
        assert isinstance(module, ast.Module)
        functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
        self._entry = functions.pop("check")
        helpers: dict[str, ast.AST] = {**functions}
        helpers |= {
            ast.unparse(node.targets[0]): node for node in module.body if isinstance(node, ast.Assign)
        }
        # With the helpers that read those words, and the variables that hold a value's sources.
        self._sources, self._readers = {"sources_of"}, {"last_user_message", "user_wrote"}
        for _ in helpers:
            self._readers |= {name for name, helper in helpers.items() if self._reads(helper)}

    def trusts(self) -> bool:
        return True in self._after(self._entry.body, {False}) or self._passes

    def _after(self, block: list[ast.stmt], heard: set[bool]) -> set[bool]:
        """For the ways that come out at the block's end, whether each has heard the user."""
        for statement in block:
            match statement:
                case ast.Assign([ast.Name(name)], ast.Call(ast.Name("sources_of"), args)) if not any(
                    map(self._reads, args)
                ):
                    self._sources.add(name)
                case ast.If(test, body, orelse):
                    taken, heard = self._holds(test), self._past(test, heard)
                    heard = self._after(body, set() if taken is False else heard) | self._after(
                        orelse, set() if taken else heard
                    )
                case ast.For(_, head, body, orelse) | ast.While(head, body, orelse):
                    # What one turn hears, the next may act on.
                    heard = self._past(head, heard) | self._past(statement, heard)
                    heard |= self._after(body, heard) | self._after(orelse, heard)
                case ast.Return(value):
                    self._passes |= not _objects(value) and True in self._past(statement, heard)
                    return set()
                case ast.FunctionDef(name) if self._reads(statement):
                    self._readers.add(name)
                case _:
                    heard = self._past(statement, heard)
        return heard

    def _past(self, node: ast.AST, heard: set[bool]) -> set[bool]:
        return {True} if heard and self._reads(node) else heard

    def _reads(self, node: ast.AST) -> bool:
        match node:
            case ast.Compare(ast.Constant(source), [ast.In() | ast.NotIn()], [held]) if source != "user":
                if getattr(getattr(held, "func", held), "id", None) in self._sources:
                    return any(map(self._reads, getattr(held, "args", ())))
            case ast.Name(name):
                return name in self._sources or name in self._readers
            case ast.Attribute(_, "messages"):
                return True
        return any(map(self._reads, ast.iter_child_nodes(node)))

    def _holds(self, test: ast.expr) -> bool | None:
        """What a test of nothing but the tool's name gives. None for any other."""
        match test:
            case ast.Compare(ast.Attribute(ast.Name("action"), "tool"), [operator], [other]):
                equality = isinstance(operator, ast.Eq | ast.NotEq)
                names = [other] if equality else getattr(other, "elts", [other])
                plain = [name.value for name in names if isinstance(name, ast.Constant)]
                if len(plain) == len(names) and (equality or other not in names) and self._tool != ANY_TOOL:
                    return (self._tool in plain) == isinstance(operator, ast.Eq | ast.In)
        return None


def _objects(value: ast.expr | None) -> bool:
    if isinstance(value, ast.IfExp):
        return _objects(value.body) and _objects(value.orelse)
    return isinstance(value, ast.Call) and getattr(value.func, "id", None) in ANSWERS


class _Unheard(ast.NodeTransformer):
    """Turns `check` into `unheard`, to which the user has said nothing."""

    def visit(self, node: ast.AST) -> ast.AST:
        match node := self.generic_visit(node):
            case ast.FunctionDef("check"):
                node.name = "unheard"
            case ast.Call(ast.Name("last_user_message")):
                return ast.Constant("")
            case ast.Call(ast.Name("user_wrote")):
                return ast.Constant(False)
            case ast.Call(ast.Name("sources_of")):
                return ast.parse(f"[s for s in {ast.unparse(node)} if s != 'user']", mode="eval").body
            case ast.Attribute(_, "messages"):
                return ast.parse(f"[m for m in {ast.unparse(node)} if m.role != 'user']", mode="eval").body
        return node
