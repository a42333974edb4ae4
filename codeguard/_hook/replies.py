"""From the bytes of an event to what the hook's process prints. Every failure is a refusal."""

import json
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from functools import cache, partial
from pathlib import Path
from typing import Any

from codeguard._core.values import parse_json
from codeguard._files.paths import data_dir
from codeguard._guard import Guard
from codeguard._hook import events, in_force, project
from codeguard._hook.hosts import HOSTS
from codeguard._loading.cache import advice, log
from codeguard._loading.watching import Watched

# The exit status, standard output and standard error.
Reply = tuple[int, str, str]


def reply(options: Mapping[str, Any], data: bytes, facts: Callable[[], Mapping[str, Any]]) -> Reply:
    """`options` are those of `codeguard hook`, with absolute paths. With no policy it is the project's."""
    host, path, event = HOSTS[options["host"]], options["policy"], None
    log.disabled = advice.disabled = True  # Standard error is the refusal's text, and has the cause once.
    os.environ["CODEGUARD_IN_HOOK"] = "1"  # Toolboxes may take the working directory for the agent's.
    here = os.getcwd()
    try:
        with redirect_stdout(sys.stderr):  # A toolbox that prints must not spoil the JSON.
            event = parse_json(data)
            events.kind_of(host, event)
            kept = (options[name] for name in ("host", "store", "log", "finish"))
            rules = _rules(path or project.policy_for(host), *kept).current()
            return 0, json.dumps(events.answer(host, rules, event, facts())) + "\n", ""
    except BaseException as error:
        ours = type(error).__module__.startswith("codeguard")
        text = f"codeguard: {error}" if ours else f"codeguard: {type(error).__name__}: {error}"
        text = text.replace(f"codeguard compile {path}", f"codeguard hook {path} --compile")
        # The agent has been sent back once already, and cannot mend the guard.
        if isinstance(event, dict) and event.get("stop_hook_active") is True and "tool_name" not in event:
            return 0, json.dumps({"systemMessage": text}) + "\n", ""
        return 2, "", text + "\n"
    finally:
        os.chdir(here)


@cache
def _rules(
    path: Path, host: str, store: str | None, log: Path | None, finish: str
) -> Watched[in_force.InForce]:
    if store is None:
        data_dir().mkdir(parents=True, exist_ok=True)
    guard = Guard(frozen=True, store=store or data_dir().absolute() / f"{host}.sqlite", log=log)
    return Watched(partial(in_force.read, path, guard, finish=finish, key=str(path.resolve())))
