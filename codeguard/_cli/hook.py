"""`codeguard hook`: answer an event of a coding agent's hooks."""

import json
import os
import shlex
import sys
import threading
from functools import cache, partial
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import parse_qs, urlsplit

import click

from codeguard._cli import _hosts
from codeguard._core.errors import CompileError
from codeguard._guard import Guard
from codeguard._hook import events, shape
from codeguard._hook.hosts import CLAUDE_CODE, HOSTS
from codeguard._loading.compiled_file import path_for
from codeguard._policy import Policy
from codeguard.integrations import save_tools as write_tools


@click.command("hook")
@click.argument("policy", type=_hosts.PATH, required=False)
@click.option(
    "--host",
    type=click.Choice(list(HOSTS)),
    default=CLAUDE_CODE.name,
    help="Whose hook this is. Default: claude-code.",
)
@click.option("--settings", is_flag=True, help="Print the settings to paste, with these options, and stop.")
@click.option("--compile", "compiles", is_flag=True, help="Compile for the built-in tools, and stop.")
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
    settings: bool, compiles: bool, model: str | None, save_tools: Path | None, **options: Any
) -> None:
    """Answer one event of a coding agent's hooks, given as JSON on standard input.

    `codeguard install` sets it up for the project's policy, which is the default. For a POLICY kept
    elsewhere, use --compile and then --settings. The hook itself never asks a model.

    Exit status: 0 answered, 2 any failure, which the agent's host takes as a refusal.
    """
    if sum(map(bool, (settings, compiles, save_tools))) > 1:
        raise click.UsageError("Give only one of --settings, --compile and --save-tools.")
    if save_tools:
        write_tools(shape.built_in_tools(), save_tools)
    elif compiles or settings:
        if options["policy"] is None:
            raise click.UsageError("Name a POLICY, or run: codeguard install HOST")
        policy = shape.for_hook(Policy.load(options["policy"]))
        if compiles:
            _compile(policy, model)
        else:
            click.echo(json.dumps(_settings(**_absolute(options)), indent=2))
    elif sys.stdin is not None and sys.stdin.isatty():
        raise click.UsageError(
            "An agent runs this with JSON on standard input. See: codeguard install --help"
        )
    else:
        _answer_alone(options)


def reply_to(words: list[str], data: bytes) -> events.Reply:
    """The reply of `codeguard hook WORDS` for an event."""
    try:
        return _reply(_options(tuple(words)), data)
    except click.ClickException as error:
        return 2, "", f"codeguard: {error.format_message()}\n"


@cache
def _options(words: tuple[str, ...]) -> dict[str, Any]:
    return command.make_context("hook", list(words)).params


def _reply(options: dict[str, Any], data: bytes) -> events.Reply:
    options = _absolute(options)
    return events.reply(options, data, partial(_hosts.read_facts, options["context"]))


def _absolute(options: dict[str, Any]) -> dict[str, Any]:
    paths = {name: value.absolute() for name, value in options.items() if isinstance(value, Path)}
    store = options["store"]
    return options | paths | {"store": os.path.abspath(store) if store and "://" not in store else store}


def _answer_alone(options: dict[str, Any]) -> NoReturn:
    # Hosts let a call through if its hook times out.
    timer = threading.Timer(options["timeout"], _give_up, [options["timeout"]])
    timer.daemon = True
    timer.start()
    try:
        status, output, errors = _reply(options, sys.stdin.buffer.read())
    except Exception as error:
        status, output, errors = 2, "", f"codeguard: {error}\n"
    timer.cancel()
    click.echo(output, nl=False)
    click.echo(errors, nl=False, err=True)
    sys.exit(status)


def _give_up(seconds: float) -> NoReturn:
    try:
        os.write(2, f"codeguard: no answer within {seconds:g} s\n".encode())
    finally:
        os._exit(2)


def _compile(policy: Policy, model: str | None) -> None:
    from codeguard._cli._common import progress, say  # An event needs none of what this loads.

    compiled = Guard(model).load(policy).loader.compiled(save=True, progress=progress)
    if flags := [f'rule "{rule.id}" is flagged: {flag}' for rule in compiled.rules for flag in rule.flags]:
        raise CompileError([*flags, "Nothing was written. Settle each flag with an example."])
    say(f"{path_for(Path(policy.name))} is up to date.")


def _settings(policy: Path, **options: Any) -> dict[str, Any]:
    host, url = HOSTS[options["host"]], urlsplit(options["store"] or "")
    if url.password is not None or any("password" in name for name in parse_qs(url.query)):
        raise click.UsageError(
            "The model sees a failed hook's command, so --store cannot hold a password. Use ~/.pgpass."
        )
    # The agent has its own PATH and working directory. -P keeps that directory's files from being imported.
    script = Path(sys.executable).with_name("codeguard")
    inline = [sys.executable, "-P", "-c", "from codeguard._main import main; main()"]
    words = [*([str(script)] if script.is_file() else inline), "hook", str(policy)]
    for name, value in options.items():
        words += [] if value is None else [f"--{name}", str(value)]
    # Any status but 2, such as that of a missing program, would let the call through.
    failure = "exit 2" if host is CLAUDE_CODE else "{ echo 'codeguard failed' >&2; exit 2; }"
    line, seconds = f"{shlex.join(words)} || {failure}", options["timeout"]
    return {"hooks": {event: [{"hooks": [host.hook(event, line, seconds)]}] for event in host.events}}
