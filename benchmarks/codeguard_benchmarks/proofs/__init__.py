"""`codeguard bench proofs`: how much of real rules the solver covers, what it finds, and how fast."""

import ast
import json
import random
import re
import resource
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import click

from codeguard import Guard, Policy
from codeguard.bench import (
    FILE,
    Case,
    CompiledPolicy,
    Review,
    Rule,
    compare_rules,
    compiled_path,
    json_option,
    open_review,
    print_json,
    read_text,
    save_compiled,
    say,
)
from codeguard_benchmarks.policies import TOOLBOXES
from codeguard_benchmarks.policies.scoring import read_tasks
from codeguard_benchmarks.proofs.faults import seeded

_HERE = Path(__file__).parent
_LOAD = """import sys, codeguard
codeguard.Guard(frozen=True).load(codeguard.Policy.load(sys.argv[1])).loader.compiled()"""
_DIFF = "from codeguard._main import main; main()"


@click.command("proofs")
@click.argument("policies", nargs=-1, type=FILE)
@click.option(
    "--results",
    type=FILE,
    help="What `bench policies --json` printed. Default: a bundled run, without POLICIES.",
)
@click.option("--data", type=FILE, help="The suite that --results is of. Default: the bundled 60.")
@click.option(
    "--faults", default=4, show_default=True, type=click.IntRange(0), help="The most to seed in each rule."
)
@click.option(
    "--timings",
    default=5,
    show_default=True,
    type=click.IntRange(0),
    help="Diffs to time for each of POLICIES.",
)
@click.option("--seed", default=0, show_default=True, help="Picks the faults.")
@json_option
def command(
    policies: tuple[Path, ...],
    results: Path | None,
    data: Path | None,
    faults: int,
    timings: int,
    seed: int,
    as_json: bool,
) -> None:
    """Measure the solver on compiled POLICIES, or on the code of a run of `bench policies`.

    It counts the rules inside the subset, seeds faults in those, and times `diff` against loading.
    """
    report = {}
    if results or not policies:
        written = _written(
            results or _HERE / "written.json", data or _HERE.parent / "policies" / "policies.jsonl"
        )
        report["suite"] = _measure(list(written), faults, seed)
    for path in policies:
        review = open_review(Policy.load(path), Guard(frozen=True))
        report[str(path)] = _measure([(review, review.policy.examples)], faults, seed) | _timed(
            path, review, timings, seed
        )
    if as_json:
        print_json(report)
        return
    for name, figures in report.items():
        say(name)
        for key, value in figures.items():
            for line in value if isinstance(value, list) else [value]:
                say(f"  {key.replace('_', ' ')}: {line}")


def _written(results: Path, data: Path) -> Iterator[tuple[Review, Sequence[Case]]]:
    tasks = {task.name: task for task in read_tasks(data, 0, TOOLBOXES)}
    for result in json.loads(read_text(results))["policies"]:
        task = tasks[result["name"]]
        text = " ".join(sentence.text for sentence in task.policy.sentences)
        rules = tuple(
            Rule(f"{task.name}-{number}", text, code, tools=tools and tuple(tools))
            for number, (code, tools) in enumerate(zip(result["code"], result["tools"], strict=True), 1)
        )
        yield (
            Review(task.policy, CompiledPolicy(rules), Guard().load(task.policy).loader.toolboxes),
            task.cases,
        )


