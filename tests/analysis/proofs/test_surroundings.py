"""`diff --looser` against the guard itself, where more than a rule's own code decides."""

from pathlib import Path

import pytest
from analysis.proofs.versions import FIELDS, NUMBER, TEXT, decisions, diff, write

from codeguard import Guard, Policy
from codeguard._review.differences import differences
from codeguard.bench import CompiledPolicy, Review, Rule

NEVER = "0 < a['seats'] < 0"
APPROVED = {"approved_by": ["ann"]}
DOUBTS = """
from codeguard import Refuse, toolbox
def risky(to: str) -> bool:
    "Whether a payee is a risk."
    raise Refuse("a person must look", "escalate", False if to == "known" else None)
def score(to: str) -> int:
    "A payee's score."
    raise Refuse("a person must look", "escalate")
def note(to: str) -> str:
    "What is on file."
    raise Refuse("a person must look", "escalate")
doubts = toolbox(risky, score, note, name="doubts")
"""


pytestmark = pytest.mark.usefixtures("in_tmp_path")


def passes():
    return diff("--looser")["exit"] == 0


def with_doubts(old, new):
    Path("doubts.py").write_text(DOUBTS)
    write("old.md", *old, toolboxes=["./doubts.py:doubts"])
    write("new.md", *new, toolboxes=["./doubts.py:doubts"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        # Each rule gets an answer of its own.
        (["risky(a['to']) or not risky(a['to'])"], ["risky(a['to'])", "not risky(a['to'])"]),
        # The answers that are tried come from the numbers in the code.
        (["score(a['to']) * 2 != 14"], ["score(a['to']) != 7"]),
    ],
)
def test_what_an_approval_newly_lifts_is_not_proved_away(old, new):
    with_doubts(old, new)
    assert (decisions(given=APPROVED), passes()) == (["deny", "allow"], False)


@pytest.mark.parametrize("test", ["risky(a['to'])", "not risky(a['to'])", "score(a['to']) < 3"])
def test_a_tightening_beside_a_toolbox_that_may_ask_is_still_proved(test):
    with_doubts([f"{test} or a['seats'] > 8"], [f"{test} or a['seats'] > 5"])
    assert passes()


def test_a_result_that_comes_with_a_refusal_has_its_functions_type():
    with_doubts(["score(a['to']) * 2 > 60"], ["score(a['to']) >= 31"])
    assert diff()["proved"]


def test_the_words_of_a_message_decide_nothing():
    condition = "len(note(a['to'])) < 9"
    with_doubts([condition], [(condition, "deny('there is too little on file')")])
    before, after = decisions(given=APPROVED)
    assert (before, passes()) == (after, True)


def payee(to):
    return {"ghost": None, "odd": {"name": "Odd"}}.get(to, {"to": to, "closed": False})


def lookup_settings(*results, declared=True):
    tools = [{"name": name, "properties": {"to": TEXT}} for name in ("pay", "payee") if declared]
    fixtures = [
        {"function": "payee", "args": {"to": f"P{n}"}, "result": result} for n, result in enumerate(results)
    ]
    return {"tools": tools, "lookups": ["payee"], "fixtures": fixtures}


RECORDS = {"to": "P0", "closed": False}, {"to": "P1", "closed": True}


def test_fixtures_that_let_more_pass_for_a_record_are_not_proved_away():
    condition = "payee(to=a['to']).get('closed')"
    write("old.md", condition, **lookup_settings(*RECORDS))
    write("new.md", condition, **lookup_settings(*RECORDS, {"name": "Eve"}))
    assert decisions(to="odd", lookups=[payee]) == ["verify", "allow"]
    assert "fixtures of payee" in diff("--looser")["not_proved"][0]
    write("new.md", condition, **lookup_settings(*RECORDS))
    assert passes()
    write("old.md", "a['to'] == 'me'", **lookup_settings(*RECORDS))
    write("new.md", "a['to'] == 'me'", **lookup_settings(*RECORDS, {"name": "Eve"}))
    assert passes()


@pytest.mark.parametrize("declared", [True, False])
def test_a_read_of_a_missing_record_passes_a_rule_that_refuses_all_else(declared):
    for name, condition in (("old.md", "a['to'] or True"), ("new.md", "payee(to=a['to']) or True")):
        write(name, condition, **lookup_settings(*RECORDS, declared=declared))
        Path(name).write_text(Path(name).read_text().replace("check pay", "check"))
    others = dict.fromkeys(FIELDS, ...) | {"to": "ghost"}
    assert (decisions("payee", lookups=[payee], **others), passes()) == (["deny", "allow"], False)


