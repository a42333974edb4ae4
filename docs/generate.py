"""Writes cli.md and api.md from the code's own help. Run it after changing a command or a public name."""

import importlib
import inspect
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


def sections(command: click.Command, name: str, parent: click.Context | None = None) -> Iterator[str]:
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    lines = command.get_help(context).splitlines()
    text = "\n".join(line for line in lines if "Show this message and exit" not in line)
    yield f"## {context.command_path}\n\n```text\n{text.removesuffix('Options:').rstrip()}\n```\n"
    # Each benchmark is described with its figures, and by its own --help.
    if isinstance(command, click.Group) and name != "bench":
        for child in command.list_commands(context):
            if (found := command.get_command(context, child)) and not found.hidden:
                yield from sections(found, child, context)


def parameters(function: Any) -> str:
    """Names, and `=` after those that are optional."""
    bare = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else ...)
        for p in inspect.signature(function).parameters.values()
        if p.name not in ("self", "cls") and not p.name.startswith("_")
    ]
    return str(inspect.Signature(bare)).replace("=Ellipsis", "=")


def entry(name: str, item: Any, indent: str = "") -> str:
    summary = " ".join((item.__doc__ or "").strip().partition("\n\n")[0].split())
    return f"{indent}- `{name}`" + (f": {summary}" if summary else "")


def entries(name: str, item: Any) -> Iterator[str]:
    if not inspect.isclass(item):
        yield entry(name + parameters(item), item)
        return
    constructed = inspect.isfunction(item.__init__) and name not in HANDED_OUT
    yield entry(name + (parameters(item.__init__) if constructed else ""), item)
    if fields := [field for field in getattr(item, "__dataclass_fields__", ()) if field[0] != "_"]:
        yield "  - Fields: " + ", ".join(f"`{field}`" for field in fields)
    for member in vars(item):
        value = getattr(item, member, None)
        is_twin = member[0] == "a" and hasattr(item, member[1:])
        if member[0] != "_" and (inspect.isroutine(value) or isinstance(value, property)) and not is_twin:
            call = member + ("" if isinstance(value, property) else parameters(value))
            twin = f"`, `a{member}" if hasattr(item, f"a{member}") else ""
            if value.__doc__:
                yield entry(call + twin, value, "  ")


def api() -> Iterator[str]:
    for suffix in MODULES:
        module = importlib.import_module(f"codeguard{suffix}")
        yield f"\n## {module.__name__}\n"
        for name in sorted(module.__all__):
            yield from entries(name, getattr(module, name))


def pages() -> dict[Path, str]:
    commands = f"# Commands\n\nResults go to standard output and progress to standard error. {GENERATED}\n"
    names = f"# API\n\n`=` marks an optional argument. A method's async twin starts with `a`. {GENERATED}"
    return {
        FOLDER / "cli.md": "\n".join([commands, *sections(main, "codeguard")]),
        FOLDER / "api.md": "\n".join([names, *api(), ""]),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
