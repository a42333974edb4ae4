"""How a large model is asked: in a conversation, for whole plans and programs."""

from codeguard._compiler.chat.outline import make_outline
from codeguard._compiler.chat.second import read_again
from codeguard._compiler.chat.writer import ChatWriter as Writer

__all__ = ["Writer", "make_outline", "read_again"]
