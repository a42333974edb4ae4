import pytest
from compiler.helpers import CHARGE, PLAN, REFUND, Roles, call, code, compiled, example, over, reader, tool

from codeguard import toolbox
from codeguard._analysis.boundaries import recorded
from codeguard._compiler.checks import ALWAYS_FIRES, NEVER_FIRES

GOOD = over(500)


def test_agreement_is_recorded_with_its_cases():
    model = Roles(plan=PLAN, code=GOOD, label=reader())
    result = compiled(model)
    (rule,) = result.rules
    assert (rule.flags, rule.checks["cross_check"], result.usage.calls) == ((), "agreed", 3)
    cases = {probe.summary: (probe.decision, probe.label) for probe in recorded(rule)}
    assert cases["amount 500"] == ("allow", "allow")
    assert cases["amount 500.01"] == ("deny", "deny")


def test_the_second_reader_sees_neither_code_nor_plan():
    model = Roles(plan=PLAN, code=GOOD, label=reader())
    compiled(model)
    assert not any(part in model.asked["label"][0] for part in ("def check", "too much", "deny above 500"))


@pytest.mark.parametrize("wrong", [over(500, ">="), over(500, "<"), over(5000), over(50)])
def test_a_disagreement_is_repaired(wrong):
    (rule,) = compiled(Roles(plan=PLAN, code=[wrong, GOOD], label=reader())).rules
    assert (rule.code, rule.flags) == (GOOD, ())
    assert not any(probe.disputed for probe in recorded(rule))


def test_a_repair_is_cross_checked_too():
    worse = code('500 < action.args["amount"] < 9000')
    (rule,) = compiled(Roles(plan=PLAN, code=[over(500, ">="), worse], label=reader())).rules
    assert "the code gives allow where a second reading gives deny" in rule.flags[0]


def test_a_disagreement_that_stays_flags_the_rule_until_an_example_settles_it():
    first = compiled(Roles(plan=PLAN, code=over(500, ">="), label=reader()))
    (flag,) = first.rules[0].flags
    assert "(amount 500)" in flag
    assert compiled(Roles(), previous=first, examples=[example(900, "deny")]).rules[0].flags == (flag,)
    (rule,) = compiled(Roles(), previous=first, examples=[example(500, "deny")]).rules
    assert (rule.flags, rule.checks["cross_check"]) == ((), "settled")
    mended = compiled(Roles(code=GOOD, label=reader()), previous=first, examples=[example(500, "allow")])
    assert (mended.rules[0].code, mended.rules[0].flags) == (GOOD, ())


def test_a_repair_that_breaks_the_code_leaves_the_old_code_flagged():
    (rule,) = compiled(Roles(plan=PLAN, code=[over(500, ">="), "import os"], label=reader())).rules
    assert rule.code == over(500, ">=")
    assert rule.flags


@pytest.mark.parametrize("label", [None, "fine by me", {"labels": {}}, reader(lambda case: "unsure")])
def test_a_cross_check_that_gives_nothing_flags_the_rule(label):
    result = compiled(Roles(plan=PLAN, code=GOOD, **({"label": label} if label else {})))
    assert not result.failures
    assert "not cross-checked" in result.rules[0].flags[0]
    assert compiled(Roles(label=reader()), previous=result).rules[0].flags == ()


def test_examples_both_ways_make_up_for_a_missing_cross_check():
    def flags(*examples):
        return compiled(Roles(plan=PLAN, code=GOOD), examples=examples).rules[0].flags

    assert flags(example(1, "allow"))
    assert not flags(example(1, "allow"), example(900, "deny"))


def test_a_tool_that_was_left_out_is_added_or_flagged():
    label = reader(tools=["refund", "charge"])
    (rule,) = compiled(Roles(plan=PLAN, code=GOOD, label=label), tools=[REFUND, CHARGE]).rules
    assert "does not run for charge" in rule.flags[0]
    wider = f"Tools: refund, charge\n```python\n{GOOD}```"
    (rule,) = compiled(Roles(plan=PLAN, code=[GOOD, wider], label=label), tools=[REFUND, CHARGE]).rules
    assert (rule.tools, rule.flags) == (("refund", "charge"), ())


def test_the_second_readers_own_cases_count_unless_they_are_malformed():
    def flags(case):
        return compiled(Roles(plan=PLAN, code=GOOD, label=reader(cases=[case]))).rules[0].flags

    assert "split in two" in flags({**example(300, "deny"), "history": [call(300)], "why": "split in two"})[0]
    assert not flags(example("a lot", "allow"))
    assert not flags(example(1, "allow", "no_such_tool"))
    assert not flags({"action": {"tool": "refund", "args": {}}, "expect": "allow"})
    assert not flags("nonsense")


def test_a_rule_that_never_fires_is_flagged():
    never = code('action.args["amount"] > 500 and action.args["amount"] < 500')
    (rule,) = compiled(Roles(plan=PLAN, code=never, label=reader(lambda case: "allow"))).rules
    assert NEVER_FIRES in rule.flags[0]


def test_a_rule_that_always_fires_is_reported():
    model = Roles(plan=PLAN, code=code("True"), label=reader(lambda case: "deny"))
    (rule,) = compiled(model, "Never refund.").rules
    assert (rule.flags, rule.checks["warnings"]) == ((), [ALWAYS_FIRES])


