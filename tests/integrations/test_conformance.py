"""What every adapter promises, against each real framework."""

import asyncio
import subprocess
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress

import pytest
from integrations.hosts import HOSTS, Chat, Loop, call
from integrations.shop import POLICY
from runs.policies import REVOKE, rule

from codeguard import Guard, Policy, StoreError
from codeguard._runs.store import MemoryStore
from codeguard.integrations import UnfinishedError, save_tools
from codeguard.testing import ScriptedModel

pytestmark = pytest.mark.anyio
UNDECIDED = "The guard could not check this action"


@pytest.fixture(params=HOSTS, ids=lambda host: host.__name__)
def make(request, shop):
    def make(policy=POLICY, tools=None, **options):
        return request.param(policy, tools or shop.tools, **options)

    make.is_loop = issubclass(request.param, Loop)
    return make


@pytest.fixture
def chat():
    return Chat()


async def test_a_refused_call_gets_feedback_and_the_rest_of_its_batch_runs(make, shop, chat):
    await make().say(chat, "Go.", [call("refund", "a", amount=5001), call("refund", "b", amount=500)])
    assert shop.ran == [("refund", 500, "USD")]
    assert "Never refund above $5,000." in chat.results["a"]
    assert chat.results["b"] == "refunded 500"


async def test_the_agent_goes_on_after_many_refusals(make, shop, chat):
    await make().say(chat, "Go.", *([call("refund", amount=9000)] for _ in range(4)), [call("mail", to="a")])
    assert shop.ran == [("mail", "a")]


async def test_the_context_comes_from_the_frameworks_own(make, shop):
    host, guest, clerk = make(), Chat("1", {"role": "guest"}), Chat("2")
    await host.say(guest, "Go.", [call("refund", "a", amount=1)])
    await host.say(clerk, "Go.", [call("refund", "b", amount=2)])
    assert "Guests may not refund." in guest.results["a"]
    assert shop.ran == [("refund", 2, "USD")]


async def test_the_context_function_may_be_async(make, shop, chat):
    async def context(*_):
        return {"role": "clerk"}

    await make(context=context).say(chat, "Go.", [call("refund", amount=1)])
    assert shop.ran == [("refund", 1, "USD")]


async def test_the_schemas_come_from_the_framework_and_one_policy_serves_every_call(make, chat):
    host = make()
    await host.say(chat, "Go.", [call("refund", amount=1)], [call("mail", to="a")])
    policy = host.run(chat).checker.policy
    await host.say(chat, "Go.", [call("refund", amount=1)])
    assert host.run(chat).checker.policy is policy
    refund = next(tool for tool in policy.tools if tool.name == "refund")
    assert (refund.description, refund.parameters["properties"]["amount"]["type"]) == (
        "Refund an order.",
        "number",
    )


@pytest.mark.parametrize("args", [{}, {"to": "EVERYONE"}], ids=["default", "validator"])
async def test_what_validation_makes_of_an_argument_is_what_is_judged(make, shop, chat, args):
    await make().say(chat, "Go.", [call("mail", "a", **args), call("mail", to="ANN")])
    assert "Never mail everyone." in chat.results["a"]
    assert shop.ran == [("mail", "ann")]


async def test_a_number_in_quotes_is_judged_as_the_number_that_runs(make, shop, chat):
    await make().say(chat, "Go.", [call("refund", "a", amount="9e3"), call("refund", amount="20")])
    assert "Never refund above" in chat.results["a"]
    assert shop.ran == [("refund", 20, "USD")]


async def test_a_validator_is_not_applied_twice(make, shop, chat):
    host = make()
    await host.say(chat, "Go.", [call("double", n=2)])
    assert shop.ran == [("double", 4)]
    assert host.run(chat).history[0].args == {"n": 4}


async def test_nested_models_and_computed_defaults_run_as_they_were_judged(make, shop, chat):
    policy = rule(
        "No heavy express.",
        'p = action.args["parcel"]\nif p["express"] and p["kilos"] > 9:\n return deny("x")',
    )
    host = make(policy, [shop.ship])
    await host.say(
        chat, "Go.", [call("ship", "a", parcel={"kilos": 10})], [call("ship", parcel={"kilos": 9})]
    )
    assert "No heavy express." in chat.results["a"]
    [(_, parcel, stamp)] = shop.ran
    assert host.run(chat).history[0].args == {"parcel": parcel.model_dump(), "stamp": stamp}


@pytest.mark.parametrize("amount", ["lots", "nan", "inf", None, [1]])
async def test_malformed_arguments_never_run(make, shop, chat, amount):
    await make().say(chat, "Go.", [call("refund", "a", amount=amount), call("mail", to="a")])
    assert shop.ran == [("mail", "a")]
    assert chat.results["a"] and not chat.waiting


