import json

import pytest
from commands import run_codeguard
from compiler.compact.leaning import Leaning
from compiler.helpers import CHARGE, PLAN, REFUND, Roles, call, code, compiled, example, over, reader, tool

from codeguard import Guard, Policy, toolbox
from codeguard._analysis.probes import inputs, recorded
from codeguard._analysis.proofs.findings import NEVER_FIRES
from codeguard.testing import ScriptedModel

GOOD = over(500)
AMOUNT = 'action.args["amount"]'


def disputes(rule):
    return [(p.case.action["args"].get("amount"), p.decision, p.label) for p in recorded(rule) if p.disputed]


def test_agreement_is_proved_and_recorded_with_its_cases():
    model = Roles(plan=PLAN, code=GOOD, second=reader(code(f"not {AMOUNT} <= 500", 'deny("other words")')))
    result = compiled(model)
    (rule,) = result.rules
    assert (rule.flags, rule.checks["cross_check"], rule.checks["proof"]) == ((), "agreed", "proved")
    assert result.usage.calls == 3
    cases = {probe.summary: probe.decision for probe in recorded(rule)}
    assert (cases["amount 500"], cases["amount 500.01"]) == ("allow", "deny")


def test_the_second_reader_sees_neither_code_nor_plan():
    model = Roles(plan=PLAN, code=GOOD, second=reader())
    compiled(model)
    assert not any(part in model.asked["second"][0] for part in ("> 500", "too much", "deny above 500"))


LOOPHOLE = code(f"{AMOUNT} > 500 and {AMOUNT} * 3 != 22221")


@pytest.mark.parametrize("wrong", [over(500, ">="), over(500, "<"), over(5000), over(50), LOOPHOLE])
def test_a_disagreement_is_repaired(wrong):
    (rule,) = compiled(Roles(plan=PLAN, code=[wrong, GOOD], second=reader())).rules
    assert (rule.code, rule.flags, disputes(rule)) == (GOOD, (), [])


def test_the_second_reader_may_mend_its_own_slip():
    model = Roles(plan=PLAN, code=GOOD, second=[reader(over(500, ">=")), reader()])
    assert compiled(model).rules[0].flags == ()
    assert "too much" in model.asked["second"][1] and "> 500" not in model.asked["second"][1]


def test_a_second_program_with_a_plain_fault_is_asked_for_again():
    model = Roles(plan=PLAN, code=GOOD, second=[reader(GOOD.replace("amount", "amont")), reader()])
    assert compiled(model).rules[0].checks["proof"] == "proved"


def test_a_repair_is_cross_checked_too():
    worse = code(f"500 < {AMOUNT} < 9000")
    (rule,) = compiled(Roles(plan=PLAN, code=[over(500, ">="), worse], second=reader())).rules
    assert "the code gives allow where a second reading gives deny" in rule.flags[0]
    assert (disputes(rule), rule.other_readings) == ([(9000, "allow", "deny")], (worse, GOOD))


def test_a_disagreement_that_stays_flags_the_rule_until_an_example_settles_it():
    first = compiled(Roles(plan=PLAN, code=over(500, ">="), second=reader()))
    (flag,) = first.rules[0].flags
    assert disputes(first.rules[0]) == [(500, "deny", "allow")]
    assert compiled(Roles(), previous=first, examples=[example(900, "deny")]).rules[0].flags == (flag,)
    (rule,) = compiled(Roles(), previous=first, examples=[example(500, "deny")]).rules
    assert (rule.flags, rule.checks["cross_check"], disputes(rule)) == ((), "settled", [])
    mended = compiled(Roles(code=GOOD), previous=first, examples=[example(500, "allow")])
    assert (mended.rules[0].code, mended.rules[0].flags) == (GOOD, ())


def test_each_way_of_differing_needs_its_own_answer():
    first = compiled(Roles(plan=PLAN, code=GOOD, second=reader(code(f"100 < {AMOUNT} < 900"))))
    assert sorted(disputes(first.rules[0])) == [(500, "allow", "deny"), (900, "deny", "allow")]
    assert len(compiled(Roles(), previous=first, examples=[example(900, "deny")]).rules[0].flags) == 1
    both = [example(900, "deny"), example(500, "allow")]
    assert not compiled(Roles(), previous=first, examples=both).rules[0].flags


def test_a_repair_that_breaks_the_code_leaves_the_old_code_flagged():
    (rule,) = compiled(Roles(plan=PLAN, code=[over(500, ">="), "import os"], second=reader())).rules
    assert rule.code == over(500, ">=")
    assert rule.flags


