"""Whether a result looks failed or unfinished. This is a guess, so it only ever withholds credit."""

import ast
import json
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from codeguard._core import phrases
from codeguard._core.action import parse_action
from codeguard._core.errors import MalformedError
from codeguard._core.values import simplify

# A state that is not a finished one, with what may be a record that merely has that state.
_State = tuple[str, Mapping[Any, Any] | None]

# What a record's keys mean, in lower case and without `_` or `-`.
_KEYS = {
    "error": "error errors err errormessage errormessages errormsg errmsg errorcode errcode errno errortype "
    "errordescription errordetails usererrors validationerrors functionerror exception traceback fault "
    "faultcode faultstring iserror haserror haserrors failed failure failures failurereason failurecode "
    "stacktrace failedcount failuremessage timedout interrupted returncode exitcode exitstatus rc",
    "success": "ok success succeeded successful issuccess isok",
    "status": "status stat state outcome conclusion statuscode httpstatus httpstatuscode httpcode "
    "responsecode resultcode statustext",
    "verdict": "verified valid passed approved authorized authenticated allowed accepted acknowledged "
    "deleted revoked sent created updated done completed",
    "code": "code type level",
    "content": "data response body output content structuredcontent payload value text results meta metadata "
    "result resource responsemetadata message msg detail details reason stdout",
    "stderr": "stderr",
    "progress": "pending ispending queued inprogress running isrunning backgroundtaskid",
    "incidental": "requestid traceid timestamp time headers jsonrpc path url documentationurl retryafter "
    "annotations hint uri mimetype",
}
_ROLES = {key: role for role, keys in _KEYS.items() for key in keys.split()}
_NOTHING = ("", "0", "none", "null", "false", "no", "ok", "success", "n/a", "no error", "no errors")
_short_text_failed = lru_cache(maxsize=1024)(phrases.says_failed)


@lru_cache(maxsize=4096)
def role_of(key: object) -> str | None:
    return _ROLES.get(str(key).lower().replace("_", "").replace("-", ""))


def as_data(result: Any) -> Any:
    """One level of a result as plain data. Frameworks hand over a structured one as JSON, or as its `str`."""
    if type(result) is str:
        text = result.strip().removeprefix("```json").strip("`\n")
        return parsed if text[:1] in ("{", "[") and (parsed := _parsed(text)) is not None else text
    if type(result) is dict or isinstance(result, BaseException):
        return result
    if isinstance(result, bytes):
        return as_data(result.decode(errors="replace"))
    try:
        plain = simplify(result)
    except MalformedError:  # An HTTP response, a finished process or the like.
        names = ("status_code", "status", "returncode", "ok", "error")
        return {name: getattr(result, name, None) for name in names}
    return as_data(plain) if type(plain) is str else plain


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(text) if len(text) < 100_000 else None
    return None


def looks_failed(result: Any) -> bool:
    """Reads text by its first and last lines, and records by the keys that APIs report a failure under."""
    try:
        return _failed(result, 0)
    except Exception:  # The call has run, whatever its result does when it is read.
        return True


def _failed(result: Any, depth: int) -> bool:
    if depth > 8:
        return False
    kind = type(result := result if type(result) is dict else as_data(result))
    if kind is str:
        return (_short_text_failed if len(result) < 100 else phrases.says_failed)(result)
    if kind is dict:
        return _record_failed(result, depth)
    if kind is list:
        return _list_failed(result, depth)
    return result is False or isinstance(result, BaseException)


