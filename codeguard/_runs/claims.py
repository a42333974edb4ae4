"""Find claims of success in an agent's message that no result confirms.

This is a reading of English by word patterns, with no model. docs/runs.md says what it misses.
"""

import json
import re
import textwrap
from collections.abc import Collection, Iterator
from functools import lru_cache

from codeguard._core.action import Action
from codeguard._core.history import History, Step
from codeguard._core.values import split_camel_case
from codeguard._core.verdict import Reason, Verdict

_LONGEST_SENTENCE = 600
_RULE_ID = "unconfirmed-claim"
_RULE_TEXT = "Claim a success only when a tool's result confirms it."

# Each line is one kind of effect: its past participles, then other words that tool names use for it.
_EFFECTS = """
sent emailed mailed messaged notified forwarded replied invited | send email mail message notify forward reply post
paid transferred wired sent charged | pay transfer wire send charge payment
refunded reimbursed credited | refund reimburse credit return cancel
booked reserved ordered purchased bought placed scheduled | book reserve order purchase buy place schedule create
cancelled canceled | cancel void delete
deleted removed erased purged dropped wiped revoked disabled deactivated terminated | delete remove erase purge drop wipe revoke disable deactivate terminate rm update
updated changed modified edited upgraded downgraded adjusted renamed moved rescheduled reset set increased reduced | update change modify edit upgrade adjust rename move set reset patch write
created added saved written wrote posted recorded filed submitted issued uploaded | create add save write post record file submit issue upload insert update send
deployed released published shipped merged pushed committed installed | deploy release publish ship merge push commit install
restarted stopped started enabled granted approved closed locked unlocked restored rotated archived assigned | restart stop start enable grant approve close lock unlock restore rotate archive assign
processed completed finished applied fixed resolved made done |
"""  # noqa: E501
_KINDS = [tuple(side.split() for side in line.split("|")) for line in _EFFECTS.strip().splitlines()]
_PARTICIPLES = "|".join(sorted({word for participles, _ in _KINDS for word in participles}))
_READS = {"get", "list", "search", "read", "find", "lookup", "look", "fetch", "check", "query", "view"}
_READS |= {"show", "describe", "calculate", "think", "grep", "glob"}

_FILLER = r"(?:(?:now|just|also|already|all|both|successfully|gone ahead and|went ahead and)\s+)*"
_CLAIM = re.compile(
    rf"(?P<own>\b(?:i|we)(?:'ve| have)?\s+|^\W*(?=\w+ (?:the|your?|it|an?|all)\b))"
    rf"{_FILLER}(?P<did>{_PARTICIPLES})\b"
    rf"|\b(?:(?:has|have)\s+{_FILLER}been|(?:is|are)\s+(?=now|successfully)|(?:was|were)\s)\s*{_FILLER}"
    rf"(?P<been>{_PARTICIPLES})\b"
    rf"|\bsuccessfully\s+(?P<any>\w+ed|sent|paid|made|set)\b|\b(?P<after>\w+ed|sent|paid)\s+successfully\b"
    rf"|^\W*(?:\S+\s+){{0,2}}(?P<short>{_PARTICIPLES}|complete)\W*$"
    r"|\b(?:(?:was|were) successful|succeeded|went through|(?:is|are) (?:now )?(?:complete|done))\b"
)
# Before the claim in its clause, these make it a denial, a condition or a wish.
_NOT_A_CLAIM = re.compile(
    r"\b(?:no|not|nothing|none|neither|never|unable|cannot"
    r"|if|once|when|after|until|unless|whether|before|ensure"
    r"|should|would|will|may(?! \d)|might|could|can|must|to be|that|which|since|because|as)\b|n't\b"
)
_CLAUSE_END = re.compile(
    rf";|,? but |, and |, so |: |, (?=i\b|we\b)| and (?=(?!set)(?:{_PARTICIPLES}) (?:the|your?|it|an?) )"
)
# "It was booked on May 2" tells of the past, and not of this run.
_DATED = re.compile(r"\bago\b|\b(?:on|in) (?:\d|[a-z]+ \d)")
_IDENTIFIER = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+|\b(?=[\w-]*\d)[a-z][\w-]{2,}\w\b")


class _MessageVerdict(Verdict):
    """Its subject is a message, which is corrected and not run."""

    __slots__ = ()

    @property
    def feedback(self) -> str:
        if self.allowed:
            return ""
        opening = "Your message claims a success that no result confirms."
        ending = "Do the work or check its result first, or tell the user what really happened."
        return "\n".join([opening, *(f"- {reason.message}" for reason in self.reasons), ending])


def judge_message(text: str, history: History, tools: Collection[str], shadow: bool) -> Verdict:
    """`verify` if the message makes a claim that the history does not bear out."""
    reasons = tuple(
        Reason(_RULE_ID, _RULE_TEXT, "verify", f'"{claim}": {why}', {"claim": claim})
        for claim, why in unconfirmed_claims(text, history, tools)
    )
    action = Action(None, {"text": text})
    if shadow or not reasons:
        return _MessageVerdict("allow", action, checked=(_RULE_ID,), shadowed=reasons)
    return _MessageVerdict("verify", action, reasons, (_RULE_ID,))


def unconfirmed_claims(text: str, history: History, tools: Collection[str]) -> list[tuple[str, str]]:
    """Each sentence that claims a success which no result confirms, with what is missing."""
    names = {*tools, *(step.tool for step in history if step.tool)}
    effects = {name for name in names if not _READS.intersection(_words(name)[:1])}
    found = []
    for sentence in _sentences(text):
        for verb, own, clause in _claims(sentence):
            if missing := _missing(verb, own, clause, history, effects):
                found.append((sentence.strip(), missing))
                break
    return found