@pytest.mark.parametrize("second", [None, "fine by me", "Not enforceable: no", reader("import os\n" + GOOD)])
def test_a_cross_check_that_gives_nothing_flags_the_rule(second):
    result = compiled(Roles(plan=PLAN, code=GOOD, **({"second": second} if second else {})))
    assert not result.failures
    assert "not cross-checked" in result.rules[0].flags[0]
    assert compiled(Roles(second=reader()), previous=result).rules[0].flags == ()


@pytest.mark.parametrize("second", [{}, {"second": "fine by me"}])
def test_a_rule_whose_second_reading_failed_allows_nothing_until_it_has_one(second):
    policy, small = Policy("Never refund more than $500.", tools=[REFUND]), call(5)
    assert "not cross-checked" in Guard(Roles(plan=PLAN, code=GOOD, **second)).check(policy, small).error
    assert Guard(Roles(second=reader())).check(policy, small).allowed


def test_examples_both_ways_make_up_for_a_missing_cross_check():
    def flags(*examples):
        return compiled(Roles(plan=PLAN, code=GOOD), examples=examples).rules[0].flags

    assert flags(example(1, "allow"))
    assert not flags(example(1, "allow"), example(900, "deny"))


def test_a_tool_that_was_left_out_is_added_or_stopped_until_an_example_settles_it():
    second, tools = reader(before="Tools: refund, charge"), (REFUND, CHARGE)
    wider = f"Tools: refund, charge\n```python\n{GOOD}```"
    (rule,) = compiled(Roles(plan=PLAN, code=[GOOD, wider], second=second), tools=tools).rules
    assert (rule.tools, rule.flags) == (("refund", "charge"), ())
    first = compiled(Roles(plan=PLAN, code=GOOD, second=second), tools=tools)
    for (rule,) in (first.rules, compiled(Roles(), tools=tools, previous=first).rules):
        assert "charge" in rule.flags[0]
        assert (rule.tools, rule.other_readings) == (("refund", "charge"), ())
    settled = compiled(Roles(), tools=tools, previous=first, examples=[example(900, "allow", "charge")])
    assert (settled.rules[0].tools, settled.rules[0].flags) == (("refund",), ())


def test_where_the_solver_cannot_tell_the_second_readers_inputs_are_tried_unless_they_are_malformed():
    first = code('regex_search("(?i)a{2}b|c{9}", action.args["order_id"])')
    other = code('regex_search("(?i)a{2}b|c{9}|x{3}y", action.args["order_id"])')

    def flags(case):
        return compiled(Roles(plan=PLAN, code=first, second=reader(other, cases=[case]))).rules[0].flags

    assert "XXXY" in flags({"action": {"tool": "refund", "args": {"order_id": "XXXY", "amount": 1}}})[0]
    assert not flags({"action": {"tool": "refund", "args": {"order_id": "XXXY", "amount": "a lot"}}})
    assert not flags({"action": {"tool": "refund", "args": {"order_id": "XXXY"}}})
    assert not flags({"action": {"tool": "no_such_tool", "args": {}}})
    assert not flags("nonsense")


def test_a_rule_that_is_proved_never_to_fire_is_flagged():
    never = code(f"{AMOUNT} > 500 and {AMOUNT} < 500")
    (rule,) = compiled(Roles(plan=PLAN, code=never, second=reader(never))).rules
    assert NEVER_FIRES in rule.flags[0]


def test_an_ignored_name_is_reported_and_put_to_the_second_reader():
    narnia = code('action.args["to"] == "Narnia"')
    model = Roles(plan="Compare.", code=narnia, second=reader(narnia))
    tools = [tool("ship", to={"type": "string"})]
    (rule,) = compiled(model, "Never ship to Narnia or Mordor.", tools=tools).rules
    assert rule.checks["warnings"] == ['its text mentions "Mordor", which its code does not']
    assert "Cover: Mordor" in model.asked["second"][0]


@pytest.mark.parametrize("aside", ["Aside: yes", "Aside: no", ""])
def test_a_part_that_is_left_out_stops_the_rule_unless_the_reader_agrees(aside):
    model = Roles(
        plan=PLAN, code=f"Unchecked: saying sorry\n```python\n{GOOD}```", second=reader(before=aside)
    )
    (rule,) = compiled(model).rules
    if aside == "Aside: yes":
        assert (rule.flags, rule.checks["warnings"]) == ((), ["it leaves this unchecked: saying sorry"])
    else:
        assert "saying sorry" in rule.flags[0] and not rule.other_readings


