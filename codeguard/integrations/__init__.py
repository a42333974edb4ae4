"""Guards for plain functions and hand-written agent loops. This module imports no framework.

The adapters for frameworks are the modules `langchain`, `openai_agents` and `pydantic_ai` in this package.
"""

from codeguard.integrations._functions import GuardedTools, Refusal, RefusalError
from codeguard.integrations._supervisor import UnfinishedError
from codeguard.integrations._tools import UnguardedToolWarning, save_tools

__all__ = ["GuardedTools", "Refusal", "RefusalError", "UnfinishedError", "UnguardedToolWarning", "save_tools"]
