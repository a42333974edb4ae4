"""`codeguard mcp`: guard any MCP server, as a proxy in front of it."""

import os
import re
import shutil
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import click

from codeguard._cli import CouldNotRun, _common, _hosts
from codeguard._core.verdict import describe
from codeguard._guard import Guard
from codeguard._hook.shape import built_in_tools
from codeguard.integrations import Enforcer, Origin, UnfinishedError
from codeguard.integrations import save_tools as write_tools


@click.command("mcp")
@click.argument("policy", type=_hosts.PATH)
@click.argument("server", nargs=-1, required=True)
@click.option(
    "--header", multiple=True, metavar="'NAME: VALUE'", help="For a URL. $VARIABLES in it are expanded."
)
@_hosts.save_tools_option
@_hosts.context_option
@click.option("--store", help="A SQLite file or PostgreSQL URL for runs. Default: memory.")
@click.option("--run-id", help="Resume this run of the store. Default: a new run for each connection.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=3600.0,
    help="Seconds that a call waits for the server, or for a person's answer. Default: an hour.",
)
@click.option(
    "--later",
    multiple=True,
    metavar="TOOL",
    help="A tool that the policy names, and that the server offers only later, as after a log-in.",
)
@_hosts.log_option
@_common.model_option
@_common.frozen_option
def command(
    policy: Path, server: tuple[str, ...], header: tuple[str, ...], save_tools: Path | None, **options: Any
) -> None:
    """Serve MCP on standard input and output, and check each tool call on its way to SERVER.

    SERVER is a command, after --, or the URL of a streamable HTTP server. All else passes through.

    Exit status: 0 finished, 1 obligations were left open, 2 could not run.
    """
    try:
        from codeguard.integrations import _mcp, _mcp_tools
    except ImportError as error:
        raise CouldNotRun(str(error)) from error

    headers = _headers(server, header)
    if save_tools:
        write_tools(_run(_mcp.list_tools, server, headers), save_tools)
        return
    facts = partial(_hosts.read_facts, options["context"])
    facts()
    guard = Guard(options["model"], frozen=options["frozen"], store=options["store"], log=options["log"])
    enforcer = Enforcer(policy, guard=guard)
    idle = ["Monitor", "apply_patch", *(tool["name"] for tool in built_in_tools())]
    tools = _mcp_tools.ServerTools(enforcer.tools, options["later"], idle)
    run = enforcer.conversation(options["run_id"] or os.urandom(16).hex(), facts)
    if guard.frozen or run.checker.loader.declared:
        run.checker.loader.compiled()  # So that a broken policy shows now, and not at the first call.

    @cache
    def finished() -> bool:
        try:
            if not run.is_empty:
                enforcer.finish(Origin(run), can_go_back=False)
        except UnfinishedError as error:
            _common.say(f"codeguard: {error}", err=True)
            return False
        return True

    proxy = _mcp.Proxy(enforcer, Origin(run), tools, options["timeout"])
    with _before_termination(finished):
        served = _run(proxy.serve, server, headers, finished)
    sys.exit(1 if not finished() else 0 if served else 2)


@contextmanager
def _before_termination(last_words: Callable[[], object]) -> Iterator[None]:
    """Some hosts end a server with SIGTERM, and never close its input."""

    def terminate(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        try:
            last_words()
        finally:
            signal.raise_signal(signal.SIGTERM)

    before = signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _headers(server: tuple[str, ...], given: tuple[str, ...]) -> dict[str, str]:
    if not server[0].startswith(("http://", "https://")):
        if given:
            raise click.UsageError("--header is for a URL, and SERVER is a command.")
        if shutil.which(server[0]) is None:
            raise click.BadParameter(f"there is no program {server[0]!r}.", param_hint="SERVER")
    elif len(server) > 1:
        raise click.BadParameter("a URL takes no arguments.", param_hint="SERVER")
    if not all(":" in header for header in given):
        raise click.BadParameter("write it as 'Name: value'.", param_hint="--header")
    for name in re.findall(r"\$\{?([A-Z_][A-Z\d_]*)\b", " ".join(given)):
        if name not in os.environ:
            raise click.BadParameter(f"the variable {name} is not set.", param_hint="--header")
    pairs = (os.path.expandvars(header).split(":", 1) for header in given)
    return {name.strip(): value.strip() for name, value in pairs}


def _run(work: Any, *args: Any) -> Any:
    import anyio

    try:
        return anyio.run(work, *args)
    except Exception as error:
        cause = error
        while isinstance(cause, ExceptionGroup):
            cause = cause.exceptions[0]
        raise CouldNotRun(f"the connection to the MCP server failed: {describe(cause)}") from error