def _measure(reviews: Sequence[tuple[Review, Sequence[Case]]], most: int, seed: int) -> dict[str, Any]:
    names = "rules inside inside_for_any_list faults proved_harmless change_behaviour unsettled"
    counts = Counter(
        dict.fromkeys(
            [*names.split(), "found_by_solver", "found_by_search", "found_by_diff", "false_proofs"], 0
        )
    )
    outside, missed = [], []
    for review, cases in reviews:
        for rule in review.compiled.rules:
            coverage = review.coverage(rule)
            counts.update(
                rules=1, inside=not coverage.gaps, inside_for_any_list=not (coverage.gaps or coverage.limits)
            )
            outside += [f"{rule.id}, line {gap.line}: {gap.why}" for gap in coverage.gaps[:1]]
            every = [] if coverage.gaps else seeded(rule.code)
            for kind, code in random.Random(f"{seed} {rule.id}").sample(every, min(most, len(every))):
                found = _hunt(review, rule, replace(rule, code=code), cases)
                counts.update(found)
                if found["unsettled"] or found["change_behaviour"] > found["found_by_solver"]:
                    change = next(
                        (
                            line.strip()
                            for line in code.splitlines()
                            if line not in ast.unparse(ast.parse(rule.code))
                        ),
                        "",
                    )
                    missed.append(f"{rule.id}, {kind}{', unsettled' * found['unsettled']}: {change[:100]}")
    return {
        **{key: int(value) for key, value in counts.items()},
        "outside": outside,
        "not_found_by_solver": missed,
    }


def _hunt(review: Review, rule: Rule, faulty: Rule, cases: Sequence[Case]) -> dict[str, bool]:
    """A fault changes behaviour if the solver, the search or a labelled case shows it in the sandbox."""
    old, new = (review.side([replace(each, shadow=False)]) for each in (rule, faulty))
    solved = compare_rules(old, new, search=False)
    searched = bool(compare_rules(old, new, solve=False).differences)
    labelled = any(old.run(case).decision != new.run(case).decision for case in cases)
    changes = bool(solved.differences) or searched or labelled
    harmless = not solved.differences and not solved.gaps
    return {
        "faults": True,
        "proved_harmless": harmless and not changes,
        "change_behaviour": changes,
        "unsettled": not (changes or harmless),
        "found_by_solver": bool(solved.differences),
        "found_by_search": searched,
        "found_by_diff": bool(solved.differences) or (searched and not solved.proved),
        # What a compile catches, if its second reader is right: by a program, or by labels on boundary cases.
        "caught_by_second_program": bool(
            compare_rules(new, old, ("looser", "stricter"), usual=True).differences
        ),
        "caught_by_labels": any(p.decision != old.run(p.case).decision for p in review.boundaries(faulty)),
        "false_proofs": solved.proved and not solved.differences and changes,
    }


def _timed(path: Path, review: Review, runs: int, seed: int) -> dict[str, Any]:
    """CPU time of whole processes. Each diff is against a copy with one fault."""
    rules = review.compiled.rules
    every = [
        (n, code) for n, rule in enumerate(rules) if rule.model != "pinned" for _, code in seeded(rule.code)
    ]
    functions = {name for box in review.toolboxes for name in box.functions}
    loads, diffs = [], []
    # The copy's folder is a sibling of the policy's, so that its relative paths still lead somewhere.
    with TemporaryDirectory(dir=path.resolve().parent.parent) as folder:
        copy = Path(shutil.copytree(path.parent, folder, dirs_exist_ok=True)) / path.name
        for number, code in random.Random(seed).sample(every, min(runs, len(every))):
            # A compiled file is stale once its code names other functions, and a fault may drop a call.
            named = [name for name in re.findall(r"\w+", rules[number].code) if name in functions]
            faulty = replace(rules[number], code=f"{code}# {' '.join(named)}\n")
            changed = (*rules[:number], faulty, *rules[number + 1 :])
            save_compiled(compiled_path(copy), replace(review.compiled, rules=changed))
            loads.append(_seconds(_LOAD, path))
            diffs.append(_seconds(_DIFF, "diff", path, copy, "--frozen"))
    if not diffs:
        return {}
    figures = {
        "load_seconds": median(loads),
        "diff_seconds": median(diffs),
        "slowest_diff_seconds": max(diffs),
    }
    return {
        key: round(value, 2) for key, value in (figures | {"ratio": median(diffs) / median(loads)}).items()
    }


def _seconds(program: str, *arguments: Any) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(
        [sys.executable, "-c", program, *map(str, arguments)], capture_output=True, text=True
    )
    if done.returncode > 1 or "Traceback" in done.stderr:
        raise click.ClickException(done.stderr.strip().removeprefix("Error: "))
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
