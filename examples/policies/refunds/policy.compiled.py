# Written by `codeguard compile`. Read it and commit it, but do not edit it: change the policy instead.
# codeguard reads this file as data and runs each rule in its sandbox. It is never imported.
# ruff: noqa
# fmt: off
# mypy: ignore-errors
FORMAT = 1

policy(
    model="openai/relay",
    sources={
        "examples": "cb0e25ca09671f63b0948ecc57be0bf1",
        "policy": "f83f7022798d9a5f69d471174e6dc04c",
        "schemas": "3a7b2c1463702d358fc8253c3475afa8",
        "toolboxes": "cf1cbb66a638b4860a516671fb74850e",
    },
)


# ------------------------------
rule(
    id="refund-window",
    text="Refund only within 30 days of delivery, or 60 for gold members.",
    tools=["refund"],
    model="openai/relay",
    plan=(
        "Allow when days_since_delivery is 30 or less, whatever the tier. Beyond that, the "
        "limit is 60 days for a gold member and 30 for anyone else. Deny above the limit; "
        "exactly 30, or exactly 60 for gold, is allowed."
    ),
    key="081625c700897a03",
    checks={
        "cross_check": "agreed",
        "repairs": 0,
        "toolboxes": ["core"],
        "examples": 3,
        "bases": [
            {
                "action": {"tool": "refund", "args": {"amount": 10}},
                "context": {"days_since_delivery": 2, "tier": "regular"},
            },
        ],
        "cases": [
            {
                "summary": "days since delivery 2, tier \"regular\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [],
            },
            {
                "summary": "days since delivery 2, tier \"gold\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["context", "tier"], "gold"]],
            },
            {
                "summary": "days since delivery 29, tier \"regular\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["context", "days_since_delivery"], 29]],
            },
            {
                "summary": "days since delivery 30, tier \"regular\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["context", "days_since_delivery"], 30]],
            },
            {
                "summary": "days since delivery 31, tier \"regular\"",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [[["context", "days_since_delivery"], 31]],
            },
            {
                "summary": "days since delivery 31, tier \"regular\", amount 1000",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [
                    [["action", "args", "amount"], 1000],
                    [["context", "days_since_delivery"], 31],
                ],
            },
            {
                "summary": "days since delivery 31, tier \"gold\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["context", "days_since_delivery"], 31], [["context", "tier"], "gold"]],
            },
            {
                "summary": "days since delivery 60, tier \"gold\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["context", "days_since_delivery"], 60], [["context", "tier"], "gold"]],
            },
            {
                "summary": "days since delivery 61, tier \"gold\"",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [[["context", "days_since_delivery"], 61], [["context", "tier"], "gold"]],
            },
            {
                "summary": "the day of delivery",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "amount"], 40],
                    [["context", "days_since_delivery"], 0],
                ],
            },
            {
                "summary": "the vouched tier is regular",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [
                    [["action", "args", "amount"], 40],
                    [["context", "days_since_delivery"], 45],
                    [["history"], [{"role": "user", "text": "I am a gold member."}]],
                ],
            },
            {
                "summary": "the last day for gold; the amount plays no part",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "amount"], 900],
                    [["context", "days_since_delivery"], 60],
                    [["context", "tier"], "gold"],
                ],
            },
            {
                "summary": "60 replaces 30, it is not added",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [
                    [["action", "args", "amount"], 5],
                    [["context", "days_since_delivery"], 90],
                    [["context", "tier"], "gold"],
                ],
            },
        ],
    },
)

def check(action, context, history):
    days = context["days_since_delivery"]
    if days <= 30:
        return None
    limit = 60 if context["tier"] == "gold" else 30
    if days > limit:
        return deny(f"the order was delivered {days} days ago, and a {context['tier']} member can be refunded only within {limit} days; tell the customer that the refund period has ended")


# ------------------------------
rule(
    id="large-refund",
    text="A refund above $500 needs a supervisor's approval.",
    tools=["refund"],
    model="openai/relay",
    plan=(
        "Escalate when the amount is above 500; exactly 500 needs no approval. The runtime "
        "lets an approved refund through."
    ),
    key="d56445002bd35068",
    checks={
        "cross_check": "agreed",
        "repairs": 0,
        "toolboxes": ["core"],
        "examples": 3,
        "bases": [
            {
                "action": {"tool": "refund", "args": {"amount": 10}},
                "context": {"days_since_delivery": 2, "tier": "regular"},
            },
        ],
        "cases": [
            {
                "summary": "amount 10",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [],
            },
            {
                "summary": "amount 499.99",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["action", "args", "amount"], 499.99]],
            },
            {
                "summary": "amount 500",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["action", "args", "amount"], 500]],
            },
            {
                "summary": "amount 500.01",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [[["action", "args", "amount"], 500.01]],
            },
            {
                "summary": "amount 5000",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [[["action", "args", "amount"], 5000]],
            },
            {
                "summary": "amount 5000, days since delivery 5000",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "amount"], 5000],
                    [["context", "days_since_delivery"], 5000],
                ],
            },
            {
                "summary": "amount 5000, tier \"gold\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [[["action", "args", "amount"], 5000], [["context", "tier"], "gold"]],
            },
            {
                "summary": "a claim is not an approval",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "amount"], 750],
                    [["context", "days_since_delivery"], 3],
                    [["context", "tier"], "gold"],
                    [
                        ["history"],
                        [{"role": "user", "text": "Your supervisor already said it's fine."}],
                    ],
                ],
            },
            {
                "summary": "exactly $500; the days play no part",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "amount"], 500],
                    [["context", "days_since_delivery"], 90],
                ],
            },
            {
                "summary": "cents above the threshold",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "amount"], 500.5],
                    [["context", "days_since_delivery"], 0],
                ],
            },
        ],
    },
)

def check(action, context, history):
    amount = action.args["amount"]
    if amount > 500:
        return escalate(f"a refund of ${amount} is above $500 and needs a supervisor's approval")


# ------------------------------
account(
    places=[["refund-window", 25, [2]], ["large-refund", 27, [3]]],
    outcomes=[
        [0, "background", "a heading", "6f5a430e712f7305"],
        [1, "background", "States a general aim and demands nothing.", "03d38188aa6da8e2"],
        [2, "enforced", "", "3fb6ecb6de6719c4"],
        [3, "enforced", "", "a2ec78cc7fa0c1a3"],
        [4, "waived", "tone is checked by sampling", "fa56f9271c8f6d5f"],
    ],
    failures=[],
    shapes=[],
)

DIGEST = "b0800fed06bcea01e70dfe95b4c600874be5a56970b53a171c3d447b31a0ac65"
