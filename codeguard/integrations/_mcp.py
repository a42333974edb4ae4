"""A proxy in front of an MCP server. It checks `tools/call`, and relays everything else."""

import json
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from codeguard._core.errors import CodeguardError, PolicyError
from codeguard._core.results import text_of
from codeguard._core.waiting import off_loop
from codeguard._loading.cache import log
from codeguard.integrations import CheckedCall, Enforcer, Origin, ToolCall
from codeguard.integrations._enforcer import own_tool
from codeguard.integrations._mcp_tools import Json, ServerTools, all_pages
from codeguard.integrations._tools import needs_extra

with needs_extra("mcp"):
    import anyio
    import mcp
    import mcp_types as wire
    from mcp.server.stdio import stdio_server

    from codeguard.integrations import _mcp_relay as transport
    from codeguard.integrations._mcp_relay import SETUP_SECONDS, Relay, connect, failure, meta_of

_PAUSED_CALLS_KEPT = 1000
_QUESTION = "codeguard-approval"


async def list_tools(server: Sequence[str], headers: Mapping[str, str]) -> list[Json]:
    async def page(cursor: str | None) -> Json:
        return (await client.list_tools(cursor=cursor)).model_dump(by_alias=True, exclude_none=True)

    with anyio.fail_after(SETUP_SECONDS):
        async with mcp.Client(connect(server, headers)) as client:
            return await all_pages(page)


class Proxy:
    """One connection. `timeout` is for the server's result, and for a person's answer."""

    relay: Relay

    def __init__(self, enforcer: Enforcer, origin: Origin, tools: ServerTools, timeout: float) -> None:
        self.enforcer, self.origin, self.tools, self.timeout = enforcer, origin, tools, timeout
        enforcer.look_up, enforcer.hears_chat = self.look_up, False
        self.listing = anyio.Lock()
        # What the protocol wants in each request's `_meta`, as the client last sent it.
        self.envelope: Json = {}
        self.running: dict[Any, anyio.CancelScope] = {}
        # Calls that the client will send again with input, by the random state that it must echo.
        # Each has the state that the server expects back.
        self.paused: dict[str, tuple[CheckedCall, Any]] = {}

    async def serve(
        self, server: Sequence[str], headers: Mapping[str, str], at_end: Callable[[], object]
    ) -> bool:
        """Relay between standard input and the server. False if the server went away first, or is unfit."""
        lines: Any = transport.exact_lines(lambda reply: self.relay.to_client(reply))
        async with connect(server, headers) as upstream, stdio_server(lines) as client:
            await self.between(client, upstream, at_end)
            client[1].close()  # Or the transport waits for more to write.
        return not (self.relay.server_gone or self.tools.unfit)

    async def between(self, client: Any, server: Any, at_end: Callable[[], object]) -> None:
        """Each side is a stream to read and one to write. `at_end` runs while lookups can still be made."""
        async with anyio.create_task_group() as tasks:
            self.relay = Relay(client[1], server[1], tasks, self.tools)
            tasks.start_soon(self.relay.from_server, server[0])
            async for message, _ in transport.messages(client[0]):
                await self.from_client(message)
            if self.enforcer.lookups:
                await off_loop(at_end)
            tasks.cancel_scope.cancel()

    async def from_client(self, message: Json) -> None:
        method, id, params = message.get("method"), message.get("id"), message.get("params") or {}
        if method is not None and (id in self.running or id in self.relay.sent):
            # Its answer could be taken for the result of the call that has this id.
            error = failure(wire.INVALID_REQUEST, "A request with this id is still running.")
            await self.relay.to_client({"id": id, **error})
        elif method == "tools/call":
            if id is not None:  # As a notification it could be neither refused nor recorded.
                self.answer_soon(id, lambda: self.call(id, params))
        elif method == "notifications/cancelled" and params.get("requestId") in list(self.running):
            self.running[params["requestId"]].cancel()
        elif method == "tools/list" and id is not None and not self.tools.usable:
            self.answer_soon(id, lambda: self.first_listing(message))
        else:
            await self.relay.from_client(message)

    def answer_soon(self, id: Any, work: Callable[[], Awaitable[Json | None]]) -> None:
        """Do the work in a task that the client can cancel, and send the client any reply that it gives."""

        async def answer() -> None:
            reply = None
            with self.running[id]:
                reply = await work()
            del self.running[id]
            if reply is not None:
                await self.relay.to_client({**reply, "id": id})

        self.running[id] = anyio.CancelScope()
        self.relay.tasks.start_soon(answer)

    async def first_listing(self, message: Json) -> Json | None:
        """A host lists the tools when it starts, and shows its user an error in their place."""
        try:
            await self.learn_tools(message.get("params") or {})
        except PolicyError as unfit:
            log.error("%s", unfit)
            return failure(wire.INTERNAL_ERROR, f"codeguard: {unfit}")
        except Exception:  # The client's own request meets the same fault.
            pass
        await self.relay.from_client(message)
        return None

    async def learn_tools(self, params: Json) -> None:
        """List the tools by the proxy's own request: the client may have them from a cache."""
        tools = self.tools
        self.envelope = {k: v for k, v in meta_of(params).items() if k.startswith("io.modelcontextprotocol/")}

        async def page(cursor: str | None) -> Any:
            asked = {} if cursor is None else {"cursor": cursor}
            reply = await self.ask_server("tools/list", asked, deadline - anyio.current_time())
            if "error" in reply:
                raise CodeguardError(f"the server lists no tools: {reply['error']['message']}")
            return reply["result"]

        async with self.listing:
            if tools.are_current and params.get("name") in tools.usable:
                return
            deadline, tools.usable = anyio.current_time() + SETUP_SECONDS, {}
            for _ in range(5):
                tools.are_current = True  # Unless the server says otherwise meanwhile.
                listed = await all_pages(page)
                if tools.are_current:
                    await off_loop(tools.take, listed)
                if tools.are_current:
                    return
            raise CodeguardError("the server's tools change each time that they are listed")

    async def ask_server(self, method: str, params: Json, seconds: float) -> Json:
        params = params | ({"_meta": self.envelope} if self.envelope else {})
        return await self.relay.ask("server", {"method": method, "params": params}, seconds)

    async def look_up(self, name: str, arguments: Json) -> Any:
        own_tool(self.tools.usable, name)
        reply = await self.ask_server("tools/call", {"name": name, "arguments": arguments}, self.timeout)
        data, ok, error = _outcome(reply)
        if error or not ok:
            raise CodeguardError(str(data or "the server gave no result"))
        return data

    async def call(self, id: Any, params: Json) -> Json:
        try:
            checked, forward = await self.check(params)
            for _ in checked.questions() if self.can_ask(params) else ():
                if _is_modern(params):
                    asked = {_QUESTION: _question(checked)}
                    return self.pause(checked, {"resultType": "input_required", "inputRequests": asked})
                answer = await self.relay.ask("client", _question(checked), self.timeout)
                await off_loop(checked.answer, _is_yes(answer.get("result")))
            return await self.run(checked, id, forward) if checked.allowed else _refusal(checked, params)
        except Exception as error:
            return _refusal(CheckedCall(ToolCall("", {})).refuse(error), params)

    async def check(self, params: Json) -> tuple[CheckedCall, Json]:
        """The check of a new call or of a paused one, and the parameters that the server is to get."""
        name, args = params.get("name", ""), {} if params.get("arguments") is None else params["arguments"]
        await self.learn_tools(params)
        self.tools.require_fit(name, args)
        forward = {key: value for key, value in params.items() if key != "requestState"}
        checked, state = self.paused.pop(str(params.get("requestState")), (None, None))
        if checked is None or _text([checked.call.tool, checked.call.args]) != _text([name, args]):
            # The server gets what was sent, whatever the guard coerces.
            call = ToolCall(name, args, os.urandom(8).hex(), rewrite=lambda _: (args, args))
            checked = await self.enforcer.acheck(call, self.origin)
        elif checked.needs_answer:
            answers = forward.pop("inputResponses", None) or {}
            await off_loop(checked.answer, _is_yes(answers.get(_QUESTION)))
        elif state is not None:
            forward["requestState"] = state
        return checked, forward

    async def run(self, checked: CheckedCall, id: Any, params: Json) -> Json:
        request = {"id": id, "method": "tools/call", "params": params}
        try:
            reply = await self.relay.ask("server", request, self.timeout)
        except BaseException as error:
            with anyio.CancelScope(shield=True):
                await off_loop(checked.record, error)
            if not isinstance(error, TimeoutError):
                raise
            return failure(wire.INTERNAL_ERROR, f"The call may have run, but {error}.")
        if reply.get("result", {}).get("resultType") == "input_required":
            return self.pause(checked, reply["result"])
        with anyio.CancelScope(shield=True), suppress(AttributeError, TypeError):  # A malformed one counts.
            data, ok, failed = _outcome(reply)
            await off_loop(checked.record, data, ok=ok, error=failed)
        return reply

    def pause(self, checked: CheckedCall, result: Json) -> Json:
        state = os.urandom(16).hex()
        self.paused[state] = checked, result.get("requestState")
        if len(self.paused) > _PAUSED_CALLS_KEPT:
            del self.paused[next(iter(self.paused))]
        return {"result": result | {"requestState": state}}

    def can_ask(self, params: Json) -> bool:
        modern = meta_of(params).get(wire.CLIENT_CAPABILITIES_META_KEY)
        offered = modern if _is_modern(params) else self.relay.handshake.get("capabilities")
        modes = (offered or {}).get("elicitation")
        return modes is not None and (not modes or "form" in modes)


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _is_modern(params: Json) -> bool:
    return wire.PROTOCOL_VERSION_META_KEY in meta_of(params)


