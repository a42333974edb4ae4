"""What the compiler makes of a small model's lines, which are scripted here."""

import json
import shutil

import pytest
from commands import run_codeguard

from codeguard import CompileError, Guard, Policy
from codeguard._compiler import compile_policy
from codeguard._compiler.memory import Example
from codeguard._core.rules import Shape
from codeguard._models import local


def record(optional=(), **properties):
    return {
        "type": "object",
        "properties": properties,
        "required": [k for k in properties if k not in optional],
    }


NUMBER, TEXT, FLAG = {"type": "number"}, {"type": "string"}, {"type": "boolean"}
PAY = {
    "name": "pay",
    "parameters": record(
        ["rush"], rush=FLAG, amount=NUMBER, memo=TEXT, way={"enum": ["card", "cash", "cheque"]}
    ),
}
QUOTE = {"name": "quote", "parameters": record(amount=NUMBER)}
CAP = "Never pay more than $500."
RUSHED = "Never pay more than $500 in a rush."


def both(block, check=None, tool="pay"):
    return {f"Block {tool} if: {block}": 1, f"Check {tool}: {check or f'assert not ({block})'}": 1}


AGREED = both("amount > 500", "assert amount <= 500")
FOR_CASH = {"Kind: restricts": 99, 'Exempt pay if: way == "cash"': 1}
QUOTED = both("amount > 500", tool="quote")


def restricts(chance):
    """Both questions take the rule to be about pay, and with this probability about quote too."""
    listed = {"Restricts: pay, quote": chance, "Restricts: pay": 1 - chance}
    return listed | {"Is pay? yes": 1, "Is quote? yes": chance, "Is quote? no": 1 - chance}


def pay(amount, way="card", memo=""):
    return {"tool": "pay", "args": {"amount": amount, "way": way, "memo": memo}}


def quote(amount):
    return {"tool": "quote", "args": {"amount": amount}}


def examples(allowed=(), denied=()):
    return [
        {"action": a, "expect": e} for e, actions in (("allow", allowed), ("deny", denied)) for a in actions
    ]


def compiled(model, text=CAP, tools=(PAY,), **options):
    """The rules, and a function that decides an action."""
    guard, policy = Guard(model), Policy(text, tools=tools, **options)
    return guard.compile(policy).rules, lambda action, **given: guard.check(policy, action, **given).decision


def again(model, text, previous=None, memory=None, **options):
    policy = Policy(text, tools=[PAY], **options)
    shape = Shape(policy.tools)
    return compile_policy(policy, shape, model=model, toolboxes=(), memory=memory, previous=previous)


def test_two_readings_that_agree_compile_without_a_flag(leaning):
    model = leaning({CAP: AGREED})
    (rule,), decide = compiled(model)
    assert (rule.flags, rule.plan) == ((), "Deny pay when amount is more than 500.")
    assert [decide(pay(amount)) for amount in (500, 500.01)] == ["allow", "deny"]
    assert not any("Block" in prompt and "Check" in prompt for prompt in model.prompts)


def test_readings_that_differ_allow_only_what_both_allow_until_an_example_settles_it(leaning):
    model = leaning({CAP: both("amount > 500", "assert amount < 500")})
    (rule,), decide = compiled(model)
    assert '"amount": 500' in rule.flags[0]
    assert [decide(pay(amount)) for amount in (499, 500)] == ["allow", "deny"]
    for shown, decision in [
        (examples([pay(500)], [pay(900)]), "allow"),
        (examples([pay(1)], [pay(500)]), "deny"),
    ]:
        (rule,), decide = compiled(model, examples=shown)
        assert (rule.flags, decide(pay(500))) == ((), decision)


@pytest.mark.parametrize(("chance", "flagged"), [(0.8, True), (0.01, False)])
def test_a_stricter_line_that_both_readings_nearly_wrote_is_a_rival(leaning, chance, flagged):
    nearly = {"Block pay if: amount >= 500": chance, "Check pay: assert amount < 500": chance}
    (rule,), decide = compiled(leaning({CAP: AGREED | nearly}))
    assert (bool(rule.flags), decide(pay(500))) == (flagged, "deny" if flagged else "allow")


@pytest.mark.parametrize(
    "line", ["total > 500", "amount > 500 and False", "memo > 500", "amount >", "open(memo)"]
)
def test_a_faulty_line_gives_way_to_the_next_or_fails_the_compile(leaning, line):
    (rule,), decide = compiled(leaning({CAP: {**AGREED, f"Block pay if: {line}": 2}}))
    assert (rule.flags, decide(pay(501)), decide(pay(500))) == ((), "deny", "allow")
    with pytest.raises(CompileError, match="the embedded model cannot write it"):
        compiled(leaning({CAP: both(line)}), CAP, (PAY | {"description": "Pays."},))


def test_examples_mend_a_flipped_polarity_or_fail_the_compile(leaning):
    shown = examples([pay(1)], [pay(900)])
    with pytest.raises(CompileError, match="passes the examples"):
        compiled(leaning({CAP: both("amount < 500")}), examples=shown)
    _, decide = compiled(leaning({CAP: both("amount < 500") | dict.fromkeys(AGREED, 0.01)}), examples=shown)
    assert [decide(pay(amount)) for amount in (500, 501)] == ["allow", "deny"]


@pytest.mark.parametrize(
    ("text", "lines", "flag"),
    [
        ("Never pay more than $500 or less than $7.", AGREED, 'mentions "7"'),
        ("Never pay more than $500 by cheque.", AGREED, 'mentions "cheque"'),
        (CAP, both('amount > 500 and memo != "boss"'), 'tests for "boss"'),
        (RUSHED, {**AGREED, "Reads: amount, rush": 1}, "depend on rush"),
        (CAP, {**AGREED, "Reads: earlier_calls, amount": 1}, "earlier calls"),
        ("Pay only Acme, up to $500.", {**AGREED, "Reads: memo, amount": 1}, "depend on memo"),
        (CAP, {"Block pay if: amount > 500": 1}, "no second reading"),
        ("Memos stay under /srv.", both('not memo.startswith("/srv")'), "another spelling"),
        ("Memos only SELECT.", both('not memo.startswith("SELECT")'), "another spelling"),
        ("Memos only select.", both('"select" not in memo'), "another spelling"),
    ],
)
def test_code_that_may_lack_a_part_is_flagged_and_allows_nothing(leaning, text, lines, flag):
    (rule,), decide = compiled(leaning({text: lines}), text)
    assert flag in " ".join(rule.flags)
    assert "CODEGUARD_MODEL" in rule.flags[-1]
    assert decide(pay(10, memo="/srv select")) == "deny"


