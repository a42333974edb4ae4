"""From a policy's blocks to its sentences: what each stands under, and which marks and pins cover it."""

import re
import textwrap
from dataclasses import replace
from typing import Literal, cast

from codeguard._core.errors import PolicyError, located
from codeguard._core.rules import PARAMETERS, Moment, Pin, Sentence
from codeguard._policy.blocks import Block, read_blocks
from codeguard._policy.inert import cannot_object
from codeguard._policy.marks import Piece, read_pieces, refuse_two_sentences

DEFINITION = re.compile(r"^def +(check|finish|after) *\(", re.MULTILINE)
_FENCE = "Open the block with ```python check, followed by any tool names."
_NESTED_LISTS = 32
# The one rule that is kept by code which never objects.
_PERMITS_ALL = re.compile(
    r"(?:anything goes|(?:any|every)thing is allowed|allow (?:any|every)thing)\.?", re.I
)


def read_advice(text: str, name: str) -> tuple[Sentence, ...]:
    """The sentences of a file that was not written for codeguard, in which nothing is a mark or a pin."""
    return tuple(replace(s, advice=True) for s in read_sentences(text, name, plain=True))


def read_sentences(text: str, name: str, first_line: int = 1, *, plain: bool = False) -> tuple[Sentence, ...]:
    blocks = read_blocks(text, name, first_line, plain=plain)
    sentences: list[Sentence] = []
    outline = _Outline()
    above = 0
    for number, block in enumerate(blocks):
        if block.kind == "code" and not plain:
            with located(f"{name}:{block.line}"):
                if pin := _pin(block):
                    sentences[above:] = _pinned(sentences[above:], pin)
                    continue
        pieces = _pieces(block, name, sentences[above:], plain)
        if pieces is None:
            sentences[-1] = _marked(sentences[-1], block, name)
            continue
        if not pieces:
            continue
        above = len(sentences)
        under = outline.enter(block)
        parent = sentences[under[-1]] if under else None
        kind = _kind(block, pieces[0].text)
        label = block.label if block.kind == "item" and _style(block) != "-" else ""
        for piece in pieces:
            if parent:
                piece.waiver, piece.shadow = piece.waiver or parent.waiver, piece.shadow or parent.shadow
            sentences.append(
                Sentence(len(sentences), kind=kind, block=number, under=under, label=label, **vars(piece))
            )
            label = ""
        outline.leave(block, sentences[-1])
    _check_ids(sentences, name)
    # A heading with code, or with nothing under it, is no mere title.
    parents = {index for sentence in sentences for index in sentence.under}
    others = any(s.kind != "heading" for s in sentences)
    return tuple(
        replace(s, kind="text")
        if s.kind == "heading" and (s.pin or (s.index not in parents and others))
        else s
        for s in sentences
    )


def _kind(block: Block, text: str) -> Literal["text", "heading", "table"]:
    if block.kind == "heading" and not text.endswith((".", "!", "\u3002")):
        return "heading"
    return "table" if block.kind == "table" else "text"


class _Outline:
    """The headings and list introductions that are open at a point in the document."""

    def __init__(self) -> None:
        self.headings: list[tuple[int, int]] = []
        # (indentation, marker style or None for a paragraph, sentence index, whether it ends in a colon)
        self.lists: list[tuple[int, str | None, int, bool]] = []

    def enter(self, block: Block) -> tuple[int, ...]:
        if block.kind == "heading":
            self.headings = [entry for entry in self.headings if entry[0] < block.depth]
            self.lists = []
        elif block.kind == "item":
            self.lists = [entry for entry in self.lists if entry[0] <= block.depth or entry[1] is None]
            peers = [n for n, entry in enumerate(self.lists) if entry[:2] == (block.depth, _style(block))]
            del self.lists[peers[0] if peers else _NESTED_LISTS :]
            # Without indentation, only a colon says that a list of another style lies within an item.
            while self.lists and (last := self.lists[-1])[0] == block.depth and not last[3]:
                self.lists.pop()
        elif block.kind == "paragraph" or not (self.lists and self.lists[-1][3]):
            self.lists = [entry for entry in self.lists if entry[0] < block.depth and entry[1] is not None]
        return (*(index for _, index in self.headings), *(entry[2] for entry in self.lists))

    def leave(self, block: Block, last: Sentence) -> None:
        colon = last.text.rstrip("*_").endswith((":", "\uff1a"))
        if block.kind == "heading":
            self.headings.append((block.depth, last.index))
        elif block.kind == "item":
            self.lists.append((block.depth, _style(block), last.index, colon))
        elif block.kind == "paragraph" and colon:
            self.lists.append((block.depth, None, last.index, colon))


def _style(block: Block) -> str:
    label = re.sub(r"\d+", "1", block.label)
    return (
        re.sub("[a-z]+", "a", re.sub("[A-Z]+", "A", label)) if re.search(r"\w", label) else label[:1] and "-"
    )


