"""Cut a policy's text into headings, paragraphs, list items, tables and fenced code.

This is not a Markdown renderer, which would hide some text, miss the lists of word processors and
contracts, and take a wrapped `> 500` for a quotation. It drops only blank lines, rules across the page, and
the markers of lists, quotes and headings.
"""

import re
import textwrap
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from codeguard._core.errors import PolicyError

# The last two are what Word's bullets become when pasted.
_BULLETS = "\u2022\u2023\u2043\u2219\xb7\u30fb\u25a0-\u25ff\u27a2\u2192\uf0b7\uf0a7"
_ITEM = re.compile(
    rf"(?P<bullet>[-*+\u2013\u2014] +|[{_BULLETS}] *)"
    r"|(?P<number>(?:\d{1,4}\.|\(?(?:\d{1,4}|[a-zA-Z]|[ivx]{2,5}|[IVX]{2,5})\)|(?:[a-z]|[ivx]{2,5})\.) +"
    r"|\d{1,4}[\u3001\uff09] *)"
    # These may be a quantity or an initial, so they start an item but stay in its text.
    r"|(?P<kept>(?=(?:\d{1,3}(?:\.\d{1,3})+\.?|[A-Z]\.|[IVX]{2,5}\.) +[^\sa-z]))"
)
_HEADING = re.compile(r"(#{1,6}) +(\S.*)")
_FENCE = re.compile(r"(`{3,})([^`]*)|(~{3,})(.*)")
_RULE = re.compile(r"[-=*_][-=*_ ]{2,}")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[-|: ]+")
# `> 500` at the start of a wrapped line is a comparison.
_QUOTE = re.compile(r"(?: {0,3}>(?!=| ?[$\u20ac\xa3]?\d(?!\d*[.)] )) ?)+")
_SPACES = re.compile("[\xa0\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\x0b\x0c\x85]")
_INVISIBLE = re.compile("[\u200b\u2060\ufeff\xad]")
_CLOSED = re.compile(r"(?:[.!?:;,}\u3002\uff1a]|\b(?:and|or))[\"'\u201d\u2019)*_]*$")


@dataclass
class Block:
    kind: Literal["heading", "paragraph", "item", "table", "code"]
    line: int
    lines: list[str] = field(default_factory=list)
    # A heading's level, or else the indentation.
    depth: int = 0
    # A list item's marker, or the words after a fence.
    label: str = ""

    @property
    def text(self) -> str:
        text = "\n".join(self.lines)
        return textwrap.dedent(text).strip("\n") if self.kind == "code" else text


def read_blocks(text: str, name: str, first_line: int, *, plain: bool = False) -> list[Block]:
    blocks: list[Block] = []
    current: Block | None = None
    rows = enumerate(pairwise([*text.split("\n"), ""]), first_line)
    for number, (raw, following) in rows:
        row = raw if raw.isascii() and raw.isprintable() else _plain(raw)
        quote = _QUOTE.match(row)
        row = row[quote.end() :] if quote else row
        body, indent = row.strip(), len(row) - len(row.lstrip())
        block = None
        if not body:
            current = None
        elif fence := _FENCE.fullmatch(body):
            block = Block("code", number, depth=indent, label=(fence[2] or fence[4] or "").strip())
            ends = _read_code(block, (code for _, (code, _) in rows), fence[1] or fence[3], bool(quote))
            if not (ends or plain):
                raise PolicyError(
                    "this code block never ends.", f"Close it with {body[:3]}.", f"{name}:{number}"
                )
        elif heading := _HEADING.fullmatch(body):
            title = heading[2].rstrip("#")
            title = title.strip() if title.endswith(" ") else heading[2]
            block = Block("heading", number, [title], len(heading[1]))
        elif _RULE.fullmatch(body):
            if current and current.kind == "paragraph" and len(current.lines) == 1 and body[0] in "=-":
                current.kind, current.depth = "heading", 1 if body[0] == "=" else 2
            current = None
        elif current and current.kind == "table" and "|" in body:
            current.lines.append(body)
        elif body[0] == "|" or ("|" in body and _TABLE_RULE.fullmatch(following)):
            block = Block("table", number, [body], indent)
        elif (item := _ITEM.match(body)) and _starts_item(item, indent, current):
            block = Block("item", number, [body[item.end() :]], indent, item[0].strip())
        elif current and _continues(current, body, indent):
            current.lines.append(body)
        else:
            block = Block("paragraph", number, [body], indent)
        if block:
            blocks.append(block)
            current = None if block.kind in ("code", "heading") else block
    return blocks


def _plain(row: str) -> str:
    return unicodedata.normalize("NFC", _SPACES.sub(" ", _INVISIBLE.sub("", row))).expandtabs(4)


def _continues(current: Block, body: str, indent: int) -> bool:
    """A new sentence back at the margin comes after a list, and is not part of its last item."""
    if current.kind == "item" and indent <= current.depth:
        return not (current.lines[-1].endswith((".", "!", "}")) and body[0].isupper())
    return current.kind != "table"


def _starts_item(item: re.Match[str], indent: int, current: Block | None) -> bool:
    """Tell a list's number from one that ends a wrapped sentence: `at most\\n500. Next`."""
    if current is None or current.kind == "table" or item["bullet"]:
        return True
    in_list = current.kind == "item" and indent <= current.depth
    return (
        in_list or item[0].strip("(). ") in ("1", "a", "i") or bool(_CLOSED.search(current.lines[-1][-12:]))
    )


def _read_code(block: Block, rows: Iterator[str], fence: str, quoted: bool) -> bool:
    """Fill in a fenced block, and say whether its closing fence came."""
    for row in rows:
        row = re.sub(r"^(?: {0,3}> ?)+", "", row) if quoted else row
        code = row.strip()
        if code.startswith(fence) and not code.strip(fence[0]):
            return True
        block.lines.append(code and _plain(row[: len(row) - len(row.lstrip())]) + code)
    return False
