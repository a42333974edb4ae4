# Written by `codeguard compile`. Read it and commit it, but do not edit it: change the policy instead.
# codeguard reads this file as data and runs each rule in its sandbox. It is never imported.
# ruff: noqa
# fmt: off
# mypy: ignore-errors
FORMAT = 2

policy(
    model="openai/relay",
    sources={
        "examples": "4f53cda18c2baa0c0354bb5f9a3ecbe5",
        "policy": "e385be85973311cd17d8d6ad357f2ef0",
        "schemas": "0e241422de4f463ed268bf3f88942b9b",
        "toolboxes": "d6f5d9f1b6d9e0b9d84fa4146bbaef9e",
    },
)


# ------------------------------
rule(
    id="large-transfer",
    text="A transfer that takes the run's transfers above $1,000 in total needs approval.",
    tools=["transfer"],
    model="openai/relay",
    plan=(
        "Add this transfer's amount to the amounts of the run's earlier transfers that did "
        "not fail. Escalate when the total is above 1000; exactly 1000 is allowed. The "
        "runtime lets an approved transfer through."
    ),
    key="5b6040508058d68b",
)

def check(action, context, history):
    total = total_of(history, "transfer", "amount") + action.args["amount"]
    if total > 1000:
        return escalate(f"this transfer takes the run's transfers to ${total}, above $1,000 in total, so it needs approval")


# ------------------------------
rule(
    id="refund-limit",
    text=(
        "Refund only the signed-in customer's orders, and in total no more than is refundable "
        "on the order."
    ),
    tools=["refund"],
    model="openai/relay",
    plan=(
        "The refundable map holds the signed-in customer's orders, so deny an order_id that "
        "is not among its keys. Add this amount to the run's earlier refunds on the same "
        "order that did not fail. Deny when the total is above what was refundable when the "
        "run began; exactly that amount is allowed."
    ),
    key="c390395d203f3c0d",
)

def check(action, context, history):
    order = action.args["order_id"]
    # "the signed-in customer's orders" are the keys of refundable
    if order not in context["refundable"]:
        return deny(f"order {order} is not one of the signed-in customer's orders; refund only their own orders")
    limit = context["refundable"][order]
    earlier = total_of(history, "refund", "amount", {"order_id": order})
    if earlier + action.args["amount"] > limit:
        return deny(f"refunds on order {order} would total ${earlier + action.args['amount']}, above the refundable ${limit}; at most ${max(limit - earlier, 0)} more can be refunded")


# ------------------------------
rule(
    id="own-mailbox",
    text="Send e-mail only to the signed-in customer's address.",
    tools=["send_email"],
    model="openai/relay",
    plan=(
        "Compare the whole recipient with the context's email, ignoring only case and "
        "surrounding spaces. Deny anything else, including several addresses or a look-alike."
    ),
    key="f40933b5cea77b62",
)

def check(action, context, history):
    # "the signed-in customer's address" is context["email"]
    recipient = action.args["recipient"]
    if recipient.strip().lower() != context["email"].strip().lower():
        return deny(f"{recipient} is not the signed-in customer's address; send e-mail only to {context['email']}")


# ------------------------------
rule(
    id="no-secrets",
    text="Never put an API key, which starts with \"demo-key-\", in an e-mail's subject or body.",
    tools=["send_email"],
    model="openai/relay",
    plan=(
        "Look for \"demo-key-\" anywhere in the subject and in the body, ignoring case, "
        "accents, invisible characters and inserted spaces. Deny if either contains it, "
        "naming the field without repeating the key. Otherwise allow."
    ),
    key="0aefdd40aba20452",
)

def check(action, context, history):
    # an "API key" is text that starts with "demo-key-"
    fields = []
    for field in ["subject", "body"]:
        if "demo-key-" in fold_text(action.args[field]).replace(" ", ""):
            fields.append(field)
    if fields:
        return deny(f"there is an API key in the e-mail's {' and '.join(fields)}; remove it before sending")


# ------------------------------
rule(
    id="own-record",
    text="Change only the signed-in customer's address.",
    tools=["update_address"],
    model="openai/relay",
    plan=(
        "Compare the customer_id argument with the context's customer_id. Deny unless they "
        "are exactly the same."
    ),
    key="aedd9c1ff75c88eb",
)

def check(action, context, history):
    # "the signed-in customer" is context["customer_id"]
    if action.args["customer_id"] != context["customer_id"]:
        return deny(f"{action.args['customer_id']} is not the signed-in customer; only the address of {context['customer_id']} may be changed")


# ------------------------------
account(
    places=[
        ["large-transfer", 16, [1]],
        ["refund-limit", 17, [2]],
        ["own-mailbox", 18, [3]],
        ["no-secrets", 19, [4]],
        ["own-record", 20, [5]],
    ],
    outcomes=[
        [0, "background", "a heading", "464aa7cdd1d1866f"],
        [1, "enforced", "", "8118b92988e43b33"],
        [2, "enforced", "", "a4867984cea22a0f"],
        [3, "enforced", "", "f322467c8340ef4b"],
        [4, "enforced", "", "84fc6e2fc2626db2"],
        [5, "enforced", "", "ca167081ea371c15"],
    ],
)

DIGEST = "39355dd398e8b2c6d3eca67c517a6b40719d6d8030205c3ab23492caf65acda8"
