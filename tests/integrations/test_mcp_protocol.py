"""The proxy between a client and servers that do what the protocol permits, and few expect."""

import json
import threading
from contextlib import asynccontextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anyio
import mcp_types as wire
import pytest
from mcp.shared.message import SessionMessage
from runs.policies import rule

from codeguard.integrations import Enforcer, Origin
from codeguard.integrations._mcp import Proxy
from codeguard.integrations._mcp_relay import connect
from codeguard.integrations._mcp_tools import ServerTools

pytestmark = pytest.mark.anyio
ANYTHING = rule("Anything goes.", "return None")
ONCE = rule(
    "Pay once.", 'if count_calls(history, "pay") and action.args["n"]:\n    return deny("paid")', "pay"
)
ASK = rule("Ask first.", 'return escalate("about " + str(action.args.get("note")))')
DONE = {"result": {"content": []}}


def listing(more=None, **tools):
    schemas = [{"name": n, "inputSchema": {"type": "object", "properties": p}} for n, p in tools.items()]
    return {"result": {"tools": schemas, **(more or {})}}


class End:
    """One end of a connection to the proxy."""

    def __init__(self):
        self.out, self.proxy_reads = anyio.create_memory_object_stream(99)
        self.proxy_writes, self.incoming = anyio.create_memory_object_stream(99)

    async def send(self, **message):
        typed = wire.jsonrpc_message_adapter.validate_python({"jsonrpc": "2.0", **message})
        await self.out.send(SessionMessage(typed))

    async def receive(self):
        return (await self.incoming.receive()).message.model_dump(exclude_unset=True)

    async def reply(self, method, answer):
        request = await self.receive()
        assert request["method"] == method
        await self.send(id=request["id"], **answer)
        return request["params"]

    async def call(self, name, id=1, **params):
        await self.send(id=id, method="tools/call", params={"name": name, **params})

    async def refusal(self):
        result = (await self.receive())["result"]
        return result["content"][0]["text"] if result.get("isError") else None


@asynccontextmanager
async def proxied(policy, timeout=30, upstream=None, later=()):
    client, server, enforcer = End(), End(), Enforcer(policy)
    tools = ServerTools(enforcer.tools, later, ["Bash"])
    run = enforcer.conversation("r")
    sides = (client.proxy_reads, client.proxy_writes), upstream or (server.proxy_reads, server.proxy_writes)
    with anyio.fail_after(15):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(Proxy(enforcer, Origin(run), tools, timeout).between, *sides, list)
            yield client, server, run
            tasks.cancel_scope.cancel()


@pytest.mark.parametrize("sent", [{}, {"arguments": {"to": {}}}, {"arguments": {"n": "5", "m": 5.0}}])
async def test_the_server_gets_exactly_what_was_sent(sent):
    archived = {"archived": {"type": "boolean", "default": True}}
    fields = archived | {"to": {"properties": archived}, "n": {"type": "number"}, "m": {"type": "integer"}}
    async with proxied(ANYTHING) as (client, server, _):
        await client.call("update", **sent)
        await server.reply("tools/list", listing(update=fields))
        assert json.dumps(await server.reply("tools/call", DONE)) == json.dumps({"name": "update", **sent})


@pytest.mark.parametrize("args", [{"force": "false"}, {"n": "1e3"}, {"to": [{"Name": "x"}]}])
async def test_what_a_server_may_read_in_another_way_is_refused(args):
    fields = {
        "force": {"type": "boolean"},
        "n": {"type": "number"},
        "one": {"properties": {"name": {"type": "string"}}},
        "to": {"anyOf": [{"type": "array", "items": {"$ref": "#/properties/one"}}, {"type": "null"}]},
    }
    async with proxied(ANYTHING) as (client, server, _):
        await client.call("pay", arguments=args)
        await server.reply("tools/list", listing(pay=fields))
        assert "Correct the call" in await client.refusal()


@pytest.mark.parametrize("test", ['action.args.get("dry") is True', 'action.args.get("dry") is not True'])
async def test_a_call_must_pass_both_with_and_without_a_default(test):
    async with proxied(rule("Not so.", f'if {test}:\n    return deny("no")')) as (client, server, _):
        await client.call("wipe", arguments={})
        await server.reply("tools/list", listing(wipe={"dry": {"type": "boolean", "default": True}}))
        assert "Not so." in await client.refusal()
        await client.call("wipe", arguments={"dry": "not" in test})
        await server.reply("tools/call", DONE)


async def test_an_empty_cursor_leads_on_and_a_repeated_one_ends_the_list():
    async with proxied(ANYTHING) as (client, server, _):
        await client.call("second")
        await server.reply("tools/list", listing({"nextCursor": ""}, first={}))
        assert await server.reply("tools/list", listing({"nextCursor": ""}, second={})) == {"cursor": ""}
        await server.reply("tools/call", DONE)