def _question(checked: CheckedCall) -> Json:
    # A field, because some hosts accept an empty form without showing it.
    fields = {"approve": {"type": "boolean", "title": "Approve this call"}}
    schema = {"type": "object", "properties": fields, "required": ["approve"]}
    form = {"mode": "form", "message": checked.question, "requestedSchema": schema}
    return {"method": "elicitation/create", "params": form}


def _is_yes(answer: Any) -> bool:
    content = answer.get("content") if isinstance(answer, dict) and answer.get("action") == "accept" else None
    return isinstance(content, dict) and content.get("approve") is True


def _refusal(checked: CheckedCall, params: Json) -> Json:
    result = {"content": [{"type": "text", "text": checked.feedback}], "isError": True}
    return {"result": result | {"resultType": "complete"} if _is_modern(params) else result}


def _outcome(reply: Json) -> tuple[Any, bool | None, bool]:
    """A call's result, with the `ok` and the `error` that `record` takes."""
    # No error code says that the tool never ran: some servers answer -32602 for its malformed result.
    if "error" in reply:
        return f"Error: {reply['error']['message']}", True, True
    result = reply["result"]
    if "task" in result or result.get("resultType", "complete") != "complete":
        return None, None, False
    data = result.get("structuredContent")
    # Servers wrap a value that is no object in {"result": ...}.
    data = data["result"] if isinstance(data, dict) and data.keys() == {"result"} else data
    if data is None:
        blocks = [block.get("resource", block) for block in result.get("content") or ()]
        data = text_of([block.get("text", block.get("uri")) for block in blocks])
    return data, True, bool(result.get("isError"))
