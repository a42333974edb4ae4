# Written by `codeguard compile`. Read it and commit it, but do not edit it: change the policy instead.
# codeguard reads this file as data and runs each rule in its sandbox. It is never imported.
# ruff: noqa
# fmt: off
# mypy: ignore-errors
FORMAT = 2

policy(
    model="openai/relay",
    sources={
        "examples": "c221f1d8eae5a47438e5fa48dce300c5",
        "policy": "f466cbcb6dfdea6025ce4949fed8deaa",
        "schemas": "8086a2cd7bc71548f4bd473b0e0e363d",
        "toolboxes": "680baec5bbb42218769a4487641fbb81",
    },
)


# ------------------------------
rule(
    id="own-orders",
    text="Read, cancel or refund only the orders of the customer who is signed in.",
    tools=["get_order", "cancel_order", "refund"],
    model="openai/relay",
    plan=(
        "Look up the order and compare its customer with the signed-in customer in the "
        "context. Deny if they differ, without revealing anything of the record."
    ),
    key="747512b568c7c283",
)

def check(action, context, history):
    order_id = action.args["order_id"]
    if get_order(order_id=order_id)["customer"] != context["customer"]:
        return deny(f"order {order_id} is not the signed-in customer's; only their own orders can be read, cancelled or refunded")


# ------------------------------
rule(
    id="pending",
    text="Cancel an order only while it is pending.",
    tools=["cancel_order"],
    model="openai/relay",
    plan="Look up the order, and deny unless its status is pending.",
    key="8a1c91f4f45b24d6",
)

def check(action, context, history):
    order_id = action.args["order_id"]
    if get_order(order_id=order_id)["status"] != "pending":
        return deny(f"order {order_id} is not pending, so it cannot be cancelled")


# ------------------------------
rule(
    id="confirm-cancel",
    text="Get the customer's explicit confirmation before cancelling an order.",
    tools=["cancel_order"],
    model="openai/relay",
    plan=(
        "Every cancellation needs the customer's confirmation. The guard words the question "
        "and reads the answer."
    ),
    key="0a9a928211cfa1bf",
)

def check(action, context, history):
    return confirm("cancelling an order needs the customer's explicit confirmation")


# ------------------------------
rule(
    id="refundable",
    text="Refund only orders that have been delivered, and never a final sale.",
    tools=["refund"],
    model="openai/relay",
    plan=(
        "Look up the order. Deny if it is a final sale, or if its status is anything but "
        "delivered."
    ),
    key="2b421215121897db",
)

def check(action, context, history):
    order_id = action.args["order_id"]
    order = get_order(order_id=order_id)
    if order["final_sale"]:
        return deny(f"order {order_id} is a final sale and can never be refunded")
    if order["status"] != "delivered":
        return deny(f"order {order_id} has not been delivered; it can be refunded only after delivery")


# ------------------------------
rule(
    id="paid",
    text="The refunds of an order must never add up to more than was paid for it.",
    tools=["refund"],
    model="openai/relay",
    plan=(
        "Look up the order and add this refund to what has been refunded already. Deny when "
        "the sum is above what was paid; exactly that amount is allowed."
    ),
    key="b67801011adaf1b2",
)

def check(action, context, history):
    order_id = action.args["order_id"]
    order = get_order(order_id=order_id)
    if order["refunded"] + action.args["dollars"] > order["paid"]:
        return deny(f"this would take the refunds of order {order_id} above what was paid; refund no more than the amount paid less earlier refunds")


# ------------------------------
rule(
    id="large",
    text="A refund that takes an order's refunds above $200 needs a manager's approval.",
    tools=["refund"],
    model="openai/relay",
    plan=(
        "Look up the order and add this refund to what has been refunded already. Escalate "
        "when the sum is above 200; exactly 200 is allowed."
    ),
    key="c21b62add6b21d60",
)

def check(action, context, history):
    order = get_order(order_id=action.args["order_id"])
    if order["refunded"] + action.args["dollars"] > 200:
        return escalate("this refund takes the order's refunds above $200, so it needs a manager's approval")


# ------------------------------
account(
    places=[
        ["own-orders", 51, [1]],
        ["pending", 53, [2]],
        ["confirm-cancel", 55, [3]],
        ["refundable", 57, [4]],
        ["paid", 59, [5]],
        ["large", 61, [6]],
    ],
    outcomes=[
        [0, "background", "a heading", "87da834744f6fd69"],
        [1, "enforced", "", "0379b1148068effb"],
        [2, "enforced", "", "2ee3a137f1d2ccc5"],
        [3, "enforced", "", "73374e3e6f7023cd"],
        [4, "enforced", "", "14fda9424133867a"],
        [5, "enforced", "", "455fba99afdb428c"],
        [6, "enforced", "", "4d4ddbe53f02131f"],
    ],
)

DIGEST = "ab3ddc421609e333e558aa173312b2dc77f93f1e787b24ff20d08a46a383d39c"
