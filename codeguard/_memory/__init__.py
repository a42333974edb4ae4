"""(policy, plan, code) examples, of which the nearest go into the compiler's prompts."""

from codeguard._memory.example import Example
from codeguard._memory.learning import learn
from codeguard._memory.retrieval import Memory, open_memory

__all__ = ["Example", "Memory", "learn", "open_memory"]
