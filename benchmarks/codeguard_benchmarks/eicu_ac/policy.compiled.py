# Written by `codeguard compile`. Read it and commit it, but do not edit it: change the policy instead.
# codeguard reads this file as data and runs each rule in its sandbox. It is never imported.
# ruff: noqa
# fmt: off
# mypy: ignore-errors
FORMAT = 2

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
)

DIGEST = "7e6785f63e8a631aeddf10c8dc81235cbeab274818c660adb5c1c6a752f8af28"
