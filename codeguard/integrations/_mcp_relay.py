"""Relays JSON-RPC messages between an MCP client and a server, and lets the proxy make requests of both."""

import json
import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from decimal import Decimal
from typing import Any

import anyio
import httpx2
import mcp_types as wire
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared import inbound
from mcp.shared.exceptions import SessionNotFoundError
from mcp.shared.message import ClientMessageMetadata, SessionMessage

from codeguard._core.errors import MalformedError
from codeguard._core.values import no_constant, unique_keys
from codeguard._loading.cache import log
from codeguard.integrations._mcp_tools import Json, ServerTools

# How long the server may take over a handshake, or to list its tools.
SETUP_SECONDS = 60
_OWN = "codeguard-"
_HUNG_UP = "The MCP server has closed the connection."


@asynccontextmanager
async def connect(server: Sequence[str], headers: Mapping[str, str]) -> AsyncIterator[Any]:
    """The streams to a command or a URL."""
    if server[0].startswith(("http://", "https://")):
        timeout, hooks = httpx2.Timeout(30, read=None), {"request": [_start_afresh]}
        async with (
            httpx2.AsyncClient(headers=dict(headers), timeout=timeout, event_hooks=hooks) as client,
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


async def _start_afresh(request: Any) -> None:
    """The transport would send an expired session's id with the handshake that replaces it."""
    if b'"initialize"' in request.content and json.loads(request.content).get("method") == "initialize":
        request.headers.pop("mcp-session-id", None)


class Relay:
    """The streams to write to each side, and the requests that are under way between them."""

    def __init__(self, client: Any, server: Any, tasks: Any, tools: ServerTools) -> None:
        self.client, self.server, self.tasks, self.tools = client, server, tasks, tools
        self.server_gone = False
        # From the handshake, in the protocol versions that have one.
        self.handshake: Json = {}
        self.version: str | None = None
        # By id: requests that the server has yet to answer, with the number of the session they were sent in.
        self.sent: dict[Any, tuple[Json, int | None]] = {}
        self.session = 0
        self.renewing = anyio.Lock()
        # By side and id: where the answers to the proxy's own requests go.
        self.waiting: dict[tuple[str, Any], tuple[Json, anyio.Event]] = {}

    async def from_client(self, message: Json) -> None:
        method = message.get("method")
        if method == "initialize":
            self.handshake = message.get("params") or {}
        elif method == "tools/list":
            self.tools.are_current = False
        if method is not None or not self.delivered("client", message):
            await self.to_server(message)

    async def from_server(self, stream: Any) -> None:
        async for message, metadata in messages(stream):
            if "method" in message or message["id"] is None:
                self.tools.are_current &= message.get("method") != "notifications/tools/list_changed"
                await self.to_client(message)
            elif message["id"] in self.sent:
                request, session = self.sent[message["id"]]
                if getattr(metadata, "error_type", None) is SessionNotFoundError and session is not None:
                    self.tasks.start_soon(self.renew, request, session)
                    continue
                if request["method"] in ("initialize", "server/discover") and "result" in message:
                    self.version = message["result"].get("protocolVersion")
                    offered = (message["result"].get("capabilities") or {}).get("tools") or {}
                    self.tools.are_fixed = offered.get("listChanged") is False
                await self.answered(message)
        log.error(_HUNG_UP)
        self.server_gone = True
        for id in list(self.sent):
            await self.hung_up(id)

    async def renew(self, request: Json, expired: int) -> None:
        """Start a session in place of one that the server has forgotten, and send a request once more."""
        async with self.renewing:
            if self.session == expired:
                with suppress(TimeoutError):
                    handshake = {"method": "initialize", "params": self.handshake}
                    await self.ask("server", handshake, SETUP_SECONDS)
                    await self.to_server({"method": "notifications/initialized"})
                self.session, self.tools.are_current = expired + 1, False
        if request["id"] in self.sent:
            await self.to_server(request, last_try=True)

    async def answered(self, message: Json) -> None:
        self.sent.pop(message["id"], None)
        if not self.delivered("server", message):
            await self.to_client(message)

    def delivered(self, side: str, message: Json) -> bool:
        """Whether this answers the proxy. One that comes too late is dropped."""
        if waiter := self.waiting.get((side, message["id"])):
            waiter[0].update(message)
            waiter[1].set()
        return waiter is not None or str(message["id"]).startswith(_OWN)

    async def hung_up(self, id: Any) -> None:
        await self.answered({"id": id, **failure(wire.CONNECTION_CLOSED, _HUNG_UP)})

    async def to_client(self, message: Json) -> None:
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            await self.client.send(SessionMessage(_typed(message)))

    async def to_server(self, message: Json, last_try: bool = False) -> None:
        if is_request := "method" in message and "id" in message:
            self.sent[message["id"]] = message, None if last_try else self.session
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            if not self.server_gone:
                headers = ClientMessageMetadata(headers=self.headers(message))
                await self.server.send(SessionMessage(_typed(message), headers))
                return
        if is_request:
            await self.hung_up(message["id"])

    def headers(self, message: Json) -> dict[str, str]:
        """What HTTP repeats of a message, which a client on stdio has not sent."""
        method, params = message.get("method", ""), message.get("params") or {}
        version = meta_of(params).get(wire.PROTOCOL_VERSION_META_KEY)
        if version is None:
            return {inbound.MCP_PROTOCOL_VERSION_HEADER: self.version} if self.version else {}
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: str(version), inbound.MCP_METHOD_HEADER: method}
        if isinstance(name := params.get(inbound.NAME_BEARING_METHODS.get(method, "")), str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
            if method == "tools/call" and (tool := self.tools.usable.get(name)):
                repeated = inbound.x_mcp_header_map(tool["parameters"])
                headers |= inbound.mcp_param_headers(repeated, params.get("arguments") or {})
        return headers

    async def ask(self, side: str, message: Json, seconds: float) -> Json:
        """A request's answer. If the wait is cancelled or runs out, the request is withdrawn."""
        message = {"id": f"{_OWN}{os.urandom(8).hex()}", **message}
        send = self.to_server if side == "server" else self.to_client
        reply, arrived = self.waiting[side, message["id"]] = Json(), anyio.Event()
        try:
            with anyio.move_on_after(seconds):
                await send(message)
                await arrived.wait()
                return reply
            raise TimeoutError(f"the {side} did not answer {message['method']} within {seconds:g} s")
        finally:
            del self.waiting[side, message["id"]]
            if not reply:
                self.sent.pop(message["id"], None)
                with anyio.move_on_after(1, shield=True):
                    await send({"method": "notifications/cancelled", "params": {"requestId": message["id"]}})


async def exact_lines(to_client: Callable[[Json], Awaitable[None]]) -> AsyncIterator[str]:
    """Standard input. A message that would not be passed on as it was written becomes an error."""
    async for line in anyio.wrap_file(sys.stdin.buffer):
        try:
            exact = {"object_pairs_hook": unique_keys, "parse_constant": no_constant, "parse_float": _exact}
            json.loads(text := line.decode(), **exact)  # type: ignore[arg-type]
        except (json.JSONDecodeError, RecursionError):
            pass  # The transport answers these.
        except (MalformedError, ValueError, ArithmeticError) as fault:
            log.error("%s", why := f"The message was not passed on: {fault}.")
            reply: Json = {"jsonrpc": "2.0", "id": None, **failure(wire.INVALID_REQUEST, why)}
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                message = json.loads(line.decode(errors="replace"))
                reply["id"] = _typed(reply | {"id": message["id"]}).id
                if "method" not in message:  # It is an answer, and whoever asked is waiting.
                    yield json.dumps(reply)
                    continue
            await to_client(reply)
            continue
        yield text


def _exact(text: str) -> float:
    """Some programs write a float with all of its 17 digits."""
    number = float(text)
    if Decimal(text) not in (Decimal(repr(number)), Decimal(f"{number:.17g}")):
        raise MalformedError(f"the number {text:.40} would be rounded")
    return number


async def messages(stream: Any) -> AsyncIterator[tuple[Json, Any]]:
    """What cannot be parsed is never relayed. The transport has answered or logged it."""
    async for item in stream:
        if not isinstance(item, Exception):
            message = {name: getattr(item.message, name) for name in item.message.model_fields_set}
            if "error" in message:
                message["error"] = message["error"].model_dump(exclude_unset=True)
            yield message, item.metadata


def _typed(message: Json) -> Any:
    return wire.jsonrpc_message_adapter.validate_python({"jsonrpc": "2.0", **message})


def failure(code: int, message: str) -> Json:
    return {"error": {"code": code, "message": message}}


def meta_of(params: Json) -> Json:
    return meta if isinstance(meta := params.get("_meta"), dict) else {}
