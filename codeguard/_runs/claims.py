"""Find claims of success in an agent's message that no result confirms.

This is a reading of English by word patterns, with no model. docs/runs.md says what it misses.
"""

import json
import re
from collections.abc import Collection, Iterator

from codeguard._history import History, Step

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
_READS = {
    "get",
    "list",
    "search",
    "read",
    "find",
    "lookup",
    "look",
    "fetch",
    "check",
    "query",
    "view",
    "show",
}
_READS |= {"describe", "calculate", "think", "grep", "glob"}

_FILLER = r"(?:(?:now|just|also|already|all|both|successfully|gone ahead and|went ahead and)\s+)*"
_CLAIM = re.compile(
    rf"(?P<own>\b(?:i|we)(?:'ve| have)?\s+|^\W*(?=\w+ (?:the|your|it|an?|all)\b)){_FILLER}(?P<did>{_PARTICIPLES})\b"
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
    r"|should|would|will|may|might|could|can|must|to be|that|which|since|because|as)\b|n't\b"
)
_IDENTIFIER = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+|\b(?=[\w-]*\d)[A-Za-z][\w-]{2,}\w\b")


def unconfirmed_claims(text: str, history: History, tools: Collection[str]) -> list[tuple[str, str]]:
    """Each sentence that claims a success which no result confirms, with what is missing."""
    names = {*tools, *(step.tool for step in history if step.tool)}
    effects = {name for name in names if not _READS.intersection(_words(name)[:1])}
    found = []
    for sentence in re.split(r"(?<=[.!?])\s+|\n+", re.sub(r"```.*?```", "", text, flags=re.DOTALL)):
        for verb, own, clause in _claims(sentence):
            if missing := _missing(verb, own, clause, history, effects):
                found.append((sentence.strip(), missing))
                break
    return found


def _claims(sentence: str) -> Iterator[tuple[str, bool, str]]:
    """The verb of each claim, whether the agent says that it did the deed itself, and the clause."""
    if sentence.rstrip().endswith("?"):
        return
    plain = sentence.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").replace("*", "")
    for clause in re.split(r";|,? but |, and |, so |: ", plain):
        lowered = clause.lower()
        for match in _CLAIM.finditer(lowered):
            before = re.sub(r"\b(?:confirm|know|report|say) that\b|^as [^,]*,", "", lowered[: match.start()])
            if not _NOT_A_CLAIM.search(before.replace("i can ", "") + (match[0] if match["short"] else "")):
                verb = match["did"] or match["been"] or match["any"] or match["after"] or match["short"] or ""
                yield verb, match["own"] is not None, clause


def _missing(verb: str, own: bool, clause: str, history: History, effects: set[str]) -> str | None:
    tools = _tools_meant(verb, clause, effects)
    steps = [step for step in history if step.tool in (tools or effects)]
    done = [step for step in steps if step.succeeded]
    if not own and not steps and verb and any(s.succeeded and _reports(s, verb) for s in history):
        return None  # It repeats what a look-up showed: "your order was shipped".
    if not done:
        if steps:
            return _outcome(steps[-1])
        return (
            f"no call to {' or '.join(sorted(tools))} was made" if tools else "no call that does so was made"
        )
    # Each thing that the claim names must be one that a successful call concerned.
    named = [name.lower() for name in _IDENTIFIER.findall(clause)]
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
    kind = {word for participles, others in _KINDS if verb in participles for word in others}
    nouns = set(map(_stem, _words(clause)))
    stems = {name: set(map(_stem, _words(name))) for name in effects}
    by_verb = {name for name in effects if stems[name] & {_stem(verb), *map(_stem, kind)}}
    if not by_verb:
        return {name for name in effects if stems[name] & nouns}
    # "The e-mail was sent" is about send_email, and not about send_money.
    best = max(len(stems[name] & nouns) for name in by_verb)
    return {name for name in by_verb if len(stems[name] & nouns) == best}


def _words(name: str) -> list[str]:
    name = name.rpartition("__")[2].replace("e-mail", "email")
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return [word for word in words if word not in ("to", "the", "a", "for", "of", "and", "by")]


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
    return _stem(verb) in json.dumps(step.result, default=str).lower()


def _outcome(step: Step) -> str:
    state = {"pending": "has no result yet", "unknown": "has no known outcome"}.get(step.status, "failed")
    return f"the call to {step.tool} {state}"
