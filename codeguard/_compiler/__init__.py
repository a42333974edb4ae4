"""Turns a policy into checked programs. docs/compiling.md describes the steps.

`pipeline` runs the steps for every model: `reuse` keeps what has not changed, `writing` examines and repairs
each rule's code, `crosscheck` compares it with a second program, and `flags` says what is left in doubt.
The questions are in `chat` for a large model, and in `compact` for a small one.
"""

from codeguard._compiler.pipeline import compile_policy
from codeguard._compiler.prompting import prompts_hash

__all__ = ["compile_policy", "prompts_hash"]