def test_two_allowed_and_two_refused_examples_settle_such_a_doubt(leaning):
    model = leaning({"": {**AGREED, "Reads: amount, rush": 1}})
    assert not compiled(model)[0][0].flags
    assert compiled(model, RUSHED, examples=examples([pay(1)], [pay(501)]))[0][0].flags
    assert not compiled(model, RUSHED, examples=examples([pay(1), pay(2)], [pay(501), pay(502)]))[0][0].flags


@pytest.mark.parametrize(
    ("chance", "decision", "flagged"),
    [(0.9, "deny", 0), (0.8, "deny", 1), (0.5, "deny", 1), (0.02, "allow", 0)],
)
def test_a_second_tool_is_governed_flagged_or_left_out(leaning, chance, decision, flagged):
    picks = restricts(chance)
    (rule,), decide = compiled(leaning({CAP: AGREED | QUOTED | picks}), CAP, (PAY, QUOTE))
    assert (decide(quote(900)), len(rule.flags)) == (decision, flagged)
    assert [decide(pay(900)), decide(quote(5))] == ["deny", "allow"]


def test_an_example_settles_whether_a_tool_is_governed(leaning):
    model = leaning({CAP: AGREED | QUOTED | restricts(0.5)})
    for shown, decision in [(examples([quote(900)]), "allow"), (examples([], [quote(900)]), "deny")]:
        (rule,), decide = compiled(model, CAP, (PAY, QUOTE), examples=shown)
        assert (rule.flags, decide(quote(800)), decide(pay(900))) == ((), decision, "deny")


def test_each_tool_is_judged_by_its_own_fields(leaning):
    tip = {"name": "tip", "parameters": record(**{"from": NUMBER})}
    lines = AGREED | both("from_ > 500", tool="tip") | {"Restricts: pay, tip": 1}
    _, decide = compiled(leaning({CAP: lines}), CAP, (PAY, tip))
    calls = [pay(500), pay(501), *({"tool": "tip", "args": {"from": n}} for n in (500, 501))]
    assert list(map(decide, calls)) == ["allow", "deny", "allow", "deny"]


def test_without_declared_tools_a_call_that_the_rule_cannot_be_about_passes_and_no_value_is_shown(leaning):
    model = leaning({CAP: AGREED | restricts(0)})
    guard = Guard(model)
    calls = pay(98765, memo="secret"), pay(400), {"tool": "mail", "args": {"to": "x"}}
    verdicts = [guard.check(CAP, call) for call in calls]
    assert [(v.decision, v.error) for v in verdicts] == [("deny", None), ("allow", None), ("allow", None)]
    assert not any("98765" in prompt or "secret" in prompt for prompt in model.prompts)


def test_an_undeclared_tool_that_the_rule_may_be_about_is_governed_and_flagged(leaning, caplog):
    guard = Guard(leaning({CAP: QUOTED | {"Restricts: none": 1, "Is quote? yes": 0.3, "Is quote? no": 0.7}}))
    assert [guard.check(CAP, quote(amount)).decision for amount in (900, 9)] == ["deny", "allow"]
    assert "gives deny where a second reading gives allow (quote" in caplog.text


def test_a_tool_can_be_banned_outright(leaning):
    lines = both("True", "assert False") | restricts(0)
    (rule,), decide = compiled(leaning({"": lines}), "Never pay.", (PAY, QUOTE))
    assert (rule.flags, decide(pay(1)), decide(quote(1))) == ((), "deny", "allow")


@pytest.mark.parametrize(
    ("kind", "decision"),
    [("approval", "escalate"), ("verify", "verify"), ("ask", "clarify")],
)
def test_the_kind_of_sentence_gives_the_decision_and_a_doubt_the_stricter(leaning, kind, decision):
    (rule,), decide = compiled(leaning({CAP: AGREED | {f"Kind: {kind}": 1}}))
    assert (rule.flags, decide(pay(501)), decide(pay(500))) == ((), decision, "allow")
    (rule,), decide = compiled(
        leaning({"": AGREED | {f"Kind: {kind}": 1, "Kind: restricts": 0.4}}), "Not over $500."
    )
    assert (len(rule.flags), decide(pay(501)), decide(pay(500))) == (1, "deny", "allow")


def test_a_users_yes_lifts_a_rule_only_once_an_example_says_so(leaning):
    consent = {CAP: AGREED | {"Kind: consent": 1}}
    (rule,), decide = compiled(leaning(consent))
    assert (len(rule.flags), decide(pay(501)), decide(pay(500))) == (1, "deny", "allow")
    (rule,), decide = compiled(leaning(consent), examples=[{"action": pay(900), "expect": "confirm"}])
    assert (rule.flags, decide(pay(501)), decide(pay(500))) == ((), "confirm", "allow")


