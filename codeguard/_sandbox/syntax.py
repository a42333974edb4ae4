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
    """Module FunctionDef Lambda arguments arg Return Assign AugAssign NamedExpr Expr Pass If IfExp For While
    Break Continue BoolOp And Or UnaryOp Not USub UAdd BinOp Add Sub Mult Div FloorDiv Mod Pow BitAnd BitOr
    BitXor Compare Eq NotEq Lt LtE Gt GtE Is IsNot In NotIn Call keyword Name Load Store Constant Attribute
    Subscript Slice Starred List Tuple Set Dict ListComp SetComp DictComp GeneratorExp comprehension JoinedStr
    FormattedValue""".split()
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
_UNCHAINED = (ast.In, ast.NotIn, ast.Is, ast.IsNot)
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
    # Each node with its parent, its line and its depth. The list grows as it is read.
    nodes: list[tuple[ast.AST, ast.AST, int, int]] = [(tree, tree, 1, 0)]
    for node, _, line, depth in nodes:
        if depth > _DEPTH:
            return [fault(line, TOO_DEEP)]
        if type(node).__name__ in _ALLOWED:
            nodes += [(n, node, getattr(n, "lineno", line), depth + 1) for n in ast.iter_child_nodes(node)]
    known = {*BUILTINS, *ANSWERS, *functions} | {name for node, *_ in nodes if (name := bound_name(node))}
    found = {(line, text) for node, parent, line, _ in nodes for text in _node_faults(node, parent, known)}
    return [fault(line, text) for line, text in sorted(found.union(_entry_faults(tree)))]


def bound_name(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return node.id
    if isinstance(node, ast.FunctionDef):
        return node.name
    return node.arg if isinstance(node, ast.arg) else None


def _entry_faults(tree: ast.Module) -> Iterator[tuple[int, str]]:
    forms: dict[str, str] = {name: f"{name}({', '.join(names)})" for name, names in PARAMETERS.items()}
    entries = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name in forms]
    if len(entries) != 1:
        yield 1, f"the code must define exactly one of {' or '.join(forms.values())}"
    for entry in entries:
        if f"{entry.name}({', '.join(arg.arg for arg in entry.args.args)})" != forms[entry.name]:
            yield entry.lineno, f"the function must be {forms[entry.name]}"
    for node in tree.body:
        if isinstance(node, ast.If | ast.For | ast.While | ast.Return):
            yield node.lineno, "only functions and constants can stand outside the rule's function"


def _node_faults(node: ast.AST, parent: ast.AST, known: Collection[str]) -> Iterator[str]:
    if (name := bound_name(node)) in ANSWERS:
        yield f"{name} cannot be redefined. Choose another name"
    match node:
        case _ if (kind := type(node).__name__) not in _ALLOWED:
            yield _REFUSALS.get(kind, f"{kind} syntax is unavailable. Use if, for and plain expressions")
        case ast.Name(id=name) if name not in known:
            yield f"there is no {name}.{_suggestion(name, known)}"
        case ast.Attribute(ctx=ast.Store() | ast.Del()):
            yield "attributes cannot be assigned: inputs are read-only"
        case ast.Attribute(attr="format" | "format_map"):
            yield f".{node.attr}() is unavailable. Use an f-string"
        case ast.Attribute(attr=name) if isinstance(parent, ast.Call) and parent.func is node:
            if name not in METHODS:
                yield f"the method .{name}() is unavailable.{_suggestion(name, METHODS)}"
        case ast.Attribute(attr=name) if name not in ATTRIBUTES and name in METHODS:
            yield f".{name} can only be called directly. Use a lambda, as in lambda x: x.{name}()"
        case ast.Attribute(attr=name) if name not in ATTRIBUTES:
            yield f'the attribute .{name} is unavailable. Read a field as value["{name}"]'
        case ast.Constant(value=value) if not isinstance(value, str | int | float | EllipsisType | None):
            yield f"{type(value).__name__} literals are unavailable. Use text and real numbers"
        case ast.Constant(value=EllipsisType()) if not isinstance(parent, ast.Tuple):
            yield "`...` is not a program. Write the rule out"
        case ast.Constant(value=int() | float() as number) if abs(number) >= 1 << limits.INTEGER_BITS:
            yield "this number is too large"
        case ast.Compare(ops=[_, _, *_]) if any(isinstance(op, _UNCHAINED) for op in node.ops):
            yield "`in` and `is` cannot be chained with other comparisons. Join them with `and`"
        case ast.Compare(ops=[ast.Is() | ast.IsNot()], comparators=[other]):
            if not (isinstance(other, ast.Constant) and isinstance(other.value, bool | None)):
                yield "`is` compares only with None, True or False. Use =="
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
        case ast.Assign(targets=[_, _, *_]) if any(isinstance(t, ast.Tuple | ast.List) for t in node.targets):
            yield "unpack into one target at a time"
        case ast.Tuple(ctx=ast.Store()) | ast.List(ctx=ast.Store()) if not isinstance(parent, ast.Assign):
            if any(isinstance(item, ast.Starred) for item in node.elts):
                yield "*rest is available only at the top level of a plain assignment"


def _suggestion(name: str, known: Collection[str]) -> str:
    import difflib

    close = difflib.get_close_matches(name, sorted(known), n=1)
    return f" Did you mean {close[0]}?" if close else " Use only the listed builtins and toolbox functions."
