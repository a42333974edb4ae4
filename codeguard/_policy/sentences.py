"""From a policy's blocks to its sentences: what each stands under, and which marks and pins cover it."""

import re
from dataclasses import replace
from typing import Literal

from codeguard._core.errors import PolicyError, located
from codeguard._core.rules import Sentence
from codeguard._policy.blocks import Block, read_blocks
from codeguard._policy.marks import Piece, read_pieces, refuse_two_sentences
from codeguard._policy.pins import pinned, read_pin

_ONLY_MARKS = re.compile(r"(?:\{ *(?:#|waive|shadow)[^{}]*\}\s*)+")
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
        above, under, kind = len(sentences), outline.enter(block), _kind(block, pieces[0].text)
        label = block.label if block.kind == "item" and _style(block) != "-" else ""
        parent = sentences[under[-1]] if under else None
        for index, piece in enumerate(pieces, above):
            if parent:
                piece.waiver, piece.shadow = piece.waiver or parent.waiver, piece.shadow or parent.shadow
            sentences.append(
                Sentence(index, kind=kind, block=number, under=under, label=label, **vars(piece))
            )
            label = ""
        outline.leave(block, sentences[-1])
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
    """A list's marker with its counting taken out: `12.` gives `1.`, and every bullet `-`."""
    if not re.search(r"\w", block.label):
        return block.label and "-"
    return re.sub("[a-z]+", "a", re.sub("[A-Z]+", "A", re.sub(r"\d+", "1", block.label)))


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
    one_to_a_line = all(line[:1].isupper() for line in lines) and not re.search(r"\.(\s|$)", text)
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
