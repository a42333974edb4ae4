"""The tree-sitter grammar, and the refusal that every stage of the analysis raises."""

from functools import cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from codeguard import Refuse


class Unreadable(Refuse):
    """What a command line does cannot be told from its text, so a person is asked."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"the command cannot be analysed: {cause}", "escalate")
        self.cause = cause


def excerpt(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def text_of(node: Node) -> str:
    return (node.text or b"").decode()


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


def tree(text: str) -> Node:
    # A parser holds state, so threads cannot share one.
    return Parser(_language()).parse(text.encode()).root_node


def substitution_length(text: str) -> int:
    """The length of the `$(...)`, `<(...)` or `>(...)` that `text` starts with."""
    end = 0
    for _ in range(200):
        end = text.find(")", end) + 1
        if not end:
            break
        candidate = "$(" + " " + text[2:end]
        root = tree(candidate)
        node = root.named_descendant_for_byte_range(0, 2)
        if not root.has_error and node and node.end_byte == len(candidate.encode()):
            return end
    raise Unreadable(f"the end of {excerpt(text)} was not found")
