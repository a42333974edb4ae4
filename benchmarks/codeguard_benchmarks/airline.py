"""`codeguard bench airline`: another name for `codeguard bench tau`."""

import click

from codeguard_benchmarks import tau

command = click.Command(
    "airline", callback=tau.command.callback, params=tau.command.params, help="Another name for `bench tau`."
)
