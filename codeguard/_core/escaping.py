"""Keeps text that an agent wrote from posing as ours, in a terminal or in a message."""

import re

# Control characters, line separators, lone surrogates, and marks that hide or reorder text.
# The zero-width joiners stay: Persian, the Indic scripts and emoji are spelt with them.
_UNSAFE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ud800-\udfff\ufeff\ufff9-\ufffb"
    "\U000e0000-\U000e007f]"
)


def one_line(text: str) -> str:
    """The text with a visible escape for whatever could end its line, move the cursor or reorder it."""
    return text if text.isprintable() else _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def printable(text: str) -> str:
    """As `one_line`, for text whose line breaks and tabs are our own."""
    return _UNSAFE.sub(lambda match: match[0] if match[0] in "\n\t" else ascii(match[0])[1:-1], text)
