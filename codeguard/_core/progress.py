"""Whether a result leaves it open that the call's work is done. Like a failure, that earns no credit."""

import re
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import Any

from codeguard._core.action import unpack_action
from codeguard._core.failures import DONE, as_data, role_of
from codeguard._core.values import split_camel_case

# A state that is not a finished one, with what may be a record that merely has that state.
_State = tuple[str, Mapping[Any, Any] | None]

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
        r"|transferred|registered|reserved|charged|modified|inserted|installed|assigned|matched|open|available"
        r"|(?<! )(?:up|green|live|online|operational|match|clear|eligible|solved|connected|allowed|fulfilled)"
        r"|20[0134](?: [\w ]+)?)(?: successfully)?\W*",
        "partly": r"(?:no(?:t|ne?|thing)?(?! content)|partially|partly|being|pending|awaiting|almost|never) ",
        "sentence": _SENTENCE,
        "background": r"\b(?:running|started|launched|continues|moved|sent) (?:in|to) (?:the )?background"
        r"|process running with session|^background (?:pids?|task|job|process)\b",
        "reads": r"\b(?:get|list|find|search|look ?up|read|fetch|retrieve|describe|show|view|query)\b",
        "words": r"[_.-]+(?=\w)",
    }
    return SimpleNamespace(**{name: re.compile(source, re.IGNORECASE) for name, source in sources.items()})


def looks_unfinished(result: Any, action: Any = None) -> bool:
    """`action` is the call, in any form or as a step. It tells a record from work that waits."""
    for state, record in _open_states(result, 0):
        tool, args = (
            (action.tool, action.args) if hasattr(action, "tool") else unpack_action(action or "")[:2]
        )
        if _is_its_job(tool or "", state):
            continue
        if record is None or not (_reads(tool or "") or _was_named(record, args)):
            return True
    return False


def _open_states(result: Any, depth: int) -> Sequence[_State]:
    result = result if type(result) is dict else as_data(result)
    if depth > 5:
        return ()
    if type(result) is dict:
        return _in_record(result, depth)
    if type(result) is str:
        return _in_text(result[:300])
    if type(result) is not list:
        return [("202", {})] if result == 202 and not depth else ()
    if len(result) == 2 and [item for item in result if type(item) is int] == [202]:
        return [("202", {})]
    # A listing may well hold a pending thing, but content blocks speak of the call.
    parts = [
        p for p in result if type(p) is dict and (not result[1:2] or p.get("type") in ("text", "tool_result"))
    ]
    return [state for part in parts for state in _in_record(part, depth + 1)]


def _in_record(record: dict[Any, Any], depth: int) -> list[_State]:
    own, telling = _layout(tuple(record))
    states: list[_State] = []
    for key, role in telling:
        value = record[key]
        if role == "status" and type(value) in (str, int):
            if state := _open_status(str(value)[:60], own > 1):
                states.append((state, record if own else None))
        elif role == "progress" and value and type(value) in (bool, str):
            states.append((str(key), record if own else None))
        elif role == "code" and value == 202 and own < 2:
            states.append(("202", None))
        elif type(value) is dict or (role in ("content", "status") and own < 2):
            states += _open_states(value, depth + 1)
    return states


@lru_cache(maxsize=256)
def _layout(keys: tuple[Any, ...]) -> tuple[int, list[tuple[Any, str | None]]]:
    """How many keys are a record's own, and those that may tell of progress. A lone one may be a wrapper."""
    roles = list(map(role_of, keys))
    telling = ("status", "progress", "code", "content", *([None] if roles.count(None) == 1 else []))
    return roles.count(None), [(key, role) for key, role in zip(keys, roles, strict=True) if role in telling]


@lru_cache(maxsize=1024)
def _open_status(status: str, of_a_thing: bool) -> str:
    """The status of a call must be a known success. That of a thing may be anything but an open one."""
    state, patterns = _words(status), _patterns()
    if of_a_thing:
        return state if patterns.open.fullmatch(state) else ""
    return "" if patterns.done.fullmatch(state) and not patterns.partly.match(state) else state


@lru_cache(maxsize=1024)
def _in_text(text: str) -> Sequence[_State]:
    """A short message is read whole, and a program's output only for a word that it was left running."""
    patterns = _patterns()
    if patterns.background.search(text):
        return (("running", {}),)
    if len(text) > 240 or text.count("\n") > 2:
        return ()
    lines = [re.sub(r"\b(?:no|0|nothing|none)(?: \w+){1,2}", "", _words(line)) for line in text.splitlines()]
    return tuple((found[0], {}) for line in lines for found in patterns.sentence.finditer(line))


@lru_cache(maxsize=1024)
def _is_its_job(tool: str, state: str) -> bool:
    """All that `schedule_payment` owes is "scheduled", and all that `start_server` owes is "running"."""
    words, state = _words(tool).split(), "started" if state == "running" else state
    return any(re.fullmatch(rf"{re.escape(verb.rstrip('e'))}.?ed", state) for verb in words[:-1] or words)


@lru_cache(maxsize=1024)
def _reads(tool: str) -> bool:
    return bool(_patterns().reads.search(_words(tool)))


def _words(text: str) -> str:
    return split_camel_case(_patterns().words.sub(" ", text)).lower().strip()


def _was_named(record: Mapping[Any, Any], args: Mapping[str, Any]) -> bool:
    """Whether it is a whole record that the call named by its id, and so was there before the call."""
    ids = [value for key, value in record.items() if _words(str(key)).rpartition(" ")[2] in ("id", "number")]
    return len(record) > 3 and bool(ids) and str(ids[0]) in map(str, args.values())
