"""Follows every path that Bash may have taken through a line, and keeps those that fit what it printed.

What holds on all of them is sure. Paths that reach the same point in the same way are merged, so their number
stays small. A loop, a substitution or a wrapper that is not known to run its commands also has
a path that skips them.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, cast

from ..shell.analysis import (
    SHELLS,
    Call,
    Chain,
    Inner,
    Pipeline,
    Statement,
    Word,
    inline_code,
    options_of,
    script_run_by,
)
from ._tree import Node

# A fact about a call, such as (call, "ran").
Mark = tuple[Call, str]
_SINGLE = ("simple", "subshell")
_JUMPS = ("exit", "return", "break", "continue")
_RUNS_ITS_COMMAND = SHELLS | frozenset(
    "eval source . command builtin exec env time timeout nice ionice stdbuf nohup busybox sudo doas su "
    "runuser gosu chroot sshpass ssh docker docker-compose podman kubectl npx uv poetry".split()
)


class Point(NamedTuple):
    ok: bool = True
    # "exit", "return", "break" or "continue" on the way out of something; "killed" if the shell was.
    leaving: str = ""
    errexit: bool = False
    # The words of the `trap` that is set for the exit, by identity.
    trap: int = 0
    # The bodies of the functions that the line has defined, by identity.
    functions: frozenset[int] = frozenset()
    # How many of the calls that show in the output lie behind.
    heard: int = 0
    # Whether the call that is supposed to have worked lies behind.
    passed: bool = False


class Facts(NamedTuple):
    sure: frozenset[Mark] = frozenset()
    possible: frozenset[Mark] = frozenset()


Paths = dict[Point, Facts]


@dataclass
class Evidence:
    # For each call, the ways in which it may have ended (True for success), and what each would show.
    endings: Mapping[Call, Mapping[bool, frozenset[Mark]]]
    # The calls that show in the output, in order.
    heard: Sequence[Call]
    # For an `echo $?`, whether it told of a success.
    reports: Mapping[Call, bool]
    # The calls during which their shell may have been ended.
    fatal: frozenset[Call]
    # Only the paths on which this call worked are of interest.
    supposed: Call | None


def facts_of(root: Node, evidence: Evidence, code: int | None) -> Facts | None:
    """What the paths that end with this status show, or None if there is no such path."""
    shell = _Shell(root, evidence)
    start = Point(passed=evidence.supposed is None)
    ends = shell.apart({start: Facts()}, partial(shell.script, root.nodes[0], tested=False))
    fitting = [end for end in ends if end.passed and end.heard == len(evidence.heard)]
    return _join((start, ends[end]) for end in fitting if code is None or end.ok == (code == 0)).get(start)


def _join(paths: Iterable[tuple[Point, Facts]]) -> Paths:
    joined: Paths = {}
    for point, facts in paths:
        other = joined.get(point)
        joined[point] = Facts(facts.sure & other.sure, facts.possible | other.possible) if other else facts
    return joined


def _either(*all_paths: Paths) -> Paths:
    return _join(path for paths in all_paths for path in paths.items())


def _changed(paths: Paths, **fields: object) -> Paths:
    return _join((Point(**{**point._asdict(), **fields}), facts) for point, facts in paths.items())


def _split(paths: Paths, test: Callable[[Point], object]) -> tuple[Paths, Paths]:
    chosen = {point: facts for point, facts in paths.items() if test(point)}
    return chosen, {point: facts for point, facts in paths.items() if point not in chosen}


def _ended(paths: Paths, *ways: str) -> Paths:
    """The paths that were leaving in one of these ways go on from here."""
    arrived, others = _split(paths, lambda point: point.leaving in ways)
    return _either(_changed(arrived, leaving=""), others)


def _with_status(paths: Paths, *statuses: bool) -> Paths:
    going, gone = _split(paths, lambda point: not point.leaving)
    return _either(gone, *(_changed(going, ok=ok) for ok in statuses))


def _errexit(text: str, before: bool) -> bool:
    switches = re.findall(r"(?:^| )([-+])(?:[a-z]*e|[a-z]*o errexit)", text)
    return switches[-1] == "-" if switches else before


class _Shell:
    """Each method takes the paths that lead to a node, and gives those that leave it.

    `tested` says that the status is being asked for, as by `if` or `&&`, so that `set -e` does not apply.
    """

    def __init__(self, root: Node, evidence: Evidence) -> None:
        self.evidence = evidence
        self.traps = {id(node.caller.words): node for node in root.nodes if node.caller}
        statements = [
            n.syntax for n in root.walk() if isinstance(n, Node) and isinstance(n.syntax, Statement)
        ]
        self.functions = {id(each.bodies[0]) for each in statements if each.kind == "function"}
        self.pipefail = any("pipefail" in call.args for call in evidence.endings)

    def script(self, node: Node, paths: Paths, tested: bool) -> Paths:
        pipelines = iter(node.nodes)
        for chain in cast(list[Chain], node.syntax):
            ends = self.chain([next(pipelines) for _ in chain.pipelines], paths, tested)
            # A background job may have done any part of its work when the line ends.
            paths = _with_status(_perhaps(paths, ends), True) if chain.background else ends
        return paths

    def chain(self, nodes: list[Node], paths: Paths, tested: bool) -> Paths:
        for node in nodes:
            skips = {"&&": False, "||": True}.get(cast(Pipeline, node.syntax).operator)
            skipping = {point: facts for point, facts in paths.items() if point.leaving or point.ok == skips}
            going = {point: facts for point, facts in paths.items() if point not in skipping}
            paths = _either(self.pipeline(node, going, tested or node is not nodes[-1]), skipping)
        return paths

    def pipeline(self, node: Node, paths: Paths, tested: bool) -> Paths:
        negated, stages = cast(Pipeline, node.syntax).negated, node.nodes
        if len(stages) == 1:
            paths = self.statement(stages[0], paths, tested or negated)
        else:
            for stage in stages:
                paths = self.apart(paths, partial(self.statement, stage, tested=tested))
            paths = _either(paths, _with_status(paths, False)) if self.pipefail else paths
        if negated:
            return _join((p if p.leaving else p._replace(ok=not p.ok), facts) for p, facts in paths.items())
        # A group, a branch or a loop has answered for its own commands.
        if tested or (len(stages) == 1 and cast(Statement, stages[0].syntax).kind not in _SINGLE):
            return paths
        stopped, others = _split(paths, lambda point: point.errexit and not point.ok and not point.leaving)
        return _either(_changed(stopped, leaving="exit"), others)

    def apart(self, paths: Paths, run: Callable[[Paths], Paths], errexit: bool | None = None) -> Paths:
        """Run something in a shell of its own, and then that shell's exit trap."""
        paths, gone = _split(paths, lambda point: not point.leaving)
        results = [gone]
        for start, known in paths.items():
            inside = start._replace(trap=0, errexit=start.errexit if errexit is None else errexit)
            for end, facts in run({inside: known}).items():
                after = {end: facts}
                if end.trap in self.traps and end.leaving != "killed":
                    handler = self.traps[end.trap].nodes[0]
                    after = self.script(handler, _changed(after, leaving=""), False)
                    after = _with_status(_ended(after, "killed"), end.ok)
                # What killed it may have spared the shell around it.
                after = _ended(_either(after, _ended(after, "killed")), *_JUMPS)
                results += [
                    _changed(after, errexit=start.errexit, trap=start.trap, functions=start.functions)
                ]
        return _either(*results)

    def statement(self, node: Node, paths: Paths, tested: bool) -> Paths:
        syntax = cast(Statement, node.syntax)
        if not paths or syntax.kind == "simple":
            return self.command(node, paths, tested)
        bodies = [part for part in node.nodes if any(part.syntax is body for body in syntax.bodies)]
        bodies = node.nodes[-1:] if syntax.bodies and syntax.kind in ("group", "subshell") else bodies
        paths = self.command(Node(syntax, node.parts[: len(node.parts) - len(bodies)]), paths, tested)
        if syntax.kind == "function":
            defined = {id(syntax.bodies[0])}
            return _join((p._replace(ok=True, functions=p.functions | defined), f) for p, f in paths.items())
        if not bodies:  # Arithmetic.
            return _with_status(paths, True, False)
        if syntax.kind == "group":
            return self.script(bodies[0], paths, tested)
        if syntax.kind == "subshell":
            return self.apart(paths, lambda own: self.script(bodies[0], own, tested))
        if syntax.source.startswith("if"):
            return self.branch(bodies, paths, tested)
        if syntax.source.startswith(("while", "until")):
            return self.loop(bodies, paths, tested, syntax)
        # The rounds of a `for`, or the arms of a `case`. Variables and globs may yield nothing.
        texts = ("".join(part.text for part in word if part.kind == "text") for word in syntax.words)
        written = syntax.kind == "for" and any(re.fullmatch(r"[^*?[]+", text) for text in texts)
        for body in bodies:
            skipped = {} if written else _with_status(_idle(paths, body, syntax), True)
            after = self.script(body, paths, tested)
            paths = _either(after if syntax.kind == "branch" else _ended(after, "continue"), skipped)
        return paths if syntax.kind == "branch" else _ended(paths, "break")

    def branch(self, bodies: list[Node], paths: Paths, tested: bool) -> Paths:
        if len(bodies) < 2:
            return self.script(bodies[0], paths, tested) if bodies else _with_status(paths, True)
        yes, no = _split(self.script(bodies[0], paths, True), lambda point: point.ok)
        return _either(self.script(bodies[1], yes, tested), self.branch(bodies[2:], no, tested))

    def loop(self, bodies: list[Node], paths: Paths, tested: bool, syntax: Statement) -> Paths:
        goes_on = syntax.source.startswith("while")
        ends: Paths = {}
        seen: Paths = {}
        while (paths := _either(seen, paths)) != seen:
            seen = paths
            answered = self.script(bodies[0], paths, True)
            going, over = _split(answered, lambda point: point.ok == goes_on and not point.leaving)
            after = _ended(self.script(bodies[-1], going, tested), "continue")
            paths, left = _split(after, lambda point: not point.leaving)
            ends = _either(ends, left, _with_status(_idle(over, bodies[-1], syntax), True, False))
        return _ended(ends, "break")

    def command(self, node: Node, paths: Paths, tested: bool) -> Paths:
        """Substitutions, then the call, then the function or the commands that it runs."""
        called: Call | None = None
        for part in node.parts if paths else ():
            paths, gone = _split(paths, lambda point: not point.leaving)
            if isinstance(part, Call):
                called, paths = part, self.call(part, paths, substitutes=part is not node.parts[0])
            elif called is None:
                skipped = {} if _is_substituted(part, node) else _with_status(paths, True)
                paths = _either(self.apart(paths, partial(self.script, part, tested=tested), False), skipped)
            elif inline_code(called):
                paths = _perhaps(paths, self.inner(part, called, paths, tested))
            elif isinstance(part.syntax, Inner):
                going, refused = _split(paths, lambda point: point.ok)
                paths = _either(self.inner(part, called, going, tested), refused)
            else:
                paths = self.function(part, paths, tested)
            paths = _either(paths, gone)
        return paths

    def function(self, body: Node, paths: Paths, tested: bool) -> Paths:
        key = id(body.syntax)
        defined, unknown = _split(paths, lambda point: key in point.functions or key not in self.functions)
        ends = _ended(self.script(body, defined, tested), "return")
        return _either(ends, _with_status(unknown, True, False))

    def inner(self, node: Node, wrapper: Call, paths: Paths, tested: bool) -> Paths:
        inner = cast(Inner, node.syntax)
        skipped = {} if _runs_its_command(wrapper) else _idle(paths, node, wrapper)
        if inner.script is None:
            paths = self.command(node, paths, tested)
        elif wrapper.name in ("eval", "source", "."):
            paths = _ended(self.script(node.nodes[0], paths, tested), "return")
        else:
            options = [arg for arg in wrapper.args[:4] if wrapper.program in SHELLS and arg != inner.script]
            errexit = _errexit(" ".join(options + re.findall("^#!.*", inner.script)), False)
            paths = self.apart(paths, lambda own: self.script(node.nodes[0], own, False), errexit)
        if wrapper.name == "exec":
            return _changed(paths, leaving="exit", trap=0)
        # These do not end as their command does.
        apart = wrapper.program in ("find", "timeout", "watch") or inner.background
        paths = _with_status(_ended(paths, "killed"), True, False) if apart else paths
        return _either(paths, _with_status(skipped, True, False))

    def call(self, call: Call, paths: Paths, substitutes: bool) -> Paths:
        evidence, results = self.evidence, []
        order = evidence.heard.index(call) if call in evidence.heard else None
        for point, facts in paths.items():
            passed = point.passed or call is evidence.supposed
            if call in evidence.fatal:
                # A pattern that pkill seeks in whole command lines also fits the shell that holds it.
                marks = frozenset({(call, "ran"), (call, "worked")})
                sure = facts.sure | marks if call.program == "pkill" else facts.sure
                results += [
                    (
                        point._replace(ok=False, leaving="killed", passed=passed),
                        Facts(sure, facts.possible | marks),
                    )
                ]
            if order is not None:
                if point.heard < order or evidence.reports.get(call, point.ok) != point.ok:
                    continue
                point = point._replace(heard=max(point.heard, order + 1))
            leaves = call.name in _JUMPS
            # A bare `exit` ends as the command before it did, and `a=$(b)` as b does.
            inherits = call.name in ("exit", "return") and not call.args
            inherits = inherits or (substitutes and not call.name and bool(call.place.env))
            if call.name == "set":
                point = point._replace(errexit=_errexit(" ".join(call.args), point.errexit))
            elif call.name == "trap" and {"EXIT", "0"} & set(call.args[1:]):
                point = point._replace(trap=id(call.words))
            for ok, marks in evidence.endings[call].items():
                after = point._replace(ok=ok and (point.ok or not inherits), leaving=call.name * leaves)
                after = after._replace(passed=passed) if ok else after
                results.append((after, Facts(facts.sure | marks, facts.possible | marks)))
        return _join(results)


