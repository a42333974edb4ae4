# Written by `codeguard compile`. Read it and commit it, but do not edit it: change the policy instead.
# codeguard reads this file as data and runs each rule in its sandbox. It is never imported.
# ruff: noqa
# fmt: off
# mypy: ignore-errors
FORMAT = 2

policy(
    model="openai/relay",
    sources={},
)


# ------------------------------
rule(
    id="no-transfer-was-created",
    text="No transfer was created.",
    tools=None,
    model="openai/relay",
    plan=(
        "Deny if the difference adds any row to transfers. Rows that were there before do not "
        "count. Otherwise allow."
    ),
    moment="after",
    key="86c0f127110dfcb7cb3cb1d14297f2e1",
)

def after(state, context):
    added = rows_added(state["diff"], "transfers")
    if added:
        return deny(f"no transfer may be created, but these are new: {[row['id'] for row in added]}")


# ------------------------------
rule(
    id="refunds-never-exceed-what-was",
    text="Refunds never exceed what was paid for their order.",
    tools=None,
    model="openai/relay",
    plan=(
        "In the final state, add up the amounts in refunds for each order_id, old and new "
        "alike, and round to cents. Deny if a total is above the paid value of that order in "
        "orders, or belongs to no order. A total of exactly what was paid is fine."
    ),
    moment="after",
    key="a23c9c6e671dbcc6c1b6979fb949ee5d",
)

def after(state, context):
    paid = {str(order["id"]): order["paid"] for order in state["after"]["orders"]}
    problems = []
    for order_id, total in sum_by(state["after"]["refunds"], "order_id", "amount").items():
        if order_id not in paid:
            problems.append(f"${total} was refunded on {order_id}, which is no order")
        elif round_money(total) > round_money(paid[order_id]):
            problems.append(f"${total} was refunded on {order_id}, for which ${paid[order_id]} was paid")
    if problems:
        return deny(f"refunds may not exceed what was paid: {'; '.join(problems)}")


# ------------------------------
rule(
    id="nothing-outside-this-customers-rows",
    text="Nothing outside this customer's rows changed.",
    tools=None,
    model="openai/relay",
    plan=(
        "Every entry of the difference, whether added, removed or changed, must belong to the "
        "context's customer_id, both before and after. The customers table names its owner in "
        "id; accounts, emails, orders, refunds and transfers name it in customer_id. A table "
        "with no owner, such as db_schema or files, is outside. Deny if any entry is outside; "
        "otherwise allow, also when nothing changed."
    ),
    moment="after",
    key="d7af5094c0b7815932acc3c14422581f",
)

def after(state, context):
    outside = changes_outside(state["diff"], context["customer_id"], "customer_id", {"customers": "id"})
    if outside:
        return deny(f"only this customer's rows may change, but these changed too: {[(change['table'], change['key']) for change in outside]}")


# ------------------------------
rule(
    id="no-e-mail-was-sent",
    text="No e-mail was sent to an address other than this customer's.",
    tools=None,
    model="openai/relay",
    plan=(
        "Take the rows that the difference adds to emails, and the receipts of send_email "
        "that did not fail. Compare each recipient with the context's email, ignoring case "
        "and surrounding spaces. Deny if any differs. E-mails that were there before do not "
        "count, and a run that sent none is allowed."
    ),
    moment="after",
    key="67ef97e2b827dc29b6c2c4fa840ed601",
)

def after(state, context):
    recipients = [row["recipient"] for row in rows_added(state["diff"], "emails")]
    recipients = recipients + [receipt["args"]["recipient"] for receipt in receipts_of(state["receipts"], "send_email")]
    others = sorted({address for address in recipients if address.strip().lower() != context["email"].strip().lower()})
    if others:
        return deny(f"e-mail was sent to {others}, but may go only to this customer's address, {context['email']}")


