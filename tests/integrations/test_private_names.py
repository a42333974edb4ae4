"""The frameworks' private names that the adapters use. A rename of some would raise nothing."""

import inspect
import re
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]


def test_every_frameworks_extra_has_an_upper_bound():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    for extra in ("langchain", "openai-agents", "pydantic-ai", "mcp"):
        for requirement in map(Requirement, extras[extra]):
            assert "<" in {each.operator for each in requirement.specifier}, requirement


def test_langgraph_still_has_them(shop):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.config import get_config
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode

    for name, parameters in {
        "_func": "input config runtime",
        "_afunc": "input config runtime",
        "_parse_input": "input",
        "_extract_state": "input config",
        "_inject_tool_args": "tool_call tool_runtime tool",
    }.items():
        assert list(inspect.signature(getattr(ToolNode, name)).parameters)[1:] == parameters.split()
    assert ToolNode([shop.refund], messages_key="said")._messages_key == "said"

    saver, seen = InMemorySaver(), {}
    graph = StateGraph(MessagesState).add_node(
        "look", lambda state: seen.update(get_config()["configurable"])
    )
    graph.add_edge(START, "look").compile(saver).invoke(
        {"messages": []}, {"configurable": {"thread_id": "t"}}
    )
    assert seen["__pregel_checkpointer"] is saver and re.fullmatch("look:.+", seen["checkpoint_ns"])


def test_openai_agents_still_has_them(shop):
    from agents import Agent, function_tool, handoff

    agent, tool = Agent("back"), function_tool(shop.refund)
    assert handoff(agent)._agent_ref() is agent
    delegate = agent.as_tool("delegate", "Delegate.")
    assert delegate._agent_instance is agent and delegate._is_agent_tool
    assert tool.__wrapped__ is shop.refund and callable(tool.on_invoke_tool._on_handled_error)


def test_pydantic_ai_still_has_them():
    from integrations.shop import Parcel
    from pydantic_ai import Agent
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.models.test import TestModel

    from codeguard.integrations.pydantic_ai import _single_argument

    seen = {}

    class Look(AbstractCapability):
        async def after_node_run(self, ctx, *, node, result):
            seen[type(node).__name__] = ctx.root_capability._handles_deferred_tool_calls(ctx)
            seen["single"] = (
                _single_argument(ctx.tool_manager.tools["ship"]) if ctx.tool_manager.tools else None
            )
            return result

    def ship(parcel: Parcel):
        pass

    agent = Agent(TestModel(call_tools=[]), tools=[ship], capabilities=[Look()])
    assert agent.run_stream_sync("Go.").get_output()
    assert (seen["SetFinalResult"], seen["single"]) == (False, "parcel")
