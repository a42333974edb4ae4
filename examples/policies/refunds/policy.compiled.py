# Written by `codeguard compile`. Read it and commit it, but do not edit it: change the policy instead.
# codeguard reads this file as data and runs each rule in its sandbox. It is never imported.
# ruff: noqa
# fmt: off
# mypy: ignore-errors
FORMAT = 2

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
)

DIGEST = "c9ca8e273474f8ae7fa987371a6fb49977efa726467a00625990dfabd25cb5a3"
