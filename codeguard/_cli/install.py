"""`codeguard install`: set up a project so that a coding agent is kept to its policy."""

import os
import shutil
from pathlib import Path

import click

from codeguard._cli import _common, compile
from codeguard._cli._common import say_line
from codeguard._files.paths import write_atomically
from codeguard._guard import Guard
from codeguard._hook import project, settings
from codeguard._hook.hosts import HOSTS, Host
from codeguard._loading.compiled_file import path_for
from codeguard._policy import Policy, needs_model


@click.command("install")
@click.argument("name", metavar="HOST", type=click.Choice(list(HOSTS)))
@click.option(
    "--rules",
    type=_common.FILE,
    multiple=True,
    help="An instruction file to enforce as well, such as AGENTS.md. It is not changed.",
)
@click.option(
    "--model",
    metavar="NAME",
    help="The model that compiles it. Default: CODEGUARD_MODEL, then HOST's program.",
)
@click.pass_context
def command(ctx: click.Context, name: str, rules: tuple[Path, ...], model: str | None) -> None:
    """Guard this project against a coding agent: claude-code, codex or gemini.

    Writes .codeguard/policy.md and the agent's hook settings, to be committed. Without --rules it needs
    no model. Run it again to compile rules that have changed.

    Exit status: 0 installed, 1 installed with the earlier rules because one failed, 2 could not run.
    """
    host, root = HOSTS[name], project.root_of(Path.cwd())
    if Path.home().is_relative_to(root):
        raise click.UsageError(f"{root} is no project. Run this in the project's folder.")
    for file in rules:
        if not Path(os.path.abspath(file)).is_relative_to(root):
            raise click.BadParameter(f"{file} is outside the project, so a team would lack it.")
    relative = Path(os.path.relpath(root))
    policy, file = (Path(os.path.relpath(root / each)) for each in (project.POLICY, host.settings))
    settings.changes(host, relative)  # Settings that cannot be read stop it before anything is written.
    if not policy.exists():
        write_atomically(policy, project.STARTER)
    # These rules are in force until more have compiled, and if that fails.
    if not needs_model(loaded := Policy.load(policy)):
        with compile.without_advice_to_compile():
            Guard().load(loaded).loader.compiled(save=True)
    project.include_rules(policy, project.with_imports(rules, root))
    settings.install(host, relative)
    say_line(f"{host.title} is set up in {file}, with the rules in {policy}. Commit both folders.")
    say_line(host.note)
    if not shutil.which("codeguard"):
        say_line("codeguard is not on your PATH. Until it is, the hook refuses every call.")
    say_line("To see a forbidden call being stopped, run: codeguard doctor")
    if needs_model(Policy.load(policy)):
        with compile.without_advice_to_compile():
            for conflict in project.overruled(policy):
                say_line(f"CONFLICT {conflict}")
        say_line(f"Compiling {path_for(policy)}:")
        ctx.invoke(compile.command, policy=policy, model=model or _default_model(host))


def _default_model(host: Host) -> str | None:
    if os.environ.get("CODEGUARD_MODEL") or not shutil.which(host.program.split()[0]):
        return None
    say_line(f"If a rule needs a model, `{host.program}` is asked, with its tools off.")
    return f"command:{host.program}"
