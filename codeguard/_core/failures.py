"""Whether a result looks like a failure. This is a guess, so it only ever withholds credit for a success."""

import ast
import json
import re
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import Any

from codeguard._core.errors import MalformedError
from codeguard._core.values import simplify, split_camel_case

DONE = (
    r"(?:success(?:ful(?:ly)?)?|ok|sent|set|reset|found|read|wrote|written|(?:creat|updat|delet|remov|sav|resolv"
    r"|clos|revok|disabl|enabl|archiv|purg|fil|stor|retriev|generat|configur|rotat|increas|chang|handl|clear|fix"
    r"|add|logg|post|record|upload|export|list|fetch|open|refund|cancell?|clean|dismiss|verifi|retri"
    r"|mark|issu|approv|report|book|shipp)ed)"
)
# Says that something went wrong, wherever it stands in a clause.
_FAILED = (
    r"fail(?:s|ed to)|errored|unsuccessful|timed[ -]out|went wrong|can(?:not|'t| not)|unable to|no such"
    r"|(?:could|did|does|was|were)(?: not|n't)|(?:do not|don't) have|no longer (?:valid|available|exists)"
    rf"|not (?:be(?:en)? )?(?:{DONE}|allowed|permitted|authori[sz]ed|authenticated|available|valid|supported"
    r"|implemented|acceptable|possible|processed|completed?|delivered|recognized|a valid|enough)"
    r"|(?:is|are|has|have)n't|too (?:many|large|long)|bad (?:request|gateway|credentials)|try again"
    r"|(?:connection|socket) (?:reset|closed|lost|hang)|broken pipe|segmentation fault|out of memory"
    r"|(?:payment|authentication|authorization|login|permission|is|are) required|rate[ -]limit(?:ed| reached)"
    r"|(?:token|session|key|card|credentials?|is|has|have) (?:expired|locked)|already (?:exists|in use)"
    r"|no \w+(?: \w+)? (?:found|exists)|unknown (?:tool|user|command|host|id|order|account|customer)"
    r"|(?:http(?:/[\d.]+)?|status(?: ?code)?|code|response|returned|responded with)\W{1,3}[45]\d\d"
    r"|(?:exit(?:ed)?(?: with)?(?: code| status)?|return ?code)\W{1,3}0*[1-9]\d*|no space left|unprocessable"
    r"|^[45]\d\d(?:$|(?=:)| gone| locked| [45]\.\d\.\d+)|^(?:sorry|oops|false$|killed$|missing)"
    r"|wrong (?:password|code|pin|answer)|blocked by|is down|nothing was|request (?:was )?cancell?ed"
    r"|account (?:locked|suspended)|(?:ok|success|verified)\W{1,3}false|^(?:ko|nok)$"
    r"|(?-i:E(?:CONN[A-Z]+|NOENT|ACCES|PERM|TIMEDOUT|PIPE))"
)
# Says so too, unless it only describes what a successful call dealt with: "Error report sent".
_TROUBLE = (
    r"\w*(?:error|exception)s?|err|errno|fail(?:ed|ures?)?|fault|fatal|panic|traceback|timeout|denied|declined"
    r"|rejected|refused|forbidden|unauthori[sz]ed|unauthenticated|invalid|incorrect|insufficient|unavailable"
    r"|unreachable|unsupported|exceeded|exhausted|throttled|aborted|crashed|bounced|conflict|mismatch|malformed"
    r"|erreur|[eé]chec|échoué|refusée?|impossible|fehler|fehlgeschlagen|verweigert|abgelehnt|ungültig"
    r"|fall(?:[oó]|id[oa]|it[oa])|falh(?:a|ou)|(?:de)?negad[oa]|rechazad[oa]|no se (?:pudo|puede)"
    r"|fout|mislukt|błąd|chyba|hiba|hata|eroare|virhe|feil|fejl|misslyckades|gagal|lỗi|σφάλμα"
    r"|erro|errore|não foi possível|ошибка|не удалось|помилка|خطأ|فشل|שגיאה"
)
_NONE = r"(?:errors?|exceptions?|fail(?:ed|ures?)|conflicts?|issues?|problems?|warnings?|matches|results)"


