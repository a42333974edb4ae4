"""Guards for plain functions, and the `Enforcer` that every adapter is built on. It imports no framework.

The adapters for frameworks are the modules `langchain`, `openai_agents` and `pydantic_ai` in this package.
"""

from codeguard.integrations._arguments import ToolCall
from codeguard.integrations._checked_call import Approval, CheckedCall
from codeguard.integrations._enforcer import Enforcer, UnfinishedError
from codeguard.integrations._functions import GuardedTools, Refusal, RefusalError
from codeguard.integrations._origin import Origin, ToolResult
from codeguard.integrations._tools import UnguardedToolError, UnguardedToolWarning, save_tools

__all__ = [
    "Approval",
    "CheckedCall",
    "Enforcer",
    "GuardedTools",
    "Origin",
    "Refusal",
    "RefusalError",
    "ToolCall",
    "ToolResult",
    "UnfinishedError",
    "UnguardedToolError",
    "UnguardedToolWarning",
    "save_tools",
]