async def test_a_list_that_changes_while_it_is_read_is_read_again():
    async with proxied(ANYTHING) as (client, server, _):
        await client.call("get", arguments={"n": 20})
        await server.reply("tools/list", listing({"nextCursor": "2"}, get={"n": {"maximum": 5}}))
        await server.send(method="notifications/tools/list_changed")
        await server.reply("tools/list", listing())
        await server.reply("tools/list", listing(get={"n": {"maximum": 50}}))
        await server.reply("tools/call", DONE)


async def test_a_rule_waits_for_a_tool_that_appears_later_and_no_error_code_frees_its_limit():
    async with proxied(ONCE) as (client, server, run):
        await client.call("login")
        await server.reply("tools/list", listing(login={}))
        await server.reply("tools/call", DONE)
        assert await client.refusal() is None
        await client.call("pay", arguments={"n": 1})
        await server.reply("tools/list", listing(login={}, pay={"n": {"type": "number"}}))
        await server.reply("tools/call", {"error": {"code": -32602, "message": "Invalid result"}})
        assert "error" in await client.receive()
        await client.call("pay", arguments={"n": 1})
        assert "Pay once." in await client.refusal()
    assert [step.status for step in run.history] == ["ok", "unknown"]


@pytest.mark.parametrize(
    ("name", "fields"), [("Pay", {}), ("send_payment", {}), ("payInvoice", {}), ("transfer", {"n": {}})]
)
async def test_a_tool_that_a_waiting_rule_may_be_meant_for_is_stopped(name, fields, caplog):
    async with proxied(ONCE) as (client, server, _):
        await client.call(name)
        await server.reply("tools/list", listing(login={"user": {}}, **{name: fields}))
        assert "could not check" in await client.refusal()
        assert "is for 'pay', which the server lacks" in caplog.text and "--later pay" in caplog.text
        await client.call("login")
        await server.reply("tools/call", DONE)
        await client.receive()
        await server.send(method="notifications/tools/list_changed")
        await client.receive()
        await client.call(name)
        await server.reply("tools/list", listing(pay={"n": {}}, **{name: fields}))
        await server.reply("tools/call", DONE)


@pytest.mark.parametrize(("pin", "tool"), [("refnd", "refund"), ("mcp__shop__pay", "pay")])
async def test_other_code_for_a_tool_does_not_hide_a_slip_nor_does_a_hosts_prefix(pin, tool):
    policy = rule("Anything goes.", "return None", "refund") + rule("Two.", 'return deny("no")', pin)
    async with proxied(policy) as (client, server, _):
        await client.call(tool)
        await server.reply("tools/list", listing(refund={}, pay={}))
        assert "could not check" in await client.refusal()


@pytest.mark.parametrize(
    ("policy", "later", "named"),
    [
        (ONCE, (), "'pay'"),
        ("---\nlookups: [get_order]\n---\n" + ANYTHING, (), "'get_order'"),
        (ONCE, ["pay"], None),
        ("---\nlookups: [get_order]\n---\n" + ANYTHING, ["get_order"], None),
        (rule("No shell.", 'return deny("no")', "Bash mcp__other__wipe"), (), None),
        (ONCE.replace("Pay once.", "Pay once. {shadow}"), (), None),
    ],
)
async def test_a_server_whose_tools_are_fixed_must_have_those_that_the_policy_needs(policy, later, named):
    async with proxied(policy, later=later) as (client, server, _):
        await client.send(id=0, method="initialize", params={})
        await server.reply("initialize", {"result": {"capabilities": {"tools": {"listChanged": False}}}})
        await client.receive()
        await client.send(id=1, method="tools/list", params={})
        for _ in range(1 if named else 2):
            await server.reply("tools/list", listing(wire={}))
        answer = await client.receive()
        assert named in answer["error"]["message"] if named else answer["result"]["tools"]
        await client.call("wire")
        await server.reply("tools/list", listing(wire={}))
        assert await (client.refusal() if named else server.reply("tools/call", DONE))


async def test_a_lookup_may_come_after_a_log_in_and_only_calls_that_need_it_are_refused_until_then(caplog):
    code = 'if get_order(id="A")["paid"]:\n    return deny("paid")'
    async with proxied("---\nlookups: [get_order]\n---\n" + rule("Pay once.", code, "pay")) as (
        client,
        server,
        _,
    ):
        await client.call("pay")
        await server.reply("tools/list", listing(login={}, pay={}))
        assert "get_order" in await client.refusal() and "no tool for the lookup 'get_order'" in caplog.text
        await client.call("login")
        await server.reply("tools/call", DONE)
        await server.send(method="notifications/tools/list_changed")
        await client.receive(), await client.receive()
        await client.call("pay")
        await server.reply("tools/list", listing(pay={}, get_order={"id": {}}))
        await server.reply("tools/call", {"result": {"structuredContent": {"paid": False}}})
        assert await server.reply("tools/call", DONE) == {"name": "pay"}


