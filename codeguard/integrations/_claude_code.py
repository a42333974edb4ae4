"""Answers one event of Claude Code's hooks. Each event is a new process, so all state is in the store."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from codeguard._core.action import Action
from codeguard._core.errors import CodeguardError, MalformedError
from codeguard._runs import Run
from codeguard.integrations import Enforcer, Origin, ToolCall, UnfinishedError

Json = dict[str, Any]

EVENTS = ("PreToolUse", "PostToolUse", "PostToolUseFailure", "UserPromptSubmit", "Stop", "SessionEnd")
_FACTS = ("cwd", "session_id", "permission_mode", "agent_id", "agent_type")


def built_in_tools() -> list[Json]:
    tools: list[Json] = json.loads(Path(__file__).with_name("_claude_code_tools.json").read_bytes())
    return tools


def answer(enforcer: Enforcer, event: Any, facts: Mapping[str, Any], policy: str) -> Json:
    """The JSON to print. It never says `allow`, which would skip the user's own permission rules."""
    name = _field(event, "hook_event_name", str)
    if name not in EVENTS:
        raise MalformedError(f"the hook does not answer {name!r:.60}. Set it for {', '.join(EVENTS)} only.")
    context = {fact: event[fact] for fact in _FACTS if fact in event} | dict(facts)
    run = enforcer.conversation(f"claude-code {_field(event, 'session_id', str)} {policy}", context)
    if name == "PreToolUse":
        return _before(enforcer, run, _action(event))
    if name == "PostToolUse":
        run.record(_action(event), event.get("tool_response"))
    elif name == "PostToolUseFailure":
        run.record(_action(event), f"Error: {event.get('error', '')}", error=True)
    elif name == "UserPromptSubmit":
        run.message("user", _field(event, "prompt", str))
    elif name == "Stop":
        return _stop(enforcer, run, event.get("last_assistant_message"))
    elif not (report := run.finish()):
        raise UnfinishedError(report)
    return {}


def _field(event: Any, name: str, kind: type) -> Any:
    value = event.get(name) if isinstance(event, dict) else None
    if not isinstance(value, kind) or (value == "" and name != "prompt"):
        raise MalformedError(f"standard input is not an event of Claude Code: it has no usable {name}")
    return value


def _action(event: Json) -> Action:
    tool, args = _field(event, "tool_name", str), _field(event, "tool_input", dict)
    return Action(tool, args, event.get("tool_use_id"))


def _before(enforcer: Enforcer, run: Run, action: Action) -> Json:
    # Claude Code runs its own copy of the arguments, so no others can be put in their place.
    checked = enforcer.check(ToolCall(str(action.tool), action.args, action.id, rewrite=None), Origin(run))
    reason = checked.reason
    # No hook runs between the user's yes and the tool, so the second check comes first.
    if checked.needs_answer and checked.judge(preview=True, approved=True).allowed:
        return _decision("ask", reason)
    if (error := checked.verdict.error) and not checked.verdict.agents_fault:
        raise CodeguardError(f"the call was not run, because the guard could not check it: {error}")
    return {} if checked.allowed else _decision("deny", checked.feedback)


def _decision(decision: str, reason: str) -> Json:
    output = {"permissionDecision": decision, "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **output}}


def _stop(enforcer: Enforcer, run: Run, said: Any) -> Json:
    # Rules that cannot be loaded cannot say that nothing is left to do.
    run.checker.loader.compiled()
    if isinstance(said, str) and said.strip():
        run.message("assistant", said)
    try:
        guidance = enforcer.finish(Origin(run))
    except UnfinishedError as error:
        if error.report.error is not None:
            raise
        return {"systemMessage": f"codeguard: {error}"}
    return {} if guidance is None else {"decision": "block", "reason": guidance}
