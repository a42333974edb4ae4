"""From a rule's code to a formula. The code is rewritten as the sandbox rewrites it, and run on stand-ins."""

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from itertools import islice, product
from math import prod
from types import CodeType
from typing import Any

from codeguard._analysis.code import parsed
from codeguard._analysis.proofs import builtins, functions, guards, inputs
from codeguard._analysis.proofs.paths import (
    CRASH,
    TOO_LONG,
    UNANSWERED,
    Ended,
    TooLong,
    TooManyPaths,
    borrowed_frame,
    current,
    explore,
)
from codeguard._analysis.proofs.places import ITEMS, NULL, Place, World
from codeguard._analysis.proofs.terms import FALSE, Term, Unsupported, choice, either
from codeguard._analysis.proofs.values import Flag, Input
from codeguard._core.rules import Schema
from codeguard._core.schema import Node
from codeguard._core.toolbox import Function
from codeguard._core.verdict import SEVERITY
from codeguard._runtime.stand_ins import TRIES, answers_to_try
from codeguard._sandbox import operators
from codeguard._sandbox.answers import Objection
from codeguard._sandbox.frame import Frame, running
from codeguard._sandbox.language import ANSWERS, CHANGING_METHODS
from codeguard._sandbox.load import FILENAME, rewritten
from codeguard._sandbox.rewrite import GUARDS, Rewriter
from codeguard._sandbox.views import ARGS, CONTEXT, RESULT

APPROVALS = "all that an approval may lift here"
_MOST_PATHS = 500
_MOST_ANSWERS = 12
_STEPS_PER_PATH = 50_000
_CHANGING = {name for names in CHANGING_METHODS.values() for name in names}
_PLAIN = "'(NoneType|int|str|bool|decimal.Decimal)'"
_PLAIN_ERROR = re.compile(f"not supported between instances of {_PLAIN} and {_PLAIN}")


@dataclass(frozen=True)
class Setting:
    """What a rule runs in. `tool` is a name, None for an action without one, or the names that it is not."""

    tool: str | frozenset[str] | None
    args: Node
    context: Node
    functions: Mapping[str, Function]
    # Arguments that only other tools have.
    optional: frozenset[str] = frozenset()
    # Two functions of one name are the same function if they have the same version.
    versions: Mapping[str, str] = field(default_factory=dict)
    # What is usual for "args", "context" and the results of functions.
    hints: Mapping[str, Schema | None] = field(default_factory=dict)
    items: int = ITEMS
    code: str = ""
    confirmed: bool = False
    # Whether only the objections that the code itself makes count, and not the stops on unknown values.
    explicit: bool = False
    # Whether to follow what the guard does once a toolbox's escalation is approved, which is slow.
    thorough: bool = False
    # What stands in for the results of such functions, by name.
    answers: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def asking(self) -> list[Function]:
        """The functions in the code that may ask for a person."""
        names = parsed(self.code).names
        return [each for name, each in self.functions.items() if name in names and functions.may_ask(each)]

    def lifts(self) -> Term:
        return FALSE if "approved_by" in self.code else approved()


@dataclass(frozen=True)
class Formula:
    # How the rule ends: a rank, or one of the other endings in `paths`.
    ending: Term
    # Its decision's rank. Where the ending is not understood, this is an unknown.
    rank: Term


def approved() -> Term:
    return f"(> {inputs.approvers().length} 0)"


