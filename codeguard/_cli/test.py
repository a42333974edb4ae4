"""`codeguard test`: run a policy's examples and case files."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from codeguard._checker import Checker
from codeguard._cli import CouldNotRun, _common
from codeguard._cli._common import say_line
from codeguard._core.errors import CompileError
from codeguard._core.rules import Case, Rule
from codeguard._files.junit import Result, write_junit
from codeguard._guard import Guard
from codeguard._policy import needs_model
from codeguard._review.subject import Subject
from codeguard._review.testing import Trial, run_cases, untried
from codeguard._review.wording import count, describe_case

_SUFFIXES = ("yaml", "yml", "json", "jsonl")


@click.command("test")
@click.argument("policy", type=_common.FILE)
@click.argument("case_files", nargs=-1, type=_common.FILE)
@click.option("--junit", type=_common.OUTPUT, help="Also write the results to this file as JUnit XML.")
@click.option("--strict", is_flag=True, help="Fail unless every rule objects in at least one case.")
@_common.model_option
@_common.frozen_option
@_common.json_option
def command(
    policy: Path,
    case_files: tuple[Path, ...],
    junit: Path | None,
    strict: bool,
    model: str | None,
    frozen: bool,
    as_json: bool,
) -> None:
    """Run a policy's examples and case files.

    Without CASE_FILES, refunds.md is tested with refunds.cases.yaml (or .json, .jsonl) if that exists.
    A verdict with an error never passes. Rules that no case exercises are named.
    """
    loaded = _common.load_policy(policy)
    beside = (policy.with_name(f"{policy.stem}.cases.{suffix}") for suffix in _SUFFIXES)
    cases = (*loaded.examples, *_common.read_cases(loaded, case_files or tuple(filter(Path.is_file, beside))))
    if not cases:
        raise CouldNotRun(f"{policy} has no cases. Add `examples:` to its front matter, or name a case file.")
    trials, compiled_rules = _run(Guard(model, frozen=frozen).load(loaded), cases)
    never_ran, never_objected = (
        [{"id": rule.id, "where": loaded.place(rule)} for rule in rules]
        for rules in untried(compiled_rules, trials)
    )
    totals = Counter(trial.status for trial in trials)
    if junit:
        gaps = [(r, "no case exercises it") for r in never_ran] + [
            (r, "it never objects") for r in never_objected
        ]
        unproven = [Result(f"rule {r['id']}", "failed", why, where=r["where"]) for r, why in gaps if strict]
        write_junit(junit, loaded.name, [*map(_result, trials), *unproven])
    if as_json:
        _common.print_json(
            {
                "passed": totals["passed"],
                "failed": totals["failed"],
                "errors": totals["error"],
                "never_exercised": never_ran,
                "never_objected": never_objected,
                "cases": [_facts(trial) for trial in trials],
            }
        )
    else:
        for trial in trials:
            if trial.status != "passed":
                label = "FAIL" if trial.status == "failed" else "ERROR"
                say_line(f"{label} {trial.case.where} {trial.name}: {trial.message}")
                for reason in trial.verdict.reasons if trial.status == "failed" else ():
                    say_line(f"  {reason.rule_id}: {reason.message}")
        say_line(f"{totals['passed']} passed, {totals['failed']} failed, {count(totals['error'], 'error')}")
        for label, rules in (("Never exercised", never_ran), ("Ran, but never objected", never_objected)):
            if rules:
                say_line(f"{label}: " + ", ".join(f"{rule['id']} ({rule['where']})" for rule in rules))
    sys.exit(int(totals["passed"] < len(trials) or (strict and bool(never_ran or never_objected))))


def _run(program: Checker, cases: Sequence[Case]) -> tuple[list[Trial], Sequence[Rule]]:
    policy = program.policy
    if policy.tools or policy.examples or not needs_model(policy):
        compiled = program.loader.attempt(_common.progress)
        if compiled.failures:
            # An example that fails also fails the compile. Here it is a result, not a reason to stop.
            if all(outcome.status not in ("failed", "unenforceable") for outcome in compiled.outcomes):
                trials = run_cases(cases, Subject(policy, compiled, program.loader.toolboxes).run_case)
                if any(trial.status != "passed" for trial in trials[: len(policy.examples)]):
                    return trials, compiled.rules
            raise CompileError(compiled.failures)
    return run_cases(cases, program.run_case), program.loader.rules


def _result(trial: Trial) -> Result:
    details = "" if trial.status == "passed" else f"{describe_case(trial.case)}\n\n{trial.verdict.explain()}"
    name = f"{trial.case.where} {trial.name}"
    return Result(name, trial.status, trial.message, details, trial.case.where, trial.seconds)


def _facts(trial: Trial) -> dict[str, object]:
    return {
        "where": trial.case.where,
        "name": trial.name,
        "status": trial.status,
        "expect": trial.case.expect,
        "verdict": trial.verdict.to_dict(),
    }
