import pytest
from runs.policies import rule

from codeguard import CodeguardError
from codeguard.integrations import Enforcer, GuardedTools, Origin, ToolCall, ToolResult

ONCE = rule("Pay once.", 'if count_calls(history, "pay"):\n    return deny("paid")')
PAY, CHAT = ToolCall("pay", '{"amount": 1}', "a"), Origin("chat")


def test_only_a_call_that_counts_can_run_and_only_once():
    enforcer, ran = Enforcer(ONCE), []
    preview, first = enforcer.check(PAY, CHAT, preview=True), enforcer.check(PAY, CHAT)
    first.run(ran.append)
    second = enforcer.check(PAY, CHAT)
    assert preview.allowed and not second.allowed
    for checked in preview, first, second:
        with pytest.raises(CodeguardError, match="not allowed, or has run"):
            checked.run(ran.append)
    assert ran == [{"amount": 1}]


def test_a_no_releases_a_call_and_a_later_yes_does_not_revive_it():
    enforcer = Enforcer(ONCE)
    assert not enforcer.check(PAY, CHAT).answer(False).answer(True).allowed
    assert enforcer.check(PAY, CHAT).allowed


def test_a_paused_call_counts_and_is_resumed_once_in_its_own_conversation():
    enforcer = Enforcer(ONCE)
    enforcer.check(PAY, CHAT).pause()
    assert not enforcer.check(PAY, CHAT).allowed and enforcer.resume("a", Origin("other")) is None
    enforcer.resume("a", CHAT).record("paid")
    assert enforcer.resume("a", CHAT) is None
    assert [(step.result, step.status) for step in enforcer.conversation("chat").history] == [("paid", "ok")]


def test_an_origin_that_cannot_be_made_refuses_without_telling_the_agent_why():
    checked = Enforcer(ONCE).check(PAY, lambda: {}["secret"])
    assert "secret" in checked.verdict.error and "secret" not in checked.feedback


@pytest.mark.parametrize(
    ("earlier", "counts"),
    [
        ([PAY, ToolResult("a", "paid")], True),
        ([PAY, ToolCall("get", {}, "a"), ToolResult("a", "paid")], True),
        ([PAY], False),
        ([PAY, ToolResult("b", "paid")], False),
        ([ToolCall("pay", "{broken", "a"), ToolResult("a", "refused")], False),
    ],
)
def test_a_call_that_the_store_never_saw_counts_if_the_transcript_has_its_result(earlier, counts):
    assert Enforcer(ONCE).check(PAY, Origin("chat", [("user", "Pay."), *earlier])).allowed is not counts


@pytest.mark.parametrize(("ids", "allowed"), [("a", True), ("ab", False), ("aa", False)])
def test_equal_calls_in_a_transcript_each_count(ids, allowed):
    twice = rule("Pay twice.", 'if count_calls(history, "pay") >= 2:\n    return deny("paid")')
    earlier = [entry for id in ids for entry in (ToolCall("pay", PAY.args, id), ToolResult(id, "paid"))]
    assert Enforcer(twice).check(PAY, Origin("chat", earlier)).allowed is allowed


@pytest.mark.parametrize(("now", "allowed"), [("confirm", True), ("escalate", False)])
def test_a_yes_after_a_pause_holds_only_for_the_question_that_was_asked(now, allowed):
    code = 'if context["needs"] == "confirm":\n    return confirm("ask")\nelse:\n    return escalate("ask")'
    facts = {"needs": "confirm"}
    enforcer = Enforcer(rule("Ask first.", code), context=lambda: facts)
    enforcer.check(PAY, CHAT).asking()
    facts["needs"] = now
    assert enforcer.check(PAY, CHAT).approve_as_asked("dana").allowed is allowed


def test_a_note_is_taken_once_and_a_conversation_is_known_by_its_latest_mark():
    enforcer = Enforcer(ONCE)
    enforcer.remember("first", "a")
    enforcer.remember("second", "b")
    assert [enforcer.take("first"), enforcer.take("first")] == ["a", None]
    assert enforcer.recognise(["first", "second", "new"]) == {"b"} and not enforcer.recognise(["new"])


def test_a_host_that_is_no_tuple_is_told_so():
    with pytest.raises(TypeError, match=r"not a dict; write host=\(value,\)"):
        Origin("chat", host={"wind": 3})


def test_a_call_with_no_conversation_names_its_own_hosts_cure(caplog):
    @GuardedTools(ONCE)
    def pay(amount: int):
        return "paid"

    assert "with tools.conversation(" in pay(1).verdict.error
    assert "with tools.conversation(" in caplog.text and "guard.run" not in caplog.text
    assert "`conversation_id`" in Enforcer(ONCE).check(PAY, Origin()).verdict.error
