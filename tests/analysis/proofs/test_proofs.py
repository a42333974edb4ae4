"""What `diff`, `compile` and `review` prove, and where they say that they cannot."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from analysis.proofs.versions import CONTEXT, FIELDS, NUMBER, TEXT, compared, decisions, diff, write
from commands import run_codeguard

from codeguard._analysis.proofs import Side, compare
from codeguard._core.rules import Case, Rule, Shape
from codeguard._core.toolbox import Toolbox
from codeguard._runtime.engine import Engine

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a['seats'] > 8", "a['seats'] >= 9"),
        ("a['amount'] > 500", "a['amount'] * 100 > 50000"),
        ("a['amount'] > 500", "not a['amount'] / 2 <= 250"),
        ("a['to'] in ('x', 'y')", "a['to'] == 'y' or a['to'] == 'x'"),
        ("a['to'].startswith('ab')", "a['to'].startswith(('ab', 'abc'))"),
        ("len(a['tags']) > 20", "len(a['tags']) >= 21"),
        ("'x' in a['tags']", "not ('x' not in a['tags'])"),
        (
            "days_between(a['day'], context['today']) > 30",
            "days_between(start=a['day'], end=context['today']) >= 31",
        ),
        ("count_calls(history, 'pay') >= 3", "count_calls(history, ['pay']) > 2"),
        ("sum(p for p in a['prices']) > 9", "not sum(p for p in a['prices']) <= 9"),
    ],
)
def test_a_rewording_is_proved_the_same(old, new):
    result = compared(old, new)
    assert (result["proved"], result["changes"], result["exit"]) == (True, [], 0)


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("a['amount'] > 500", "a['amount'] >= 501", lambda a: 500 < a["amount"] < 501),
        ("a['amount'] > 500", "a['amount'] > 500 and a['amount'] * 7 != 8638", lambda a: a["amount"] == 1234),
        ("a['seats'] > 8", "a['seats'] > 8 and a['seats'] % 97 != 13", lambda a: a["seats"] % 97 == 13),
        (
            "a['amount'] > 9",
            "a['amount'] > 9 and a['amount'] != a['fee'] + 3",
            lambda a: a["amount"] == a["fee"] + 3,
        ),
        ("a['to'].lower() == 'eve'", "a['to'] == 'eve'", lambda a: a["to"] == "EVE"),
        (
            "not a['to'].endswith('@x.org')",
            "not a['to'].endswith('x.org')",
            lambda a: "@x.org" not in a["to"],
        ),
        ("len(a['tags']) > 20", "len(a['tags']) > 21", lambda a: len(a["tags"]) == 21),
        (
            "len([t for t in a['tags'] if t]) > 20",
            "len([t for t in a['tags'] if t]) > 21",
            lambda a: len(a["tags"]) == 21,
        ),
        (
            "any(p > 5 for p in a['prices'])",
            "any(p > 5 for p in a['prices'][:2])",
            lambda a: a["prices"][2] > 5,
        ),
        ("len(set(a['tags'])) > 5", "len(set(a['tags'])) > 6", lambda a: len(set(a["tags"])) == 6),
        ("a['day'] > '2031-03-01'", "a['day'] > '2031-03-02'", lambda a: a["day"] == "2031-03-02"),
        (
            "days_between(a['day'], '2030-01-31') > 30",
            "days_between(a['day'], '2030-01-31') > 31",
            lambda a: a["day"] == "2029-12-31",
        ),
        (
            "local_time(a['day'])['weekday'] == 'Sunday'",
            "local_time(a['day'])['weekday'] == 'Monday'",
            lambda a: a["day"] > "2030",
        ),
    ],
)
def test_a_loophole_is_shown_on_a_case_that_was_run(old, new, shown):
    result = compared(old, new, "--looser")
    change = result["changes"][0]
    assert (result["exit"], change["old"]["decision"], change["new"]["decision"]) == (1, "deny", "allow")
    assert shown(change["action"]["args"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a['amount'] > 500", "a['amount'] > 400"),
        ("sum(p * 2 for p in a['prices']) > 9", "sum(p * 2 for p in a['prices']) > 8"),
        (("a['amount'] > 500", "escalate('ask')"), "a['amount'] > 500"),
        (("a['amount'] > 500", "confirm('ask')"), ("a['amount'] > 500", "clarify('ask')")),
    ],
)
def test_looser_passes_a_tightening_with_a_proof_and_fails_its_reverse(old, new):
    result = compared(old, new, "--looser")
    assert (result["exit"], result["proved"], diff()["exit"]) == (0, True, 1)
    assert compared(new, old, "--looser")["changes"]


@pytest.mark.parametrize(
    ("old", "new", "bound"),
    [
        (
            "any(p > 5 for p in a['prices'])",
            "any(p > 5 for p in a['prices'][:900])",
            "lists of up to 3 items",
        ),
        ("a['amount'] > 500", "a['amount'] / 3 * 3 > 500", "rounding"),
        ("a['amount'] + 0 * a['fee'] > 500", "a['amount'] + a['fee'] - a['fee'] > 500", "rounding"),
    ],
)
def test_what_holds_only_within_a_bound_is_not_called_proved(old, new, bound):
    result = compared(old, new, "--looser")
    assert result["exit"] == 1
    assert result["changes"] or (not result["proved"] and bound in result["bounds"][0])


@pytest.mark.parametrize(
    ("old", "same"),
    [
        ("{a['to']} <= {'x', 'y'}", "a['to'] in ('x', 'y')"),
        ("{'x'} == {a['to']}", "a['to'] == 'x'"),
        ("{a['to']: 1} == {'x': 1}", "a['to'] == 'x'"),
        ("{a['to']: 1}.keys() == {'x'}", "a['to'] == 'x'"),
        ("[{'k': {a['to']}}] == [{'k': {'x'}}]", "a['to'] == 'x'"),
        ("{a['to']} in [{'x'}]", "a['to'] == 'x'"),
        ("[{'x'}, {a['to']}].index({a['to']}) == 0", "a['to'] == 'x'"),
    ],
)
def test_a_set_or_mapping_of_inputs_can_equal_one_that_is_written_out(old, same):
    result = compared(old, "a['to'] == '' and a['to']", "--looser")
    assert (decisions(to="x"), result["exit"], bool(result["changes"])) == (["deny", "allow"], 1, True)
    result = compared(old, same)
    assert (result["proved"], result["changes"]) == (True, [])


def test_zip_does_not_look_past_an_empty_list():
    context = {"type": "object", "properties": {"names": FIELDS["tags"]}}
    write("old.md", "len(context['names']) < 0", context_schema=context)
    write("new.md", "zip([], context['names'])", context_schema=context)
    result = diff("--looser")
    assert (decisions(given={"context": {"names": None}}), result["exit"]) == (["verify", "allow"], 1)
    assert result["changes"][0]["context"]["names"] is None


ODD = "len([c for c in a['to'] if c == 'q']) > 2"


def test_code_outside_the_subset_is_named_by_its_line_and_never_passes_looser():
    result = compared(ODD, ODD.replace("> 2", ">= 3"), "--looser")
    assert (result["exit"], result["proved"], result["changes"]) == (1, False, [])
    assert (
        'rule "r0", line 3: the solver does not cover going through the characters' in result["not_proved"][0]
    )
    plain = run_codeguard("diff", "old.md", "new.md")
    assert (plain.exit_code, "Not proved: " in plain.stdout) == (0, True)


def test_an_unchanged_rule_outside_the_subset_does_not_stand_in_the_way():
    write("old.md", ODD, "a['seats'] > 8")
    write("new.md", ODD, "a['seats'] >= 9")
    assert diff()["proved"]


def test_the_same_code_needs_no_solver_and_a_frozen_guard_never_imports_it():
    write("old.md", ODD)
    write("new.md", (ODD, 'deny("in other words")'))
    program = (
        "import sys, pathlib, codeguard, importlib.metadata as installed\n"
        "codeguard.Guard(frozen=True).check(pathlib.Path('old.md'), {'tool': 'pay', 'args': {}})\n"
        "try: installed.entry_points(group='console_scripts')['codeguard'].load()()\n"
        "except SystemExit as stop: sys.exit(stop.code or 'z3' in sys.modules)"
    )
    words = ["diff", "old.md", "new.md", "--looser"]
    done = subprocess.run([sys.executable, "-c", program, *words], capture_output=True, text=True)
    assert (done.returncode, "Proved" in done.stdout) == (0, True)


@pytest.mark.parametrize(
    "change",
    [
        {"mark": "{shadow}"},
        {"shadow": True},
        {"other_tools": "allow"},
        {"fields": {**FIELDS, "seats": NUMBER}},
        {"fields": {**FIELDS, "rush": {"type": "boolean", "default": True}}},
        {"context_schema": {**CONTEXT, "properties": {"today": {**TEXT, "default": "x"}}}},
    ],
)
def test_the_same_code_in_looser_surroundings_does_not_pass(change):
    condition = "a['seats'] > 8 or not a['rush'] or context['today'] == 'y'"
    write("old.md", condition)
    write("new.md", condition, **change)
    assert diff("--looser")["exit"] == 1


def test_a_narrower_schema_is_proved_no_looser():
    write("old.md", "a['seats'] > 8")
    write("new.md", "a['seats'] > 8", fields={**FIELDS, "amount": {**NUMBER, "maximum": 9}})
    assert (diff("--looser")["exit"], diff()["proved"]) == (0, False)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("fee", {"minimum": 0}, {}),
        ("fee", {"maximum": 70}, {"maximum": 71}),
        ("amount", {"exclusiveMaximum": 70}, {"maximum": 70}),
        ("to", {"maxLength": 30}, {}),
        ("tags", {"maxItems": 7}, {"maxItems": 8}),
        ("prices", {"items": {**NUMBER, "minimum": 0}}, {}),
    ],
)
def test_a_changed_limit_in_a_schema_is_shown_on_a_case(name, old, new):
    for file, limit in (("old.md", old), ("new.md", new)):
        write(file, "a['amount'] > 500", fields={**FIELDS, name: {**FIELDS[name], **limit}})
    assert [(c["old"]["decision"], c["new"]["decision"]) for c in diff()["changes"]] == [("deny", "allow")]


@pytest.mark.parametrize("limit", ["Minimum", "Maximum"])
@pytest.mark.parametrize("now_exclusive", [False, True])
def test_a_bound_of_draft_4_narrows_only_when_it_becomes_exclusive(limit, now_exclusive):
    for name, exclusive in (("old.md", not now_exclusive), ("new.md", now_exclusive)):
        fields = {"fee": {**NUMBER, limit.lower(): 5, f"exclusive{limit}": exclusive}}
        schema = {
            "$schema": "http://json-schema.org/draft-04/schema#",
            "type": "object",
            "properties": fields,
        }
        write(name, "a['fee'] == 77", tools=[{"name": "pay", "parameters": schema}])
    assert (diff("--looser")["exit"] == 0) == now_exclusive


def test_a_call_is_also_compared_as_sent_without_its_defaults():
    assert compared("'rush' not in a or a['seats'] > 8", "a['seats'] > 8", "--looser")["changes"]


def test_a_toolbox_with_other_settings_or_code_is_another_function():
    box = (
        "from codeguard import toolbox\n@toolbox(live=False)\nclass Caps:\n"
        "    def __init__(self, most: int = 1): self.most = most\n"
        "    def too_many(self, seats: int) -> bool:\n        'Too many.'\n        return seats > self.most\n"
    )
    Path("caps.py").write_text(box)
    Path("later.py").write_text(box.replace("self.most\n", "self.most + 7000\n"))
    condition = "too_many(a['seats'])"
    write("old.md", condition, toolboxes=[{"./caps.py:Caps": {"most": 5000}}])
    for spec, passes in (
        ({"./caps.py:Caps": {"most": 5000}}, True),
        ({"./caps.py:Caps": {"most": 5001}}, False),
        ({"./later.py:Caps": {"most": 5000}}, False),
    ):
        write("new.md", condition, toolboxes=[spec])
        assert (diff("--looser")["exit"] == 0) == passes


CAPS = """
import functools
from codeguard import toolbox
@toolbox(name="caps")
class Low:
    most = 5000
    def about(self) -> str:
        "About."
        return ""
    def cap(self) -> int:
        "The cap."
        return self.most
