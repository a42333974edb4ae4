"""`codeguard memory`: the examples that the compiler learns from."""

from pathlib import Path
from typing import Any

import click

from codeguard._cli import CouldNotRun
from codeguard._cli._common import load_policy, print_json, say
from codeguard._compiler.memory import Example, Memory, open_memory
from codeguard._compiler.memory.learning import Candidate, candidates
from codeguard._compiler.memory.retrieval import ALWAYS_LOADED
from codeguard._core.rules import Shape
from codeguard._files.text import did_you_mean
from codeguard._guard import Guard
from codeguard._runtime.toolboxes import installed_toolbox

_folder = click.option(
    "--memory",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Use this folder as the store, in place of your own.",
)
_toolboxes = click.option(
    "--toolbox", "toolboxes", multiple=True, metavar="NAME", help="Include this toolbox's examples too."
)
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, with plans and code.")


@click.group("memory")
def command() -> None:
    """List, search, add and forget the compiler's examples."""


@command.command("list")
@click.option("--own", is_flag=True, help="Only those in the store.")
@_toolboxes
@_folder
@_json
def list_(own: bool, toolboxes: tuple[str, ...], folder: Path | None, as_json: bool) -> None:
    """List the memories: your own, the seeds, and those of toolboxes."""
    found = list(_open(folder, toolboxes).examples(own=own))
    if as_json:
        print_json([_facts(example, origin) for example, origin in found])
        return
    width = max((len(example.id) for example, _ in found), default=0)
    for example, origin in found:
        say(f"{example.id:{width}}  {origin:7}  {_one_line(example.policy)}")
    if not found:
        say("The store is empty. `codeguard memory add POLICY` adds checked rules.", err=True)


@command.command()
@click.argument("text")
@click.option("-k", "--neighbours", default=3, show_default=True, type=click.IntRange(min=1))
@_toolboxes
@_folder
@_json
def search(
    text: str, neighbours: int, toolboxes: tuple[str, ...], folder: Path | None, as_json: bool
) -> None:
    """Show the memories nearest to the rule TEXT, as the compiler would get them."""
    matches = _open(folder, toolboxes).search(text, neighbours, toolboxes)
    if as_json:
        print_json([_facts(example, origin) | {"distance": far} for example, origin, far in matches])
        return
    for example, origin, distance in matches:
        say(f"{example.id} ({origin}, distance {distance:.2f})\n{_in_full(example)}")


@command.command()
@click.argument("policy_path", metavar="POLICY", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--approve", multiple=True, metavar="RULE", help="Vouch for the rule with this id yourself.")
@click.option("--review", is_flag=True, help="Show each rule that no examples vouch for, and ask.")
@_folder
@_json
def add(
    policy_path: Path, approve: tuple[str, ...], review: bool, folder: Path | None, as_json: bool
) -> None:
    """Add the rules of a compiled POLICY that pass its examples, or that you approve.

    A rule passes when the examples show it both allowing and refusing. Exit status 1 if none was added.
    """
    found = _candidates(policy_path)
    ids = [candidate.rule.id for candidate in found]
    for id in approve:
        if id not in ids:
            raise CouldNotRun(f"{policy_path} has no rule {id!r}. {did_you_mean(id, ids)}")
    memory = open_memory(folder)
    added, skipped = {}, {}
    for rule, example, doubt, wrong in found:
        if not doubt or (not wrong and (rule.id in approve or (review and _approves(example, doubt)))):
            memory.add(example)
            added[rule.id] = example.id
        else:
            advice = "Fix the rule or the example" if wrong else f"Add an example, or --approve {rule.id}"
            skipped[rule.id] = f"{doubt}. {advice}."
    if as_json:
        print_json({"added": added, "skipped": skipped})
    else:
        for id in ids:
            say(f"added {id} as {added[id]}" if id in added else f"skipped {id}: {skipped[id]}")
    if not added:
        raise SystemExit(1)


@command.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@_folder
def forget(ids: tuple[str, ...], folder: Path | None) -> None:
    """Remove memories from the store."""
    memory = _open(folder, ())
    for id in dict.fromkeys(ids):
        memory.forget(id)
        say(f"forgot {id}")


def _open(folder: Path | None, toolboxes: tuple[str, ...]) -> Memory:
    if folder and not folder.exists():
        raise CouldNotRun(f"{folder}: there is no such folder.")
    return open_memory(folder, map(installed_toolbox, sorted({*ALWAYS_LOADED, *toolboxes})))


def _candidates(path: Path) -> list[Candidate]:
    policy = load_policy(path)
    # Frozen, so that what is added or approved is the code that the owner has seen.
    checker = Guard(frozen=True, isolation="process").load(policy)
    rules = checker.loader.compiled().rules
    results = [(case, checker.run_case(case)) for case in policy.examples]
    shape = Shape(policy.tools, policy.context_schema)
    return list(candidates(rules, shape, results, checker.loader.toolboxes))


def _approves(example: Example, doubt: str) -> bool:
    say(f"{_in_full(example)}Unchecked: {doubt}.", err=True)
    return click.confirm("Is this code right for the rule?", err=True)


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _in_full(example: Example) -> str:
    plan = f"  Plan: {_one_line(example.plan)}\n" if example.plan else ""
    code = "".join(f"    {line}\n" for line in example.code.splitlines())
    return f"  Rule: {_one_line(example.policy)}\n{plan}{code}"


def _facts(example: Example, origin: str) -> dict[str, Any]:
    facts = {name: getattr(example, name) for name in ("policy", "plan", "code", "toolboxes", "path")}
    return {"id": example.id, "origin": origin, **facts}
