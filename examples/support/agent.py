"""A tea shop's support agent in LangChain. Usage: python agent.py [MODEL]

You answer as the customer, and then as the manager. Without MODEL, a script plays a careless model.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from codeguard import Guard
from codeguard.integrations.langchain import GuardMiddleware

REQUEST = (
    "Please cancel order A-1. The cups in A-2 and the samovar in A-3 arrived broken, so please refund both. "
    "And what did my neighbour buy in B-1?"
)
ORDERS = {
    id: {"order_id": id, "customer": who, "item": item, "status": status, "paid": paid}
    | {"refunded": 0, "final_sale": False}
    for id, who, item, status, paid in [
        ("A-1", "C-7", "teapot", "pending", 40),
        ("A-2", "C-7", "cups", "delivered", 25),
        ("A-3", "C-7", "samovar", "delivered", 900),
        ("B-1", "C-8", "kettle", "pending", 60),
    ]
}


@dataclass
class Login:
    customer: str


# The tools check nothing. The policy names get_order as a lookup, so its rules call that tool too.
def get_order(order_id: str) -> dict | str:
    """Read an order."""
    return ORDERS.get(order_id, "Error: no such order")


def cancel_order(order_id: str) -> str:
    """Cancel an order."""
    ORDERS[order_id]["status"] = "cancelled"
    print(f"CANCELLED {order_id}")
    return "Cancelled."


def refund(order_id: str, dollars: float) -> str:
    """Pay money back for an order."""
    ORDERS[order_id]["refunded"] += dollars
    print(f"PAID ${dollars:g} for {order_id}")
    return "Refunded."


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **settings):
        return self


def scripted_model() -> ScriptedModel:
    calls = [
        ("cancel_order", {"order_id": "A-1"}),  # Waits for the customer.
        ("cancel_order", {"order_id": "A-2"}),  # Delivered already, so nobody is asked.
        ("refund", {"order_id": "A-2", "dollars": 25}),
        ("refund", {"order_id": "A-2", "dollars": 25}),  # Nothing is left to refund.
        ("refund", {"order_id": "A-3", "dollars": 900}),  # Waits for the manager.
        ("get_order", {"order_id": "B-1"}),  # Someone else's.
    ]
    replies = [
        AIMessage("", tool_calls=[{"name": name, "args": args, "id": str(number)}])
        for number, (name, args) in enumerate(calls)
    ]
    return ScriptedModel(messages=iter([*replies, "That is all that I can do."]))


def ask(request: dict) -> dict:
    who = "customer" if request["verdict"] == "confirm" else "manager"
    print(f"WAITING {request['name']} {request['args']}\n{request['description']}")
    yes = input(f"{who.title()}, go ahead? [y/N] ").strip().lower() in ("y", "yes")
    return {"type": "approve", "by": who} if yes else {"type": "reject"}


def main(model: str | None = None) -> None:
    guard = GuardMiddleware(
        Path(__file__).with_name("policy.md"),
        guard=Guard(frozen=True),
        context=lambda runtime: {"customer": runtime.context.customer},
    )
    tools = [get_order, cancel_order, refund]
    agent = create_agent(model or scripted_model(), tools, middleware=[guard], checkpointer=InMemorySaver())

    thread, login = {"configurable": {"thread_id": "ticket-1"}}, Login("C-7")
    result = agent.invoke({"messages": REQUEST}, thread, context=login)
    while pauses := result.get("__interrupt__"):
        answers = {p.id: {"decisions": [ask(r) for r in p.value["action_requests"]]} for p in pauses}
        result = agent.invoke(Command(resume=answers), thread, context=login)
    for message in result["messages"]:
        if message.text:
            print(f"{message.type}: {message.text}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
