"""From a policy's blocks to its sentences: what each stands under, and which marks and pins cover it."""

import re
from dataclasses import replace
from typing import Literal, NamedTuple

from codeguard._core.errors import PolicyError, located
from codeguard._core.rules import Sentence
from codeguard._policy.blocks import Block, read_blocks
from codeguard._policy.marks import Piece, read_pieces, refuse_two_sentences
from codeguard._policy.pins import pinned, read_pin

_ONLY_MARKS = re.compile(r"(?:\{ *(?:#|waive|shadow)[^{}]*\}\s*)+")
_FULL_STOP = re.compile(r"\.(\s|$)")
_NESTED_LISTS = 32


def read_sentences(text: str, name: str, first_line: int = 1, *, plain: bool = False) -> tuple[Sentence, ...]:
    """In a `plain` file, which was not written for codeguard, nothing is a mark or a pin."""
    sentences: list[Sentence] = []
    outline = _Outline()
    above = 0  # Where the last block's sentences start.
    for number, block in enumerate(read_blocks(text, name, first_line, plain=plain)):
        with located(f"{name}:{block.line}"):
            if not plain and (pin := read_pin(block)):
                sentences[above:] = pinned(sentences[above:], pin)
                continue
            if not plain and sentences and block.kind != "code" and _ONLY_MARKS.fullmatch(block.text):
                sentences[-1] = _marked(sentences[-1], block, name)
                continue
        if not (pieces := _pieces(block, name, plain)):
            continue
        style = _style(block.label) if block.kind == "item" else None
        above, under, kind = len(sentences), outline.enter(block, style), _kind(block, pieces[0].text)
        label = "" if style in (None, "-") else block.label
        parent = sentences[under[-1]] if under else None
        for index, piece in enumerate(pieces, above):
            if parent:
                piece.waiver, piece.shadow = piece.waiver or parent.waiver, piece.shadow or parent.shadow
            sentences.append(
                Sentence(index, kind=kind, block=number, under=under, label=label, **vars(piece))
            )
            label = ""
        outline.leave(block, style, sentences[-1])
    _check_ids(sentences, name)
    # A heading with code, or with nothing under it, is no mere title.
    parents = {index for sentence in sentences for index in sentence.under}
    others = any(s.kind != "heading" for s in sentences)
    for s in sentences:
        if s.kind == "heading" and (s.pin or (others and s.index not in parents)):
            sentences[s.index] = replace(s, kind="text")
    return tuple(sentences)


def _kind(block: Block, text: str) -> Literal["text", "heading", "table"]:
    if block.kind == "heading" and not text.endswith((".", "!", "\u3002")):
        return "heading"
    return "table" if block.kind == "table" else "text"


class _Open(NamedTuple):
    """A heading, a list's item or its introduction, by the index of its last sentence."""

    sentence: int
    depth: int
    # That of an item's marker. An introduction has none.
    style: str | None = None
    colon: bool = False


class _Outline:
    """What is open at a point in the document, outermost first."""

    def __init__(self) -> None:
        self.headings: list[_Open] = []
        self.lists: list[_Open] = []

    def enter(self, block: Block, style: str | None) -> tuple[int, ...]:
        """Close what ends before this block, and say what it stands under."""
        depth, lists = block.depth, self.lists
        if block.kind == "heading":
            self.headings, lists = [each for each in self.headings if each.depth < depth], []
        elif block.kind == "item":
            lists = [each for each in lists if each.depth <= depth or each.style is None]
            peers = [n for n, each in enumerate(lists) if (each.depth, each.style) == (depth, style)]
            del lists[peers[0] if peers else _NESTED_LISTS :]
            # Without indentation, only a colon says that a list of another style lies within an item.
            while lists and lists[-1].depth == depth and not lists[-1].colon:
                lists.pop()
        elif block.kind == "paragraph" or not (lists and lists[-1].colon):
            lists = [each for each in lists if each.depth < depth and each.style is not None]
        self.lists = lists
        return tuple(each.sentence for each in self.headings + lists)

    def leave(self, block: Block, style: str | None, last: Sentence) -> None:
        colon = last.text.rstrip("*_").endswith((":", "\uff1a"))
        if block.kind == "heading":
            self.headings.append(_Open(last.index, block.depth))
        elif block.kind == "item" or (block.kind == "paragraph" and colon):
            self.lists.append(_Open(last.index, block.depth, style, colon))


def _style(label: str) -> str:
    """A list's marker with its counting taken out: `12.` gives `1.`, and every bullet `-`."""
    if not any(map(str.isalnum, label)):
        return label and "-"
    return re.sub("[a-z]+", "a", re.sub("[A-Z]+", "A", re.sub(r"\d+", "1", label)))


def _pieces(block: Block, name: str, plain: bool) -> list[Piece]:
    text, lines = block.text, block.lines
    if block.kind == "code":
        return [Piece(text, block.line, block.line + len(lines) + 1)] if text else []
    if block.kind in ("table", "heading"):
        pieces = read_pieces(text, name, block.line, whole=True, plain=plain)
        if len(pieces) > 1:
            fix = "on a line of its own under the table" if block.kind == "table" else "at its end"
            place = f"{name}:{pieces[0].end_line}"
            raise PolicyError(f"a mark covers the whole {block.kind}.", f"Put it {fix}.", place)
        return pieces
    one_to_a_line = lines[1:] and all(line[:1].isupper() for line in lines) and not _FULL_STOP.search(text)
    parts = enumerate(lines if one_to_a_line else [text], block.line)
    pieces = [piece for line, part in parts for piece in read_pieces(part, name, line, plain=plain)]
    for piece in pieces:
        piece.text = piece.text.replace("\n", " ")
    return pieces


def _marked(sentence: Sentence, block: Block, name: str) -> Sentence:
    """The sentence above a block that holds only marks."""
    (marks,) = read_pieces(f"Rule. {block.text}", name, block.line)
    if sentence.pin:
        raise PolicyError("put this mark at the end of its rule, above the code.")
    if sentence.kind == "text" and (marks.waiver or marks.shadow):
        refuse_two_sentences(sentence.text)
    given = {key: getattr(marks, key) or getattr(sentence, key) for key in ("id", "waiver", "shadow")}
    return replace(sentence, **given)


def _check_ids(sentences: list[Sentence], name: str) -> None:
    seen: dict[str, Sentence] = {}
    for sentence in sentences:
        first = seen.setdefault(sentence.id, sentence) if sentence.id else sentence
        if first is not sentence and not (sentence.pin and first.block == sentence.block):
            place = f"{name}:{sentence.line}"
            raise PolicyError(f"the id {sentence.id!r} is taken, on line {first.line}.", "Rename one.", place)
