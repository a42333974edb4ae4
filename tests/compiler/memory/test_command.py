import json

import pytest
from commands import run_codeguard

from codeguard._compiler.memory import learn, open_memory
from codeguard._core.rules import Case, Rule, Shape
from codeguard._runtime.toolboxes import load_toolboxes

HEAD = "def check(action, context, history):\n"
CAP = HEAD + '    if action.args["hives"] > 3:\n        return deny("too many")\n'
RAIN = HEAD + '    if action.args["rain"]:\n        return deny("it rains")\n'
POLICY = f"""---
tools:
  - name: inspect
    parameters: {{type: object, properties: {{hives: {{type: integer}}, rain: {{type: boolean}}}}}}
examples:
  - {{action: {{tool: inspect, args: {{hives: 3, rain: false}}}}, expect: allow}}
  - {{action: {{tool: inspect, args: {{hives: 4, rain: false}}}}, expect: deny}}
---
Open three hives at most. {{#cap}}

```python check
{CAP}```

Never open a hive in the rain. {{#rain}}

```python check
{RAIN}```
"""


def run(*arguments, input=None):
    return run_codeguard("memory", *arguments, input=input)


def own():
    return [entry["policy"] for entry in json.loads(run("list", "--own", "--json").stdout)]


@pytest.fixture
def policy(tmp_path):
    (tmp_path / "bees.md").write_text(POLICY)
    return tmp_path / "bees.md"


def test_only_rules_that_the_examples_exercise_are_added(policy):
    result = run("add", policy)
    assert result.exit_code == 0
    assert "skipped rain: no example shows it refusing. Add an example, or --approve rain." in result.stdout
    assert own() == ["Open three hives at most."]


@pytest.mark.parametrize(("options", "answer"), [(["--approve", "rain"], None), (["--review"], "y\n")])
def test_the_owner_can_vouch_for_a_rule(policy, options, answer):
    assert run("add", policy, *options, input=answer).exit_code == 0
    assert len(own()) == 2


def test_a_rule_that_the_owner_turns_down_is_not_added(policy):
    run("add", policy, "--review", input="n\n")
    assert len(own()) == 1


def test_nothing_is_added_from_a_policy_that_fails_its_examples(policy):
    policy.write_text(POLICY.replace("> 3", "> 4"))
    assert run("add", policy, "--approve", "cap").exit_code != 0
    assert own() == []


def test_a_misspelt_rule_adds_nothing(policy):
    result = run("add", policy, "--approve", "rains")
    assert (result.exit_code, own()) == (2, [])
    assert "Did you mean 'rain'?" in result.stderr


def test_adding_never_compiles(tmp_path):
    (tmp_path / "p.md").write_text(POLICY + "\nNever open a hive at night.\n")
    result = run("add", tmp_path / "p.md")
    assert result.exit_code == 2
    assert "codeguard compile" in result.stderr


def test_an_added_rule_is_found_until_it_is_forgotten(policy, tmp_path):
    store = ("--memory", tmp_path / "store")
    id = json.loads(run("add", policy, "--json", *store).stdout)["added"]["cap"]
    assert run("search", "Open five hives at most", "-k", 1, *store).stdout.startswith(f"{id} (user")
    assert own() == []
    assert run("forget", id, *store).exit_code == 0
    assert id not in run("list", *store).stdout
    assert run("forget", id, *store).exit_code == 2


def test_a_toolboxs_examples_are_searched_only_when_it_is_named():
    rule = "An UPDATE or DELETE needs a WHERE clause."
    assert "sql_access" not in run("search", rule).stdout
    assert "sql_access" in run("search", rule, "--toolbox", "access").stdout


def case(hives, expect):
    return Case({"tool": "inspect", "args": {"hives": hives}}, expect)


def learnt(examples, code=CAP, **fields):
    memory, rule = (
        open_memory(None),
        Rule("cap", "Open three hives at most.", code, model="a model", **fields),
    )
    learn(memory, [rule], Shape(()), examples, load_toolboxes(["access"]))
    return [example for example, _ in memory.examples(own=True)]


@pytest.mark.parametrize(
    "examples",
    [[], [case(3, "allow")], [case(4, "deny")], [case(3, "allow"), case(4, "deny"), case(2, "deny")]],
)
def test_a_compile_remembers_no_rule_that_is_unchecked_or_wrong(examples):
    assert learnt(examples) == []


def test_a_compile_remembers_a_checked_rule_unless_it_is_flagged():
    examples = [case(3, "allow"), case(4, "deny")]
    assert learnt(examples, flags=("a doubt",)) == []
    assert [(example.code, example.toolboxes) for example in learnt(examples)] == [(CAP, ())]


def test_a_corrected_rule_replaces_its_older_self_and_names_its_toolboxes():
    examples = [case(3, "allow"), case(4, "deny")]
    learnt(examples)
    corrected = CAP.replace("> 3", '> 3 or sql_access("select 1")["writes"]')
    assert [(example.code, example.toolboxes) for example in learnt(examples, corrected)] == [
        (corrected, ("access",))
    ]


def test_the_benchmark_times_a_store_of_the_size_asked_for():
    report = json.loads(run_codeguard("bench", "memory", "--size", "20", "--json").stdout)
    assert report["memories"] == 20
    assert 0 < report["search_median_ms"] <= report["search_p95_ms"]
