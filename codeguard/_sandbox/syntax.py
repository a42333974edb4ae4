"""Refuses, before anything runs, all code outside the rule language."""

import ast
import warnings
from collections.abc import Collection, Iterator
from types import EllipsisType

from codeguard._core import limits
from codeguard._core.errors import Diagnostic
from codeguard._core.rules import PARAMETERS, Moment
from codeguard._sandbox.language import ANSWERS, ATTRIBUTES, BUILTINS, METHODS

_ALLOWED = frozenset(
    (
        "Module FunctionDef Lambda arguments arg Return Assign AugAssign NamedExpr Expr Pass If IfExp For "
        "While Break Continue BoolOp And Or UnaryOp Not USub UAdd BinOp Add Sub Mult Div FloorDiv Mod Pow "
        "BitAnd BitOr BitXor Compare Eq NotEq Lt LtE Gt GtE Is IsNot In NotIn Call keyword Name Load "
        "Store Constant Attribute Subscript Slice Starred List Tuple Set Dict ListComp SetComp DictComp "
        "GeneratorExp comprehension JoinedStr FormattedValue"
    ).split()
)
_NO_IMPORTS = 'imports are unavailable. Use the toolbox functions; for the current date, read context["now"]'
_REFUSALS = {
    "Import": _NO_IMPORTS,
    "ImportFrom": _NO_IMPORTS,
    "Try": "try is unavailable. An absent or null value already stops the rule with clarify or verify",
    "Raise": "raise is unavailable. Return deny(...) instead",
    "Assert": "assert is unavailable. Use if and return deny(...)",
    "AnnAssign": "annotated assignments are unavailable. Write name = value",
    "Match": "match is unavailable. Use if and elif",
    "Global": "global is unavailable: a rule keeps nothing between calls",
}
_DEPTH = 100
TOO_DEEP = "the code is nested too deeply. Split it into several statements"


def fault(line: int | str, text: str) -> Diagnostic:
    """Each refusal of the sandbox is one sentence for its cause, and may have another for its cure."""
    cause, stop, cure = text.partition(". ")
    return Diagnostic(cause + stop.strip(), cure, f"line {line}")


def parse(code: str) -> ast.Module:
    """Parse code, raising SyntaxError for anything that cannot be."""
    if len(code) > limits.CODE_CHARACTERS:
        raise SyntaxError(f"the code is longer than {limits.CODE_CHARACTERS:,} characters")
    try:
        if "\\" not in code:
            return ast.parse(code)
        with warnings.catch_warnings():
            # An escape such as "\d" keeps its backslash, which is what its writer meant.
            warnings.simplefilter("ignore")
            return ast.parse(code)
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(f"the code cannot be parsed: {error}") from None


def moment_of(code: str) -> Moment:
    """When the code runs, by the name of its function. Code that names no moment counts as "check"."""
    try:
        names = [node.name for node in parse(code).body if isinstance(node, ast.FunctionDef)]
    except SyntaxError:
        names = []
    return next((moment for moment in PARAMETERS if moment in names), "check")


def faults(tree: ast.Module, functions: Collection[str]) -> list[Diagnostic]:
    """Every fault of a parsed program, each with its line and a way forward."""
    nodes: list[tuple[ast.AST, ast.AST, int]] = []
    pending: list[tuple[ast.AST, ast.AST, int, int]] = [(tree, tree, 1, 0)]
    while pending:
        node, parent, line, depth = pending.pop()
        line = getattr(node, "lineno", line)
        if depth > _DEPTH:
            return [fault(line, TOO_DEEP)]
        nodes.append((node, parent, line))
        if type(node).__name__ in _ALLOWED:
            pending += [(child, node, line, depth + 1) for child in ast.iter_child_nodes(node)]
    given = {*BUILTINS, *ANSWERS, *functions}
    known = given | {name for node, _, _ in nodes if (name := _bound_name(node))}
    found = {(line, text) for node, parent, line in nodes for text in _node_faults(node, parent, known)}
    found.update(_entry_faults(tree))
    return [fault(line, text) for line, text in sorted(found)]


