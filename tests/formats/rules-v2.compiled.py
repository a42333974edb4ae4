# Written by `codeguard compile`. Read it and commit it, but do not edit it: change the policy instead.
# codeguard reads this file as data and runs each rule in its sandbox. It is never imported.
# ruff: noqa
# fmt: off
# mypy: ignore-errors
FORMAT = 2

policy(
    model="some-model",
    sources={"policy": "abc"},
)


# ------------------------------
rule(
    id="cap",
    text="Never refund more than $500.",
    tools=["refund"],
    model="some-model",
    plan='1. Read the amount.\n2. Deny it above 500.',
    key="k1",
    flags=["disputed: amount 500"],
)

def check(action, context, history):
    if action.args["amount"] > 500:
        return deny("too much")


# ------------------------------
rule(
    id="close",
    text="Close it.",
    tools=None,
    model="pinned",
    moment="finish",
    shadow=True,
    final_newline=False,
)

def finish(context, history):
    return None


# ------------------------------
account(
    places=[["cap", 3, [1]], ["close", 0, []]],
    outcomes=[[0, "background", "a title"], [1, "enforced"]],
)

DIGEST = "8b0d3353b8f318fa3a07e8c13746eb565aecb7bed32a4bec451bed2c7b306c31"
