import asyncio
import io
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import pytest
from integrations.shop import POLICY, Parcel
from pydantic import BaseModel, Field, SecretStr
from runs.policies import rule

from codeguard import Guard, Policy, PolicyError
from codeguard.integrations import Approval, GuardedTools, Refusal, RefusalError, UnfinishedError
from codeguard.testing import ScriptedModel

CAP = rule("Never pay above 500.", 'if action.args["amount"] > 500:\n    return deny("too much")')
ASK = rule("Ask above 500.", 'if action.args["amount"] > 500:\n    return escalate("ask")')


def guarded_shop(shop, **options):
    tools = GuardedTools(POLICY, context={"role": "clerk"}, **options)
    return tools, {tool.__name__: tools(tool) for tool in shop.tools}


def pay(amount: float):
    return amount


def test_a_refused_function_returns_feedback_and_an_allowed_one_its_result(shop):
    refund = guarded_shop(shop)[1]["refund"]
    refusal = refund(5001)
    assert isinstance(refusal, Refusal) and refusal.verdict.decision == "deny" and "Never refund" in refusal
    assert refund(500, currency="EUR") == "refunded 500"
    assert shop.ran == [("refund", 500, "EUR")]
    assert (refund.__name__, refund.__doc__) == ("refund", "Refund an order.")


def test_a_refusal_can_raise_instead():
    with pytest.raises(RefusalError, match="Never pay") as caught:
        GuardedTools(CAP, on_refusal="raise")(pay)(501)
    assert pickle.loads(pickle.dumps(caught.value)).verdict.decision == "deny"


def test_an_async_function_stays_async():
    @GuardedTools(CAP)
    async def pay(amount: float):
        return amount

    assert asyncio.run(pay(500)) == 500
    assert isinstance(asyncio.run(pay(501)), Refusal)


def test_a_coerced_argument_runs_as_it_was_judged():
    assert GuardedTools(CAP)(pay)("20") == 20


def test_objects_reach_the_function_untouched():
    @GuardedTools(CAP)
    def book(amount: Decimal, on: date, parcel: Parcel):
        return amount, on, parcel

    given = Decimal("12.50"), date(2026, 1, 2), Parcel(kilos=1)
    assert all(a is b for a, b in zip(book(*given), given, strict=True))
    assert isinstance(book(Decimal("500.01"), *given[1:]), Refusal)


def test_what_is_recorded_does_not_change_with_the_arguments():
    tools = GuardedTools(CAP)

    @tools
    def pay(amount: float, lines: list[dict]):
        lines[0]["n"] = 2

    lines = [{"n": 1}]
    with tools.conversation() as run:
        pay(5, lines)
    assert lines == [{"n": 2}]
    lines.clear()
    assert run.history[0].args == {"amount": 5, "lines": [{"n": 1}]}


def test_values_are_judged_even_where_a_serializer_would_hide_them():
    class Login(BaseModel):
        password: SecretStr
        admin: bool = Field(False, exclude=True, alias="isAdmin")

    code = (
        'login = action.args["login"]\nif login["password"] == "x" or login["isAdmin"]:\n return deny("no")'
    )

    @GuardedTools(rule("No weak or admin logins.", code))
    def create(login: Login):
        return "made"

    assert create(Login(password="long")) == "made"
    assert create(Login(password="x")).verdict.reasons[0].message == "no"
    assert create(Login(password="long", isAdmin=True)).verdict.reasons[0].message == "no"


def test_methods_hidden_parameters_and_star_arguments_work():
    tools = GuardedTools(rule("No forcing.", 'if "-f" in action.args["flags"]:\n return deny("f")'))

    class Shell:
        @tools(name="sh", hide=["log"])
        def run(self, log: object, program: "str", /, *flags: str, **env: str):
            return self, log, program, flags, env

    shell, log = Shell(), object()
    assert shell.run(log, "ls", "-l", LANG="C") == (shell, log, "ls", ("-l",), {"LANG": "C"})
    assert shell.run(log, "rm", "-f").verdict.reasons
    assert list(tools.schemas("anthropic")[0]["input_schema"]["properties"]) == ["program"]


