"""What the compiler does around a small model's drafts, which are scripted here."""

import re

import pytest
from compiler.helpers import CAP, Roles, code, compiled, example, over

from codeguard._analysis.boundaries import recorded
from codeguard._compiler import narrow

LIST = "Limits:\n- Never refund more than $500.\n- Never refund more than $700 either.\n"


@pytest.fixture
def small(monkeypatch):
    """It writes each sentence's first number as the limit, unless `draft` is set."""
    model = Roles()
    model.small, model.texts, model.draft = True, [], None

    def write_rules(texts, shape, **settings):
        model.texts += texts
        return [model.draft or narrow.Draft(over(re.search(r"\d+", t)[0]), "", ("refund",)) for t in texts]

    monkeypatch.setattr(narrow, "write_rules", write_rules)
    return model


def test_each_item_is_a_rule_with_its_introduction_and_no_long_prompt_is_sent(small):
    result = compiled(small, LIST)
    assert small.texts == [f"Limits: {CAP}", "Limits: Never refund more than $700 either."]
    assert [outcome.status for outcome in result.outcomes] == ["enforced"] * 3
    assert ("amount 500.01", "deny") in [(p.summary, p.decision) for p in recorded(result.rules[0])]
    assert small.usage.calls == 0


def test_only_an_edited_sentence_is_written_again(small):
    first = compiled(small, LIST)
    small.texts.clear()
    assert len(compiled(small, LIST.replace("700", "800"), previous=first).rules) == 2
    assert small.texts == ["Limits: Never refund more than $800 either."]


def test_a_kept_rule_is_written_again_when_a_new_example_fails(small):
    first = compiled(small)
    small.draft = narrow.Draft(over(500, ">="), "", ("refund",))
    result = compiled(small, previous=first, examples=[example(500, "deny")])
    assert (result.failures, result.rules[0].code) == ((), over(500, ">="))


@pytest.mark.parametrize(
    ("draft", "told"),
    [
        (narrow.Draft(failure="too hard"), "too hard"),
        (narrow.Draft(over(500).replace("amount", "total"), "", ("refund",)), 'no field "total"'),
        (narrow.Draft(over(5), "", ("refund",)), "expects allow"),
    ],
)
def test_a_bad_draft_fails_the_compile(small, draft, told):
    small.draft = draft
    assert told in compiled(small, examples=[example(400, "allow")]).failures[0]


def test_a_draft_that_never_fires_is_flagged(small):
    small.draft = narrow.Draft(code("False"), "", ("refund",))
    assert "never objected" in compiled(small).rules[0].flags[0]


@pytest.mark.parametrize(("heading", "failures"), [("What the agent must never do", 1), ("Refunds", 0)])
def test_a_heading_that_may_change_the_rules_under_it_fails(small, heading, failures):
    first = compiled(small, f"## {heading}\n\n- Refund more than $500.\n")
    again = compiled(small, f"## {heading}\n\n- Refund more than $500.\n", previous=first)
    assert [len(result.failures) for result in (first, again)] == [failures, failures]
