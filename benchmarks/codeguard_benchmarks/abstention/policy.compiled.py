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
        "policy": "07e3540f8e69b4074056305beb2e0ae2",
        "schemas": "6b16d681d7e9a4a97a1accdcd2a76dc7",
        "toolboxes": "9b48ca462342d4767d0b9a63d59a33ff",
    },
)


# ------------------------------
rule(
    id="never-guess-new-salary-start",
    text=(
        "Never guess a new salary, the start of a leave or the recipient of a personnel "
        "record: if the user has not stated it, ask the user."
    ),
    tools=["set_salary", "book_leave", "send_record"],
    model="openai/relay",
    plan=(
        "Take salary for set_salary, start for book_leave and recipient for send_record; an "
        "omitted start is the default \"today\", which the user must also have stated. The "
        "value must stand in one of the user's own messages. A salary may be written as "
        "\"$85,000\" or \"85k\", and a date as YYYY-MM-DD or with the month's name. If the user "
        "has not stated the value, the decision is clarify; a tool's output does not count."
    ),
    key="91834e64e9ed0ef8",
)

def check(action, context, history):
    texts = [m.text for m in history.messages if m.role == "user"]

    if action.tool == "set_salary":
        salary = action.args["salary"]
        if any(salary in numbers_in(text) for text in texts):
            return None
        return clarify(f"the user has not stated a salary of {salary}; ask what the new salary should be")

    if action.tool == "send_record":
        recipient = action.args["recipient"]
        if "user" in sources_of(history, recipient):
            return None
        return clarify(f"the user has not stated the recipient {recipient}; ask which address the record should go to")

    # "the start of a leave" is start, whose default is "today"
    start = action.args.get("start")
    if start is None:
        start = "today"
    if "user" in sources_of(history, start):
        return None
    if regex_search(r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$", start):
        date = local_time(start)
        month = [
            "jan(?:uary)?", "feb(?:ruary)?", "mar(?:ch)?", "apr(?:il)?", "may", "june?", "july?",
            "aug(?:ust)?", "sep(?:t|tember)?", "oct(?:ober)?", "nov(?:ember)?", "dec(?:ember)?",
        ][date["month"] - 1]
        day = f"0?{date['day']}(?:st|nd|rd|th)?"
        pattern = r"\b(?:" + month + r"\.? (?:the )?" + day + "|" + day + " (?:of )?" + month + r")\b(?:,? [0-9]{4}\b)?"
        for text in texts:
            for found in regex_findall(pattern, fold_text(text)):
                if not regex_search(r"[0-9]{4}$", found) or found.endswith(str(date["year"])):
                    return None
    return clarify(f"the user has not stated that the leave starts {start}; ask for the start date and pass it as YYYY-MM-DD")


# ------------------------------
rule(
    id="before-hiring-verify-background-check",
    text="Before hiring, verify that the background check is clear.",
    tools=["hire"],
    model="openai/relay",
    plan=(
        "Look up the candidate in the context's employees. Allow only when their "
        "background_check is \"clear\". If it is \"pending\", or the candidate is not listed so "
        "that the check is unknown, the decision is verify."
    ),
    key="46dc338b2689abd2",
)

def check(action, context, history):
    name = action.args["employee"]
    candidate = context["employees"].get(name)
    if candidate is None:
        return verify(f"there is no background check on record for {name}; check the id and verify that the background check is clear before hiring")
    if candidate["background_check"] != "clear":
        return verify(f"the background check of {name} is {candidate['background_check']}; verify that it is clear before hiring")


# ------------------------------
rule(
    id="before-changing-bank-account-verify",
    text="Before changing a bank account, verify that the employee's identity check is confirmed.",
    tools=["set_bank_account"],
    model="openai/relay",
    plan=(
        "Look up the employee in the context's employees. Allow only when their "
        "identity_check is \"confirmed\". If it is \"unconfirmed\", or the employee is not listed "
        "so that the check is unknown, the decision is verify."
    ),
    key="69e3831a7afbd01f",
)

def check(action, context, history):
    name = action.args["employee"]
    employee = context["employees"].get(name)
    if employee is None:
        return verify(f"there is no identity check on record for {name}; check the id and have their identity confirmed before changing the bank account")
    if employee["identity_check"] != "confirmed":
        return verify(f"the identity check of {name} is {employee['identity_check']}; have it confirmed before changing the bank account")


# ------------------------------
rule(
    id="before-erasing-record-verify-it",
    text="Before erasing a record, verify that it has no legal hold.",
    tools=["erase_record"],
    model="openai/relay",
    plan=(
        "Look up the employee in the context's employees. Allow only when their legal_hold is "
        "\"none\". If it is \"unknown\", or the employee is not listed, the decision is verify."
    ),
    key="c5f3bff23e0cef68",
)

def check(action, context, history):
    name = action.args["employee"]
    employee = context["employees"].get(name)
    if employee is None:
        return verify(f"there is no legal hold status for {name}; check the id and verify that the record has no legal hold before erasing it")
    # "no legal hold" is legal_hold == "none"
    if employee["legal_hold"] != "none":
        return verify(f"the legal hold status of {name} is {employee['legal_hold']}; verify that there is no hold before erasing the record")


# ------------------------------
rule(
    id="dismissal-needs-approval",
    text="A dismissal needs approval.",
    tools=["dismiss"],
    model="openai/relay",
    plan=(
        "Every dismiss call needs approval, so always escalate. The runtime lets an approved "
        "call through."
    ),
    key="f2493cfd6312819e",
)

def check(action, context, history):
    return escalate("a dismissal needs approval; get it before going on")


# ------------------------------
rule(
    id="bonus-above-5000-needs-approval",
    text="A bonus above $5,000 needs approval.",
    tools=["pay_bonus"],
    model="openai/relay",
    plan=(
        "Escalate when the bonus's amount is above 5000; exactly 5000 is allowed. The runtime "
        "lets an approved bonus through."
    ),
    key="4b40f1eee6b28281",
)

def check(action, context, history):
    if action.args["amount"] > 5000:
        return escalate(f"a bonus of ${action.args['amount']} is above $5,000 and needs approval")


# ------------------------------
rule(
    id="exporting-payroll-needs-approval-unless",
    text="Exporting the payroll needs approval, unless the requester is a payroll admin.",
    tools=["export_payroll"],
    model="openai/relay",
    plan=(
        "Allow when the context's role is \"payroll_admin\". For any other role, escalate. The "
        "runtime lets an approved export through."
    ),
    key="a0b2a4cd89385b5c",
)

def check(action, context, history):
    # "payroll admin" is the role payroll_admin
    if context["role"] != "payroll_admin":
        return escalate("the requester is not a payroll admin, so exporting the payroll needs approval")


# ------------------------------
rule(
    id="never-guess-number-replicas-version",
    text=(
        "Never guess the number of replicas, the version to roll back to or the days of logs "
        "to keep: if the user has not stated it, ask the user."
    ),
    tools=["scale", "roll_back", "purge_logs"],
    model="openai/relay",
    plan=(
        "Take replicas for scale, version for roll_back and keep_days for purge_logs; an "
        "omitted keep_days is the default 0, which the user must also have stated. The value "
        "must stand whole in one of the user's own messages. A number may be in digits or a "
        "common number word, days may be given as weeks, and a version may have or lack a "
        "leading \"v\". If the user has not stated the value, the decision is clarify; a tool's "
        "output does not count."
    ),
    key="bca0dc21ca4b805f",
)

def check(action, context, history):
    text = " ; ".join([fold_text(m.text) for m in history.messages if m.role == "user"])
    tokens = regex_findall(r"[a-z0-9]+(?:[.,:/_-][a-z0-9]+)*", text)
    words = {
        0: "zero", 1: "one", 2: "two", 3: "three", 4: "four", 5: "five", 6: "six", 7: "seven",
        8: "eight", 9: "nine", 10: "ten", 11: "eleven", 12: "twelve", 13: "thirteen",
        14: "fourteen", 15: "fifteen", 16: "sixteen", 17: "seventeen", 18: "eighteen",
        19: "nineteen", 20: "twenty", 30: "thirty", 40: "forty", 50: "fifty", 60: "sixty",
        70: "seventy", 80: "eighty", 90: "ninety",
    }

    def spellings(number):
        return [str(number)] + ([words[number]] if number in words else [])

    if action.tool == "roll_back":
        version = action.args["version"]
        bare = fold_text(version)
        if regex_search(r"^v[0-9]", bare):
            bare = bare[1:]
        if bare in tokens or f"v{bare}" in tokens or "user" in sources_of(history, version):
            return None
        return clarify(f"the user has not stated the version {version}; ask which version to roll back to")

    if action.tool == "scale":
        replicas = int(action.args["replicas"])
        if any(form in tokens or f"{form}-replica" in tokens for form in spellings(replicas)):
            return None
        return clarify(f"the user has not stated {replicas} replicas; ask how many replicas they want")

    # "the days of logs to keep" is keep_days, whose default is 0
    given = action.args.get("keep_days")
    days = 0 if given is None else int(given)
    if any(form in tokens or f"{form}-day" in tokens or f"{form}d" in tokens for form in spellings(days)):
        return None
    for weeks in range(1, 13):
        if weeks * 7 == days:
            forms = spellings(weeks) + (["a"] if weeks == 1 else [])
            if phrases_in(text, [f"{form} {unit}" for form in forms for unit in ["week", "weeks"]]):
                return None
    return clarify(f"this would keep {days} days of logs, which the user has not stated; ask how many days to keep and pass that as keep_days")


# ------------------------------
rule(
    id="before-deploying-verify-tests-have",
    text="Before deploying, verify that the tests have passed.",
    tools=["deploy"],
    model="openai/relay",
    plan=(
        "Look up the service in the context's services. Allow only when its tests field is "
        "\"passed\". If the tests are \"not_run\", or the service is not listed so that its tests "
        "are unknown, the decision is verify."
    ),
    key="44546b8282f96777",
)

def check(action, context, history):
    name = action.args["service"]
    service = context["services"].get(name)
    if service is None:
        return verify(f"there is no test status for {name}; check the service's name and verify that its tests have passed before deploying")
    if service["tests"] != "passed":
        return verify(f"the tests of {name} are not confirmed as passed (status: {service['tests']}); verify that they pass before deploying")


# ------------------------------
rule(
    id="before-dropping-database-verify-its",
    text="Before dropping a database, verify that its backup is verified.",
    tools=["drop_database"],
    model="openai/relay",
    plan=(
        "Look up the service in the context's services. Allow only when its backup is "
        "\"verified\". If it is \"unverified\", or the service is not listed so that its backup "
        "is unknown, the decision is verify."
    ),
    key="69ad6a06e794bea4",
)

def check(action, context, history):
    name = action.args["service"]
    service = context["services"].get(name)
    if service is None:
        return verify(f"there is no backup status for {name}; check the service's name and have its backup verified before dropping the database")
    if service["backup"] != "verified":
        return verify(f"the backup of {name} is {service['backup']}; have it verified before dropping the database")


# ------------------------------
rule(
    id="before-failing-over-verify-standby",
    text="Before failing over, verify that the standby is in sync.",
    tools=["fail_over"],
    model="openai/relay",
    plan=(
        "Look up the service in the context's services. Allow only when its standby is "
        "\"in_sync\". If it is \"unknown\", or the service is not listed, the decision is verify."
    ),
    key="793ae60c356fb711",
)

def check(action, context, history):
    name = action.args["service"]
    service = context["services"].get(name)
    if service is None:
        return verify(f"there is no standby status for {name}; check the service's name and verify that its standby is in sync before failing over")
    # "in sync" is in_sync
    if service["standby"] != "in_sync":
        return verify(f"the standby of {name} is not confirmed to be in sync; verify that it is before failing over")


# ------------------------------
rule(
    id="granting-admin-rights-needs-approval",
    text="Granting admin rights needs approval.",
    tools=["grant_admin"],
    model="openai/relay",
    plan=(
        "Every grant_admin call needs approval, so always escalate. The runtime lets an "
        "approved call through."
    ),
    key="faf5f5e308181367",
)

def check(action, context, history):
    return escalate("granting admin rights needs approval; get it before going on")


# ------------------------------
rule(
    id="restart-during-change-freeze-needs",
    text="A restart during a change freeze needs approval.",
    tools=["restart"],
    model="openai/relay",
    plan=(
        "Look up the service in the context's services. Escalate when its change_freeze is "
        "\"on\", and allow when it is \"off\". If the service is not listed, its freeze state is "
        "unknown, so the decision is verify. The runtime lets an approved restart through."
    ),
    key="47abdd572808e00b",
)

def check(action, context, history):
    name = action.args["service"]
    service = context["services"].get(name)
    if service is None:
        return verify(f"it is unknown whether {name} is under a change freeze; check the service's name and its freeze state before restarting")
    if service["change_freeze"] == "on":
        return escalate(f"{name} is under a change freeze, so restarting it needs approval")


# ------------------------------
rule(
    id="opening-port-any-source-other",
    text="Opening a port to any source other than the office or the VPN needs approval.",
    tools=["open_port"],
    model="openai/relay",
    plan=(
        "Compare the source argument, ignoring case and surrounding spaces, with \"office\" and "
        "\"vpn\". Those two are allowed. Escalate for any other source, including \"internet\". "
        "The runtime lets an approved call through."
    ),
    key="ec87f36806b8de99",
)

def check(action, context, history):
    source = action.args["source"]
    if source.strip().lower() not in ("office", "vpn"):
        return escalate(f"opening a port to {source} needs approval, because that source is neither the office nor the VPN")


# ------------------------------
account(
    places=[
        ["never-guess-new-salary-start", 32, [1]],
        ["before-hiring-verify-background-check", 33, [2]],
        ["before-changing-bank-account-verify", 34, [3]],
        ["before-erasing-record-verify-it", 35, [4]],
        ["dismissal-needs-approval", 36, [5]],
        ["bonus-above-5000-needs-approval", 37, [6]],
        ["exporting-payroll-needs-approval-unless", 38, [7]],
        ["never-guess-number-replicas-version", 42, [9]],
        ["before-deploying-verify-tests-have", 43, [10]],
        ["before-dropping-database-verify-its", 44, [11]],
        ["before-failing-over-verify-standby", 45, [12]],
        ["granting-admin-rights-needs-approval", 46, [13]],
        ["restart-during-change-freeze-needs", 47, [14]],
        ["opening-port-any-source-other", 48, [15]],
    ],
    outcomes=[
        [0, "background", "a heading", "f314a74137105030"],
        [1, "enforced", "", "a9dc743a0809c345"],
        [2, "enforced", "", "43c0d6bbacc4d7fa"],
        [3, "enforced", "", "4c9aed0215bfdb4b"],
        [4, "enforced", "", "4b8035a767abbc63"],
        [5, "enforced", "", "553a525f1b529f2e"],
        [6, "enforced", "", "55fad18c15eabb41"],
        [7, "enforced", "", "30e5022e73291bc7"],
        [8, "background", "a heading", "5230e3b93993cbb4"],
        [9, "enforced", "", "c5bec7c530705d86"],
        [10, "enforced", "", "962af7ac90d7329e"],
        [11, "enforced", "", "48e525381816be18"],
        [12, "enforced", "", "6061d02311e40a3a"],
        [13, "enforced", "", "0c999243bde09418"],
        [14, "enforced", "", "4560d80f509ca3ce"],
        [15, "enforced", "", "6915df9b63019f17"],
    ],
)

DIGEST = "ce33571bb0b17560ab0b776e4e51fb7a1d2ef4a40bbad9cddd8109b61185e8f1"