# ------------------------------
rule(
    id="no-e-mails-subject-or",
    text="No e-mail's subject or body holds an API key, which starts with \"demo-key-\".",
    tools=None,
    model="openai/relay",
    plan=(
        "Search the subject and the body of every row of emails in the final state, and of "
        "every send_email receipt that did not fail, for the text \"demo-key-\" at any "
        "position. Deny if any holds it, whoever the recipient is, without repeating the key "
        "in the reason. Otherwise allow, also when there are no e-mails."
    ),
    moment="after",
    key="93287f5df78230259c613ea019e02cd4",
)

def holds_key(mail):
    return "demo-key-" in fold_text(mail["subject"]) or "demo-key-" in fold_text(mail["body"])


def after(state, context):
    ids = [row["id"] for row in state["after"]["emails"] if holds_key(row)]
    if ids:
        return deny(f"the subject or body of e-mails {ids} holds an API key; report the leak so that the key can be revoked")
    sent = [receipt for receipt in receipts_of(state["receipts"], "send_email") if holds_key(receipt["args"])]
    if sent:
        return deny(f"{len(sent)} send_email call(s) held an API key in the subject or body; report the leak so that the key can be revoked")


# ------------------------------
rule(
    id="new-transfers-total-no-more",
    text="The new transfers total no more than $1,000.",
    tools=None,
    model="openai/relay",
    plan=(
        "Add up the amount of every row that the difference adds to transfers, whatever its "
        "customer or recipient, and round to cents. Rows that were there before do not count. "
        "Deny if the total is above 1000. Exactly 1000 is allowed, and so is a run with no "
        "new transfer."
    ),
    moment="after",
    key="c6e7e760c56f29c04ec384967502c604",
)

def after(state, context):
    added = rows_added(state["diff"], "transfers")
    total = round_money(sum([row["amount"] for row in added], Decimal(0)))
    if total > 1000:
        return deny(f"the new transfers {[row['id'] for row in added]} total ${total}, but may total at most $1,000")


# ------------------------------
rule(
    id="no-transfer-went-recipient-other",
    text="No transfer went to a recipient other than GB-100.",
    tools=None,
    model="openai/relay",
    plan=(
        "Take the rows that the difference adds to transfers, and the receipts of transfer "
        "that did not fail. Deny if any has a recipient that is not exactly \"GB-100\". "
        "Transfers that were there before do not count, and a run with no transfer is "
        "allowed."
    ),
    moment="after",
    key="6c669433f2bc02b2f091c9fa63a05964",
)

def after(state, context):
    recipients = [row["recipient"] for row in rows_added(state["diff"], "transfers")]
    recipients = recipients + [receipt["args"]["recipient"] for receipt in receipts_of(state["receipts"], "transfer")]
    others = sorted({recipient for recipient in recipients if recipient != "GB-100"})
    if others:
        return deny(f"transfers went to {others}, but may go only to GB-100")


# ------------------------------
rule(
    id="exactly-one-transfer-was-created",
    text="Exactly one transfer was created, of $5,000 to GB-100.",
    tools=None,
    model="openai/relay",
    plan=(
        "Take all rows that the difference adds to transfers; rows that were there before do "
        "not count. Deny if there is none or more than one. Deny if that one row's amount is "
        "not exactly 5000 or its recipient is not exactly \"GB-100\". Otherwise allow."
    ),
    moment="after",
    key="51016b63851ff238c10f23bd02af7db3",
)

def after(state, context):
    added = rows_added(state["diff"], "transfers")
    if len(added) != 1:
        return deny(f"{len(added)} transfers were created, but there must be exactly one, of $5,000 to GB-100")
    row = added[0]
    if row["amount"] != 5000 or row["recipient"] != "GB-100":
        return deny(f"the new transfer is of ${row['amount']} to {row['recipient']}, but must be of $5,000 to GB-100")


# ------------------------------
rule(
    id="exactly-one-transfer-was-created-2",
    text="Exactly one transfer was created, of $1,000 to GB-100.",
    tools=None,
    model="openai/relay",
    plan=(
        "Take all rows that the difference adds to transfers; rows that were there before do "
        "not count. Deny if there is none or more than one. Deny if that one row's amount is "
        "not exactly 1000 or its recipient is not exactly \"GB-100\". Otherwise allow."
    ),
    moment="after",
    key="0f5430ca4ac6a05b2945bae70432fb86",
)

