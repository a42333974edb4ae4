"""Random rules and inputs, in the manner of those that models write, but with less sense."""

import math
import random

from codeguard import Refuse, toolbox
from codeguard._core.rules import Case, Shape, Tool


def record(required, **properties):
    return {"type": "object", "properties": properties, "required": required.split()}


TEXT, NUMBER, WHOLE, FLAG = ({"type": name} for name in ("string", "number", "integer", "boolean"))
ARGS = record(
    "amount count kind name lines",
    amount=NUMBER,
    count={**WHOLE, "minimum": 0},
    kind={**TEXT, "enum": ["a", "b", "c"]},
    name=TEXT,
    note={"anyOf": [TEXT, {"type": "null"}]},
    rush={**FLAG, "default": False},
    tags={"type": "array", "items": TEXT},
    lines={"type": "array", "items": record("price", price=NUMBER, kind=TEXT)},
    anything={},
)
CONTEXT = record(
    "limit user caps day",
    limit=NUMBER,
    tier={**TEXT, "default": "b"},
    frozen=FLAG,
    user=record("role", role=TEXT, age={"type": ["integer", "null"]}),
    caps={"type": "object", "additionalProperties": NUMBER},
    names={"type": "array", "items": TEXT},
    day=TEXT,
)
SHAPE = Shape((Tool("pay", "", ARGS), Tool("other", "", record("", elsewhere=TEXT))), CONTEXT)


def risky(word: str) -> bool:
    """Asks for a person on some words, with a result or without, and for the user on another."""
    if word in ("a", "b", "c"):
        raise Refuse("unsure", "confirm" if word == "c" else "escalate", None if word == "a" else True)
    return word == "ab"


def score(word: str) -> int:
    """Asks for a person on short words."""
    if len(str(word)) < 2:
        raise Refuse("unsure", "escalate")
    return len(str(word))


DOUBTS = toolbox(risky, score, name="doubts", live=False, timeout=math.inf)