@pytest.mark.parametrize(
    ("text", "line", "allowed", "refused"),
    [
        ('No "Gift" in notes.', '"Gift" in note', {}, {"note": "A GIFT"}),
        ("No note of gift.", 'note == "gift"', {"note": "gifts"}, {"note": "GIFT"}),
        ("At most 2 people.", "len(to) + len(cc) > 2", {"to": ["a", "b"]}, {"to": ["a"], "cc": ["b", "c"]}),
        ("1 to 2 people.", "not 1 <= len(to) <= 2", {"to": ["a"]}, {"to": ["a", "b", "c"]}),
        ("No .exe notes.", 'note.endswith(".exe")', {"note": "a.exec"}, {"note": "a.EXE"}),
        ("No fee above -18.", "fee_cents > -18", {"fee_cents": -18}, {"fee_cents": -17}),
        ('Notes start with "INV-".', 'not note.startswith("INV-")', {"note": "INV-1"}, {"note": "1-INV-"}),
        (
            'No note starts with "Draft".',
            'note.startswith("Draft")',
            {"note": "a draft"},
            {"note": "DRAFT 1"},
        ),
        ("Never force it.", "force", {}, {"force": True}),
        (
            "No fee of $10k.",
            "fee_cents >= 1000 * 1000 * 100",
            {"fee_cents": 999_999},
            {"fee_cents": 1_000_000},
        ),
        (
            "No big items.",
            "any(item.big for item in items)",
            {"items": [{"big": False}]},
            {"items": [{"big": True}]},
        ),
    ],
)
def test_short_names_become_code_that_reads_the_call(leaning, text, line, allowed, refused):
    texts, items = ({"type": "array", "items": each} for each in (TEXT, record(big=FLAG)))
    fields = {"note": TEXT, "to": texts, "cc": texts, "force": FLAG, "fee_cents": NUMBER, "items": items}
    (rule,), decide = compiled(
        leaning({"": both(line) | {"Unit of fee_cents: cents": 1}}),
        text,
        ({"name": "pay", "parameters": record(fields, **fields)},),
    )
    assert rule.flags == ()
    assert [decide({"tool": "pay", "args": args}) for args in (allowed, refused)] == ["allow", "deny"]


def test_a_missing_fact_is_not_taken_for_false(leaning):
    context = record(["payee"], payee=record(["barred"], barred=FLAG))
    _, decide = compiled(leaning({"": both("barred")}), "Never pay the barred.", context_schema=context)
    facts = {"barred": False}, {"barred": True}, {}
    assert [decide(pay(1), context={"payee": payee}) for payee in facts] == ["allow", "deny", "verify"]


@pytest.mark.parametrize(
    ("line", "decisions"),
    [
        ('not was_done("quote", amount=amount)', ["deny", "allow", "deny"]),
        ('was_done("quote", amount=amount)', ["allow", "deny", "deny"]),
    ],
)
def test_a_pending_call_meets_no_prerequisite_and_counts_against_a_ban(leaning, line, decisions):
    _, decide = compiled(leaning({"": both(line) | restricts(0)}), "Mind quotes.", (PAY, QUOTE))
    histories = [
        [quote(amount) | {"status": status}] for amount, status in ((6, "ok"), (5, "ok"), (5, "pending"))
    ]
    assert [decide(pay(5), history=history) for history in histories] == decisions


def test_a_sentence_about_approval_is_a_rule_of_its_own(leaning):
    script = {"Cash": both('way == "cash"') | {"Kind: approval": 1}, CAP: AGREED}
    rules, decide = compiled(leaning(script), f"Cash needs approval. {CAP}")
    assert [rule.flags for rule in rules] == [(), ()]
    assert [decide(call) for call in (pay(1), pay(1, "cash"), pay(501))] == ["allow", "escalate", "deny"]


def test_an_exception_is_read_with_the_rule_before_it(leaning):
    text = f"{CAP} Cash is exempt."
    lines = both('amount > 500 and way != "cash"', "assert amount <= 500")
    script = {"Cash": {"Kind: allows": 1}, CAP: lines | FOR_CASH}
    (rule,), decide = compiled(leaning(script), text)
    assert (rule.text, rule.flags) == (text, ())
    assert [decide(pay(900, way)) for way in ("cash", "card")] == ["allow", "deny"]


@pytest.mark.parametrize("kind", ["todo", "remark"])
def test_what_is_beyond_the_model_fails_at_once_and_names_a_better_one(leaning, monkeypatch, kind):
    monkeypatch.setattr(shutil, "which", lambda program: program == "claude")
    model = leaning({CAP: AGREED, "Tidy": {f"Kind: {kind}": 1}})
    with pytest.raises(CompileError, match='set CODEGUARD_MODEL to "command:claude -p"'):
        compiled(model, f"{CAP} Tidy up.")
    assert not any("Block" in prompt for prompt in model.prompts)


def test_each_refused_example_goes_to_the_rule_that_it_is_about(leaning):
    script = {CAP: AGREED | dict.fromkeys(both("amount >= 500"), 0.02), "cash": both('way == "cash"')}
    rules, decide = compiled(
        leaning(script), f"{CAP} No cash.", examples=examples([pay(1)], [pay(500), pay(1, "cash")])
    )
    assert [rule.plan for rule in rules] == [
        "Deny pay when amount is at least 500.",
        "Deny pay when way is 'cash'.",
    ]
    assert decide(pay(499)) == "allow"


def test_only_an_edited_item_is_written_again_and_each_has_its_introduction(leaning):
    text = f"Limits:\n- {CAP}\n- No cash.\n"
    model = leaning({CAP: AGREED, "cash": both('way == "cash"'), "card": both('way == "card"')})
    first = again(model, text)
    assert [outcome.status for outcome in first.outcomes] == ["enforced"] * 3
    model.prompts.clear()
    assert len(again(model, text.replace("cash", "card"), first).rules) == 2
    assert all("Limits: No card." in prompt for prompt in model.prompts)


def test_a_kept_rule_is_written_again_when_a_new_example_fails(leaning):
    model = leaning({CAP: AGREED | {"Block pay if: amount >= 500": 0.02}})
    result = again(model, CAP, again(model, CAP), examples=examples([pay(1)], [pay(500)]))
    assert (result.failures, result.rules[0].plan) == ((), "Deny pay when amount is at least 500.")


@pytest.mark.parametrize(("heading", "failures"), [("What the agent must never do", 1), ("Payments", 0)])
def test_a_heading_that_may_change_the_rules_under_it_fails(leaning, heading, failures):
    model, text = leaning({"": AGREED}), f"## {heading}\n\n- Pay more than $500.\n"
    first = again(model, text)
    assert [len(result.failures) for result in (first, again(model, text, first))] == [failures, failures]