def translate(world: World, code: str, setting: Setting) -> Formula:
    """`code` must be one that the sandbox loads."""
    setting = replace(setting, code=code)
    names = {name: partial(_call, name) for name in setting.functions} | _NAMES
    scope: dict[str, Any] = {"__builtins__": names}
    exec(_compiled(code, frozenset(setting.functions)), scope)
    run = partial(_run, scope["_rule"], code)
    ending = _answered(world, setting, run)
    if "confirm" in code or setting.asking:
        agreed = _answered(world, replace(setting, confirmed=True), run)
        # Whatever objection a confirmation would lift, it asks for one.
        asks = choice(f"(> {agreed} 0)", agreed, str(SEVERITY["confirm"]))
        stands = either(f"(= {ending} 0)", f"(>= {ending} {CRASH})", f"(= {ending} {agreed})")
        ending = choice(confirmed(world), agreed, choice(stands, ending, asks))
    ending = world.short(ending, "Int")
    unknown = opaque(world, code, setting)
    rank = choice(
        f"(< {ending} {CRASH})", ending, choice(f"(= {ending} {CRASH})", str(SEVERITY["deny"]), unknown)
    )
    return Formula(ending, world.short(rank, "Int"))


def _answered(world: World, setting: Setting, run: Callable[[], Term]) -> Term:
    """As `stand_ins.after_approval`: where a toolbox gave no result, the mildest ending on made-up ones."""
    ending = _followed(world, setting, run)
    if not setting.asking:
        return ending
    options = {each.name: found for each in setting.asking if (found := answers_to_try(each, setting.code))}
    count = prod(map(len, options.values()))
    every = setting.thorough and count <= _MOST_ANSWERS and count * len(options) < TRIES
    mildest = str(CRASH) if every else _gap(world, setting.code, 1, APPROVALS)
    for values in islice(product(*options.values()), count if every else int(setting.thorough)):
        tried = _followed(world, replace(setting, answers=dict(zip(options, values, strict=True))), run)
        tried = world.short(choice(f"(= {tried} {UNANSWERED})", str(CRASH), tried), "Int")
        low, high = (choice(f"({sign} {tried} {mildest})", tried, mildest) for sign in "<>")
        mildest = world.short(choice(f"(and (> {low} 0) (> {high} {CRASH}))", high, low), "Int")
    after = choice(f"(= {mildest} {CRASH})", str(SEVERITY["escalate"]), mildest)
    return world.short(choice(f"(= {ending} {UNANSWERED})", after, ending), "Int")


def _followed(world: World, setting: Setting, run: Callable[[], Term]) -> Term:
    """With the longest lists that leave few enough paths."""
    best, bounds, earlier = "", dict(world.bounds), 1
    kept = bounds
    with borrowed_frame():
        for items in range(1, setting.items + 1):
            world.bounds, world.cut_short = dict(bounds), False
            try:
                term, paths = explore(world, replace(setting, items=items), run, _MOST_PATHS)
            except TooManyPaths:
                break
            best, kept = world.short(term, "Int"), world.bounds
            # One more item would multiply the paths about as much as the last one did.
            if not world.cut_short or paths * min(paths / earlier, 8) > 1.5 * _MOST_PATHS:
                break
            earlier = paths
    world.bounds = kept
    return best or _gap(world, setting.code, 1, "so many ways through the code in the time that it has")


def confirmed(world: World) -> Term:
    return world.unknown("confirmed", "Bool")


def opaque(world: World, code: str, setting: Setting) -> Term:
    """The rank that this code gives, of which nothing is known but that the same code gives the same."""
    versions = tuple(map(setting.versions.get, sorted(setting.functions.keys() & parsed(code).names)))
    term = world.unknown((meaning(code), setting.optional, versions), "Int")
    world.know(f"(<= 0 {term} {SEVERITY['deny']})")
    return term


@lru_cache(maxsize=1024)
def meaning(code: str) -> tuple[str, bool]:
    """The code without its layout, its comments and the fixed words of its messages."""
    tree = ast.parse(code)
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) in ANSWERS and node.args:
            message = node.args[0]
            if isinstance(message, ast.JoinedStr):
                message.values = [part for part in message.values if not isinstance(part, ast.Constant)]
            elif isinstance(message, ast.Constant) and isinstance(message.value, str):
                message.value = ""
    return ast.dump(tree), "approved_by" in code


def _gap(world: World, code: str, line: int, what: str) -> Term:
    return str(world.gaps.setdefault((code, line, what), TOO_LONG + 1 + len(world.gaps)))