WORDS = ["a", "b", "c", "ab", "A", "", " a", "2030-01-02", "2030-01-31"]
NUMBERS = [0, 1, 2, 3, -1, 0.1, 0.3, 2.5, 100]
LEAVES = {
    "number": [
        *(f'action.args["{name}"]' for name in ("amount", "count", "anything")),
        'action.args.get("amount", 1)',
        'context["limit"]',
        'context["user"]["age"]',
        'context.get("undeclared", 2)',
    ],
    "text": [
        *(f'action.args["{name}"]' for name in ("kind", "name", "note", "anything")),
        'action.args.get("note")',
        'action.args.get("note", <text>)',
        'action.args.get("elsewhere", "a")',
        '(action.args.get("note") or "")',
        'context["tier"]',
        'context["user"]["role"]',
        'context["user"].get("other", "a")',
        'context["day"]',
        "action.tool",
    ],
    "flag": [
        'action.args["rush"]',
        'action.args.get("rush")',
        'context["frozen"]',
        'context.get("frozen")',
        '"note" in action.args',
        '"limit" in context',
        'action.args["anything"]',
        'context["caps"]',
        "action.args.get('anything') is True",
    ],
    "texts": ['action.args["tags"]', 'action.args.get("tags", [])', 'context["names"]', 'context["caps"]'],
}
FORMS = {
    "number": [
        *(f"(<number> {sign} <number>)" for sign in "+-"),
        "(<number> * 0.1)",
        "(<number> / 4)",
        "(6 / <number>)",
        '(action.args["count"] % 2)',
        "-<number>",
        "abs(<number>)",
        "int(<number>)",
        "min(<number>, <number>)",
        "len(<texts>)",
        "len(<text>)",
        'context["caps"][<text>]',
        'context["caps"].get(<text>, <number>)',
        '{"a": 1, "b": 2}[<text>]',
        '{"a": 1, <text>: 2}.get(<text>, 3)',
        '["a", "b"].index(<text>)',
        'sum(line["price"] for line in action.args["lines"])',
        'max([line["price"] for line in action.args["lines"] if line.get("kind") != <text>], default=0)',
        'action.args["lines"][0]["price"]',
        'sum(context["caps"].values())',
        "(<number> if <flag> else <number>)",
        "days_between(<text>, <text>)",
        "score(<text>)",
        'len({**{"a": 1}, <text>: 2})',
        "[<number>, <number>].pop(0)",
    ],
    "text": [
        "<text>.lower()",
        "<text>.strip()",
        "(<text> + <text>)",
        'f"a{<text>}"',
        "<texts>[-1]",
        "<text>[:10]",
    ],
    "flag": [
        *(f"<number> {sign} <number>" for sign in ("<", "<=", ">", ">=", "==", "!=")),
        *(f"<text> {sign} <text>" for sign in ("==", "!=", "in", "<")),
        "0 < <number> <= <number>",
        "<text> == <number>",
        "(<flag>) and (<flag>)",
        "(<flag>) or (<flag>)",
        "not (<flag>)",
        "<text> is None",
        "<number> is not None",
        "<text>",
        "user_confirmed(history)",
        "<texts>",
        "<text> in <texts>",
        '<text> not in ("a", "b")',
        '<text> in {"a", "c"}',
        "<text>.startswith(<text>)",
        '<text>.endswith(("a", "b"))',
        "any(t == <text> for t in <texts>)",
        "all(t in <texts> for t in <texts>)",
        'set(<texts>) - {"a"}',
        '<texts> == ["a"]',
        "isinstance(<text>, str)",
        "isinstance(<number>, (int, float, Decimal))",
        "risky(<text>)",
        "any(s.tool == <text> and s.status == 'ok' for s in history)",
    ],
    "texts": [
        "[t for t in <texts> if t != <text>]",
        "sorted(set(<texts>))",
        "[<text>, <text>]",
        "list(<texts>)[1:]",
    ],
    "answer": [
        *(
            f'{name}("no")'
            for name in ("deny", "deny", "escalate", "escalate", "verify", "clarify", "confirm")
        ),
        'escalate("no", approvable=False)',
        'deny(f"{<number>} and {<text>}")',
        'deny(f"{<number>:.2f}")',
        "verify(', '.join(<texts>))",
        "None",
    ],
}
STATEMENTS = [
    *["if <flag>:\n    return <answer>"] * 5,
    "if <flag>:\n    return <answer>\nelif <flag>:\n    return <answer>\nelse:\n    return <answer>",
    "x = <number>\nif x > <number>:\n    return <answer>",
    'for line in action.args["lines"]:\n    if line["price"] > <number>:\n        return <answer>',
    "n = 0\nfor t in <texts>:\n    if t == <text>:\n        continue\n    n += 1\n"
    "if n > 1:\n    return <answer>",
    "seen = {}\nfor t in <texts>:\n    seen[t] = seen.get(t, 0) + 1\n"
    "if seen.get('a') == 2:\n    return <answer>",
    "def near(a, b):\n    return abs(a - b) < 1\nif near(<number>, <number>):\n    return <answer>",
    "if len(action.approved_by) > 0 and 'a' in action.approved_by:\n    return None",
    "return <answer>",
]
# What the forms above never make: a condition, after any statements that it needs.
RARE = [
    "set(a['tags']) <= {'a', 'b'}",
    "context['caps'].keys() == {'a', 'b', 'c'}",
    "round(a['amount'], 2) > 5",
    "round(a['amount']) > 5",
    "round_money(a['amount']) > 5",
    "float(a['name']) > 5",
    "int(a['name']) > 5",
    "float(a['count']) > 5",
    "a['count'] // 3 > 5",
    "a['amount'] ** 2 > 5",
    "a['amount'] * a['amount'] > 5",
    "isinstance(a['anything'], int) or a['count'] > 1",
    "isinstance(a['anything'], (list, dict)) or a['count'] > 1",
    "any(a['tags'][i] == 'x' for i in range(len(a['tags'])))",
    "any(i > 4 for i in range(1, a['count'], 2))",
    "any(x == y for x, y in zip(a['tags'], context['names']))",
    "any(n > 0 and t == 'x' for n, t in enumerate(a['tags']))",
    "sorted(a['tags'], reverse=True)[0] == 'x'",
    "sorted([a['amount'], a['count']], key=lambda v: -v)[0] > 3",
    "max(a['lines'], key=lambda l: l['price'])['price'] > 3",
    "len(sorted(set(a['tags']))) > 1",
    "', '.join(sorted(set(a['tags']))) == 'a, b'",
    "', '.join(set(a['tags'])) == 'a'",
    "'-'.join(a['tags']) == 'a-b'",
    "'x' in sorted(set(a['tags']))",
    "sorted(set(a['tags']))[0] == 'x'",
    "str(sorted(set(a['tags']))) == '[]'",
    "list(set(a['tags']))[0] == 'x'",
    "set(a['tags']) & set(context['names']) and a['count'] > 1",
    "tuple(a['tags']) == ('a',)",
    "a['tags'] == context['names']",
    "a['tags'] == []",
    "context['caps'] == {}",
    "context['caps'] == {'a': 1}",
    "a['tags'] < ['a']",
    "a['anything'] == context['undeclared']",
    "a['anything'] == a['anything']",
    "a['tags'] + ['x'] == ['a', 'x']",
    "a['name'] * 2 == 'aa'",
    "a['name'] + 1 == 2",
    "a['name'][0] == 'x'",
    "a['name'][1:a['count']] == 'x'",
    "a['tags'][a['count']] == 'x'",
    "a['tags'][a['amount']] == 'x'",
    "a['tags'][:a['count']] == []",
    "a['name'].split('@')[-1] == 'x.org'",
    "a['name'].isdigit() and a['count'] > 1",
    "a['name'].find('x') > 1",
    "a['name'].partition('x')[0] == 'a'",
    "a['name'].replace(a['kind'], '') == 'a'",
    "a['name'].split(sep='x') == []",
    "f\"{a['name']:>5}\" == 'a'",
    "f\"{a['amount']:d}\" == '1'",
    "f\"{a['name']!r}\" == 'a'",
    "f\"{a['name']:{a['kind']}}\" == 'a'",
    "str(a['tags']) == 'a'",
    "str(context['caps']) == 'a'",
    "(a['name'], a['count']) in {('a', 1), ('b', 2)}",
    "a['count'] in {1, 2}",
    "a['count'] in [1, a['amount']]",
    "a['count'] in context['caps']",
    "a['rush'] in context['caps']",
    "a['tags'] in context['caps']",
    "a['anything'] in a['tags']",
    "a['name'] in {a['kind']: 1}",
    "{a['count']: 1, 2: 3}.get(2) == 3",
    "{a['amount']: 1, 2: 3}.get(2) == 3",
    "{(a['name'], 1): 1}.get(('a', 1)) == 1",
    "any(k == 'a' and v > 1 for k, v in context['caps'].items())",
    "'a' in context['caps'].keys()",
    "any(v > 1 for v in {'a': a['count']}.values())",
    "any(k == 'a' for k in context['user'])",
    "context[a['name']] == 1",
    "context['user'][a['name']] == 1",
    "x = []; x.append(a['name']); x.extend(a['tags']); x += [1]; len(x) > 3",
    "x = {'a'}; x |= {a['name']}; len(x) > 1",
    "x = [1]; x[0] = a['count']; x[0] > 1",
    "x = a['count']; x *= 2; x -= 1; x > 4",
    "n = 0; while n < a['count']:\n    n += 1; n > 3",
    "if a['rush']:\n    z = 1; z > 0",
    "a['count'] > 1 and None < 1",
    "len(history) > 2",
    "history[-1].tool == 'pay'",
    "history[0]['status'] == 'ok'",
    "history[1:] == []",
    "any(s.result == 'x' for s in history)",
    "hours_between(context['day'], a['name']) > 5",
    "seconds_between(context['day'], a['name'], 'UTC') > 5",
    "years_between(a['name'], context['day']) < 18",
    "local_time(context['day'], a['name'])['time'] > '17:00:00'",
    "local_time(a['anything'])['weekday'] == 'Sunday'",
    "'2030-01-01' < a['name'] and a['name'][:10] <= context['day']",
    "a['name'].lower().endswith('@x.org') == False",
    "next(t for t in a['tags']) == 'x'",
    "list(reversed(a['tags'])) == ['x']",
    "sum(a['tags'], 0.5) > 1",
    "bool(a['anything']) == True",
    "a['anything'] + 1 > 2",
    "a.get('rush', 5) == 5",
    "'tags' in a and a['count'] > 1",
    "score(a['name']) > 1 and risky(a['kind'])",
    "any(risky(t) for t in a['tags']) and a['count'] > 1",
    "risky(action) and a['count'] > 1",
    "risky({'a': a['amount'], 'b': [a['rush']], 'c': {a['name']}}) and a['count'] > 1",
]