def _entry_faults(tree: ast.Module) -> Iterator[tuple[int, str]]:
    entries = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name in PARAMETERS]
    if len(entries) != 1:
        forms = " or ".join(f"{name}({', '.join(names)})" for name, names in PARAMETERS.items())
        yield 1, f"the code must define exactly one of {forms}"
    for moment, wanted in PARAMETERS.items():
        for entry in entries:
            if entry.name == moment and tuple(arg.arg for arg in entry.args.args) != wanted:
                yield entry.lineno, f"the function must be {moment}({', '.join(wanted)})"
    for node in tree.body:
        if isinstance(node, ast.If | ast.For | ast.While | ast.Return):
            yield node.lineno, "only functions and constants can stand outside the rule's function"


def _bound_name(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return node.id
    if isinstance(node, ast.FunctionDef):
        return node.name
    return node.arg if isinstance(node, ast.arg) else None


def _node_faults(node: ast.AST, parent: ast.AST, known: Collection[str]) -> Iterator[str]:
    kind = type(node).__name__
    if kind not in _ALLOWED:
        yield _REFUSALS.get(kind, f"{kind} syntax is unavailable. Use if, for and plain expressions")
        return
    if (name := _bound_name(node)) in ANSWERS:
        yield f"{name} cannot be redefined. Choose another name"
    match node:
        case ast.Name(id=name) if name not in known:
            yield f"there is no {name}.{_suggestion(name, known)}"
        case ast.Attribute():
            yield from _attribute_faults(node, called=isinstance(parent, ast.Call) and parent.func is node)
        case ast.Constant(value=value) if not isinstance(value, str | int | float | EllipsisType | None):
            yield f"{type(value).__name__} literals are unavailable. Use text and real numbers"
        case ast.Constant(value=EllipsisType()) if not isinstance(parent, ast.Tuple):
            yield "`...` is not a program. Write the rule out"
        case ast.Constant(value=int() | float() as number) if abs(number) >= 1 << limits.INTEGER_BITS:
            yield "this number is too large"
        case ast.Compare():
            yield from _comparison_faults(node)
        case ast.arguments() if node.posonlyargs or node.kwonlyargs or node.vararg or node.kwarg:
            yield "functions take plain parameters only, without / or *"
        case ast.FunctionDef() if node.decorator_list:
            yield "decorators are unavailable"
        case ast.Expr(value=ast.Call(func=ast.Name(id=name))) if name in ANSWERS:
            yield "this answer is thrown away. Put return in front of it"
        case ast.Subscript(ctx=ast.Store(), slice=ast.Slice()):
            yield "assigning to a slice is unavailable. Build a new list"
        case ast.Starred() if isinstance(parent, ast.Subscript):
            yield "* is unavailable in a subscript"
        case ast.comprehension() if node.is_async:
            yield "async is unavailable. Toolbox functions are called as ordinary ones"


def _attribute_faults(node: ast.Attribute, *, called: bool) -> Iterator[str]:
    if not isinstance(node.ctx, ast.Load):
        yield "attributes cannot be assigned: inputs are read-only"
    elif node.attr in ("format", "format_map"):
        yield f".{node.attr}() is unavailable. Use an f-string"
    elif called and node.attr not in METHODS:
        yield f"the method .{node.attr}() is unavailable.{_suggestion(node.attr, METHODS)}"
    elif not called and node.attr not in ATTRIBUTES:
        if node.attr in METHODS:
            yield f".{node.attr} can only be called directly. Use a lambda, as in lambda x: x.{node.attr}()"
        else:
            yield f'the attribute .{node.attr} is unavailable. Read a field as value["{node.attr}"]'


def _comparison_faults(node: ast.Compare) -> Iterator[str]:
    if len(node.ops) > 1 and any(isinstance(op, ast.In | ast.NotIn | ast.Is | ast.IsNot) for op in node.ops):
        yield "`in` and `is` cannot be chained with other comparisons. Join them with `and`"
    elif isinstance(node.ops[0], ast.Is | ast.IsNot):
        other = node.comparators[0]
        if not (isinstance(other, ast.Constant) and isinstance(other.value, bool | None)):
            yield "`is` compares only with None, True or False. Use =="


def _suggestion(name: str, known: Collection[str]) -> str:
    import difflib

    close = difflib.get_close_matches(name, sorted(known), n=1)
    return f" Did you mean {close[0]}?" if close else " Use only the listed builtins and toolbox functions."