async def test_a_tool_that_the_policy_does_not_declare_is_refused(make, shop, chat):
    policy = Policy(rule("Anything goes.", "return None"), tools=[shop.refund])
    await make(policy).say(chat, "Go.", [call("mail", "a", to="a"), call("refund", amount=1)])
    assert "declares no tool named 'mail'" in chat.results["a"]
    assert shop.ran == [("refund", 1, "USD")]


async def test_parallel_calls_cannot_pass_a_limit_together(make, shop, chat):
    await make().say(chat, "Go.", [call("mail", to="a") for _ in range(5)])
    assert len(shop.ran) == 2


async def test_an_approval_pauses_and_a_yes_runs_each_call_once(make, shop, chat):
    host = make()
    await host.say(chat, "Go.", [call("refund", "a", amount=900), call("mail", "b", to="a")])
    assert [args["amount"] for args in chat.waiting] == [900]
    assert ("refund", 900, "USD") not in shop.ran
    await host.answer(chat, True)
    assert sorted(shop.ran) == [("mail", "a"), ("refund", 900, "USD")]
    assert chat.results == {"a": "refunded 900", "b": "sent"}
    assert [step.status for step in host.run(chat).history] == ["ok", "ok"]


async def test_each_answer_goes_to_its_own_call(make, shop, chat):
    host = make()
    await host.say(chat, "Go.", [call("refund", f"r{amount}", amount=amount) for amount in (600, 700, 800)])
    await host.answer(chat, *(args["amount"] == 700 for args in chat.waiting))
    assert shop.ran == [("refund", 700, "USD")]
    assert "declined" in chat.results["r600"] and "declined" in chat.results["r800"]


async def test_a_yes_is_checked_again(make, shop, chat):
    host = make()
    await host.say(chat, "Go.", [call("refund", "a", amount=900)])
    chat.facts["role"] = "guest"
    await host.answer(chat, True)
    assert shop.ran == []
    assert "Guests may not refund." in chat.results["a"]


async def test_a_no_holds_even_if_approval_is_no_longer_needed(make, shop, chat):
    host = make(rule("Ask clerks.", 'if context["role"] == "clerk":\n    return escalate("ask")'))
    await host.say(chat, "Go.", [call("refund", "a", amount=900)])
    chat.facts["role"] = "manager"
    await host.answer(chat, False)
    assert shop.ran == []
    assert all(step.status == "failed" for step in host.run(chat).history)


async def test_an_approval_covers_one_call(make, shop, chat):
    host = make()
    await host.say(chat, "Go.", [call("refund", amount=900)], [call("refund", amount=900)])
    await host.answer(chat, True)
    assert len(shop.ran) == 1 and len(chat.waiting) == 1


async def test_a_hand_over_is_not_put_up_for_approval(make, shop, chat):
    await make().say(chat, "Go.", [call("refund", "a", amount=900, currency="XAU")])
    assert not chat.waiting and not shop.ran
    assert "Hand the matter over" in chat.results["a"]


async def test_messages_and_real_results_are_recorded_once(make, chat):
    host = make()
    await host.say(chat, "yes", [call("mail", to="a"), call("refund", amount=1)], "Anything else?")
    await host.say(chat, "yes", [call("issue")], [call("revoke", token_id="t-1")], "Anything else?")
    history = host.run(chat).history
    assert [(m.role, m.text, m.position) for m in history.messages] == [
        ("user", "yes", 0),
        ("assistant", "Anything else?", 2),
        ("user", "yes", 2),
        ("assistant", "Anything else?", 4),
    ]
    assert (history[2].result, history[2].status) == ({"token_id": "t-1"}, "ok")


@pytest.mark.parametrize(
    ("to", "failed", "status"),
    [("bounce", None, "unknown"), ("bounce", ValueError, "failed"), ("slow", ValueError, "unknown")],
)
async def test_a_tool_that_raises_still_counts_unless_the_exception_is_declared(
    make, chat, to, failed, status
):
    host = make(failed=failed)
    with suppress(ValueError, ConnectionError):  # Some frameworks end the run.
        await host.say(chat, "Go.", [call("mail", to=to)])
    assert [step.status for step in host.run(chat).history] == [status]


async def test_a_conversation_that_the_store_does_not_know_keeps_its_limits(make, shop, chat):
    host = make()
    await host.say(chat, "Go.", [call("mail", to="a")])
    host.adapter.enforcer.guard = Guard()  # As after a restart.
    await host.say(chat, "Again.", [call("mail", to="b")], [call("mail", to="c")])
    assert shop.ran == [("mail", "a"), ("mail", "b")]
    steps = [(step.result, step.status) for step in host.run(chat).history]
    assert steps == [("sent", "unknown"), ("sent", "ok")]


