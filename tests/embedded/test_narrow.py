import itertools

import pytest

from codeguard import CompileError, Guard, Policy
from codeguard._compiler.memory import Example
from codeguard._compiler.narrow import write_rules
from codeguard._compiler.narrow.conditions import holds
from codeguard._compiler.narrow.fields import fields_of
from codeguard._compiler.narrow.grammar import Grammar
from codeguard._compiler.narrow.probes import probes_for
from codeguard._compiler.narrow.quantities import quantities_in
from codeguard._compiler.narrow.render import program
from codeguard._compiler.narrow.search import Choice, search
from codeguard._core.rules import Rule, Shape, Tool
from codeguard._runtime import Engine


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


NUMBER, TEXT, FLAG = {"type": "number"}, {"type": "string"}, {"type": "boolean"}
PAY = {
    "name": "pay",
    "parameters": record(amount=NUMBER, memo=TEXT, way={"enum": ["card", "cash", "cheque"]}),
}
QUOTE = {"name": "quote", "parameters": record(amount=NUMBER)}
CAP = "Never pay more than $500."
AGREED = {"code: deny if amount > 500": 0.6, "code: allow only if amount <= 500": 0.4}


def pay(amount, way="card", memo=""):
    return {"tool": "pay", "args": {"amount": amount, "way": way, "memo": memo}}


def examples(allowed=(), denied=()):
    return [
        {"action": a, "expect": e} for e, actions in (("allow", allowed), ("deny", denied)) for a in actions
    ]


def compiled(model, text=CAP, tools=(PAY,), **options):
    """The rules, and a function that decides an action."""
    guard, policy = Guard(model), Policy(text, tools=tools, **options)

    def decide(action):
        verdict = guard.check(policy, action)
        assert verdict.error is None
        return verdict.decision

    return guard.compile(policy).rules, decide


def test_two_readings_that_agree_compile_without_a_flag(leaning):
    (rule,), decide = compiled(leaning({CAP: AGREED}))
    assert (rule.plan, rule.flags) == ("Deny pay when amount is more than 500.", ())
    assert [decide(pay(500)), decide(pay(500.01))] == ["allow", "deny"]


def test_a_disputed_boundary_is_flagged_with_its_case_until_an_example_settles_it(leaning):
    model = leaning({CAP: {"code: deny if amount >= 500": 0.6, "code: allow only if amount <= 500": 0.4}})
    (rule,), _ = compiled(model)
    assert "pay with amount = 500," in rule.flags[0]
    (rule,), decide = compiled(model, examples=examples([pay(500)]))
    assert (rule.flags, decide(pay(500)), decide(pay(501))) == ((), "allow", "deny")


def test_examples_mend_a_flipped_polarity(leaning):
    model = leaning({CAP: {"code: deny if amount <= 500": 0.6, "code: allow only if amount > 500": 0.4}})
    _, decide = compiled(model, examples=examples([pay(5)], [pay(900)]))
    assert [decide(pay(500)), decide(pay(501))] == ["allow", "deny"]


def test_examples_that_no_draft_passes_fail_the_compile(leaning):
    with pytest.raises(CompileError, match="none of its drafts for pay passes the examples"):
        compiled(leaning({CAP: AGREED}), examples=examples([pay(5), pay(900)], [pay(600)]))


def test_the_model_cannot_write_a_field_or_a_number_that_does_not_exist(leaning):
    invented = {"code: deny if total > 500": 5, "code: deny if amount > 700": 5}
    (rule,), _ = compiled(leaning({CAP: {**AGREED, **invented}}))
    assert rule.plan == "Deny pay when amount is more than 500."


@pytest.mark.parametrize(
    ("text", "condition", "flag"),
    [
        ("Pay no more than $500 and no less than $5.", "amount > 500", "ignores the number $5"),
        ("Never pay more than $500 in cash.", "amount > 500", 'ignores "cash"'),
        ('Memos must not say "gift".', '"present" in memo', "which the sentence does not name"),
        ('Memos must not start with "rm".', 'memo.startswith("rm")', "easy to get round"),
        (CAP, "amount > 500", "a second reading did not confirm"),
    ],
)
def test_doubtful_code_is_flagged(leaning, text, condition, flag):
    (rule,), _ = compiled(leaning({text: {f"code: deny if {condition}": 0.6, "code: when": 0.4}}), text)
    assert flag in " ".join(rule.flags)


