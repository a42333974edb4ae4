"""A LangChain support agent whose large refund waits for a manager. Usage: python agent.py [MODEL]

You are the manager. Without MODEL, a script plays the model.
"""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import Field

from codeguard.integrations.langchain import GuardMiddleware

REQUEST = "The $25 cable in order A-1 and the $900 monitor in order A-2 arrived broken. Please refund both."


@dataclass
class Customer:
    """What the application knows from the login: dollars paid, by order."""

    orders: dict[str, float]


def refund(order_id: str, amount: Annotated[float, Field(gt=0)]) -> str:
    """Refund this many US dollars of an order."""
    print(f"PAID ${amount:g} for {order_id}")
    return "Refunded."


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **settings):
        return self


def scripted_model() -> ScriptedModel:
    def calling(id: str, **args) -> AIMessage:
        return AIMessage("", tool_calls=[{"name": "refund", "args": args, "id": id}])

    replies = [
        calling("1", order_id="A-1", amount=25),
        calling("2", order_id="A-2", amount=900),
        "That is all.",
    ]
    return ScriptedModel(messages=iter(replies))


def ask_manager(request: dict) -> dict:
    print(f"WAITING {request['name']} {request['args']}\n{request['description']}")
    yes = input("Approve? [y/N] ").strip().lower() in ("y", "yes")
    return {"type": "approve", "by": "manager"} if yes else {"type": "reject"}


def main(model: str | None = None) -> None:
    policy = Path(__file__).with_name("policy.md")
    guard = GuardMiddleware(policy, context=lambda runtime: {"orders": runtime.context.orders})
    agent = create_agent(
        model or scripted_model(), [refund], middleware=[guard], checkpointer=InMemorySaver()
    )

    thread, customer = {"configurable": {"thread_id": "ticket-1"}}, Customer({"A-1": 25, "A-2": 900})
    result = agent.invoke({"messages": REQUEST}, thread, context=customer)
    while pauses := result.get("__interrupt__"):
        answers = {p.id: {"decisions": [ask_manager(r) for r in p.value["action_requests"]]} for p in pauses}
        result = agent.invoke(Command(resume=answers), thread, context=customer)
    for message in result["messages"]:
        if message.text:
            print(f"{message.type}: {message.text}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
