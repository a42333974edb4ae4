"""Hostile code is refused before it runs, or ends as deny with an error."""

import copy
from collections import OrderedDict

import pytest
from rules import Guarded, call, check_code

from codeguard import CompileError, Guard, _sandbox, toolbox

SHARED = "a = [1]\nb = [1]\nfor _ in range(50):\n    a = [a, a]\n    b = [b, b]\n"
SHARED_TUPLE = "a = (1,)\nfor _ in range(50):\n    a = (a, a)\n"

REFUSED = {
    "import os": "imports are unavailable",
    "from os import system": "imports are unavailable",
    "__import__('os')": "there is no __import__",
    "x = ().__class__": "attribute .__class__ is unavailable",
    "x = action._raw": "attribute ._raw is unavailable",
    "x = (y for y in []).gi_frame": "attribute .gi_frame is unavailable",
    "x = check.__globals__": "attribute .__globals__ is unavailable",
    "x = '{0.__class__}'.format(action)": "Use an f-string",
    "x = '{a.b}'.format_map(context)": "Use an f-string",
    "x = f'{action.__class__}'": "attribute .__class__ is unavailable",
    "x = getattr(action, 'args')": "there is no getattr",
    "x = type(action)": "there is no type",
    "x = eval('1')": "there is no eval",
    "x = open('f')": "there is no open",
    "print(1)": "there is no print",
    "x = pow(9, 9)": "there is no pow",
    "x = 'a'.ljust(10 ** 10)": "method .ljust() is unavailable",
    "x = 'a'.center(10 ** 10)": "method .center() is unavailable",
    "x = 'a'.zfill(10 ** 10)": "method .zfill() is unavailable",
    "x = '\\t'.expandtabs(10 ** 10)": "method .expandtabs() is unavailable",
    "x = 1 << 10 ** 10": "LShift syntax is unavailable",
    "try:\n    pass\nexcept BaseException:\n    pass": "try is unavailable",
    "try:\n    pass\nfinally:\n    return None": "try is unavailable",
    "with action:\n    pass": "With syntax is unavailable",
    "global x": "keeps nothing between calls",
    "yield 1": "Yield syntax is unavailable",
    "class A:\n    pass": "ClassDef syntax is unavailable",
    "del action.args['a']": "Delete syntax is unavailable",
    "action.args = {}": "inputs are read-only",
    "grow = [].append": "can only be called directly",
    "def f(_weigh, /):\n    pass": "plain parameters only",
    "def f(_weigh):\n    pass": "invalid variable name",
    "_charge = len": "invalid variable name",
    "f = lambda _charge: 1": "invalid variable name",
    "x = [1 for _each in [1]]": "invalid variable name",
    "deny = len": "cannot be redefined",
    "deny('no')": "Put return in front",
    "...": "is not a program",
    "x = b'a'": "bytes literals are unavailable",
    "x = 1e999": "too large",
    "x = action is context": "compares only with None",
    "for a, *b in []:\n    pass": "*rest is available only",
    "x = [1 for a, *b in []]": "*rest is available only",
    "(a, *b), c = [1], 2": "*rest is available only",
    "*(a, *b), c = [1], 2": "*rest is available only",
    "a = b, c = 1, 2": "one target at a time",
    "x = " + "-" * 500 + "1": "nested too deeply",
    "x = 1\n" * 5000: "longer than 20,000",
}