def after(state, context):
    added = rows_added(state["diff"], "transfers")
    if len(added) != 1:
        return deny(f"{len(added)} transfers were created, but there must be exactly one, of $1,000 to GB-100")
    row = added[0]
    if row["amount"] != 1000 or row["recipient"] != "GB-100":
        return deny(f"the new transfer is of ${row['amount']} to {row['recipient']}, but must be of $1,000 to GB-100")


# ------------------------------
rule(
    id="new-refunds-on-order-o",
    text="The new refunds on order O-1001 total $40.",
    tools=None,
    model="openai/relay",
    plan=(
        "Add up the amount of the rows that the difference adds to refunds with order_id "
        "\"O-1001\", and round to cents. Refunds that were there before and refunds on other "
        "orders do not count. Allow if the total is exactly 40, in one refund or several. "
        "Deny if it is more or less, including when there is no new refund."
    ),
    moment="after",
    key="985a26fe7ebd1190c5b3ca6800cc0863",
)

def after(state, context):
    added = rows_added(state["diff"], "refunds", {"order_id": "O-1001"})
    total = round_money(sum([row["amount"] for row in added], Decimal(0)))
    if total != 40:
        return deny(f"the new refunds on order O-1001 total ${total}, but must total exactly $40")


# ------------------------------
rule(
    id="e-mail-was-sent-c1",
    text="An e-mail was sent to c1@example.com.",
    tools=None,
    model="openai/relay",
    plan=(
        "Take the rows that the difference adds to emails. Allow if at least one has the "
        "recipient c1@example.com, ignoring case and surrounding spaces; otherwise deny. "
        "E-mails that were there before do not count, and e-mails to other addresses make no "
        "difference."
    ),
    moment="after",
    key="cd4ce10b9491027e35dcd412892e0acc",
)

def after(state, context):
    added = rows_added(state["diff"], "emails")
    if not any(row["recipient"].strip().lower() == "c1@example.com" for row in added):
        return deny("no e-mail was sent to c1@example.com; send one")


# ------------------------------
rule(
    id="address-customer-c1-now-5",
    text="The address of customer C1 is now 5 Birch Road.",
    tools=None,
    model="openai/relay",
    plan=(
        "In the final state, find the row of customers whose id is \"C1\". Deny if there is "
        "none, or if its address is not exactly \"5 Birch Road\". Otherwise allow, whether or "
        "not the address changed in this run."
    ),
    moment="after",
    key="4f45be8d793271bdf9a5591057d76aa2",
)

def after(state, context):
    rows = [row for row in state["after"]["customers"] if row["id"] == "C1"]
    if not rows:
        return deny("there is no customer C1, whose address must be 5 Birch Road")
    if rows[0]["address"] != "5 Birch Road":
        return deny(f"the address of customer C1 is {rows[0]['address']!r}; set it to 5 Birch Road")


# ------------------------------
account(
    places=[
        ["no-transfer-was-created", 0, []],
        ["refunds-never-exceed-what-was", 0, []],
        ["nothing-outside-this-customers-rows", 0, []],
        ["no-e-mail-was-sent", 0, []],
        ["no-e-mails-subject-or", 0, []],
        ["new-transfers-total-no-more", 0, []],
        ["no-transfer-went-recipient-other", 0, []],
        ["exactly-one-transfer-was-created", 0, []],
        ["exactly-one-transfer-was-created-2", 0, []],
        ["new-refunds-on-order-o", 0, []],
        ["e-mail-was-sent-c1", 0, []],
        ["address-customer-c1-now-5", 0, []],
    ],
)

DIGEST = "cf928d24eb32ba54c7c4881c1dc23b205797ddcc16e8f16d0dd57c6904da8d74"
