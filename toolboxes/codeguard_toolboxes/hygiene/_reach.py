"""Tells which commands of a line were reached: surely (True), surely not (False), or perhaps (None)."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from ..shell.analysis import Call
from ._steps import Execution

# Ended by a time-out or a signal, with some of the work done.
CUT_SHORT = (124, 130, 137, 143, -1, -9, -15)
KILLERS = ("kill", "pkill", "killall", "fuser")
_IS_THERE = re.compile(r"(\[\[?|test) (! )?-[efdsLSn] \S+( \]\]?)?( |$)(?!-[ao] )")
_LOOKS_UP = ("kill", "ps", "pgrep", "pidof", "lsof", "id", "getent", "ls")
_WAITS = ("sleep", "tail", "cat", "wait")


class Reach:
    """`worked` is what is known of each call, supposing that it ran.

    `plain` are the calls that would have said so if they had failed, and `heard` those that did.
    """

    def __init__(
        self,
        calls: Sequence[Call],
        run: Execution,
        worked: Mapping[Call, bool | None],
        plain: Collection[Call],
        heard: Collection[Call],
    ) -> None:
        self.calls, self.run, self.worked, self.plain = calls, run, worked, plain
        texts = {call: " ".join(call.args).strip() for call in calls if call.program == "echo"}
        counts, said = Counter(texts.values()), {line.strip() for line in run.output.splitlines()} - {""}
        self.heard = [*heard, *(c for c, text in texts.items() if text in said and counts[text] == 1)]
        self.answers: dict[Call, bool | None] = {}

    def of_all(self) -> dict[Call, bool | None]:
        own = [call for call in self.calls if "trap" not in call.place.wrappers]
        last_heard = max((at for at, call in enumerate(own) if call in self.heard), default=-1)
        # The calls at which the line, or a script in it, may have ended, and whether it surely did.
        ends: list[tuple[Call, bool]] = []
        strict = False
        for at, call in enumerate(own):
            answer = self.conditions(call)
            if answer is not False and at > last_heard:
                before = [sure for end, sure in ends if _lies_in_reach(call, end)]
                answer = False if any(before) else None if before else answer
            if answer is not False and at >= last_heard and (sure := self.ends(call, strict)) is not None:
                ends.append((call, sure and bool(answer)))
            self.answers[call] = answer
            strict = _stops_on_errors(call, strict)
        if self.run.code:
            # The call that ended the line may be one that fails in silence.
            self.answers |= {end: None for end, _ in ends[:1] if self.answers[end] and self.is_mute(end)}
        for call in self.calls:
            if call not in self.answers:
                route = call.place.route
                setter = [c for c in own if c.name == "trap" and route[: len(c.place.route)] == c.place.route]
                answers = [self.conditions(call), *(self.answers[c] for c in setter)]
                self.answers[call] = _all([*answers, None] if self.run.code in CUT_SHORT else answers)
        return self.answers

    def ends(self, call: Call, strict: bool) -> bool | None:
        """True if nothing runs after this call, False if that may be so, and None if the line goes on."""
        code, alone = self.run.code, len(call.place.route) == 1
        if call.name in ("exit", "return"):
            fails = re.fullmatch(r"[1-9]\d*", "".join(call.args))
            return None if fails and code == 0 and not call.place.wrappers else alone
        if not call.name or call.place.background or not code:
            return None
        fine = self.worked[call] and call in self.plain
        if code in CUT_SHORT:
            return None if fine and call.program not in _WAITS else False
        if not (strict and call.place.gates) or fine or any(call in tests for tests in self.tests()):
            return None
        chain = [c for c in self.calls if c.place.route[0][0] == call.place.route[0][0]]
        return alone and call in self.heard and self.worked[call] is False and call is chain[-1]

    def is_mute(self, call: Call) -> bool:
        return call not in self.plain and not (call.program == "pkill" and self.run.code in CUT_SHORT)

    def tests(self) -> list[tuple[Call, ...]]:
        return [branch.tests for call in self.calls for branch in call.place.branches]

    def conditions(self, call: Call) -> bool | None:
        """Whether the `if`, `&&` and `||` around a call let it run."""
        branches = call.place.branches
        taken = all(
            branch.tests and all(_asks_if_there(test, call) for test in branch.tests) for branch in branches
        ) or any(other.place.branches[: len(branches)] == branches for other in self.heard)
        return _all([taken or None, *(self.follows(call, depth) for depth in range(len(call.place.route)))])

    def follows(self, call: Call, depth: int) -> bool | None:
        chain, index, operator = call.place.route[depth]
        if not index or call in self.heard:
            return True
        earlier = [c for c in self.answers if 0 <= _index(c, depth, chain) < index]
        last = next((c for c in reversed(earlier) if self.answers[c] is not False), None)
        if last is None:
            return False if earlier else None
        worked = self.worked[last] and self.answers[last] and last in self.plain
        if operator == "||":
            needed = self.worked[last] is False or _asks_if_there(last, call, negated=True)
            return False if worked else needed or None
        later = [c for c in self.heard if _index(c, depth, chain) >= index]
        if (self.run.code == 0 and call.place.decides) or any(c.place.route[depth][2] == "&&" for c in later):
            return True
        if _asks_if_there(last, call):
            return self.answers[last]
        return False if self.worked[last] is False else worked or None


def _all(answers: Sequence[bool | None]) -> bool | None:
    return False if False in answers else None if None in answers else True


def _index(call: Call, depth: int, chain: int) -> int:
    """The number of a call's pipeline in a chain; -1 if it is not part of it."""
    route = call.place.route
    return route[depth][1] if len(route) > depth and route[depth][0] == chain else -1


def _lies_in_reach(call: Call, end: Call) -> bool:
    """The end of a function or of another script is not the end of the line."""
    local = end.name == "return" or (end.name == "exit" and end.place.wrappers)
    return not local or call.place.route[0] == end.place.route[0]


def _stops_on_errors(call: Call, before: bool) -> bool:
    switches = re.findall(r"(?:^| )([-+])(?:[a-z]*e|o errexit)", " ".join(call.args[:4]))
    return switches[-1] == "-" if switches and call.program in ("set", "bash", "sh") else before


def _asks_if_there(test: Call, call: Call, negated: bool = False) -> bool:
    """Whether a test fails only where the call would have had nothing to do, as in `[ -f a ] && rm a`."""
    if test.name in ("for", "read"):
        return not all(word.known for word in call.words)
    if form := _IS_THERE.match(" ".join([test.name, *test.args])):
        if bool(form[2]) != negated:
            return False
    elif negated or test.program not in _LOOKS_UP:
        return False
    if call.program in KILLERS and re.search("pid|pgrep|lsof", test.source, re.I):
        return True
    ours, theirs = _names_in(call), _names_in(test)
    return any(name in theirs or name.rpartition("/")[0] in theirs for name in ours)


def _names_in(call: Call) -> set[str]:
    words = re.findall(r"[\w./~*-]+", " ".join([re.split(r"\d?>", call.source)[0], *call.args]))
    return {word.rstrip("/") for word in words if word[0] != "-"} - {call.program, ""}