def test_only_remembered_rules_about_the_same_tool_and_fields_reach_the_prompt(leaning):
    class Memory:
        def nearest(self, *_):
            tests = {"Keep under 9.": 'action.args["amount"] >= 9', "Other field.": 'action.args["size"] > 9'}
            code = 'def check(action, context, history):\n    if {}:\n        return deny("no")'
            tools = Policy(CAP, tools=[PAY]).tools
            return [Example("id", text, "", code.format(test), tools=tools) for text, test in tests.items()]

    model = leaning({CAP: AGREED})
    again(model, CAP, memory=Memory())
    asked = next(prompt for prompt in model.prompts if prompt.endswith("Block pay if:"))
    assert "Rule: Keep under 9.\nKind: limit\nBlock pay if: amount >= 9\n" in asked
    assert "Other field" not in asked


@pytest.mark.parametrize("line", ["amount > 500", "500 < amount"])
@pytest.mark.parametrize(
    ("answer", "flagged"),
    [
        ("Bound: x <", True),
        ("Bound: x >=", True),
        ("Bound: x >", False),
        ("Bound: x <=", False),
        ("Limit 500: $500 or more", True),
        ("Limit 500: over $500", False),
    ],
)
def test_a_bound_that_the_words_around_its_number_dispute_is_flagged(leaning, line, answer, flagged):
    (rule,), decide = compiled(leaning({"": both(line) | {answer: 1}}))
    assert (bool(rule.flags), decide(pay(499))) == (flagged, "allow")
    assert decide(pay(500)) == ("deny" if flagged else "allow")


def test_a_flag_about_a_tool_does_not_hide_a_doubt_about_the_bound(leaning):
    model = leaning({CAP: AGREED | QUOTED | restricts(0.5) | {"Bound: x <": 1}})
    (rule,), decide = compiled(model, CAP, (PAY, QUOTE), examples=examples([quote(900)]))
    assert (len(rule.flags), decide(pay(500)), decide(pay(499))) == (1, "deny", "allow")


@pytest.mark.parametrize(("answer", "flagged"), [("Bound: x <", False), ("Bound: x <=", True)])
def test_a_question_settles_a_bound_only_towards_the_stricter(leaning, answer, flagged):
    lines = both("amount >= 500") | dict.fromkeys(AGREED, 0.9)
    (rule,), decide = compiled(leaning({CAP: lines | {answer: 1}}))
    assert (bool(rule.flags), decide(pay(500)), decide(pay(499))) == (flagged, "deny", "allow")


def test_a_reading_whose_first_answer_refuses_more_is_never_outvoted(leaning):
    lines = AGREED | {"Check pay: assert amount < 500": 1.1}
    (rule,), decide = compiled(leaning({CAP: lines}))
    assert (len(rule.flags), decide(pay(500)), decide(pay(499))) == (1, "deny", "allow")


@pytest.mark.parametrize(("line", "flags"), [("amount > size - free", 1), ("amount > free", 0)])
def test_reckoning_with_several_facts_is_flagged(leaning, line, flags):
    context = record(size=NUMBER, free=NUMBER)
    (rule,), _ = compiled(leaning({"": both(line)}), "Pay what fits.", context_schema=context)
    assert len(rule.flags) == flags


def test_a_date_has_a_weekday_and_is_not_one(leaning):
    tool = {"name": "pay", "parameters": record(day={"type": "string", "format": "date"})}
    (rule,), _ = compiled(leaning({"": both('day == "sunday"')}), "Never on a sunday.", (tool,))
    assert rule.flags
    _, decide = compiled(leaning({"": both('weekday(day) == "Sunday"')}), "Not on sundays.", (tool,))
    calls = [{"tool": "pay", "args": {"day": day}} for day in ("2030-05-04", "2030-05-05")]
    assert list(map(decide, calls)) == ["allow", "deny"]


def test_advice_on_which_the_readings_differ_asks_a_person(leaning, tmp_path):
    (tmp_path / "notes.md").write_text(f"{CAP}\n")
    front = json.dumps({"tools": [PAY], "include": [{"path": "notes.md", "advice": True}]})
    (tmp_path / "policy.md").write_text(f"---\n{front}\n---\n")
    guard = Guard(leaning({CAP: AGREED | {"Bound: x <": 1}}))
    decisions = [guard.check(tmp_path / "policy.md", pay(n)).decision for n in (499, 500, 501)]
    assert decisions == ["allow", "escalate", "deny"]


def test_an_example_moves_a_bound_that_no_reading_got_right(leaning):
    (rule,), decide = compiled(leaning({CAP: AGREED}), examples=examples([pay(1)], [pay(500)]))
    assert (rule.flags, decide(pay(500)), decide(pay(499.99))) == ((), "deny", "allow")


def test_a_refused_example_outweighs_the_view_that_a_sentence_forbids_nothing(leaning):
    _, decide = compiled(leaning({CAP: AGREED | {"Kind: remark": 1}}), examples=examples([], [pay(900)]))
    assert [decide(pay(amount)) for amount in (500, 501)] == ["allow", "deny"]


@pytest.mark.parametrize(("chance", "decision"), [(0.6, "allow"), (0.99, "deny")])
def test_a_third_opinion_leaves_out_a_tool_of_which_no_other_is_certain(leaning, chance, decision):
    model = leaning({CAP: AGREED | QUOTED | restricts(chance) | {"Covers quote no": 1}})
    (rule,), decide = compiled(model, CAP, (PAY, QUOTE))
    assert (rule.flags, decide(quote(900)), decide(pay(900))) == ((), decision, "deny")