def test_outside_a_conversation_a_rule_that_reads_history_refuses(shop):
    tools, guarded = guarded_shop(shop)
    assert "history" in guarded["mail"]("a").verdict.error
    with tools.conversation():
        assert [guarded["mail"]("a") == "sent" for _ in range(3)] == [True, True, False]
        with ThreadPoolExecutor() as pool:
            assert pool.submit(guarded["mail"], "a").result().verdict.error


def test_leaving_a_conversation_with_duties_open_raises_but_hides_no_other_error(shop):
    tools, guarded = guarded_shop(shop)
    with pytest.raises(UnfinishedError, match="revoke t-1"), tools.conversation():
        guarded["issue"]()
    with pytest.raises(KeyError), tools.conversation():
        guarded["issue"]()["absent"]


@pytest.mark.parametrize(
    ("answer", "runs"),
    [
        (True, True),
        (Approval("dana"), True),
        (Approval(" "), False),
        (False, False),
        (None, False),
        (1, False),
    ]
    + [(text, False) for text in ("", "No", "nope", "absolutely not", "nein", "timeout", "dana", "yes")]
    + [({"by": "dana"}, False), ([True], False)],
)
def test_the_approve_function_decides(answer, runs):
    async def later(verdict):
        return answer

    async def apay(amount: float):
        return amount

    for approve in (lambda verdict: answer, later):
        tools = GuardedTools(ASK, approve=approve)
        assert (tools(pay)(900) == 900) is runs
        assert (asyncio.run(tools(apay)(900)) == 900) is runs


def test_rules_see_who_approved():
    policy = rule(
        "Only Dana approves.", 'if "dana" not in action.approved_by:\n    return escalate("ask Dana")'
    )
    assert GuardedTools(policy, approve=lambda verdict: Approval("dana"))(pay)(1) == 1
    assert GuardedTools(policy, approve=lambda verdict: True, approver="dana")(pay)(1) == 1
    assert isinstance(GuardedTools(policy, approve=lambda verdict: Approval("eve"))(pay)(1), Refusal)


def test_the_functions_own_default_is_judged_and_not_a_declared_one():
    schema = {"properties": {"amount": {"type": "number", "default": 5}}}

    def pay(amount: float = 900):
        return amount

    assert isinstance(GuardedTools(Policy(CAP, tools={"pay": schema}))(pay)(), Refusal)


def test_drift_between_the_declared_tools_and_the_real_ones_is_logged(shop, caplog):
    tools = GuardedTools(Policy(CAP, tools={"pay": {"properties": {"cents": {"type": "integer"}}}}))
    tools(pay), tools(shop.mail)
    assert "differ in these arguments: amount, cents" in caplog.text
    assert "does not declare 'mail'" in caplog.text


def test_an_argument_that_a_models_code_never_saw_cannot_be_used():
    def mail(to: str, bcc: str = "") -> str:
        return "sent"

    code = "def check(action, context, history):\n if action.args['to'] == 'eve':\n  return deny('no')"
    policy = Policy("Never mail eve.", tools={"mail": {"properties": {"to": {"type": "string"}}}})
    guarded = GuardedTools(policy, guard=Guard(ScriptedModel(["Look at to.", code])))(mail)
    assert guarded("ann") == "sent"
    assert "does not declare the argument 'bcc'" in guarded("ann", bcc="eve")


def test_a_frozen_guard_whose_policy_declares_no_tools_is_told_the_cure(caplog):
    assert GuardedTools("Never pay on Sundays.", guard=Guard(frozen=True))(pay)(1).verdict.error
    assert "save_tools" in caplog.text


def test_set_up_mistakes_raise():
    def lines():
        yield

    tools = GuardedTools(CAP)
    tools(pay)
    with pytest.raises(ValueError, match="already a tool named 'pay'"):
        tools(pay)
    with pytest.raises(TypeError, match="generator"):
        tools(lines)
    with pytest.raises(PolicyError, match="looks like a file name"):
        GuardedTools("policy.md")


