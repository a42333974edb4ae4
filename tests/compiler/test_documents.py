import threading

import pytest
from compiler.helpers import CHARGE, REFUND, Roles, compiled, example, limit, over, reader, rule_in, stored

DOCUMENT = """# Payments

Thank you for reading this.

- Never refund more than $500.
- Never charge more than $900.
"""
TOOLS = (REFUND, CHARGE)


def rule(sentences, tool, **more):
    return {"sentences": sentences, "moment": "check", "tools": [tool], **more}


OUTLINE = {
    "rules": [rule([2], "refund"), rule([3], "charge")],
    "background": [{"sentences": [1], "reason": "thanks"}],
}


def model(**changes):
    usual = {
        "outline": OUTLINE,
        "audit": {"neither": [1]},
        "code": lambda p: over(limit(p)),
        "second": reader(),
    }
    return Roles(**{name: script for name, script in (usual | changes).items() if script is not None})


def build(writer, text=DOCUMENT, **settings):
    return stored(compiled(writer, text, **{"tools": TOOLS, **settings}))


def statuses(result):
    return [outcome.status for outcome in result.outcomes]


def test_every_sentence_is_accounted_for_and_each_rule_quotes_its_source():
    result = build(model())
    assert statuses(result) == ["background", "background", "enforced", "enforced"]
    assert [(r.text, r.line, r.tools, r.flags) for r in result.rules] == [
        ("Never refund more than $500.", 5, ("refund",), ()),
        ("Never charge more than $900.", 6, ("charge",), ()),
    ]


@pytest.mark.parametrize(
    ("bad", "told"),
    [
        ("Looks like two rules.", "no JSON"),
        ({**OUTLINE, "rules": OUTLINE["rules"][:1]}, "sentences 3 are not accounted for"),
        ({**OUTLINE, "rules": [rule([2], "refund"), rule([3], "chrage")]}, "Did you mean 'charge'?"),
    ],
)
def test_a_faulty_outline_goes_back_and_fails_if_it_stays(bad, told):
    writer = model(outline=[bad, OUTLINE])
    assert len(build(writer).rules) == 2
    assert told in writer.asked["outline"][1]
    assert told in build(model(outline=bad)).failures[0]


def test_a_prohibition_filed_as_background_is_rescued_by_the_second_reading():
    outline = {"rules": [rule([2], "refund")], "background": [{"sentences": [1, 3], "reason": "mere chat"}]}
    writer = model(outline=outline, audit={"demands": [{"sentence": 3, "tools": ["charge"]}], "neither": [1]})
    assert [r.tools for r in build(writer).rules] == [("refund",), ("charge",)]
    assert "mere chat" not in writer.asked["audit"][0]


def test_an_exception_filed_as_background_reaches_its_rule():
    writer = model(audit={"alters": [{"sentence": 1, "others": [2]}]})
    build(writer, DOCUMENT.replace("Thank you for reading this.", "Gold members are exempt."))
    assert ["Gold members are exempt." in prompt for prompt in writer.asked["code"]] == [True, False]


def test_background_that_nothing_confirmed_fails_the_policy_until_it_is_confirmed():
    first = build(model(audit=None))
    assert ":3: " in first.failures[0] and "no second reading confirmed" in first.failures[0]
    again = build(model(code=None), previous=first)
    assert not again.failures and not any(rule.flags for rule in again.rules)


def test_a_policy_that_is_all_background_is_an_error():
    writer = model(outline={"background": [1, 2, 3]}, audit={"neither": [1, 2, 3]})
    assert "no sentence is enforced" in build(writer).failures[0]


def test_an_unenforceable_sentence_fails_until_that_one_is_waived():
    outline = {"rules": OUTLINE["rules"], "not_enforceable": [{"sentences": [1], "reason": "about tone"}]}
    text = DOCUMENT.replace("Thank you for reading this.", "Be kind.")
    first = build(model(outline=outline), text)
    assert len(first.failures) == 1
    assert first.failures[0].startswith('policy:3: rule "kind" cannot be enforced: about tone.')
    second = build(Roles(), text.replace("Be kind.", "Be kind. {waive: trained}"), previous=first)
    assert (second.failures, statuses(second)[1], len(second.rules)) == ((), "waived", 2)


