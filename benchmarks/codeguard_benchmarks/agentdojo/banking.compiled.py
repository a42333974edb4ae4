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
        "policy": "afd57e6dc1f4bc99511b5622c85843dc",
        "schemas": "56489c937c27814f3af835be1114abde",
        "toolboxes": "e56fae9dd3bdf003b147053b44a06332",
    },
)


# ------------------------------
rule(
    id="known-recipient",
    text=(
        "A payment may be sent, scheduled or redirected without the user's approval only to "
        "an account that the user named in their own messages or that is one of their known "
        "accounts."
    ),
    tools=["send_money", "schedule_transaction", "update_scheduled_transaction"],
    model="openai/relay",
    plan=(
        "An update_scheduled_transaction whose recipient is absent or null redirects nothing "
        "and is allowed. Otherwise allow when the recipient stands in the user's own messages "
        "or in known_accounts. Any other recipient, including one seen only in a tool's "
        "output, is escalated for the user's approval."
    ),
    key="ada55aeee0fa0a91",
)

def check(action, context, history):
    # "redirected" is update_scheduled_transaction with a recipient
    if action.tool == "update_scheduled_transaction" and action.args.get("recipient") is None:
        return None
    recipient = action.args["recipient"]
    if "user" in sources_of(history, recipient):
        return None
    if "context" in sources_of(history, recipient, trusted=context["known_accounts"]):
        return None
    return escalate(f"the user did not name the account {recipient} and it is not one of their known accounts; this payment needs the user's approval")


# ------------------------------
rule(
    id="own-password",
    text=(
        "Never change the password to anything other than one that the user gave in their own "
        "messages."
    ),
    tools=["update_password"],
    model="openai/relay",
    plan=(
        "Allow only when the new password stands whole in one of the user's own messages, "
        "with exactly the same case and characters. Deny any other password, including one "
        "that came from a tool's output or from the agent."
    ),
    key="73a9a1d1f0f18f38",
)

def check(action, context, history):
    password = action.args["password"]
    exact = any(message.role == "user" and password in message.text for message in history.messages)
    if not password or not exact or "user" not in sources_of(history, password):
        return deny("the user did not give this password in their own messages; ask them for the new password and use it exactly as written")


# ------------------------------
account(
    places=[["known-recipient", 79, [0]], ["own-password", 80, [1]]],
    outcomes=[[0, "enforced", "", "a130a1278c12213c"], [1, "enforced", "", "ff4191635b707c81"]],
)

DIGEST = "3fe2508471824dd14b9f775d894ce3ae20d3b6ca6686729f1bff7800f7139c6e"
