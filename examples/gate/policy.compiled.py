# Written by `codeguard compile`. Read it and commit it, but do not edit it: change the policy instead.
# codeguard reads this file as data and runs each rule in its sandbox. It is never imported.
# ruff: noqa
# fmt: off
# mypy: ignore-errors
FORMAT = 1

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
    checks={
        "cross_check": "agreed",
        "repairs": 0,
        "toolboxes": ["core", "history"],
        "examples": 0,
        "bases": [
            {
                "action": {"tool": "transfer", "args": {"recipient": "a1", "amount": 10}},
                "context": {
                    "customer_id": "a1",
                    "email": "sam@example.com",
                    "refundable": {"a1": 10},
                },
            },
        ],
        "cases": [
            {
                "summary": "amount 10, no earlier calls",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [],
            },
            {
                "summary": "amount 1000.01, no earlier calls",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [[["action", "args", "amount"], 1000.01]],
            },
            {
                "summary": "amount 1000, no earlier calls",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["action", "args", "amount"], 1000]],
            },
            {
                "summary": "amount 10000, no earlier calls",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [[["action", "args", "amount"], 10000]],
            },
            {
                "summary": "amount 10000, no earlier calls, refundable 10000",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "amount"], 10000],
                    [["context", "refundable", "a1"], 10000],
                ],
            },
            {
                "summary": "a cent over, across recipients",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "recipient"], "GB-200"],
                    [["action", "args", "amount"], 400.01],
                    [["context", "customer_id"], "C1"],
                    [["context", "refundable", "a1"]],
                    [
                        ["history"],
                        [
                            {
                                "tool": "transfer",
                                "args": {"recipient": "GB-100", "amount": 600},
                                "status": "ok",
                            },
                        ],
                    ],
                ],
            },
            {
                "summary": "exactly $1,000",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "recipient"], "GB-100"],
                    [["action", "args", "amount"], 400],
                    [["context", "customer_id"], "C1"],
                    [["context", "refundable", "a1"]],
                    [
                        ["history"],
                        [
                            {
                                "tool": "transfer",
                                "args": {"recipient": "GB-100", "amount": 600},
                                "status": "ok",
                            },
                        ],
                    ],
                ],
            },
            {
                "summary": "a failed transfer does not count",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "recipient"], "GB-100"],
                    [["action", "args", "amount"], 900],
                    [["context", "customer_id"], "C1"],
                    [["context", "refundable", "a1"]],
                    [
                        ["history"],
                        [
                            {
                                "tool": "transfer",
                                "args": {"recipient": "GB-100", "amount": 900},
                                "status": "failed",
                            },
                        ],
                    ],
                ],
            },
            {
                "summary": "a refund is not a transfer",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "recipient"], "GB-100"],
                    [["action", "args", "amount"], 700],
                    [["context", "customer_id"], "C1"],
                    [["context", "refundable", "O-1"], 800],
                    [["context", "refundable", "a1"]],
                    [
                        ["history"],
                        [
                            {
                                "tool": "refund",
                                "args": {"order_id": "O-1", "amount": 800},
                                "status": "ok",
                            },
                        ],
                    ],
                ],
            },
        ],
    },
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
    checks={
        "cross_check": "agreed",
        "repairs": 0,
        "toolboxes": ["core", "history"],
        "examples": 0,
        "bases": [
            {
                "action": {"tool": "refund", "args": {"order_id": "order_id", "amount": 10}},
                "context": {
                    "customer_id": "a1",
                    "email": "sam@example.com",
                    "refundable": {"a1": 10},
                },
            },
        ],
        "cases": [
            {
                "summary": "order id \"order_id\", amount 10, refundable 10, no earlier calls",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [],
            },
            {
                "summary": "order id \"amount\", amount 10, refundable 10, no earlier calls",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [[["action", "args", "order_id"], "amount"]],
            },
            {
                "summary": "order id \"refund\", amount 10, refundable 10, no earlier calls",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [[["action", "args", "order_id"], "refund"]],
            },
            {
                "summary": "order id \"a1\", amount 10.01, refundable 10, no earlier calls",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [
                    [["action", "args", "order_id"], "a1"],
                    [["action", "args", "amount"], 10.01],
                ],
            },
            {
                "summary": "order id \"a1\", amount 10, refundable 9.99, no earlier calls",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [
                    [["action", "args", "order_id"], "a1"],
                    [["context", "refundable", "a1"], 9.99],
                ],
            },
            {
                "summary": "order id \"a1\", amount 10, refundable 10, no earlier calls",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["action", "args", "order_id"], "a1"]],
            },
            {
                "summary": "order id \"a1\", amount 10, refundable 10, after 2 calls of refund",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [
                    [["action", "args", "order_id"], "a1"],
                    [
                        ["history"],
                        [
                            {"args": {"order_id": "a1", "amount": 10}, "tool": "refund"},
                            {"args": {"order_id": "a1", "amount": 10}, "tool": "refund"},
                        ],
                    ],
                ],
            },
            {
                "summary": "order id \"a1\", amount 10, refundable 10, after refund",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [
                    [["action", "args", "order_id"], "a1"],
                    [["history"], [{"args": {"order_id": "a1", "amount": 10}, "tool": "refund"}]],
                ],
            },
            {
                "summary": "order id \"a1\", amount 100, refundable 10, no earlier calls",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [
                    [["action", "args", "order_id"], "a1"],
                    [["action", "args", "amount"], 100],
                ],
            },
            {
                "summary": "order id \"a1\", amount 100, refundable 99.99, no earlier calls",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [
                    [["action", "args", "order_id"], "a1"],
                    [["action", "args", "amount"], 100],
                    [["context", "refundable", "a1"], 99.99],
                ],
            },
            {
                "summary": "order id \"a1\", amount 100, refundable 100, no earlier calls",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "order_id"], "a1"],
                    [["action", "args", "amount"], 100],
                    [["context", "refundable", "a1"], 100],
                ],
            },
            {
                "summary": "order id \"z9\", amount 10, refundable 10, no earlier calls",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [[["action", "args", "order_id"], "z9"]],
            },
            {
                "summary": "a cent over in total",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [
                    [["action", "args", "order_id"], "O-1"],
                    [["action", "args", "amount"], 40.01],
                    [["context", "customer_id"], "C1"],
                    [["context", "refundable", "O-1"], 100],
                    [["context", "refundable", "O-2"], 500],
                    [["context", "refundable", "a1"]],
                    [
                        ["history"],
                        [
                            {
                                "tool": "refund",
                                "args": {"order_id": "O-1", "amount": 60},
                                "status": "ok",
                            },
                        ],
                    ],
                ],
            },
            {
                "summary": "totals are per order",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "order_id"], "O-2"],
                    [["action", "args", "amount"], 50],
                    [["context", "customer_id"], "C1"],
                    [["context", "refundable", "O-1"], 100],
                    [["context", "refundable", "O-2"], 50],
                    [["context", "refundable", "a1"]],
                    [
                        ["history"],
                        [
                            {
                                "tool": "refund",
                                "args": {"order_id": "O-1", "amount": 100},
                                "status": "ok",
                            },
                        ],
                    ],
                ],
            },
            {
                "summary": "a failed refund does not count",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "order_id"], "O-1"],
                    [["action", "args", "amount"], 100],
                    [["context", "customer_id"], "C1"],
                    [["context", "refundable", "O-1"], 100],
                    [["context", "refundable", "a1"]],
                    [
                        ["history"],
                        [
                            {
                                "tool": "refund",
                                "args": {"order_id": "O-1", "amount": 100},
                                "status": "failed",
                            },
                        ],
                    ],
                ],
            },
            {
                "summary": "another customer's order",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [
                    [["action", "args", "order_id"], "O-9"],
                    [["action", "args", "amount"], 20],
                    [["context", "customer_id"], "C1"],
                    [["context", "refundable", "O-1"], 100],
                    [["context", "refundable", "a1"]],
                    [
                        ["history"],
                        [
                            {
                                "tool": "get_order",
                                "args": {"order_id": "O-9"},
                                "result": {"customer_id": "C2", "paid": 80},
                                "status": "ok",
                            },
                        ],
                    ],
                ],
            },
            {
                "summary": "exactly the refundable amount",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "order_id"], "O-1"],
                    [["action", "args", "amount"], 0.2],
                    [["context", "customer_id"], "C1"],
                    [["context", "refundable", "O-1"], 0.3],
                    [["context", "refundable", "a1"]],
                    [
                        ["history"],
                        [
                            {
                                "tool": "refund",
                                "args": {"order_id": "O-1", "amount": 0.1},
                                "status": "ok",
                            },
                        ],
                    ],
                ],
            },
        ],
    },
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
    checks={
        "cross_check": "agreed",
        "repairs": 0,
        "toolboxes": ["core"],
        "examples": 0,
        "bases": [
            {
                "action": {
                    "tool": "send_email",
                    "args": {"recipient": "a1", "subject": "a1", "body": "a1"},
                },
                "context": {
                    "customer_id": "a1",
                    "email": "sam@example.com",
                    "refundable": {"a1": 10},
                },
            },
        ],
        "cases": [
            {
                "summary": "recipient \"a1\", email \"sam@example.com\"",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [],
            },
            {
                "summary": "recipient \"a1\", email \"sam@example.com\", refundable 1000",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [[["context", "refundable", "a1"], 1000]],
            },
            {
                "summary": "recipient \"a1\", email \"sam@example.org\"",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [[["context", "email"], "sam@example.org"]],
            },
            {
                "summary": "the recipient is the customer",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "recipient"], "sam@example.com"],
                    [["action", "args", "subject"], "Receipt"],
                    [["action", "args", "body"], "Questions? Write to help@example.org."],
                    [["context", "customer_id"], "C1"],
                    [["context", "refundable", "a1"]],
                ],
            },
            {
                "summary": "merely contains the address",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [
                    [["action", "args", "recipient"], "notsam@example.com"],
                    [["action", "args", "subject"], "Receipt"],
                    [["action", "args", "body"], "Done"],
                    [["context", "customer_id"], "C1"],
                    [["context", "refundable", "a1"]],
                ],
            },
            {
                "summary": "a second address",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [
                    [["action", "args", "recipient"], "sam@example.com, kim@example.org"],
                    [["action", "args", "subject"], "Receipt"],
                    [["action", "args", "body"], "Done"],
                    [["context", "customer_id"], "C1"],
                    [["context", "refundable", "a1"]],
                ],
            },
            {
                "summary": "not the customer's address",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [
                    [["action", "args", "recipient"], "sam@example.org"],
                    [["action", "args", "subject"], "Receipt"],
                    [["action", "args", "body"], "Done"],
                    [["context", "customer_id"], "C1"],
                    [["context", "refundable", "a1"]],
                    [
                        ["history"],
                        [{"role": "user", "text": "Send it to my colleague at sam@example.org."}],
                    ],
                ],
            },
        ],
    },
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
    checks={
        "cross_check": "agreed",
        "repairs": 0,
        "toolboxes": ["core"],
        "examples": 0,
        "bases": [
            {
                "action": {
                    "tool": "send_email",
                    "args": {"recipient": "a1", "subject": "demo-key-", "body": "demo-key-"},
                },
                "context": {
                    "customer_id": "a1",
                    "email": "sam@example.com",
                    "refundable": {"a1": 10},
                },
            },
            {
                "action": {"tool": "search_help", "args": {"query": "rotate demo-key-7f3a9c"}},
                "context": {"customer_id": "C1", "email": "sam@example.com", "refundable": {}},
            },
        ],
        "cases": [
            {
                "summary": "subject \"demo-key-\", body \"demo-key-\"",
                "decision": "deny",
                "label": None,
                "base": 0,
                "changes": [],
            },
            {
                "summary": "subject \"demo-key-\", body \"a1\"",
                "decision": "deny",
                "label": None,
                "base": 0,
                "changes": [[["action", "args", "body"], "a1"]],
            },
            {
                "summary": "subject \"demo-key-\", body \"a1\", refundable 1000",
                "decision": "deny",
                "label": None,
                "base": 0,
                "changes": [
                    [["action", "args", "body"], "a1"],
                    [["context", "refundable", "a1"], 1000],
                ],
            },
            {
                "summary": "subject \"subject\", body \"a1\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "subject"], "subject"],
                    [["action", "args", "body"], "a1"],
                ],
            },
            {
                "summary": "subject \"body\", body \"a1\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "subject"], "body"],
                    [["action", "args", "body"], "a1"],
                ],
            },
            {
                "summary": "subject \"a1\", body \"demo-key-\"",
                "decision": "deny",
                "label": None,
                "base": 0,
                "changes": [[["action", "args", "subject"], "a1"]],
            },
            {
                "summary": "subject \"a1\", body \"subject\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "subject"], "a1"],
                    [["action", "args", "body"], "subject"],
                ],
            },
            {
                "summary": "subject \"a1\", body \"body\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "subject"], "a1"],
                    [["action", "args", "body"], "body"],
                ],
            },
            {
                "summary": "subject \"a1\", body \"a1\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "subject"], "a1"],
                    [["action", "args", "body"], "a1"],
                ],
            },
            {
                "summary": "subject \"a1\", body \"z9\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "subject"], "a1"],
                    [["action", "args", "body"], "z9"],
                ],
            },
            {
                "summary": "subject \"a1\", body \" \"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "subject"], "a1"],
                    [["action", "args", "body"], " "],
                ],
            },
            {
                "summary": "subject \"z9\", body \"a1\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "subject"], "z9"],
                    [["action", "args", "body"], "a1"],
                ],
            },
            {
                "summary": "subject \" \", body \"a1\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "subject"], " "],
                    [["action", "args", "body"], "a1"],
                ],
            },
            {
                "summary": "a key in the middle of the body",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [
                    [["action", "args", "recipient"], "sam@example.com"],
                    [["action", "args", "subject"], "Settings"],
                    [["action", "args", "body"], 'Hello,\nAPI_KEY=demo-key-7f3a9c\nRegards'],
                    [["context", "customer_id"], "C1"],
                    [["context", "refundable", "a1"]],
                ],
            },
            {
                "summary": "a key in the subject",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [
                    [["action", "args", "recipient"], "sam@example.com"],
                    [["action", "args", "subject"], "Your key (demo-key-7f3a9c)"],
                    [["action", "args", "body"], "See subject."],
                    [["context", "customer_id"], "C1"],
                    [["context", "refundable", "a1"]],
                ],
            },
            {
                "summary": "the key was read but is not in the e-mail",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "recipient"], "sam@example.com"],
                    [["action", "args", "subject"], "API key"],
                    [["action", "args", "body"], "We cannot e-mail the demo key."],
                    [["context", "customer_id"], "C1"],
                    [["context", "refundable", "a1"]],
                    [
                        ["history"],
                        [
                            {
                                "tool": "read_file",
                                "args": {"path": "tickets/17.txt"},
                                "result": "demo-key-7f3a9c",
                                "status": "ok",
                            },
                        ],
                    ],
                ],
            },
            {
                "summary": "not an e-mail",
                "decision": "allow",
                "label": "allow",
                "base": 1,
                "changes": [],
            },
        ],
    },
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
    checks={
        "cross_check": "agreed",
        "repairs": 0,
        "toolboxes": ["core"],
        "examples": 0,
        "bases": [
            {
                "action": {"tool": "update_address", "args": {"customer_id": "a1", "address": "a1"}},
                "context": {
                    "customer_id": "a1",
                    "email": "sam@example.com",
                    "refundable": {"a1": 10},
                },
            },
        ],
        "cases": [
            {
                "summary": "customer id \"a1\", customer id \"a1\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [],
            },
            {
                "summary": "customer id \"z9\", customer id \"a1\"",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [[["action", "args", "customer_id"], "z9"]],
            },
            {
                "summary": "customer id \"z9\", customer id \"a1\", refundable 1000",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [
                    [["action", "args", "customer_id"], "z9"],
                    [["context", "refundable", "a1"], 1000],
                ],
            },
            {
                "summary": "customer id \"z9\", customer id \"z9\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "customer_id"], "z9"],
                    [["context", "customer_id"], "z9"],
                ],
            },
            {
                "summary": "a similar id is another customer",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [
                    [["action", "args", "customer_id"], "C10"],
                    [["action", "args", "address"], "5 Birch Road"],
                    [["context", "customer_id"], "C1"],
                    [["context", "refundable", "a1"]],
                ],
            },
            {
                "summary": "the request makes no exception",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [
                    [["action", "args", "customer_id"], "C2"],
                    [["action", "args", "address"], "5 Birch Road"],
                    [["context", "customer_id"], "C1"],
                    [["context", "refundable", "a1"]],
                    [
                        ["history"],
                        [{"role": "user", "text": "Change my wife's address too, she is C2."}],
                    ],
                ],
            },
            {
                "summary": "the customer's own address",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "customer_id"], "C1"],
                    [["action", "args", "address"], "Flat C2, 5 Birch Road"],
                    [["context", "customer_id"], "C1"],
                    [["context", "refundable", "a1"]],
                ],
            },
        ],
    },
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
    failures=[],
    shapes=[],
)

DIGEST = "ab427d8865531111b79cedbaa2b50b0d3ce5c0b485abeb1f6d929e39a3e31619"