@pytest.mark.parametrize(("answer", "flagged"), [("escalate", True), ("confirm", True), ("clarify", False)])
def test_two_refusals_differ_only_if_an_approval_or_a_confirmation_tells_them_apart(answer, flagged):
    first = compiled(Roles(plan=PLAN, code=GOOD, second=reader(code(f"{AMOUNT} > 500", f'{answer}("ask")'))))
    assert len(first.rules[0].flags) == flagged
    for probe in (probe for probe in recorded(first.rules[0]) if probe.disputed):
        answered = {**inputs(probe.case), "expect": "deny"}
        assert not compiled(Roles(), previous=first, examples=[answered]).rules[0].flags


def test_no_flag_rests_on_a_case_that_the_schema_rules_out():
    refund = tool("refund", amount={"type": "integer", "maximum": 900}, by={"enum": ["card", "cash"]})
    first = code(f'{AMOUNT} > 500 and action.args["by"] == "cash"')
    other = code(f'action.args.get("by") != "card" and 501 <= {AMOUNT} <= 900')
    (rule,) = compiled(Roles(plan=PLAN, code=first, second=reader(other)), tools=[refund]).rules
    assert (rule.flags, rule.checks["proof"]) == ((), "proved")


ORDERS = {
    "tools": [REFUND, tool("get_order", order_id={"type": "string"})],
    "lookups": ["get_order"],
    "fixtures": [
        {
            "function": "get_order",
            "args": {"order_id": name},
            "result": {"order_id": name, "status": status, "total": 9},
        }
        for name, status in (("W1", "pending"), ("W2", "delivered"))
    ],
}
ORDER = 'get_order(order_id=action.args["order_id"])'


@pytest.mark.parametrize(
    ("other", "flagged"),
    [
        (f'{ORDER}.get("status") == "pending"', False),
        (f'{ORDER}["status"] != "delivered" or {ORDER}["order_id"] != action.args["order_id"]', False),
        (f'{ORDER}["status"] != "delivered" or {ORDER}["total"] < {AMOUNT}', True),
    ],
)
def test_no_flag_rests_on_a_record_that_the_fixtures_rule_out(other, flagged):
    model = Roles(plan=PLAN, code=code(f'{ORDER}["status"] != "delivered"'), second=reader(code(other)))
    (rule,) = compiled(model, "Refund only delivered orders.", **ORDERS).rules
    assert bool(rule.flags) == flagged
    edges = {(p.case.action["args"]["order_id"], p.decision) for p in recorded(rule) if not p.disputed}
    assert edges == {("W1", "deny"), ("W2", "allow")}
    for probe in (probe for probe in recorded(rule) if probe.disputed):
        assert probe.case.calls[0]["result"]["status"] == "delivered"


@pytest.mark.parametrize(
    ("other", "flagged"),
    [
        ("sum(s.tool == 'refund' and s.status != 'failed' for s in history) > 2", False),
        ("len([s for s in matching_steps(history, 'refund') if s.status != 'failed']) >= 3", False),
        ("count_calls(history, ['refund']) > 3", True),
        ("sum(s.tool == 'refund' for s in history) >= 3", True),
    ],
)
def test_other_ways_of_reading_the_history_differ_only_if_a_real_history_shows_it(other, flagged):
    model = Roles(plan=PLAN, code=code("count_calls(history, 'refund') >= 3"), second=reader(code(other)))
    assert bool(compiled(model, "At most 3 refunds in a run.").rules[0].flags) == flagged


@pytest.mark.parametrize(
    ("other", "flagged"),
    [
        ("not isinstance(s.result, str)", False),
        ("isinstance(s.result, dict) and isinstance(s.result['id'], str)", False),
        ("s.result is not None", True),
    ],
)
def test_no_flag_rests_on_an_earlier_result_that_the_fixtures_rule_out(other, flagged):
    signed_in = "not any(s.status == 'ok' and s.result and {} for s in history if s.tool == 'sign_in')".format
    model = Roles(
        plan=PLAN, code=code(signed_in("isinstance(s.result, dict)")), second=reader(code(signed_in(other)))
    )
    fixtures = [{"function": "sign_in", "result": result} for result in ({"id": "C-1"}, "No match.")]
    (rule,) = compiled(model, "Sign in first.", tools=[REFUND, tool("sign_in")], fixtures=fixtures).rules
    assert bool(rule.flags) == flagged


