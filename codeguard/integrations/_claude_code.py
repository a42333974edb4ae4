"""Answers one event of Claude Code's hooks. Each event is a new process, so all state is in the store."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from codeguard._core.action import Action
from codeguard._core.errors import CodeguardError, MalformedError
from codeguard._core.verdict import undecided
from codeguard._runs import Run
from codeguard.integrations._arguments import Call
from codeguard.integrations._supervisor import Scene, Supervisor, UnfinishedError
from codeguard.integrations._ticket import preview

Json = dict[str, Any]

EVENTS = ("PreToolUse", "PostToolUse", "PostToolUseFailure", "UserPromptSubmit", "Stop", "SessionEnd")
_FACTS = ("cwd", "session_id", "permission_mode", "agent_id", "agent_type")


def built_in_tools() -> list[Json]:
    tools: list[Json] = json.loads(Path(__file__).with_name("_claude_code_tools.json").read_bytes())
    return tools


def answer(supervisor: Supervisor, event: Any, facts: Callable[[], Mapping[str, Any]], policy: str) -> Json:
    """The JSON to print. It never says `allow`, which would skip the user's own permission rules."""
    name = _field(event, "hook_event_name", str)
    if name not in EVENTS:
        raise MalformedError(f"the hook does not answer {name!r:.60}. Set it for {', '.join(EVENTS)} only.")
    context = {fact: event[fact] for fact in _FACTS if fact in event} | dict(facts())
    scene = Scene((), f"claude-code {_field(event, 'session_id', str)} {policy}", context=context)
    if name == "PreToolUse":
        return _before(supervisor, scene, _action(event))
    run = supervisor.open(scene)
    if name == "PostToolUse":
        run.record(_action(event), event.get("tool_response"))
    elif name == "PostToolUseFailure":
        run.record(
            _action(event),
            f"Error: {event.get('error', '')}",
            ok=None if event.get("is_interrupt") else False,
        )
    elif name == "UserPromptSubmit":
        run.message("user", _field(event, "prompt", str))
    elif name == "Stop":
        return _stop(supervisor, scene, run, event.get("last_assistant_message"))
    elif not (report := run.finish()):
        raise UnfinishedError(report)
    return {}


def _field(event: Any, name: str, kind: type) -> Any:
    value = event.get(name) if isinstance(event, dict) else None
    if not isinstance(value, kind) or (value == "" and name != "prompt"):
        raise MalformedError(f"standard input is not an event of Claude Code: it has no usable {name}")
    return value


def _action(event: Json) -> Action:
    return Action(
        _field(event, "tool_name", str), _field(event, "tool_input", dict), event.get("tool_use_id")
    )


def _before(supervisor: Supervisor, scene: Scene, action: Action) -> Json:
    # Claude Code runs its own copy of the arguments, so no others can be put in their place.
    call = Call(str(action.tool), action.args, action.id, rewrite=None)
    ticket = supervisor.admit(lambda: scene, lambda: call)
    verdict = ticket.verdict
    if verdict.approvable and ticket.run is not None:
        # No hook runs between the user's yes and the tool, so the second check comes first.
        verdict = preview(ticket.run, ticket.action, [supervisor.approver(scene)])
        if verdict.allowed:
            try:
                call.to_run(ticket.action.args, dict)
            except MalformedError as error:
                return _decision("deny", undecided(error, agents_fault=True).feedback)
            return _decision("ask", ticket.question)
    if verdict.error is not None and not verdict.agents_fault:
        raise CodeguardError(f"the call was not run, because the guard could not check it: {verdict.error}")
    return {} if verdict.allowed else _decision("deny", verdict.feedback)


def _decision(decision: str, reason: str) -> Json:
    output = {
        "hookEventName": "PreToolUse",
        "permissionDecision": decision,
        "permissionDecisionReason": reason,
    }
    return {"hookSpecificOutput": output}


def _stop(supervisor: Supervisor, scene: Scene, run: Run, said: Any) -> Json:
    run.checker.loader.compiled()  # Rules that cannot be loaded cannot say that nothing is left to do.
    if isinstance(said, str) and said.strip():
        run.message("assistant", said)
        scene = replace(scene, turns=[("assistant", said)])
    try:
        guidance = supervisor.close(lambda: scene)
    except UnfinishedError as error:
        if error.report.error is not None:
            raise
        return {"systemMessage": f"codeguard: {error}"}
    return {} if guidance is None else {"decision": "block", "reason": guidance}
