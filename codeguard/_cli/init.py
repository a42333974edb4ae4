"""`codeguard init`: a starter policy."""

import shlex
from importlib import resources
from pathlib import Path

import click

from codeguard._cli import CouldNotRun


@click.command("init")
@click.argument("path", default="policy.md", type=click.Path(path_type=Path))
def command(path: Path) -> None:
    """Write a starter policy with tools and examples.

    PATH is the file to write, or a folder for it; policy.md by default. An existing file is never replaced.
    The starter's rules come with their code, so it works at once, without a model.
    """
    if path.is_dir() or not path.suffix:
        path /= "policy.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    starter = resources.files("codeguard._policy").joinpath("starter.md").read_text("utf-8")
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(starter)
    except FileExistsError:
        raise CouldNotRun(
            f"{path} already exists. Give another name, as in `codeguard init new.md`."
        ) from None
    name = shlex.quote(str(path))
    action = '{"tool": "refund", "args": {"order_id": "A-1", "amount": 900}}'
    click.echo(f"Wrote {path}. Try:")
    for line in (f"test {name}", f"check {name} '{action}'", f"review {name}", f"compile {name}"):
        click.echo(f"  codeguard {line}")
