"""Pinned policies and actions that the tests of runs share."""

from rules import pinned

from codeguard import Policy


def rule(text, code, tools=""):
    """A pinned rule. With None for `tools`, it is one for the finish."""
    policy = pinned(text, code, tools or "") + "\n"
    return policy.replace("check(action, ", "finish(") if tools is None else policy


def call(tool, id=None, **args):
    return {"tool": tool, "args": args, "id": id}


def refund(customer: str, amount: float, currency: str = "USD"):
    """Refund a customer."""


def send_email(to: str):
    """Send an e-mail."""


SIX_EMAILS = rule(
    "Send at most six e-mails.",
    'if count_calls(history, "send_email") >= 6:\n    return deny("six have been sent")',
    "send_email",
)
DAILY_TOTAL = rule(
    "Refund at most $600 a day per customer.",
    """
same = {"customer": action.args["customer"]}
today = total_across_runs(history, "refund", "amount", same, within="day", now=context["now"])
if today + action.args["amount"] > 600:
    return deny("the daily limit is reached")
""",
    "refund",
)
NEEDS_APPROVAL = Policy(
    rule(
        "Refunds above $500 need a manager's approval.",
        'if action.args["amount"] > 500:\n    return escalate("a manager must approve")',
        "refund",
    )
    + rule(
        "Never refund above $5,000.",
        'if action.args["amount"] > 5000:\n    return deny("too much")',
        "refund",
    ),
    tools=[refund, send_email],
)
REVOKE = rule(
    "Revoke every temporary credential before finishing.",
    """
return [
    obligation(f"revoke {d['resource']}", step=d["step"], resource=d["resource"], evidence=d["evidence"],
               consequence="it can still be used", category="unauthorized_access")
    for d in open_duties(history, "issue", "revoke", key="result.token_id")
]
""",
    None,
)
NOON = {"now": "2026-03-01T12:00:00Z"}
