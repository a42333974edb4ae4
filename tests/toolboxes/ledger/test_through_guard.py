"""The toolbox as a policy uses it, and its benchmark."""

import json
import shutil
from pathlib import Path

from commands import run_codeguard

import codeguard_benchmarks.ledger as bench
from codeguard import Guard, ModelError, Policy

EXAMPLE = Path(__file__).parents[3] / "examples" / "policies" / "ledger"


def test_the_example_policy_passes_its_cases():
    policy, guard = Policy.load(EXAMPLE / "policy.md"), Guard(frozen=True)
    verdicts = [guard.check(policy, case.action) for case in policy.examples]
    assert [(each.decision, each.error) for each in verdicts] == [(c.expect, None) for c in policy.examples]
    assert {each.decision for each in verdicts} == {"allow", "deny", "escalate", "confirm"}


def test_a_changed_budget_needs_no_recompile_and_lost_books_deny(tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "example")
    policy, guard, books = Policy.load(folder / "policy.md"), Guard(frozen=True), folder / "books.bean"
    action = next(case.action for case in policy.examples if case.expect == "escalate")
    assert guard.check(policy, action).decision == "escalate"
    books.write_text(books.read_text().replace('"monthly" 400', '"monthly" 500'))
    assert guard.check(policy, action).allowed
    books.unlink()
    verdict = guard.check(policy, action)
    assert verdict.decision == "deny"
    assert "cannot read the ledger" in verdict.error


def test_the_benchmark_reports_its_figures_and_that_its_code_is_pinned():
    results = json.loads(run_codeguard("bench", "ledger", "--json").stdout)
    assert results["n"] >= 100
    assert results["right"] + len(results["misses"]) == results["n"]
    assert (results["errors"], results["model_calls"]) == (0, {"compile": 0, "check": 0})
    assert "pinned, not compiled" in bench._report(results)


def test_the_benchmark_serves_rules_that_look_for_pending_entries():
    code = "def check(action, context, history):\n    if len(history):\n        return deny('wait')\n"
    policy = Policy(f"One at a time.\n\n```python check\n{code}```\n")
    case = {"action": {"tool": "post", "args": {}}, "group": "g", "why": "", "expect": "allow", "rules": []}
    assert bench.measure(Guard(frozen=True), policy, [case])["right"] == 1


def test_the_benchmark_counts_a_wrong_decision_or_rule_as_a_miss():
    policy = Policy.load(EXAMPLE / "policy.md")
    case = {"group": "g", "why": "", "action": {"tool": "delete_entry", "args": {"id": "rent-3"}}}
    labels = [("deny", ["settled"]), ("deny", ["budget"]), ("allow", [])]
    results = bench.measure(Guard(), policy, [case | {"expect": e, "rules": rules} for e, rules in labels])
    assert [miss["line"] for miss in results["misses"]] == [2, 3]


def test_a_model_that_would_go_unused_is_refused():
    result = run_codeguard("bench", "ledger", "--model", "local")
    assert result.exit_code == 2
    assert "add --recompile" in result.output


def test_recompiling_gives_the_model_the_english_and_none_of_the_pinned_code(monkeypatch):
    prompts = []

    def model(messages):
        prompts.append(str(messages))
        raise ModelError("no reply")

    monkeypatch.setattr(bench, "Guard", lambda name: Guard(model))
    result = run_codeguard("bench", "ledger", "--recompile", "--model", "any")
    assert result.exit_code == 2
    assert "No change may alter the amount of a pad." in prompts[0]
    assert not any("replacing=old" in prompt for prompt in prompts)


def test_the_replay_counts_interruptions_beside_the_faults_that_it_catches(tmp_path):
    opens = "".join(f"2025-01-01 open {name}\n" for name in ("Assets:Cash", "Expenses:A", "Expenses:B"))
    rent = '2025-{:02}-01 * "Elm" ""\n  Expenses:A 900 USD\n  Assets:Cash\n'.format
    (tmp_path / "own.bean").write_text(opens + "".join(map(rent, [*range(1, 13), 12])))
    command = ["bench", "ledger", "--books", str(tmp_path / "own.bean")]
    (row,) = json.loads(run_codeguard(*command, "--json").stdout)["ledgers"]
    assert (row["genuine"], row["interrupted"]) == (13, 1)
    assert row["duplicates_caught"] == row["duplicates"] > 0
    assert row["misfiled"] >= row["misfiled_caught"] > 0
    assert "Interruptions by rule: duplicate 1." in run_codeguard(*command).stdout


def test_the_speed_benchmark_compares_answers_with_bean_check():
    result = run_codeguard("bench", "ledger", "--speed", "--size", "200")
    assert result.stdout.count("the same answer") == 3