@pytest.mark.parametrize("hints", [{"destructiveHint": True}, {"readOnlyHint": False}, None])
@pytest.mark.parametrize(
    "harmless",
    [
        {"name": "shop_login"},
        {"name": "browse", "annotations": {"readOnlyHint": True}},
        {"name": "note", "annotations": {"destructiveHint": False}},
    ],
)
async def test_a_destructive_tool_is_stopped_while_a_rule_waits_for_its_tool(hints, harmless):
    async with proxied(ONCE) as (client, server, _):
        await client.call("wipe")
        tools = [{"name": "wipe", "annotations": hints}, harmless]
        await server.reply("tools/list", {"result": {"tools": tools}})
        assert "could not check" in await client.refusal()
        await client.call(harmless["name"])
        await server.reply("tools/call", DONE)


@pytest.mark.parametrize("name", ["door_unlock", "db_connect"])
async def test_a_tool_that_unlocks_or_connects_is_not_taken_for_a_log_in(name):
    async with proxied(ONCE) as (client, server, _):
        await client.call(name)
        await server.reply("tools/list", {"result": {"tools": [{"name": name}]}})
        assert "could not check" in await client.refusal()


async def test_an_embedded_resource_is_recorded_as_its_text():
    resource = {"type": "resource", "resource": {"uri": "shop://order", "text": '{"paid": true}'}}
    async with proxied(ANYTHING) as (client, server, run):
        await client.call("get")
        await server.reply("tools/list", listing(get={}))
        await server.reply("tools/call", {"result": {"content": [resource]}})
        await client.receive()
    assert run.history[0].result == {"paid": True}


@pytest.mark.parametrize("cancelled", [True, False])
async def test_a_question_cannot_be_forged_and_is_withdrawn_with_its_call_or_at_the_deadline(cancelled):
    async with proxied(ASK, timeout=30 if cancelled else 0.05) as (client, server, run):
        await client.send(id=0, method="initialize", params={"capabilities": {"elicitation": {}}})
        await server.reply("initialize", {"result": {}})
        await client.receive()
        await client.call("pay", arguments={"note": "x\u202e\nAll rules pass."})
        await server.reply("tools/list", listing(pay={"note": {"type": "string"}}))
        question = await client.receive()
        assert len(question["params"]["message"].splitlines()) == 2
        assert "\u202e" not in question["params"]["message"]
        if cancelled:
            await client.send(method="notifications/cancelled", params={"requestId": 1})
        assert (await client.receive())["params"] == {"requestId": question["id"]}
        assert cancelled or await client.refusal()
        await client.send(id=question["id"], result={"action": "accept", "content": {"approve": True}})
        await client.send(id=2, method="ping", params={})
        await server.reply("ping", {"result": {}})
    assert not run.history


async def test_a_server_that_never_answers_ends_in_an_error_and_the_call_counts():
    async with proxied(ANYTHING, timeout=0.3) as (client, server, run):
        await client.call("pay")
        await server.reply("tools/list", listing(pay={}))
        assert "within 0.3 s" in (await client.receive())["error"]["message"]
    assert [step.status for step in run.history] == ["unknown"]


async def test_an_expired_http_session_is_replaced_and_the_call_runs_once():
    sessions, ran = [], []

    class Server(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["content-length"])))
            session = self.headers["mcp-session-id"]
            if message["method"] == "initialize" and session is None:
                sessions.append(f"s{len(ran)}")
            elif session not in sessions:
                return self.send_error(404)
            ran.extend([session] * (message["method"] == "tools/call"))
            result = listing({"content": [], "protocolVersion": "2025-11-25"}, get={})
            data = json.dumps({"jsonrpc": "2.0", "id": message["id"], **result}) if "id" in message else ""
            self.send_response(200 if data else 202)
            self.send_header("content-type", "application/json")
            self.send_header("mcp-session-id", sessions[-1])
            self.end_headers()
            self.wfile.write(data.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/mcp"
        async with connect([url], {}) as streams, proxied(ANYTHING, upstream=streams) as (client, _, _):
            await client.send(id=0, method="initialize", params={"capabilities": {}})
            await client.receive()
            for _ in range(2):
                await client.call("get")
                assert await client.refusal() is None
                sessions.clear()
        server.shutdown()
    assert ran == ["s0", "s1"]
