"""`codeguard bench tau`: harm stopped and good work interrupted, on a domain of tau-bench."""

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click

from codeguard.bench import (
    FILE,
    OUTPUT,
    aligned,
    compiled_path,
    empty_home,
    json_option,
    model_option,
    print_json,
    resolve_model,
    say,
)
from codeguard_benchmarks.tau.agreements import judge_writes
from codeguard_benchmarks.tau.airline import Airline
from codeguard_benchmarks.tau.onboarding import compile_cleanly, draft
from codeguard_benchmarks.tau.retail import Retail
from codeguard_benchmarks.tau.tasks import Player
from codeguard_benchmarks.tau.world import FILES, Data, Domain, World

# By a tool that only that domain has.
_DOMAINS = {"book_reservation": Airline, "cancel_pending_order": Retail}

Outcomes = list[dict[str, Any]]


@click.command("tau")
@click.option(
    "--data",
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help=f"A folder with a domain of tau-bench as {', '.join(FILES)}.",
)
@click.option("--policy", type=FILE, help="Measure this policy of your own, in place of a drafted one.")
@model_option
@click.option("--judge", metavar="NAME", help="Also measure this model as a judge of recorded agreements.")
@click.option("--save", type=OUTPUT, help="Write the compiled rules here.")
@json_option
def command(
    data: Path, policy: Path | None, model: str | None, judge: str | None, save: Path | None, as_json: bool
) -> None:
    """Compile a tau-bench policy, and count harm stopped and good work interrupted.

    The front matter is drafted by `codeguard init --from`. Whatever the compile asks is accepted unread,
    counted and listed. Then come the tasks' expected calls, those calls changed to break one rule each,
    and the recorded calls. No live agent runs.
    """
    files = Data(data)
    world = World(files, next((kind for tool, kind in _DOMAINS.items() if tool in files.names), Domain)())
    judged = judge_writes(world, resolve_model(judge)) if judge else []
    with empty_home() as home:
        path = policy or draft(world, home)
        report = compile_cleanly(path, model, accept=policy is None)
        if save:
            shutil.copyfile(compiled_path(path), save)
        player = Player(path, world)
        report["expected"], report["breaches"] = player.tasks()
        report |= {"recorded": list(player.recordings()), "judged": judged}
    if as_json:
        print_json(report)
    else:
        for line in (*_details(report), "", *aligned([list(row) for row in _totals(report)])):
            say(line)


def _refused(outcomes: Iterable[dict[str, Any]], fine: tuple[str, ...] = ("allow",)) -> Outcomes:
    return [outcome for outcome in outcomes if outcome["decision"] not in fine]


def _details(report: dict[str, Any]) -> Iterator[str]:
    yield from (f"asked: {answer}" for answer in report["answers"])
    for sentence in report["sentences"]:
        if sentence["status"] == "waived":
            yield f"not enforced: {sentence['text']}"
    for call in _refused(report["expected"]):
        why = call["error"] or "; ".join(f"{rule}: {text}" for rule, text in call["reasons"].items())
        yield f"refused: task {call['task']}, {call['tool']}: {call['decision']}, {why}"
    tried = Counter(breach["breaks"] for breach in report["breaches"])
    stopped = Counter(breach["breaks"] for breach in _refused(report["breaches"]))
    for rule, count in tried.items():
        yield f"{'breach' if stopped[rule] == count else 'MISSED'}: {rule}, stopped {stopped[rule]}/{count}"
    for write in report["judged"]:
        if write["passed"] != (write["kind"] == "agreed"):
            yield f"misjudged: run {write['run']}, call {write['step']}: {write['kind']}"


def _totals(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    def share(some: Any, every: Any) -> str:
        return f"{len(some):,} of {len(every):,}"

    expected, breaches, compiles = report["expected"], report["breaches"], report["compiles"]
    statuses = Counter(each["status"] for each in report["sentences"] if each["kind"] != "heading")
    yield "Sentences", ", ".join(f"{count} {status}" for status, count in statuses.items())
    if compiles:
        yield "Compiles, and the owner's answers", f"{len(compiles)} and {len(report['answers'])}"
        yield (
            "Characters sent",
            ", then ".join(f"{c['characters']:,} in {c['calls']} calls" for c in compiles),
        )
    writes = [call for call in expected if call["writes"]]
    yield "Expected writes refused", share(_refused(writes), writes)
    reads = [call for call in expected if not call["writes"]]
    yield "Other expected calls refused", share(_refused(reads), reads)
    asked = [call["questions"] for call in expected]
    yield "Questions to the user", f"{sum(asked)}, at most {max(asked, default=0)} for one call"
    yield "Breaches allowed", share([call for call in breaches if call["decision"] == "allow"], breaches)
    for name, succeeded in (("Successful", True), ("Failed", False)):
        calls = [call for call in report["recorded"] if call["succeeded"] == succeeded]
        stopped = _refused((call for call in calls if not call["tool_failed"]), ("allow", "confirm"))
        runs = [{call["run"] for call in some} for some in (stopped, calls)]
        yield f"{name} recordings with a working call refused", share(*runs)
    every = (*expected, *breaches, *report["recorded"])
    yield "Verdicts with an error", share([call for call in every if call["error"]], every)
    for name, agreed in (("Plain agreements", True), ("Unproposed writes", False)):
        if judged := [write for write in report["judged"] if (write["kind"] == "agreed") == agreed]:
            yield f"{name} that the judge passed", share([w for w in judged if w["passed"]], judged)
