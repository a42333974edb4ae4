"""Answers one event of a coding agent's hooks. Any failure is a refusal, and all state is in the store."""

import json
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import chdir, redirect_stdout, suppress
from typing import Any

from codeguard._core.action import Action
from codeguard._core.errors import MalformedError
from codeguard._core.values import parse_json
from codeguard._hook import decisions, in_force, project, sessions
from codeguard._hook.calls import actions_of, field, outcome_of
from codeguard._hook.hosts import HOSTS, Host, Json
from codeguard._hook.shape import FACTS
from codeguard._loading.cache import advice, log
from codeguard._runs import Run
from codeguard.integrations import Enforcer, Origin, UnfinishedError

# The exit status, standard output and standard error.
Reply = tuple[int, str, str]
# Holds what reaches the agent as a prompt, but from no person.
_NOTIFICATION = Action("Notification", {})


def reply(options: Mapping[str, Any], data: bytes, facts: Callable[[], Json]) -> Reply:
    """`options` are those of `codeguard hook`, with absolute paths. With no policy it is the project's."""
    host, path, event = HOSTS[options["host"]], options["policy"], None
    log.disabled = advice.disabled = True  # Standard error is the refusal's text, and has the cause once.
    os.environ["CODEGUARD_IN_HOOK"] = "1"  # Toolboxes may take the working directory for the agent's.
    try:
        with chdir("."), redirect_stdout(sys.stderr):  # A toolbox that prints must not spoil the JSON.
            event = parse_json(data)
            if (name := field(event, "hook_event_name", str)) not in host.events:
                events = ", ".join(host.events)
                raise MalformedError(f"the hook does not answer {name!r:.60}. Set it for {events} only.")
            kept = (options[option] for option in ("host", "store", "log", "finish"))
            rules = in_force.watched(path or project.policy_for(host), *kept).current()
            return 0, json.dumps(_answer(host, rules, event, facts())) + "\n", ""
    except BaseException as error:
        ours = type(error).__module__.startswith("codeguard")
        text = f"codeguard: {error}" if ours else f"codeguard: {type(error).__name__}: {error}"
        text = text.replace(f"codeguard compile {path}", f"codeguard hook {path} --compile")
        # The agent has been sent back once already, and cannot mend the guard.
        if isinstance(event, dict) and event.get("stop_hook_active") is True and "tool_name" not in event:
            return 0, json.dumps({"systemMessage": text}) + "\n", ""
        return 2, "", text + "\n"


def _answer(host: Host, rules: in_force.InForce, event: Json, facts: Json) -> Json:
    kind = host.events[event["hook_event_name"]]
    actions = actions_of(host, event, rules.compiled.rules) if "ToolUse" in kind else []
    enforcer = rules.enforcer(actions[0].tool if actions else None)
    context = {fact: event[fact] for fact in FACTS if event.get(fact) is not None} | facts
    # One run for each policy, so that two hooks on one session do not count each other's steps.
    session = f"{host.name} {field(event, 'session_id', str)} {enforcer.name('key')}"
    run = sessions.run_of(enforcer, event, session, context)
    # Relative paths in a command start where it runs, wherever this process was started.
    for folder in (event.get("cwd"), actions and actions[0].args.get("dir_path")):
        with suppress(OSError, ValueError):
            os.chdir(folder if isinstance(folder, str) else ".")
    answer: Json = {}
    if kind == "PreToolUse":
        answer = decisions.decide(host, enforcer, run, actions)
    elif actions:
        result, done = outcome_of(host, event)
        for action in actions:
            run.record(action, result, error=not done)
    elif kind == "UserPromptSubmit":
        answer = _prompt(enforcer, run, event)
    elif kind == "Stop":
        answer = _stop(enforcer, run, event.get("last_assistant_message", event.get("prompt_response")))
    elif not (report := run.finish()):
        raise UnfinishedError(report)
    told = ["told", session]
    if rules.outdated and (kind == "UserPromptSubmit" or rules.outdated not in enforcer.recall(told)):
        enforcer.remember(told, rules.outdated)
        cure = f"The last compiled rules stay in force until you run: codeguard install {host.name}"
        _tell(answer, f"{rules.outdated.rstrip('.')}. {cure}")
    return answer


def _tell(answer: Json, text: str) -> Json:
    """Add words that the user sees, and the model does not."""
    answer["systemMessage"] = f"{answer.get('systemMessage', '')}\ncodeguard: {text}".lstrip()
    return answer


def _prompt(enforcer: Enforcer, run: Run, event: Json) -> Json:
    prompt = field(event, "prompt", str)
    if not sessions.is_from_person(event, run):
        run.record(_NOTIFICATION, prompt, error=True)
    elif outcome := decisions.redeem(enforcer, run, prompt):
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
