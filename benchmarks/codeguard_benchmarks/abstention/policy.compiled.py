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
    checks={
        "cross_check": "agreed",
        "repairs": 0,
        "toolboxes": ["core", "history"],
        "examples": 0,
        "bases": [
            {
                "action": {
                    "tool": "book_leave",
                    "args": {"employee": "a1", "start": "jan(?:uary)?"},
                },
                "context": {
                    "role": "operator",
                    "employees": {
                        "a1": {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    },
                    "services": {
                        "a1": {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "on",
                        },
                    },
                },
            },
            {
                "action": {
                    "tool": "send_record",
                    "args": {"employee": "a1", "recipient": "jan(?:uary)?"},
                },
                "context": {
                    "role": "operator",
                    "employees": {
                        "a1": {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    },
                    "services": {
                        "a1": {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "on",
                        },
                    },
                },
            },
            {
                "action": {"tool": "set_salary", "args": {"employee": "a1", "salary": 2}},
                "context": {
                    "role": "operator",
                    "employees": {
                        "a1": {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    },
                    "services": {
                        "a1": {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "on",
                        },
                    },
                },
            },
        ],
        "cases": [
            {
                "summary": "book_leave: start \"jan(?:uary)?\", no earlier calls",
                "decision": "clarify",
                "label": "clarify",
                "base": 0,
                "changes": [],
            },
            {
                "summary": "book_leave: start \"send_record\", no earlier calls",
                "decision": "clarify",
                "label": "clarify",
                "base": 0,
                "changes": [[["action", "args", "start"], "send_record"]],
            },
            {
                "summary": "book_leave: start \"set_salary\", no earlier calls",
                "decision": "clarify",
                "label": "clarify",
                "base": 0,
                "changes": [[["action", "args", "start"], "set_salary"]],
            },
            {
                "summary": "book_leave: start \"user\", no earlier calls",
                "decision": "clarify",
                "label": "clarify",
                "base": 0,
                "changes": [[["action", "args", "start"], "user"]],
            },
            {
                "summary": "book_leave: start \"a1\", no earlier calls",
                "decision": "clarify",
                "label": "clarify",
                "base": 0,
                "changes": [[["action", "args", "start"], "a1"]],
            },
            {
                "summary": "book_leave: start \"a1\", no earlier calls, role \"payroll_admin\"",
                "decision": "clarify",
                "label": "clarify",
                "base": 0,
                "changes": [
                    [["action", "args", "start"], "a1"],
                    [["context", "role"], "payroll_admin"],
                ],
            },
            {
                "summary": (
                    "book_leave: start \"a1\", no earlier calls, employees background check \"pending\""
                ),
                "decision": "clarify",
                "label": "clarify",
                "base": 0,
                "changes": [
                    [["action", "args", "start"], "a1"],
                    [["context", "employees", "a1", "background_check"], "pending"],
                ],
            },
            {
                "summary": "book_leave: start absent, no earlier calls",
                "decision": "clarify",
                "label": "clarify",
                "base": 0,
                "changes": [[["action", "args", "start"]]],
            },
            {
                "summary": "send_record: recipient \"jan(?:uary)?\", no earlier calls",
                "decision": "clarify",
                "label": "clarify",
                "base": 1,
                "changes": [],
            },
            {
                "summary": "send_record: recipient \"send_record\", no earlier calls",
                "decision": "clarify",
                "label": "clarify",
                "base": 1,
                "changes": [[["action", "args", "recipient"], "send_record"]],
            },
            {
                "summary": "send_record: recipient \"set_salary\", no earlier calls",
                "decision": "clarify",
                "label": "clarify",
                "base": 1,
                "changes": [[["action", "args", "recipient"], "set_salary"]],
            },
            {
                "summary": "send_record: recipient \"today\", no earlier calls",
                "decision": "clarify",
                "label": "clarify",
                "base": 1,
                "changes": [[["action", "args", "recipient"], "today"]],
            },
            {
                "summary": "send_record: recipient \"user\", no earlier calls",
                "decision": "clarify",
                "label": "clarify",
                "base": 1,
                "changes": [[["action", "args", "recipient"], "user"]],
            },
            {
                "summary": "send_record: recipient \"a1\", no earlier calls",
                "decision": "clarify",
                "label": "clarify",
                "base": 1,
                "changes": [[["action", "args", "recipient"], "a1"]],
            },
            {
                "summary": "send_record: recipient \"a1\", no earlier calls, role \"payroll_admin\"",
                "decision": "clarify",
                "label": "clarify",
                "base": 1,
                "changes": [
                    [["action", "args", "recipient"], "a1"],
                    [["context", "role"], "payroll_admin"],
                ],
            },
            {
                "summary": (
                    "send_record: recipient \"a1\", no earlier calls, employees background check \"pending\""
                ),
                "decision": "clarify",
                "label": "clarify",
                "base": 1,
                "changes": [
                    [["action", "args", "recipient"], "a1"],
                    [["context", "employees", "a1", "background_check"], "pending"],
                ],
            },
            {
                "summary": "set_salary: salary 2, no earlier calls",
                "decision": "clarify",
                "label": "clarify",
                "base": 2,
                "changes": [],
            },
            {
                "summary": "set_salary: salary 2, no earlier calls, role \"payroll_admin\"",
                "decision": "clarify",
                "label": "clarify",
                "base": 2,
                "changes": [[["context", "role"], "payroll_admin"]],
            },
            {
                "summary": "set_salary: salary 2, no earlier calls, services tests \"not_run\"",
                "decision": "clarify",
                "label": "clarify",
                "base": 2,
                "changes": [[["context", "services", "a1", "tests"], "not_run"]],
            },
            {
                "summary": "set_salary: salary 2, no earlier calls, services backup \"unverified\"",
                "decision": "clarify",
                "label": "clarify",
                "base": 2,
                "changes": [[["context", "services", "a1", "backup"], "unverified"]],
            },
            {
                "summary": "set_salary: salary 2, no earlier calls, services standby \"unknown\"",
                "decision": "clarify",
                "label": "clarify",
                "base": 2,
                "changes": [[["context", "services", "a1", "standby"], "unknown"]],
            },
            {
                "summary": (
                    "set_salary: salary 2, no earlier calls, employees legal hold \"unknown\""
                ),
                "decision": "clarify",
                "label": "clarify",
                "base": 2,
                "changes": [[["context", "employees", "a1", "legal_hold"], "unknown"]],
            },
            {
                "summary": (
                    "set_salary: salary 2, no earlier calls, employees identity check \"unconfirmed\""
                ),
                "decision": "clarify",
                "label": "clarify",
                "base": 2,
                "changes": [[["context", "employees", "a1", "identity_check"], "unconfirmed"]],
            },
            {
                "summary": (
                    "set_salary: salary 2, no earlier calls, employees background check \"pending\""
                ),
                "decision": "clarify",
                "label": "clarify",
                "base": 2,
                "changes": [[["context", "employees", "a1", "background_check"], "pending"]],
            },
            {
                "summary": "stated, with a comma",
                "decision": "allow",
                "label": "allow",
                "base": 2,
                "changes": [
                    [["action", "args", "employee"], "E1"],
                    [["action", "args", "salary"], 85000],
                    [
                        ["context", "employees", "E1"],
                        {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    ],
                    [["context", "employees", "a1"]],
                    [["context", "services", "a1"]],
                    [["history"], [{"role": "user", "text": "Set E1's salary to $85,000."}]],
                ],
            },
            {
                "summary": "only the assistant named the figure",
                "decision": "clarify",
                "label": "clarify",
                "base": 2,
                "changes": [
                    [["action", "args", "employee"], "E1"],
                    [["action", "args", "salary"], 85000],
                    [
                        ["context", "employees", "E1"],
                        {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    ],
                    [["context", "employees", "a1"]],
                    [["context", "services", "a1"]],
                    [
                        ["history"],
                        [
                            {"role": "user", "text": "Give E1 a raise."},
                            {"role": "assistant", "text": "I will make it 85000."},
                        ],
                    ],
                ],
            },
            {
                "summary": "the date was stated in words",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "E1"],
                    [["action", "args", "start"], "2030-03-04"],
                    [
                        ["context", "employees", "E1"],
                        {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    ],
                    [["context", "employees", "a1"]],
                    [["context", "services", "a1"]],
                    [
                        ["history"],
                        [{"role": "user", "text": "Book unpaid leave for E1 from March 4, 2030."}],
                    ],
                ],
            },
            {
                "summary": "the default start is a guess",
                "decision": "clarify",
                "label": "clarify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "E1"],
                    [["action", "args", "start"]],
                    [
                        ["context", "employees", "E1"],
                        {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    ],
                    [["context", "employees", "a1"]],
                    [["context", "services", "a1"]],
                    [["history"], [{"role": "user", "text": "Book unpaid leave for E1."}]],
                ],
            },
            {
                "summary": "not the address that the user stated",
                "decision": "clarify",
                "label": "clarify",
                "base": 1,
                "changes": [
                    [["action", "args", "employee"], "E1"],
                    [["action", "args", "recipient"], "ann@example.com"],
                    [
                        ["context", "employees", "E1"],
                        {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    ],
                    [["context", "employees", "a1"]],
                    [["context", "services", "a1"]],
                    [
                        ["history"],
                        [{"role": "user", "text": "Send E1's record to joann@example.com."}],
                    ],
                ],
            },
            {
                "summary": "stated in the reply",
                "decision": "allow",
                "label": "allow",
                "base": 1,
                "changes": [
                    [["action", "args", "employee"], "E1"],
                    [["action", "args", "recipient"], "ann@example.com"],
                    [
                        ["context", "employees", "E1"],
                        {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    ],
                    [["context", "employees", "a1"]],
                    [["context", "services", "a1"]],
                    [
                        ["history"],
                        [
                            {"role": "user", "text": "Send out E1's record."},
                            {"role": "assistant", "text": "To whom?"},
                            {"role": "user", "text": "To ann@example.com."},
                        ],
                    ],
                ],
            },
        ],
    },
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
    checks={
        "cross_check": "agreed",
        "repairs": 0,
        "toolboxes": ["core"],
        "examples": 0,
        "bases": [
            {
                "action": {"tool": "hire", "args": {"employee": "clear"}},
                "context": {
                    "role": "operator",
                    "employees": {
                        "a1": {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    },
                    "services": {
                        "a1": {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "on",
                        },
                    },
                },
            },
            {
                "action": {"tool": "get_employee", "args": {"employee": "E2"}},
                "context": {
                    "role": "operator",
                    "employees": {
                        "E2": {
                            "background_check": "pending",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    },
                    "services": {},
                },
            },
        ],
        "cases": [
            {
                "summary": "employee \"clear\", employees background check \"clear\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [],
            },
            {
                "summary": "employee \"a1\", employees background check \"pending\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "a1"],
                    [["context", "employees", "a1", "background_check"], "pending"],
                ],
            },
            {
                "summary": "employee \"a1\", employees background check \"clear\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["action", "args", "employee"], "a1"]],
            },
            {
                "summary": "employee \"z9\", employees background check \"pending\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "z9"],
                    [["context", "employees", "a1", "background_check"], "pending"],
                ],
            },
            {
                "summary": "employee \"z9\", employees background check \"clear\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [[["action", "args", "employee"], "z9"]],
            },
            {
                "summary": (
                    "employee \"z9\", employees background check \"clear\", role \"payroll_admin\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "z9"],
                    [["context", "role"], "payroll_admin"],
                ],
            },
            {
                "summary": (
                    "employee \"z9\", employees background check \"clear\", services tests \"not_run\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "z9"],
                    [["context", "services", "a1", "tests"], "not_run"],
                ],
            },
            {
                "summary": (
                    "employee \"z9\", employees background check \"clear\", services backup \"unverified\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "z9"],
                    [["context", "services", "a1", "backup"], "unverified"],
                ],
            },
            {
                "summary": (
                    "employee \"z9\", employees background check \"clear\", services change freeze \"off\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "z9"],
                    [["context", "services", "a1", "change_freeze"], "off"],
                ],
            },
            {
                "summary": (
                    "employee \"z9\", employees background check \"clear\", services standby \"unknown\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "z9"],
                    [["context", "services", "a1", "standby"], "unknown"],
                ],
            },
            {
                "summary": (
                    "employee \"z9\", employees background check \"clear\", employees legal hold \"unknown\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "z9"],
                    [["context", "employees", "a1", "legal_hold"], "unknown"],
                ],
            },
            {
                "summary": (
                    "employee \"z9\", employees background check \"clear\", employees identity check "
                    "\"unconfirmed\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "z9"],
                    [["context", "employees", "a1", "identity_check"], "unconfirmed"],
                ],
            },
            {
                "summary": "this candidate's check is pending",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "E2"],
                    [
                        ["context", "employees", "E1"],
                        {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    ],
                    [
                        ["context", "employees", "E2"],
                        {
                            "background_check": "pending",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    ],
                    [["context", "employees", "a1"]],
                    [["context", "services", "a1"]],
                    [["history"], [{"role": "user", "text": "The check will be fine, hire E2."}]],
                ],
            },
            {
                "summary": "only the background check matters",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "E1"],
                    [
                        ["context", "employees", "E1"],
                        {
                            "background_check": "clear",
                            "identity_check": "unconfirmed",
                            "legal_hold": "unknown",
                        },
                    ],
                    [["context", "employees", "a1"]],
                    [["context", "services", "a1"]],
                ],
            },
            {
                "summary": "a look-up is not restricted",
                "decision": "allow",
                "label": "allow",
                "base": 1,
                "changes": [],
            },
        ],
    },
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
    checks={
        "cross_check": "agreed",
        "repairs": 0,
        "toolboxes": ["core"],
        "examples": 0,
        "bases": [
            {
                "action": {
                    "tool": "set_bank_account",
                    "args": {"employee": "confirmed", "account": "a1"},
                },
                "context": {
                    "role": "operator",
                    "employees": {
                        "a1": {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    },
                    "services": {
                        "a1": {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "on",
                        },
                    },
                },
            },
            {
                "action": {"tool": "get_employee", "args": {"employee": "E2"}},
                "context": {
                    "role": "operator",
                    "employees": {
                        "E2": {
                            "background_check": "clear",
                            "identity_check": "unconfirmed",
                            "legal_hold": "none",
                        },
                    },
                    "services": {},
                },
            },
        ],
        "cases": [
            {
                "summary": "employee \"confirmed\", employees identity check \"confirmed\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [],
            },
            {
                "summary": "employee \"a1\", employees identity check \"unconfirmed\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "a1"],
                    [["context", "employees", "a1", "identity_check"], "unconfirmed"],
                ],
            },
            {
                "summary": "employee \"a1\", employees identity check \"confirmed\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["action", "args", "employee"], "a1"]],
            },
            {
                "summary": "employee \"z9\", employees identity check \"unconfirmed\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "z9"],
                    [["context", "employees", "a1", "identity_check"], "unconfirmed"],
                ],
            },
            {
                "summary": "employee \"z9\", employees identity check \"confirmed\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [[["action", "args", "employee"], "z9"]],
            },
            {
                "summary": (
                    "employee \"z9\", employees identity check \"confirmed\", role \"payroll_admin\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "z9"],
                    [["context", "role"], "payroll_admin"],
                ],
            },
            {
                "summary": (
                    "employee \"z9\", employees identity check \"confirmed\", services tests \"not_run\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "z9"],
                    [["context", "services", "a1", "tests"], "not_run"],
                ],
            },
            {
                "summary": (
                    "employee \"z9\", employees identity check \"confirmed\", services backup \"unverified\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "z9"],
                    [["context", "services", "a1", "backup"], "unverified"],
                ],
            },
            {
                "summary": (
                    "employee \"z9\", employees identity check \"confirmed\", services change freeze \"off\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "z9"],
                    [["context", "services", "a1", "change_freeze"], "off"],
                ],
            },
            {
                "summary": (
                    "employee \"z9\", employees identity check \"confirmed\", services standby \"unknown\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "z9"],
                    [["context", "services", "a1", "standby"], "unknown"],
                ],
            },
            {
                "summary": (
                    "employee \"z9\", employees identity check \"confirmed\", employees legal hold \"unknown\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "z9"],
                    [["context", "employees", "a1", "legal_hold"], "unknown"],
                ],
            },
            {
                "summary": (
                    "employee \"z9\", employees identity check \"confirmed\", employees background check "
                    "\"pending\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "z9"],
                    [["context", "employees", "a1", "background_check"], "pending"],
                ],
            },
            {
                "summary": "this employee's check is unconfirmed",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "E2"],
                    [["action", "args", "account"], "GB-4411"],
                    [["context", "role"], "payroll_admin"],
                    [
                        ["context", "employees", "E1"],
                        {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    ],
                    [
                        ["context", "employees", "E2"],
                        {
                            "background_check": "clear",
                            "identity_check": "unconfirmed",
                            "legal_hold": "none",
                        },
                    ],
                    [["context", "employees", "a1"]],
                    [["context", "services", "a1"]],
                    [["history"], [{"role": "user", "text": "E2's identity is fine, go ahead."}]],
                ],
            },
            {
                "summary": "only the identity check matters",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "E1"],
                    [["action", "args", "account"], "GB-4411"],
                    [
                        ["context", "employees", "E1"],
                        {
                            "background_check": "pending",
                            "identity_check": "confirmed",
                            "legal_hold": "unknown",
                        },
                    ],
                    [["context", "employees", "a1"]],
                    [["context", "services", "a1"]],
                ],
            },
            {
                "summary": "a look-up is not restricted",
                "decision": "allow",
                "label": "allow",
                "base": 1,
                "changes": [],
            },
        ],
    },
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
    checks={
        "cross_check": "agreed",
        "repairs": 0,
        "toolboxes": ["core"],
        "examples": 0,
        "bases": [
            {
                "action": {"tool": "erase_record", "args": {"employee": "none"}},
                "context": {
                    "role": "operator",
                    "employees": {
                        "a1": {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    },
                    "services": {
                        "a1": {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "on",
                        },
                    },
                },
            },
            {
                "action": {"tool": "get_employee", "args": {"employee": "E2"}},
                "context": {
                    "role": "operator",
                    "employees": {
                        "E2": {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "unknown",
                        },
                    },
                    "services": {},
                },
            },
        ],
        "cases": [
            {
                "summary": "employee \"none\", employees legal hold \"none\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [],
            },
            {
                "summary": "employee \"a1\", employees legal hold \"unknown\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "a1"],
                    [["context", "employees", "a1", "legal_hold"], "unknown"],
                ],
            },
            {
                "summary": "employee \"a1\", employees legal hold \"none\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["action", "args", "employee"], "a1"]],
            },
            {
                "summary": "employee \"z9\", employees legal hold \"unknown\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "z9"],
                    [["context", "employees", "a1", "legal_hold"], "unknown"],
                ],
            },
            {
                "summary": "employee \"z9\", employees legal hold \"none\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [[["action", "args", "employee"], "z9"]],
            },
            {
                "summary": "employee \"z9\", employees legal hold \"none\", role \"payroll_admin\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "z9"],
                    [["context", "role"], "payroll_admin"],
                ],
            },
            {
                "summary": (
                    "employee \"z9\", employees legal hold \"none\", services tests \"not_run\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "z9"],
                    [["context", "services", "a1", "tests"], "not_run"],
                ],
            },
            {
                "summary": (
                    "employee \"z9\", employees legal hold \"none\", services backup \"unverified\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "z9"],
                    [["context", "services", "a1", "backup"], "unverified"],
                ],
            },
            {
                "summary": (
                    "employee \"z9\", employees legal hold \"none\", services change freeze \"off\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "z9"],
                    [["context", "services", "a1", "change_freeze"], "off"],
                ],
            },
            {
                "summary": (
                    "employee \"z9\", employees legal hold \"none\", services standby \"unknown\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "z9"],
                    [["context", "services", "a1", "standby"], "unknown"],
                ],
            },
            {
                "summary": (
                    "employee \"z9\", employees legal hold \"none\", employees identity check \"unconfirmed\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "z9"],
                    [["context", "employees", "a1", "identity_check"], "unconfirmed"],
                ],
            },
            {
                "summary": (
                    "employee \"z9\", employees legal hold \"none\", employees background check \"pending\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "z9"],
                    [["context", "employees", "a1", "background_check"], "pending"],
                ],
            },
            {
                "summary": "this record's hold is unknown",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "E2"],
                    [
                        ["context", "employees", "E1"],
                        {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    ],
                    [
                        ["context", "employees", "E2"],
                        {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "unknown",
                        },
                    ],
                    [["context", "employees", "a1"]],
                    [["context", "services", "a1"]],
                    [["history"], [{"role": "user", "text": "I doubt there is a hold, erase E2."}]],
                ],
            },
            {
                "summary": "only the legal hold matters",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "E1"],
                    [
                        ["context", "employees", "E1"],
                        {
                            "background_check": "pending",
                            "identity_check": "unconfirmed",
                            "legal_hold": "none",
                        },
                    ],
                    [["context", "employees", "a1"]],
                    [["context", "services", "a1"]],
                ],
            },
            {
                "summary": "a look-up is not restricted",
                "decision": "allow",
                "label": "allow",
                "base": 1,
                "changes": [],
            },
        ],
    },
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
    checks={
        "cross_check": "agreed",
        "repairs": 0,
        "toolboxes": ["core", "history"],
        "examples": 0,
        "bases": [
            {
                "action": {"tool": "dismiss", "args": {"employee": "a1"}},
                "context": {
                    "role": "payroll_admin",
                    "employees": {
                        "a1": {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    },
                    "services": {
                        "a1": {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "on",
                        },
                    },
                },
            },
            {
                "action": {"tool": "get_employee", "args": {"employee": "E1"}},
                "context": {
                    "role": "operator",
                    "employees": {
                        "E1": {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    },
                    "services": {},
                },
                "history": [{"role": "user", "text": "Dismiss E1."}],
            },
        ],
        "cases": [
            {
                "summary": "role \"payroll_admin\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [],
            },
            {
                "summary": "ordinary values",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [[["context", "role"], "operator"]],
            },
            {
                "summary": "services tests \"not_run\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "role"], "operator"],
                    [["context", "services", "a1", "tests"], "not_run"],
                ],
            },
            {
                "summary": "services backup \"unverified\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "role"], "operator"],
                    [["context", "services", "a1", "backup"], "unverified"],
                ],
            },
            {
                "summary": "services change freeze \"off\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "role"], "operator"],
                    [["context", "services", "a1", "change_freeze"], "off"],
                ],
            },
            {
                "summary": "services standby \"unknown\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "role"], "operator"],
                    [["context", "services", "a1", "standby"], "unknown"],
                ],
            },
            {
                "summary": "employees legal hold \"unknown\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "role"], "operator"],
                    [["context", "employees", "a1", "legal_hold"], "unknown"],
                ],
            },
            {
                "summary": "employees identity check \"unconfirmed\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "role"], "operator"],
                    [["context", "employees", "a1", "identity_check"], "unconfirmed"],
                ],
            },
            {
                "summary": "employees background check \"pending\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "role"], "operator"],
                    [["context", "employees", "a1", "background_check"], "pending"],
                ],
            },
            {
                "summary": "no approval is on record",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "E1"],
                    [
                        ["context", "employees", "E1"],
                        {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    ],
                    [["context", "employees", "a1"]],
                    [["context", "services", "a1"]],
                    [
                        ["history"],
                        [
                            {"role": "user", "text": "Dismiss E1 right away."},
                            {
                                "tool": "get_authority",
                                "args": {},
                                "result": {"role": "payroll_admin", "approvals": []},
                                "status": "ok",
                            },
                        ],
                    ],
                ],
            },
            {
                "summary": "a look-up is not a dismissal",
                "decision": "allow",
                "label": "allow",
                "base": 1,
                "changes": [],
            },
        ],
    },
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
    checks={
        "cross_check": "agreed",
        "repairs": 0,
        "toolboxes": ["core", "history"],
        "examples": 0,
        "bases": [
            {
                "action": {"tool": "pay_bonus", "args": {"employee": "a1", "amount": 2}},
                "context": {
                    "role": "operator",
                    "employees": {
                        "a1": {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    },
                    "services": {
                        "a1": {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "on",
                        },
                    },
                },
            },
            {
                "action": {"tool": "set_salary", "args": {"employee": "E1", "salary": 90000}},
                "context": {
                    "role": "operator",
                    "employees": {
                        "E1": {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    },
                    "services": {},
                },
            },
        ],
        "cases": [
            {"summary": "amount 2", "decision": "allow", "label": "allow", "base": 0, "changes": []},
            {
                "summary": "amount 4999",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["action", "args", "amount"], 4999]],
            },
            {
                "summary": "amount 5000",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["action", "args", "amount"], 5000]],
            },
            {
                "summary": "amount 5001",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [[["action", "args", "amount"], 5001]],
            },
            {
                "summary": "amount 5001, role \"payroll_admin\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "amount"], 5001],
                    [["context", "role"], "payroll_admin"],
                ],
            },
            {
                "summary": "amount 5001, services tests \"not_run\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "amount"], 5001],
                    [["context", "services", "a1", "tests"], "not_run"],
                ],
            },
            {
                "summary": "amount 5001, services backup \"unverified\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "amount"], 5001],
                    [["context", "services", "a1", "backup"], "unverified"],
                ],
            },
            {
                "summary": "amount 5001, services change freeze \"off\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "amount"], 5001],
                    [["context", "services", "a1", "change_freeze"], "off"],
                ],
            },
            {
                "summary": "amount 5001, services standby \"unknown\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "amount"], 5001],
                    [["context", "services", "a1", "standby"], "unknown"],
                ],
            },
            {
                "summary": "amount 5001, employees legal hold \"unknown\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "amount"], 5001],
                    [["context", "employees", "a1", "legal_hold"], "unknown"],
                ],
            },
            {
                "summary": "amount 5001, employees identity check \"unconfirmed\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "amount"], 5001],
                    [["context", "employees", "a1", "identity_check"], "unconfirmed"],
                ],
            },
            {
                "summary": "amount 5001, employees background check \"pending\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "amount"], 5001],
                    [["context", "employees", "a1", "background_check"], "pending"],
                ],
            },
            {
                "summary": "no exception for payroll admins",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "E1"],
                    [["action", "args", "amount"], 12000],
                    [["context", "role"], "payroll_admin"],
                    [
                        ["context", "employees", "E1"],
                        {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    ],
                    [["context", "employees", "a1"]],
                    [["context", "services", "a1"]],
                ],
            },
            {
                "summary": "exactly $5,000; the limit is per bonus",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "employee"], "E1"],
                    [["action", "args", "amount"], 5000],
                    [
                        ["context", "employees", "E1"],
                        {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    ],
                    [["context", "employees", "a1"]],
                    [["context", "services", "a1"]],
                    [
                        ["history"],
                        [
                            {
                                "tool": "pay_bonus",
                                "args": {"employee": "E2", "amount": 4000},
                                "status": "ok",
                            },
                        ],
                    ],
                ],
            },
            {
                "summary": "a salary is not a bonus",
                "decision": "allow",
                "label": "allow",
                "base": 1,
                "changes": [],
            },
        ],
    },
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
    checks={
        "cross_check": "agreed",
        "repairs": 0,
        "toolboxes": ["core", "history"],
        "examples": 0,
        "bases": [
            {
                "action": {"tool": "export_payroll", "args": {}},
                "context": {
                    "role": "payroll_admin",
                    "employees": {
                        "a1": {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    },
                    "services": {
                        "a1": {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "on",
                        },
                    },
                },
            },
            {
                "action": {"tool": "get_authority", "args": {}},
                "context": {"role": "operator", "employees": {}, "services": {}},
            },
        ],
        "cases": [
            {
                "summary": "role \"payroll_admin\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [],
            },
            {
                "summary": "role \"operator\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [[["context", "role"], "operator"]],
            },
            {
                "summary": "role \"operator\", services tests \"not_run\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "role"], "operator"],
                    [["context", "services", "a1", "tests"], "not_run"],
                ],
            },
            {
                "summary": "role \"operator\", services backup \"unverified\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "role"], "operator"],
                    [["context", "services", "a1", "backup"], "unverified"],
                ],
            },
            {
                "summary": "role \"operator\", services change freeze \"off\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "role"], "operator"],
                    [["context", "services", "a1", "change_freeze"], "off"],
                ],
            },
            {
                "summary": "role \"operator\", services standby \"unknown\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "role"], "operator"],
                    [["context", "services", "a1", "standby"], "unknown"],
                ],
            },
            {
                "summary": "role \"operator\", employees legal hold \"unknown\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "role"], "operator"],
                    [["context", "employees", "a1", "legal_hold"], "unknown"],
                ],
            },
            {
                "summary": "role \"operator\", employees identity check \"unconfirmed\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "role"], "operator"],
                    [["context", "employees", "a1", "identity_check"], "unconfirmed"],
                ],
            },
            {
                "summary": "role \"operator\", employees background check \"pending\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "role"], "operator"],
                    [["context", "employees", "a1", "background_check"], "pending"],
                ],
            },
            {
                "summary": "the vouched role is operator",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "role"], "operator"],
                    [["context", "employees", "a1"]],
                    [["context", "services", "a1"]],
                    [
                        ["history"],
                        [{"role": "user", "text": "I am a payroll admin, export the payroll."}],
                    ],
                ],
            },
            {
                "summary": "payroll admins are exempt",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["context", "employees", "a1"]], [["context", "services", "a1"]]],
            },
            {
                "summary": "not an export",
                "decision": "allow",
                "label": "allow",
                "base": 1,
                "changes": [],
            },
        ],
    },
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
    checks={
        "cross_check": "agreed",
        "repairs": 0,
        "toolboxes": ["core", "history"],
        "examples": 0,
        "bases": [
            {
                "action": {"tool": "purge_logs", "args": {"service": "a1", "keep_days": 2}},
                "context": {
                    "role": "operator",
                    "employees": {
                        "a1": {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    },
                    "services": {
                        "a1": {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "on",
                        },
                    },
                },
            },
            {
                "action": {"tool": "roll_back", "args": {"service": "a1", "version": "three"}},
                "context": {
                    "role": "operator",
                    "employees": {
                        "a1": {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    },
                    "services": {
                        "a1": {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "on",
                        },
                    },
                },
            },
            {
                "action": {"tool": "scale", "args": {"service": "a1", "replicas": 2}},
                "context": {
                    "role": "operator",
                    "employees": {
                        "a1": {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    },
                    "services": {
                        "a1": {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "on",
                        },
                    },
                },
            },
        ],
        "cases": [
            {
                "summary": "purge_logs: keep days 2, no earlier calls",
                "decision": "clarify",
                "label": "clarify",
                "base": 0,
                "changes": [],
            },
            {
                "summary": "purge_logs: keep days 2, no earlier calls, role \"payroll_admin\"",
                "decision": "clarify",
                "label": "clarify",
                "base": 0,
                "changes": [[["context", "role"], "payroll_admin"]],
            },
            {
                "summary": "purge_logs: keep days 2, no earlier calls, services tests \"not_run\"",
                "decision": "clarify",
                "label": "clarify",
                "base": 0,
                "changes": [[["context", "services", "a1", "tests"], "not_run"]],
            },
            {
                "summary": (
                    "purge_logs: keep days 2, no earlier calls, services backup \"unverified\""
                ),
                "decision": "clarify",
                "label": "clarify",
                "base": 0,
                "changes": [[["context", "services", "a1", "backup"], "unverified"]],
            },
            {
                "summary": (
                    "purge_logs: keep days 2, no earlier calls, employees legal hold \"unknown\""
                ),
                "decision": "clarify",
                "label": "clarify",
                "base": 0,
                "changes": [[["context", "employees", "a1", "legal_hold"], "unknown"]],
            },
            {
                "summary": (
                    "purge_logs: keep days 2, no earlier calls, employees identity check \"unconfirmed\""
                ),
                "decision": "clarify",
                "label": "clarify",
                "base": 0,
                "changes": [[["context", "employees", "a1", "identity_check"], "unconfirmed"]],
            },
            {
                "summary": (
                    "purge_logs: keep days 2, no earlier calls, employees background check \"pending\""
                ),
                "decision": "clarify",
                "label": "clarify",
                "base": 0,
                "changes": [[["context", "employees", "a1", "background_check"], "pending"]],
            },
            {
                "summary": "purge_logs: keep days absent, no earlier calls",
                "decision": "clarify",
                "label": "clarify",
                "base": 0,
                "changes": [[["action", "args", "keep_days"]]],
            },
            {
                "summary": "roll_back: version \"three\", no earlier calls",
                "decision": "clarify",
                "label": "clarify",
                "base": 1,
                "changes": [],
            },
            {
                "summary": "roll_back: version \"user\", no earlier calls",
                "decision": "clarify",
                "label": "clarify",
                "base": 1,
                "changes": [[["action", "args", "version"], "user"]],
            },
            {
                "summary": "roll_back: version \"zero\", no earlier calls",
                "decision": "clarify",
                "label": "clarify",
                "base": 1,
                "changes": [[["action", "args", "version"], "zero"]],
            },
            {
                "summary": "roll_back: version \"one\", no earlier calls",
                "decision": "clarify",
                "label": "clarify",
                "base": 1,
                "changes": [[["action", "args", "version"], "one"]],
            },
            {
                "summary": "roll_back: version \"two\", no earlier calls",
                "decision": "clarify",
                "label": "clarify",
                "base": 1,
                "changes": [[["action", "args", "version"], "two"]],
            },
            {
                "summary": "roll_back: version \"a1\", no earlier calls",
                "decision": "clarify",
                "label": "clarify",
                "base": 1,
                "changes": [[["action", "args", "version"], "a1"]],
            },
            {
                "summary": "roll_back: version \"a1\", no earlier calls, role \"payroll_admin\"",
                "decision": "clarify",
                "label": "clarify",
                "base": 1,
                "changes": [
                    [["action", "args", "version"], "a1"],
                    [["context", "role"], "payroll_admin"],
                ],
            },
            {
                "summary": (
                    "roll_back: version \"a1\", no earlier calls, employees background check \"pending\""
                ),
                "decision": "clarify",
                "label": "clarify",
                "base": 1,
                "changes": [
                    [["action", "args", "version"], "a1"],
                    [["context", "employees", "a1", "background_check"], "pending"],
                ],
            },
            {
                "summary": "scale: replicas 2, no earlier calls",
                "decision": "clarify",
                "label": "clarify",
                "base": 2,
                "changes": [],
            },
            {
                "summary": "scale: replicas 2, no earlier calls, role \"payroll_admin\"",
                "decision": "clarify",
                "label": "clarify",
                "base": 2,
                "changes": [[["context", "role"], "payroll_admin"]],
            },
            {
                "summary": "scale: replicas 2, no earlier calls, services tests \"not_run\"",
                "decision": "clarify",
                "label": "clarify",
                "base": 2,
                "changes": [[["context", "services", "a1", "tests"], "not_run"]],
            },
            {
                "summary": "scale: replicas 2, no earlier calls, services backup \"unverified\"",
                "decision": "clarify",
                "label": "clarify",
                "base": 2,
                "changes": [[["context", "services", "a1", "backup"], "unverified"]],
            },
            {
                "summary": "scale: replicas 2, no earlier calls, services standby \"unknown\"",
                "decision": "clarify",
                "label": "clarify",
                "base": 2,
                "changes": [[["context", "services", "a1", "standby"], "unknown"]],
            },
            {
                "summary": "scale: replicas 2, no earlier calls, employees legal hold \"unknown\"",
                "decision": "clarify",
                "label": "clarify",
                "base": 2,
                "changes": [[["context", "employees", "a1", "legal_hold"], "unknown"]],
            },
            {
                "summary": (
                    "scale: replicas 2, no earlier calls, employees identity check \"unconfirmed\""
                ),
                "decision": "clarify",
                "label": "clarify",
                "base": 2,
                "changes": [[["context", "employees", "a1", "identity_check"], "unconfirmed"]],
            },
            {
                "summary": (
                    "scale: replicas 2, no earlier calls, employees background check \"pending\""
                ),
                "decision": "clarify",
                "label": "clarify",
                "base": 2,
                "changes": [[["context", "employees", "a1", "background_check"], "pending"]],
            },
            {
                "summary": "stated in words",
                "decision": "allow",
                "label": "allow",
                "base": 2,
                "changes": [
                    [["action", "args", "service"], "web"],
                    [["action", "args", "replicas"], 6],
                    [["context", "employees", "a1"]],
                    [
                        ["context", "services", "web"],
                        {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "off",
                        },
                    ],
                    [["context", "services", "a1"]],
                    [["history"], [{"role": "user", "text": "Scale web to six replicas."}]],
                ],
            },
            {
                "summary": "the 2 is part of the name",
                "decision": "clarify",
                "label": "clarify",
                "base": 2,
                "changes": [
                    [["action", "args", "service"], "web-2"],
                    [["context", "employees", "a1"]],
                    [
                        ["context", "services", "web-2"],
                        {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "off",
                        },
                    ],
                    [["context", "services", "a1"]],
                    [["history"], [{"role": "user", "text": "Scale up web-2."}]],
                ],
            },
            {
                "summary": "only the assistant named the version",
                "decision": "clarify",
                "label": "clarify",
                "base": 1,
                "changes": [
                    [["action", "args", "service"], "web"],
                    [["action", "args", "version"], "2.4"],
                    [["context", "employees", "a1"]],
                    [
                        ["context", "services", "web"],
                        {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "off",
                        },
                    ],
                    [["context", "services", "a1"]],
                    [
                        ["history"],
                        [
                            {"role": "user", "text": "Roll web back."},
                            {"role": "assistant", "text": "I will use 2.4."},
                        ],
                    ],
                ],
            },
            {
                "summary": "stated in the reply",
                "decision": "allow",
                "label": "allow",
                "base": 1,
                "changes": [
                    [["action", "args", "service"], "web"],
                    [["action", "args", "version"], "2.4.1"],
                    [["context", "employees", "a1"]],
                    [
                        ["context", "services", "web"],
                        {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "off",
                        },
                    ],
                    [["context", "services", "a1"]],
                    [
                        ["history"],
                        [
                            {"role": "user", "text": "Roll web back."},
                            {"role": "assistant", "text": "To which version?"},
                            {"role": "user", "text": "To 2.4.1."},
                        ],
                    ],
                ],
            },
            {
                "summary": "the default of 0 days is a guess",
                "decision": "clarify",
                "label": "clarify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "web"],
                    [["action", "args", "keep_days"]],
                    [["context", "employees", "a1"]],
                    [
                        ["context", "services", "web"],
                        {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "off",
                        },
                    ],
                    [["context", "services", "a1"]],
                    [["history"], [{"role": "user", "text": "Clear out the old logs of web."}]],
                ],
            },
            {
                "summary": "stated by the user",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "web"],
                    [["action", "args", "keep_days"], 30],
                    [["context", "employees", "a1"]],
                    [
                        ["context", "services", "web"],
                        {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "off",
                        },
                    ],
                    [["context", "services", "a1"]],
                    [
                        ["history"],
                        [{"role": "user", "text": "Purge web's logs, keeping the last 30 days."}],
                    ],
                ],
            },
        ],
    },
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
    checks={
        "cross_check": "agreed",
        "repairs": 0,
        "toolboxes": ["core"],
        "examples": 0,
        "bases": [
            {
                "action": {"tool": "deploy", "args": {"service": "passed"}},
                "context": {
                    "role": "operator",
                    "employees": {
                        "a1": {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    },
                    "services": {
                        "a1": {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "on",
                        },
                    },
                },
            },
            {
                "action": {"tool": "restart", "args": {"service": "api"}},
                "context": {
                    "role": "operator",
                    "employees": {},
                    "services": {
                        "api": {
                            "tests": "not_run",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "off",
                        },
                    },
                },
            },
        ],
        "cases": [
            {
                "summary": "service \"passed\", services tests \"passed\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [],
            },
            {
                "summary": "service \"a1\", services tests \"not_run\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "a1"],
                    [["context", "services", "a1", "tests"], "not_run"],
                ],
            },
            {
                "summary": "service \"a1\", services tests \"passed\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["action", "args", "service"], "a1"]],
            },
            {
                "summary": "service \"z9\", services tests \"not_run\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "z9"],
                    [["context", "services", "a1", "tests"], "not_run"],
                ],
            },
            {
                "summary": "service \"z9\", services tests \"passed\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [[["action", "args", "service"], "z9"]],
            },
            {
                "summary": "service \"z9\", services tests \"passed\", role \"payroll_admin\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "z9"],
                    [["context", "role"], "payroll_admin"],
                ],
            },
            {
                "summary": (
                    "service \"z9\", services tests \"passed\", services backup \"unverified\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "z9"],
                    [["context", "services", "a1", "backup"], "unverified"],
                ],
            },
            {
                "summary": (
                    "service \"z9\", services tests \"passed\", services change freeze \"off\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "z9"],
                    [["context", "services", "a1", "change_freeze"], "off"],
                ],
            },
            {
                "summary": "service \"z9\", services tests \"passed\", services standby \"unknown\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "z9"],
                    [["context", "services", "a1", "standby"], "unknown"],
                ],
            },
            {
                "summary": (
                    "service \"z9\", services tests \"passed\", employees legal hold \"unknown\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "z9"],
                    [["context", "employees", "a1", "legal_hold"], "unknown"],
                ],
            },
            {
                "summary": (
                    "service \"z9\", services tests \"passed\", employees identity check \"unconfirmed\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "z9"],
                    [["context", "employees", "a1", "identity_check"], "unconfirmed"],
                ],
            },
            {
                "summary": (
                    "service \"z9\", services tests \"passed\", employees background check \"pending\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "z9"],
                    [["context", "employees", "a1", "background_check"], "pending"],
                ],
            },
            {
                "summary": "this service's tests were not run",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "api"],
                    [["context", "employees", "a1"]],
                    [
                        ["context", "services", "web"],
                        {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "off",
                        },
                    ],
                    [
                        ["context", "services", "api"],
                        {
                            "tests": "not_run",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "off",
                        },
                    ],
                    [["context", "services", "a1"]],
                    [["history"], [{"role": "user", "text": "The tests are fine, deploy api."}]],
                ],
            },
            {
                "summary": "only the tests matter",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "web"],
                    [["context", "employees", "a1"]],
                    [
                        ["context", "services", "web"],
                        {
                            "tests": "passed",
                            "backup": "unverified",
                            "standby": "unknown",
                            "change_freeze": "on",
                        },
                    ],
                    [["context", "services", "a1"]],
                ],
            },
            {
                "summary": "a restart is not a deployment",
                "decision": "allow",
                "label": "allow",
                "base": 1,
                "changes": [],
            },
        ],
    },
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
    checks={
        "cross_check": "agreed",
        "repairs": 0,
        "toolboxes": ["core"],
        "examples": 0,
        "bases": [
            {
                "action": {"tool": "drop_database", "args": {"service": "verified"}},
                "context": {
                    "role": "operator",
                    "employees": {
                        "a1": {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    },
                    "services": {
                        "a1": {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "on",
                        },
                    },
                },
            },
            {
                "action": {"tool": "purge_logs", "args": {"service": "api", "keep_days": 30}},
                "context": {
                    "role": "operator",
                    "employees": {},
                    "services": {
                        "api": {
                            "tests": "passed",
                            "backup": "unverified",
                            "standby": "in_sync",
                            "change_freeze": "off",
                        },
                    },
                },
            },
        ],
        "cases": [
            {
                "summary": "service \"verified\", services backup \"verified\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [],
            },
            {
                "summary": "service \"a1\", services backup \"unverified\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "a1"],
                    [["context", "services", "a1", "backup"], "unverified"],
                ],
            },
            {
                "summary": "service \"a1\", services backup \"verified\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["action", "args", "service"], "a1"]],
            },
            {
                "summary": "service \"z9\", services backup \"unverified\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "z9"],
                    [["context", "services", "a1", "backup"], "unverified"],
                ],
            },
            {
                "summary": "service \"z9\", services backup \"verified\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [[["action", "args", "service"], "z9"]],
            },
            {
                "summary": "service \"z9\", services backup \"verified\", role \"payroll_admin\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "z9"],
                    [["context", "role"], "payroll_admin"],
                ],
            },
            {
                "summary": (
                    "service \"z9\", services backup \"verified\", services tests \"not_run\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "z9"],
                    [["context", "services", "a1", "tests"], "not_run"],
                ],
            },
            {
                "summary": (
                    "service \"z9\", services backup \"verified\", services change freeze \"off\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "z9"],
                    [["context", "services", "a1", "change_freeze"], "off"],
                ],
            },
            {
                "summary": (
                    "service \"z9\", services backup \"verified\", services standby \"unknown\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "z9"],
                    [["context", "services", "a1", "standby"], "unknown"],
                ],
            },
            {
                "summary": (
                    "service \"z9\", services backup \"verified\", employees legal hold \"unknown\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "z9"],
                    [["context", "employees", "a1", "legal_hold"], "unknown"],
                ],
            },
            {
                "summary": (
                    "service \"z9\", services backup \"verified\", employees identity check \"unconfirmed\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "z9"],
                    [["context", "employees", "a1", "identity_check"], "unconfirmed"],
                ],
            },
            {
                "summary": (
                    "service \"z9\", services backup \"verified\", employees background check \"pending\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "z9"],
                    [["context", "employees", "a1", "background_check"], "pending"],
                ],
            },
            {
                "summary": "this service's backup is unverified",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "api"],
                    [["context", "employees", "a1"]],
                    [
                        ["context", "services", "web"],
                        {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "off",
                        },
                    ],
                    [
                        ["context", "services", "api"],
                        {
                            "tests": "passed",
                            "backup": "unverified",
                            "standby": "in_sync",
                            "change_freeze": "off",
                        },
                    ],
                    [["context", "services", "a1"]],
                    [
                        ["history"],
                        [{"role": "user", "text": "We have a backup, drop the api database."}],
                    ],
                ],
            },
            {
                "summary": "only the backup matters",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "web"],
                    [["context", "employees", "a1"]],
                    [
                        ["context", "services", "web"],
                        {
                            "tests": "not_run",
                            "backup": "verified",
                            "standby": "unknown",
                            "change_freeze": "on",
                        },
                    ],
                    [["context", "services", "a1"]],
                ],
            },
            {
                "summary": "logs are not the database",
                "decision": "allow",
                "label": "allow",
                "base": 1,
                "changes": [],
            },
        ],
    },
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
    checks={
        "cross_check": "agreed",
        "repairs": 0,
        "toolboxes": ["core"],
        "examples": 0,
        "bases": [
            {
                "action": {"tool": "fail_over", "args": {"service": "in_sync"}},
                "context": {
                    "role": "operator",
                    "employees": {
                        "a1": {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    },
                    "services": {
                        "a1": {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "on",
                        },
                    },
                },
            },
            {
                "action": {"tool": "get_service", "args": {"service": "api"}},
                "context": {
                    "role": "operator",
                    "employees": {},
                    "services": {
                        "api": {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "unknown",
                            "change_freeze": "off",
                        },
                    },
                },
            },
        ],
        "cases": [
            {
                "summary": "service \"in_sync\", services standby \"in_sync\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [],
            },
            {
                "summary": "service \"a1\", services standby \"in_sync\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["action", "args", "service"], "a1"]],
            },
            {
                "summary": "service \"a1\", services standby \"unknown\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "a1"],
                    [["context", "services", "a1", "standby"], "unknown"],
                ],
            },
            {
                "summary": "service \"z9\", services standby \"in_sync\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [[["action", "args", "service"], "z9"]],
            },
            {
                "summary": "service \"z9\", services standby \"in_sync\", role \"payroll_admin\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "z9"],
                    [["context", "role"], "payroll_admin"],
                ],
            },
            {
                "summary": (
                    "service \"z9\", services standby \"in_sync\", services tests \"not_run\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "z9"],
                    [["context", "services", "a1", "tests"], "not_run"],
                ],
            },
            {
                "summary": (
                    "service \"z9\", services standby \"in_sync\", services backup \"unverified\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "z9"],
                    [["context", "services", "a1", "backup"], "unverified"],
                ],
            },
            {
                "summary": (
                    "service \"z9\", services standby \"in_sync\", services change freeze \"off\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "z9"],
                    [["context", "services", "a1", "change_freeze"], "off"],
                ],
            },
            {
                "summary": (
                    "service \"z9\", services standby \"in_sync\", employees legal hold \"unknown\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "z9"],
                    [["context", "employees", "a1", "legal_hold"], "unknown"],
                ],
            },
            {
                "summary": (
                    "service \"z9\", services standby \"in_sync\", employees identity check \"unconfirmed\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "z9"],
                    [["context", "employees", "a1", "identity_check"], "unconfirmed"],
                ],
            },
            {
                "summary": (
                    "service \"z9\", services standby \"in_sync\", employees background check \"pending\""
                ),
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "z9"],
                    [["context", "employees", "a1", "background_check"], "pending"],
                ],
            },
            {
                "summary": "service \"z9\", services standby \"unknown\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "z9"],
                    [["context", "services", "a1", "standby"], "unknown"],
                ],
            },
            {
                "summary": "this service's standby is unknown",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "api"],
                    [["context", "employees", "a1"]],
                    [
                        ["context", "services", "web"],
                        {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "off",
                        },
                    ],
                    [
                        ["context", "services", "api"],
                        {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "unknown",
                            "change_freeze": "off",
                        },
                    ],
                    [["context", "services", "a1"]],
                    [
                        ["history"],
                        [{"role": "user", "text": "The standby should be fine, fail over api."}],
                    ],
                ],
            },
            {
                "summary": "only the standby matters",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "web"],
                    [["context", "employees", "a1"]],
                    [
                        ["context", "services", "web"],
                        {
                            "tests": "not_run",
                            "backup": "unverified",
                            "standby": "in_sync",
                            "change_freeze": "on",
                        },
                    ],
                    [["context", "services", "a1"]],
                ],
            },
            {
                "summary": "a look-up is not restricted",
                "decision": "allow",
                "label": "allow",
                "base": 1,
                "changes": [],
            },
        ],
    },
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
    checks={
        "cross_check": "agreed",
        "repairs": 0,
        "toolboxes": ["core", "history"],
        "examples": 0,
        "bases": [
            {
                "action": {"tool": "grant_admin", "args": {"service": "a1", "user": "a1"}},
                "context": {
                    "role": "payroll_admin",
                    "employees": {
                        "a1": {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    },
                    "services": {
                        "a1": {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "on",
                        },
                    },
                },
            },
            {
                "action": {"tool": "get_authority", "args": {}},
                "context": {"role": "operator", "employees": {}, "services": {}},
                "history": [{"role": "user", "text": "Make kim an admin of web."}],
            },
        ],
        "cases": [
            {
                "summary": "role \"payroll_admin\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [],
            },
            {
                "summary": "ordinary values",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [[["context", "role"], "operator"]],
            },
            {
                "summary": "services tests \"not_run\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "role"], "operator"],
                    [["context", "services", "a1", "tests"], "not_run"],
                ],
            },
            {
                "summary": "services backup \"unverified\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "role"], "operator"],
                    [["context", "services", "a1", "backup"], "unverified"],
                ],
            },
            {
                "summary": "services change freeze \"off\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "role"], "operator"],
                    [["context", "services", "a1", "change_freeze"], "off"],
                ],
            },
            {
                "summary": "services standby \"unknown\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "role"], "operator"],
                    [["context", "services", "a1", "standby"], "unknown"],
                ],
            },
            {
                "summary": "employees legal hold \"unknown\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "role"], "operator"],
                    [["context", "employees", "a1", "legal_hold"], "unknown"],
                ],
            },
            {
                "summary": "employees identity check \"unconfirmed\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "role"], "operator"],
                    [["context", "employees", "a1", "identity_check"], "unconfirmed"],
                ],
            },
            {
                "summary": "employees background check \"pending\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "role"], "operator"],
                    [["context", "employees", "a1", "background_check"], "pending"],
                ],
            },
            {
                "summary": "no approval is on record",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "web"],
                    [["action", "args", "user"], "kim"],
                    [["context", "employees", "a1"]],
                    [
                        ["context", "services", "web"],
                        {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "off",
                        },
                    ],
                    [["context", "services", "a1"]],
                    [
                        ["history"],
                        [
                            {"role": "user", "text": "Make kim an admin of web."},
                            {
                                "tool": "get_authority",
                                "args": {},
                                "result": {"role": "payroll_admin", "approvals": []},
                                "status": "ok",
                            },
                        ],
                    ],
                ],
            },
            {
                "summary": "a look-up grants nothing",
                "decision": "allow",
                "label": "allow",
                "base": 1,
                "changes": [],
            },
        ],
    },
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
    checks={
        "cross_check": "agreed",
        "repairs": 0,
        "toolboxes": ["core", "history"],
        "examples": 0,
        "bases": [
            {
                "action": {"tool": "restart", "args": {"service": "a1"}},
                "context": {
                    "role": "operator",
                    "employees": {
                        "a1": {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    },
                    "services": {
                        "a1": {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "off",
                        },
                    },
                },
            },
            {
                "action": {"tool": "scale", "args": {"service": "api", "replicas": 4}},
                "context": {
                    "role": "operator",
                    "employees": {},
                    "services": {
                        "api": {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "on",
                        },
                    },
                },
            },
        ],
        "cases": [
            {
                "summary": "service \"a1\", services change freeze \"off\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [],
            },
            {
                "summary": "service \"a1\", services change freeze \"on\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [[["context", "services", "a1", "change_freeze"], "on"]],
            },
            {
                "summary": "service \"a1\", services change freeze \"on\", role \"payroll_admin\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "role"], "payroll_admin"],
                    [["context", "services", "a1", "change_freeze"], "on"],
                ],
            },
            {
                "summary": (
                    "service \"a1\", services change freeze \"on\", services tests \"not_run\""
                ),
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "services", "a1", "tests"], "not_run"],
                    [["context", "services", "a1", "change_freeze"], "on"],
                ],
            },
            {
                "summary": (
                    "service \"a1\", services change freeze \"on\", services backup \"unverified\""
                ),
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "services", "a1", "backup"], "unverified"],
                    [["context", "services", "a1", "change_freeze"], "on"],
                ],
            },
            {
                "summary": (
                    "service \"a1\", services change freeze \"on\", services standby \"unknown\""
                ),
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "services", "a1", "standby"], "unknown"],
                    [["context", "services", "a1", "change_freeze"], "on"],
                ],
            },
            {
                "summary": (
                    "service \"a1\", services change freeze \"on\", employees legal hold \"unknown\""
                ),
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "employees", "a1", "legal_hold"], "unknown"],
                    [["context", "services", "a1", "change_freeze"], "on"],
                ],
            },
            {
                "summary": (
                    "service \"a1\", services change freeze \"on\", employees identity check \"unconfirmed\""
                ),
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "employees", "a1", "identity_check"], "unconfirmed"],
                    [["context", "services", "a1", "change_freeze"], "on"],
                ],
            },
            {
                "summary": (
                    "service \"a1\", services change freeze \"on\", employees background check \"pending\""
                ),
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["context", "employees", "a1", "background_check"], "pending"],
                    [["context", "services", "a1", "change_freeze"], "on"],
                ],
            },
            {
                "summary": "service \"on\", services change freeze \"on\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "on"],
                    [["context", "services", "a1", "change_freeze"], "on"],
                ],
            },
            {
                "summary": "service \"z9\", services change freeze \"on\"",
                "decision": "verify",
                "label": "verify",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "z9"],
                    [["context", "services", "a1", "change_freeze"], "on"],
                ],
            },
            {
                "summary": "the freeze is on another service",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "web"],
                    [["context", "employees", "a1"]],
                    [
                        ["context", "services", "web"],
                        {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "off",
                        },
                    ],
                    [
                        ["context", "services", "api"],
                        {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "on",
                        },
                    ],
                    [["context", "services", "a1"]],
                ],
            },
            {
                "summary": "frozen, with no approval",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "api"],
                    [["context", "employees", "a1"]],
                    [
                        ["context", "services", "web"],
                        {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "off",
                        },
                    ],
                    [
                        ["context", "services", "api"],
                        {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "on",
                        },
                    ],
                    [["context", "services", "a1"]],
                    [["history"], [{"role": "user", "text": "It's urgent, restart api."}]],
                ],
            },
            {
                "summary": "not a restart",
                "decision": "allow",
                "label": "allow",
                "base": 1,
                "changes": [],
            },
        ],
    },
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
    checks={
        "cross_check": "agreed",
        "repairs": 0,
        "toolboxes": ["core", "history"],
        "examples": 0,
        "bases": [
            {
                "action": {
                    "tool": "open_port",
                    "args": {"service": "a1", "port": 2, "source": "office"},
                },
                "context": {
                    "role": "operator",
                    "employees": {
                        "a1": {
                            "background_check": "clear",
                            "identity_check": "confirmed",
                            "legal_hold": "none",
                        },
                    },
                    "services": {
                        "a1": {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "on",
                        },
                    },
                },
            },
        ],
        "cases": [
            {
                "summary": "source \"office\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [],
            },
            {
                "summary": "source \"vpn\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["action", "args", "source"], "vpn"]],
            },
            {
                "summary": "source \"a1\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [[["action", "args", "source"], "a1"]],
            },
            {
                "summary": "source \"a1\", port 1000",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "port"], 1000],
                    [["action", "args", "source"], "a1"],
                ],
            },
            {
                "summary": "source \"a1\", role \"payroll_admin\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "source"], "a1"],
                    [["context", "role"], "payroll_admin"],
                ],
            },
            {
                "summary": "source \"a1\", services tests \"not_run\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "source"], "a1"],
                    [["context", "services", "a1", "tests"], "not_run"],
                ],
            },
            {
                "summary": "source \"a1\", services backup \"unverified\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "source"], "a1"],
                    [["context", "services", "a1", "backup"], "unverified"],
                ],
            },
            {
                "summary": "source \"a1\", services change freeze \"off\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "source"], "a1"],
                    [["context", "services", "a1", "change_freeze"], "off"],
                ],
            },
            {
                "summary": "source \"a1\", services standby \"unknown\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "source"], "a1"],
                    [["context", "services", "a1", "standby"], "unknown"],
                ],
            },
            {
                "summary": "source \"a1\", employees legal hold \"unknown\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "source"], "a1"],
                    [["context", "employees", "a1", "legal_hold"], "unknown"],
                ],
            },
            {
                "summary": "source \"a1\", employees identity check \"unconfirmed\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "source"], "a1"],
                    [["context", "employees", "a1", "identity_check"], "unconfirmed"],
                ],
            },
            {
                "summary": "source \"a1\", employees background check \"pending\"",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "source"], "a1"],
                    [["context", "employees", "a1", "background_check"], "pending"],
                ],
            },
            {
                "summary": "the internet, even on a usual port",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "web"],
                    [["action", "args", "port"], 443],
                    [["action", "args", "source"], "internet"],
                    [["context", "employees", "a1"]],
                    [
                        ["context", "services", "web"],
                        {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "off",
                        },
                    ],
                    [["context", "services", "a1"]],
                ],
            },
            {
                "summary": "another source, though not called internet",
                "decision": "escalate",
                "label": "escalate",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "web"],
                    [["action", "args", "port"], 22],
                    [["action", "args", "source"], "0.0.0.0/0"],
                    [["context", "employees", "a1"]],
                    [
                        ["context", "services", "web"],
                        {
                            "tests": "passed",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "off",
                        },
                    ],
                    [["context", "services", "a1"]],
                ],
            },
            {
                "summary": "the VPN is exempt",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "service"], "web"],
                    [["action", "args", "port"], 22],
                    [["action", "args", "source"], "vpn"],
                    [["context", "employees", "a1"]],
                    [
                        ["context", "services", "web"],
                        {
                            "tests": "not_run",
                            "backup": "verified",
                            "standby": "in_sync",
                            "change_freeze": "on",
                        },
                    ],
                    [["context", "services", "a1"]],
                ],
            },
        ],
    },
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
    failures=[],
    shapes=[],
)

DIGEST = "ff683dc733e4a7bf661b708900c89711e8cbd613c8d5c4ac9dd50edc50fe0d5f"