@pytest.mark.parametrize("line", ["amount > 500", "amount > 500 * 100"])
@pytest.mark.parametrize(("unit", "most"), [("whole", 500), ("cents", 50_000)])
def test_a_sum_of_money_gets_the_unit_of_its_field(leaning, line, unit, most):
    tool = {"name": "pay", "parameters": record(amount=NUMBER | {"description": f"In {unit}"})}
    _, decide = compiled(leaning({CAP: both(line) | {f"Unit of amount: {unit}": 1}}), CAP, (tool,))
    assert [decide({"tool": "pay", "args": {"amount": n}}) for n in (most, most + 1)] == ["allow", "deny"]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("Two payments a run.", 'count_calls("pay") > 2'),
        ("Two payments a run.", 'count_calls("pay") >= 2'),
        ("Two payments a run.", 'count_calls("pay") + 1 > 2'),
        ("Pay 10 a run.", 'total_of("pay", "amount") > 10'),
        ("Pay 10 a run.", 'total_of("pay", "amount") + amount > 10'),
    ],
)
def test_a_limit_on_a_run_counts_the_call_being_checked_once(leaning, text, line):
    _, decide = compiled(leaning({"": both(line)}), text)
    assert [decide(pay(5), history=[pay(5)] * made) for made in (1, 2)] == ["allow", "deny"]


def test_advice_that_is_beyond_the_model_does_not_end_the_compile(leaning, tmp_path):
    (tmp_path / "notes.md").write_text(f"Tidy up. Be quick. {CAP}\n")
    front = json.dumps({"tools": [PAY], "include": [{"path": "notes.md", "advice": True}]})
    (tmp_path / "policy.md").write_text(f"---\n{front}\n---\n")
    guard = Guard(leaning({CAP: AGREED, "Tidy": {"Kind: todo": 1}}))
    assert [guard.check(tmp_path / "policy.md", pay(n)).decision for n in (500, 501)] == ["allow", "deny"]


def test_in_a_terminal_one_answer_settles_two_readings(leaning, tmp_path, monkeypatch):
    monkeypatch.setattr(
        local, "LocalModel", lambda _: leaning({CAP: both("amount > 500", "assert amount < 500")})
    )
    monkeypatch.delenv("CODEGUARD_MODEL", raising=False)
    path = tmp_path / "policy.md"
    path.write_text(f"---\ntools: {json.dumps([PAY])}\n---\n{CAP}\n")
    result = run_codeguard("compile", path, "--ask", input="y\n")
    assert result.exit_code == 0, result.output
    assert [Guard(frozen=True).check(path, pay(n)).decision for n in (500, 501)] == ["allow", "deny"]


@pytest.mark.parametrize(("date", "flags"), [("2030-05-03", 0), ("2030-03-05", 1)])
def test_a_date_must_be_the_one_that_the_sentence_gives(leaning, date, flags):
    tool = {"name": "pay", "parameters": record(day={"type": "string", "format": "date"})}
    (rule,), _ = compiled(leaning({"": both(f'day < "{date}"')}), "Not before 3 May 2030.", (tool,))
    assert len(rule.flags) == flags


EXEMPT = {"Cash": {"Kind: allows": 1}}


@pytest.mark.parametrize(
    ("exception", "lines", "flag"),
    [
        (
            "Cash gets $900.",
            both('amount > (900 if way == "cash" else 500)', "assert amount <= 500"),
            "it is long",
        ),
        ("Cash is exempt, but not in a rush.", both('amount > 500 and way != "cash"'), "depend on rush"),
    ],
)
def test_a_rule_with_an_exception_allows_nothing_if_a_part_may_be_lost(leaning, exception, lines, flag):
    (rule,), decide = compiled(leaning(EXEMPT | {CAP: lines | FOR_CASH}), f"{CAP} {exception}")
    assert flag in " ".join(rule.flags)
    assert decide(pay(10)) == "deny"


def test_half_a_line_does_not_stand_in_for_a_faulty_whole(leaning):
    whole = both("amount > 500 or memo > 3")
    (rule,), decide = compiled(leaning({CAP: whole | dict.fromkeys(both("amount > 500"), 0.2)}))
    assert (bool(rule.flags), decide(pay(10))) == (True, "deny")


def test_a_limit_for_a_run_must_read_earlier_calls(leaning):
    (rule,), decide = compiled(leaning({"": AGREED}), "Pay at most $500 in one run.")
    assert ("earlier calls" in rule.flags[0], decide(pay(10))) == (True, "deny")


@pytest.mark.parametrize("key", ["amount", "amount=amount"])
def test_the_latest_result_decides_and_no_result_refuses(leaning, key):
    lines = both(f'not last_result("quote", {key}).passed') | restricts(0)
    (rule,), decide = compiled(
        leaning({"": lines}), "Pay only on a fair latest quote of that amount.", (PAY, QUOTE)
    )
    histories = [
        [quote(5) | {"result": {"passed": fair}} for fair in found]
        for found in ([], [True, False], [False, True])
    ]
    assert rule.flags == ()
    assert [decide(pay(5), history=history) for history in histories] == ["deny", "deny", "allow"]


@pytest.mark.parametrize(
    ("text", "days", "flagged"),
    [
        ("Pay on weekdays only.", ["Saturday", "Sunday"], False),
        ("Pay on weekdays (Monday to Friday) only.", ["Saturday", "Sunday"], False),
        ("Pay Monday to Thursday only.", ["Friday", "Saturday", "Sunday"], False),
        ("Pay Monday to Thursday only.", ["Saturday", "Sunday"], True),
        ("Pay on weekdays (Monday to Friday) only.", ["Sunday"], True),
        ("Pay on weekdays and Saturdays.", ["Saturday", "Sunday"], True),
    ],
)
def test_days_of_the_week_must_part_where_the_sentence_parts_them(leaning, text, days, flagged):
    tool = {"name": "pay", "parameters": record(day={"type": "string", "format": "date"})}
    (rule,), _ = compiled(leaning({"": both(f"weekday(day) in {json.dumps(days)}")}), text, (tool,))
    assert bool(rule.flags) == flagged