def test_two_allowed_and_two_denied_examples_settle_a_doubt(leaning):
    text = "Never pay more than $500 in cash."
    shown = examples([pay(5), pay(500)], [pay(501), pay(900, "cash")])
    (rule,), _ = compiled(leaning({text: AGREED}), text, examples=shown)
    assert rule.flags == ()


def test_an_enum_value_that_the_sentence_does_not_name_loses(leaning):
    lines = {
        'code: deny if way in ["cash", "cheque"]': 0.4,
        'code: deny if way == "cash"': 0.2,
        'code: allow only if way == "card"': 0.2,
        'code: allow only if way != "cash"': 0.2,
    }
    _, decide = compiled(leaning({"No cash.": lines}), "No cash.")
    assert [decide(pay(1, "cash")), decide(pay(1, "cheque"))] == ["deny", "allow"]


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("escalate if amount > 500", "approval"),
        ('deny if history.count("pay") > 500', "earlier steps"),
        ("deny if clock.hour > 5", "dates or times"),
        ("pass", "forbids nothing"),
        ("deny if amount > 500 and amount < 500", "no test|cannot write"),
    ],
)
def test_what_is_beyond_the_grammar_fails_and_ends_the_work(leaning, line, why):
    model = leaning({"First": {f"code: {line}": 1}})
    text = "First, 500." if "and" not in line else "First."
    with pytest.raises(CompileError, match=why):
        compiled(model, f"{text} {CAP}")
    assert not any(CAP in prompt for prompt in model.prompts)


def test_each_refused_example_goes_to_the_rule_that_it_is_about(leaning):
    cash = {'code: deny if way == "cash"': 0.5, 'code: allow only if way != "cash"': 0.5}
    shown = examples([pay(5)], [pay(900), pay(5, "cash")])
    rules, decide = compiled(leaning({CAP: AGREED, "No cash.": cash}), f"{CAP} No cash.", examples=shown)
    assert [rule.flags for rule in rules] == [(), ()]
    assert [decide(pay(500)), decide(pay(501)), decide(pay(1, "cash"))] == ["allow", "deny", "deny"]


@pytest.mark.parametrize(
    ("chance", "decision", "flagged"), [(0.05, "allow", False), (0.25, "allow", True), (0.9, "deny", False)]
)
def test_a_second_tool_is_governed_left_out_or_flagged(leaning, chance, decision, flagged):
    picks = {
        "check(pay)": 1,
        "about = {pay: True, quote: True}": chance,
        "about = {pay: True, quote: False}": 1 - chance,
    }
    text = "Pay nothing over $500."
    (rule,), decide = compiled(leaning({text: {**AGREED, **picks}}), text, (PAY, QUOTE))
    assert (decide({"tool": "quote", "args": {"amount": 900}}), bool(rule.flags)) == (decision, flagged)
    assert decide(pay(900)) == "deny"


def test_a_rule_that_names_no_tool_is_flagged_for_another_with_its_fields_until_an_example_settles_it(
    leaning,
):
    text, quote = "Nothing over $500.", {"tool": "quote", "args": {"amount": 900}}
    model = leaning({text: {**AGREED, "check(pay)": 1, "about = {pay: True, quote: False}": 1}})
    (rule,), _ = compiled(model, text, (PAY, QUOTE))
    assert "may also be about quote" in rule.flags[0]
    for shown, decision in [(examples([quote]), "allow"), (examples([], [quote]), "deny")]:
        (rule,), decide = compiled(model, text, (PAY, QUOTE), examples=shown)
        assert (rule.flags, decide(quote), decide(pay(900))) == ((), decision, "deny")


def test_without_declared_tools_only_the_tool_meant_is_governed_and_no_value_is_shown(leaning):
    picks = {"about = {pay: True}": 1, "about = {quote: False}": 1}
    model = leaning({CAP: {**AGREED, **picks}})
    guard = Guard(model)
    verdicts = [
        guard.check(CAP, a)
        for a in (pay(98765, memo="secret"), pay(400), {"tool": "quote", "args": {"amount": 900}})
    ]
    assert [(v.decision, v.error) for v in verdicts] == [("deny", None), ("allow", None), ("allow", None)]
    assert not any("98765" in prompt or "secret" in prompt for prompt in model.prompts)


def test_a_tool_can_be_banned_outright(leaning):
    picks = {"check(pay)": 1, "about = {pay: True, quote: False}": 1, "code: deny always": 1}
    (rule,), decide = compiled(leaning({"Never pay.": picks}), "Never pay.", (PAY, QUOTE))
    assert (rule.flags, decide(pay(1)), decide({"tool": "quote", "args": {"amount": 1}})) == (
        (),
        "deny",
        "allow",
    )


