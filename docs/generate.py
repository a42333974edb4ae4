"""Writes cli.md and api.md from the code's own help. Run it after changing a command or a public name."""

import importlib
import inspect
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from codeguard._cli import main

FOLDER = Path(__file__).parent
GENERATED = "`python docs/generate.py` writes this page."
MODULES = ("", ".integrations", ".integrations.langchain", ".integrations.openai_agents")
MODULES += (".integrations.pydantic_ai", ".gate", ".testing")
# Users receive these and never construct them.
HANDED_OUT = {"Run", "Trial", "GateReport", "Verdict", "Reason", "Report", "Obligation", "CheckedCall"}
# The manual explains these classes, so api.md links to it and gives only their members' signatures.
GUIDES = {
    "Guard": "checking.md#guard",
    "Verdict": "checking.md#the-verdict",
    "Reason": "checking.md#the-verdict",
    "Policy": "policies.md",
    "Run": "runs.md",
    "Report": "obligations.md#written-obligations",
    "Obligation": "obligations.md#written-obligations",
    "History": "toolboxes/history.md#in-your-own-toolbox",
    "Enforcer": "integrations/README.md#a-new-host",
    "CheckedCall": "integrations/README.md#a-new-host",
    "GuardedTools": "integrations/functions.md",
    "GuardMiddleware": "integrations/frameworks.md#langchain-and-langgraph",
    "GuardedAgent": "integrations/frameworks.md#openai-agents-sdk",
    "Trial": "gate.md#the-agent",
}
# An option that this many commands take is described once, at the top of cli.md.
SHARED_BY = 5

Option = tuple[str, str]  # Its flags, and its help.


def commands(context: click.Context) -> Iterator[click.Context]:
    """Each command that can be run. The benchmarks count as one, since benchmarks.md describes each."""
    group = context.command
    if not isinstance(group, click.Group) or context.info_name == "bench":
        yield context
        return
    for name in group.list_commands(context):
        if (child := group.get_command(context, name)) and not child.hidden:
            yield from commands(click.Context(child, context, name, **child.context_settings))


def options(context: click.Context) -> list[Option]:
    found = (p.get_help_record(context) for p in context.command.params if isinstance(p, click.Option))
    return [(re.sub(r"(INTEGER|FLOAT) RANGE", "N", flags), text) for flags, text in filter(None, found)]


def help_block(usage: str, text: str, listed: list[Option]) -> str:
    formatter = click.HelpFormatter(width=110)
    formatter.write(usage)
    with formatter.indentation():
        if text:
            formatter.write_paragraph()
            formatter.write_text(inspect.cleandoc(text))
        if listed:
            formatter.write_paragraph()
            formatter.write_dl(listed)
    return "```text\n" + formatter.getvalue().lstrip("\n") + "```\n"


def cli() -> Iterator[str]:
    contexts = list(commands(click.Context(main, info_name="codeguard")))
    uses = Counter(option for context in contexts for option in options(context))
    shared = [option for option, count in uses.items() if count >= SHARED_BY]
    yield "## Shared options\n\nEach command's first line names those of these that it takes.\n"
    yield help_block("", "", shared)
    for context in contexts:
        arguments = [p for p in context.command.collect_usage_pieces(context) if p != "[OPTIONS]"]
        taken = [f"[{flags.split()[0]}]" for flags, text in options(context) if (flags, text) in shared]
        usage = " ".join([context.command_path, *arguments, *taken])
        own = [option for option in options(context) if option not in shared]
        yield f"## {context.command_path}\n\n" + help_block(f"{usage}\n", context.command.help or "", own)


def parameters(function: Any) -> str:
    """Names, and `=` after those that are optional."""
    bare = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else ...)
        for p in inspect.signature(function).parameters.values()
        if p.name not in ("self", "cls") and not p.name.startswith("_")
    ]
    return str(inspect.Signature(bare)).replace("=Ellipsis", "=")


def summary(item: Any) -> str:
    return " ".join((item.__doc__ or "").strip().partition("\n\n")[0].split())


def members(cls: type) -> Iterator[tuple[str, str]]:
    """The signature and summary of each documented method and property."""
    for name in vars(cls):
        value = getattr(cls, name, None)
        is_twin = name[0] == "a" and hasattr(cls, name[1:])
        is_member = inspect.isroutine(value) or isinstance(value, property)
        if name[0] != "_" and is_member and not is_twin and value.__doc__:
            call = name + ("" if isinstance(value, property) else parameters(value))
            yield f"`{call}`" + ("†" if hasattr(cls, f"a{name}") else ""), summary(value)


def entries(name: str, item: Any) -> Iterator[str]:
    if not inspect.isclass(item):
        yield f"- `{name}{parameters(item)}`: {summary(item)}"
        return
    constructed = inspect.isfunction(item.__init__) and name not in HANDED_OUT
    title = f"`{name}{parameters(item.__init__) if constructed else ''}`"
    fields = [] if constructed else getattr(item, "__dataclass_fields__", ())
    names = [f"`{field}`" for field in fields if field[0] != "_"]
    if name in GUIDES:
        listed = ", ".join([*names, *(signature for signature, _ in members(item))])
        yield f"- [{title}]({GUIDES[name]}), with {listed}"
        return
    yield f"- {title}: {summary(item)}"
    if names:
        yield "  - " + ", ".join(names)
    yield from (f"  - {signature}: {text}" for signature, text in members(item))


def api() -> Iterator[str]:
    for suffix in MODULES:
        module = importlib.import_module(f"codeguard{suffix}")
        yield f"\n## {module.__name__}\n"
        errors = []
        for name in sorted(module.__all__):
            item = getattr(module, name)
            if inspect.isclass(item) and name.endswith("Error"):
                errors.append(f"`{name}`")
            else:
                yield from entries(name, item)
        if errors:
            yield "- [Exceptions](errors.md#exceptions): " + ", ".join(errors)


CLI_INTRODUCTION = f"""# Commands

Results go to standard output and progress to standard error. Unless a command says otherwise, it exits with 0
if it passed, 1 if it failed and 2 if it could not run. {GENERATED}
"""
API_INTRODUCTION = f"""# API

This page lists every public name. A link leads to its guide, and Python's `help()` describes each member.
`=` marks an optional argument, and † a method with an async twin, such as `acheck` for `check`.
{GENERATED}"""


def pages() -> dict[Path, str]:
    return {
        FOLDER / "cli.md": "\n".join([CLI_INTRODUCTION, *cli()]),
        FOLDER / "api.md": "\n".join([API_INTRODUCTION, *api(), ""]),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
