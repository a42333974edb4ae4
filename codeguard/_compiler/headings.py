"""Finds the headings that are more than titles, as in "## Never refund over $500"."""

import re

from codeguard._core.rules import Sentence
from codeguard._policy import Policy

UNREAD_TITLE = "a heading that no model read, taken for a title"
_TITLE_WORDS = 4
_NUMBERING = re.compile(
    r"(?i)^(?:(?:section|part|chapter) )?\d{1,2}(?:(?:\.\d+)*[.):]|(?:\.\d+)+) "
    r"| \(?(?:v|version )\d[\d.]*\)?$| \(20\d\d\)$"
)
# Scripts that put no space between words: Thai, Lao, Burmese, Khmer, Japanese and Chinese.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_WORD = re.compile(r"[^\s!-&(-/:-@\[-`{-~\u2010-\u206f\u2190-\u2bff\ufe0f\U0001f000-\U0001faff]+")
_JOINING = {"a", "an", "the", "and", "of", "und", "et", "y", "e"}
# These two only ever refuse: a word that they lack is no ground for anything.
_DOUBTFUL = re.compile(
    r"[\d$\u20ac\xa3\xa5%<>=]|n't\b|금지|^(?:no-(?!show)|zero )|[\u7981\u4e0d\u52ff]|(?<![\w-])(?:"
    r"never|always|only|no|not|none|nobody|cannot|must|shall|should|needs?|require[sd]?|mandatory|avoid|ask|"
    r"forbid\w*|prohibit\w*|disallow\w*|ban|banned|deny|denied|refuse|reject|block|blocked|stop|off-limits|"
    r"is|are|be|may|can|will|every\w*|all|each|any\w*|nothing|"
    r"before|unless|without|except|kein\w*|nie|niemals|nicht|nur|verboten|jamais|pas|aucune?|interdit\w*|nunca"
    r")(?![\w-])"
)
_COMMAND = re.compile(
    r"(?:apply|call|check|confirm|contact|disable|encrypt|enforce|escalate|follow|halve|ignore|keep|lock|log|lower"
    r"|add|bypass|delete|drop|ensure|maintain|skip|notify|obey|protect|raise|reduce|remove|respect|restrict"
    r"|sign|suspend|tell|use|verify|wait) |.*[^e]ed$"
)
_KINDS = (
    r"(?:polic(?:y|ies)|(?:rule|guide|guideline|handbook|manual|procedure|principle|convention|standard|limit"
    r"|practice|requirement|consideration|workflow|term|tool|agent|assistant|bot|example|reference|overview"
    r"|control|protection|database|guardrail|instruction|permission|restriction|operation|matter)s?"
    r"|support|desk|service|management|handling|usage|structure|basics|summary|books|safety|security|privacy|compliance"
    r"|\w*richtlinien?|\w*regeln|politique|r\xe8gles|pol[i\xed]tica|reglas|regras|regole|правила|политика)"
)
# The forms in which a heading names the document or a topic.
_TITLE = re.compile(
    rf"(?:(?:the|an?) )?(?:(?!(?:the|an?|to|with|by|via|y?our) )\S+ ){{0,3}}{_KINDS}"
    rf"|{_KINDS} (?:of|for|on|f\xfcr|de|des|du|di) .+"
    r"|(?:the|an?) (?:\S+'s )?\S+"
    r"|\S+(?: \S+)? (?:and|und|et|y) \S+(?<!ly)"
    r"|\w{3,}ing (?:the|an?|with) .+|(?:handling|managing|processing|using) \S+"
    r"|\S{0,6}(?:政策|规则|規則|指南|规定|規定|規約|ポリシー|ルール)|\S+ (?:정책|규칙)"
)


def is_plain_title(heading: Sentence, policy: Policy) -> bool:
    """Whether there is ground to hold that a heading, which no model reads, adds nothing to the policy."""
    text = _plain(_NUMBERING.sub("", heading.text))
    words = _WORD.findall(text.replace("&", " and "))
    if len(text.replace(" the ", " ").split()) > _TITLE_WORDS or _DOUBTFUL.search(text):
        return False
    if len(words) == 1 and (len(words[0]) < 3 or not _UNSPACED.search(text)):
        return True
    # "Refunds, returns and fees" is a list, but "Hash passwords and tokens" is not.
    phrase = " ".join(words)
    is_clause = len(words) > 3 and words[-2] in _JOINING and "," not in text
    if _TITLE.fullmatch(phrase) and not is_clause and not _COMMAND.match(phrase):
        return True
    below = [s for s in policy.sentences if heading.index in s.under and s.kind != "heading"]
    tools = [tool.name for tool in policy.tools] + [n for s in below if s.pin for n in s.pin.tools or ()]
    said = _plain(" ".join([*(s.text for s in below), *tools]))
    known = set(map(_singular, {*_WORD.findall(said), *_JOINING}))
    return all(word in said if _UNSPACED.search(word) else _singular(word) in known for word in words)


def _plain(text: str) -> str:
    return text.replace("\u2019", "'").lower()


def _singular(word: str) -> str:
    return re.sub(r"(?:'s|ies|e?s|e|y)$", "", word) if len(word) > 3 else word
