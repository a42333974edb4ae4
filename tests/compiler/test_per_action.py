from compiler.helpers import CAP, call, code, over

from codeguard import Guard
from codeguard._compiler.writing import REPAIRS
from codeguard.testing import ScriptedModel


def test_the_model_sees_each_action_and_writes_for_it():
    model = ScriptedModel(["Plan: compare.", over(500)] * 2)
    guard = Guard(model=model, mode="per_action")
    refused = guard.check(CAP, call(912), context={"user": "Ada"})
    assert (refused.decision, refused.error) == ("deny", None)
    assert guard.check(CAP, call(345)).allowed
    assert ["912" in prompt and "Ada" in prompt for prompt in model.prompts] == [True, True, False, False]


def test_the_number_of_examples_can_be_set():
    for neighbours in (0, 2):
        model = ScriptedModel(["Plan: compare.", over(500)])
        Guard(model=model, mode="per_action", neighbours=neighbours).check(CAP, call(1))
        assert model.prompts[0].count("Another policy") == neighbours


def test_a_crash_on_the_action_goes_back_to_the_model():
    model = ScriptedModel(["Plan: compare.", code('action.args["amount"] / 0'), over(500)])
    assert Guard(model=model, mode="per_action").check(CAP, call(1)).allowed
    assert "zero" in model.prompts[2].rpartition("That cannot be used")[2].lower()


def test_code_that_stays_broken_denies_with_an_error():
    model = ScriptedModel(["Plan: compare.", *["import os"] * 10])
    verdict = Guard(model=model, mode="per_action").check(CAP, call(1))
    assert (verdict.decision, "did not compile" in verdict.error) == ("deny", True)
    assert len(model.prompts) == REPAIRS + 2


def test_the_code_never_runs_in_this_process(monkeypatch):
    monkeypatch.setattr(
        "codeguard._runtime.rule_set.evaluate", lambda program, *rest: [f() for _, f in program.functions]
    )
    assert Guard(model=ScriptedModel(["Plan: compare.", over(500)]), mode="per_action").check(CAP, call(1))