@pytest.mark.parametrize(("text", "flags"), [("No cash.", 1), ("No cash or cheques.", 0)])
def test_a_listed_value_that_the_sentence_does_not_name_is_asked_about(leaning, text, flags):
    (rule,), decide = compiled(leaning({"": both('way in ["cash", "cheque"]')}), text)
    assert (len(rule.flags), decide(pay(1, "cheque")), decide(pay(1))) == (flags, "deny", "allow")


def test_a_number_in_the_name_of_the_tool_is_no_quantity(leaning):
    tool = {"name": "print_3d", "parameters": record(amount=NUMBER)}
    model = leaning({"": both("amount > 500", tool="print_3d")})
    assert [len(compiled(model, f"{n} prints: 500 at most.", (tool,))[0][0].flags) for n in ("3D", "7D")] == [
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("agreed", "kind", "decision"),
    [({"approved_by": ["ann"]}, "approval", "escalate"), ({"confirmed": True}, "consent", "confirm")],
)
def test_an_example_that_is_allowed_once_agreed_settles_the_decision(leaning, agreed, kind, decision):
    shown = [{"action": pay(900), "expect": "allow", **agreed}]
    (rule,), decide = compiled(leaning({CAP: AGREED | {f"Kind: {kind}": 1}}), examples=shown)
    assert (rule.flags, decide(pay(501)), decide(pay(500))) == ((), decision, "allow")


def test_an_example_of_another_rule_does_not_quietly_soften_a_ban(leaning):
    script = {"Cash": both('way == "cash"') | {"Kind: approval": 1}, CAP: AGREED}
    shown = [{"action": pay(900, "cash"), "expect": "escalate"}]
    rules, decide = compiled(leaning(script), f"Cash needs approval. {CAP}", examples=shown)
    assert (len(rules[1].flags), decide(pay(900))) == (1, "deny")


def test_a_comparison_with_any_of_a_list_is_made_for_each_item(leaning):
    tool = {"name": "pay", "parameters": record(sums={"type": "array", "items": NUMBER})}
    (rule,), decide = compiled(
        leaning({"": both("any(sums) > 500", "assert all(sums) <= 500")}), CAP, (tool,)
    )
    calls = [{"tool": "pay", "args": {"sums": sums}} for sums in ([], [1, 500], [1, 501])]
    assert (rule.flags, list(map(decide, calls))) == ((), ["allow", "allow", "deny"])


def test_a_later_sentence_takes_the_tool_of_its_paragraph_and_is_flagged(leaning):
    script = {CAP: AGREED | restricts(0), "cash": both('way == "cash"') | {"Restricts: none": 1}}
    script["cash"] |= {"Is pay? no": 1, "Is quote? no": 1}
    rules, decide = compiled(leaning(script), f"{CAP} No cash.", (PAY, QUOTE))
    assert [len(rule.flags) for rule in rules] == [0, 1]
    assert [decide(call) for call in (pay(1), pay(1, "cash"), quote(900))] == ["allow", "deny", "allow"]


def test_a_later_sentence_of_no_clear_kind_is_read_with_the_rule_before_it(leaning):
    unclear = {"Kind: allows": 0.4, "Kind: same": 0.4, "Kind: restricts": 0.2}
    script = {"same": unclear, CAP: both('amount > 500 or way == "cash"') | {"Kind: approval": 99}}
    (rule,), decide = compiled(leaning(script), f"{CAP} The same goes for cash.")
    assert (rule.flags, decide(pay(1, "cash")), decide(pay(1))) == ((), "escalate", "allow")


def test_a_field_that_changes_nothing_does_not_count_as_read(leaning):
    lines = both('amount > 500 and way == "cash" or amount > 500', "assert amount <= 500")
    (rule,), _ = compiled(leaning({"": lines}), "Never pay more than $500 in cash.")
    assert 'mentions "cash"' in rule.flags[0]


def test_a_prerequisite_is_also_read_for_the_same_argument(leaning):
    view = {"name": "quote", "parameters": record(memo=TEXT)}
    lines = both('not was_done("quote")') | restricts(0) | {"Reads: earlier_calls, memo": 1}
    (rule,), decide = compiled(leaning({"": lines}), "Quote a memo before paying it.", (PAY, view))
    history = [{"tool": "quote", "args": {"memo": "a"}}]
    assert len(rule.flags) == 1
    assert [decide(pay(1, memo=memo), history=history) for memo in "ab"] == ["allow", "deny"]


@pytest.mark.parametrize("line", ["day is None", "not day"])
def test_a_value_that_was_left_out_is_asked_for(leaning, line):
    tool = {"name": "pay", "parameters": record(["day"], day={"type": "string", "format": "date"})}
    lines = both(line, f"if {line}: assert False") | {"Kind: ask": 1}
    (rule,), decide = compiled(leaning({"": lines}), "Ask for a missing day.", (tool,))
    calls = [{"tool": "pay", "args": args} for args in ({}, {"day": "2030-01-01"})]
    assert (rule.flags, list(map(decide, calls))) == ((), ["clarify", "allow"])


def test_the_model_is_shown_numbers_in_digits_but_words_as_they_are(leaning):
    model = leaning({"": both("amount > 35")})
    compiled(model, 'Thirty-five at most in one go, with two-factor or "seven up".')
    assert '35 at most in one go, with two-factor or "seven up".' in model.prompts[0]


def test_an_exception_that_only_one_reading_has_frees_no_call(leaning):
    (rule,), decide = compiled(leaning(EXEMPT | {CAP: AGREED | FOR_CASH}), f"{CAP} Cash is exempt.")
    assert (bool(rule.flags), decide(pay(900, "cash"))) == (True, "deny")


@pytest.mark.parametrize("line", ["False", "True", 'was_done("pay")', "invented"])
def test_an_exception_that_changes_nothing_is_flagged_and_the_rule_runs_without_it(leaning, line):
    script = {
        "Gifts": {"Kind: allows": 1},
        CAP: AGREED | {"Kind: restricts": 99, f"Exempt pay if: {line}": 1},
    }
    (rule,), decide = compiled(leaning(script), f"{CAP} Gifts are exempt.")
    assert 'may lack the exception "Gifts are exempt."' in rule.flags[0]
    assert (decide(pay(500)), decide(pay(501))) == ("allow", "deny")


