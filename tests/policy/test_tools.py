from typing import Literal

import pydantic
import pytest

from codeguard import Policy, PolicyError

SCHEMA = {"type": "object", "properties": {"amount": {"type": "number"}}, "required": ["amount"]}


def declared(tools):
    return Policy("No cash.", tools=tools).tools


@pytest.mark.parametrize(
    "tools",
    [
        [{"type": "function", "function": {"name": "pay", "description": "Pay.", "parameters": SCHEMA}}],
        [{"type": "function", "name": "pay", "description": "Pay.", "parameters": SCHEMA, "strict": True}],
        [{"name": "pay", "description": "Pay.", "input_schema": SCHEMA}],
        [{"name": "pay", "description": "Pay.", "inputSchema": SCHEMA, "outputSchema": {}}],
        [{"title": "pay", "description": "Pay.", **SCHEMA}],
        {"name": "pay", "description": "Pay.", "parameters": SCHEMA},
        {"pay": {"description": "Pay.", "parameters": SCHEMA}},
        {"pay": {"description": "Pay.", **SCHEMA}},
    ],
)
def test_every_form_of_schema_gives_the_same_tool(tools):
    (tool,) = declared(tools)
    assert (tool.name, tool.description) == ("pay", "Pay.")
    assert {key: tool.parameters[key] for key in SCHEMA} == SCHEMA


class Line(pydantic.BaseModel):
    price: float
    parts: list["Line"] = []


class Order(pydantic.BaseModel):
    """Place an order."""

    lines: list[Line]


def test_references_are_inlined_and_recursion_is_cut_off():
    (tool,) = declared([Order])
    line = tool.parameters["properties"]["lines"]["items"]
    assert (tool.name, tool.description) == ("Order", "Place an order.")
    assert line["properties"]["price"]["type"] == "number"
    assert line["properties"]["parts"]["items"] == {"type": "object", "additionalProperties": True}
    assert Policy("No cash.", context_schema=Order).context_schema == tool.parameters


def test_a_typed_function_is_a_tool():
    async def pay(amount: float, json: Literal["a", "b"] = "a", *, order: Order | None = None):
        """Pay a bill.

        Args:
            amount: In US
                dollars.
        """

    (tool,) = declared([pay])
    fields = tool.parameters["properties"]
    assert (tool.name, tool.description, tool.parameters["required"]) == ("pay", "Pay a bill.", ["amount"])
    assert fields["amount"]["description"] == "In US dollars."
    assert (fields["json"]["enum"], fields["json"]["default"]) == (["a", "b"], "a")
    assert "lines" in fields["order"]["anyOf"][0]["properties"]


def test_an_mcp_tool_object_is_a_tool():
    types = pytest.importorskip("mcp.types")
    assert declared([types.Tool(name="pay", input_schema=SCHEMA)])[0].parameters == SCHEMA


DOUBLING = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(25)} | {"d25": {}}


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"$ref": "other.json"}, "points outside"),
        ({"$ref": "#/$defs/gone"}, "points to nothing"),
        ({"$ref": "#/$defs/d0", "$defs": DOUBLING}, "Simplify it"),
        ({"type": "string"}, "must describe an object"),
        ({"properties": {"amount": "number"}}, "is not a schema"),
    ],
)
def test_an_unusable_schema_is_refused(parameters, message):
    with pytest.raises(PolicyError, match=message):
        declared([{"name": "pay", "parameters": parameters}])


def test_older_and_extended_schemas_are_accepted():
    fields = {"a": {"required": True, "note": "x", "id": "a"}, "b": {"required": False, "x-unit": "kg"}}
    assert declared([{"name": "pay", "properties": fields}])[0].parameters["required"] == ["a"]


def test_two_different_tools_cannot_share_a_name():
    with pytest.raises(PolicyError, match="two different tools"):
        declared([{"name": "pay"}, {"name": "pay", "parameters": SCHEMA}])
