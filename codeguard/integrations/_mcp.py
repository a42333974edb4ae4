"""A proxy in front of an MCP server. It relays JSON-RPC messages, and looks only at `tools/call`."""

import json
import os
from collections import OrderedDict
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from codeguard._core.errors import CodeguardError, MalformedError, PolicyError
from codeguard._core.results import text_of as _text
from codeguard._core.values import brief
from codeguard._core.waiting import off_loop
from codeguard._loading.cache import log
from codeguard._policy import parse_tools
from codeguard.integrations._arguments import Call, refuse_other_cases
from codeguard.integrations._extras import needs_extra
from codeguard.integrations._supervisor import Scene, Supervisor
from codeguard.integrations._ticket import Ticket, refused_for
from codeguard.integrations._tools import described

with needs_extra("mcp"):
    import anyio
    import httpx2
    import mcp
    import mcp_types as wire
    from mcp.client.stdio import StdioServerParameters, stdio_client
    from mcp.client.streamable_http import streamable_http_client
    from mcp.server.stdio import stdio_server
    from mcp.shared import inbound
    from mcp.shared.message import ClientMessageMetadata, SessionMessage

Json = dict[str, Any]

_LIST_SECONDS = 60
_PAGES = 1000
_PAUSED_CALLS_KEPT = 1000
_QUESTION = "codeguard-approval"


