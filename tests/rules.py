"""Builds engines and policies from snippets of rule code."""

import textwrap

from codeguard._core.rules import Rule, Shape, Tool
from codeguard._runtime import Engine
from codeguard._runtime.toolboxes import load_toolboxes


def check_code(body):
    return "def check(action, context, history):\n" + textwrap.indent(textwrap.dedent(body).strip(), "    ")


def engine(*bodies, parameters=None, context=None, toolboxes=(), isolation="none"):
    """An engine with one rule for each body, and a tool `t` if it has `parameters`."""
    rules = [Rule(f"r{n}", f"Rule {n}.", check_code(body)) for n, body in enumerate(bodies, 1)]
    tools = () if parameters is None else (Tool("t", "", parameters),)
    return Engine(rules, Shape(tools, context), load_toolboxes(toolboxes), isolation=isolation)


def call(**args):
    return {"tool": "t", "args": args}


def fields(*required, **properties):
    """An object schema. A property given as a string is just its type."""
    schemas = {name: {"type": s} if isinstance(s, str) else s for name, s in properties.items()}
    return {"type": "object", "properties": schemas, "required": list(required)}


def pinned(sentence, body, tools=""):
    return f"{sentence}\n\n```python check {tools}\n{check_code(body)}\n```\n"