def _run(rule: Callable[..., Any], code: str) -> Term:
    world, setting = current.path.world, current.path.setting
    frame = running.frame = Frame(_nothing, Flag(approved()), setting.confirmed)
    frame.left = _STEPS_PER_PATH
    try:
        answer = rule(*parameters(world, setting))
        if type(answer) is Input and answer.place.origin == RESULT and answer.is_of({NULL}):
            answer = None
        return (
            "0" if answer is None else str(SEVERITY[answer._decision] if type(answer) is Objection else CRASH)
        )
    except Ended as ended:
        return ended.ending
    except TooLong:
        return str(TOO_LONG)
    except Exception as error:
        line, trace, own = 1, error.__traceback__, False
        while trace is not None:
            own = trace.tb_frame.f_code.co_filename == FILENAME
            line, trace = trace.tb_lineno if own else line, trace.tb_next
        # Any other error may be due to a stand-in, and proves nothing about the rule.
        if own and (type(error) is UnboundLocalError or _PLAIN_ERROR.search(str(error))):
            return str(CRASH)
        what = "a loop with no end in sight" if frame.left < 0 else "this use of the input"
        return _gap(world, code, line, str(error) if type(error) is Unsupported else what)


def parameters(world: World, setting: Setting) -> tuple[Any, ...]:
    args = Input(inputs.root(world, ARGS, ARGS, setting.args, setting.hints.get(ARGS)))
    context = Input(inputs.root(world, CONTEXT, CONTEXT, setting.context, setting.hints.get(CONTEXT)))
    return inputs.ActionInput(_tool(world, setting.tool), args), context, inputs.History()


def _nothing(*_: Any) -> None:
    raise Unsupported("a call that only the sandbox can make")


def _tool(world: World, tool: str | frozenset[str] | None) -> Any:
    if isinstance(tool, str):
        return tool
    if tool is None:
        return Input(
            world.place(
                ("no tool",),
                (),
                lambda: Place(world, ("no tool",), (), ARGS, inputs.NOTHING, None, gaps={NULL}),
            )
        )
    place = inputs.root(world, "tool", ARGS, _TEXT, {"examples": ["some_other_tool"]})
    world.know(*(f"(not {world.equation(place.text, name)})" for name in ("", *sorted(tool))))
    return Input(place)


_TEXT = Node({"type": "string"})


def _call(name: str, /, *args: Any, **kwargs: Any) -> Any:
    setting = current.path.setting
    version, hint = setting.versions.get(name, ""), setting.hints.get(f"{name}()")
    return functions.toolbox_call(setting.functions[name], version, hint, args, kwargs)


def _summary(name: str, kind: str, given: Callable[[], Any], work: Callable[[], Any]) -> Any:
    try:
        values = given()
    except NameError:
        return work()
    return guards.summarised(name, values, {"type": kind} if kind else {}, work)


_NAMES: dict[str, Any] = {
    **GUARDS,
    **builtins.BUILTINS,
    **builtins.ANSWERS,
    **{
        f"_{name}": guards.or_really(real, partial(guards.binary, name))
        for name, real in operators.BINARY.items()
    },
    "_as_key": guards.as_key,
    "_attribute": inputs.attribute,
    "_contains": guards.or_really(operators.contains, guards.contains),
    "_each": guards.each,
    "_field": guards.get_field,
    "_getitem_": guards.or_really(operators.get_item, guards.get_item),
    "_inplacevar_": guards.or_really(operators.in_place, guards.in_place),
    "_is_none": guards.is_none,
    "_joined": guards.joined,
    "_known": guards.identity,
    "_listed": guards.listed,
    "_method": guards.call_method,
    "_pairs": lambda values: guards.keyed(builtins.BUILTINS["dict"](values)),
    "_set": builtins.BUILTINS["set"],
    "_summary": _summary,
    "_text": guards.or_really(operators.text, guards.text),
    "_weigh": guards.weigh,
    "_write_": guards.writable,
}


