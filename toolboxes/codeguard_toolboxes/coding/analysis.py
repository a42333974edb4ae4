"""The hosts' tools and the commands that print credentials, for toolboxes that build on this one."""

from ._harms import PRINTS_CREDENTIALS, SECRET_NAME
from ._patches import Edit
from ._tools import Request, read_call

__all__ = ["PRINTS_CREDENTIALS", "SECRET_NAME", "Edit", "Request", "read_call"]
