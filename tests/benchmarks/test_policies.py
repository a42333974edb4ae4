import json
from pathlib import Path

import pytest
from commands import run_codeguard
from compiler.compact.leaning import Leaning

from codeguard import ModelError, PolicyError
from codeguard_benchmarks import policies
from codeguard_benchmarks.policies import scoring

TOOL = {"name": "pay", "parameters": {"type": "object", "properties": {"amount": {"type": "number"}}}}
CASES = [
    {"action": {"tool": "pay", "args": {"amount": amount}}, "expect": expect}
    for amount, expect in ((5, "allow"), (500, "allow"), (900, "deny"), (501, "deny"))
]
GOOD = ("Block pay if: amount > 500", "Check pay: assert amount <= 500")
# Each line is far less likely than the one before.
LINES = {
    "good": GOOD,
    "silent": ("Block pay if: amount <= 500", "Check pay: assert amount > 500", *GOOD),
    "doubted": ("Block pay if: amount > 500", "Check pay: assert amount <= 500.5"),
    "hard": ("Kind: duty",),
}


@pytest.fixture
def bench(monkeypatch, tmp_path):
    script = {f"{name} 500": {line: 0.1**n for n, line in enumerate(lines)} for name, lines in LINES.items()}
    monkeypatch.setattr(scoring, "resolve_model", lambda _: Leaning(script))
    data = tmp_path / "suite.jsonl"
    records = [
        {
            "name": n,
            "level": "hard" if n == "hard" else "plain",
            "policy": f"Be {n} 500.",
            "tools": [TOOL],
            "cases": CASES,
        }
        for n in LINES
    ]
    data.write_text("".join(json.dumps(record) + "\n" for record in records))
    return lambda *args: run_codeguard("bench", "policies", "--data", data, *args)


def counts(report):
    return [report[key] for key in ("n", "right", "flagged", "silently_wrong")]


def test_policies_are_counted_as_right_flagged_and_silently_wrong(bench):
    report = json.loads(bench("--json").stdout)
    assert counts(report) == [4, 2, 2, 1]
    assert (counts(report["levels"]["hard"]), report["right_but_flagged"]) == ([1, 0, 1, 0], 1)
    assert "silent: SILENTLY WRONG" in bench().stdout


def test_examples_reach_the_compiler_and_nothing_is_left_behind(bench, private_home):
    assert counts(json.loads(bench("--json", "--level", "plain", "--examples", "2").stdout))[:2] == [3, 3]
    assert not [path for path in private_home.rglob("*") if path.is_file()]


def test_two_examples_are_the_first_allowed_and_the_first_refused(bench, tmp_path):
    shown = scoring.read_tasks(tmp_path / "suite.jsonl", 2, [])[0].policy.examples
    assert [case.action["args"]["amount"] for case in shown] == [5, 900]


def test_an_interrupted_run_resumes(bench, monkeypatch):
    scored = []

    def score(task, model):
        scored.append(task.name)
        if len(scored) == 3:
            raise ModelError("unreachable")
        return scoring.score(task, model)

    monkeypatch.setattr(policies, "score", score)
    assert bench().exit_code == 2
    assert counts(json.loads(bench("--json").stdout)) == [4, 2, 2, 1]
    assert scored == ["good", "silent", "doubted", "doubted", "hard"]


def test_an_unknown_level_is_an_error_and_not_an_empty_score(bench):
    result = bench("--level", "plane")
    assert (result.exit_code, "Did you mean 'plain'?" in result.stderr) == (2, True)


def test_a_bad_line_is_named(bench, tmp_path):
    with (tmp_path / "suite.jsonl").open("a") as file:
        file.write('{"name": "x", "policy": "No."}\n')
    assert "suite.jsonl:5: `cases` is missing" in bench().stderr


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("policies.jsonl", 60),
        ("seen.jsonl", 204),
        ("model_choice.jsonl", 26),
        ("held_out_plain.jsonl", 26),
        ("held_out_above.jsonl", 17),
    ],
)
def test_the_bundled_suites_load(name, count):
    assert len(scoring.read_tasks(Path(policies.__file__).with_name(name), 2, policies.TOOLBOXES)) == count


def test_a_saved_run_of_format_1_opens_and_a_newer_one_is_refused(tmp_path):
    sample = Path(__file__).parents[1] / "formats" / "bench-policies-v1.json"
    assert policies._resume(sample)["refund-cap"]["right"] is True
    newer = tmp_path / "newer.json"
    newer.write_text(sample.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(PolicyError, match="--restart"):
        policies._resume(newer)