async def test_a_tool_whose_argument_was_renamed_since_it_was_declared_is_refused(make, shop, chat):
    cap = rule("At most 500.", 'if action.args.get("cents", 0) > 500:\n    return deny("over")', "refund")
    tools = {"refund": {"properties": {"cents": {"type": "integer"}}}, "mail": {"properties": {}}}
    await make(Policy(cap, tools=tools)).say(chat, "Go.", [call("refund", amount=900), call("mail", to="a")])
    assert shop.ran == [("mail", "a")]


async def test_an_agent_that_stops_early_is_sent_back(make, shop, chat):
    host = make()
    await host.say(
        chat, "Go.", [call("issue")], "Done.", "Done.", [call("revoke", token_id="t-1")], "Now done."
    )
    assert shop.ran == [("issue",), ("revoke", "t-1")]
    assert "revoke t-1" in chat.heard[-1]
    assert [m.text for m in host.run(chat).history.messages if m.role == "user"] == ["Go."]


async def test_an_agent_that_never_does_its_duty_ends_in_an_error(make, chat):
    host = make(max_guidance=2)
    with pytest.raises(UnfinishedError, match="revoke t-1") as caught:
        await host.say(chat, "Go.", [call("issue")])
    assert caught.value.report.obligations[0].resource == "t-1"
    assert len(chat.heard) == 3 and host.run(chat).failed


async def test_a_chat_can_put_obligations_off_until_its_end(make, chat):
    host = make(finish="conversation")
    await host.say(chat, "Go.", [call("issue")], "Here it is.")
    assert chat.heard == ["Go."] and not host.run(chat).finish()
    await host.say(chat, "Thanks.", [call("revoke", token_id="t-1")])
    assert host.run(chat).finish()


async def test_a_claim_that_no_result_confirms_is_sent_back_if_asked(make, chat):
    script = [call("refund", amount=9000)], "I have refunded your order.", "I could not refund it."
    if make.is_loop:
        with pytest.raises(UnfinishedError, match="Confirm or take back"):
            await make(check_claims=True).say(chat, "Go.", *script)
    else:
        await make(check_claims=True).say(chat, "Go.", *script)
        assert len(chat.heard) == 2 and "Confirm or take back" in chat.heard[1]
    await make().say(other := Chat(), "Go.", *script)
    assert other.heard == ["Go."]


async def test_concurrent_conversations_stay_apart(make, shop):
    host, chats = make(), [Chat(f"chat-{n}") for n in range(4)]
    scripts = [[[call("mail", f"c{n}", to=chat.id)] for n in range(3)] for chat in chats]
    await asyncio.gather(
        *(host.say(chat, chat.id, *script) for chat, script in zip(chats, scripts, strict=True))
    )
    assert sorted(shop.ran) == sorted([("mail", chat.id) for chat in chats] * 2)
    assert [host.run(chat).history.messages[0].text for chat in chats] == [chat.id for chat in chats]


async def test_a_conversation_without_an_id_keeps_its_limits_to_itself(make, shop):
    host, first, second = make(), Chat(None), Chat(None)
    await host.say(first, "Go.", *([call("mail", to="a")] for _ in range(3)))
    await host.say(second, "Go.", [call("mail", to="b")])
    if not make.is_loop:  # A loop shows no earlier replies to know it by.
        await host.say(first, "Again.", [call("mail", to="a")])
    assert shop.ran == [("mail", "a"), ("mail", "a"), ("mail", "b")]


async def test_a_context_function_that_raises_refuses(make, shop, chat):
    def context(*_):
        raise RuntimeError("the directory is down")

    await make(POLICY.removesuffix(REVOKE), context=context).say(chat, "Go.", [call("mail", "a", to="a")])
    assert shop.ran == [] and UNDECIDED in chat.results["a"] and "directory" not in chat.results["a"]
    with pytest.raises(UnfinishedError, match="the directory is down"):
        await make(POLICY, context=context).say(Chat(), "Go.")


async def test_a_model_that_fails_to_compile_refuses(make, shop, chat):
    def model(messages):
        raise ConnectionError("no route")

    await make("Never mail on Sundays.", guard=Guard(model, memory=False)).say(
        chat, "Go.", [call("mail", "a", to="a")]
    )
    assert shop.ran == [] and UNDECIDED in chat.results["a"]


async def test_a_model_compiles_once_from_the_frameworks_schema_and_sees_no_value(make, shop, chat):
    code = 'def check(action, context, history):\n if action.args["amount"] > 500:\n  return deny("over")'
    model = ScriptedModel(["Compare the amount with 500.", code])
    host = make("Never refund more than $500.", [shop.refund], guard=Guard(model, memory=False))
    await host.say(chat, "Go.", [call("refund", "a", amount=917), call("refund", amount=500)])
    asked = len(model.prompts)
    await host.say(Chat("other"), "Go.", [call("refund", amount=1)])
    assert [amount for _, amount, _ in shop.ran] == [500, 1] and "forbids" in chat.results["a"]
    assert len(model.prompts) == asked
    assert "Refund an order." in model.prompts[0] and "917" not in "".join(model.prompts)