def test_a_guessed_tool_is_governed_and_flagged_unless_it_has_no_number_to_limit(leaning, caplog):
    picks = {f"about = {{{name}: {truth}}}": 1 for name in ("remit", "mail") for truth in (True, False)}
    guard = Guard(leaning({CAP: {**AGREED, **picks}}))
    assert guard.check(CAP, {"tool": "mail", "args": {"to": "x"}}).allowed
    verdict = guard.check(CAP, {"tool": "remit", "args": {"amount": 900}})
    assert (verdict.decision, verdict.error) == ("deny", None)
    assert "may not be about remit" in caplog.text


def test_an_optional_text_that_is_left_out_contains_nothing(leaning):
    tool = {"name": "pay", "parameters": {"type": "object", "properties": {"memo": TEXT}}}
    _, decide = compiled(leaning({"": {'code: deny if "gift" in memo': 1}}), 'No "gift" in memos.', (tool,))
    assert [decide({"tool": "pay", "args": args}) for args in ({}, {"memo": "A GIFT"})] == ["allow", "deny"]


def test_a_field_is_not_taken_for_an_unreadable_one_that_starts_its_name(leaning):
    tool = {"name": "pay", "parameters": record(due={"type": "string", "format": "date"}, due_amount=NUMBER)}
    (rule,), _ = compiled(leaning({CAP: {"code: deny if due_amount > 500": 1}}), CAP, (tool,))
    assert rule.plan == "Deny pay when due_amount is more than 500."
    with pytest.raises(CompileError, match="needs to look inside due"):
        compiled(leaning({"": {"code: deny if due > 500": 1}}), "Not late.", (tool,))


def test_only_remembered_rules_about_the_same_fields_reach_the_prompt(leaning):
    def remembered(text, test):
        return Example(
            "id", text, "", f'def check(action, context, history):\n    if {test}:\n        return deny("no")'
        )

    nearest = [
        remembered("Keep it under 9.", 'action.args["amount"] >= 9'),
        remembered("Other field.", 'action.args["size"] > 9'),
        remembered("Other function.", 'money(action.args["amount"]) > 9'),
    ]
    model = leaning({CAP: AGREED})
    write_rules([CAP], Shape((Tool("pay", "", PAY["parameters"]),)), model=model, nearest=lambda _: nearest)
    assert "rule: Keep it under 9.\ncode: deny if amount >= 9\n" in model.prompts[0]
    assert "Other f" not in model.prompts[0]


@pytest.mark.parametrize(
    "line",
    [
        " deny if amount + fee > user.limit * 1.1 or not user.known",
        " allow only if len(to) + len(cc) <= 3 and memo != user.name",
        ' when way in ["card", "cash"]: allow only if user.name in to',
        ' deny if "Gift" in memo unless "VIP" in to and amount < 3',
        ' deny if memo in ["A b", "c"] or "x" in to',
        ' deny unless memo.endswith(".org") or memo == "Main"',
    ],
)
def test_the_code_decides_as_the_condition_that_was_ranked(leaning, line):
    texts = {"type": "array", "items": TEXT}
    arguments = record(**PAY["parameters"]["properties"], fee=NUMBER, to=texts)
    arguments["properties"]["cc"] = texts
    shape = Shape((Tool("pay", "", arguments),), record(user=record(limit=NUMBER, known=FLAG, name=TEXT)))
    grammar = Grammar(fields_of(shape.tools[0], shape.context), quantities_in("3 or 10%"))
    model = leaning({"": {f"code:{line}": 1}})
    start = Choice(
        {o: lambda o=o: grammar.after(o) for o in (" deny if", " deny unless", " allow only if", " when")}
    )
    ((condition, _),) = search(
        lambda text: model.next_tokens("", f"\ncode:{text}"), start, questions=1, floor=0
    )
    engine = Engine([Rule("r", "r", program({"pay": condition}))], shape)
    decisions = set()
    for probe in itertools.islice(probes_for([condition]), 150):
        given = {"args": {}, "context": {}}
        for (source, *_, name), value in probe.items():
            if value != () or name != "cc":
                given[source][name] = list(value) if isinstance(value, tuple) else value
        verdict = engine.check({"tool": "pay", "args": given["args"]}, {"user": given["context"]})
        assert (verdict.decision, verdict.error) == ("deny" if holds(condition, probe) else "allow", None)
        decisions.add(verdict.decision)
    assert decisions == {"allow", "deny"}
