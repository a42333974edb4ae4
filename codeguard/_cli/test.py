"""`codeguard test`: run a policy's examples and case files."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

from codeguard._checker import Checker
from codeguard._cli import CouldNotRun, _common
from codeguard._core.errors import CompileError
from codeguard._core.rules import Case, Rule
from codeguard._core.verdict import Verdict
from codeguard._files.junit import Result, write_junit
from codeguard._guard import Guard
from codeguard._policy import needs_model
from codeguard._review.review import Review, as_enforced
from codeguard._review.wording import count, describe_case, mismatch

_SUFFIXES = ("yaml", "yml", "json", "jsonl")


class _CaseResult(NamedTuple):
    case: Case
    verdict: Verdict
    status: Any
    name: str
    seconds: float


@click.command("test")
@click.argument("policy", type=_common.FILE)
@click.argument("case_files", nargs=-1, type=_common.FILE)
@click.option("--junit", type=_common.OUTPUT, help="Also write the results to this file as JUnit XML.")
@click.option("--strict", is_flag=True, help="Fail unless every rule objects in at least one case.")
@_common.model_option
@_common.frozen_option
@_common.json_option
def command(
    policy: Path, case_files: tuple[Path, ...], junit: Path | None, strict: bool, as_json: bool, **guard: Any
) -> None:
    """Run a policy's examples and case files.

    Without CASE_FILES, refunds.md is tested with refunds.cases.yaml (or .json, .jsonl) if that exists.
    A verdict with an error never passes. Rules that no case exercises are named.
    """
    loaded = _common.load_policy(policy)
    beside = (policy.with_name(f"{policy.stem}.cases.{suffix}") for suffix in _SUFFIXES)
    case_files = case_files or tuple(filter(Path.is_file, beside))
    # One who takes --junit for a flag names a case file after it.
    mistaken = [junit] if junit and junit.suffix[1:].lower() in _SUFFIXES else []
    _common.refuse_to_overwrite([*loaded.files, *case_files, *mistaken], junit)
    if not (cases := (*loaded.examples, *_common.read_cases(loaded, case_files))):
        raise CouldNotRun(f"{policy} has no cases. Add `examples:` to its front matter, or name a case file.")
    results, rules = _run(Guard(**guard).load(loaded), cases)
    verdicts = [each.verdict for each in results if not each.verdict.error]
    ran = {name for verdict in verdicts for name in verdict.checked}
    objected = {reason.rule_id for verdict in verdicts for reason in verdict.reasons}
    places = {rule.id: {"id": rule.id, "where": loaded.place(rule)} for rule in rules}
    never_ran = [place for name, place in places.items() if name not in ran]
    silent = [place for name, place in places.items() if name in ran and name not in objected]
    unproven = [
        Result(f"rule {rule['id']}", "failed", why, where=rule["where"])
        for untried, why in ((never_ran, "no case exercises it"), (silent, "it never objects"))
        for rule in untried
        if strict
    ]
    if junit:
        write_junit(junit, loaded.name, [*map(_for_junit, results), *unproven])
    totals = Counter(each.status for each in results)
    facts = {
        "passed": totals["passed"],
        "failed": totals["failed"],
        "errors": totals["error"],
        "never_exercised": never_ran,
        "never_objected": silent,
        "cases": list(map(_facts, results)),
    }
    _common.report(facts, _lines(results, facts), as_json)
    sys.exit(int(totals["passed"] < len(results) or bool(unproven)))


def _run(checker: Checker, cases: Sequence[Case]) -> tuple[list[_CaseResult], Sequence[Rule]]:
    policy, loader = checker.policy, checker.loader
    compiles_now = policy.tools or policy.examples or not needs_model(policy)
    if not compiles_now or not (compiled := loader.attempt(_common.progress)).failures:
        return list(_try(cases, checker.run_case)), loader.rules
    # An example that fails also fails the compile. Here it is a result, not a reason to stop.
    if all(outcome.status not in ("failed", "unenforceable") for outcome in compiled.outcomes):
        results = list(_try(cases, Review(policy, compiled, loader.toolboxes).run_case))
        if any(each.status != "passed" for each in results[: len(policy.examples)]):
            return results, compiled.rules
    raise CompileError(compiled.failures)


def _try(cases: Sequence[Case], run: Callable[[Case], Verdict]) -> Iterator[_CaseResult]:
    for case in cases:
        start, verdict = time.perf_counter(), as_enforced(run(case))
        status = "error" if verdict.error else "failed" if mismatch(case, verdict) else "passed"
        name = case.why or describe_case(case)[:200]
        yield _CaseResult(case, verdict, status, name, time.perf_counter() - start)


def _lines(results: list[_CaseResult], facts: dict[str, Any]) -> Iterator[str]:
    for case, verdict, status, name, _ in results:
        if status != "passed":
            yield f"{'ERROR' if verdict.error else 'FAIL'} {case.where} {name}: {mismatch(case, verdict)}"
            yield from (f"  {each.rule_id}: {each.message}" for each in verdict.reasons if not verdict.error)
    yield f"{facts['passed']} passed, {facts['failed']} failed, {count(facts['errors'], 'error')}"
    for label, key in (("Never exercised", "never_exercised"), ("Ran, but never objected", "never_objected")):
        if facts[key]:
            yield f"{label}: " + ", ".join(f"{rule['id']} ({rule['where']})" for rule in facts[key])


def _for_junit(result: _CaseResult) -> Result:
    case, verdict, status, name, seconds = result
    details = "" if status == "passed" else f"{describe_case(case)}\n\n{verdict.explain()}"
    return Result(f"{case.where} {name}", status, mismatch(case, verdict), details, case.where, seconds)


def _facts(result: _CaseResult) -> dict[str, object]:
    case, verdict, status, name, _ = result
    about = {"where": case.where, "name": name, "status": status, "expect": case.expect}
    return {**about, "verdict": verdict.to_dict()}
