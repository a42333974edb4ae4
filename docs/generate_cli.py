"""Writes cli.md from the commands' own help. Run it after changing a command."""

from collections.abc import Iterator
from pathlib import Path

import click

from codeguard._cli import main

PAGE = Path(__file__).with_name("cli.md")
INTRODUCTION = """\
# Commands

Results go to standard output and progress to standard error. `python docs/generate_cli.py` writes this page.
"""


def sections(command: click.Command, name: str, parent: click.Context | None = None) -> Iterator[str]:
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            if (found := command.get_command(context, child)) and not found.hidden:
                yield from sections(found, child, context)


def render() -> str:
    return "\n".join([INTRODUCTION, *sections(main, "codeguard")])


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