class High(Low):
    most = 5001
one, other = Low(), High()
@toolbox
@functools.cache
def cap() -> int:
    "The cap."
    return 5000
"""


@pytest.mark.parametrize(
    ("old", "new"), [("Low", "High"), ("one", "other"), ("cap", "High"), ("Low", "Low"), ("cap", "cap")]
)
def test_another_toolbox_from_the_same_file_is_another_function(old, new):
    Path("caps.py").write_text(CAPS)
    write("old.md", "a['seats'] > cap()", toolboxes=[f"./caps.py:{old}"])
    write("new.md", "a['seats'] > cap()", toolboxes=[f"./caps.py:{new}"])
    assert (diff("--looser")["exit"] == 0) == (old == new)


def test_a_name_counts_as_python_reads_it():
    for name, default in (("old.md", 9), ("new.md", 1)):
        schema = {"properties": {"risk": {"default": default}}}
        write(name, "\N{FULLWIDTH LATIN SMALL LETTER C}ontext['risk'] > 5", context_schema=schema)
    assert diff("--looser")["exit"] == 1


def test_a_confirmation_behind_a_lookup_is_seen_and_review_shows_real_records():
    fixtures = [
        {"function": "payee", "args": {"to": to}, "result": {"new": to == "P2"}} for to in ("P1", "P2")
    ]
    tools = [{"name": name, "properties": {"to": TEXT}, "required": ["to"]} for name in ("pay", "payee")]
    settings = {"tools": tools, "lookups": ["payee"], "fixtures": fixtures}
    write("old.md", "a['to'] == 'me'", **settings)
    write("new.md", "a['to'] == 'me'", ("payee(to=a['to'])['new']", "confirm('new')"), **settings)
    change = diff()["changes"][0]
    assert (change["new"]["decision"], change["calls"][0]["result"]) == ("confirm", {"new": True})
    assert diff("--looser")["exit"] == 0
    run_codeguard("review", "new.md")
    assert "P2" in Path("new.review.html").read_text()


def findings(*conditions):
    write("p.md", *conditions)
    return [
        (each["rule"], each["text"])
        for each in json.loads(run_codeguard("compile", "p.md", "--json").stdout)["findings"]
    ]


def test_a_sound_policy_has_no_findings():
    assert (
        findings("a['seats'] > 8", "a['amount'] > 9", ("a.get('to') is None", "clarify('who?')"), ODD) == []
    )


def test_findings_name_the_rule_and_give_an_example_where_there_is_one():
    assert findings("8 < a['seats'] < 9") == [("r0", "it can never object")]
    ((rule, text),) = findings("a['amount'] / (a['seats'] - 41) > 9")
    assert rule == "r0" and "can crash" in text and "seats=41" in text
    assert findings("a['seats'] > 8", "a['seats'] > 20", "a['fee'] > 1") == [
        ("r1", 'it changes no verdict: all that it refuses is refused by "r0"')
    ]
    assert findings("a['seats'] > 8", "a['seats'] < 20") == [
        (None, "no call of pay can pass: between them, its rules refuse all")
    ]


def test_the_review_page_says_what_was_proved_and_what_was_sampled():
    write("p.md", "a['seats'] > 8", "a['seats'] > 20", ODD, "any(p > 5 for p in a['prices'])")
    assert "changes no verdict" in run_codeguard("review", "p.md").stderr
    page = Path("p.review.html").read_text()
    for words in ("Proved for every action", "about the code, not the sentence", "changes no verdict"):
        assert words in page
    assert "Sampled, not proved: at line 3" in page and "Proved for lists of up to 3 items" in page


@pytest.mark.parametrize(
    ("old", "new", "amount"),
    [
        ("a['amount'] != 0", "a['amount'] * a['amount'] > 0", 1e-300),
        ("a['amount'] * a['amount'] < 0", "0 < a['amount'] < 0", 1e300),
        ("a['amount'] > 0", "a['amount'] / 1e300 > 0", 1e-300),
    ],
)
def test_a_decimal_that_can_leave_its_range_is_not_taken_for_exact(old, new, amount):
    result = compared(old, new, "--looser")
    assert (decisions(amount=amount), result["exit"]) == (["deny", "allow"], 1)


@pytest.mark.parametrize(("most", "after", "status"), [(50, "allow", 1), (200, "deny", 0)])
def test_a_bound_that_shuts_out_the_default_does_not_only_narrow(most, after, status):
    for name, maximum in (("old.md", 500), ("new.md", most)):
        tip = {**NUMBER, "default": 100, "maximum": maximum}
        write(name, "len(a) > 8", fields={**FIELDS, "tip": tip})
    assert (decisions(), diff("--looser")["exit"]) == (["deny", after], status)


def test_an_idle_rule_still_refuses_other_spellings_of_its_tool():
    def rule(tool, most):
        code = f"    if action.args['seats'] > {most}:\n        return deny('no')\n"
        return f"At most {most}.\n```python check {tool}\ndef check(action, context, history):\n{code}```\n\n"

    Path("old.md").write_text(rule("", 8) + rule("wipe", 9))
    Path("new.md").write_text(rule("", 8))
    assert (decisions("Wipe"), diff("--looser")["exit"]) == (["deny", "allow"], 1)
    Path("old.md").write_text(rule("", 8))
    Path("new.md").write_text(rule("", 8) + rule("wipe", 9))
    assert (decisions("Wipe"), diff()["proved"], diff("--looser")["exit"]) == (["allow", "deny"], False, 0)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("a['amount'] // 3 > 5", "a['amount'] >= 18", "`//`"),
        ("a['amount'] % 3 > 5", "0 < a['amount'] < 0", "`%`"),
    ],
)
def test_an_operator_is_named_as_it_is_written(old, new, words):
    assert words in compared(old, new, "--looser")["not_proved"][0]


@pytest.mark.parametrize(("most", "after", "proved"), [(500, "allow", False), (5, "escalate", True)])
def test_a_toolbox_that_only_another_reading_calls_is_compared(most, after, proved):
    start = "def check(action, context, history):\n    "
    other = f"{start}if action.args['seats'] > limit():\n        return deny('no')\n"
    rules = [Rule("r", "Not many.", f"{start}return None\n", other_readings=(other,))]

    def side(number):
        def limit() -> int:
            """The most seats."""
            return number

        shape, boxes = Shape((), inferred=True), [Toolbox("limits", "Limits.", (limit,))]
        return Side(
            rules, shape, boxes, Engine(rules, shape, boxes).run_case, versions={"limits": str(number)}
        )

    old, new = side(5), side(most)
    case = Case({"tool": "pay", "args": {"seats": 9}}, "allow")
    assert (old.run(case).decision, new.run(case).decision) == ("escalate", after)
    assert compare(old, new, ["looser"], search=False).proved == proved