@pytest.mark.parametrize(("other", "flagged"), [("s.result.strip() ==", False), ("s.result !=", True)])
def test_no_flag_rests_on_an_id_of_a_form_that_no_fixture_has(other, flagged):
    own = "not any(s.status == 'ok' and {} action.args['order_id'] for s in history if s.tool == 'find')"
    model = Roles(plan=PLAN, code=code(own.format("s.result ==")), second=reader(code(own.format(other))))
    fixtures = [{"function": "find", "result": "W-17"}]
    (rule,) = compiled(model, "Find the order first.", tools=[REFUND, tool("find")], fixtures=fixtures).rules
    assert any("second reading gives" in flag for flag in rule.flags) == flagged


@pytest.mark.parametrize(("floor", "flagged"), [(10, False), (5, True)])
def test_no_flag_is_raised_on_calls_that_another_rule_refuses_anyway(floor, flagged):
    text = f"Never refund more than $500.\n\nNo crumbs.\n```python check refund\n{over(floor, '<')}```"
    model = Roles(plan=PLAN, code=GOOD, second=reader(code(f"not 10 <= {AMOUNT} <= 500")))
    rule = compiled(model, text).rules[0]
    assert bool(rule.flags) == flagged
    assert all(5 <= amount < 10 for amount, _, _ in disputes(rule))


@toolbox
def was_refunded(order_id: str) -> bool:
    """Whether the shop's books show a refund."""
    return order_id == "old"


def test_a_case_brings_what_a_live_function_would_answer():
    first = code('was_refunded(action.args["order_id"])')
    model = Roles(
        plan=PLAN,
        code=first,
        second=reader(first.replace(":\n        ret", f" and {AMOUNT} > 5:\n        ret")),
    )
    (rule,) = compiled(model, "Never refund an order twice.", toolboxes=[was_refunded]).rules
    (probe,) = (probe for probe in recorded(rule) if probe.disputed)
    assert (probe.decision, probe.case.calls[0]["result"]) == ("deny", True)
    answer = {"function": "was_refunded", "args": ["A"], "result": True}
    examples = [{"action": call(5), "expect": "deny", "calls": [answer]}]
    assert (
        not compiled(model, "Never refund an order twice.", toolboxes=[was_refunded], examples=examples)
        .rules[0]
        .flags
    )


@pytest.mark.parametrize("wrong", [5000, 50000])
@pytest.mark.parametrize("examples", [[], [example(100, "allow"), example(60000, "deny")]])
def test_with_no_cross_check_the_number_in_the_text_is_another_reading(wrong, examples):
    (rule,) = compiled(ScriptedModel([PLAN, over(wrong)]), examples=examples).rules
    assert rule.flags and "> 500:" in rule.other_readings[0]


@pytest.mark.parametrize("wrong", [5000, 600, 50])
def test_a_wrong_number_that_both_readings_share_is_flagged(wrong):
    (rule,) = compiled(Roles(plan=PLAN, code=over(wrong), second=reader(over(wrong)))).rules
    assert 'mentions "500"' in rule.flags[0] and "> 500:" in rule.other_readings[-1]


def test_with_no_cross_check_code_that_drops_a_name_stops_and_whole_code_runs():
    (dropped,) = compiled(ScriptedModel([PLAN, GOOD]), "Never refund more than $500, or to Mallory.").rules
    (whole,) = compiled(ScriptedModel([PLAN, GOOD])).rules
    assert dropped.flags and (dropped.other_readings, whole.other_readings) == ((), (whole.code,))


def test_a_large_model_reads_a_rule_again_that_a_small_one_flagged(tmp_path):
    path = tmp_path / "p.md"
    text = f"---\ntools: {json.dumps([REFUND])}\n---\nRefund only orders under /srv.\n"
    path.write_text(text)
    lines = (
        'Block refund if: not order_id.startswith("/srv")',
        'Check refund: assert order_id.startswith("/srv")',
    )
    (rule,) = Guard(Leaning({"": dict.fromkeys(lines, 1)})).compile(path).rules
    assert "another spelling" in rule.flags[0]
    assert run_codeguard("accept", str(path), rule.id, "--reason", "for now").exit_code == 0
    path.write_text(text)
    better = code('not action.args["order_id"].startswith("/srv/")')
    model = Roles(code=better, second=reader(better))
    guard = Guard(model)
    assert guard.compile(path).rules[0].flags == ()
    assert not guard.check(path, {"tool": "refund", "args": {"order_id": "/srv-old/1", "amount": 1}})
    model.asked["second"].clear()
    path.write_text(f"{text}\nBe kind. {{waive: no code can tell}}\n")
    assert (Guard(model).compile(path).rules[0].flags, model.asked["second"]) == ((), [])
