"""What the commands that take a policy share."""

import json
import re
import sys
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from codeguard._core.escaping import one_line, printable
from codeguard._core.rules import Case, CompiledPolicy, Rule
from codeguard._core.values import jsonable
from codeguard._files.cases import load_cases, with_booleans
from codeguard._files.text import decode, did_you_mean, load_json, read_data
from codeguard._guard import Guard
from codeguard._hook.shape import as_compiled
from codeguard._policy import Policy

if TYPE_CHECKING:
    from codeguard._review.review import Review

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)

model_option = click.option(
    "--model",
    metavar="NAME",
    help="The model that writes code: a litellm name, local, local:NAME or command:PROGRAM. "
    "Default: CODEGUARD_MODEL, then local.",
)
frozen_option = click.option("--frozen", is_flag=True, help="Use the compiled file, and never call a model.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the same facts as JSON.")


def say_line(text: str = "", *, err: bool = False) -> None:
    """Print one line, whose text cannot start another, steer the terminal or fail to encode."""
    say(one_line(text), err=err)


def say(text: str, *, err: bool = False) -> None:
    """As `say_line`, for text whose line breaks are our own or the policy owner's."""
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    click.echo(printable(text).encode(encoding, "backslashreplace").decode(encoding), err=err)


def progress(text: str) -> None:
    say_line(text, err=True)


def print_json(value: Any) -> None:
    click.echo(json.dumps(jsonable(value), indent=2))


def report(facts: Any, lines: Iterable[str], as_json: bool) -> None:
    """Print a command's facts as JSON, or else its lines."""
    if as_json:
        print_json(facts)
    else:
        for line in lines:
            say_line(line)


def load_policy(path: str | Path) -> Policy:
    """A policy file, with the hook's tools if it was compiled for them."""
    return as_compiled(Policy.load(path))


def policy_or_text(argument: str) -> Policy:
    """A policy file, or a sentence given in its place."""
    words = argument.split()
    is_text = len(words) > 1 and not re.search(r"\.[A-Za-z]\w{0,7}$|^\S*[/\\]", argument.strip())
    try:
        return load_policy(argument)
    except OSError as error:
        if is_text or not words:
            return Policy(argument)
        raise click.BadParameter(f"{argument}: {error.strerror}.", param_hint="POLICY") from None


def data_argument(argument: str, name: str) -> Any:
    """JSON given inline, on standard input (`-`), or in a JSON or YAML file."""
    if argument == "-":
        return load_json(decode(sys.stdin.buffer.read(), "stdin"), "stdin")
    if argument.lstrip()[:1] in ("{", "[", '"'):
        return load_json(argument, name)
    try:
        return read_data(argument)
    except OSError as error:
        message = f"{argument[:80]!r} is neither JSON nor a file that can be read ({error.strerror})."
        raise click.BadParameter(message, param_hint=name) from None


def read_cases(policy: Policy, paths: tuple[Path, ...]) -> tuple[Case, ...]:
    """The cases in these files, less any that the policy already holds as its examples."""
    known = {case.where for case in policy.examples}
    cases = (case for path in dict.fromkeys(paths) for case in load_cases(path) if case.where not in known)
    return with_booleans(cases, policy.tools, policy.context_schema)


def open_review(policy: Policy, guard: Guard, *, failures: bool = False) -> "Review":
    """The policy as it is compiled. It is compiled now if it has to be, but no file is written beside it.

    With `failures`, rules that failed are in the result. Without, they raise.
    """
    from codeguard._review.review import Review

    loader = guard.load(policy).loader
    # Without tools or examples there is nothing to attempt, and `compiled` says so.
    if failures and (policy.tools or policy.examples):
        return Review(policy, loader.attempt(progress), loader.toolboxes)
    return Review(policy, loader.compiled(progress=progress), loader.toolboxes)


def chosen_rules(compiled: CompiledPolicy, only: str | None) -> list[Rule]:
    """Every rule, or the one that --rule names."""
    rules = [rule for rule in compiled.rules if only in (None, rule.id)]
    if only and not rules:
        failure = next((each for each in compiled.failures if f'rule "{only}"' in each), None)
        hint = failure or did_you_mean(only, (rule.id for rule in compiled.rules))
        raise click.UsageError(f"there is no rule {only!r}. {hint}")
    return rules


def refuse_to_overwrite(inputs: Iterable[Path], *outputs: Path | None) -> None:
    for output, given in product(outputs, inputs):
        if output and output.exists() and given.exists() and output.samefile(given):
            raise click.UsageError(f"a report would overwrite {output}, an input. Give it another name.")
