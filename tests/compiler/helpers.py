"""A small shop to write policies about, and a model that answers each kind of prompt from a script."""

import json
import re

from codeguard import ModelError, Policy
from codeguard._compiler import compile_policy
from codeguard._core.rules import Shape
from codeguard._loading import compiled_file
from codeguard._models import Model, Reply
from codeguard._runtime.lookups import lookups_toolbox
from codeguard._runtime.toolboxes import load_toolboxes


def tool(name, **fields):
    return {"name": name, "parameters": {"type": "object", "properties": fields, "required": list(fields)}}


REFUND = tool("refund", order_id={"type": "string"}, amount={"type": "number"})
CHARGE = tool("charge", order_id={"type": "string"}, amount={"type": "number"})
TIER = {"type": "object", "properties": {"tier": {"enum": ["basic", "gold"]}}, "required": ["tier"]}
CAP = "Never refund more than $500."
PLAN = "Tools: refund\nPlan: deny above 500."


def code(condition, answer='deny("too much")'):
    return f"def check(action, context, history):\n    if {condition}:\n        return {answer}\n"


def over(limit, operator=">"):
    return code(f'action.args["amount"] {operator} {limit}')


def call(amount, tool="refund"):
    return {"tool": tool, "args": {"order_id": "A", "amount": amount}}


def example(amount, expect, tool="refund"):
    return {"action": call(amount, tool), "expect": expect}


def reader(write=None, before="", cases=None):
    """A second reader. `write` is its code, or a function from a rule's words to that; by default a cap."""

    def section(number, words):
        written = (
            write(words) if callable(write) else write or over(re.search(r"\$(\d+)", f"{words} $500")[1])
        )
        inputs = f"```json\n{json.dumps(cases)}\n```" if cases else ""
        return f"## Rule {number}\n{before}\n```python\n{written}```\n{inputs}"

    def reply(prompt):
        rules = re.findall(r"<rule>\n(.*?)\n</rule>", prompt, re.DOTALL)
        return "\n".join(section(number, words) for number, words in enumerate(rules, 1))

    return reply


def titles(prompt):
    """Takes every heading for a mere title."""
    return {"titles": re.findall(r"^\[(\d+)\]", prompt.partition("</policy>")[2], re.MULTILINE)}


KINDS = {
    "You are the second reader": "second",
    "You split": "outline",
    "overlooked": "audit",
    "You read the headings": "headings",
    "You plan": "plan",
    "You write": "code",
}


class Roles(Model):
    """For each kind of prompt: a reply, a function of the prompt, or a list whose last one repeats."""

    def __init__(self, concurrency=1, **scripts):
        super().__init__("roles")
        self.concurrency = concurrency
        scripts = {"headings": titles, **scripts}
        self.scripts = {kind: list(s) if isinstance(s, list) else [s] for kind, s in scripts.items()}
        self.asked = {kind: [] for kind in KINDS.values()}

    def _complete(self, messages, max_tokens):
        kind = next(kind for mark, kind in KINDS.items() if mark in messages[0]["content"])
        prompt = "\n".join(message["content"] for message in messages)
        self.asked[kind].append(prompt)
        if kind not in self.scripts:
            raise ModelError(f"no {kind} today")
        script = self.scripts[kind]
        reply = script.pop(0) if len(script) > 1 else script[0]
        reply = reply(prompt) if callable(reply) else reply
        return Reply(reply if isinstance(reply, str) else json.dumps(reply))


def rule_in(prompt):
    return re.search(r"<rule>\n(.*)\n</rule>", prompt, re.DOTALL)[1]


def limit(prompt):
    return int(re.search(r"\$(\d+)", rule_in(prompt))[1])


def compiled(model, text=CAP, *, tools=(REFUND,), previous=None, toolboxes=(), memory=None, **settings):
    policy = Policy(text, tools=tools, **settings)
    shape = Shape(
        policy.tools, policy.context_schema, False, policy.state_schema, policy.lookups, policy.fixtures
    )
    boxes = load_toolboxes([*toolboxes, *lookups_toolbox(policy)])
    return compile_policy(policy, shape, model=model, toolboxes=boxes, memory=memory, previous=previous)


def stored(result):
    """Through the stored form, as every real recompile goes."""
    return result if result.failures else compiled_file.loads(compiled_file.dumps(result), "compiled")