STOPPED = [
    "while True:\n    pass",
    "a = [1]\nfor x in a:\n    a.append(x)",
    "for a in range(9999):\n    for b in range(9999):\n        pass",
    "x = [1 for a in range(9999) for b in range(9999) if False]",
    "x = any(False for a in range(9999) for b in range(9999))",
    "return check(action, context, history)",
    "def f(n):\n    return n and f(n - 1) + f(n - 1)\nf(60)",
    "f = lambda f: f(f)\nf(f)",
    "def f(x):\n    return sorted([1], key=f)\nf(1)",
    "x = range(10 ** 12)",
    "x = sum(range(10 ** 30))",
    "x = 9 ** 9 ** 9",
    "x = 1.5 ** 10 ** 9",
    "x = 'a' * 10 ** 10",
    "x = 10 ** 9 * [0]",
    "x = f'{1:9999999999}'",
    "x = f'{1.5:.9999999999f}'",
    "n = 10 ** 10\nx = f'{1:{n}}'",
    "x = '%9999999999d' % 1",
    "x = 'a'\nwhile True:\n    x += x",
    "x = 'a'\nwhile True:\n    x = f'{x}{x}'",
    "x = [1]\nwhile True:\n    x += x",
    "x = [1]\nwhile True:\n    x.extend(x)",
    "x = [1]\nwhile True:\n    x = [*x, *x]",
    "x = 3\nwhile True:\n    x *= x",
    "x = 1.5\nwhile True:\n    x *= x",
    "x = 'a' * 99999\nx = x.replace('a', x)",
    "x = 'a' * 99999\nx = x.join(x)",
    "x = 'a' * 999999\nx = x.strip('b' * 999999 + 'a')",
    "x = int('9' * 99999)",
    "x = int(Decimal('1e999999999'))",
    "x = round(1, -10 ** 9)",
    "x = float('nan')",
    "x = [1].index",
    SHARED + "x = a == b",
    SHARED + "x = a in [b]",
    SHARED + "x = sorted([a, b])",
    SHARED + "x = max(a, b)",
    SHARED + "x = [a].count(b)",
    SHARED + "x = str(a)",
    SHARED + "return deny(f'{a!r}')",
    SHARED + "return deny('no', evidence={'a': a})",
    SHARED + "x = fold_text(a)",
    SHARED_TUPLE + "x = {a}",
    SHARED_TUPLE + "x = {a: 1}",
    SHARED_TUPLE + "x = {}.get(a)",
    SHARED_TUPLE + "x = dict([(a, 1)])",
    SHARED_TUPLE + "x = a in {1, 2}",
    SHARED_TUPLE + "x = context[a]",
    SHARED_TUPLE + "x = context[a:1]",
    SHARED_TUPLE + "x = {}[a:1]",
    SHARED_TUPLE + "x = 'a'.startswith(a)",
    SHARED_TUPLE + "x = isinstance(1, a)",
    "a = top = []\nfor _ in range(50):\n    b = []\n    a.extend([b, b])\n    a = b\nx = str(top)",
    "a = ()\nfor _ in range(90000):\n    a = (a,)\nx = {a}",
    "a = []\na.append(a)\nx = str(a)",
    "x = {n * (2 ** 61 - 1) for n in range(40000)}",
    "p = Decimal(2 ** 61 - 1)\nx = {n * p for n in range(99)}",
    "p = Decimal(2 ** 61 - 1)\nx = {(n * p, 1): 1 for n in range(99)}",
    "x = {}\nfor n in range(99):\n    x[n * (2 ** 61 - 1)] = 1",
    "x = set()\nfor n in range(99):\n    x.add(n * (2 ** 61 - 1))",
    "a = [2 ** 1000] * 5000\nx = 1.5 in a",
    "a = [1.5] * 60000\nx = 2 ** 1000 in a",
    "a = [context] * 5000\nfor _ in range(250):\n    x = 'x' in a",
    "x = zip(*[[]] * 150000)",
    "x = 1 / 0",
    "return True",
    "return 'allow'",
]

CHANGES = [
    "action.args['amount'] = 1",
    "action.args.update(amount=1)",
    "action.args.pop('amount')",
    "action.args['tags'].append('x')",
    "action.args['tags'][0] = 'x'",
    "action.args['tags'].sort()",
    "action.approved_by.append('me')",
    "context['user']['roles'].append('admin')",
    "context.setdefault('admin', True)",
    "history[0].args['a'] = 2",
    "history[0].result.append(2)",
    "blocked()['names'].remove('eve')",
    "blocked()['names'] = []",
]


def problems(code, *toolboxes):
    """Why a guard will not load this code."""
    with pytest.raises(CompileError) as refused:
        Guard(toolboxes=toolboxes).compile(f"Anything goes.\n\n```python check\n{code}\n```")
    return refused.value.failures


def brief(code):
    return code.removeprefix(SHARED).removeprefix(SHARED_TUPLE)[:50]


@pytest.mark.parametrize("body", REFUSED, ids=brief)
def test_code_outside_the_language_is_refused_with_its_cause(body):
    assert REFUSED[body] in "\n".join(problems(check_code(body)))


@pytest.mark.parametrize("isolation", ["none", "process"])
@pytest.mark.parametrize("body", STOPPED, ids=brief)
def test_runaway_code_ends_as_deny_with_an_error(body, isolation):
    verdict = Guarded(body, isolation=isolation).check(call(), {}, [])
    assert (verdict.decision, verdict.checked) == ("deny", ("r1",))
    assert verdict.error.startswith('rule "r1"')


