"""The tools and the context that a policy is compiled for when a hook enforces it."""

import json
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

from codeguard._core.errors import CodeguardError
from codeguard._hook.hosts import Json
from codeguard._loading import compiled_file
from codeguard._policy import Policy, needs_model

FACTS = {
    "cwd": "The folder in which the agent stands.",
    "session_id": "The agent's session.",
    "permission_mode": "Such as default, plan, acceptEdits or bypassPermissions. Not every host says.",
    "agent_id": "Present only in a subagent's calls.",
    "agent_type": "The kind of subagent, such as Explore. Absent otherwise.",
}
CONTEXT = {
    "type": "object",
    "properties": {
        "now": {"type": "string", "format": "date-time"},
        **{name: {"type": "string", "description": meaning} for name, meaning in FACTS.items()},
    },
    "required": ["now"],
    "additionalProperties": True,
}


def built_in_tools() -> list[Json]:
    """Compiled files hold a hash of these, so a change to them makes users' files stale."""
    tools: list[Json] = json.loads(Path(__file__).with_name("tools.json").read_bytes())
    return tools


def stand_in(name: str) -> Json:
    """A tool whose arguments are not known."""
    return {"name": name, "description": "", "parameters": {"type": "object", "additionalProperties": True}}


def tools_for(policy: Policy, known: list[Json]) -> list[Json]:
    """These tools, and those of other hosts and servers that pinned code names. A typo stays an error."""
    names = {tool["name"] for tool in known}
    pinned = {name for each in policy.sentences if each.pin for name in each.pin.tools or ()}
    folded = [name.casefold() for name in names]
    others = [name for name in pinned - names if not get_close_matches(name.casefold(), folded, 1, 0.85)]
    return known + [stand_in(name) for name in sorted(others)]


def for_hook(policy: Policy) -> Policy:
    """A policy that declares no tools gets the built-in ones, and the hook's context if a model reads it."""
    if policy.tools:
        return policy
    shaped = policy.with_tools(tools_for(policy, built_in_tools()))
    if policy.context_schema or not needs_model(policy) or _is_compiled_as(shaped):
        return shaped
    return shaped.with_context_schema(CONTEXT)


def as_compiled(policy: Policy) -> Policy:
    """The policy as the hook sees it, if its compiled file was written for the hook."""
    with suppress(CodeguardError):  # Then it was not.
        if not policy.tools and policy.path and _is_compiled_as(shaped := for_hook(policy)):
            return shaped
    return policy


def _is_compiled_as(policy: Policy) -> bool:
    if policy.path is None or not (path := compiled_file.path_for(policy.path)).exists():
        return False
    return compiled_file.read(path).sources.get("schemas") == policy.hashes["schemas"]
