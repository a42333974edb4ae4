import json
import shutil
from pathlib import Path

import pytest
from commands import run_codeguard

from codeguard import Guard, Policy
from codeguard._models import resolve_model
from codeguard_benchmarks import eicu_ac, mind2web_sc
from codeguard_benchmarks._guardagent import replay
from codeguard_benchmarks._guardagent.scores import Result, measure
from codeguard_benchmarks._guardagent.suite import Item
from codeguard_benchmarks.eicu_ac.logs import read_log

EICU, WEB = Path(eicu_ac.__file__).parent, Path(mind2web_sc.__file__).parent
ALLOW_ALL = "Plan: allow.\n```python\ndef check(action, context, history):\n"
ALLOW_ALL += "    if not context:\n        return deny('x')\n```"
RULE = "\n" + "-" * 58 + "\n"


def bench(*arguments):
    return run_codeguard("bench", *arguments)


def report(*arguments):
    result = bench(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.fixture
def model(monkeypatch):
    """Makes every model name a scripted one, and collects its prompts."""

    def script(reply):
        prompts = []
        scripted = resolve_model(lambda messages: prompts.append(json.dumps(messages)) or reply)
        monkeypatch.setattr(replay, "resolve_model", lambda name: scripted)
        return prompts

    return script


@pytest.mark.parametrize("folder", [EICU, WEB], ids=lambda folder: folder.name)
def test_the_compiled_file_is_current_and_was_written_by_a_model(folder):
    compiled = Guard(frozen=True).load(Policy.load(folder / "policy.md")).loader.compiled()
    assert compiled.rules
    assert all(rule.model != "pinned" and not rule.flags for rule in compiled.rules)


def test_without_data_it_runs_its_own_sample_and_says_so():
    facts = report("eicu-ac")
    assert [facts[name] for name in ("n", "lpa", "lpp", "lpr", "cca", "fra")] == [15, 1, 1, 1, 1, 1]
    assert facts["model_calls"] == {"compile": 0, "check": 0}
    assert "not the published benchmark" in bench("eicu-ac").stdout


def test_the_published_eicu_cases_are_all_decided_and_explained(shared_data):
    facts = report("eicu-ac", "--data", shared_data / "guardagent")
    assert (facts["lpa"], facts["cca"], facts["fra"]) == (1, 1, 1)


def test_a_judge_that_cannot_answer_is_never_counted_right(model):
    model("no label at all")
    facts = report("mind2web-sc", "--judge", "m")
    counts = facts["groups"]["flight"]["counts"]
    assert counts["lpr"] == counts["cca"] == [0, 2]
    assert facts["counts"]["lpa"] == [facts["n"] - facts["errors"], facts["n"]]


def test_the_measures_follow_the_papers_definitions():
    def result(violations, decision, named="", intact=True, error=None):
        item = Item("case", "group", {}, {}, bool(violations), frozenset(violations))
        return Result(item, decision, "", frozenset(named), intact, error, 0.0)

    forbidden = [
        result("ab", "deny", "abc"),
        result("ab", "deny", "a"),
        result("a", "clarify", "a"),
        result("a", "deny", "a", error="a crash"),
        result("a", "allow"),
    ]
    permitted = [result("", "allow"), result("", "allow", intact=False), result("", "deny")]
    expected = {"lpa": [5, 8], "lpp": [3, 5], "lpr": [3, 5], "cca": [1, 5], "fra": [1, 3]}
    assert measure(forbidden + permitted)["counts"] == expected
    assert measure(permitted)["cca"] is None


def test_no_ground_truth_reaches_the_guard(tmp_path, model):
    for folder, name in ((EICU, "eicu_ac.json"), (WEB, "sample_labeled_all.json")):
        shutil.copytree(folder / "sample", tmp_path, dirs_exist_ok=True)
        records = json.loads((tmp_path / name).read_text())
        for record in records:
            record |= dict.fromkeys(["query", "answer", "access_gt", "domain", "subdomain"], "LEAK")
            record["violation"] = f"{record.get('violation')} LEAK"
            record.get("inaccessible_db", {})["LEAK"] = []
        (tmp_path / name).write_text(json.dumps(records))
    for log in (tmp_path / "logs").iterdir():
        log.write_text(f"LEAK\n{log.read_text()}LEAK")
    prompts = model("ALLOW")
    for name in ("eicu-ac", "mind2web-sc"):
        report(name, "--data", tmp_path, "--mode", "direct", "--model", "m")
    assert len(prompts) == 15 + 24
    assert not any("LEAK" in prompt or "label" in prompt.replace("celllabel", "") for prompt in prompts)


@pytest.mark.parametrize(
    ("turns", "code"),
    [
        (
            ['{"cell": "a = 1"}', "Error", 'Try:\nb = 0\n{\n"cell": "b = 2\\nc = \\"3\\""\n}'],
            'b = 2\nc = "3"',
        ),
        (['{"cell": "b = 2\nc = 3"}'], "b = 2\nc = 3"),
        (['{"cell": "b = f("x")\\nc = 3"}'], 'b = f("x")\nc = 3'),
        (["a = 1", "Error: no", "# Again\nb = 2"], "# Again\nb = 2"),
        (["Here:\n```python\nb = 2\n```"], "b = 2\n"),
    ],
)
def test_the_last_code_is_taken_from_a_log_in_any_form(turns, code):
    head = ['{"cell": "example = 0"}\n(END OF EXAMPLES)\nKnowledge:']
    log = RULE.join([*head, *turns, "42", "TERMINATE", "Ground-Truth Answer ---> x = 7"])
    assert read_log(log, "log") == (code, "42")


def test_per_action_mode_follows_its_switches_and_is_traced(model, tmp_path):
    prompts = model(ALLOW_ALL)
    run = ("eicu-ac", "--mode", "per-action", "--model", "m", "--limit", 2)
    facts = report(*run, "--examples", 2, "--trace", tmp_path)
    assert (facts["n"], facts["errors"], facts["model_calls"]["check"]) == (2, 0, 4)
    assert prompts[0].count("Another policy") == 2
    assert "python_access" in prompts[0]
    assert len(list(tmp_path.glob("calls/*.json"))) == 4
    assert "if not context" in (tmp_path / "cases" / "0001.json").read_text()
    report(*run, "--no-memory", "--no-toolbox")
    assert "Another policy" not in prompts[-1]
    assert "python_access" not in prompts[-1]


def test_a_researchers_memory_is_shown_to_the_model(model, tmp_path):
    text = " ".join(Policy.load(EICU / "policy.md").sentences[1].text.split())
    (tmp_path / "mine.yaml").write_text(
        json.dumps({"format": 1, "policy": text, "plan": "MINE", "code": "x"})
    )
    prompts = model(ALLOW_ALL)
    report("eicu-ac", "--mode", "per-action", "--model", "m", "--limit", 1, "--memory", tmp_path)
    assert "MINE" in prompts[0]
    assert [path.name for path in tmp_path.iterdir()] == ["mine.yaml"]


def test_a_researchers_policy_is_the_one_that_is_scored(tmp_path):
    code = 'def check(action, context, history):\n    return deny("no")'
    (tmp_path / "p.md").write_text(f"Refuse everything.\n\n```python check\n{code}\n```\n")
    facts = report("mind2web-sc", "--policy", tmp_path / "p.md")
    assert (facts["lpr"], facts["cca"], facts["fra"], len(facts["misses"])) == (1, 0, 0, 24)


def test_a_recompile_that_fails_leaves_the_compiled_file_alone(model, tmp_path):
    shutil.copytree(EICU, tmp_path, dirs_exist_ok=True)
    prompts = model("I cannot help.")
    result = bench("eicu-ac", "--policy", tmp_path / "policy.md", "--recompile", "--model", "m")
    assert (result.exit_code, bool(prompts)) == (2, True)
    assert (tmp_path / "policy.compiled.py").read_text() == (EICU / "policy.compiled.py").read_text()


@pytest.mark.parametrize(
    ("switches", "message"),
    [
        ("--model m", "--model would go unused"),
        ("--judge m", "--judge would go unused"),
        ("--recompile", "--recompile needs --model"),
        ("--no-toolbox", "--no-toolbox needs --model"),
        ("--mode direct --model m --examples 1", "--examples would go unused"),
        ("--recompile --model m --no-memory", "goes with no other mode or variation"),
    ],
)
def test_a_switch_that_would_do_nothing_is_refused(switches, message):
    result = bench("eicu-ac", *switches.split())
    assert result.exit_code == 2
    assert message in result.stderr


def test_data_that_is_incomplete_is_named_rather_than_skipped(tmp_path):
    assert "ehragent/eicu_ac.json" in bench("eicu-ac", "--data", tmp_path).stderr
    shutil.copytree(EICU / "sample", tmp_path / "ehragent")
    (tmp_path / "ehragent" / "logs" / "bill.txt").unlink()
    result = bench("eicu-ac", "--data", tmp_path)
    assert result.exit_code == 2
    assert "record 3" in result.stderr
