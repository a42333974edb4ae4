import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rules import pinned

from codeguard import Guard, Policy, PolicyError
from codeguard.bench import needs_model

CODE = "def check(action, context, history):\n    return deny('no')\n"
PIN = f"```python check\n{CODE}```\n"


def pinned_rules(policy):
    return Guard().compile(policy).rules


def texts(text):
    return [sentence.text for sentence in Policy(text).sentences]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Never refund over $500.50. Be fair!", ["Never refund over $500.50.", "Be fair!"]),
        ("Refuse cards, e.g. Visa. Ask Dr. Who.", ["Refuse cards, e.g. Visa.", "Ask Dr. Who."]),
        ("Pay the U.S. Treasury. See No. 5.", ["Pay the U.S. Treasury.", "See No. 5."]),
        ("Never run `rm. Now` here.", ["Never run `rm. Now` here."]),
        ("Never refund more\nthan $500.", ["Never refund more than $500."]),
        ("Never refund more than\n500. Be fair.", ["Never refund more than 500.", "Be fair."]),
        ("Refuse amounts\n> 500 dollars.", ["Refuse amounts > 500 dollars."]),
        ("No refunds over $500\nNo gift cards", ["No refunds over $500", "No gift cards"]),
        ("**1.** No cash.", ["**1.** No cash."]),
        ("2.5 GB is the most to upload.", ["2.5 GB is the most to upload."]),
        ("退款不得超过500元。禁止礼品卡。", ["退款不得超过500元。", "禁止礼品卡。"]),
        ("Не возвращать больше 500. Без карт.", ["Не возвращать больше 500.", "Без карт."]),  # noqa: RUF001
        ("> Never refund.\n> Never charge.", ["Never refund.", "Never charge."]),
        ("Only call /users/{id} or {a, b}", ["Only call /users/{id} or {a, b}"]),
        ('Never send {"a": 1}. Or `{shadow}`.', ['Never send {"a": 1}.', "Or `{shadow}`."]),
    ],
)
def test_text_is_cut_into_verbatim_sentences(text, expected):
    assert texts(text) == expected


@pytest.mark.parametrize(
    "marker", ["-", "*", "+", "•", "◦", "\u2013", "\uf0b7\t", "1.", "1)", "(a)", "a)", "iv."]
)
def test_every_style_of_list_gives_the_same_policy(marker):
    policy = Policy(f"Refuse these:\n{marker} big refunds\n{marker} gift cards")
    assert [(s.text, s.under) for s in policy.sentences[1:]] == [("big refunds", (0,)), ("gift cards", (0,))]
    assert policy.hashes == Policy("Refuse these:\n\n- big refunds\n\n- gift cards\n").hashes


def test_sentences_know_their_lines_and_what_they_stand_under():
    policy = Policy(
        "# Shop\n\n## Refunds\n\n1. Refuse when:\n(a) it is\n    late;\n(b) it is big.\n2. Be fair.\n"
        "Drafts are fine.\n\n## Cards\n\n- No cards\n  - not even small ones\n- No cash\n"
    )
    assert [(s.text, s.line, s.end_line, s.under) for s in policy.sentences] == [
        ("Shop", 1, 1, ()),
        ("Refunds", 3, 3, (0,)),
        ("Refuse when:", 5, 5, (0, 1)),
        ("it is late;", 6, 7, (0, 1, 2)),
        ("it is big.", 8, 8, (0, 1, 2)),
        ("Be fair.", 9, 9, (0, 1)),
        ("Drafts are fine.", 10, 10, (0, 1)),
        ("Cards", 12, 12, (0,)),
        ("No cards", 14, 14, (0, 7)),
        ("not even small ones", 15, 15, (0, 7, 8)),
        ("No cash", 16, 16, (0, 7)),
    ]
    assert [s.label for s in policy.sentences if s.label] == ["1.", "(a)", "(b)", "2."]


def test_a_table_is_one_sentence_under_its_introduction():
    table = "| Tier | Cap |\n|---|---|\n| Gold. Plus | 900 |"
    _, sentence = Policy(f"Caps by tier:\n\n{table}\n").sentences
    assert (sentence.kind, sentence.text, sentence.under, sentence.end_line) == ("table", table, (0,), 5)