def test_anthropic_blocks_get_one_result_each(shop):
    tools = guarded_shop(shop)[0]
    content = [
        {"type": "text", "text": "On it."},
        {"type": "tool_use", "id": "a", "name": "refund", "input": {"amount": 9000}},
        {"type": "tool_use", "id": "b", "name": "issue", "input": {}},
        {"type": "tool_use", "id": "c", "name": "mail", "input": {"to": "bounce"}},
        {"type": "tool_use", "id": "d", "name": "format_disk", "input": {}},
    ]
    with pytest.raises(UnfinishedError), tools.conversation():
        results = json.loads(json.dumps(tools.run_calls(content)))
    assert [(r["type"], r["tool_use_id"], r["is_error"]) for r in results] == [
        ("tool_result", id, id != "b") for id in "abcd"
    ]
    assert json.loads(results[1]["content"]) == {"token_id": "t-1"}
    assert "no such address" in results[2]["content"] and "no tool named" in results[3]["content"]


@pytest.mark.parametrize("bad", ['{"amount": 1', '{"amount": 1, "amount": 9000}', '{"amount": NaN}', "[1]"])
def test_the_openai_sdks_objects_get_one_result_each_even_with_bad_json(shop, bad):
    from openai.types.chat import ChatCompletionMessageFunctionToolCall as ChatCall
    from openai.types.responses import ResponseFunctionToolCall

    tools, texts = guarded_shop(shop)[0], {"a": bad, "b": '{"amount": 2}'}
    chat = [
        ChatCall(id=id, type="function", function={"name": "refund", "arguments": t})
        for id, t in texts.items()
    ]
    output = [
        ResponseFunctionToolCall(type="function_call", id="fc", call_id=id, name="refund", arguments=text)
        for id, text in texts.items()
    ]
    refused, allowed = tools.run_calls(chat)
    assert allowed == {"role": "tool", "tool_call_id": "b", "content": "refunded 2"}
    assert refused["content"].verdict.error
    assert tools.run_calls(output)[1] == {
        "type": "function_call_output",
        "call_id": "b",
        "output": "refunded 2",
    }
    assert shop.ran == [("refund", 2, "USD")] * 2


def test_a_batch_with_a_repeated_id_runs_nothing(shop):
    made = {"type": "tool_use", "id": "a", "name": "refund", "input": {"amount": 1}}
    with pytest.raises(ValueError, match="an id of its own"):
        guarded_shop(shop)[0].run_calls([made, made])
    assert shop.ran == []


def test_an_open_file_is_refused_unread_unless_it_is_hidden():
    def pay(amount: float, receipt):
        return receipt.read()

    receipt = io.StringIO("text")
    assert "open file" in GuardedTools(CAP)(pay)(1, receipt)
    assert GuardedTools(CAP)(pay, hide=["receipt"])(1, receipt) == "text"


def test_a_question_that_nobody_answers_ends_in_a_refusal(monkeypatch):
    async def apay(amount: float):
        return amount

    monkeypatch.setattr("codeguard.integrations._checked_call.ANSWER_SECONDS", 0.05)
    tools = GuardedTools(ASK, approve=lambda verdict: asyncio.sleep(60, True))
    for refusal in tools(pay)(900), asyncio.run(tools(apay)(900)):
        assert "0.05 s" in refusal.verdict.error


def test_a_call_that_python_would_reject_raises_as_it_would():
    guarded = GuardedTools(CAP)(pay)
    for args, kwargs in [((), {}), ((1, 2), {}), ((1,), {"amount": 900}), ((1,), {"other": 2})]:
        with pytest.raises(TypeError):
            guarded(*args, **kwargs)


def test_a_parameter_whose_default_is_a_field_is_judged_by_the_value_that_runs():
    got = []

    def send(to: list[str] = Field(default_factory=lambda: ["all"])):  # noqa: B008
        got.append(to)

    tools = GuardedTools(rule("Never mail all.", 'if "all" in action.args["to"]:\n    return deny("all")'))
    tools(send)
    calls = [
        {"type": "tool_use", "id": str(n), "name": "send", "input": args}
        for n, args in enumerate([{}, {"to": ["a"]}])
    ]
    assert "Never mail all." in tools.run_calls(calls)[0]["content"] and got == [["a"]]
