"""From a rule's code to a formula. The code is rewritten as the sandbox rewrites it, and run on stand-ins."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import islice, product
from math import prod
from traceback import walk_tb
from types import CodeType
from typing import Any

from codeguard._analysis.code import parsed
from codeguard._analysis.proofs import builtins, functions, inputs, paths
from codeguard._analysis.proofs.paths import CRASH, TOO_LONG, UNANSWERED, Setting, path
from codeguard._analysis.proofs.places import NULL, World
from codeguard._analysis.proofs.terms import Term, Unsupported, choice, either
from codeguard._analysis.proofs.values import Flag, Input
from codeguard._core.verdict import SEVERITY
from codeguard._runtime.stand_ins import TRIES, answers_to_try
from codeguard._sandbox.answers import Finding
from codeguard._sandbox.language import ANSWERS, CHANGING_METHODS
from codeguard._sandbox.load import FILENAME, rewritten
from codeguard._sandbox.rewrite import Rewriter, guard, is_text
from codeguard._sandbox.views import RESULT

APPROVALS = "all that an approval may lift here"
_MOST_PATHS = 500
_MOST_ANSWERS = 12
_STEPS_PER_PATH = 50_000
_CHANGING = {name for names in CHANGING_METHODS.values() for name in names}
_PLAIN = "'(NoneType|int|str|bool|decimal.Decimal)'"
_PLAIN_ERROR = re.compile(f"not supported between instances of {_PLAIN} and {_PLAIN}")


@dataclass(frozen=True)
class Formula:
    # How the rule ends: a rank, or one of the other endings in `paths`.
    ending: Term
    # Its decision's rank. Where the ending is not understood, this is an unknown.
    rank: Term


def translate(world: World, code: str, setting: Setting) -> Formula:
    """`code` must be one that the sandbox loads."""
    setting = replace(setting, code=code)
    names = {name: partial(functions.toolbox_call, name) for name in setting.functions}
    scope: dict[str, Any] = {"__builtins__": names | builtins.NAMES | {"_summary": _summary}}
    exec(_compiled(code, frozenset(setting.functions)), scope)
    run = partial(_run, scope["_rule"])
    ending = _answered(world, setting, run)
    if "confirm" in code or setting.asking:
        agreed = _answered(world, replace(setting, confirmed=True), run)
        # Whatever objection a confirmation would lift, it asks for one.
        asks = choice(f"(> {agreed} 0)", agreed, str(SEVERITY["confirm"]))
        stands = either(f"(= {ending} 0)", f"(>= {ending} {CRASH})", f"(= {ending} {agreed})")
        ending = choice(world.confirmed, agreed, choice(stands, ending, asks))
    ending = world.short(ending, "Int")
    otherwise = choice(f"(= {ending} {CRASH})", str(SEVERITY["deny"]), opaque(world, code, setting))
    rank = choice(f"(< {ending} {CRASH})", ending, otherwise)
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
    best, earlier = "", 1
    kept = before = world.bounds
    for items in range(1, setting.items + 1):
        world.bounds, world.cut_short = dict(before), False
        try:
            term, count = paths.explore(world, replace(setting, items=items), run, _MOST_PATHS)
        except paths.TooManyPaths:
            break
        best, kept = world.short(term, "Int"), world.bounds
        # One more item would multiply the paths about as much as the last one did.
        if not world.cut_short or count * min(count / earlier, 8) > 1.5 * _MOST_PATHS:
            break
        earlier = count
    world.bounds = kept
    return best or _gap(world, setting.code, 1, "so many ways through the code in the time that it has")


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
        match node:
            case ast.Call(ast.Name(name), [ast.JoinedStr() as message, *_]) if name in ANSWERS:
                message.values = [part for part in message.values if not isinstance(part, ast.Constant)]
            case ast.Call(ast.Name(name), [ast.Constant(str()) as words, *_]) if name in ANSWERS:
                words.value = ""
    return ast.dump(tree), "approved_by" in code


def _gap(world: World, code: str, line: int, what: str) -> Term:
    return str(world.gaps.setdefault((code, line, what), TOO_LONG + 1 + len(world.gaps)))


def _run(rule: Callable[..., Any]) -> Term:
    world, setting = path.world, path.setting
    with paths.borrowed_frame(_STEPS_PER_PATH, Flag(inputs.approved()), setting.confirmed) as frame:
        try:
            answer = rule(*inputs.parameters(world, setting))
            from_toolbox = type(answer) is Input and answer.place.origin == RESULT
            if answer is None or (from_toolbox and answer.is_of({NULL})):
                return "0"
            return str(SEVERITY[answer.decision] if type(answer) is Finding else CRASH)
        except paths.Ended as ending:
            return str(ending)
        except paths.TooLong:
            return str(TOO_LONG)
        except Exception as error:
            trace = [(each.f_code.co_filename, line) for each, line in walk_tb(error.__traceback__)]
            is_plain = type(error) is UnboundLocalError or _PLAIN_ERROR.search(str(error))
            # Any other error may be due to a stand-in, and proves nothing about the rule.
            if is_plain and trace[-1][0] == FILENAME:
                return str(CRASH)
            what = "a loop with no end in sight" if frame.left < 0 else "this use of the input"
            line = dict(trace).get(FILENAME, 1)
            return _gap(world, setting.code, line, str(error) if type(error) is Unsupported else what)


def _summary(source: str, kind: str, called: str, read: Callable[[], Any], work: Callable[[], Any]) -> Any:
    """A loop depends on the variables that it reads, on what it calls, and on the setting."""
    setting = path.setting
    try:
        variables = read()
    except NameError:
        return work()
    versions = [setting.versions.get(name, "") for name in called.split()]
    answers = [f"{name}={setting.answers[name]!r}" for name in called.split() if name in setting.answers]
    around = *versions, *answers, *sorted(setting.optional), inputs.lifts(), setting.confirmed
    return functions.summarised(source, (*variables, around), kind, work)


def _later(body: ast.expr) -> ast.expr:
    return ast.Lambda(ast.arguments([], [], None, [], [], None, []), body)


class _Rewriter(Rewriter):
    """Also guards what the sandbox leaves to Python, and lets a loop over a long list be summed up."""

    def guarded(self, node: Any) -> Any:
        match node:
            case ast.Attribute():
                return guard("_attribute", node.value, node.attr)
            case ast.Subscript(ctx=ast.Load()):
                return guard("_getitem_", node.value, node.slice)
            case ast.Compare(ops=[ast.In() | ast.NotIn() as operator]):
                test = guard("_contains", node.left, node.comparators[0])
                return test if isinstance(operator, ast.In) else ast.UnaryOp(ast.Not(), test)
            case ast.Dict() if not all(map(is_text, node.keys)):
                super().guarded(node)
                node.keys = [guard("_as_key", k) if isinstance(k, ast.Constant) else k for k in node.keys]
                return node
            case ast.JoinedStr(values=parts):
                return guard("_joined", *(p.value if isinstance(p, ast.FormattedValue) else p for p in parts))
        return super().guarded(node)

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> Any:
        return self._summed_up(node, "array", super().visit_ListComp)

    visit_GeneratorExp = visit_ListComp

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
        called = " ".join(sorted({n.id for n in names} - self.rebound))
        dump, given = ast.dump(node), _later(ast.Tuple([*read], ast.Load()))
        return guard("_summary", dump, kind, called, given, _later(visit(node)))

    def visit_Module(self, node: ast.Module) -> ast.Module:
        bound = [n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
        bound += [n.arg for n in ast.walk(node) if isinstance(n, ast.arg)]
        self.outside = {name for name in bound if bound.count(name) > 1}
        return super().visit_Module(node)


@lru_cache(maxsize=1024)
def _compiled(code: str, names: frozenset[str]) -> CodeType:
    return rewritten(code, names, _Rewriter)