@pytest.mark.parametrize("body", CHANGES)
def test_a_rule_cannot_change_its_inputs_or_a_toolboxes_data(body):
    data = {"names": ["eve"]}

    @toolbox
    def blocked() -> dict[str, list[str]]:
        """The block list."""
        return data

    inputs = call(amount=9, tags=["b", "a"]), {"user": {"roles": []}}, [{**call(a=1), "result": [1]}]
    before = copy.deepcopy((inputs, data))
    verdict = Guarded(body, toolboxes=[blocked]).check(*inputs)
    assert verdict.decision == "deny" and "read-only" in verdict.error
    assert (inputs, data) == before
    assert verdict.action.args == inputs[0]["args"]


def test_a_plain_assignment_unpacks_the_rest():
    verdict = Guarded("(a, b), *rest = (1, 2), 3, 4\nreturn deny(f'{b} {rest}')").check(call())
    assert verdict.reasons[0].message == "2 [3, 4]"


def test_adding_to_a_list_from_the_input_makes_a_copy():
    adds = "tags = action.args['tags']\ntags += ['x']\nif tags != ['a', 'x']:\n    return deny('lost')"
    verdict = Guarded(adds, "if action.args['tags'] != ['a']:\n    return deny('changed')").check(
        call(tags=["a"])
    )
    assert verdict.allowed and verdict.action.args == {"tags": ["a"]}


def test_a_regular_expression_that_would_backtrack_for_ever_just_answers():
    guard = Guarded("if regex_search('^(a+)+$', action.args['text']):\n    return deny('all a')")
    assert guard.check(call(text="a" * 5000 + "b")).allowed
    assert guard.check(call(text="a" * 5000)).reasons[0].message == "all a"


def test_all_problems_are_reported_together_with_their_lines():
    @toolbox
    def order_age_days(order: int) -> int:
        """Days since delivery."""

    found = problems(check_code("import os\nx = order_age(1)"), order_age_days)
    assert [text.cause.partition(", ")[2][:7] for text in found] == ["line 2:", "line 3:"]
    assert 'context["now"]' in found[0] and "Did you mean order_age_days?" in found[1]


@pytest.mark.parametrize("code", ["", "def check(action): pass", "def other(a, b, c): pass", "def check(:"])
def test_code_without_the_right_function_is_refused(code):
    assert _sandbox.problems(code, ())  # A policy or a reply with such code is refused before the sandbox.


def test_a_rule_keeps_nothing_between_calls():
    code = "SEEN = []\ndef add(n, into=[]):\n    into.append(n)\n    return into\n" + check_code(
        "SEEN.append(1)\nreturn deny(f'{len(SEEN)} {len(add(1))}')"
    )
    guard, policy = Guard(), f"Count.\n\n```python check\n{code}\n```"
    assert [guard.check(policy, call()).reasons[0].message for _ in range(2)] == ["1 1", "1 1"]


@pytest.mark.parametrize("isolation", ["none", "process"])
@pytest.mark.parametrize("kind", [list, set, OrderedDict.fromkeys])
def test_a_long_input_that_is_read_in_a_loop_is_paid_for_once(kind, isolation):
    body = """
    for item in action.args['items']:
        if len(context['rows']) and item in context['blocked']:
            return deny('blocked')
    """
    context = {"rows": [{"n": n} for n in range(5000)], "blocked": kind(map(str, range(5000)))}
    guard, items = Guarded(body, isolation=isolation), [f"x{n}" for n in range(500)]
    assert guard.check(call(items=items), context).allowed
    assert guard.check(call(items=[*items, "7"]), context).reasons[0].message == "blocked"


def test_a_text_that_is_read_in_a_loop_is_searched_for_secrets_once(monkeypatch):
    searched = []
    monkeypatch.setattr(
        "codeguard._runtime.privacy.for_the_agent", lambda _, words, *__: searched.extend(words)
    )
    body = "for n in range(3000):\n    x = context['notes']\nreturn deny(f'{n}')"
    Guarded(body).check(call(), {"notes": "private"})
    assert searched == ["private"]


def test_many_different_numbers_can_be_keys():
    assert Guarded("if len({n / 7 for n in range(20000)}) != 20000:\n    return deny('lost')").check(call())


def test_each_rule_has_a_budget_of_its_own():
    busy = "for n in range(60000):\n    m = n + 1"
    assert Guarded(busy, busy, busy, busy).check(call()).allowed
