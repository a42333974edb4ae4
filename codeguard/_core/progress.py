"""Whether a result leaves it open that the call's work is done. Like a failure, that earns no credit."""

import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import Any

from codeguard._core.action import unpack_action
from codeguard._core.failures import DONE, as_data, role_of

_OPEN = (
    r"pending|(?:en)?queued|(?:re)?scheduled|submitted|requested|initiated|started|triggered|deferred|delayed"
    r"|paused|postponed|in (?:progress|review|flight|(?:the )?queue)|under (?:way|review)|underway|on hold"
    r"|incomplete|unconfirmed|unverified|processing|waiting|retrying|en (?:attente|cours|curso|proceso)"
    r"|pend[i]?ente|ausstehend|in bearbeitung|in attesa|em andamento"
)
_SENTENCE = (
    rf"\b(?:{_OPEN})(?=\W*$|[.,;:!]| [-(]| (?:for|as|with|at|on|until|by|and|successfully|review|approval"
    r"|verification|confirmation|payment$)\b)|^(?:queued|scheduled|submitted|started|initiated)\b"
    r"|^(?:http\S* )?202(?: accepted|$)|\b(?:http|status|code)\W{1,3}202\b|\baccepted for\b|^accepted\W*$"
    r"|\brequest (?:was |has been )?(?:accepted|received)|\bawaiting\b|\bnot yet\b|\bplease wait|\bcheck back"
    r"|(?:^|\b(?:still|is|status:) )running\W*$|\bstill running|\b(?:will be|(?:is|are) being) \w+ed\b"
    r"|^\w+ing(?: [^.]{1,60})?(?:\.\.\.|\u2026)$|处理中|処理中|排队中"
)


@cache
def _patterns() -> SimpleNamespace:
    sources = {
        "open": rf"(?:{_OPEN}|running|awaiting|requires|needs|accepted|202)\b.*",
        "done": rf"(?:\w+ )?(?:{DONE}|succeeded|completed?|done|finished|pass(?:ed)?|paid|confirmed|delivered"
        r"|active|inactive|valid|healthy|ready|applied|merged|committed|deployed|published|granted|executed"
        r"|processed|settled|captured|stopped|terminated|authenticated|authori[sz]ed|no content|true|0"
        r"|20[0134](?: [\w ]+)?)(?: successfully)?\W*",
        "partly": r"(?:not|partially|partly|being|pending|awaiting|almost|never) ",
        "sentence": _SENTENCE,
        "background": r"\b(?:running|started|launched|continues|moved|sent) (?:in|to) (?:the )?background"
        r"|process running with session|^background (?:pids?|task|job|process)\b",
        "reads": r"\b(?:get|list|find|search|look ?up|read|fetch|retrieve|describe|show|view|query)\b",
        "words": r"(?-i:(?<=[a-z])(?=[A-Z]))|[_.-]+(?=\w)",
    }
    return SimpleNamespace(**{name: re.compile(source, re.IGNORECASE) for name, source in sources.items()})


def looks_unfinished(result: Any, action: Any = None) -> bool:
    """`action` is the call, in any form or as a step. It tells a record from work that waits."""
    for state, record in _open_states(result, 0):
        tool, args = (
            (action.tool, action.args) if hasattr(action, "tool") else unpack_action(action or "")[:2]
        )
        tool = _words(tool or "")
        # "Scheduled" is all that `schedule_payment` was to do.
        if state.endswith("ed") and any(word.startswith(state[:-3]) for word in tool.split()[:-1] or [tool]):
            continue
        if record is None or not (_patterns().reads.search(tool) or _was_named(record, args)):
            return True
    return False


def _open_states(result: Any, depth: int) -> Iterator[tuple[str, Mapping[Any, Any] | None]]:
    """Each state that is not a finished one, with what may be a record that merely has that state."""
    result = as_data(result) if depth < 6 else None
    if type(result) is int and result == 202 and not depth:
        yield "202", {}
    elif type(result) is str:
        yield from _in_text(result[:300].strip())
    elif type(result) is list:
        if len(result) == 2 and [item for item in result if type(item) is int] == [202]:
            yield "202", {}
        for item in result:  # A listing may well hold a pending thing, but content blocks speak of the call.
            if type(item) is dict and (len(result) == 1 or item.get("type") in ("text", "tool_result")):
                yield from _open_states(item, depth + 1)
    elif type(result) is dict:
        yield from _in_record(result, depth)


def _in_record(record: dict[Any, Any], depth: int) -> Iterator[tuple[str, Mapping[Any, Any] | None]]:
    roles = list(map(role_of, record))
    own = roles.count(None)
    inner = ("content", "status", None) if own == 1 else ("content", "status")
    for role, (key, value) in zip(roles, record.items(), strict=True):
        if role == "status" and type(value) in (str, int):
            state = _words(str(value)[:60])
            # The status of a call must be a known success. That of a thing may be anything but open.
            if _patterns().open.fullmatch(state) if own > 1 else not _is_done(state):
                yield state, record if own else None
        elif role == "progress" and value not in (None, False, "", 0):
            yield str(key), record if own else None
        elif role == "code" and value == 202 and own < 2:
            yield "202", None
        elif (role in ("content", "status") and own < 2) or (type(value) is dict and role in inner):
            yield from _open_states(value, depth + 1)


@lru_cache(maxsize=1024)
def _in_text(text: str) -> tuple[tuple[str, Mapping[Any, Any] | None], ...]:
    """A short message is read whole, and a program's output only for a word that it was left running."""
    patterns = _patterns()
    if patterns.background.search(text):
        return (("running", {}),)
    if len(text) > 240 or text.count("\n") > 2:
        return ()
    lines = [re.sub(r"\b(?:no|0|nothing|none)(?: \w+){1,2}", "", _words(line)) for line in text.splitlines()]
    return tuple((found[0], {}) for line in lines for found in patterns.sentence.finditer(line))


@lru_cache(maxsize=1024)
def _is_done(state: str) -> bool:
    return bool(_patterns().done.fullmatch(state)) and not _patterns().partly.match(state)


@lru_cache(maxsize=1024)
def _words(text: str) -> str:
    return str(_patterns().words.sub(" ", text)).lower().strip()


def _was_named(record: Mapping[Any, Any], args: Mapping[str, Any]) -> bool:
    """Whether it is a whole record that the call named by its id, and so was there before the call."""
    ids = [value for key, value in record.items() if _words(str(key)).rpartition(" ")[2] in ("id", "number")]
    return len(record) > 3 and bool(ids) and str(ids[0]) in map(str, args.values())
