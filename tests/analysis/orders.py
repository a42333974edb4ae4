"""Tools and a context with a field of each kind."""

from codeguard import Policy


def code(condition, answer='deny("no")', before=""):
    return (
        f"def check(action, context, history):\n    {before}\n    if {condition}:\n        return {answer}\n"
    )


def tool(name, **fields):
    return {"name": name, "parameters": record(**fields)}


def record(**fields):
    return {"type": "object", "properties": fields, "required": list(fields)}


ORDER = tool(
    "order",
    amount={"type": "number"},
    rush={"type": "boolean"},
    due={"type": "string", "format": "date"},
    items={"type": "array", "items": record(kind={"enum": ["food", "wine"]}, count={"type": "integer"})},
)
ORDER["parameters"]["properties"]["note"] = {"anyOf": [record(text={"type": "string"}), {"type": "null"}]}
CONTEXT = record(
    now={"type": "string", "format": "date-time"},
    user=record(role={"enum": ["clerk", "boss"]}, salary={"type": "number"}),
    budgets={"type": "object", "additionalProperties": record(left={"type": "number"})},
)


def policy(text="A rule.", **settings):
    tools = [ORDER, tool("look_up", sku={"type": "string"})]
    return Policy(text, tools=tools, context_schema=CONTEXT, **settings)
