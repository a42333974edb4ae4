"""How a small model is asked: one sentence at a time, in questions that it answers in one line."""

from codeguard._compiler.compact.outline import make_outline
from codeguard._compiler.compact.writer import CompactWriter as Writer
from codeguard._compiler.compact.writer import read_again

__all__ = ["Writer", "make_outline", "read_again"]
