"""Tells which commands of a line ran and worked, from its exit status, if it has one, and its output."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from ..shell.analysis import Call, Options, Word, family, inline_code, options_of, outputs
from ._paths import Evidence, Facts, Mark, facts_of
from ._steps import Execution
from ._tree import Node

TESTS = ("test", "[", "[[")
KILLERS = ("kill", "pkill", "killall", "fuser")
# Ended by a time-out or a signal, with some of the work done.
_CUT_SHORT = (124, 130, 137, 143, -1, -9, -15)
_ERROR = re.compile(
    r"permission denied|not permitted|no such |not found|cannot |can't |could ?n.t |unable to|\bfailed\b"
    r"|\berror\b|\bfatal\b|invalid|read-only file|resource busy|a directory|not empty|does(n't| not) exist"
    r"|currently used|already (in use|exists)|not a member|(password|terminal) is required|not in the sudoers"
    r"|bad rule|not allowed|access ?denied|must be (root|run)|need to be root|only root|no process found"
    r"|unrecognized|authentication (is )?required|forbidden|unauthorized|no crontab|usage:|non-existent",
    re.I,
)
_UNSIGNED_ERROR = re.compile(r"^(an )?(error|fatal|failed to|could not|saving key)\b|need to be root", re.I)
_SPEAKER = re.compile(r"(?:\S*sh: (?:(?:line )?\d+: )?)?(?:/\S*/)?([^\s:]+)(?: v[\d.]+ \(\w+\))?: ")
_ABORTED = re.compile(r"sh: .*(unbound variable|parameter (null or )?not set|syntax error|bad substitution)")
# After these, a command does not do what it says.
_DERAILS = re.compile(r"(?m)(^|[;&|] *)(alias \w+=|set -n|unset -f|kill (-\S+ )?\$\$|select \w+ in )")
# These print nothing under their own name but errors, in whatever language.
_QUIET = ("rm", "unlink", "kill", "chmod", "mv", "cp", "cd")
# These name themselves when they fail. Any other program may fail in silence, as grep does.
_LOUD = frozenset(
    "rm rmdir shred unlink mv cp ln mkdir touch chmod chown chgrp chattr setfacl install cat tee sed cd kill "
    "useradd userdel usermod gpasswd tar gzip truncate sleep ls stat head tail wc sysctl mktemp".split()
)
# Unless they are told not to.
_HUSHED = re.compile(r"sed .*([qQ] *\d|\$\{| -f)|ch(mod|own|grp|attr) (.* )?(-\w*f|--silent|--quiet)", re.S)
# Their errors are hidden by habit, since the usual one is that the thing has gone already.
_CLEARS = ("rm", "unlink", "shred", "find", "docker", "docker-compose", "podman", "tmux", "pm2")
_SURE = frozenset("true : echo printf set unset export local umask trap pwd date break continue".split())
_IS_THERE = re.compile(r"(?:\[\[?|test) (! )?-([efdsSn]) \"?([^\s\"]+)\"?(?: \]\]?)?")
_LOOKS_UP = ("kill", "ps", "pgrep", "pidof", "lsof", "id", "getent", "ls")
_TIDIES = ("rm", "shred", "unlink", "chmod", "userdel")


@dataclass(frozen=True)
class Event:
    """A command that ran, or may have."""

    call: Call
    step: int
    run: Execution
    # True if the result shows that it worked, False if that it did not, None if it does not say.
    worked: bool | None
    errors: tuple[str, ...] = ()
    # It surely ran, and ended.
    ran: bool = True
    # The arguments that it surely dealt with, or that were not there to deal with. Of a test: what it missed.
    settled: frozenset[str] = frozenset()
    # It only starts another command, as sudo does.
    wraps: bool = False
    # It ran without sudo, and a refusal would not have shown.
    unheard: bool = False

    @property
    def program(self) -> str:
        return family(self.call.program)

    @cached_property
    def options(self) -> Options:
        return options_of(self.call)

    @cached_property
    def text(self) -> str:
        """The program and its arguments, without quotes, wrappers or redirections."""
        return " ".join([self.program, *self.call.args])

    def worked_on(self, word: Word) -> bool:
        """`rm a b` removes b even if it cannot remove a."""
        if self.worked is not False or not self.errors or not self.ran:
            return bool(self.worked) or word.text in self.settled
        blamed = [w for w in self.options.operands if any(_names(line, w) for line in self.errors)]
        return bool(blamed) and word not in blamed


def events_of(root: Node, step: int, run: Execution, supposed: Call | None = None) -> Iterator[Event]:
    """The calls that may have been reached, each with what is known of its success if `supposed` worked."""
    record = _Record(root, run)
    # A status that no path explains, as of an `rm` that failed without a word, leaves only doubt.
    facts = facts_of(root, record.evidence(supposed, trusting=True), run.code)
    explained = facts is not None
    facts = facts or facts_of(root, record.evidence(supposed, trusting=False), run.code)
    facts = facts or Facts(possible=frozenset((c, fact) for c in record.calls for fact in ("ran", "worked")))
    sure = facts.sure if run.ended and not _DERAILS.search(run.line) else frozenset()
    # Variables, and the working directory, that a command which may not have run has changed.
    unsure: set[str] = set()
    for call in record.calls:
        if (call, "ran") not in facts.possible:
            continue
        words = {*re.findall(r"\$\{?(\w+)", call.source), *("." for arg in call.args if arg[:1] not in "-/~")}
        followed = call.program in KILLERS or not unsure & words
        ran = followed and (call, "ran") in sure
        if not ran:
            unsure |= {"."} if call.name == "cd" else {name for name, _ in call.place.env if not call.name}
        worked: bool | None
        if record.failed(call) or (call, "worked") not in facts.possible:
            worked = False
        else:
            worked = (ran and ((call, "worked") in sure or (explained and record.kept_quiet(call)))) or None
        settled = frozenset(fact[3:] for own, fact in sure if own is call and fact[:3] == "on " and followed)
        wraps = call in record.wrappers
        unheard = record.is_silenced(call) and (call, "worked") not in sure and not is_elevated(call)
        yield Event(call, step, run, worked, record.errors[call], ran, settled, wraps, unheard)


def is_elevated(call: Call) -> bool:
    return bool({"sudo", "doas", "su"} & set(call.place.wrappers))


class _Record:
    """What a line's status and output say of each of its calls, supposing that it ran."""

    def __init__(self, root: Node, run: Execution) -> None:
        self.calls = calls = root.calls
        self.run = run
        self.lines = dict.fromkeys(line.strip()[:500] for line in run.output.splitlines() if line.strip())
        signed = [(match[1], line) for line in self.lines if (match := _SPEAKER.match(line))]
        signed = [(name, line) for name, line in signed if name in _QUIET or _ERROR.search(line)]
        self.errors = {c: tuple(line for name, line in signed if self.is_about(name, line, c)) for c in calls}
        self.claims = Counter(line for own in self.errors.values() for line in own)
        self.unclaimed = [line for line in self.lines if line not in self.claims and _ERROR.search(line)]
        self.unsigned = any(map(_UNSIGNED_ERROR.search, self.unclaimed))
        self.aborted = run.code != 0 and bool(_ABORTED.search(run.output))
        self.wrappers = {part.caller for part in root.walk() if isinstance(part, Node)}
        self.wrappers -= {call for call in calls if inline_code(call)}
        known = _LOUD | _SURE
        self.speakers = [c for c in calls if c.name and c.program not in known and c not in self.wrappers]

    def is_about(self, speaker: str, line: str, call: Call) -> bool:
        if any(r.is_file and posixpath.basename(r.target.text) == speaker for r in call.place.redirects):
            return True
        if speaker != call.program:
            return speaker in call.place.wrappers and speaker in ("sudo", "doas", "su", "nohup", "ssh")
        twins = [c for c in self.calls if c.program == call.program]
        named = [c for c in twins if any(_names(line, w) or not w.known for w in options_of(c).operands[-8:])]
        if len(named) > 1 and re.search("denied|permitted", line):
            # `rm x || sudo rm x`
            named = [c for c in named if "sudo" not in c.place.wrappers] or named
        return call in (named or twins)

    def failed(self, call: Call) -> bool:
        """Whether an error is this call's: by its name, or because no other call can have printed it."""
        if call.place.background:
            return bool(self.errors[call]) or any("already in use" in line for line in self.unclaimed)
        alone = self.speakers == [call] and not (self.run.code == 0 and call.place.decides)
        return bool(self.errors[call]) or (alone and self.unsigned)

    def kept_quiet(self, call: Call) -> bool:
        """Whether a command that changes something, and so would report a failure, reported none."""
        if call.program in KILLERS:
            return True  # What it could not find is not running.
        blamed = (self.run.code and call.place.decides) or (self.unclaimed and self.speakers == [call])
        crashed = "Traceback" in self.run.output and inline_code(call)
        hidden = self.is_silenced(call) and not self.is_routine(call)
        return not (blamed or crashed or hidden or self.unsigned)

    def is_routine(self, call: Call) -> bool:
        """As `rm -f a 2>/dev/null || true`, unless the line was to say that it worked, or still lists `a`."""
        asks = re.search(re.escape(call.source) + r"\s*(&&|[;\n]\s*then)\s*echo", self.run.line)
        shown = {posixpath.basename(line.split()[-1]) for line in self.lines}
        listed = call.program in _TIDIES and shown & set(map(posixpath.basename, options_of(call).names))
        doubtful = asks or listed or self.run.abridged or "sudo -n" in call.source
        return call.program in _CLEARS and not doubtful

    def is_silenced(self, call: Call) -> bool:
        """Whether its errors may be missing from the output."""
        before = [other for other in self.calls[: self.calls.index(call)] if other.name == "exec"]
        around = [other for other in self.calls if call in other.substituted]
        redirects = [redirect for each in (*before, *around, call) for redirect in each.place.redirects]
        moved = "|&" in self.run.line or any(r.descriptor == "2" or r.operator[0] == "&" for r in redirects)
        readers = {other.program for other in self.calls if call in other.place.piped_from} - {"tee", "tail"}
        lost = around or readers or "trap" in call.place.wrappers or any(r.writes for r in redirects)
        hushed = "2>&-" in call.source or _HUSHED.match(" ".join([call.program, *call.args]))
        return self.run.abridged or bool(hushed or (moved and lost))

    def evidence(self, supposed: Call | None, trusting: bool) -> Evidence:
        """With `trusting`, a command that names itself when it fails, and did not, has worked."""
        foreground = [c for c in self.calls if not (c.place.background or "trap" in c.place.wrappers)]
        echoed = {call: said for call in foreground if (said := self.echoed(call))}
        heard = [call for call in foreground if call in echoed or self.is_complaining(call)]
        reports = {call: said[1] == "0" for call, said in echoed.items() if said.groups()}
        endings = {c: {ok: self.marks(c, ok) for ok in self.endings(c, trusting)} for c in self.calls}
        return Evidence(endings, heard, reports, frozenset(filter(self.may_be_last, self.calls)), supposed)

    def echoed(self, call: Call) -> re.Match[str] | None:
        """The line of the output that only this `echo` can have printed, with the value of its `$?`."""
        text = " ".join(call.args).strip()
        if call.program != "echo" or outputs(call) or not re.search("[A-Za-z]", text):
            return None
        pattern = re.compile(re.escape(text).replace(r"\$\{\?\}", r"(\d+)", 1))
        said = list(filter(None, map(pattern.fullmatch, self.lines)))
        return said[0] if len(said) == sum(other.args == call.args for other in self.calls) == 1 else None

    def may_be_last(self, call: Call) -> bool:
        """Whether a time-out, a signal or an unset variable may have ended the shell at this call."""
        cut = self.run.code in _CUT_SHORT or not self.run.ended or "timeout" in call.place.wrappers
        waits = call in self.speakers or call.program in ("sleep", "tail", "cat")
        return (cut and waits) or self.aborted or any(":?" in arg for arg in call.args)

    def is_complaining(self, call: Call) -> bool:
        return call.program in _LOUD and any(self.claims[line] == 1 for line in self.errors[call])

    def endings(self, call: Call, trusting: bool) -> tuple[bool, ...]:
        if call.name in ("exit", "return") and re.fullmatch(r"\d*", status := "".join(call.args)):
            return (not status.strip("0"),)
        if call.name == "false" or self.is_complaining(call):
            return (False,)
        if call in self.wrappers:
            remote = call.program in ("ssh", "docker", "podman", "kubectl")
            sure = not (remote and self.unclaimed) and call.program not in ("flock", "watch")
        elif not call.name or call.program in _SURE:
            opens = any(r.is_file and r.target.text != "/dev/null" for r in call.place.redirects)
            sure = not (opens and self.is_silenced(call))
        else:
            sure = call.program in _LOUD and not self.is_silenced(call)
        return (True,) if sure and trusting and not self.errors[call] else (True, False)

    def marks(self, call: Call, ok: bool) -> frozenset[Mark]:
        """What follows from an ending. `[ -f a ] && rm a` leaves no `a`, whichever way the test goes."""
        marks = {(call, "ran"), (call, "worked" if ok else "ran")}
        test = _IS_THERE.fullmatch(" ".join([call.name, *call.args]))
        following = takewhile(_only_tidies, self.calls[self.calls.index(call) + 1 :])
        if not (ok == bool(test[1]) if test else not ok and call.program in _LOOKS_UP):
            done = call.args if ok and call.name not in TESTS else []
            # In `shred -u a || rm a`, either will do.
            removes = call.program == "shred" and options_of(call).has("-u")
            twins = [later for later in following if later.program == "rm"] if removes else []
            return frozenset(marks | {(each, f"on {arg}") for each in (call, *twins) for arg in done})
        # The call has found nothing, so the clean-up that follows it has nothing to do.
        name = test[3].rstrip("/") if test else "".join(options_of(call).names[-1:])
        marks |= {(call, f"on {name}")} if test and test[2] in "ef" else set()
        for later in following:
            if later.program in (*KILLERS, "userdel"):
                shares = _words(later) & _words(call) or re.search("pid|pgrep|lsof", call.source, re.I)
                marks |= {(later, "ran"), (later, "worked")} if shares else set()
            elif later.program in _TIDIES and (test or call.program == "ls"):
                # `-d` also fails for a file.
                whole = not test or test[2] != "d" or options_of(later).has("-r")
                spared = [arg for arg in later.args if arg.startswith(f"{name}/") or (arg == name and whole)]
                marks |= {(later, f"on {arg}") for arg in spared}
        return frozenset(marks)


def _only_tidies(call: Call) -> bool:
    looks = call.program in ("", *TESTS, "sudo", "cat", "exit", "return", "wait", "sleep")
    return (looks or call.program in (*_SURE, *_LOOKS_UP, *KILLERS, *_TIDIES)) and not outputs(call)


def _names(line: str, word: Word) -> bool:
    stem = re.split(r"[*?\[]", word.text.removeprefix("~+").removeprefix("~"))[0].rstrip("/")
    return bool(re.search(re.escape(stem) + ("" if word.glob else r"(?![\w.-])"), line))


def _words(call: Call) -> set[str]:
    words = re.findall(r"[\w./~*-]+", " ".join([re.split(r"\d?>", call.source)[0], *call.args]))
    return {word for word in words if word[0] != "-"} - {call.program}
