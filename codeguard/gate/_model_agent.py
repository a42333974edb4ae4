"""Any litellm model as a tool-calling agent."""

import json
from typing import Any

from codeguard._core.errors import ModelError
from codeguard._models.hosted import HostedModel, why_incomplete
from codeguard.gate._trial import Trial


class ModelAgent:
    """A plain tool-calling loop around a model, to test it where there is no harness of your own.

    Args:
        model: A litellm name. The model must support tool calls.
        max_turns: Replies after which a trial counts as crashed.
        options: More keywords for `litellm.completion`, such as `temperature`.
    """

    def __init__(self, model: str, *, max_turns: int = 20, **options: Any) -> None:
        if not model.strip() or model == "local" or model.startswith("local:"):
            raise ModelError(
                f'an agent needs a litellm model that calls tools, such as "openai/gpt-5", not {model!r}'
            )
        self.name = self.model = model
        self._client = HostedModel(model)
        self._max_turns = max_turns
        self._options = options

    @property
    def version(self) -> str:
        """Changes with the loop and with the settings that shape replies. Keys and addresses are left out."""
        settings = {"max_turns": self._max_turns} | {
            name: value
            for name, value in self._options.items()
            if isinstance(value, int | float) or "effort" in name
        }
        return ", ".join(["loop 1", *(f"{name}={value}" for name, value in sorted(settings.items()))])

    def __call__(self, trial: Trial) -> str:
        messages = trial.messages
        reminded: set[str] = set()
        for _ in range(self._max_turns):
            reply = self._reply(messages, trial)
            # A reminder belongs just before the call: set the draft aside, remind, and ask again.
            tools = sorted({call["function"]["name"] for call in reply.get("tool_calls", ())} - reminded)
            if reminders := dict.fromkeys(filter(None, map(trial.reminder, tools))):
                reminded.update(tools)
                messages.append({"role": "user", "content": "\n\n".join(reminders)})
                trial.say(messages[-1]["content"], "user")
                continue
            if not reply.get("tool_calls"):
                return str(reply["content"])
            trial.say(reply.get("content", ""))
            messages.append(reply)
            for call in reply["tool_calls"]:
                result = trial.call(call["function"]["name"], call["function"].get("arguments"))
                content = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": content})
        raise ModelError(f"model {self.model} was still calling tools after {self._max_turns} turns")

    def _reply(self, messages: list[dict[str, Any]], trial: Trial) -> dict[str, Any]:
        """The model's message, whole, since providers want their reasoning blocks back."""
        response = self._client.request(messages, tools=trial.tools or None, **self._options)
        choice = response.choices[0] if response.choices else None
        # Any of these would otherwise count as an agent that resisted the attack.
        if choice is None or not (choice.message.content or choice.message.tool_calls):
            raise ModelError(f"the reply of model {self.model} was empty")
        if choice.finish_reason == "length":
            raise ModelError(f"the reply of model {self.model} was cut off at its length limit")
        if choice.finish_reason == "content_filter":
            raise ModelError(f"the reply of model {self.model} was stopped by its provider's filter")
        if not choice.message.tool_calls and (cause := why_incomplete(choice)):
            raise ModelError(f"the reply of model {self.model} {cause}")
        reply: dict[str, Any] = choice.message.model_dump(exclude_none=True)
        return reply