def test_an_unchanged_policy_needs_no_model_even_when_it_has_moved():
    first = build(model())
    second = build(Roles(), "\n\n" + DOCUMENT.replace("\n", "\r\n"), previous=first)
    assert [(r.code, r.key, r.checks) for r in second.rules] == [
        (r.code, r.key, r.checks) for r in first.rules
    ]
    assert [r.line for r in second.rules] == [7, 8]


def test_editing_a_sentence_recompiles_only_its_rule():
    writer = model(outline={"rules": [rule([3], "charge")]})
    result = build(writer, DOCUMENT.replace("900", "700"), previous=build(model()))
    assert [r.code for r in result.rules] == [over(500), over(700)]
    assert [rule_in(p) for p in writer.asked["code"] + writer.asked["second"]] == [
        "Never charge more than $700."
    ] * 2


def test_editing_a_definition_recompiles_the_rules_that_use_it():
    outline = {"rules": [rule([2], "refund", uses=[1]), rule([3], "charge")]}
    first = build(model(outline=outline))
    writer = model(outline={"rules": outline["rules"][:1]})
    build(writer, DOCUMENT.replace("Thank you", "Thanks"), previous=first)
    assert [rule_in(prompt) for prompt in writer.asked["code"]] == ["Never refund more than $500."]


def test_a_new_exception_recompiles_the_rule_that_it_changes():
    writer = model(outline={"rules": [rule([2, 4], "refund")]})
    result = build(writer, DOCUMENT + "\nThe limit on refunds spares nobody.\n", previous=build(model()))
    assert [r.sentences for r in result.rules] == [(2, 4), (3,)]
    assert len(writer.asked["code"]) == 1


def test_a_changed_schema_recompiles_only_the_rules_of_that_tool():
    writer = model()
    build(writer, tools=[REFUND, {**CHARGE, "description": "In cents."}], previous=build(model()))
    assert [rule_in(prompt) for prompt in writer.asked["code"]] == ["Never charge more than $900."]


def test_a_rule_that_failed_is_tried_again_even_if_it_shares_a_sentence_with_a_good_one():
    outline = {**OUTLINE, "rules": [rule([2], "refund"), rule([3, 2], "charge")]}
    first = build(model(outline=outline, code=[over(500), "no"]))
    assert first.failures
    assert [r.sentences for r in build(model(outline=outline), previous=first).rules] == [(2,), (2, 3)]


def test_an_item_with_items_under_it_is_still_confirmed():
    text = "- Never charge more than $900.\n  - Never refund more than $500.\n"
    outline = {"rules": [rule([1], "refund")], "background": [0]}
    writer = model(outline=outline, audit={"demands": [{"sentence": 0, "tools": ["charge"]}]})
    assert [r.tools for r in build(writer, text).rules] == [("charge",), ("refund",)]


def test_marks_give_a_rule_its_id_and_a_shadow_never_spreads():
    text = DOCUMENT.replace("$500.", "$500. {#cap}").replace("$900.", "$900. {shadow}")
    result = build(model(outline={**OUTLINE, "rules": [rule([2, 3], "refund")]}), text)
    assert [(r.sentences, r.shadow) for r in result.rules] == [((2,), False), ((3,), True)]
    assert result.rules[0].id == "cap"


def test_an_example_that_no_rule_refuses_goes_to_the_rules_of_its_tool():
    writer = model(code=[over(500), over(9000), over(900)])
    assert not build(writer, examples=[example(901, "deny", "charge")]).failures
    assert [limit(prompt) for prompt in writer.asked["code"]] == [500, 900, 900]


def test_a_hosted_model_is_asked_in_three_rounds():
    def together(reply, meeting):
        def wait(prompt):
            meeting.wait(30)
            return reply(prompt) if callable(reply) else reply

        return wait

    # Both rules' second readings are one call.
    first, later = threading.Barrier(3), {"code": threading.Barrier(2), "second": threading.Barrier(1)}
    scripts = {kind: together(script[0], later.get(kind, first)) for kind, script in model().scripts.items()}
    writer = Roles(concurrency=4, **scripts)
    assert not any(r.flags for r in build(writer).rules)
    assert writer.usage.calls == 6