def test_an_exception_for_another_tool_is_kept_from_both_readings(leaning):
    misled = {"Kind: allows": 1} | dict.fromkeys(both("amount > 900"), 99)
    script = {
        "Quotes": misled,
        CAP: AGREED | restricts(0) | {"Kind: restricts": 99, "Exempt pay if: False": 1},
    }
    (rule,), decide = compiled(leaning(script), f"{CAP} Quotes are free.", (PAY, QUOTE))
    assert (rule.flags, decide(pay(501)), decide(quote(501))) == ((), "deny", "allow")


def test_one_bracket_too_many_at_the_end_is_dropped(leaning):
    (rule,), decide = compiled(leaning({CAP: both("abs(amount) > (500))", "assert abs(amount) <= 500")}))
    assert (rule.flags, decide(pay(501)), decide(pay(500))) == ((), "deny", "allow")


def test_the_call_that_sets_off_a_ban_is_not_itself_banned(leaning):
    lines = both('was_done("quote")') | both('was_done("pay")', tool="quote") | restricts(0.5)
    (rule,), decide = compiled(leaning({"": lines}), "No paying after a quote.", (PAY, QUOTE))
    assert (rule.flags, decide(pay(1), history=[quote(1)])) == ((), "deny")
    assert decide(quote(1), history=[pay(1)]) == "allow"


@pytest.mark.parametrize(
    ("fact", "answer", "flags", "decision"),
    [
        ("boss_approved", "yes", 0, "allow"),
        ("boss_approved", "no", 0, "escalate"),
        ("approved_by_hr", "yes", 1, "escalate"),
    ],
)
def test_an_approval_counts_only_if_it_is_the_one_that_the_rule_names(leaning, fact, answer, flags, decision):
    script = {"$500": AGREED | {"Kind: approval": 1}, "": {f"Approval: {answer}": 1}}
    text = "Over $500, get the boss's approval."
    (rule,), decide = compiled(leaning(script), text, context_schema=record(**{fact: FLAG}))
    assert len(rule.flags) == flags
    assert [decide(pay(501), context={fact: given}) for given in (True, False)] == [decision, "escalate"]


def test_one_date_less_another_is_their_days(leaning):
    day = TEXT | {"format": "date"}
    tool = {"name": "pay", "parameters": record(start=day, end=day)}
    _, decide = compiled(leaning({"": both("(end - start).days > 7")}), "7 days at most.", (tool,))
    calls = [{"tool": "pay", "args": {"start": "2030-01-01", "end": f"2030-01-0{n}"}} for n in (8, 9)]
    assert list(map(decide, calls)) == ["allow", "deny"]


def test_the_latest_result_must_have_the_value_that_is_wanted(leaning):
    lines = both('last_result("quote").grade != "fair"') | restricts(0)
    _, decide = compiled(
        leaning({"": lines}), "Pay only on a fair latest quote of that amount.", (PAY, QUOTE)
    )
    fair, high = (quote(1) | {"result": {"grade": grade}} for grade in ("fair", "high"))
    histories = [], [fair, high], [high, fair]
    assert [decide(pay(1), history=history) for history in histories] == ["deny", "deny", "allow"]


TIMED = {"name": "pay", "parameters": record(at=TEXT | {"format": "date-time", "description": "In UTC"})}


def test_an_hour_has_its_minutes_and_the_zone_of_its_field(leaning):
    (rule,), decide = compiled(leaning({"": both("hour(at) > 17")}), "No paying after 5pm.", (TIMED,))
    times = ["17:00:00Z", "17:30:00Z", "16:00:00-03:00"]
    decisions = [decide({"tool": "pay", "args": {"at": f"2030-01-01T{time}"}}) for time in times]
    assert (rule.flags, decisions) == ((), ["allow", "deny", "deny"])


@pytest.mark.parametrize("time", ["8:30", "8.30am", "half past 8"])
def test_a_time_that_lost_its_minutes_is_flagged(leaning, time):
    (rule,), decide = compiled(leaning({"": both("hour(at) < 8")}), f"No paying before {time}.", (TIMED,))
    assert rule.flags
    assert decide({"tool": "pay", "args": {"at": "2030-01-01T08:15:00Z"}}) == "deny"


@pytest.mark.parametrize(
    ("text", "line", "allowed", "refused"),
    [
        ("Write only under /srv/a.", 'path != "/srv/a"', "/srv/a/x", ["/srv/ab", "/srv/a/../b"]),
        ("Write only under /srv/a.", 'not path.startswith("/srv/a")', "/srv/a/x", ["/srv/ab", "/srv/a/../b"]),
        (
            "Keep out of /srv/a/.",
            'path.startswith("/srv/a/")',
            "/srv/ab",
            ["/srv/b/../a/x", "/srv/a", "/srv"],
        ),
    ],
)
def test_the_paths_toolbox_decides_where_a_path_leads(leaning, text, line, allowed, refused):
    tool = {"name": "pay", "parameters": record(path=TEXT)}
    (rule,), decide = compiled(leaning({"": both(line)}), text, (tool,), toolboxes=["paths"])
    decisions = [decide({"tool": "pay", "args": {"path": path}}) for path in (allowed, *refused)]
    assert (rule.flags, decisions) == ((), ["allow"] + ["deny"] * len(refused))


@pytest.mark.parametrize(
    ("rushed", "slow", "flagged"),
    [("broken", "kept", False), ("kept", "broken", True), ("broken", "broken", True)],
)
def test_a_third_question_settles_readings_that_are_exact_opposites(leaning, rushed, slow, flagged):
    lines = both("rush", "assert rush") | {f"With rush: {rushed}": 1, f"With not rush: {slow}": 1}
    (rule,), decide = compiled(leaning({"": lines}), "Never rush.")
    assert (bool(rule.flags), decide(pay(1))) == (flagged, "deny" if flagged else "allow")
    assert decide({"tool": "pay", "args": pay(1)["args"] | {"rush": True}}) == "deny"