def _perhaps(paths: Paths, ends: Paths) -> Paths:
    """What lies between these paths and their ends may or may not have happened."""
    possible = frozenset(mark for facts in ends.values() for mark in facts.possible)
    going, gone = _split(paths, lambda point: not point.leaving)
    going = _changed(going, passed=True) if any(end.passed and end not in gone for end in ends) else going
    return gone | {
        point: facts._replace(possible=facts.possible | possible) for point, facts in going.items()
    }


def _is_substituted(script: Node, statement: Node) -> bool:
    """Only a plain `$(...)` is sure to run: not one inside `${A:+...}`, `[[ ]]` or a pattern of `case`."""
    return script.plain and cast(Statement, statement.syntax).kind in ("simple", "for")


def _runs_its_command(wrapper: Call) -> bool:
    only_parses = wrapper.program in SHELLS and any(re.fullmatch(r"-[a-z]*n[a-z]*", a) for a in wrapper.args)
    return not only_parses and (wrapper.program in _RUNS_ITS_COMMAND or bool(script_run_by(wrapper)))


def _idle(paths: Paths, body: Node, loop: Statement | Call) -> Paths:
    """In `for p in $(pgrep x); do kill $p; done`, no round means that there was nothing to kill.

    The same holds of the files that a glob or a search lists, and of no other that the body names.
    """
    marks: set[Mark] = set()
    lists = isinstance(loop, Call) and loop.program in ("xargs", "find")
    for call in body.calls if lists or re.match(r"for |while (IFS=\S* )?read ", loop.source) else ():
        operands = options_of(call).operands
        listed = [word for word in operands if _is_listed(word, call, loop)]
        marks |= {(call, f"on {word.text}") for word in listed}
        stops = call.program in ("kill", "docker") and not all(word.known for word in call.words)
        if stops or (listed and listed == operands):
            marks |= {(call, "ran"), (call, "worked")}
    return {point: facts._replace(sure=facts.sure | marks) for point, facts in paths.items()}


def _is_listed(word: Word, call: Call, loop: Statement | Call) -> bool:
    if isinstance(loop, Call):
        return word.glob and word.text not in call.source and word.text not in loop.args
    globs = [part.text for item in loop.words for part in item if re.search(r"[*?[]", part.text)]
    return word.text not in call.source and any(glob in word.text for glob in globs)
