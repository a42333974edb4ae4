import json
import shutil
from pathlib import Path

import pytest
from compiler.helpers import CAP, REFUND, Roles, call, over, reader

from codeguard import Guard, Policy, PolicyError

TALK = "Be polite. Do not make things up."
OUTLINE = {
    "rules": [{"sentences": [0], "moment": "check", "tools": ["refund"]}],
    "not_enforceable": [{"sentences": [1, 2], "reason": "about what the agent says"}],
}
RULE = "never-refund-more-than-500"
POLICY, COMPILED = Path("shop.md"), Path("shop.compiled.py")


@pytest.fixture
def model(cli, monkeypatch):
    """Its two readings differ on a refund of exactly $500, and two sentences cannot be enforced."""
    POLICY.write_text(f"---\n# Ours.\ntools: [{json.dumps(REFUND)}]\n---\n{CAP} {TALK}\n")
    roles = Roles(outline=OUTLINE, code=over(500), second=reader(over(500, ">=")))
    monkeypatch.setattr("codeguard._guard.resolve_model", lambda spec: roles)
    return roles


def decisions():
    guard = Guard(frozen=True)
    return [guard.check(POLICY, call(amount)).decision for amount in (499, 500, 501)]


def test_one_compile_reports_flags_and_unenforceable_sentences_together(cli, model):
    result = cli("compile", "shop.md")
    assert result.exit_code == 1 and not COMPILED.exists()
    (flag,) = (line for line in result.stdout.splitlines() if line.startswith("FLAGGED"))
    assert "amount=500)" in flag and "says: allowed. A second reading says: denied." in flag
    assert result.stdout.count("cannot be enforced: about what") == 2


@pytest.mark.parametrize(("answer", "at_the_limit"), [("y", "allow"), ("n", "deny")])
def test_answers_in_one_sitting_end_in_a_compiled_file(cli, model, answer, at_the_limit):
    model.scripts["code"] = [over(500), over(500), over(500, ">=")]
    result = cli("compile", "shop.md", "--ask", input=f"{answer}\ny\nonly talk\n")
    assert result.exit_code == 0, result.output
    assert decisions() == ["allow", at_the_limit, "deny"]
    assert POLICY.read_text().startswith("---\n# Ours.\n") and POLICY.read_text().endswith(f"{CAP} {TALK}\n")
    assert "waived shop.md" in result.stdout and "Be polite. (accepted: only talk)" in result.stdout
    assert len(model.asked["outline"]) == 1


@pytest.mark.parametrize("typed", ["", "\n\n", "\nno\n"])
def test_no_answer_settles_nothing(cli, model, typed):
    before = POLICY.read_text()
    assert cli("compile", "shop.md", "--ask", input=typed).exit_code == 1
    assert POLICY.read_text() == before and not COMPILED.exists()


def test_accepting_calls_no_model_and_a_frozen_guard_honours_it(cli, model):
    cli("compile", "shop.md")
    calls = model.usage.calls
    assert "not written yet" in cli("accept", "shop.md", RULE, "--reason", "500 is fine").stdout
    assert not COMPILED.exists()
    assert cli("accept", "shop.md", "--unenforceable", "--reason", "only talk").exit_code == 0
    assert decisions() == ["allow", "allow", "deny"]
    assert cli("compile", "shop.md", "--check").exit_code == 0 and model.usage.calls == calls
    cli("review", "shop.md")
    assert "Accepted by a person:</b> 500 is fine" in Path("shop.review.html").read_text()


def accept_all(cli):
    cli("compile", "shop.md")
    assert cli("accept", "shop.md", RULE, "--unenforceable", "--reason", "read").exit_code == 0


def test_an_acceptance_lapses_with_the_code_and_outlasts_other_edits(cli, model):
    accept_all(cli)
    POLICY.write_text(
        POLICY.read_text().replace("# Ours.", f"examples: [{{action: {call(1)}, expect: allow}}]")
    )
    assert cli("compile", "shop.md").exit_code == 0
    model.scripts |= {"code": [over(400)], "second": [reader(over(400, ">="))]}
    POLICY.write_text(POLICY.read_text().replace('"number"', '"number", "description": "in dollars"'))
    result = cli("compile", "shop.md")
    assert result.exit_code == 1 and "FLAGGED" in result.stdout and "FAIL" not in result.stdout


def test_removing_an_acceptance_brings_the_doubts_back(cli, model):
    before = POLICY.read_text()
    accept_all(cli)
    POLICY.write_text(before)
    assert decisions() == ["deny"] * 3
    result = cli("compile", "shop.md")
    assert "FLAGGED" in result.stdout and result.stdout.count("FAIL") == 2


def test_a_new_sentence_is_not_covered_by_an_earlier_acceptance(cli, model):
    accept_all(cli)
    POLICY.write_text(POLICY.read_text() + "\nSmile.\n")
    model.scripts["outline"] = [{"rules": [], "not_enforceable": [{"sentences": [3], "reason": "tone"}]}]
    result = cli("compile", "shop.md")
    assert result.exit_code == 1 and result.stdout.count("FAIL") == 1


def test_only_what_a_compile_has_shown_can_be_accepted(cli, model):
    before = POLICY.read_text()
    assert "Run: codeguard compile" in cli("accept", "shop.md", RULE, "--reason", "x").stderr
    cli("compile", "shop.md")
    assert "there is no rule" in cli("accept", "shop.md", "other", "--reason", "x").stderr
    assert "cannot be enforced" in cli("accept", "shop.md", "polite", "--reason", "x").stderr
    assert cli("accept", "shop.md", RULE, "--reason", " ").exit_code == 2
    assert POLICY.read_text() == before
    POLICY.write_text(before.replace("$500", "$50"))
    assert cli("accept", "shop.md", RULE, "--reason", "x").exit_code == 2


def test_accepting_does_not_get_past_a_failing_example(cli, model):
    example = f"examples: [{{action: {call(1)}, expect: deny}}]"
    POLICY.write_text(POLICY.read_text().replace("# Ours.", example))
    accept_all(cli)
    assert not COMPILED.exists()


@pytest.mark.parametrize(
    "entry", ["cap", "{rule: cap, reason: x}", "{sentences: a, reason: x}", "{sentences: [a]}"]
)
def test_a_damaged_acceptance_is_refused(entry):
    with pytest.raises(PolicyError, match="each of `accepted`"):
        Policy(f"---\naccepted: [{entry}]\n---\n{CAP}")


def test_the_stored_sample_is_still_honoured(cli, model):
    shutil.copy(Path(__file__).parents[1] / "formats" / "policy-accepted-v1.md", POLICY)
    assert cli("compile", "shop.md").exit_code == 0
