"""`codeguard hook`: guard Claude Code through its hooks."""

import gc
import json
import os
import shlex
import sys
import threading
from pathlib import Path
from typing import Any, NoReturn

import click

from codeguard._cli import _hosts


@click.command("hook")
@_hosts.policy_argument
@click.option("--settings", is_flag=True, help="Print the settings to paste, with these options, and stop.")
@click.option("--compile", "compiles", is_flag=True, help="Compile for Claude Code's tools, and stop.")
@click.option(
    "--model", metavar="NAME", help="The model for --compile. Default: CODEGUARD_MODEL, then local."
)
@_hosts.save_tools_option
@_hosts.context_option
@click.option(
    "--store", help="A SQLite file or PostgreSQL URL for sessions. Default: in the user's data folder."
)
@_hosts.log_option
@click.option(
    "--finish",
    type=click.Choice(["turn", "conversation"]),
    default="turn",
    help="Check obligations whenever the agent stops (the default), or only when the session ends.",
)
@click.option(
    "--timeout", type=click.FloatRange(0.1, 3600), default=30.0, help="Refuse after this many seconds."
)
def command(
    policy: Path, settings: bool, compiles: bool, model: str | None, save_tools: Path | None, **options: Any
) -> None:
    """Answer one event of Claude Code's hooks, given as JSON on standard input.

    Set it up with --compile and then --settings. The hook itself never compiles.

    Exit status: 0 answered, 2 any failure, which Claude Code takes as a refusal.
    """
    if sum(map(bool, (settings, compiles, save_tools))) > 1:
        raise click.UsageError("Give only one of --settings, --compile and --save-tools.")
    if save_tools:
        from codeguard import integrations
        from codeguard.integrations._claude_code import built_in_tools

        integrations.save_tools(built_in_tools(), save_tools)
    elif compiles:
        _compile(policy, model)
    elif settings:
        _policy(policy)
        click.echo(json.dumps(_settings(policy, options), indent=2))
    elif sys.stdin is not None and sys.stdin.isatty():
        raise click.UsageError(
            "Claude Code runs this with JSON on standard input. To set it up, add --settings."
        )
    else:
        _answer(policy, options)


def _policy(path: Path) -> Any:
    from codeguard._policy import Policy
    from codeguard.integrations._claude_code import built_in_tools

    policy = Policy.load(path)
    return policy if policy.tools else policy.with_tools(built_in_tools())


def _compile(path: Path, model: str | None) -> None:
    from codeguard._cli._common import progress, say
    from codeguard._core.errors import CompileError
    from codeguard._guard import Guard
    from codeguard._loading.compiled_file import path_for

    compiled = Guard(model).load(_policy(path)).loader.compiled(save=True, progress=progress)
    if flags := [f'rule "{rule.id}" is flagged: {flag}' for rule in compiled.rules for flag in rule.flags]:
        raise CompileError([*flags, "Nothing was written. Settle each flag with an example."])
    say(f"{path_for(path)} is up to date.")


def _settings(policy: Path, options: dict[str, Any]) -> dict[str, Any]:
    from codeguard.integrations._claude_code import EVENTS

    # Claude Code has its own PATH and working directory. -P keeps that directory's files from being imported.
    words = [
        sys.executable,
        "-P",
        "-c",
        "from codeguard._cli import main; main()",
        "hook",
        str(policy.absolute()),
    ]
    script = Path(sys.executable).with_name("codeguard")
    if script.is_file():
        words[:4] = [str(script)]
    for name, value in options.items():
        if name == "store" and value and "://" not in value:
            value = Path(value)
        if value is not None:
            words += [f"--{name}", str(value.absolute() if isinstance(value, Path) else value)]
    # Any status but 2, such as that of a missing program, would let the call through.
    hook = {
        "type": "command",
        "command": f"{shlex.join(words)} || exit 2",
        "timeout": int(options["timeout"]) + 30,
        "onFailure": "block",
    }
    return {"hooks": {event: [{"hooks": [hook]}] for event in EVENTS}}


def _answer(path: Path, options: dict[str, Any]) -> None:
    # Claude Code lets a call through if its hook times out.
    timer = threading.Timer(options["timeout"], _fail, [f"no answer within {options['timeout']:g} s"])
    timer.daemon = True
    timer.start()
    path = path.absolute()
    gc.disable()  # The process lives for a moment, and collecting is a tenth of it.
    output, sys.stdout = sys.stdout, sys.stderr  # A toolbox that prints must not spoil the JSON.
    try:
        from codeguard._core.values import parse_json
        from codeguard._files.paths import data_dir
        from codeguard._guard import Guard
        from codeguard._loading.cache import log
        from codeguard.integrations import Enforcer
        from codeguard.integrations._claude_code import answer

        log.disabled = True  # Standard error is the refusal's text, and has the cause once.
        event = parse_json(sys.stdin.buffer.read())
        policy, store = _policy(path), options["store"]
        if store is None:
            data_dir().mkdir(parents=True, exist_ok=True)
            store = data_dir() / "claude-code.sqlite"
        elif "://" not in store:
            store = Path(store).absolute()
        facts, verdicts = (options[name] and options[name].absolute() for name in ("context", "log"))
        # One stream for each policy, so that two hooks on one session do not count each other's steps.
        name = str(path.resolve())
        # Relative paths in a command start where the agent stands, wherever this process was started.
        if isinstance(event, dict) and isinstance(here := event.get("cwd"), str) and os.path.isdir(here):
            os.chdir(here)
        guard = Guard(frozen=True, store=store, log=verdicts)
        enforcer = Enforcer(policy, guard=guard, finish=options["finish"], key=name)
        reply = answer(enforcer, event, _hosts.facts_from(facts)(), name)
        print(json.dumps(reply), file=output, flush=True)
    except BaseException as error:
        text = (
            str(error)
            if type(error).__module__.startswith("codeguard")
            else f"{type(error).__name__}: {error}"
        )
        _fail(text.replace(f"codeguard compile {path}", f"codeguard hook {path} --compile"))
    finally:
        timer.cancel()
        sys.stdout = output
        gc.freeze()


def _fail(message: str) -> NoReturn:
    try:
        os.write(2, f"codeguard: {message}\n".encode(errors="backslashreplace"))
    finally:
        os._exit(2)