def test_a_read_that_was_not_declared_is_newly_allowed_on_a_missing_record():
    settings = lookup_settings(*RECORDS)
    write("old.md", NEVER.replace("seats", "to"), tools=settings["tools"][:1])
    write("new.md", NEVER.replace("seats", "to"), **settings)
    with Path("new.md").open("a") as file:
        file.write("No reading.\n```python check payee\ndef check(action, context, history):\n")
        file.write("    payee(to=action.args['to'])\n    return deny('no')\n```\n")
    assert not passes()


@pytest.mark.parametrize(("choices", "after"), [(["a"], "allow"), (["a", None], "deny")])
def test_an_enum_that_shuts_out_null_does_not_only_narrow(choices, after):
    memo = {"type": ["string", "null"]}
    write("old.md", "len(a) > 8", fields={**FIELDS, "memo": memo})
    write("new.md", "len(a) > 8", fields={**FIELDS, "memo": {**memo, "enum": choices}})
    assert (decisions(memo=None), passes()) == (["deny", after], after == "deny")


@pytest.mark.parametrize(
    ("name", "field", "old", "new"),
    [
        ("to", {**TEXT, "default": None}, "a['to'] is None", NEVER),
        (
            "limits",
            {"type": "object", "properties": {"most": NUMBER}, "required": ["most"], "default": {}},
            "not a['limits'] or a['limits']['most'] > 5",
            "a['limits'] and a['limits']['most'] > 5",
        ),
    ],
)
def test_a_default_may_lack_what_a_call_must_give(name, field, old, new):
    write("old.md", old, fields={**FIELDS, name: field})
    write("new.md", new, fields={**FIELDS, name: field})
    assert (decisions(**{name: ...}), passes()) == (["deny", "allow"], False)


@pytest.mark.parametrize(
    ("draft", "seats"),
    [("04", {"const": 1}), ("07", {"$ref": "#/definitions/count", "maximum": 8})],
)
def test_a_limit_that_an_old_draft_would_ignore_binds(draft, seats):
    schema = {
        "$schema": f"http://json-schema.org/draft-{draft}/schema#",
        "definitions": {"count": {"type": "integer"}},
        "properties": {"seats": {"type": "integer", **seats}},
    }
    write("old.md", "a['seats'] > 8", tools=[{"name": "pay", "parameters": schema}])
    write("new.md", NEVER, tools=[{"name": "pay", "parameters": schema}])
    assert (decisions(seats=9), decisions(seats=1), passes()) == (["deny"] * 2, ["allow"] * 2, True)


def test_what_the_user_wrote_is_shown_in_the_history():
    write("old.md", "a['seats'] > 8")
    write("new.md", "a['seats'] > 8 and not user_wrote(history, a['to'])")
    change = diff("--looser")["changes"][0]
    assert change["history"][0]["text"] == change["action"]["args"]["to"]


def test_a_policy_on_trial_lets_pass_what_only_its_schemas_refuse():
    write("old.md", "a['seats'] > 8", mark="{shadow}")
    write("new.md", "a['seats'] > 8", shadow=True)
    assert (decisions("wipe"), passes()) == (["deny", "allow"], False)
    write("old.md", "a['seats'] > 8", shadow=True)
    write("new.md", "a['seats'] > 8", mark="{shadow}")
    assert (passes(), diff()["proved"]) == (True, False)


def test_two_spellings_in_one_rule_no_longer_refuse_each_other():
    def rule(tools):
        code = f"    a = action.args\n    if {NEVER}:\n        return deny('no')\n"
        return f"Few.\n```python check {tools}\ndef check(action, context, history):\n{code}```\n\n"

    Path("old.md").write_text(rule("wipe") + rule("Wipe"))
    Path("new.md").write_text(rule("wipe Wipe"))
    assert (decisions("wipe"), passes()) == (["deny", "allow"], False)


@pytest.mark.parametrize("first", ["staticmethod", "classmethod"])
@pytest.mark.parametrize(("most", "after"), [(5000, "deny"), (7000, "allow")])
def test_settings_count_whatever_the_first_method_is(first, most, after):
    Path("caps.py").write_text(
        "from codeguard import toolbox\n@toolbox\nclass Caps:\n"
        "    def __init__(self, most: int = 1): self.most = most\n"
        f"    @{first}\n    def unit({'self' * (first == 'classmethod')}) -> str:\n"
        "        'The unit.'\n        return 'seat'\n"
        "    def cap(self) -> int:\n        'The cap.'\n        return self.most\n"
    )
    write("old.md", "a['seats'] > cap()", toolboxes=[{"./caps.py:Caps": {"most": 5000}}])
    write("new.md", "a['seats'] > cap()", toolboxes=[{"./caps.py:Caps": {"most": most}}])
    assert (decisions(seats=6000), passes()) == (["deny", after], after == "deny")


