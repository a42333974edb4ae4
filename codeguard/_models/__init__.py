"""Language models behind one small interface. Nothing heavy is imported until a model is asked."""

import os
import shutil
from collections.abc import Callable

from codeguard._models.base import CallableModel, Messages, Model, Reply, Token, UnusableReply

__all__ = [
    "Messages",
    "Model",
    "ModelSpec",
    "Reply",
    "Token",
    "UnusableReply",
    "larger_models",
    "resolve_model",
]

ModelSpec = str | Model | Callable[..., str] | None

# Models that can write any rule, by the program or the key which shows that this machine has them.
_PROGRAMS = {"claude": "command:claude -p", "codex": "command:codex exec", "gemini": "command:gemini"}
_KEYS = {
    "ANTHROPIC_API_KEY": "anthropic/claude-sonnet-4-5",
    "OPENAI_API_KEY": "openai/gpt-5",
    "GEMINI_API_KEY": "gemini/gemini-2.5-pro",
}


def larger_models() -> str:
    """Advice for a rule that is beyond the embedded model."""
    names = [name for program, name in _PROGRAMS.items() if shutil.which(program)]
    names += [name for key, name in _KEYS.items() if os.environ.get(key)]
    if not names:
        return 'CODEGUARD_MODEL can name a larger model, such as "openai/gpt-5" or "command:claude -p"'
    return "for a larger model on this machine, set CODEGUARD_MODEL to " + " or ".join(
        f'"{n}"' for n in names
    )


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
