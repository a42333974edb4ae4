"""Builds guards and policies from snippets of rule code."""

import textwrap

from codeguard import Guard, Policy


def check_code(body):
    return "def check(action, context, history):\n" + textwrap.indent(textwrap.dedent(body).strip(), "    ")


def cap(limit):
    return check_code(f"if action.args['amount'] > {limit}:\n    return deny('over {limit}')")


class Guarded:
    """A guard whose policy pins one rule for each body, and declares a tool `t` if it has `parameters`."""

    def __init__(self, *bodies, parameters=None, context=None, toolboxes=(), isolation="none"):
        # A policy accepts code that never objects only under a sentence that says so.
        rules = [
            pinned((f"Rule {n}." if "deny(" in body else "Anything goes.") + f" {{#r{n}}}", body)
            for n, body in enumerate(bodies, 1)
        ]
        tools = () if parameters is None else [{"name": "t", "parameters": parameters}]
        self.policy = Policy("\n".join(rules), tools=tools, context_schema=context)
        self.guard = Guard(toolboxes=toolboxes, isolation=isolation)
        self.guard.compile(self.policy)  # Code that is refused must not pass for a rule that denies.

    def check(self, action, context=None, history=None):
        return self.guard.check(self.policy, action, context=context, history=history)

    def approved(self, action, by, context=None):
        """The verdict once these people have approved the action."""
        return self.guard.run(self.policy, context=context).preview(action, by)


def call(**args):
    return {"tool": "t", "args": args}


def fields(*required, **properties):
    """An object schema. A property given as a string is just its type."""
    schemas = {name: {"type": s} if isinstance(s, str) else s for name, s in properties.items()}
    return {"type": "object", "properties": schemas, "required": list(required)}


def pinned(sentence, body, tools=""):
    return f"{sentence}\n\n```python check {tools}\n{check_code(body)}\n```\n"
