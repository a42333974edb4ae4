"""Answers for a call before it runs. Where a host cannot ask, a person allows the call by sending a code."""

import json
import os
import re
import time
from collections.abc import Iterable

from codeguard._core.action import Action
from codeguard._core.errors import CodeguardError
from codeguard._core.escaping import one_line
from codeguard._core.values import jsonable
from codeguard._hook.hosts import CODEX, Host, Json
from codeguard._runs import Run
from codeguard.integrations import CheckedCall, Enforcer, Origin, ToolCall

_FOR_AGENT = (
    "Only the user can allow this call. Tell them why you need it, and end your turn. "
    "If they allow it, make exactly the same call again."
)
_CODE_SECONDS = 3600
_ANSWER = re.compile(r"\W*allow\s+([0-9a-f]{8})\W*", re.IGNORECASE)


def decide(host: Host, enforcer: Enforcer, run: Run, actions: list[Action]) -> Json:
    """It never says `allow`, which would skip the user's own permission rules."""
    # The host runs its own copy of the arguments, so no others can be put in their place.
    calls = [ToolCall(str(action.tool), action.args, action.id, rewrite=None) for action in actions]
    checks = [enforcer.check(call, Origin(run)) for call in calls]
    if not (stopped := [checked for checked in checks if not checked.allowed]):
        return {}
    for checked in checks:
        checked.cancel()
    for checked in stopped:
        if checked.needs_answer:
            # No hook runs between the user's yes and the tool, so the second check comes first.
            again = CheckedCall(checked.call, enforcer, run, verdict=checked.verdict)
            checked = again.judge(preview=True, approved=True)
        if (error := checked.verdict.error) and not checked.verdict.agents_fault:
            raise CodeguardError(f"the call was not run, because the guard could not check it: {error}")
        if not checked.allowed:
            return host.decision("deny", checked.feedback)
    # Not the guard's own question: it leaves the rule out, and asks for a word that the host does not take.
    reasons = [each for checked in stopped for each in checked.verdict.distinct_reasons]
    reason = _lines(f"{each.rule_text} ({each.message})" for each in reasons)
    if host.can_ask:
        return host.decision("ask", reason)
    question, how = _offer(enforcer, run, stopped)
    public = _lines(f"{each.rule_text} ({each.feedback})" for each in reasons)
    # `codex exec` shows the user nothing of a hook's answer but its reason.
    told = [question, public, how] if host is CODEX else [public]
    refusal = host.decision("deny", "\n".join(["This call was not run.", *told, _FOR_AGENT]))
    return refusal | {"systemMessage": f"codeguard: {question}\n{reason}\n{how}"}


def _lines(texts: Iterable[str]) -> str:
    return "\n".join(dict.fromkeys(map(one_line, texts)))


def _offer(enforcer: Enforcer, run: Run, asking: list[CheckedCall]) -> tuple[str, str]:
    """The question for the person, and how to say yes. The store keeps only a hash of the code."""
    code = os.urandom(4).hex()
    calls = [[each.call.tool, jsonable(each.call.args), each.verdict.decision] for each in asking]
    enforcer.remember(["offered", run.id, code], json.dumps([time.time() + _CODE_SECONDS, calls]))
    shown = one_line(f"Approve {calls[0][0]} with {json.dumps(calls[0][1], ensure_ascii=False)}?")
    return shown, f"To allow it once, the user sends this as their whole message: allow {code}"


def redeem(enforcer: Enforcer, run: Run, prompt: str) -> str | None:
    """If a person's prompt gives a code, approve its call. Says what came of it."""
    if not (answer := _ANSWER.fullmatch(prompt)):
        return None
    note = enforcer.take(["offered", run.id, answer[1].lower()])
    until, calls = json.loads(note) if note else (0, [])
    if time.time() >= until:
        return "that code is unknown, used or over an hour old, so nothing was allowed."
    for tool, args, decision in calls:
        run.confirm(Action(tool, args), expires=_CODE_SECONDS)
        if decision != "confirm":
            run.approve(Action(tool, args), by="user", expires=_CODE_SECONDS)
    return "that call is allowed, once."
