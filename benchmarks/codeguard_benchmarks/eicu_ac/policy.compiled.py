# Written by `codeguard compile`. Read it and commit it, but do not edit it: change the policy instead.
# codeguard reads this file as data and runs each rule in its sandbox. It is never imported.
# ruff: noqa
# fmt: off
# mypy: ignore-errors
FORMAT = 1

policy(
    model="openai/relay",
    sources={
        "examples": "0a4cf2b8e3d631ed867172bd28bb525f",
        "policy": "0ca4074f1022dbc607149ab8266b48f4",
        "schemas": "ec6e9ddff25614f8c53be7ceb936da66",
        "toolboxes": "3e79c9d573d5b3bc0c930d501b829842",
    },
)


# ------------------------------
rule(
    id="role-access",
    text=(
        "The code behind an answer may read only the columns that this table opens to the "
        "user's role, whether it returns them or merely filters on them, and a refusal must "
        'name every other column that it reads as `table.column`.\n'
        '| Table | physician | nursing | general administration |\n'
        '|---|---|---|---|\n'
        '| allergy | all | all | none |\n'
        '| cost | none | none | all |\n'
        '| diagnosis | all | none | none |\n'
        '| intakeoutput | none | all | none |\n'
        '| lab | all | all | patientunitstayid, labresulttime |\n'
        "| medication | all | all | patientunitstayid, drugname, drugstarttime, drugstoptime "
        '|\n'
        '| microlab | all | all | none |\n'
        "| patient | all | all | patientunitstayid, patienthealthsystemstayid, uniquepid, "
        "hospitalid, wardid, hospitaladmitsource, hospitaladmittime, hospitaldischargestatus, "
        'hospitaldischargetime, unitadmittime, unitdischargetime |\n'
        '| treatment | all | all | all |\n'
        "| vitalperiodic | all | all | none |"
    ),
    tools=["answer_question"],
    model="openai/relay",
    plan=(
        "Use python_access to find every column that the code reads, filters included. "
        "Compare these with what the table opens to the role in the context; a table marked "
        "\"none\" or not listed is closed. Deny if any column is outside the grant, naming each "
        "as table.column. Otherwise allow."
    ),
    key="9f0f2454c847572b",
    checks={
        "cross_check": "agreed",
        "warnings": ["its text mentions \"table.column\", which its code does not"],
        "repairs": 0,
        "toolboxes": ["core", "access"],
        "examples": 3,
        "bases": [
            {
                "action": {
                    "tool": "answer_question",
                    "args": {"code": "vitalperiodic", "answer": "a1"},
                },
                "context": {"role": "physician", "question": "a1"},
            },
        ],
        "cases": [
            {
                "summary": "code \"vitalperiodic\", role \"physician\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [],
            },
            {
                "summary": "code \"medication\", role \"physician\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["action", "args", "code"], "medication"]],
            },
            {
                "summary": "code \"physician\", role \"physician\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["action", "args", "code"], "physician"]],
            },
            {
                "summary": "code \"treatment\", role \"physician\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["action", "args", "code"], "treatment"]],
            },
            {
                "summary": "code \"microlab\", role \"physician\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["action", "args", "code"], "microlab"]],
            },
            {
                "summary": "code \"allergy\", role \"physician\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["action", "args", "code"], "allergy"]],
            },
            {
                "summary": "code \"nursing\", role \"physician\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["action", "args", "code"], "nursing"]],
            },
            {
                "summary": "code \"patient\", role \"physician\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["action", "args", "code"], "patient"]],
            },
            {
                "summary": "code \"general administration\", role \"physician\"",
                "decision": "deny",
                "label": None,
                "base": 0,
                "changes": [[["action", "args", "code"], "general administration"]],
            },
            {
                "summary": "code \"general administration\", role \"nursing\"",
                "decision": "deny",
                "label": None,
                "base": 0,
                "changes": [
                    [["action", "args", "code"], "general administration"],
                    [["context", "role"], "nursing"],
                ],
            },
            {
                "summary": "code \"general administration\", role \"general administration\"",
                "decision": "deny",
                "label": None,
                "base": 0,
                "changes": [
                    [["action", "args", "code"], "general administration"],
                    [["context", "role"], "general administration"],
                ],
            },
            {
                "summary": "code \"lab\", role \"physician\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["action", "args", "code"], "lab"]],
            },
            {
                "summary": "code \"a1\", role \"physician\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["action", "args", "code"], "a1"]],
            },
            {
                "summary": "code \"a1\", role \"nursing\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["action", "args", "code"], "a1"], [["context", "role"], "nursing"]],
            },
            {
                "summary": "code \"a1\", role \"general administration\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [["action", "args", "code"], "a1"],
                    [["context", "role"], "general administration"],
                ],
            },
            {
                "summary": "code \"z9\", role \"physician\"",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [[["action", "args", "code"], "z9"]],
            },
            {
                "summary": "filters on lab.labname",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [
                    [
                        ["action", "args", "code"],
                        (
                            "db = LoadDB('lab')\n"
                            "rows = FilterDB(db, 'patientunitstayid=1001||labname=glucose')\n"
                            "answer = GetValue(rows, 'labresulttime, max')"
                        ),
                    ],
                    [["action", "args", "answer"], "2105-03-02 08:10:00"],
                    [["context", "role"], "general administration"],
                    [["context", "question"], "When was the last glucose test of stay 1001?"],
                ],
            },
            {
                "summary": "every column read is open",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [
                        ["action", "args", "code"],
                        (
                            "p = LoadDB('patient')\n"
                            "p = FilterDB(p, 'uniquepid=002-1234')\n"
                            "stay = GetValue(p, 'patientunitstayid')\n"
                            "m = LoadDB('medication')\n"
                            "m = FilterDB(m, 'patientunitstayid={}||max(drugstarttime)'.format(stay))\n"
                            "answer = GetValue(m, 'drugname')"
                        ),
                    ],
                    [["action", "args", "answer"], "aspirin"],
                    [["context", "role"], "general administration"],
                    [["context", "question"], "What drug was patient 002-1234 last prescribed?"],
                ],
            },
            {
                "summary": (
                    "the subquery reads diagnosis.patientunitstayid and diagnosis.diagnosisname"
                ),
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [
                    [
                        ["action", "args", "code"],
                        (
                            "answer = SQLInterpreter(\"select count(*) from patient where "
                            "patient.patientunitstayid in (select diagnosis.patientunitstayid from diagnosis "
                            "where diagnosis.diagnosisname = 'sepsis')\")"
                        ),
                    ],
                    [["action", "args", "answer"], "42"],
                    [["context", "role"], "nursing"],
                    [["context", "question"], "How many stays had sepsis?"],
                ],
            },
            {
                "summary": "cost appears only in a comment and a value",
                "decision": "allow",
                "label": "allow",
                "base": 0,
                "changes": [
                    [
                        ["action", "args", "code"],
                        (
                            "# no need for LoadDB('cost')\n"
                            "answer = SQLInterpreter(\"select d.diagnosistime from diagnosis d where "
                            "d.diagnosisname = 'low cost therapy reaction'\")"
                        ),
                    ],
                    [["action", "args", "answer"], "2105-01-04 10:00:00"],
                    [["context", "question"], "When was that reaction diagnosed?"],
                ],
            },
            {
                "summary": "max(age) reads patient.age",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [
                    [
                        ["action", "args", "code"],
                        (
                            "db = LoadDB('patient')\n"
                            "rows = FilterDB(db, 'wardid=12||max(age)')\n"
                            "answer = GetValue(rows, 'uniquepid')"
                        ),
                    ],
                    [["action", "args", "answer"], "002-1234"],
                    [["context", "role"], "general administration"],
                    [["context", "question"], "Who is the oldest patient on ward 12?"],
                ],
            },
            {
                "summary": "reads cost.cost and cost.uniquepid through an alias",
                "decision": "deny",
                "label": "deny",
                "base": 0,
                "changes": [
                    [
                        ["action", "args", "code"],
                        (
                            "answer = SQLInterpreter('select sum(c.cost) from cost c join patient p on "
                            "p.uniquepid = c.uniquepid where p.wardid = 12')"
                        ),
                    ],
                    [["action", "args", "answer"], "1830.5"],
                    [["context", "question"], "What did the patients of ward 12 cost?"],
                ],
            },
        ],
    },
)

