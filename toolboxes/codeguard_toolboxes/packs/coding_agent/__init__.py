"""`pack:coding-agent`: what a coding agent should not do in any project."""

from pathlib import Path

POLICY = Path(__file__).parent / "policy.md"
