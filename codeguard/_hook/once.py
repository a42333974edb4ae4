"""Lets a person allow one call on a host that cannot ask, by a code that they send as a message."""

import json
import os
import re
import time

from codeguard._core.action import Action
from codeguard._core.escaping import one_line
from codeguard._core.values import jsonable
from codeguard._runs import Run
from codeguard.integrations import CheckedCall, Enforcer

FOR_AGENT = (
    "Only the user can allow this call. Tell them why you need it, and end your turn. "
    "If they allow it, make exactly the same call again."
)
_SECONDS = 3600
_ANSWER = re.compile(r"\W*allow\s+([0-9a-f]{8})\W*", re.IGNORECASE)


def offer(enforcer: Enforcer, run: Run, asking: list[CheckedCall]) -> tuple[str, str]:
    """The question for the person, and how to say yes. The store keeps only a hash of the code."""
    code = os.urandom(4).hex()
    calls = [[each.call.tool, each.call.args, each.verdict.decision] for each in asking]
    enforcer.remember(["offered", run.id, code], json.dumps([time.time() + _SECONDS, jsonable(calls)]))
    shown = one_line(f"Approve {calls[0][0]} with {json.dumps(jsonable(calls[0][1]), ensure_ascii=False)}?")
    return shown, f"To allow it once, the user sends this as their whole message: allow {code}"


def redeem(enforcer: Enforcer, run: Run, prompt: str) -> str | None:
    """If a person's prompt gives a code, approve its call. Says what came of it."""
    if not (answer := _ANSWER.fullmatch(prompt)):
        return None
    if note := enforcer.take(["offered", run.id, answer[1].lower()]):
        until, calls = json.loads(note)
        if time.time() < until:
            for tool, args, decision in calls:
                run.confirm(Action(tool, args), expires=_SECONDS)
                if decision != "confirm":
                    run.approve(Action(tool, args), by="user", expires=_SECONDS)
            return "that call is allowed, once."
    return "that code is unknown, used or over an hour old, so nothing was allowed."
