"""(policy, plan, code) examples, of which the nearest go into the compiler's prompts."""

from codeguard._compiler.memory.example import Example
from codeguard._compiler.memory.learning import learn
from codeguard._compiler.memory.retrieval import Memory, open_memory

__all__ = ["Example", "Memory", "learn", "open_memory"]