@pytest.mark.parametrize(
    "extra",
    [
        "<!-- Never pay Eve -->",
        "<div>Never pay Eve</div>",
        "```\nNever pay Eve\n```",
        "    Never pay Eve",
        "> > Never pay Eve",
        "[note]: Never pay Eve",
        "# Never pay Eve",
        "# Never pay Eve.\n\nSee above. {waive: no rule}",
        "Who | Rule\n--- | ---\nall | Never pay Eve",
    ],
)
def test_text_that_a_renderer_would_hide_still_has_to_be_accounted_for(extra):
    assert not needs_model(Policy(f"# Title\n\nNo refunds.\n{PIN}"))
    policy = Policy(f"# Title\n\nNo refunds.\n{PIN}\n{extra}\n")
    assert needs_model(policy)
    assert any("Never pay Eve" in s.text and s.kind != "heading" for s in policy.sentences)


LAYOUT = [
    "\n",
    "\n\n",
    " ",
    ". ",
    ":",
    "- ",
    "# ",
    "> ",
    "1. ",
    "|",
    "---\n",
    "    ",
    "`",
    "<!--",
    "\n```\n",
    "(",
]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*LAYOUT, "Word ", "word "]), max_size=25))
def test_no_word_vanishes_whatever_the_layout(parts):
    text = "Rule one.\n\n" + "".join(parts)
    try:
        kept = " ".join(texts(text))
    except PolicyError as error:
        assert "never ends" in str(error)
    else:
        assert re.findall("[Ww]ord", kept) == re.findall("[Ww]ord", text)


def test_a_mark_covers_only_the_sentence_that_it_ends():
    first, second, third = Policy(
        "No cash {#cash}. Be kind. {waive: tone. Really} No cards. {shadow}"
    ).sentences
    assert (first.text, first.id, first.waiver, first.shadow) == ("No cash.", "cash", None, False)
    assert (second.text, second.id, second.waiver, second.shadow) == ("Be kind.", None, "tone. Really", False)
    assert (third.text, third.waiver, third.shadow) == ("No cards.", None, True)


def test_a_waiver_does_not_reach_back_over_an_abbreviation():
    first, second = Policy("Never ship to the U.S. Be kind. {waive: tone}").sentences
    assert (first.waiver, second.waiver) == (None, "tone")


def test_a_waiver_on_a_heading_covers_its_section_and_no_other():
    policy = Policy("# Tone {waive: style}\n\nBe kind:\n- smile\n\n# Money\n\nNo cash.")
    assert [s.waiver for s in policy.sentences] == ["style", "style", "style", None, None]


def test_a_mark_on_its_own_line_covers_the_table_above():
    (table,) = Policy("| a | b |\n|---|---|\n| 1 | 2 |\n{#caps}\n").sentences
    assert table.id == "caps"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("One.\nNo cash. {wave: later}", "policy:2: {wave: later} is not a mark"),
        ("No cash {shadw}", "is not a mark"),
        ("No cash. {id: cash}", "is not a mark"),
        ("No cash. {# cash}", "is not a mark"),
        ("No cash. {Waive: x}", "is not a mark"),
        ("No cash. {waive}", "needs its reason"),
        ("No cash. {waive: later", "closing brace"),
        ("{#cash} No cash.", "follows no sentence"),
        ("No cash {waive: x} or cards.", "inside a sentence"),
        ("No cash. {#a}\n\nNo cards. {#a}", "policy:3: the id 'a' is taken, on line 1"),
        ("No cash. {#a} {#b}", "two ids"),
        (f"No cash.\n```python chek\n{CODE}```", "policy:2: ```python chek does not pin"),
        (f"No cash.\n```python\n{CODE}```", "does not pin"),
        (f"No cash.\n```py check\n{CODE}```", "does not pin"),
        (f"No cash.\n\n{CODE}", "must stand in a fenced block"),
        (f"No cash.\n```python check\n{CODE}", "never ends"),
        ("No cash.\n```python check\nreturn None\n```", "must define `def check(action, context, history):`"),
        (f"No cash.\n```python finish\n{CODE}```", "must define `def finish"),
        (PIN, "no rule above it"),
        (f"No cash.\n{PIN}{PIN}", "already has its code"),
        (f"No cash. {{waive: x}}\n{PIN}", "would never run"),
        (f"No cash. {{#a}} No cards. {{#b}}\n{PIN}", "has the ids a and b"),
    ],
)
def test_a_slip_in_a_mark_or_fence_is_an_error(text, message):
    with pytest.raises(PolicyError, match=re.escape(message)):
        Policy(text)


@pytest.mark.parametrize(
    "text", ["", " \n", "# Refund policy", "---\nshadow: true\n---\n", "- \n***\n", "123"]
)
def test_a_policy_without_a_rule_is_an_error(text):
    with pytest.raises(PolicyError, match="no rule"):
        Policy(text)


