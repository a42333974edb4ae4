"""Language models behind one small interface. Nothing heavy is imported until a model is asked."""

import os
from collections.abc import Callable

from codeguard._models.base import CallableModel, Messages, Model, Reply, UnusableReply

__all__ = ["Messages", "Model", "ModelSpec", "Reply", "UnusableReply", "resolve_model"]

ModelSpec = str | Model | Callable[..., str] | None


def resolve_model(spec: ModelSpec = None) -> Model:
    """The model that `spec` names, else `CODEGUARD_MODEL`, else the embedded one. Loads nothing."""
    if spec is None:
        spec = os.environ.get("CODEGUARD_MODEL", "").strip() or "local"
    if isinstance(spec, Model):
        return spec
    if callable(spec):
        return CallableModel(spec)
    if not isinstance(spec, str):
        raise TypeError(
            'a model is a litellm name such as "openai/gpt-5", "local", "local:NAME_OR_PATH", '
            f'"command:PROGRAM ARGS", or a function from messages to text, not {type(spec).__name__}'
        )
    name = spec.strip()
    if not name:
        raise ValueError('the name of the model is empty; give a litellm name or "local"')
    if name == "local" or name.startswith("local:"):
        from codeguard._models.local import LocalModel

        return LocalModel(name)
    if name.startswith("command:"):
        from codeguard._models.command import CommandModel

        return CommandModel(name)
    from codeguard._models.hosted import HostedModel

    return HostedModel(name)
