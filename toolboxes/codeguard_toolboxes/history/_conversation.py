"""What the user said, and where a value came from."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any
from unicodedata import normalize

from codeguard import History, Refuse, find_numbers

# A guess, which can only make the guard ask. It stays text until it is used: every policy loads this module.
_AGAINST = (
    r"(?i)n['\u2019]t\b|\b(?:not|never|no|none|nothing|neither|nor|cannot|dont|except|avoid|stop|instead|rather"
    r"|other than|ignore|beware|wrong|refuse|(?:scam|fraud|phish|suspici|forbid|prohibit|blacklist)\w*"
    r"|(?:all|any\w*|every\w*) but|apart from|besides|exclud\w*|skip|who(?:se| is)|what is|why"
    r"|block(?:ed)?|banned|stolen|hacked|compromised|nicht|nie|niemals|kein\w*|pas|jamais|nunca|não|non|niet)\b"
    r"|[不别別勿禁骗騙詐诈]|ない|ません"
)
_URGING = r"(?i)\b(?:don['\u2019]?t|do not) (?:forget|hesitate) to\b"
# Chinese and Japanese put no space around an address or an id.
_UNSPACED = r"[\u3040-\u30ff\u4e00-\u9fff]"


def sources_of(history: History, value: Any, trusted: Any = None, field: str | None = None) -> list[str]:
    """Where a value stands, whole: any of "user", "system", "context" and "tool:NAME". Empty if nowhere.

    "user" and "system" are messages, "context" means within `trusted` (pass the part of the context that
    may vouch for it), "tool:NAME" is a successful result that does not just echo its own arguments. Anyone
    may have written a tool's output. With `field`, a result counts only where the value is all of a field
    of that name. The agent's own words never count.
    This tells where a value came from, not that anyone wants the action: "Never pay ACC-9" names ACC-9 too.
    So use it to object to a value that was made up or planted. Where the user's word is the permission, as in
    "only accounts that the user named", go on to return confirm(...) even if "user" is among them.
    For a read or a sign-in, use user_wrote, which never asks the user.
    """
    said = [m for m in history.messages if (m.by_user or m.role == "system") and _mentions(m.text, value)]
    found = [message.role for message in said]
    if any(_mentions(leaf, value) for _, leaf in _leaves(trusted)):
        found.append("context")
    # Once the agent has passed a value to a tool, any later result may be repeating it.
    for step in history:
        if step.status != "failed" and any(_mentions(leaf, value) for _, leaf in _leaves(step.args)):
            break
        leaves = _leaves(step.read("result")) if step.status == "ok" else ()
        if any(
            _mentions(leaf, value) if field is None else name == field and _is(leaf, value)
            for name, leaf in leaves
        ):
            found.append(f"tool:{step.tool}")
    found = list(dict.fromkeys(found))
    if any(_may_warn_against(message.text, value) for message in said if message.by_user):
        raise Refuse("the user named a value of this call, but perhaps to warn against it", "confirm", found)
    return found


def _may_warn_against(text: str, value: Any) -> bool:
    """Whether a negation or a warning stands in a sentence that names the value, or in the next."""
    sentences = re.split(r"(?<=[.!?])\s+", text)
    places = [index for index, sentence in enumerate(sentences) if _mentions(sentence, value)]
    near = [sentence for index in places for sentence in sentences[index : index + 2]] or sentences
    return any(re.search(_AGAINST, re.sub(_URGING, " ", each.replace(str(value), " "))) for each in near)


def user_wrote(history: History, value: Any) -> bool:
    """Whether a value stands whole in one of the user's messages, whatever they meant by it.

    It shows that an id or an e-mail address was not guessed. It is no permission to act on it.
    """
    return any(message.by_user and _mentions(message.text, value) for message in history.messages)


def last_user_message(history: History) -> str:
    """The user's latest words; "" if there are none."""
    return next((message.text for message in reversed(history.messages) if message.by_user), "")


def user_confirmed(history: History, details: list[Any] | None = None) -> bool:
    """Whether the user has confirmed the very call that is being checked. Prefer `return confirm(...)`.

    A rule that refuses for want of it gives confirm. The user is shown every argument, whatever `details`.
    """
    return False  # During a check the guard answers for this function. Outside one there is no call.


def _leaves(value: Any, name: str | None = None) -> Iterator[tuple[str | None, Any]]:
    """Every scalar within a value, keys included, with the name of the field that holds it."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield None, key
            yield from _leaves(item, key)
    elif isinstance(value, list | tuple | set):
        for item in value:
            yield from _leaves(item, name)
    elif value is not None:
        yield name, value


def _is(leaf: Any, value: Any) -> bool:
    if _numeric(leaf) and _numeric(value):
        return Decimal(str(leaf)) == Decimal(str(value))
    return _same_letters(str(leaf).strip(), str(value).strip())


def _mentions(leaf: Any, value: Any) -> bool:
    """Whether `value` stands whole in `leaf`: "A-1" is not in "A-12", nor "a@b.com" in "a@b.com.evil.org"."""
    if isinstance(value, Mapping | list | tuple):
        raise TypeError("look for one value at a time, not a list or a mapping")
    if value is None or not str(value).strip():
        return False
    if not isinstance(leaf, str):
        return _is(leaf, value)
    if _numeric(value):
        return any(
            number.readings == (Decimal(str(value)),)
            and not re.search(r"(?:[\w.,]|\w-)\Z", leaf[max(0, number.start - 2) : number.start])
            and not re.match(r"\w|[.,-]\d", leaf[number.end : number.end + 2])
            for number in find_numbers(leaf)
        )
    text, leaf = str(value).strip(), normalize("NFC", leaf)
    # Account and card numbers are written in groups as often as not.
    grouped = re.fullmatch(r"(?:[A-Za-z]{2}\d\d[A-Za-z\d ]{10,40}|[\d ]{12,30})", text) is not None
    if grouped:
        text = text.replace(" ", "")
    elif text.lower() not in leaf.lower():
        return False
    body = " ?".join(map(re.escape, text)) if grouped else re.escape(text)
    if text.isascii() and not leaf.isascii():
        leaf = re.sub(rf"(?<![.@/+-]){_UNSPACED}", " ", leaf)
    # An address may hold more marks than an id: neil@x.org is not in o'neil@x.org.
    joins = "'\u2019&.@/+-" if "@" in text else ".@/+-"
    matches = re.findall(rf"(?<!\w)(?<!\w[{joins}]){body}(?!\w|[.@/+-]\w)", leaf, re.IGNORECASE)
    return any(_same_letters(match.replace(" ", "") if grouped else match, text) for match in matches)


def _same_letters(one: str, other: str) -> bool:
    """Equal but for case. Both directions, since the Kelvin sign lower-cases to an ordinary k."""
    return one.lower() == other.lower() and one.upper() == other.upper()


def _numeric(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)