@cache
def _patterns() -> SimpleNamespace:
    """Compiled at first use, which a check without results never reaches."""
    from http import HTTPStatus

    statuses = "|".join(f"{status.value}:? {status.phrase}" for status in HTTPStatus if status >= 400)
    sources = {
        "harmless": rf"\b(?:no|0|zero|without(?: any)?) (?:\w+ )?{_NONE}(?: (?:were )?found)?|error-free"
        rf"|{_NONE}\W{{1,3}}(?:0|none|null|false)\b|(?<=\w )(?:\"[^\"]*\"|'[^']*')(?= \w)"
        r"|(?<!\S)(?:https?:|[\w.~-]*)[/@][\w./@-]*[a-z][\w./@-]*|\w+\.(?:log|txt|py|md|json|csv|html|js)\b"
        r"|\b(?:error|failure) (?:rate|count|budget|handling)|(?:previous|earlier) fail\w+"
        r"|^(?:subject|title):.*|can(?:not|'t) be (?:undone|reversed|used again)",
        "http": rf"(?m)(?:^(?:HTTP\S* )?|: )(?:{statuses})\W*$",
        "words": r"_|</?(?![\w:-]*(?:error|fault|returncode))[a-z!?][^<>]*>",
        "clauses": r"[.;!,] | (?:but|however|though) | with (?=(?:\d+ )?(?:errors?|failures?)\b)",
        "sign": rf"\b(?:(?P<failed>{_FAILED})|{_TROUBLE})\b|[❌✗✖]|错误|失败|失敗|錯誤|エラー|오류|실패|त्रुटि",
        "done_before": rf"\b{DONE}\b(?!.* (?:is|was|were|are|has|been) $)",
        "done_after": r" (?!(?:while|when|during|in|on|at|for|from|occurred)\b)"
        r"(?:(?:handling|logging|tracking|reporting|monitoring|setting) |(?!\w+ing )[\w#-]+ ){0,4}"
        rf"{DONE}(?:\W*$| (?:to|for|from|in|as|at|with|successfully)\b|:)",
        "last_line": r"\W{0,3}(?:[\w.]*(?:error|exception)\b ?[:\[(]|(?:fatal|panic|fail(?:ed|ure))(?::|\W*$)"
        r"|npm err|(?:process |command )?exit(?:ed with)? (?:code|status):? -?[1-9])|=+ [1-9]\d* failed"
        r"|(?-i:FAILED )|[a-z]+ (?:[a-z]+ )?(?:failed|denied)\W*$|\w+: (?:cannot|unable to) ",
    }
    return SimpleNamespace(**{name: re.compile(source, re.IGNORECASE) for name, source in sources.items()})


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


def looks_failed(result: Any) -> bool:
    """Reads text by its first and last lines, and records by the keys that APIs report a failure under."""
    try:
        return _failed(result, 0)
    except Exception:  # The call has run, whatever its result does when it is read.
        return True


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


def _failed(result: Any, depth: int) -> bool:
    if depth > 8:
        return False
    kind = type(result := result if type(result) is dict else as_data(result))
    if kind is str:
        return (_short_text_failed if len(result) < 100 else _text_failed)(result)
    if kind is dict:
        return _record_failed(result, depth)
    if kind is list:
        return _list_failed(result, depth)
    return result is False or isinstance(result, BaseException)


def _text_failed(text: str) -> bool:
    if text.startswith("<returncode>0<"):
        return False
    first, _, rest = text[:240].partition("\n")
    if first[:1] == "<" or (first.endswith(":") and "(" not in first):  # Markup or a heading: read on.
        first = f"{first} {rest}".replace("\n", " ")
    if _says_failed(first) or _patterns().http.search(text[:240]):
        return True
    return "\n" in text and _ends_failed(text)


_short_text_failed = lru_cache(maxsize=1024)(_text_failed)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        try:
            return ast.literal_eval(text) if len(text) < 100_000 else None
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return None


@lru_cache(maxsize=1024)
def _says_failed(line: str) -> bool:
    patterns = _patterns()
    line = patterns.harmless.sub(" ", split_camel_case(patterns.words.sub(" ", line.replace("\u2019", "'"))))
    for clause in patterns.clauses.split(line):
        clause = clause.strip()
        for sign in patterns.sign.finditer(clause):
            before, after = clause[: sign.start()], clause[sign.end() :]
            is_verb = sign["failed"] or (sign[0].lower() == "failed" and not after.strip("."))
            if patterns.done_before.search(before) and (not is_verb or {*before} & {*":'\""}):
                continue
            if is_verb or not patterns.done_after.match(after):
                return True
    return False


def _ends_failed(text: str) -> bool:
    return _patterns().last_line.match(text.rstrip().rpartition("\n")[2][:240].strip()) is not None


@lru_cache(maxsize=4096)
def role_of(key: object) -> str | None:
    return _ROLES.get(str(key).lower().replace("_", "").replace("-", ""))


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
            failed = isinstance(value, str) and _ends_failed(value)
        elif role == "content" and isinstance(value, str):
            reads = not own or (own == 1 and (_ends_failed(value) or value is record.get("result")))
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
    codes = [item for item in items if type(item) is int] if len(items) == 2 else []
    if len(codes) == 1 and 400 <= codes[0] < 600:  # An HTTP status beside its body.
        return True
    parts = [item for item in items if item is not None and not isinstance(item, int | float)]
    for part in parts:
        if isinstance(part, dict):
            is_block = part.get("type") in ("text", "resource", "tool_result", "error")
            if _record_failed(part, depth + 1) if is_block else _flagged(part, depth):
                return True
    return bool(parts) and all(_failed(part, depth + 1) for part in parts)
