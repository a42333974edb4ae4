"""Answers one event of a coding agent's hooks. All that must last is in the store."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from codeguard._core.action import Action
from codeguard._core.errors import CodeguardError, MalformedError
from codeguard._core.escaping import one_line
from codeguard._hook import once, sessions
from codeguard._hook.calls import actions_of, field, outcome_of
from codeguard._hook.hosts import CODEX, Host, Json
from codeguard._hook.in_force import InForce
from codeguard._hook.shape import FACTS
from codeguard._runs import Run
from codeguard.integrations import CheckedCall, Enforcer, Origin, ToolCall, UnfinishedError

# Holds what reaches the agent as a prompt, but from no person.
_NOTIFICATION = Action("Notification", {})


def kind_of(host: Host, event: Any) -> str:
    name = field(event, "hook_event_name", str)
    if name not in host.events:
        events = ", ".join(host.events)
        raise MalformedError(f"the hook does not answer {name!r:.60}. Set it for {events} only.")
    return host.events[name]


def answer(host: Host, rules: InForce, event: Json, facts: Mapping[str, Any]) -> Json:
    """The JSON to print. It never says `allow`, which would skip the user's own permission rules."""
    kind = kind_of(host, event)
    actions = actions_of(host, event, rules.compiled.rules) if "ToolUse" in kind else []
    enforcer = rules.enforcer(actions[0].tool if actions else None)
    context = {fact: event[fact] for fact in FACTS if event.get(fact) is not None} | dict(facts)
    # One run for each policy, so that two hooks on one session do not count each other's steps.
    session = f"{host.name} {field(event, 'session_id', str)} {enforcer.name('key')}"
    run = sessions.run_of(enforcer, event, session, lambda id: enforcer.conversation(id, context))
    # Relative paths in a command start where it runs, wherever this process was started.
    for folder in (event.get("cwd"), actions and actions[0].args.get("dir_path")):
        with suppress(OSError, ValueError):
            os.chdir(folder if isinstance(folder, str) else ".")
    reply: Json = {}
    if kind == "PreToolUse":
        reply = _before(host, enforcer, run, actions)
    elif actions:
        result, done = outcome_of(host, event)
        for action in actions:
            run.record(action, result, error=not done)
    elif kind == "UserPromptSubmit":
        reply = _prompt(enforcer, run, event)
    elif kind == "Stop":
        reply = _stop(enforcer, run, event.get("last_assistant_message", event.get("prompt_response")))
    elif not (report := run.finish()):
        raise UnfinishedError(report)
    told = ["told", session]
    if rules.outdated and (kind == "UserPromptSubmit" or rules.outdated not in enforcer.recall(told)):
        enforcer.remember(told, rules.outdated)
        cure = f"The last compiled rules stay in force until you run: codeguard install {host.name}"
        _tell(reply, f"{rules.outdated.rstrip('.')}. {cure}")
    return reply


def _tell(reply: Json, text: str) -> Json:
    """Add words that the user sees, and the model does not."""
    reply["systemMessage"] = f"{reply.get('systemMessage', '')}\ncodeguard: {text}".lstrip()
    return reply


def _before(host: Host, enforcer: Enforcer, run: Run, actions: list[Action]) -> Json:
    # The host runs its own copy of the arguments, so no others can be put in their place.
    calls = [ToolCall(str(action.tool), action.args, action.id, rewrite=None) for action in actions]
    checks = [enforcer.check(call, Origin(run)) for call in calls]
    stopped = [checked for checked in checks if not checked.allowed]
    if not stopped:
        return {}
    for checked in checks:
        checked.cancel()
    for checked in (_with_a_yes(enforcer, run, each) for each in stopped):
        if (error := checked.verdict.error) and not checked.verdict.agents_fault:
            raise CodeguardError(f"the call was not run, because the guard could not check it: {error}")
        if not checked.allowed:
            return host.decision("deny", checked.feedback)
    # Not the guard's own question: it leaves the rule out, and asks for a word that the host does not take.
    reasons = [each for checked in stopped for each in checked.verdict.distinct_reasons]
    reason = "\n".join(dict.fromkeys(one_line(f"{each.rule_text} ({each.message})") for each in reasons))
    if host.can_ask:
        return host.decision("ask", reason)
    question, how = once.offer(enforcer, run, stopped)
    public = "\n".join(dict.fromkeys(one_line(f"{each.rule_text} ({each.feedback})") for each in reasons))
    # `codex exec` shows the user nothing of a hook's answer but its reason.
    told = [question, public, how] if host is CODEX else [public]
    text = "\n".join(["This call was not run.", *told, once.FOR_AGENT])
    return _tell(host.decision("deny", text), f"{question}\n{reason}\n{how}")


def _with_a_yes(enforcer: Enforcer, run: Run, checked: CheckedCall) -> CheckedCall:
    """No hook runs between the user's yes and the tool, so the second check comes first."""
    if not checked.needs_answer:
        return checked
    return CheckedCall(checked.call, enforcer, run, verdict=checked.verdict).judge(
        preview=True, approved=True
    )


def _prompt(enforcer: Enforcer, run: Run, event: Json) -> Json:
    prompt = field(event, "prompt", str)
    if not sessions.is_from_person(event, run):
        run.record(_NOTIFICATION, prompt, error=True)
    elif outcome := once.redeem(enforcer, run, prompt):
        return _tell({}, outcome)
    else:
        # Gemini CLI appends the files that a prompt refers to, and they are not the user's words.
        typed, _, files = prompt.partition("--- Content from referenced files ---")
        run.message("user", typed)
        if files:
            run.record(_NOTIFICATION, files, error=True)
    return {}


def _stop(enforcer: Enforcer, run: Run, said: Any) -> Json:
    if isinstance(said, str) and said.strip():
        run.message("assistant", said)
    try:
        guidance = enforcer.finish(Origin(run))
    except UnfinishedError as error:
        if error.report.error is not None:
            raise
        return _tell({}, str(error))
    return {} if guidance is None else {"decision": "block", "reason": guidance}