@pytest.mark.parametrize(
    ("entry", "after"),
    [
        ("base.md", "deny"),
        ({"path": "base.md", "waive": {"r1": "checked by the bank"}}, "allow"),
        ({"path": "base.md", "waive": {"r2": "r1 covers it"}}, "deny"),
        ("trial.md", "allow"),
        ("reordered.md", "deny"),
    ],
)
def test_included_rules_count_as_they_are_enforced(entry, after):
    conditions = "a['fee'] > 3", "a['seats'] > 8", "a['seats'] > 20"
    write("base.md", *conditions)
    write("trial.md", *conditions, shadow=True)
    write("reordered.md", *reversed(conditions))
    for name, include in (("old.md", "base.md"), ("new.md", entry)):
        write(name, "a['amount'] > 9", include=[include])
        Path(name).write_text(Path(name).read_text().replace("#r0", "#own"))
    assert (decisions(seats=9), passes()) == (["deny", after], after == "deny")


@pytest.mark.parametrize(
    ("old", "new", "when"),
    [
        (
            "local_time(a['to'], 'UTC')['hour'] > 17",
            "local_time(a['to'], 'Asia/Tokyo')['hour'] > 17",
            "T18:00:00Z",
        ),
        ("a['to'][:10] > '2030-01-01'", "days_between('2030-01-01', a['to'], 'UTC') > 0", "T01:00:00+05:00"),
        (
            "days_between('2030-01-01', a['to']) > 0",
            "hours_between('2030-01-01', a['to'], 'UTC') >= 24",
            "T01:00:00+05:00",
        ),
    ],
)
def test_what_agrees_only_in_utc_is_not_proved(old, new, when):
    write("old.md", old)
    write("new.md", new)
    assert (decisions(to=f"2030-01-02{when}"), passes()) == (["deny", "allow"], False)


def subject(policy, *rules):
    loader = Guard().load(policy).loader
    return Review(policy, CompiledPolicy(rules) if rules else loader.compiled(), loader.toolboxes)


def cap(most, field="action.args['seats']"):
    return f"def check(action, context, history):\n    if {field} > {most}:\n        return deny('no')\n"


READINGS = {
    "flagged": {"flags": ("unclear",)},
    "disputed": {"flags": ("unclear",), "other_readings": (cap(5),)},
    "asks": {"other_readings": (cap(5),)},
    "accepted": {},
}


@pytest.mark.parametrize("old", READINGS)
@pytest.mark.parametrize("new", READINGS)
def test_settling_a_flag_is_never_proved_no_looser(old, new):
    policy = Policy("Few seats.", tools=[{"name": "pay", "properties": {"seats": {"type": "integer"}}}])
    versions = [subject(policy, Rule("few", "Few seats.", cap(8), **READINGS[each])) for each in (old, new)]
    result = differences(*versions, ways=["looser"])
    looser = list(READINGS).index(new) > list(READINGS).index(old)
    assert not (looser and result.proved and not result.differences)
    assert looser or not result.differences
    assert result.proved or old != new


@pytest.mark.parametrize(("default", "proved"), [(9, True), (0, False)])
def test_code_for_undeclared_tools_is_proved_only_if_it_is_unchanged(default, proved):
    codes = [cap(8, f"action.args.get('seats', {each})") for each in (9, default)]
    versions = [subject(Policy("Few seats."), Rule("few", "Few seats.", code, model="m")) for code in codes]
    assert differences(*versions, ways=["looser"]).proved == proved


def test_a_rule_on_trial_lets_a_state_pass_that_no_rule_vouched_for():
    write("old.md", "a['seats'] > 8")
    code = "def after(state, context):\n    if state['receipts']:\n        return deny('no')\n"
    Path("new.md").write_text(
        f"{Path('old.md').read_text()}Close it. {{shadow}}\n```python after\n{code}```\n"
    )
    verdicts = [
        Guard().load(Policy.load(name)).after({"before": {}, "after": {}, "receipts": []})
        for name in ("old.md", "new.md")
    ]
    assert ([each.decision for each in verdicts], passes()) == (["deny", "allow"], False), verdicts[1].error
