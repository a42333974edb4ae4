"""Turns a policy into checked programs. docs/compiling.md describes the steps.

outline splits the policy into jobs, reuse keeps what has not changed, writing gets each job its code,
checks and crosscheck test it, and pipeline runs these in order. A small model is asked as in compact.
"""

from codeguard._compiler.pipeline import compile_policy
from codeguard._compiler.prompting import prompts_hash

__all__ = ["compile_policy", "prompts_hash"]
