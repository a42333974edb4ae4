"""What the tests of several commands feed them."""

import json
from pathlib import Path

PLAN = "Deny a refund above 500."
CODE = 'def check(action, context, history):\n    if action.args["amount"] > 500:\n'
CODE += '        return deny("too much")'
COMPILED = Path("policy.compiled.py")


def refund(amount):
    return json.dumps({"tool": "refund", "args": {"order_id": "A-1", "amount": amount}})


EXAMPLES = f"examples: [{{action: {refund(500)}, expect: allow}}, {{action: {refund(501)}, expect: deny}}]\n"
