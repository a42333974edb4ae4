"""`codeguard init`: a starter policy, or front matter drafted from recorded conversations."""

import json
import os
import shlex
import sys
from importlib import resources
from itertools import islice
from pathlib import Path

import click

from codeguard._cli import CouldNotRun, _common
from codeguard._cli._common import say_line
from codeguard._core.values import jsonable
from codeguard._files.text import read_data
from codeguard._files.trajectories import read_trajectories
from codeguard._policy import Policy, parse_tools
from codeguard._policy.fixtures import read_lookups
from codeguard._review.drafting import fixtures_in, likely_lookups, tools_in
from codeguard._review.wording import count

_MOST_CONVERSATIONS = 1000


@click.command("init")
@click.argument("path", default="policy.md", type=click.Path(path_type=Path))
@click.option("--from", "recorded", type=_common.FILE, help="Draft the front matter from these trajectories.")
@click.option("--rules", type=_common.FILE, help="With --from, a policy's text, to be included as it is.")
@click.option("--tools", type=_common.FILE, help="With --from, the tools' real schemas, if you have them.")
@click.option(
    "--lookup", "lookups", multiple=True, metavar="NAME", help="With --from, a tool that only reads."
)
def command(
    path: Path, recorded: Path | None, rules: Path | None, tools: Path | None, lookups: tuple[str, ...]
) -> None:
    """Write a starter policy with tools and examples, or draft one from recorded conversations.

    PATH is the file to write, or a folder for it; policy.md by default. An existing file is never replaced.
    The starter's rules come with their code, so it works at once, without a model.
    """
    if not recorded and (rules or tools or lookups):
        raise click.UsageError("--rules, --tools and --lookup go with --from.")
    if path.is_dir() or not path.suffix:
        path /= "policy.md"
    if path.exists():
        cure = f"init new.md --from {recorded} --rules {path}" if recorded else "init new.md"
        raise CouldNotRun(f"{path} already exists. Give another name, as in `codeguard {cure}`.")
    name = shlex.quote(str(path))
    if recorded:
        _write(_draft(path, recorded, rules, tools, lookups))
        say_line(
            f"The fixtures are real records: read them before you commit. Then: codeguard compile {name}"
        )
        return
    _write({path: resources.files("codeguard._policy").joinpath("starter.md").read_text("utf-8")})
    action = '{"tool": "refund", "args": {"order_id": "A-1", "amount": 900}}'
    click.echo("Try:")
    for line in (f"test {name}", f"check {name} '{action}'", f"review {name}", f"compile {name}"):
        click.echo(f"  codeguard {line}")


def _write(files: dict[Path, str]) -> None:
    if taken := [path for path in files if path.exists()]:
        raise CouldNotRun(f"{taken[0]} already exists. Move it, or give the policy another name.")
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    say_line(f"Wrote {', '.join(map(str, files))}.")


def _draft(
    path: Path, recorded: Path, rules: Path | None, schemas: Path | None, named: tuple[str, ...]
) -> dict[Path, str]:
    def beside(file: Path) -> str:
        return json.dumps(Path(os.path.relpath(file, path.parent)).as_posix(), ensure_ascii=False)

    histories = list(islice(read_trajectories(recorded), _MOST_CONVERSATIONS))
    if not (seen := tools_in(histories)):
        raise CouldNotRun(f"{recorded} holds no tool call, so there is nothing to draft from.")
    if rules:
        Policy.load(rules)
    tools = parse_tools(read_data(schemas), str(schemas)) if schemas else seen
    approved = list(read_lookups(((name, "--lookup") for name in named), tools))
    likely = [name for name in likely_lookups(tools) if name not in approved]
    say_line(f"Read {count(len(histories), 'conversation')}, with {count(len(seen), 'tool')}.")
    if not named and sys.stdin.isatty():
        approved = [
            name for name in likely if click.confirm(f"Does {name} only read, so that rules may call it?")
        ]
    files, lines = {}, ["---"]
    if not schemas:
        schemas = path.with_suffix(".tools.json")
        files[schemas] = json.dumps(jsonable(tools), indent=2) + "\n"
        lines.append("# As they were called. Real schemas, with descriptions and choices, give better rules.")
    lines.append(f"tools: {beside(schemas)}")
    lines += ["# Rules call these unasked. Uncomment a tool only if it changes nothing.", "lookups:"]
    lines += [f"  - {name}" for name in approved]
    if waiting := [name for name in likely if name not in approved]:
        lines += [f"  # - {name}" for name in waiting]
        say_line(f"These may be lookups. Uncomment in {path} those that only read: {', '.join(waiting)}")
    if fixtures := fixtures_in(histories, tools, {*approved, *likely}):
        samples = path.with_suffix(".fixtures.jsonl")
        files[samples] = "".join(json.dumps(fixture, default=float) + "\n" for fixture in fixtures)
        lines.append(f"fixtures: {beside(samples)}")
    lines += (
        [f"include: [{beside(rules)}]", "---"]
        if rules
        else ["---", "Write your rules here. {waive: a draft}"]
    )
    return {**files, path: "\n".join(lines) + "\n"}