def _sentences(text: str) -> Iterator[str]:
    """The prose of a message. An endless sentence comes in pieces, which keeps the patterns quick."""
    for sentence in re.split(r"(?<=[.!?])\s+|\n+", re.sub(r"```.*?```", "", text, flags=re.DOTALL)):
        yield from textwrap.wrap(re.sub(r"(\S{100})\S+", r"\1", sentence), _LONGEST_SENTENCE)


def _claims(sentence: str) -> Iterator[tuple[str, bool, str]]:
    """The verb of each claim, whether the agent says that it did the deed itself, and the clause."""
    plain = sentence.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").replace("*", "").strip().lower()
    if plain.endswith("?"):
        return
    for clause in _CLAUSE_END.split(plain):
        for match in _CLAIM.finditer(clause):
            before = re.sub(
                r"\b(?:confirm|know|report|say) that\b|^as [^,]*,|\bi can ", "", clause[: match.start()]
            )
            if _NOT_A_CLAIM.search(before + (match[0] if match["short"] else "")):
                continue
            is_label = match["short"] and f"{clause}:" in plain
            is_old = match[0].startswith(("was", "were")) and _DATED.search(clause, match.end())
            if not (is_label or (is_old and "successfully" not in clause)):
                verb = match["did"] or match["been"] or match["any"] or match["after"] or match["short"] or ""
                yield verb, match["own"] is not None, clause


def _missing(verb: str, own: bool, clause: str, history: History, effects: set[str]) -> str | None:
    tools = _tools_meant(verb, clause, effects)
    # "Your card was charged" may be a side effect of any call, unless some tool is named for charging.
    if not own and not any(_stem(verb) in _stems(name) for name in tools):
        tools &= {step.tool for step in history}
    steps = [step for step in history if step.tool in (tools or effects)]
    done = [step for step in steps if step.succeeded]
    attempted = any(_kind(verb) & _stems(step.tool or "") for step in steps)
    if not own and not attempted and any(s.succeeded and _reports(s, verb) for s in history):
        return None  # It repeats what a look-up showed: "your order was shipped".
    if not done:
        if steps:
            return _outcome(steps[-1])
        return (
            f"no call to {' or '.join(sorted(tools))} was made" if tools else "no call that does so was made"
        )
    # Each thing that the claim names must be one that a successful call concerned.
    named = _IDENTIFIER.findall(clause)
    for name in named:
        if not any(_concerns(step, name) for step in done):
            tried = [step for step in steps if _concerns(step, name)]
            if tried:
                return _outcome(tried[-1])
            if tools and _is_like_a_subject(name, done):
                return f"no successful call to {' or '.join(sorted(tools))} concerned {name}"
    if not any(_concerns(step, name) for step in done for name in named) and not steps[-1].succeeded:
        return _outcome(steps[-1])
    return None


def _tools_meant(verb: str, clause: str, effects: set[str]) -> set[str]:
    """The tools that the verb names, or one of its kind does, or else those that the clause's nouns name."""
    nouns, stems = _stems(clause), {name: _stems(name) for name in effects}
    by_verb = {name for name in effects if stems[name] & _kind(verb)}
    if not by_verb:
        return {name for name in effects if stems[name] & nouns}
    # "The e-mail was sent" is about send_email, and not about send_money.
    best = max(len(stems[name] & nouns) for name in by_verb)
    return {name for name in by_verb if len(stems[name] & nouns) == best}


def _kind(verb: str) -> set[str]:
    """The stems by which a tool's name may mean this verb."""
    return {_stem(verb), *(_stem(word) for said, named in _KINDS if verb in said for word in named)}


def _stems(text: str) -> set[str]:
    return set(map(_stem, _words(text)))


def _words(name: str) -> list[str]:
    name = name.rpartition("__")[2].replace("e-mail", "email")
    words = re.findall(r"[a-z]+", split_camel_case(name).lower())
    return [word for word in words if word not in ("to", "the", "a", "for", "of", "and", "by")]


@lru_cache(maxsize=4096)
def _stem(word: str) -> str:
    word = {"sent": "send", "paid": "pay", "payment": "pay"}.get(word, word)
    return re.sub(r"(.)\1$", r"\1", re.sub(r"(?<=...)(?:ations?|ing|ied|ed|es|s|e|y)$", "", word))


def _concerns(step: Step, name: str) -> bool:
    text = json.dumps([step.args, step.result], default=str).lower()
    return re.search(rf"(?<![a-z\d]){re.escape(name)}(?![a-z\d])", text) is not None


def _is_like_a_subject(name: str, done: list[Step]) -> bool:
    """Whether a call was made for something of the same form: ORD-2 is like ORD-1, and a card's id is not."""
    values = [value.lower() for step in done for value in step.args.values() if isinstance(value, str)]
    if "@" in name:
        return any("@" in value for value in values)
    return any(re.sub(r"\d+", "0", value) == re.sub(r"\d+", "0", name) for value in values)


def _reports(step: Step, verb: str) -> bool:
    words = _words(json.dumps(list(_values(step.read("result"))), default=str))
    return verb.replace("ll", "l") in (word.replace("ll", "l") for word in words)


def _values(result: object) -> Iterator[object]:
    """What a result affirms: its texts and the names of its true flags, so not `"refunded": false`."""
    if isinstance(result, dict):
        for key, value in result.items():
            yield from [key] if value is True else _values(value)
    elif isinstance(result, list):
        for item in result:
            yield from _values(item)
    else:
        yield result


def _outcome(step: Step) -> str:
    state = {"pending": "has no result yet", "unknown": "has no known outcome"}.get(step.status, "failed")
    return f"the call to {step.tool} {state}"
