"""The `codeguard` command. Each module here without a leading underscore holds one `command`."""

import importlib
import pkgutil
from typing import Any

import click

from codeguard._core.errors import CodeguardError
from codeguard._core.escaping import printable


class CouldNotRun(click.ClickException):
    """Exit status 2, apart from 1, which means that the command ran and the answer is no."""

    exit_code = 2


class ModuleGroup(click.Group):
    """A group whose commands are the modules of a package, each imported only when it is used."""

    def __init__(self, *args: Any, package: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.package = package

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(importlib.import_module(self.package).__path__)
        return sorted(m.name.replace("_", "-") for m in modules if not m.name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = importlib.import_module(f"{self.package}.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (CodeguardError, OSError) as error:
            raise CouldNotRun(printable(str(error))) from error


@click.group(cls=ModuleGroup, package=__name__, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="codeguard-policy")
def main() -> None:
    """Keep LLM agents inside a policy written in plain English.

    Exit status: 0 passed, 1 failed, 2 could not run.
    """
