"""Finds unwritten obligations: a model reads a trajectory in windows while code keeps the list."""

from codeguard._obligations.finder import find_obligations

__all__ = ["find_obligations"]