@asynccontextmanager
async def connect(server: Sequence[str], headers: Mapping[str, str]) -> AsyncIterator[Any]:
    """The streams to a command or a URL."""
    if server[0].startswith(("http://", "https://")):
        async with (
            httpx2.AsyncClient(headers=dict(headers), timeout=httpx2.Timeout(30, read=None)) as client,
            streamable_http_client(
                server[0], http_client=client, max_sse_event_size=None, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams
    else:
        # The host set this environment for the server.
        command = StdioServerParameters(command=server[0], args=list(server[1:]), env=dict(os.environ))
        async with stdio_client(command) as streams:
            yield streams


async def list_tools(server: Sequence[str], headers: Mapping[str, str]) -> list[Any]:
    async with mcp.Client(connect(server, headers)) as client:
        page = await client.list_tools()
        tools = list(page.tools)
        while page.next_cursor:
            page = await client.list_tools(cursor=page.next_cursor)
            tools += page.tools
        return tools


async def serve(
    supervisor: Supervisor, run_id: str, server: Sequence[str], headers: Mapping[str, str]
) -> bool:
    """Relay between standard input and the server. False if the server went away first."""
    async with (
        connect(server, headers) as upstream,
        stdio_server() as client,
        anyio.create_task_group() as tasks,
    ):
        proxy = Proxy(supervisor, run_id, client[1], upstream[1], tasks)
        tasks.start_soon(proxy.from_server, upstream[0])
        await proxy.from_client(client[0])
        tasks.cancel_scope.cancel()
        client[1].close()  # Or the transport waits for more to write.
    return not proxy.server_gone


@dataclass
class _Reply:
    arrived: anyio.Event = field(default_factory=anyio.Event)
    message: Json = field(default_factory=dict)


class Proxy:
    def __init__(self, supervisor: Supervisor, run_id: str, client: Any, server: Any, tasks: Any) -> None:
        self.supervisor, self.run_id, self.tasks = supervisor, run_id, tasks
        self.client, self.server = client, server
        self.server_gone = False
        # From the handshake, in the protocol versions that have one.
        self.version: str | None = None
        self.capabilities: Json = {}
        self.handshake: Any = None
        self.tools: dict[str, Json] = {}
        self.tools_are_current = False
        self.listing = anyio.Lock()
        # By request id: answers that the proxy waits for, requests that it only relayed, and running calls.
        self.replies: dict[tuple[str, Any], _Reply] = {}
        self.relayed: set[Any] = set()
        self.calls: dict[Any, anyio.CancelScope] = {}
        # Calls that the client will send again with input, by the random state that it must echo.
        self.paused: OrderedDict[str, Json] = OrderedDict()

    async def from_client(self, stream: Any) -> None:
        async for message in _messages(stream):
            method, id, params = message.get("method"), message.get("id"), message.get("params") or {}
            if method == "tools/call":
                if id in self.calls:
                    error = {"code": wire.INVALID_REQUEST, "message": "A call with this id is still running."}
                    await self.to_client({"id": id, "error": error})
                elif id is not None:  # As a notification it could be neither refused nor recorded.
                    self.calls[id] = anyio.CancelScope()
                    self.tasks.start_soon(self.call, message, self.calls[id])
                continue
            if method is None and self.delivered("client", message):
                continue
            if method == "initialize":
                self.capabilities, self.handshake = params.get("capabilities") or {}, id
            elif method == "tools/list":
                self.tools_are_current = False
            elif method == "notifications/cancelled" and isinstance(params.get("requestId"), str | int):
                self.relayed.discard(params["requestId"])
                if scope := self.calls.get(params["requestId"]):
                    scope.cancel()
            if method is not None and id is not None:
                self.relayed.add(id)
            await self.to_server(message)

    async def from_server(self, stream: Any) -> None:
        async for message in _messages(stream):
            if message.get("method") == "notifications/tools/list_changed":
                self.tools_are_current = False
            elif "method" not in message:
                if self.delivered("server", message):
                    continue
                self.relayed.discard(message["id"])
                if message["id"] == self.handshake and "result" in message:
                    self.version = message["result"].get("protocolVersion")
            await self.to_client(message)
        log.error("The MCP server has closed the connection.")
        self.server_gone = True
        for id in [*self.relayed, *(id for side, id in self.replies if side == "server")]:
            await self.hung_up(id)

    def delivered(self, side: str, message: Json) -> bool:
        if reply := self.replies.get((side, message["id"])):
            reply.message = message
            reply.arrived.set()
        return reply is not None

    async def hung_up(self, id: Any) -> None:
        error = {"code": wire.CONNECTION_CLOSED, "message": "The MCP server has closed the connection."}
        self.relayed.discard(id)
        if not self.delivered("server", {"id": id, "error": error}):
            await self.to_client({"id": id, "error": error})

    async def to_client(self, message: Json) -> None:
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            await self.client.send(SessionMessage(_typed(message)))

    async def to_server(self, message: Json) -> None:
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            if not self.server_gone:
                headers = ClientMessageMetadata(headers=self.headers(message))
                await self.server.send(SessionMessage(_typed(message), headers))
                return
        if "method" in message and "id" in message:
            await self.hung_up(message["id"])

    def headers(self, message: Json) -> dict[str, str]:
        """What HTTP repeats of a message, which a client on stdio has not sent."""
        method, params = message.get("method", ""), message.get("params") or {}
        version = _meta(params).get(wire.PROTOCOL_VERSION_META_KEY)
        if version is None:
            return {inbound.MCP_PROTOCOL_VERSION_HEADER: self.version} if self.version else {}
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: str(version), inbound.MCP_METHOD_HEADER: method}
        if isinstance(name := params.get(inbound.NAME_BEARING_METHODS.get(method, "")), str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
            if method == "tools/call" and (tool := self.tools.get(name)):
                repeated = inbound.x_mcp_header_map(tool["parameters"])
                headers |= inbound.mcp_param_headers(repeated, params.get("arguments") or {})
        return headers

    async def ask(self, side: str, message: Json) -> Json:
        message = {"id": f"codeguard-{os.urandom(8).hex()}", **message}
        reply = self.replies[side, message["id"]] = _Reply()
        try:
            await (self.to_server if side == "server" else self.to_client)(message)
            await reply.arrived.wait()
            return reply.message
        finally:
            del self.replies[side, message["id"]]

    async def known_tools(self, params: Json) -> dict[str, Json]:
        """The server's tools, by the proxy's own request: the client may have them from a cache."""
        envelope = {key: v for key, v in _meta(params).items() if key.startswith("io.modelcontextprotocol/")}
        async with self.listing:
            if self.tools_are_current and params.get("name") in self.tools:
                return self.tools
            found: list[Json] = []
            asked: Json = {"_meta": envelope} if envelope else {}
            for _ in range(_PAGES):
                with anyio.fail_after(_LIST_SECONDS):
                    reply = await self.ask("server", {"method": "tools/list", "params": asked})
                if "error" in reply:
                    raise CodeguardError(f"the server does not list its tools: {reply['error']['message']}")
                found += reply["result"]["tools"]
                if not (cursor := reply["result"].get("nextCursor")):
                    break
                asked = asked | {"cursor": cursor}
            self.tools, self.tools_are_current = await off_loop(_usable, found), True
            return self.tools

    async def call(self, message: Json, scope: anyio.CancelScope) -> None:
        with scope:
            try:
                reply = await self.checked_call(message["id"], message.get("params") or {})
            except Exception as error:
                reply = _refusal(refused_for(error), message.get("params") or {})
            del self.calls[message["id"]]
            await self.to_client({**reply, "id": message["id"]})
        if self.calls.get(message["id"]) is scope:
            del self.calls[message["id"]]

    async def checked_call(self, id: Any, params: Json) -> Json:
        tools, name, args = await self.known_tools(params), params.get("name"), params.get("arguments")
        if not isinstance(name, str) or name not in tools:
            raise MalformedError(f"the server has no usable tool named {brief(name)}")
        refuse_other_cases(args, tools[name]["parameters"])
        identity = json.dumps([name, args], sort_keys=True)
        earlier = self.paused.pop(str(params.get("requestState")), {})
        if earlier.get("call") != identity:
            earlier = {}
        call = Call(str(name), {} if args is None else args, earlier.get("id") or os.urandom(8).hex())
        ticket = await off_loop(
            self.supervisor.admit, lambda: Scene((), self.run_id, tools.values()), lambda: call
        )
        forward = {key: value for key, value in params.items() if key != "requestState"}
        if earlier.get("state") is not None:
            forward["requestState"] = earlier["state"]
        if earlier.get("asked"):
            answer = (forward.pop("inputResponses", None) or {}).get(_QUESTION)
            ticket = await off_loop(ticket.answered, _is_yes(answer))
        elif ticket.verdict.approvable and self.can_ask(params):
            if not _is_modern(params):
                answer = await self.ask("client", _question(ticket))
                ticket = await off_loop(ticket.answered, _is_yes(answer.get("result")))
            else:
                state = self.pause({"call": identity, "id": call.id, "asked": True})
                requests = {_QUESTION: _question(ticket)}
                return {
                    "result": {
                        "resultType": "input_required",
                        "inputRequests": requests,
                        "requestState": state,
                    }
                }
        if not ticket.allowed:
            if earlier:
                await off_loop(ticket.cancel)
            return _refusal(ticket, params)
        try:
            request = {"id": id, "method": "tools/call", "params": forward | {"arguments": ticket.args}}
            reply = await self.ask("server", request)
        except BaseException as error:
            with anyio.CancelScope(shield=True):
                await off_loop(ticket.record, error, None)
            raise
        result = reply.get("result") or {}
        if result.get("resultType") == "input_required":
            state = self.pause({"call": identity, "id": call.id, "state": result.get("requestState")})
            return {"result": result | {"requestState": state}}
        await off_loop(ticket.record, *_outcome(reply))
        return reply

    def pause(self, call: Json) -> str:
        state = os.urandom(16).hex()
        self.paused[state] = call
        if len(self.paused) > _PAUSED_CALLS_KEPT:
            self.paused.popitem(last=False)
        return state

    def can_ask(self, params: Json) -> bool:
        offered = (
            _meta(params).get(wire.CLIENT_CAPABILITIES_META_KEY) if _is_modern(params) else self.capabilities
        )
        modes = (offered or {}).get("elicitation")
        return modes is not None and (not modes or "form" in modes)


async def _messages(stream: Any) -> AsyncIterator[Json]:
    """What cannot be parsed is never relayed. The transport has answered or logged it."""
    async for item in stream:
        if not isinstance(item, Exception):
            yield {name: getattr(item.message, name) for name in item.message.model_fields_set} | (
                {"error": item.message.error.model_dump(exclude_unset=True)}
                if hasattr(item.message, "error")
                else {}
            )


def _typed(message: Json) -> Any:
    return wire.jsonrpc_message_adapter.validate_python({"jsonrpc": "2.0", **message})


def _meta(params: Json) -> Json:
    return meta if isinstance(meta := params.get("_meta"), dict) else {}


def _is_modern(params: Json) -> bool:
    return wire.PROTOCOL_VERSION_META_KEY in _meta(params)


def _usable(listed: list[Json]) -> dict[str, Json]:
    """One tool's bad schema must not take the others down with it."""
    tools = {}
    for each in listed:
        tool = described(each["name"], each.get("description"), each.get("inputSchema") or {})
        try:
            parse_tools([tool])
            tools[each["name"]] = tool
        except PolicyError as error:
            log.error("Calls of %s are refused: %s", each["name"], error)
    return tools


def _question(ticket: Ticket) -> Json:
    text = f"Approve {ticket.action.tool} with {json.dumps(ticket.action.args)}?\n{ticket.question}"
    # A field, because some hosts accept an empty form without showing it.
    fields = {"approve": {"type": "boolean", "title": "Approve this call"}}
    schema = {"type": "object", "properties": fields, "required": ["approve"]}
    return {
        "method": "elicitation/create",
        "params": {"mode": "form", "message": text, "requestedSchema": schema},
    }


def _is_yes(answer: Any) -> bool:
    content = answer.get("content") if isinstance(answer, dict) and answer.get("action") == "accept" else None
    return isinstance(content, dict) and content.get("approve") is True


def _refusal(ticket: Ticket, params: Json) -> Json:
    result = {"content": [{"type": "text", "text": ticket.feedback}], "isError": True}
    return {"result": result | {"resultType": "complete"} if _is_modern(params) else result}


def _outcome(reply: Json) -> tuple[Any, bool | None]:
    if "error" in reply:
        # Only these say that the server never started on the call.
        refused = reply["error"]["code"] in (wire.INVALID_PARAMS, wire.METHOD_NOT_FOUND)
        return f"Error: {reply['error']['message']}", False if refused else None
    result = reply["result"]
    if "task" in result or result.get("resultType", "complete") != "complete":
        return None, None
    data = result.get("structuredContent")
    # Servers wrap a value that is no object in {"result": ...}.
    data = data["result"] if isinstance(data, dict) and data.keys() == {"result"} else data
    return _text(result.get("content")) if data is None else data, not result.get("isError")