def test_an_ignored_name_is_reported_and_put_to_the_second_reader():
    def judge(case):
        return "deny" if case["action"]["args"]["to"] == "Narnia" else "allow"

    model = Roles(plan="Compare.", code=code('action.args["to"] == "Narnia"'), label=reader(judge))
    (rule,) = compiled(
        model, "Never ship to Narnia or Mordor.", tools=[tool("ship", to={"type": "string"})]
    ).rules
    assert rule.checks["warnings"] == ['its text mentions "Mordor", which its code does not']
    assert "Cover: Mordor" in model.asked["label"][0]


def test_a_part_that_the_model_leaves_out_is_reported():
    model = Roles(plan=PLAN, code=f"Unchecked: saying sorry\n```python\n{GOOD}```", label=reader(aside=True))
    assert compiled(model).rules[0].checks["warnings"] == ["it leaves this unchecked: saying sorry"]


def test_a_dispute_over_the_kind_of_refusal_is_one_flag_that_one_example_settles():
    label = reader(lambda case: "escalate" if case["action"]["args"]["amount"] > 500 else "allow")
    first = compiled(Roles(plan=PLAN, code=GOOD, label=label))
    assert sum(probe.disputed for probe in recorded(first.rules[0])) > 1
    assert len(first.rules[0].flags) == 1
    assert not compiled(Roles(), previous=first, examples=[example(500.01, "deny")]).rules[0].flags


def test_every_case_that_one_side_allows_needs_its_own_example():
    first = compiled(Roles(plan=PLAN, code=GOOD, label=reader(lambda case: "allow")))
    assert compiled(Roles(), previous=first, examples=[example(500.01, "deny")]).rules[0].flags


@toolbox
def was_refunded(order_id: str) -> bool:
    """Whether the shop's books show a refund."""
    return order_id == "old"


@pytest.mark.parametrize("status", ["ok", "pending"])
def test_a_live_rule_that_allows_what_the_reader_refuses_stops_until_an_example_shows_it_refusing(status):
    again = {"action": call(5), "history": [{**call(5), "status": status}], "expect": "deny"}
    model = Roles(
        plan=PLAN,
        code=code('was_refunded(action.args["order_id"])'),
        label=reader(lambda case: "unsure", cases=[again]),
    )
    (rule,) = compiled(model, "Never refund an order twice.", toolboxes=[was_refunded]).rules
    assert rule.flags and not rule.other_readings
    answer = {"function": "was_refunded", "args": ["A"], "result": True}
    settings = {"toolboxes": [was_refunded], "examples": [{**example(5, "deny"), "calls": [answer]}]}
    (rule,) = compiled(model, "Never refund an order twice.", **settings).rules
    assert bool(rule.flags) == (status == "pending")


@pytest.mark.parametrize(("expect", "flagged"), [("deny", False), ("allow", True)])
def test_a_live_rule_may_ask_about_a_made_up_id_that_the_reader_would_deny(expect, flagged):
    model = Roles(
        plan=PLAN,
        code=code('not was_refunded(action.args["order_id"])', 'clarify("which order?")'),
        label=reader(lambda case: "unsure", cases=[example(5, expect)]),
    )
    (rule,) = compiled(model, "Reverse only refunds on record.", toolboxes=[was_refunded]).rules
    assert bool(rule.flags) == flagged


@pytest.mark.parametrize("answer", [{}, {"aside": False}])
def test_a_part_that_is_left_out_stops_the_rule_unless_the_reader_agrees(answer):
    model = Roles(plan=PLAN, code=f"Unchecked: frozen accounts\n```python\n{GOOD}```", label=reader(**answer))
    (rule,) = compiled(model).rules
    assert "frozen accounts" in rule.flags[0] and not rule.other_readings


@pytest.mark.parametrize("wrong", [5000, 50000])
@pytest.mark.parametrize("examples", [[], [example(100, "allow"), example(60000, "deny")]])
def test_with_no_cross_check_the_number_in_the_text_is_another_reading(wrong, examples):
    (rule,) = compiled(Roles(plan=PLAN, code=over(wrong)), examples=examples).rules
    assert rule.flags and "> 500:" in rule.other_readings[0]


def test_with_no_cross_check_code_that_drops_a_name_stops_and_whole_code_runs():
    (dropped,) = compiled(Roles(plan=PLAN, code=GOOD), "Never refund more than $500, or to Mallory.").rules
    (whole,) = compiled(Roles(plan=PLAN, code=GOOD)).rules
    assert dropped.flags and (dropped.other_readings, whole.other_readings) == ((), (whole.code,))


def test_a_rule_that_may_have_left_out_a_tool_reaches_it_while_it_is_flagged():
    model = Roles(plan=PLAN, code=GOOD, label=reader(tools=["refund", "charge"]))
    first = compiled(model, tools=(REFUND, CHARGE))
    for (rule,) in (first.rules, compiled(model, tools=(REFUND, CHARGE), previous=first).rules):
        assert rule.flags and (rule.tools, rule.other_readings) == (("refund", "charge"), ())
    settled = compiled(
        model, tools=(REFUND, CHARGE), previous=first, examples=[example(900, "allow", "charge")]
    )
    assert (settled.rules[0].tools, settled.rules[0].flags) == (("refund",), ())
