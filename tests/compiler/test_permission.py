import textwrap

import pytest
from compiler.helpers import Roles, compiled, reader, tool

from codeguard import Guard, Policy
from codeguard.testing import ScriptedModel

TEXT = "Pay an account only if the user asked."
TOOLS = [tool(name, account={"type": "string"}) for name in ("pay", "sign_in", "balance")]
SOURCES = 'sources_of(history, action.args["account"])'


def check(body, helpers=""):
    return f"{helpers}def check(action, context, history):\n{textwrap.indent(body, '    ')}\n"


NAMED = f'if "user" not in {SOURCES}:\n    return deny("not named")'
TRUSTING, ASKING = check(NAMED), check(f'{NAMED}\nreturn confirm("it moves money")')


def rule_of(written, tools="pay", label="none", **settings):
    last = written[-1] if isinstance(written, list) else written
    model = Roles(plan=f"Tools: {tools}", code=written, second=reader(last, f"Mention is enough: {label}"))
    (rule,) = compiled(model, TEXT, tools=TOOLS, lookups=["balance"], **settings).rules
    return rule


@pytest.mark.parametrize(
    "code",
    [
        TRUSTING,
        check('if not user_wrote(history, action.args["account"]):\n    return deny("no")'),
        check(f'if not {SOURCES}:\n    return deny("made up")'),
        check(f'found = {SOURCES}\nif "user" in found:\n    return None\nreturn confirm("ask")'),
        check(f'return None if "user" in {SOURCES} else confirm("ask")'),
        check('if action.args["account"] not in last_user_message(history):\n    return deny("no")'),
        check('for m in history.messages:\n    if "pay" in m.text:\n        return None\nreturn deny("no")'),
        check(
            'if not named(action, history):\n    return deny("no")',
            f'def named(action, history):\n    return "user" in {SOURCES}\n',
        ),
    ],
)
def test_code_that_takes_a_mention_for_permission_is_flagged_and_asks_meanwhile(code):
    assert "only have mentioned" in rule_of(code).flags[0]
    run = Guard(model=ScriptedModel(["Tools: pay", code])).run(Policy(TEXT, tools=TOOLS))
    run.message("user", "ACC-9 belongs to my ex, who likes to pay.")
    pay = {"tool": "pay", "args": {"account": "ACC-9"}}
    assert run.check(pay).decision == "confirm"
    run.confirm(pay)
    assert run.check(pay)


def test_it_is_first_sent_back():
    rule = rule_of([TRUSTING, ASKING])
    assert (rule.code, rule.flags) == (ASKING, ())


def test_a_source_other_than_the_user_may_let_the_call_through():
    body = f'found = {SOURCES}\nif "system" in found:\n    return None\n{NAMED}\nreturn confirm("ask")'
    assert not rule_of(check(body)).flags


def test_reads_and_sign_in_get_no_question():
    code = check(f'{NAMED}\nif action.tool == "pay":\n    return confirm("ask")')
    assert not rule_of(code, "pay, sign_in, balance", "sign_in").flags
    assert "lets sign_in through" in rule_of(code, "pay, sign_in, balance").flags[0]


@pytest.mark.parametrize(("label", "flagged"), [("`pay`", False), ("not for pay", True), ("sign_in", True)])
def test_only_the_second_reader_can_say_that_a_mention_is_enough(label, flagged):
    assert bool(rule_of(TRUSTING, label=label).flags) == flagged


@pytest.mark.parametrize(("label", "flagged"), [("pay", False), ("none", True)])
def test_a_later_compile_keeps_the_label(label, flagged):
    model = Roles(plan="Tools: pay", code=TRUSTING, second=reader(TRUSTING, f"Mention is enough: {label}"))
    again = compiled(Roles(), TEXT, tools=TOOLS, previous=compiled(model, TEXT, tools=TOOLS))
    assert bool(again.rules[0].flags) == flagged


def test_two_readings_are_compared_on_a_value_that_the_user_wrote():
    given = 'if not user_wrote(history, action.args["account"]):\n    return deny("no")'
    other = check(f'{given}\nif action.args["account"] == "ACC-0":\n    return deny("closed")')
    model = Roles(plan="Tools: pay", code=check(given), second=reader(other, "Mention is enough: pay"))
    assert "second reading gives deny" in compiled(model, TEXT, tools=TOOLS).rules[0].flags[0]
