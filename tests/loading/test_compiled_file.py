import ast
import difflib
import hashlib
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codeguard import CompileError
from codeguard._core.rules import Outcome, Shape, Tool
from codeguard._loading.compiled_file import dumps, loads, read
from codeguard.bench import CompiledPolicy, Rule, compiled_path, save_compiled

CODE = 'def check(action, context, history):\n    if action.args["amount"] > 500:\n'
CODE += '        return deny("too much")\n'
CAP = Rule(
    "cap",
    "Never refund more than $500.",
    CODE,
    plan="1. Read the amount.\n2. Deny it above 500.",
    tools=("refund",),
    sentences=(1,),
    line=3,
    model="some-model",
    key="k1",
    checks={"examples": 2, "cases": [{"amount": -500.01, "exact": Decimal("0.10"), "note": None}]},
    flags=("disputed: amount 500",),
)
CLOSE = Rule(
    "close", "Close it.", "def finish(context, history):\n    return None", moment="finish", shadow=True
)
COMPILED = CompiledPolicy(
    rules=(CAP, CLOSE),
    outcomes=(Outcome(0, "background", "a title"), Outcome(1, "enforced")),
    sources={"policy": "abc"},
    shapes=(Shape((Tool("refund", "", {"type": "object"}),), None, inferred=True, state={"type": "object"}),),
    model="some-model",
)


def test_the_file_is_python_that_shows_code_as_code():
    text = dumps(COMPILED)
    assert CODE in text
    assert [node.name for node in ast.parse(text).body if isinstance(node, ast.FunctionDef)] == [
        "check",
        "finish",
    ]
    assert loads(text, "f") == COMPILED
    assert compiled_path(Path("a/refunds.md")) == Path("a/refunds.compiled.py")


AWKWARD = st.lists(
    st.sampled_from(
        [
            "\n",
            "\r",
            "\n)\n",
            '"""',
            "'",
            "\\",
            "\0",
            "\ud800",
            "\u2028",
            "é😀",
            "word " * 20,
            "x" * 99,
            "# ",
            CODE,
        ]
    )
    | st.sampled_from(["\n\n# " + "-" * 30 + "\n", "\nFORMAT = 9\n", f'\nDIGEST = "{"0" * 64}"\n', "rule(\n"])
    | st.text(max_size=3),
    max_size=6,
).map("".join)


@settings(max_examples=250, derandomize=True, deadline=None)
@given(text=AWKWARD, code=AWKWARD)
def test_any_text_and_code_come_back_unchanged(text, code):
    rule = replace(CAP, id=text, text=text, plan=text, code=code, checks={text: [text]}, flags=(text,))
    compiled = replace(COMPILED, rules=(rule, CLOSE), failures=(text,), model=text)
    assert loads(dumps(compiled).encode().decode(), "f") == compiled


def test_adding_a_rule_leaves_the_lines_of_the_others_alone():
    moved = replace(CAP, line=9, sentences=(2,))
    new = dumps(replace(COMPILED, rules=(Rule("new", "New.", CODE), moved, CLOSE)))
    removed = [
        line for line in difflib.ndiff(dumps(COMPILED).splitlines(), new.splitlines()) if line[0] == "-"
    ]
    assert [line[1:].split("=")[0].strip() for line in removed] == ["places", "DIGEST"]


@pytest.mark.parametrize(
    "change",
    [lambda t: t.replace("\n", "\r\n"), lambda t: "\ufeff" + t, lambda t: t.replace("\n", " \n"), str.rstrip],
)
def test_what_git_and_editors_do_to_line_ends_is_not_an_edit(change):
    assert loads(change(dumps(COMPILED)), "f") == COMPILED


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.replace("> 500", "> 5000"), "edited or corrupt"),
        (lambda t: t[: len(t) // 2], "cut short"),
        (lambda t: t + "x = 1\n", "edited"),
        (lambda t: "", "not a compiled policy"),
        (lambda t: t.replace("FORMAT = 2", "FORMAT = 3"), "newer codeguard"),
        (lambda t: t.replace("rule(", "<<<<<<< HEAD\nrule(", 1), "merge conflict"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(change, message):
    with pytest.raises(CompileError, match=f"f.compiled.py.*{message}"):
        loads(change(dumps(COMPILED)), "f.compiled.py")


def test_only_literals_are_read_even_under_a_right_digest():
    body = dumps(COMPILED).rpartition("DIGEST")[0].replace('key="k1"', 'key=str("k1")')
    with pytest.raises(CompileError, match="only literals"):
        loads(f'{body}DIGEST = "{hashlib.sha256(body.encode()).hexdigest()}"\n', "f")


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_of_each_format_loads(version):
    assert read(Path(__file__).parents[1] / "formats" / f"rules-v{version}.compiled.py") == COMPILED


@pytest.mark.parametrize("side", [None, "", "[]", "<<<<<<< HEAD", '{"format": 2, "of": "another"}'])
def test_cases_and_schemas_go_to_a_side_file_that_the_rules_do_not_need(tmp_path, side):
    path = tmp_path / "p.compiled.py"
    save_compiled(path, COMPILED)
    assert read(path) == COMPILED
    assert "500.01" not in path.read_text() and "object" not in path.read_text()
    (tmp_path / "p.compiled.json").unlink()
    if side is not None:
        (tmp_path / "p.compiled.json").write_text(side)
    assert read(path).rules == (replace(CAP, checks={}), CLOSE)