class FailingStore(MemoryStore):
    down = False

    def commit(self, *args):
        if self.down:
            raise StoreError("the disk is full")
        return super().commit(*args)


async def test_a_store_that_is_down_refuses_and_cannot_vouch_for_the_finish(make, shop, chat):
    store = FailingStore()
    store.down = True
    with pytest.raises(UnfinishedError, match="the disk is full"):
        await make(guard=Guard(store=store)).say(chat, "Go.", [call("mail", "a", to="a")])
    assert shop.ran == [] and UNDECIDED in chat.results["a"]


async def test_a_result_reaches_the_agent_even_if_it_cannot_be_stored(make, chat):
    store = FailingStore()

    def pay() -> str:
        """Pay."""
        store.down = True
        return "paid"

    await make(rule("Anything goes.", "return None"), [pay], guard=Guard(store=store)).say(
        chat, "Go.", [call("pay", "a")]
    )
    assert chat.results["a"] == "paid"


async def test_the_event_loop_runs_while_the_policy_compiles(make, chat):
    loop, served = asyncio.get_running_loop(), []

    def model(messages):
        event = threading.Event()
        loop.call_soon_threadsafe(event.set)
        served.append(event.wait(10))
        raise ConnectionError("no route")

    await make("Never mail on Sundays.", guard=Guard(model, memory=False)).say(
        chat, "Go.", [call("mail", to="a")]
    )
    assert served and all(served)


async def test_a_frozen_guard_runs_the_file_compiled_from_saved_tools(make, shop, chat, tmp_path):
    save_tools(shop.tools, tmp_path / "tools.json")
    path = tmp_path / "policy.md"
    path.write_text("---\ntools: tools.json\n---\n" + POLICY)
    Guard().compile(path)
    await make(path, guard=Guard(frozen=True)).say(chat, "Go.", [call("mail", to="a"), call("mail")])
    assert shop.ran == [("mail", "a")]
    path.write_text(path.read_text().replace("5000", "6000"))
    await make(path, guard=Guard(frozen=True)).say(chat := Chat(), "Go.", [call("mail", "a", to="b")])
    assert shop.ran == [("mail", "a")] and UNDECIDED in chat.results["a"]


@pytest.mark.parametrize(
    ("options", "error"),
    [({"finnish": "turn"}, TypeError), ({"finish": "never"}, ValueError), ({"max_guidance": -1}, ValueError)],
)
def test_a_bad_option_raises_at_set_up(make, options, error):
    with pytest.raises(error, match=next(iter(options))):
        make(**options)


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_the_package_itself_imports_no_framework():
    done = python("import sys, codeguard.integrations; print(*sys.modules)")
    assert done.returncode == 0
    assert not {"langchain", "langchain_core", "agents", "pydantic_ai", "mcp", "pydantic"} & set(
        done.stdout.split()
    )


@pytest.mark.parametrize(
    ("module", "missing", "extra"),
    [
        ("langchain", "langchain", "langchain"),
        ("openai_agents", "agents", "openai-agents"),
        ("pydantic_ai", "pydantic_ai", "pydantic-ai"),
        ("_mcp", "mcp", "mcp"),
    ],
)
def test_a_missing_extra_is_named(module, missing, extra):
    done = python(f"import sys; sys.modules[{missing!r}] = None; import codeguard.integrations.{module}")
    assert f'pip install ".[{extra}]"' in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("option", ["conversation_id", "key"])
async def test_an_id_that_is_missing_or_new_each_time_refuses_and_lifts_no_limit(make, shop, chat, option):
    for bad in (None, object()):
        with suppress(ValueError, UnfinishedError):
            await make(**{option: lambda *_, bad=bad: bad}).say(Chat(None), "Go.", [call("mail", to="a")])
    assert shop.ran == []


async def test_an_async_function_may_name_the_conversation(make, shop, chat):
    async def named(*_):
        return "one"

    host = make(conversation_id=named, key=named)
    await host.say(Chat(None), "Go.", *([call("mail", to="a")] for _ in range(4)))
    assert shop.ran == [("mail", "a")] * 2


async def test_checking_an_iterable_does_not_use_it_up(make, chat):
    got = []

    def notify(names: Iterable[str]) -> str:
        """Tell these people."""
        got.extend(names)
        return "told"

    policy = rule("Never tell Eve.", 'if "eve" in action.args["names"]:\n    return deny("Eve")', "notify")
    await make(policy, [notify]).say(
        chat, "Go.", [call("notify", names=["eve"])], [call("notify", names=["al"])]
    )
    assert got == ["al"]