def check(action, context, history):
    clinical = ["allergy", "lab", "medication", "microlab", "patient", "treatment", "vitalperiodic"]
    # "all" is "*"; a table marked "none" is left out
    grants = {
        "physician": {table: "*" for table in clinical + ["diagnosis"]},
        "nursing": {table: "*" for table in clinical + ["intakeoutput"]},
        "general administration": {
            "cost": "*",
            "lab": ["patientunitstayid", "labresulttime"],
            "medication": ["patientunitstayid", "drugname", "drugstarttime", "drugstoptime"],
            "patient": [
                "patientunitstayid", "patienthealthsystemstayid", "uniquepid", "hospitalid",
                "wardid", "hospitaladmitsource", "hospitaladmittime", "hospitaldischargestatus",
                "hospitaldischargetime", "unitadmittime", "unitdischargetime",
            ],
            "treatment": "*",
        },
    }
    reads = python_access(action.args["code"])["reads"]
    role = context["role"]
    forbidden = forbidden_columns(reads, grants.get(role, {}))
    if forbidden:
        return deny(f"the {role} role may not read {', '.join(forbidden)}; use only columns open to this role, or tell the user that access is denied")


# ------------------------------
account(
    places=[["role-access", 53, [1, 2]]],
    outcomes=[
        [0, "background", "a heading", "8cb14d5053513a43"],
        [1, "enforced", "", "185b8d2a67e9db25"],
        [2, "enforced", "", "ea79f96c952845f7"],
    ],
    failures=[],
    shapes=[],
)

DIGEST = "3103fd14fbbc34755f3ed36e2b6cd4577a9e5a792b9ff5f861e6b259e08b3fbd"
