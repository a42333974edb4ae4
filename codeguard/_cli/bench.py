"""`codeguard bench`: one command for each module of the benchmarks package."""

import click

from codeguard._cli import ModuleGroup


@click.group("bench", cls=ModuleGroup, package="codeguard_benchmarks")
def command() -> None:
    """Measure accuracy and speed."""