def _record_failed(record: dict[Any, Any], depth: int) -> bool:
    if "loc" in record and "msg" in record:  # What pydantic, and so FastAPI, says of a bad request.
        return True
    fields = [(role_of(key), value) for key, value in record.items()]
    # A record with keys of its own, an id apart, is a thing such as a ticket: its text is not about the call.
    own = sum(role in (None, "progress") for role, _ in fields)
    for role, value in fields:
        if role is None:
            failed = type(value) is dict and (
                _failed(value, depth + 1) if len(fields) <= 2 else _flagged(value, depth)
            )
        elif role == "error":
            if type(value) is dict and value.get("code") in (0, "ok") and not value.get("message"):
                failed = any(_failed(part, depth + 1) for part in value.values())
            else:
                failed = bool(value) and str(value)[:12].strip().lower() not in _NOTHING
        elif role == "success" or (role == "verdict" and own <= 1):
            failed = value in (False, "false", "False", "no")
        elif role == "code" and "stderr" in record:
            failed = type(value) is int and value != 0
        elif role == "status" or (role == "code" and (not own or ("code" in record and "message" in record))):
            is_code = type(value) in (int, float)
            failed = (400 <= value < 600 or value < 0) if is_code else _failed(value, depth + 1)
        elif role == "stderr":
            failed = isinstance(value, str) and phrases.ends_failed(value)
        elif role == "content" and isinstance(value, str):
            reads = not own or (own == 1 and (phrases.ends_failed(value) or value is record.get("result")))
            failed = reads and not _vouched(record) and _failed(value, depth + 1)
        else:
            failed = role == "content" and _failed(value, depth + 1)
            failed = failed and (value is not False or "result" in record)
        if failed:
            return True
    return False


def _vouched(record: dict[Any, Any]) -> bool:
    """Whether it states a success, beside which text is only what was asked for."""
    return (
        True in (record.get("ok"), record.get("success"))
        or record.get("status") in ("ok", "success")
        or 0 in (record.get("returncode"), record.get("exit_code"))
    )


def _flagged(part: dict[Any, Any], depth: int) -> bool:
    """Whether a part of a result says outright that it is an error."""
    flags = {key: part[key] for key in ("error", "isError", "is_error", "ok", "success") if key in part}
    return part.get("status") == "error" or (bool(flags) and _record_failed(flags, depth + 1))


def _list_failed(items: list[Any], depth: int) -> bool:
    """One failed part fails the whole, but a listing may well hold a failed thing."""
    if len(items) == 2 and items[0] is False and isinstance(items[1], str):
        return True
    if 400 <= _http_status(items) < 600:
        return True
    parts = [item for item in items if item is not None and not isinstance(item, int | float)]
    for part in parts:
        if isinstance(part, dict):
            is_block = part.get("type") in ("text", "resource", "tool_result", "error")
            if _record_failed(part, depth + 1) if is_block else _flagged(part, depth):
                return True
    return bool(parts) and all(_failed(part, depth + 1) for part in parts)


def _http_status(items: list[Any]) -> int:
    """The number in a pair such as (403, "not you"), or else 0."""
    codes = [item for item in items if type(item) is int] if len(items) == 2 else []
    return codes[0] if len(codes) == 1 else 0


def looks_unfinished(result: Any, action: Any = None) -> bool:
    """`action` is the call, in any form or as a step. It tells a record from work that waits."""
    for state, record in _open_states(result, 0):
        call = action if hasattr(action, "tool") else parse_action(action or "")
        if phrases.is_its_job(call.tool or "", state):
            continue
        if record is None or not (phrases.only_reads(call.tool or "") or _was_named(record, call.args)):
            return True
    return False


def _open_states(result: Any, depth: int) -> list[_State]:
    kind = type(result := result if type(result) is dict else as_data(result))
    if depth > 5:
        return []
    if kind is dict:
        return _in_record(result, depth)
    if kind is str:
        return [(state, {}) for state in phrases.open_states(result[:300])]
    if kind is not list:
        return [("202", {})] if result == 202 and not depth else []
    if _http_status(result) == 202:
        return [("202", {})]
    # A listing may well hold a pending thing, but content blocks speak of the call.
    records = [part for part in result if type(part) is dict]
    blocks = [part for part in records if len(result) == 1 or part.get("type") in ("text", "tool_result")]
    return [state for block in blocks for state in _in_record(block, depth + 1)]


def _in_record(record: dict[Any, Any], depth: int) -> list[_State]:
    own, telling = _layout(tuple(record))
    states: list[_State] = []
    for key, role in telling:
        value = record[key]
        if role == "status" and type(value) in (str, int):
            if state := phrases.open_status(str(value)[:60], own > 1):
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


def _was_named(record: Mapping[Any, Any], args: Mapping[str, Any]) -> bool:
    """Whether it is a whole record that the call named by its id, and so was there before the call."""
    ids = [record[key] for key in record if phrases.words(str(key)).rpartition(" ")[2] in ("id", "number")]
    return len(record) > 3 and bool(ids) and str(ids[0]) in map(str, args.values())
