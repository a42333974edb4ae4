"""Gets from a policy to an engine: from its compiled file, from the cache, or through the compiler."""

from codeguard._programs.build import Options
from codeguard._programs.program import Program

__all__ = ["Options", "Program"]
