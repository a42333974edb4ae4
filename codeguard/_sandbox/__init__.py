"""Runs a rule's code with read-only inputs, a step budget and no way out. docs/security.md has the layers.

syntax refuses, rewrite guards, load binds, evaluate runs; pool and worker do the same in another process.
"""

from codeguard._sandbox.language import LANGUAGE
from codeguard._sandbox.load import problems
from codeguard._sandbox.syntax import moment_of

__all__ = ["LANGUAGE", "moment_of", "problems"]