def _call_of(name: str, *args: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name, ast.Load()), list(args), [])


def _later(body: ast.expr) -> ast.expr:
    return ast.Lambda(ast.arguments([], [], None, [], [], None, []), body)


class _Rewriter(Rewriter):
    """Also guards what the sandbox leaves to Python, and lets a loop over a long list be summed up."""

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        self.node_contents_visit(node)
        return _call_of("_attribute", node.value, ast.Constant(node.attr))

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        guarded = super().visit_Subscript(node)
        bare = guarded is node and isinstance(node.ctx, ast.Load)
        return _call_of("_getitem_", node.value, node.slice) if bare else guarded

    def visit_Compare(self, node: ast.Compare) -> Any:
        guarded = super().visit_Compare(node)
        if guarded is not node or not isinstance(node.ops[0], ast.In | ast.NotIn):
            return guarded
        test = _call_of("_contains", node.left, node.comparators[0])
        return test if isinstance(node.ops[0], ast.In) else ast.UnaryOp(ast.Not(), test)

    def visit_Dict(self, node: ast.Dict) -> Any:
        mixed = not all(isinstance(key, ast.Constant) and type(key.value) is str for key in node.keys)
        super().visit_Dict(node)
        if mixed:
            node.keys = [
                _call_of("_as_key", key) if isinstance(key, ast.Constant) else key for key in node.keys
            ]
        return node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> Any:
        self.node_contents_visit(node)
        return _call_of(
            "_joined", *(p.value if isinstance(p, ast.FormattedValue) else p for p in node.values)
        )

    def visit_ListComp(self, node: ast.ListComp) -> Any:
        return self._summed_up(node, "array", super().visit_ListComp)

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> Any:
        return self._summed_up(node, "array", super().visit_GeneratorExp)

    def visit_Call(self, node: ast.Call) -> Any:
        name = getattr(node.func, "id", "")
        if name in ("any", "all") and name not in self.rebound:
            return self._summed_up(node, "boolean", super().visit_Call)
        return super().visit_Call(node)

    def _summed_up(self, node: Any, kind: str, visit: Callable[[Any], Any]) -> Any:
        inner = list(ast.walk(node))
        if any(isinstance(n, ast.NamedExpr) or getattr(n, "attr", "") in _CHANGING for n in inner):
            return visit(node)
        names = [n for n in inner if isinstance(n, ast.Name)]
        # A name that the loop binds may still be read from outside it, if it is bound there too.
        own = {n.id for n in names if isinstance(n.ctx, ast.Store)} - self.outside
        read = [ast.Name(name, ast.Load()) for name in sorted({n.id for n in names} & self.rebound - own)]
        called = [ast.Constant(name) for name in sorted({n.id for n in names} - self.rebound)]
        given = ast.Tuple([*read, _call_of("_versions", *called)], ast.Load())
        return _call_of(
            "_summary", ast.Constant(ast.dump(node)), ast.Constant(kind), _later(given), _later(visit(node))
        )

    def visit_Module(self, node: ast.Module) -> ast.Module:
        bound = [
            name.id if isinstance(name, ast.Name) else name.arg
            for name in ast.walk(node)
            if isinstance(name, ast.arg) or (isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store))
        ]
        self.outside = {name for name in bound if bound.count(name) > 1}
        return super().visit_Module(node)


def _versions(*names: str) -> Any:
    setting = current.path.setting
    return (
        *(setting.versions.get(name, "") for name in names),
        *(f"{name}={setting.answers[name]!r}" for name in names if name in setting.answers),
        *sorted(setting.optional),
        setting.lifts(),
        setting.confirmed,
    )


_NAMES["_versions"] = _versions


@lru_cache(maxsize=1024)
def _compiled(code: str, functions: frozenset[str]) -> CodeType:
    return rewritten(code, functions, _Rewriter)