def _pieces(block: Block, name: str, above: list[Sentence], plain: bool) -> list[Piece] | None:
    """A block's sentences, or None if it holds only marks for the sentence above it."""
    text = block.text
    if block.kind == "code":
        code = textwrap.dedent(text).strip("\n")
        return [Piece(code, block.line, block.line + len(block.lines) + 1)] if code else []
    if not plain and DEFINITION.search(text):
        raise PolicyError("a rule's code must stand in a fenced block.", _FENCE, f"{name}:{block.line}")
    if not plain and above and re.fullmatch(r"(?:\{ *(?:#|waive|shadow)[^{}]*\}\s*)+", text):
        return None
    if block.kind in ("table", "heading"):
        pieces = read_pieces(text, name, block.line, whole=True, plain=plain)
        if len(pieces) > 1:
            fix = "on a line of its own under the table" if block.kind == "table" else "at its end"
            raise PolicyError(
                f"a mark covers the whole {block.kind}.", f"Put it {fix}.", f"{name}:{pieces[0].end_line}"
            )
        return pieces
    if (
        block.lines[1:]
        and all(line[:1].isupper() for line in block.lines)
        and not re.search(r"\.(\s|$)", text)
    ):
        # One rule to a line, with no full stops.
        numbered = enumerate(block.lines, block.line)
        return [piece for n, line in numbered for piece in read_pieces(line, name, n, plain=plain)]
    pieces = read_pieces(text, name, block.line, plain=plain)
    for piece in pieces:
        piece.text = " ".join(piece.text.split("\n"))
    return pieces


def _marked(sentence: Sentence, block: Block, name: str) -> Sentence:
    (marks,) = read_pieces(f"Rule. {block.text}", name, block.line)
    if sentence.pin:
        raise PolicyError(
            "put this mark at the end of its rule, above the code.", place=f"{name}:{block.line}"
        )
    if sentence.kind == "text" and (marks.waiver or marks.shadow):
        with located(f"{name}:{block.line}"):
            refuse_two_sentences(sentence.text)
    return replace(
        sentence,
        id=marks.id or sentence.id,
        waiver=marks.waiver or sentence.waiver,
        shadow=marks.shadow or sentence.shadow,
    )


def _pin(block: Block) -> Pin | None:
    words = block.label.replace(",", " ").split()
    code = textwrap.dedent(block.text).strip("\n")
    defined = DEFINITION.findall(code)
    if len(words) < 2 or words[0].lower() != "python" or words[1] not in PARAMETERS:
        python = bool(words) and words[0].lower().startswith("py") and len(words) > 1 and "=" not in words[1]
        if defined or python or re.search(r"\b(check|finish|after)\b", block.label):
            raise PolicyError(f"```{block.label} does not pin a rule's code.", _FENCE)
        return None
    if not defined or (words[1] != "check" and words[1] not in defined):
        moment = cast(Moment, words[1])
        raise PolicyError(f"this block must define `def {moment}({', '.join(PARAMETERS[moment])}):`.")
    if words[2:] and "check" not in defined:
        raise PolicyError(f"`{defined[0]}` runs once for a whole run.", "Remove the tool names.")
    if odd := [word for word in words[2:] if not re.fullmatch(r"\w(?:[\w.:/-]*\w)?", word)]:
        raise PolicyError(f"{odd[0]!r} is not a tool name.", _FENCE)
    return Pin(code + "\n", tuple(dict.fromkeys(words[2:])) or None)


def _pinned(block: list[Sentence], pin: Pin) -> list[Sentence]:
    """A paragraph as one pinned rule. A sentence of it that is waived stays waived."""
    if not block:
        raise PolicyError("this code has no rule above it.", "Say in a sentence what it enforces.")
    if any(sentence.pin for sentence in block):
        raise PolicyError("the rule above already has its code.", "Give this block a sentence of its own.")
    covered = [sentence for sentence in block if not sentence.waiver]
    if not covered:
        raise PolicyError("the rule above is waived, so this code would never run.", "Remove one of them.")
    ids = [sentence.id for sentence in covered if sentence.id]
    if len(ids) > 1:
        raise PolicyError(
            f"the code covers the whole paragraph above, which has the ids {' and '.join(ids)}.",
            "Put a blank line between its rules.",
        )
    if len({sentence.shadow for sentence in covered}) > 1:
        raise PolicyError(
            "the code covers the whole paragraph above, but {shadow} covers only part of it.",
            "Mark each of its sentences, or give the marked one a paragraph and code of its own.",
        )
    permits = all(_PERMITS_ALL.fullmatch(sentence.text) for sentence in covered)
    if not permits and cannot_object(pin.code, DEFINITION.findall(pin.code)[0]):
        raise PolicyError(
            "this code can never object, so its rule is not enforced.",
            "Make it `return deny(...)` where the rule is broken, or remove it and end the "
            "rule with {waive: reason}.",
        )
    return [s if s.waiver else replace(s, pin=pin, id=ids[0] if ids else None) for s in block]


def _check_ids(sentences: list[Sentence], name: str) -> None:
    seen: dict[str, Sentence] = {}
    for sentence in sentences:
        first = seen.setdefault(sentence.id, sentence) if sentence.id else sentence
        if first is not sentence and not (sentence.pin and first.block == sentence.block):
            raise PolicyError(
                f"the id {sentence.id!r} is taken, on line {first.line}.",
                "Rename one.",
                f"{name}:{sentence.line}",
            )
