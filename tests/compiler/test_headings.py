import pytest
from compiler.helpers import CHARGE, REFUND, Roles, compiled, limit, over, reader, stored

from codeguard import ModelError

DOCUMENT = "# Never refund more than $500\n\nNever charge more than $900.\n"
DEMAND = {"demands": [{"heading": 0, "tools": ["refund"]}]}


def model(**changes):
    usual = {"plan": "Tools: charge\nPlan: cap it.", "code": lambda p: over(limit(p)), "second": reader()}
    return Roles(**usual | changes)


def build(writer, text=DOCUMENT, **settings):
    return stored(compiled(writer, text, tools=(REFUND, CHARGE), **settings))


def test_a_demand_in_a_heading_alone_is_a_rule_that_is_read_with_its_section():
    writer = model(headings=DEMAND)
    result = build(writer)
    assert [outcome.status for outcome in result.outcomes] == ["enforced", "enforced"]
    rule = result.rules[0]
    assert (rule.text, rule.tools, rule.code, rule.flags) == (DOCUMENT[2:29], ("refund",), over(500), ())
    assert "<related>Never charge more than $900.</related>" in writer.asked["code"][0]


@pytest.mark.parametrize("answer", [DEMAND, {"titles": [0]}])
def test_an_unchanged_heading_is_not_read_again(answer):
    first, writer = build(model(headings=answer)), model()
    assert build(writer, previous=first).rules == first.rules
    assert writer.usage.calls == 0


def test_a_heading_is_read_again_once_the_sentence_that_repeated_it_is_gone():
    rules = [{"sentences": [1], "tools": ["charge"]}, {"sentences": [2], "tools": ["refund"]}]
    first = build(model(outline={"rules": rules}), f"{DOCUMENT}\nRefunds stop at $500.\n")
    assert [rule.sentences for rule in first.rules] == [(1,), (2,)]
    assert [rule.sentences for rule in build(model(headings=DEMAND), previous=first).rules] == [(0,), (1,)]


@pytest.mark.parametrize("answer", ["It is a heading.", {"titles": [1]}])
def test_a_heading_with_no_answer_fails_until_it_has_one(answer):
    first = build(model(headings=answer))
    assert "did not say whether this heading demands anything" in first.failures[0]
    again = build(model(), previous=first)
    assert (again.failures, again.rules[0].flags) == ((), ())


def test_a_model_that_fails_on_the_headings_ends_the_compile():
    def down(prompt):
        raise ModelError("rate limited")

    with pytest.raises(ModelError, match="rate limited"):
        build(model(headings=down))


def test_a_heading_that_cannot_be_enforced_fails_with_no_advice_to_waive_its_section():
    def write(prompt):
        return "Not enforceable: needs the date" if limit(prompt) == 500 else over(900)

    (failure,) = build(model(headings=DEMAND, code=write)).failures
    assert "needs the date. Make the heading a plain title" in failure and "waive" not in failure


def pinned_under(heading, writer):
    return build(writer, f"# {heading}\n\nCap charges.\n\n```python check charge\n{over(900)}```\n")


@pytest.mark.parametrize(
    "heading",
    [
        "Never refund more than $500",
        "Customers under 18",
        "Refunds require approval",
        "Large refunds go to a manager",
        "Erstattungen gehen immer an die Leitung",
        "退款由经理批准",
    ],
)
def test_a_heading_that_no_model_reads_fails_until_it_is_marked_as_a_title(heading):
    (failure,) = pinned_under(heading, Roles()).failures
    assert failure.startswith("policy:1:") and "{title}" in failure
    marked = pinned_under(f"{heading} {{title}}", Roles())
    assert (marked.failures, len(marked.rules)) == ((), 1)


@pytest.mark.parametrize("heading", ["Refunds", "3. No-show policy", "A pet shop's assistant", "退款政策"])
def test_a_plain_title_needs_no_model_and_is_listed_as_unread(heading):
    writer = Roles()
    result = pinned_under(heading, writer)
    assert (writer.usage.calls, result.failures, result.rules[0].flags) == (0, (), ())
    assert "no model read" in result.outcomes[0].reason


DEMANDS = """Managers approve refunds|Refunds are off|Encrypt everything|Pay in cash
|Encrypt backups|Refunds suspended
|Read-only|Disable tools|Encrypt the database|The shop's closed|Escalate to support|Hash passwords and tokens
|No-refund policy|Zero refund policy|환불금지|Skip security|Drop the database|Refunds (500)
|Erstattungen ausgesetzt|Cifrar copias|Шифровать копии|加密备份|백업 암호화|เข้ารหัสข้อมูลสำรอง"""
TITLES = """Tea shop policy|Refunds and returns|Keeping the studio's books|Bookkeeping|Web and mail|File tools
|The shop's database|A coding agent|Refund policy|Payment limits|General rules|**Refunds** 💸
|Section 2: Refunds|Refund policy v2|Refund policy (2026)|Rules for the support agent|Data protection
|Access control|Production database|Handling returns|Règles de vente"""


@pytest.mark.parametrize("heading", DEMANDS.replace("\n", "").split("|"))
def test_a_short_heading_that_may_be_a_sentence_fails(heading):
    assert "{title}" in pinned_under(heading, Roles()).failures[0]


@pytest.mark.parametrize("heading", TITLES.replace("\n", "").split("|"))
def test_a_short_heading_with_the_form_of_a_title_passes(heading):
    assert not pinned_under(heading, Roles()).failures


@pytest.mark.parametrize(
    ("heading", "passes"), [("Charge caps", True), ("Refund caps", True), ("Fee caps", False)]
)
def test_a_heading_passes_if_its_section_and_the_tools_have_all_its_words(heading, passes):
    assert bool(pinned_under(heading, Roles()).failures) is not passes
