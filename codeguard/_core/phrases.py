"""The words in which tools say that a call failed, or that its work is not done yet."""

import re
from functools import cache, lru_cache

from codeguard._core.values import split_camel_case

_DONE = (
    r"(?:success(?:ful(?:ly)?)?|ok|sent|set|reset|found|read|wrote|written|(?:creat|updat|delet|remov|sav|resolv"
    r"|clos|revok|disabl|enabl|archiv|purg|fil|stor|retriev|generat|configur|rotat|increas|chang|handl|clear|fix"
    r"|add|logg|post|record|upload|export|list|fetch|open|refund|cancell?|clean|dismiss|verifi|retri"
    r"|mark|issu|approv|report|book|shipp)ed)"
)
# Says that something went wrong, wherever it stands in a clause.
_FAILED = (
    r"fail(?:s|ed to)|errored|unsuccessful|timed[ -]out|went wrong|can(?:not|'t| not)|unable to|no such"
    r"|(?:could|did|does|was|were)(?: not|n't)|(?:do not|don't) have|no longer (?:valid|available|exists)"
    rf"|not (?:be(?:en)? )?(?:{_DONE}|allowed|permitted|authori[sz]ed|authenticated|available|valid|supported"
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
# What holds such a word and means nothing by it: "no errors", a quotation, a path, "error rate".
_HARMLESS = (
    rf"\b(?:no|0|zero|without(?: any)?) (?:\w+ )?{_NONE}(?: (?:were )?found)?|error-free"
    rf"|{_NONE}\W{{1,3}}(?:0|none|null|false)\b|(?<=\w )(?:\"[^\"]*\"|'[^']*')(?= \w)"
    r"|(?<!\S)(?:https?:|[\w.~-]*)[/@][\w./@-]*[a-z][\w./@-]*|\w+\.(?:log|txt|py|md|json|csv|html|js)\b"
    r"|\b(?:error|failure) (?:rate|count|budget|handling)|(?:previous|earlier) fail\w+"
    r"|^(?:subject|title):.*|can(?:not|'t) be (?:undone|reversed|used again)"
)
_MARKUP = r"_|</?(?![\w:-]*(?:error|fault|returncode))[a-z!?][^<>]*>"
_CLAUSE_END = r"[.;!,] | (?:but|however|though) | with (?=(?:\d+ )?(?:errors?|failures?)\b)"
_SIGN = rf"\b(?:(?P<failed>{_FAILED})|{_TROUBLE})\b|[❌✗✖]|错误|失败|失敗|錯誤|エラー|오류|실패|त्रुटि"
_DONE_BEFORE = rf"\b{_DONE}\b(?!.* (?:is|was|were|are|has|been) $)"
_DONE_AFTER = (
    r" (?!(?:while|when|during|in|on|at|for|from|occurred)\b)"
    r"(?:(?:handling|logging|tracking|reporting|monitoring|setting) |(?!\w+ing )[\w#-]+ ){0,4}"
    rf"{_DONE}(?:\W*$| (?:to|for|from|in|as|at|with|successfully)\b|:)"
)
_LAST_LINE = (
    r"\W{0,3}(?:[\w.]*(?:error|exception)\b ?[:\[(]|(?:fatal|panic|fail(?:ed|ure))(?::|\W*$)"
    r"|npm err|(?:process |command )?exit(?:ed with)? (?:code|status):? -?[1-9])|=+ [1-9]\d* failed"
    r"|(?-i:FAILED )|[a-z]+ (?:[a-z]+ )?(?:failed|denied)\W*$|\w+: (?:cannot|unable to) "
)

_OPEN = (
    r"pending|(?:en)?queued|(?:re)?scheduled|submitted|requested|initiated|started|triggered|deferred|delayed"
    r"|paused|postponed|in (?:progress|review|flight|(?:the )?queue)|under (?:way|review)|underway|on hold"
    r"|incomplete|unconfirmed|unverified|processing|waiting|retrying|en (?:attente|cours|curso|proceso)"
    r"|pend[i]?ente|ausstehend|in bearbeitung|in attesa|em andamento"
)
_STILL_OPEN = (
    rf"\b(?:{_OPEN})(?=\W*$|[.,;:!]| [-(]| (?:for|as|with|at|on|until|by|and|successfully|review|approval"
    r"|verification|confirmation|payment$)\b)|^(?:queued|scheduled|submitted|started|initiated)\b"
    r"|^(?:http\S* )?202(?: accepted|$)|\b(?:http|status|code)\W{1,3}202\b|\baccepted for\b|^accepted\W*$"
    r"|\brequest (?:was |has been )?(?:accepted|received)|\bawaiting\b|\bnot yet\b|\bplease wait|\bcheck back"
    r"|(?:^|\b(?:still|is|status:) )running\W*$|\bstill running|\b(?:will be|(?:is|are) being) \w+ed\b"
    r"|^\w+ing(?: [^.]{1,60})?(?:\.\.\.|\u2026)$|处理中|処理中|排队中"
)
_IN_BACKGROUND = (
    r"\b(?:running|started|launched|continues|moved|sent) (?:in|to) (?:the )?background"
    r"|process running with session|^background (?:pids?|task|job|process)\b"
)
_OPEN_STATUS = rf"(?:{_OPEN}|running|awaiting|requires|needs|accepted|202)\b.*"
_DONE_STATUS = (
    r"(?!(?:no(?:t|ne?|thing)?(?! content)|partially|partly|being|pending|awaiting|almost|never) )"
    rf"(?:\w+ )?(?:{_DONE}|succeeded|completed?|done|finished|pass(?:ed)?|paid|confirmed|delivered"
    r"|active|inactive|valid|healthy|ready|applied|merged|committed|deployed|published|granted|executed"
    r"|processed|settled|captured|stopped|terminated|authenticated|authori[sz]ed|no content|true|0"
    r"|transferred|registered|reserved|charged|modified|inserted|installed|assigned|matched|open|available"
    r"|(?<! )(?:up|green|live|online|operational|match|clear|eligible|solved|connected|allowed|fulfilled)"
    r"|20[0134](?: [\w ]+)?)(?: successfully)?\W*"
)
_READS = r"\b(?:get|list|find|search|look ?up|read|fetch|retrieve|describe|show|view|query)\b"


@cache
def _pattern(source: str) -> re.Pattern[str]:
    """Compiled at first use, which a check without results never reaches."""
    return re.compile(source, re.IGNORECASE)


@cache
def _http_error() -> re.Pattern[str]:
    from http import HTTPStatus

    statuses = "|".join(f"{status.value}:? {status.phrase}" for status in HTTPStatus if status >= 400)
    return _pattern(rf"(?m)(?:^(?:HTTP\S* )?|: )(?:{statuses})\W*$")


def says_failed(text: str) -> bool:
    """Reads the first line and the last."""
    if text.startswith("<returncode>0<"):
        return False
    first, _, rest = text[:240].partition("\n")
    if first[:1] == "<" or (first.endswith(":") and "(" not in first):  # Markup or a heading: read on.
        first = f"{first} {rest}".replace("\n", " ")
    return (
        _line_failed(first) or bool(_http_error().search(text[:240])) or ("\n" in text and ends_failed(text))
    )


def ends_failed(text: str) -> bool:
    return bool(_pattern(_LAST_LINE).match(text.rstrip().rpartition("\n")[2][:240].strip()))


@lru_cache(maxsize=1024)
def _line_failed(line: str) -> bool:
    line = split_camel_case(_pattern(_MARKUP).sub(" ", line.replace("\u2019", "'")))
    for clause in map(str.strip, _pattern(_CLAUSE_END).split(_pattern(_HARMLESS).sub(" ", line))):
        for sign in _pattern(_SIGN).finditer(clause):
            before, after = clause[: sign.start()], clause[sign.end() :]
            is_verb = sign["failed"] or (sign[0].lower() == "failed" and not after.strip("."))
            if _pattern(_DONE_BEFORE).search(before) and (not is_verb or {*before} & {*":'\""}):
                continue
            if is_verb or not _pattern(_DONE_AFTER).match(after):
                return True
    return False


@lru_cache(maxsize=1024)
def open_states(text: str) -> tuple[str, ...]:
    """A short message is read whole, and a program's output only for a word that it was left running."""
    if _pattern(_IN_BACKGROUND).search(text):
        return ("running",)
    if len(text) > 240 or text.count("\n") > 2:
        return ()
    lines = [re.sub(r"\b(?:no|0|nothing|none)(?: \w+){1,2}", "", words(line)) for line in text.splitlines()]
    return tuple(found[0] for line in lines for found in _pattern(_STILL_OPEN).finditer(line))


@lru_cache(maxsize=1024)
def open_status(status: str, of_a_thing: bool) -> str:
    """The status of a call must be a known success. That of a thing may be anything but an open one."""
    state = words(status)
    if of_a_thing:
        return state if _pattern(_OPEN_STATUS).fullmatch(state) else ""
    return "" if _pattern(_DONE_STATUS).fullmatch(state) else state


@lru_cache(maxsize=1024)
def is_its_job(tool: str, state: str) -> bool:
    """All that `schedule_payment` owes is "scheduled", and all that `start_server` owes is "running"."""
    verbs, state = words(tool).split(), "started" if state == "running" else state
    return any(re.fullmatch(rf"{re.escape(verb.rstrip('e'))}.?ed", state) for verb in verbs[:-1] or verbs)


@lru_cache(maxsize=1024)
def only_reads(tool: str) -> bool:
    return bool(_pattern(_READS).search(words(tool)))


def words(name: str) -> str:
    return split_camel_case(_pattern(r"[_.-]+(?=\w)").sub(" ", name)).lower().strip()
