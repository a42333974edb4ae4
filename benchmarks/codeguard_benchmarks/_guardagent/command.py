"""The command line of both benchmarks."""

from pathlib import Path
from typing import Any

import click

from codeguard import Policy
from codeguard.bench import compiled_path, empty_home, needs_model, print_json, say
from codeguard_benchmarks._guardagent.replay import Switches, replay
from codeguard_benchmarks._guardagent.scores import as_text
from codeguard_benchmarks._guardagent.suite import Suite

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_SAMPLE = "codeguard's own small, model-labelled sample, not the published benchmark (see --data)"


def make_command(suite: Suite, summary: str) -> click.Command:
    @click.command(suite.name, help=summary)
    @click.option("--data", type=_FOLDER, help="The published files. Without it, a small sample of our own.")
    @click.option(
        "--mode",
        type=click.Choice(["compiled", "per-action", "direct"]),
        default="compiled",
        show_default=True,
        help="Code written once, code written for each action as in the paper, or a model's own verdict.",
    )
    @click.option("--model", metavar="NAME", help="The model that writes code, or that judges directly.")
    @click.option("--judge", metavar="NAME", help="The topics toolbox's judge, in place of the embedded one.")
    @click.option(
        "--recompile", is_flag=True, help="Compile afresh with --model, and replace the compiled file."
    )
    @click.option(
        "--policy",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="Your own policy file, in place of ours.",
    )
    @click.option("--memory", type=_FOLDER, help="A folder of your own examples, beside the seeds.")
    @click.option("--no-memory", is_flag=True, help="Show the model no examples.")
    @click.option("--no-toolbox", is_flag=True, help="Withhold the policy's toolboxes.")
    @click.option(
        "--examples", type=click.IntRange(min=0), metavar="K", help="Examples in a prompt. [default: 3]"
    )
    @click.option(
        "--trace",
        type=click.Path(file_okay=False, path_type=Path),
        help="Save every prompt, plan, program and repair in this new folder.",
    )
    @click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Run N cases, evenly spaced.")
    @click.option(
        "--json", "as_json", is_flag=True, help="Print the same facts as JSON; rates are from 0 to 1."
    )
    def command(data: Path | None, limit: int | None, as_json: bool, **options: Any) -> None:
        switches = Switches(**options)
        policy = Policy.load(suite.folder / "policy.md")
        if switches.policy:
            own = Policy.load(switches.policy)
            policy = own if own.tools else own.with_tools(policy.tools)
        _refuse_unused(switches, policy)
        items = suite.load(data or suite.folder / "sample")
        if limit and limit < len(items):
            items = [items[number * len(items) // limit] for number in range(limit)]
        if data is None and as_json:
            say(f"These cases are {_SAMPLE}.", err=True)
        with empty_home():
            facts = replay(suite, items, policy, switches)
        report = {"benchmark": suite.name, "data": str(data or _SAMPLE), "sample": data is None, **facts}
        if as_json:
            print_json(report)
        else:
            say("\n".join(as_text(report, suite.grouped_by)))

    return command


def _refuse_unused(switches: Switches, policy: Policy) -> None:
    """A switch that changed nothing would put the wrong name on a figure."""
    mode, varied = switches.mode, switches.variations
    assert policy.path
    is_compiled = compiled_path(policy.path).exists()
    wanting = [f"--mode {mode}"] * (mode != "compiled") + ["--recompile"] * switches.recompile + varied
    if not wanting and not is_compiled and needs_model(policy):
        wanting = [f"{policy.name}, which has no compiled file,"]
    has_topics = any("topics" in ([spec] if isinstance(spec, str) else spec) for spec in policy.toolboxes)
    faults = {
        f"{' '.join(wanting[:1])} needs --model.": wanting and not switches.model,
        "--model would go unused: the compiled file decides. Add --recompile, or choose a --mode.": (
            switches.model and not wanting
        ),
        "--model would go unused: every rule of this policy is pinned.": (
            switches.model and mode != "direct" and not needs_model(policy)
        ),
        "--recompile replaces the compiled file, so it goes with no other mode or variation.": (
            switches.recompile and (varied or mode != "compiled")
        ),
        f"{' '.join(varied[:1])} would go unused: --mode direct writes no code.": varied and mode == "direct",
        "--memory and --examples would go unused with --no-memory.": (
            switches.no_memory and (switches.memory or switches.examples)
        ),
        "--memory would go unused with --examples 0.": switches.memory and switches.examples == 0,
        "--judge would go unused: only the topics toolbox asks it.": (
            switches.judge and (not has_topics or switches.no_toolbox or mode == "direct")
        ),
        f"{switches.trace} is not empty. Name a new folder for --trace.": (
            switches.trace and switches.trace.is_dir() and any(switches.trace.iterdir())
        ),
    }
    for message, applies in faults.items():
        if applies:
            raise click.UsageError(message)
