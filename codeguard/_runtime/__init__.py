"""Decides with compiled rules. Nothing here knows of a model."""

from codeguard._runtime.engine import Engine, Isolation, engine_of

__all__ = ["Engine", "Isolation", "engine_of"]
