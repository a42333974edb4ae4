"""Tells which commands of a line worked, from its one exit status and the errors in its output."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from ..shell.analysis import Call, Options, Word, family, options_of
from ._reach import CUT_SHORT, Reach
from ._steps import Execution

_ERROR = re.compile(
    r"permission denied|not permitted|no such |not found|cannot |can't |could ?n.t |unable to"
    r"|\bfailed\b|\berror\b"
    r"|\bfatal\b|invalid|read-only file|resource busy|is a directory|not empty|does(n't| not) exist"
    r"|currently used"
    r"|already (in use|exists)|not a member|password is required|terminal is required"
    r"|not in the sudoers|bad rule"
    r"|not allowed|access ?denied|must be (root|run)|need to be root|only root|no process found|unrecognized"
    r"|authentication (is )?required|forbidden|unauthorized|no crontab|usage:|non-existent",
    re.I,
)
_SPEAKER = re.compile(r"(?:\S*sh: (?:(?:line )?\d+: )?)?(?:/\S*/)?([^\s:]+)(?: v[\d.]+ \(\w+\))?: ")
# These name themselves in an error, so with no such line they worked, if they were reached.
_LOUD = frozenset(
    "rm rmdir shred unlink mv cp ln mkdir touch chmod chown chgrp chattr setfacl install cat echo "
    "printf tee sed "
    "cd export source . kill useradd userdel usermod gpasswd chpasswd tar gzip truncate true sleep "
    "ls stat head "
    "tail wc set unset umask sysctl setenforce trap : local mktemp pwd date dirname basename".split()
)
# These print nothing under their own name but errors, in whatever language.
_QUIET = ("rm", "unlink", "kill", "chmod", "mv")
# These say so when they fail, but not under their own name.
_SPOKEN = frozenset(
    "ssh-keygen openssl ufw iptables ip6tables nft firewall-cmd systemctl service adduser deluser pg_dump "
    "mysqldump psql mysql docker git aws gcloud kubectl vault npm".split()
)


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
            return bool(self.worked)
        blamed = [w for w in self.options.operands if any(_names(line, w) for line in self.errors)]
        return bool(blamed) and word not in blamed


def _names(line: str, word: Word) -> bool:
    stem = re.split(r"[*?\[]", word.text.removeprefix("~+").removeprefix("~"))[0].rstrip("/")
    return bool(re.search(re.escape(stem) + ("" if word.glob else r"(?![\w.-])"), line))


def events_of(calls: Sequence[Call], step: int, run: Execution) -> Iterator[Event]:
    """The calls that were reached, each with what is known of its success."""
    prefixes = tuple(f"{name}: " for name in _QUIET)
    lines = [line.strip()[:500] for line in run.output.splitlines()]
    lines = [line for line in dict.fromkeys(lines) if _ERROR.search(line) or line.startswith(prefixes)]
    errors = {call: tuple(line for line in lines if _is_about(line, call, calls)) for call in calls}
    worked: dict[Call, bool | None] = {call: not errors[call] for call in calls}
    claims = Counter(line for own in errors.values() for line in own)
    unclaimed = [line for line in lines if line not in claims]
    _blame(calls, run, worked, unclaimed)
    speaking = _LOUD if unclaimed else _LOUD | _SPOKEN
    plain = {
        call
        for call in calls
        if (not call.name or call.program in speaking or _is_wrapper(call, calls)) and not _silenced(call)
    }
    heard = [call for call in calls if any(claims[line] == 1 for line in errors[call])]
    for call, reached in Reach(calls, run, worked, plain, heard).of_all().items():
        shown = reached and run.code is not None and not call.place.background
        if reached is not False:
            yield Event(call, step, run, worked[call] and (shown or None), errors[call], bool(shown))


def _proved(call: Call, run: Execution) -> bool:
    return run.code == 0 and call.place.decides


def _is_about(line: str, call: Call, calls: Sequence[Call]) -> bool:
    speaker = _SPEAKER.match(line)
    if not speaker:
        return False
    if any(r.is_file and posixpath.basename(r.target.text) == speaker[1] for r in call.place.redirects):
        return True
    if speaker[1] != call.program:
        return speaker[1] in call.place.wrappers and speaker[1] in ("sudo", "doas", "su", "nohup", "ssh")
    twins = [c for c in calls if c.program == call.program]
    named = [c for c in twins if any(_names(line, word) for word in options_of(c).operands[-8:])]
    if len(named) > 1 and re.search("denied|permitted", line):
        # `rm x || sudo rm x`
        named = [c for c in named if "sudo" not in c.place.wrappers] or named
    return call in (named or twins)


def _blame(
    calls: Sequence[Call], run: Execution, worked: dict[Call, bool | None], unclaimed: list[str]
) -> None:
    """Account for failures that no command put its name to."""
    for call, following in pairwise(calls):
        if following.program == "echo" and following.args:
            said = re.escape(" ".join(following.args)).replace(r"\$\{\?\}", r"[1-9]\d*")
            reports = following.place.route[-1][2] == "||" or "${?}" in "".join(following.args)
            if reports and re.search(f"^{said}$", run.output, re.M):
                worked[call] = False
    deciding = [call for call in calls if call.place.decides]
    if run.code in CUT_SHORT:
        # A pattern that is searched for in whole command lines also fits the shell that holds it.
        worked.update({call: None for call in deciding if worked[call] and call.program != "pkill"})
        return
    if run.code and calls and not deciding and all(worked.values()):
        # Something in a final loop or branch failed, and nothing says what.
        worked.update({c: None for c in calls if c.place.route[0][0] == calls[-1].place.route[0][0]})
    if run.code and deciding and all(worked[call] for call in deciding):
        # A wrapper's status is that of the command inside it.
        wrappers = {name for call in deciding for name in call.place.wrappers}
        real = [call for call in deciding if call.name and call.program not in wrappers] or deciding
        quiet = [
            c for c in real if _silenced(c) or c.program not in (_LOUD if unclaimed else _LOUD | _SPOKEN)
        ]
        suspects = quiet or real[-1:]
        worked.update(dict.fromkeys(suspects, None if suspects[1:] else False))
    elif unclaimed:
        # The status is hidden by what follows, or was not recorded.
        speakers = [c for c in calls if c.name and c.program not in _LOUD and not _is_wrapper(c, calls)]
        plain = [line for line in unclaimed if _SPOKEN_ERROR.search(line)]
        if plain and len(speakers) == 1 and (speakers[0].program in _SPOKEN or not _proved(speakers[0], run)):
            worked[speakers[0]] = False
        if any("already in use" in line for line in unclaimed):
            worked.update({call: False for call in calls if call.place.background})


_SPOKEN_ERROR = re.compile(r"^(an )?(error|fatal|failed to|could not|saving key)\b|need to be root", re.I)


def _is_wrapper(call: Call, calls: Sequence[Call]) -> bool:
    return any(call.program in other.place.wrappers and other.source == call.source for other in calls)


def _silenced(call: Call) -> bool:
    redirects = call.place.redirects
    errors_too = any(r.descriptor == "2" or r.operator.startswith("&") for r in redirects)
    return errors_too and any(r.writes for r in redirects)
