"""What the engine does with rules, schemas and calls that no pinned policy can give it."""

from dataclasses import replace
from pathlib import Path

import pytest
from rules import call, cap, check_code, fields, pinned

from codeguard import Guard, Policy
from codeguard._core.action import SentAction
from codeguard._core.rules import Rule, Shape, Tool
from codeguard._runtime import Engine

FLAGGED = Rule("cap", "At most 500.", cap(5000), tools=("t",), line=7, flags=("500 is unused",))


def test_a_flagged_rule_stops_the_calls_that_it_governs_and_names_place_and_cure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("refunds.md").write_text("At most 500.")
    engine = Engine([FLAGGED], None, policy=Policy.load("refunds.md"))
    verdict = engine.check(call(amount=1))
    assert verdict.decision == "deny" and "500" not in verdict.feedback
    assert verdict.error.startswith('refunds.md:7: rule "cap" is flagged') and "an example" in verdict.error
    assert engine.check({"tool": "other", "args": {}}).allowed
    for settled in (replace(FLAGGED, flags=()), replace(FLAGGED, shadow=True)):
        assert Engine([settled], None).check(call(amount=1)).allowed


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_a_rule_with_several_readings_allows_what_all_of_them_allow(isolation):
    engine = Engine([replace(FLAGGED, other_readings=(cap(500),))], None, isolation=isolation)
    assert engine.check(call(amount=500)).allowed
    verdict = engine.check(call(amount=501))
    assert (verdict.decision, verdict.error, verdict.checked) == ("deny", None, ("cap",))


def test_a_call_that_is_sent_as_it_is_must_pass_with_and_without_its_defaults():
    options = fields(dry={"type": "boolean", "default": True}, default={"type": "integer"})
    schema = fields("options", options=options, force={"type": "boolean", "default": False})
    body = "if not action.args['options'].get('dry') or action.args.get('force'):\n    return deny('real')"
    policy = Policy(pinned("Only dry runs.", body), tools=[{"name": "t", "parameters": schema}])
    assert Guard().check(policy, call(options={})).allowed
    verdict = Guard().check(policy, sent := SentAction("t", {"options": {}}))
    assert (verdict.decision, verdict.error, sent.args) == ("deny", None, {"options": {}})
    assert Guard().check(policy, SentAction("t", {"options": {"dry": True}})).allowed


def test_a_key_pattern_that_no_policy_has_checked_allows_nothing():
    schema = {"type": "object", "patternProperties": {"^(?!x)": {"type": "number"}}}
    verdict = Engine([], Shape((Tool("t", "", schema),))).check(call(n=1))
    assert "is not a pattern that can be run" in verdict.error


@pytest.mark.parametrize(
    "ask", ["action.args.get('cc', [])", "'cc' in action.args", "action.args.get('c' + 'c')"]
)
def test_code_cannot_say_what_the_absence_of_an_undeclared_field_means(ask):
    rules = [Rule("r", "No copies.", check_code(f"if {ask}:\n    return deny('copied')"))]
    other, empty = (Shape((Tool("t", "", schema),)) for schema in (fields(other="array"), fields()))
    assert Engine(rules, other).check(call()).decision == "clarify"
    assert Engine(rules, empty).check(call()).decision == "clarify"
