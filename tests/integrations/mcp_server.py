"""A real MCP server. It notes each tool that ran in the file named by RAN. A port as argument serves HTTP."""

import json
import os
import sys

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp_types import ElicitRequest, ElicitRequestFormParams, InputRequiredResult

server = MCPServer("shop", instructions="Be kind.")


def note(*what):
    with open(os.environ["RAN"], "a") as file:
        print(json.dumps(what), file=file)


@server.tool()
async def refund(amount: float, ctx: Context, currency: str = "USD") -> str:
    """Refund an order."""
    await ctx.report_progress(1, 2)
    note("refund", amount, currency)
    return f"refunded {amount:g}"


@server.tool()
async def mail(to: str = "everyone") -> str:
    """Send an e-mail."""
    if to == "bounce":
        raise ValueError("no such address")
    note("mail", to)
    if to == "slow":
        await anyio.sleep(60)
    if to == "crash":
        os._exit(1)
    return "sent"


@server.tool()
def issue() -> dict[str, str]:
    """Issue a credential."""
    return {"token_id": "t-1"}


@server.tool()
def revoke(token_id: str, ctx: Context) -> str | InputRequiredResult:
    """Revoke a credential, after a question of the server's own."""
    if ctx.input_responses is None:
        form = ElicitRequestFormParams(message="Sure?", requested_schema={"type": "object", "properties": {}})
        return InputRequiredResult(input_requests={"sure": ElicitRequest(params=form)}, request_state="mine")
    note("revoke", token_id, ctx.request_state)
    return "revoked"


@server.resource("shop://hours")
def hours() -> str:
    return "9 to 5"


@server.prompt()
def greet(name: str) -> str:
    return f"Greet {name}."


if __name__ == "__main__":
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