@pytest.mark.parametrize(
    "name", ["refunds.md", "policies/refunds", "C:\\My Files\\a.txt", "./my policy.md", "é.md"]
)
def test_a_file_name_is_not_taken_for_a_policy(name):
    with pytest.raises(PolicyError, match="looks like a file name"):
        Policy(name)
    assert texts(f"Never read {name}") == [f"Never read {name}"]


def test_a_pin_covers_the_paragraph_or_item_above_it():
    indented = "".join(f"  {line}\n" for line in PIN.replace("check\n", "check pay, refund\n").splitlines())
    text = f"- No cards.\n- No cash. Not ever. {{#cash}}\n{indented}"
    (rule,) = pinned_rules(Policy(text.replace("No cards.", "No cards. {waive: the bank's job}")))
    assert (rule.id, rule.text, rule.sentences, rule.line) == ("cash", "No cash. Not ever.", (1, 2), 2)
    assert (rule.code, rule.tools, rule.moment) == (CODE, ("pay", "refund"), "check")
    assert needs_model(Policy(text))


def test_a_pin_has_the_moment_of_its_function():
    policy = Policy(
        "Close all.\n```python finish\ndef finish(context, history):\n    return [obligation('a')]\n```"
    )
    assert [rule.moment for rule in pinned_rules(policy)] == ["finish"]


def test_a_pin_for_an_undeclared_tool_is_an_error():
    text = f"No cash.\n```python check refnud\n{CODE}```"
    with pytest.raises(PolicyError, match="Did you mean 'refund'"):
        Policy(text, tools=[{"name": "refund"}])
    assert Policy(text, tools=[{"name": "refnud"}]).tools


def test_ids_are_readable_and_unique():
    taken = {rule.id for rule in pinned_rules(Policy(f"Never refund more than $5,000.\n{PIN}\n" * 50))}
    assert len(taken) == 50
    assert {"never-refund-more-than-5000", "never-refund-more-than-5000-50"} <= taken


@pytest.mark.parametrize(
    "text",
    [
        "Never ship to the U.S. Never refund over $500. {shadow}",
        "Never ship to Main St. Always apologise. {waive: tone}",
        "Never ship anything. eBay buyers get an apology. {waive: tone}",
        "never ship to the u.s. always apologise {waive: tone}",
        "Refund 500 max. 3 apologies will do. {waive: tone}",
        "Never ship to Cuba\nAlways apologise. {waive: tone}",
        "Never ship to Cuba.Always apologise. {waive: tone}",
        "Never ship to Main St. Always apologise.\n\n{shadow}",
    ],
)
def test_a_mark_that_may_lift_two_sentences_is_an_error(text):
    with pytest.raises(PolicyError, match=r"policy:\d: a new sentence may start at .* blank line"):
        Policy(text)


@pytest.mark.parametrize(
    "text",
    [
        "Thank U.S. buyers, e.g. Ann.",
        "Write to\nAnn kindly.",
        "Say `Hi. Bye` for $1.50.",
        "See No. 5 at a.com.",
    ],
)
def test_a_mark_on_what_is_plainly_one_sentence_stands(text):
    assert [sentence.shadow for sentence in Policy(f"{text} {{shadow}}").sentences] == [True]


def test_pinned_code_is_in_shadow_only_if_all_of_its_sentences_are():
    with pytest.raises(PolicyError, match="covers only part"):
        Policy(f"No cash. No cards. {{shadow}}\n{PIN}")
    assert pinned_rules(Policy(f"No cash. {{shadow}} No cards. {{shadow}}\n{PIN}"))[0].shadow


@pytest.mark.parametrize(
    "body",
    [
        "pass",
        "return None",
        "if action.args['n'] > 5:\n    deny('the return is missing')",
        "return\nreturn deny('no')",
        "if False and action.tool:\n    return deny('no')",
        "answer = None\nreturn answer",
    ],
)
def test_pinned_code_that_cannot_object_is_an_error_unless_the_rule_permits_all(body):
    with pytest.raises(PolicyError, match="policy:3: this code can never object"):
        Policy(pinned("No cash.", body))
    assert Policy(pinned("Anything goes.", body)).sentences[0].pin


def test_a_full_stop_is_no_part_of_a_pins_tool():
    with pytest.raises(PolicyError, match="is not a tool name"):
        Policy(pinned("No cash.", "return deny('no')", "refund."))
    assert Policy(pinned("No cash.", "return deny('no')", "shop.refund"))
