"""Which run a session belongs to, and which of its prompts a person wrote."""

import re
from collections.abc import Callable

from codeguard._hook import transcripts
from codeguard._hook.hosts import Json
from codeguard._runs import Run
from codeguard.integrations import Enforcer

# Hosts wrap what subagents, background tasks and other sessions say in tags such as <task-notification>.
_NOTICE = re.compile(r"^\s*<(?!ide_)(?:[a-z]+[-_][a-z_-]+|channel)[ >]|<task-notification>", re.MULTILINE)
_MESSAGES = ("prompt", "message")


def run_of(enforcer: Enforcer, event: Json, own: str, open_run: Callable[[str], Run]) -> Run:
    """A fork goes on in the run that it came from, so that it starts with no limit lifted."""
    if known := enforcer.recall(["run of", own]):
        return open_run(min(known))
    ids = transcripts.beginning(event)
    # Once, since a session may keep no transcript at all.
    if not ids and event.get("hook_event_name") == "PreToolUse" and not enforcer.recall(["awaited", own]):
        ids = transcripts.await_beginning(event)
        enforcer.remember(["awaited", own], "once")
    keys = [["began with", id, enforcer.name("key")] for id in ids]
    if not keys:
        return open_run(own)
    first = min((name for key in keys for name in enforcer.recall(key)), default=own)
    run = open_run(first)
    # The fork's first prompt comes before its transcript is written.
    for message in open_run(own).history.messages if first != own else ():
        run.message(message.role, message.text)
    for key in (*keys, ["run of", own]):
        enforcer.remember(key, first)
    return run


def is_from_person(event: Json, run: Run) -> bool:
    """No field says so. Notices come the same way, and so do prompts that the agent has scheduled or sent."""
    prompt = event["prompt"].strip()
    if event.get("agent_id") or _NOTICE.search(prompt):
        return False
    sent = (step.args.get(name) for step in run.history for name in _MESSAGES)
    return not any(isinstance(text, str) and text.strip() == prompt for text in sent)
