"""Two versions of a policy, as old.md and new.md in the current folder."""

import json
from pathlib import Path

from commands import run_codeguard

from codeguard import Guard, Policy

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
FIELDS = {
    "amount": NUMBER,
    "fee": NUMBER,
    "seats": {"type": "integer"},
    "to": TEXT,
    "day": {**TEXT, "format": "date"},
    "tags": {"type": "array", "items": TEXT},
    "prices": {"type": "array", "items": NUMBER},
    "rush": {"type": "boolean", "default": False},
}
REQUIRED = ["amount", "fee", "seats", "to", "day", "tags", "prices"]
CONTEXT = {"type": "object", "properties": {"today": TEXT}, "required": ["today"]}


def write(name, *conditions, fields=FIELDS, mark="", **settings):
    """A policy with a rule for each condition, or pair of condition and answer."""
    tool = {"name": "pay", "parameters": {"type": "object", "properties": fields, "required": REQUIRED}}
    text = f"---\n{json.dumps({'tools': [tool], 'context_schema': CONTEXT, **settings})}\n---\n"
    for number, condition in enumerate(conditions):
        condition, answer = (condition, 'deny("no")') if isinstance(condition, str) else condition
        text += f"Not so. {{#r{number}}} {mark}\n```python check pay\ndef check(action, context, history):\n"
        text += f"    a = action.args\n    if {condition}:\n        return {answer}\n```\n\n"
    Path(name).write_text(text)


def diff(*options):
    result = run_codeguard("diff", "old.md", "new.md", "--json", *options)
    assert result.exit_code < 2, result.stderr
    return {**json.loads(result.stdout), "exit": result.exit_code}


def compared(old, new, *options):
    write("old.md", old)
    write("new.md", new)
    return diff(*options)


def decisions(tool="pay", *, lookups=(), given=None, **args):
    """What a guard decides under each version. `given` holds other keywords of the check."""
    usual = {"amount": 1, "fee": 1, "seats": 1, "to": "x", "day": "2030-01-01", "tags": [], "prices": []}
    action = {"tool": tool, "args": {k: v for k, v in (usual | args).items() if v is not ...}}
    checkers = [Guard(lookups=lookups).load(Policy.load(name)) for name in ("old.md", "new.md")]
    for checker in checkers:
        checker.loader.compiled()
    return [checker.check(action, **(given or {})).decision for checker in checkers]
