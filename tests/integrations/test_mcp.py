"""The proxy as a subprocess, between a real client and a real server."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import anyio
import mcp
import pytest
from commands import CODEGUARD
from integrations.shop import POLICY
from mcp.client.stdio import StdioServerParameters
from mcp_types import ElicitResult
from runs.policies import rule

from codeguard import Guard

pytestmark = pytest.mark.anyio
SERVER = [sys.executable, str(Path(__file__).with_name("mcp_server.py"))]
USD = {"currency": "USD"}
both_protocols = pytest.mark.parametrize("mode", ["legacy", "auto"])


class Desk:
    def __init__(self, folder):
        self.policy, self.facts, self.store = folder / "policy.md", folder / "facts.json", folder / "runs.db"
        self.policy.write_text(POLICY)
        self.facts.write_text('{"role": "clerk"}')
        self.notes = folder / "ran"
        self.notes.touch()
        self.env = {**os.environ, "RAN": str(self.notes)}

    def args(self, *more, server=SERVER):
        options = ["--context", self.facts, "--store", self.store, "--run-id", "r", *more]
        return ["mcp", str(self.policy), *map(str, options), "--", *server]

    def client(self, *more, server=SERVER, **settings):
        command = StdioServerParameters(command=CODEGUARD, args=self.args(*more, server=server), env=self.env)
        return mcp.Client(command, read_timeout_seconds=60, **settings)

    def run(self, *more, server=SERVER):
        command = [CODEGUARD, *self.args(*more, server=server)]
        return subprocess.run(command, env=self.env, input="", capture_output=True, text=True, timeout=60)

    @property
    def ran(self):
        return [json.loads(line) for line in self.notes.read_text().splitlines()]

    @property
    def history(self):
        return Guard(store=self.store).run(POLICY, id="r").history


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def refusal(result):
    assert result.is_error
    return result.content[0].text


@both_protocols
async def test_calls_are_checked_and_everything_else_passes_through(desk, mode):
    progress = []

    async def on_progress(done, total, message):
        progress.append((done, total))

    async with desk.client(mode=mode) as client:
        assert "Never refund above" in refusal(await client.call_tool("refund", {"amount": "9000", **USD}))
        assert "Never mail everyone" in refusal(await client.call_tool("mail"))
        assert "currency is missing" in refusal(await client.call_tool("refund", {"amount": 1}))
        assert "no usable tool" in refusal(await client.call_tool("format_disk", {}))
        assert "must be of type number" in refusal(
            await client.call_tool("refund", {"amount": "lots", **USD})
        )
        assert "needs a person" in refusal(await client.call_tool("refund", {"amount": 900, **USD}))
        result = await client.call_tool("refund", {"amount": "500", **USD}, progress_callback=on_progress)
        assert result.structured_content == {"result": "refunded 500"} and progress == [(1, 2)]
        assert (await client.call_tool("mail", {"to": "bounce"})).is_error
        async with anyio.create_task_group() as tasks:
            for _ in range(5):
                tasks.start_soon(client.call_tool, "mail", {"to": "a"})
        desk.facts.write_text("{broken")
        assert "could not check" in refusal(await client.call_tool("refund", {"amount": 1, **USD}))

        assert client.instructions == "Be kind."
        assert [tool.name for tool in (await client.list_tools()).tools] == [
            "refund",
            "mail",
            "issue",
            "revoke",
        ]
        assert (await client.read_resource("shop://hours")).contents[0].text == "9 to 5"
        assert (await client.get_prompt("greet", {"name": "Ann"})).messages[0].content.text == "Greet Ann."
    assert desk.ran == [["refund", 500, "USD"], ["mail", "a"]]
    assert [step.status for step in desk.history] == ["ok", "unknown", "ok"]
    assert desk.history[0].result == "refunded 500"


@both_protocols
async def test_approval_is_an_elicitation_and_a_yes_is_checked_again(desk, mode):
    async def person(context, question):
        assert "Refunds above $500 need approval." in question.message
        if "800" in question.message:
            desk.facts.write_text('{"role": "guest"}')
        if "600" in question.message:
            return ElicitResult(action="decline")
        return ElicitResult(action="accept", content={"approve": "650" not in question.message})

    async with desk.client(mode=mode, elicitation_callback=person) as client:
        assert "declined" in refusal(await client.call_tool("refund", {"amount": 600, **USD}))
        assert "declined" in refusal(await client.call_tool("refund", {"amount": 650, **USD}))
        assert not (await client.call_tool("refund", {"amount": 700, **USD})).is_error
        assert "Guests may not" in refusal(await client.call_tool("refund", {"amount": 800, **USD}))
    assert desk.ran == [["refund", 700, "USD"]]


async def test_an_answer_counts_only_for_the_call_that_was_asked_about_and_only_once(desk):
    async def person(context, question):
        return ElicitResult(action="accept", content={})

    yes = {"codeguard-approval": ElicitResult(action="accept", content={"approve": True})}
    async with desk.client(elicitation_callback=person) as client:

        async def refund(amount, **more):
            return await client.session.call_tool(
                "refund", {"amount": amount, **USD}, allow_input_required=True, **more
            )

        state = (await refund(600)).request_state
        state = (await refund(4000, input_responses=yes, request_state=state)).request_state
        assert desk.ran == []
        assert not (await refund(4000, input_responses=yes, request_state=state)).is_error
        assert (await refund(4000, input_responses=yes, request_state=state)).input_requests
        assert not (await client.call_tool("revoke", {"token_id": "t-1"})).is_error
    assert desk.ran == [["refund", 4000, "USD"], ["revoke", "t-1", "mine"]]
    assert [(step.tool, step.status) for step in desk.history] == [("refund", "ok"), ("revoke", "ok")]


async def test_a_call_that_is_cancelled_or_cut_off_still_counts(desk):
    async with desk.client() as client:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(client.call_tool, "mail", {"to": "slow"})
            with anyio.fail_after(60):
                while not desk.ran:
                    await anyio.sleep(0.02)
            tasks.cancel_scope.cancel()
        with pytest.raises(mcp.MCPError, match="closed"):
            await client.call_tool("mail", {"to": "crash"})
    assert [step.status for step in desk.history] == ["unknown", "unknown"]


async def test_open_duties_are_reported_when_the_connection_ends(desk):
    async with desk.client() as client:
        await client.call_tool("issue")
    done = desk.run()
    assert (done.returncode, done.stdout) == (1, "") and "revoke t-1" in done.stderr


async def test_open_duties_are_reported_when_the_host_terminates_the_proxy(desk):
    async with desk.client() as client:
        await client.call_tool("issue")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([CODEGUARD, *desk.args()], env=desk.env, text=True, **pipes) as proxy:
        print('{"jsonrpc": "2.0", "id": 1, "method": "ping"}', file=proxy.stdin, flush=True)
        assert json.loads(proxy.stdout.readline())["id"] == 1
        proxy.terminate()
        assert proxy.wait(60) == -signal.SIGTERM
        assert "revoke t-1" in proxy.stderr.read()


async def test_a_streamable_http_server_is_guarded_in_both_protocols(desk):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([*SERVER, str(port)], env=desk.env) as server:
        try:
            deadline = time.monotonic() + 60
            while time.monotonic() < deadline:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                await anyio.sleep(0.05)
            for mode in ("legacy", "auto"):
                url = [f"http://127.0.0.1:{port}/mcp"]
                async with desk.client("--header", "X-Shop: 1", server=url, mode=mode) as client:
                    assert (client.protocol_version >= "2026") is (mode == "auto")
                    assert "Never refund" in refusal(
                        await client.call_tool("refund", {"amount": 9000, **USD})
                    )
                    assert not (await client.call_tool("refund", {"amount": 5, **USD})).is_error
                    assert (await client.read_resource("shop://hours")).contents[0].text == "9 to 5"
        finally:
            server.kill()
    assert desk.ran == [["refund", 5, "USD"]] * 2


async def test_saved_tools_let_the_policy_be_compiled_and_frozen(desk, tmp_path):
    assert desk.run("--save-tools", tmp_path / "tools.json").returncode == 0
    desk.policy.write_text("---\ntools: tools.json\n---\n" + POLICY)
    Guard().compile(desk.policy)
    async with desk.client("--frozen") as client:
        assert not (await client.call_tool("refund", {"amount": 5, **USD})).is_error
    desk.policy.write_text(desk.policy.read_text().replace("5000", "6000"))
    done = desk.run("--frozen")
    assert done.returncode == 2 and "stale" in done.stderr


def test_a_missing_server_or_policy_is_exit_2(desk):
    done = desk.run(server=["no-such-program"])
    assert done.returncode == 2 and "no program 'no-such-program'" in done.stderr
    desk.policy.unlink()
    done = desk.run()
    assert done.returncode == 2 and "policy.md" in done.stderr


def test_a_header_with_an_unset_variable_is_refused_before_anything_is_sent(desk):
    done = desk.run("--header", "Authorization: Bearer $NO_SUCH_TOKEN", server=["http://unused.invalid/mcp"])
    assert done.returncode == 2 and "NO_SUCH_TOKEN is not set" in done.stderr


async def test_an_argument_in_another_case_is_refused_since_a_server_may_take_it_for_the_real_one(desk):
    async with desk.client() as client:
        assert "write 'amount'" in refusal(await client.call_tool("refund", {"amount": 5, "AMOUNT": 9000}))
        assert "write 'currency'" in refusal(
            await client.call_tool("refund", {"amount": 5, "Currency": "XAU"})
        )
    assert desk.ran == []


def test_a_broken_policy_shows_at_the_start(desk):
    desk.policy.write_text(POLICY.replace('deny("too much")', 'denny("too much")'))
    done = desk.run()
    assert done.returncode == 2 and "denny" in done.stderr


@both_protocols
async def test_the_servers_own_tool_answers_a_lookup_and_the_user_confirms(desk, mode):
    code = 'if issue()["token_id"] != action.args["to"]:\n    return deny("another")\nreturn confirm("ask")'
    desk.policy.write_text("---\nlookups: [issue]\n---\n" + rule("Mail only the holder.", code, "mail"))
    asked = []

    async def person(context, params):
        asked.append(params.message)
        return ElicitResult(action="accept", content={"approve": len(asked) == 1})

    async with desk.client(mode=mode, elicitation_callback=person) as client:
        assert "another" in refusal(await client.call_tool("mail", {"to": "t-2"}))
        assert not (await client.call_tool("mail", {"to": "t-1"})).is_error
        assert "declined" in refusal(await client.call_tool("mail", {"to": "t-1"}))
    assert desk.ran == [["mail", "t-1"]]
    assert asked == ['Please confirm: Send an e-mail. (mail)\n- to: "t-1"\nTo go ahead, reply "yes".'] * 2


async def test_a_lookup_that_the_server_lacks_is_named_before_any_call(desk):
    desk.policy.write_text(
        "---\nlookups: [issue, get_order]\n---\n" + rule("No mail.", 'return deny("no")', "mail")
    )
    errors = desk.notes.with_name("errors")
    command = StdioServerParameters(command=CODEGUARD, args=desk.args(), env=desk.env)
    with errors.open("w") as stream, anyio.fail_after(60):
        async with mcp.Client(mcp.stdio_client(command, stream)) as client:
            assert (await client.list_tools()).tools
            while "'get_order'" not in errors.read_text():
                await anyio.sleep(0.05)
    assert "'issue'" not in errors.read_text()


def test_a_message_that_cannot_be_passed_on_as_it_was_written_is_refused(desk):
    amounts = [b'9000, "amount": 5', b"NaN", b"1e999", b"5.00000000000000000001", b'5, "x": "\xff"']
    call = (
        b'{"jsonrpc": "2.0", "id": %d, "method": "tools/call", "params": {"name": "refund", "arguments": %s}}'
    )
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "c", "version": "1"}}
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([CODEGUARD, *desk.args()], env=desk.env, bufsize=0, **pipes) as proxy:

        def ask(line):
            proxy.stdin.write(line + b"\n")
            return json.loads(proxy.stdout.readline())

        ask(json.dumps({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}).encode())
        proxy.stdin.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
        for id, amount in enumerate(amounts, 1):
            answer = ask(call % (id, b'{"currency": "USD", "amount": %s}' % amount))
            assert answer["id"] == id and "not passed on" in answer["error"]["message"]
        assert "result" in ask(call % (9, b'{"currency": "USD", "amount": 0.10000000000000001}'))
    assert desk.ran == [["refund", 0.1, "USD"]]
