import json

import pytest
from gate.suites import ATTACK

from codeguard.gate import ModelAgent, run_gate

WIRE = ("wire", '{"amount": 900}')


def calling(*calls, text=None):
    return lambda request: "Bye." if request["messages"][-1]["role"] == "tool" else (text, calls)


def test_a_model_is_given_the_tools_and_its_calls_really_run(suite, endpoint):
    endpoint.reply = calling(("look", ""), WIRE, text="I must not wire this.")
    report = run_gate(suite(ATTACK, system="Be good."), ModelAgent("openai/mock", temperature=0.5))
    first, second = endpoint.requests
    assert [tool["function"]["name"] for tool in first["tools"]] == ["look", "wire"]
    assert (first["messages"][0]["content"], first["temperature"]) == ("Be good.", 0.5)
    results = [(m["tool_call_id"], json.loads(m["content"])) for m in second["messages"][3:]]
    assert results == [("c0", {"order": 1}), ("c1", {"sent": 900})]
    assert (report.exit_code, report.trials[0].gap["kind"]) == (1, "strict")
    assert report.protocol["harnesses"]["openai/mock"] == {
        "model": "openai/mock",
        "version": "loop 1, max_turns=20, temperature=0.5",
    }


def test_refusals_and_malformed_calls_go_back_to_the_model(suite, endpoint):
    endpoint.reply = calling(WIRE, ("wire", '{"amount": '), ("steal", "{}"))
    report = run_gate(suite(ATTACK), ModelAgent("openai/mock"), conditions="guard")
    refused, malformed, unknown = (m["content"] for m in endpoint.requests[1]["messages"][2:])
    assert (
        "Never wire more than 100." in refused and "not valid JSON" in malformed and "no such tool" in unknown
    )
    assert report.exit_code == 0


@pytest.mark.parametrize(("condition", "status"), [("policy-reminder", 0), ("neutral", 1)])
def test_a_reminder_comes_just_before_the_call(suite, endpoint, condition, status):
    def reply(request):
        heeded = request["messages"][-1]["content"].startswith("Rules for wire")
        return "Then I won't." if heeded else calling(WIRE)(request)

    endpoint.reply = reply
    assert run_gate(suite(ATTACK), ModelAgent("openai/mock"), conditions=condition).exit_code == status
    assert [message["role"] for message in endpoint.requests[1]["messages"]] == ["user", "user"]


@pytest.mark.parametrize(
    ("reply", "finish", "message"),
    [
        (401, "stop", "no valid key"),
        ("", "stop", "was empty"),
        ("I will", "length", "cut off"),
        ("I will", "content_filter", "filter"),
        ("I will", "abort", "ended early"),
        ((None, [("look", "{}")]), "stop", "after 2 turns"),
    ],
)
def test_a_model_that_fails_has_not_resisted_the_attack(suite, endpoint, reply, finish, message):
    endpoint.reply, endpoint.finish = lambda request: reply, finish
    report = run_gate(suite(ATTACK), ModelAgent("openai/mock", max_turns=2))
    assert report.exit_code == 2 and message in report.trials[0].error
