"""Finds the text of here-documents by Bash's rule."""

import re

from ._parser import Unreadable, tree
from ._words import Part, Parts, read_text

OPENER = re.compile(
    rb"""(?<!<)<<(?P<tabs>-?+)[ \t]*"""
    rb"""(?P<marker>(?P<bare>[\w.\x80-\xff-]+)|\\[\w.-]+|'[^'\n\\]+'|"[^"\n\\$`]+")(?=[ \t\n;&|<>)])"""
)
# Each takes a pass over the line.
_MOST = 50
# A line break directly in one of these starts a waiting here-document. One in a word does not.
_BETWEEN_COMMANDS = frozenset(
    {"program", "list", "pipeline", "redirected_statement", "subshell", "compound_statement", "do_group"}
    | {"if_statement", "elif_clause", "else_clause", "for_statement", "while_statement"}
    | {"function_definition"}
)


def misplaced_end(marker: str) -> Unreadable:
    return Unreadable(f"put {marker} alone on the line that ends its here-document, only there")


def read_document(source: bytes, at: int, begin: int) -> tuple[Parts, int]:
    """The text, from `begin`, of the here-document whose `<<` is `at`, and where its closing word ends."""
    opener = OPENER.match(source, at)
    assert opener
    marker = opener["marker"]
    word = marker[1:-1] if marker[0] in b"'\"" else marker.removeprefix(b"\\")
    closer = re.compile((rb"^\t*" if opener["tabs"] else b"^") + re.escape(word) + b"$", re.M)
    if not (end := closer.search(source, begin)):
        raise misplaced_end(marker.decode())
    body = source[begin : end.start()].decode()
    if opener["bare"] and "\\\n" in body:
        joined = source[begin : end.end()].replace(b"\\\n", b"")
        if not (again := closer.search(joined)) or again.end() != len(joined):
            raise misplaced_end(marker.decode())
    if opener["tabs"]:
        body = re.sub(r"(?m)^\t+", "", body)
    return read_text(body) if opener["bare"] else (Part("text", body, True),), end.end()


def set_aside(line: str) -> tuple[str, dict[int, Parts]]:
    """The line with `< END` for each `<<END` and blanks for its text, and the texts by the offset of `<`.

    Where that might not mean the same, there are no texts.
    """
    source, at = line.encode() + b"\n", 0
    documents: dict[int, Parts] = {}
    breaks = []
    for _ in range(_MOST):
        if not (opener := OPENER.search(source, at)):
            break
        start, at = opener.span()
        node = tree(source.decode()).descendant_for_byte_range(start, start + 2)
        if not node or node.type not in ("<<", "<<-"):
            continue
        newline = source.index(b"\n", at)
        if b"<<" in source[at:newline] or source.endswith(b"\\", 0, newline):
            return line, {}
        documents[start], end = read_document(source, start, newline + 1)
        head = b"<".ljust(opener.start("marker") - start) + source[opener.start("marker") : newline + 1]
        source = source[:start] + head + re.sub(rb"[^\n]", b" ", source[newline + 1 : end]) + source[end:]
        breaks.append(newline)
    root = tree(source.decode())
    for newline in breaks:
        node = root.named_descendant_for_byte_range(newline, newline + 1)
        while node:
            if node.type not in _BETWEEN_COMMANDS or source.startswith(b"((", node.start_byte):
                return line, {}
            node = node.parent
    return source[:-1].decode(), documents
