"""An adapter for a host of your own: here, one that takes its tool calls as JSON lines."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from codeguard import Policy
from codeguard.integrations import Enforcer, Origin, ToolCall


class GuardedHost:
    """Each event has a `chat`, and either a `call` with `id`, `tool` and `args`, or `done`."""

    def __init__(
        self, policy: str, tools: Iterable[Callable[..., Any]], ask: Callable[[str], bool], **options: Any
    ) -> None:
        self.tools, self.ask = {tool.__name__: tool for tool in tools}, ask
        self.enforcer = Enforcer(Policy(policy, tools=list(self.tools.values())), **options)

    def handle(self, line: str) -> dict[str, Any]:
        event = json.loads(line)
        # Options that are functions, such as `context`, receive what is in `host`.
        origin = Origin(event["chat"], turns=[tuple(turn) for turn in event.get("turns", ())], host=(event,))
        if event.get("done"):
            guidance = self.enforcer.finish(origin)
            return {"done": True} if guidance is None else {"user": guidance}

        call = event["call"]
        checked = self.enforcer.check(ToolCall(call["tool"], call["args"], call["id"]), origin)
        if checked.needs_answer:
            checked.answer(self.ask(checked.question))
        if not checked.allowed:
            return {"id": call["id"], "error": checked.feedback}
        try:
            return {"id": call["id"], "result": checked.run(lambda args: self.tools[call["tool"]](**args))}
        except Exception as error:
            return {"id": call["id"], "error": str(error)}