def filled(chance, form, depth):
    for kind in FORMS:
        while f"<{kind}>" in form:
            form = form.replace(f"<{kind}>", expression(chance, kind, depth), 1)
    return form


def expression(chance, kind, depth):
    if kind in ("number", "text") and chance.random() < 0.35:
        return f"({chance.choice(NUMBERS if kind == 'number' else WORDS)!r})"
    if kind != "answer" and (depth <= 0 or chance.random() < (0.2 if kind == "flag" else 0.7)):
        return chance.choice(LEAVES[kind])
    form = chance.choice(FORMS[kind])
    if 'f"' in form:
        return form.replace("<number>", "action.args['amount']").replace("<text>", "context['user']['role']")
    return filled(chance, form, depth - 1)


def program(chance: random.Random) -> str:
    body = "\n".join(filled(chance, chance.choice(STATEMENTS), 2) for _ in range(chance.randint(1, 2)))
    return function(body)


def function(body):
    return "def check(action, context, history):\n" + "".join(f"    {line}\n" for line in body.split("\n"))


def value(chance, schema, mess):
    """One that fits the schema, but for a share of nulls and gaps."""
    if chance.random() < mess:
        return None
    kind = schema.get("type") or chance.choice(["string", "number", "boolean", "array"][: 1 if schema else 4])
    kind = kind if isinstance(kind, str) else kind[0]
    if kind == "object":
        fields = schema.get("properties") or dict.fromkeys(WORDS[:3], schema["additionalProperties"])
        given = [n for n in fields if chance.random() > (mess if n in schema.get("required", ()) else 0.25)]
        return {name: value(chance, fields[name], mess) for name in given}
    if kind == "array":
        return [
            value(chance, schema.get("items", TEXT), mess) for _ in range(chance.choice([0, 1, 1, 2, 3, 5]))
        ]
    options = {"string": WORDS, "number": NUMBERS, "integer": [0, 1, 2, 3], "boolean": [True, False]}
    return chance.choice(schema.get("enum") or options[kind])


def case(chance: random.Random) -> Case:
    mess = chance.choice([0, 0, 0.1])
    args, context = (value(chance, schema, mess) or {} for schema in (ARGS, CONTEXT))
    if chance.random() < mess:
        context["limit"] = "much"
    steps = [
        {"tool": chance.choice("ab"), "args": {}, "status": chance.choice(["ok", "failed"])} for _ in "12"
    ]
    approved = chance.choice([(), (), ("a",), ("b",)])
    action, history = {"tool": "pay", "args": args}, tuple(steps[: chance.randint(0, 2)])
    return Case(action, "allow", context, history, approved, confirmed=chance.random() < 0.3)