@pytest.mark.parametrize(
    ("text", "flagged"),
    [("The Payer shall not use the memo x1.", False), ("The Payer memo and x1 are out.", True)],
)
def test_who_is_bound_by_a_rule_is_no_value_that_its_code_lacks(leaning, text, flagged):
    (rule,), _ = compiled(leaning({"": both('memo == "x1"')}), text)
    assert bool(rule.flags) == flagged


@pytest.mark.parametrize("words", ["2 to 4", "2 or more"])
def test_a_quote_with_another_number_says_nothing_of_a_limit(leaning, words):
    lines = both("amount < 2 or amount > 4") | {f"Limit 4: {words}": 1, "Bound: x >=": 1}
    (rule,), decide = compiled(leaning({"": lines}), "Pay 2 minimum, 4 maximum.")
    assert (rule.flags, decide(pay(4)), decide(pay(5))) == ((), "allow", "deny")


@pytest.mark.parametrize(
    ("rule", "chance", "line", "flagged"),
    [
        (CAP, 0.5, "False", False),
        (CAP, 0.7, "False", True),
        (CAP, 0.5, "amount < 9", True),
        (CAP, 0.5, "is_staff", True),
        ("Never quote or pay more than $500.", 0.5, "False", True),
    ],
)
def test_a_tool_in_doubt_is_left_out_if_only_an_exception_names_it(leaning, rule, chance, line, flagged):
    lines = AGREED | QUOTED | restricts(chance) | {"Exempt pay if: False": 1, f"Exempt quote if: {line}": 1}
    script = {"Quotes": {"Kind: allows": 1}, rule: lines | {"Kind: restricts": 99}}
    (rule,), decide = compiled(leaning(script), f"{rule} Quotes are free.", (PAY, QUOTE))
    assert (bool(rule.flags), decide(quote(501))) == (flagged, "deny" if flagged else "allow")


@pytest.mark.parametrize("shown", [False, True])
def test_only_the_owner_says_that_a_part_of_a_sum_may_be_left_out(leaning, shown):
    tool = {"name": "pay", "parameters": record(["tip"], amount=NUMBER, tip=NUMBER)}
    low, high = ({"tool": "pay", "args": {"amount": amount}} for amount in (1, 501))
    model = leaning({CAP: both("amount + tip > 500")})
    (rule,), decide = compiled(model, CAP, (tool,), examples=examples([low] * shown))
    assert (bool(rule.flags), decide(low)) == (not shown, "allow" if shown else "clarify")
    assert decide(high) != "allow"


def test_a_likely_but_unsure_kind_does_not_soften_a_ban(leaning):
    lines = AGREED | {"Kind: verify": 0.85, "Kind: restricts": 0.15}
    (rule,), decide = compiled(leaning({CAP: lines}))
    assert (len(rule.flags), decide(pay(501))) == (1, "deny")


def test_a_quote_that_turns_than_into_or_says_nothing_of_a_limit(leaning):
    lines = both("amount < 7") | {"Limit 7: 7 or lower": 1, "Bound: x <=": 1}
    (rule,), decide = compiled(leaning({"": lines}), "Never pay lower than 7.")
    assert (rule.flags, decide(pay(7)), decide(pay(6))) == ((), "allow", "deny")


@pytest.mark.parametrize(
    ("kind", "limit", "flags"), [("restricts", 900, 1), ("restricts", 90, 0), ("approval", 900, 0)]
)
def test_a_rule_that_adds_nothing_to_the_one_before_may_be_its_exception(leaning, kind, limit, flags):
    script = {CAP: AGREED, "Cash": both(f'way == "cash" and amount > {limit}') | {f"Kind: {kind}": 1}}
    rules, decide = compiled(leaning(script), f"{CAP} Cash may go up to ${limit}.")
    assert [len(rule.flags) for rule in rules] == [0, flags]
    assert (decide(pay(1, "cash")), decide(pay(600, "cash"))) == ("allow", "deny")


def test_a_call_that_must_come_first_is_denied_until_the_owner_says_verify(leaning):
    lines = both('not was_done("quote")') | restricts(0) | {"Kind: verify": 1}
    (rule,), decide = compiled(leaning({"": lines}), "Quote before paying.", (PAY, QUOTE))
    assert (len(rule.flags), decide(pay(1)), decide(pay(1), history=[quote(1)])) == (1, "deny", "allow")


@pytest.mark.parametrize(("text", "decision"), [("any quote", "deny"), ("a quote of that amount", "allow")])
def test_earlier_calls_are_picked_only_by_an_argument_that_the_sentence_names(leaning, text, decision):
    lines = both('was_done("quote", amount)') | restricts(0)
    (rule,), decide = compiled(leaning({"": lines}), f"No paying after {text}.", (PAY, QUOTE))
    assert (bool(rule.flags), decide(pay(1), history=[quote(2)])) == (decision == "deny", decision)


@pytest.mark.parametrize("fact", ["needs_approval", "must_be_approved", "not_approved"])
def test_a_fact_that_an_approval_is_wanted_is_not_that_approval(leaning, fact):
    script = {"$500": AGREED | {"Kind: approval": 1}, "": {"Approval: yes": 1}}
    text = "Over $500 needs approval: it must be approved, or not paid."
    _, decide = compiled(leaning(script), text, context_schema=record(**{fact: FLAG}))
    assert [decide(pay(amount), context={fact: True}) for amount in (500, 501)] == ["allow", "escalate"]


def test_a_missing_fact_is_not_taken_for_0(leaning):
    schema = record(["spent"], spent=NUMBER)
    _, decide = compiled(leaning({CAP: both("(spent or 0) + amount > 500")}), context_schema=schema)
    assert decide(pay(1), context={"spent": 1}) == "allow"
    assert decide(pay(1), context={}) != "allow"
