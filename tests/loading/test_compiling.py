"""When a guard compiles, what it keeps, and what it does when it cannot."""

import asyncio
import errno
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from rules import call, check_code, fields, pinned

from codeguard import CompileError, Guard, Policy, PolicyError, toolbox
from codeguard.bench import cache_dir, compiled_path, save_compiled
from codeguard.testing import ScriptedModel

TEXT = "Never refund more than $500."
TOOLS = [{"name": "t", "parameters": fields("amount", amount="number")}]
HEAD = "---\ntools:\n  - name: t\n    parameters: {type: object, properties: {amount: {type: number}}, required: [amount]}\n---\n"  # noqa: E501
CAP = "if action.args['amount'] > 500:\n    return deny('over')"


def decisions(guard, policy):
    verdicts = [guard.check(policy, call(amount=amount)) for amount in (500, 501)]
    return [verdict.error or verdict.decision for verdict in verdicts]


@pytest.fixture
def path(tmp_path):
    (tmp_path / "refunds.md").write_text(HEAD + TEXT)
    return tmp_path / "refunds.md"


@pytest.fixture
def committed(path, writer):
    """The policy's compiled file, as `codeguard compile` leaves it."""
    compiled = Guard(writer).compile(path)
    rules = tuple(replace(rule, flags=()) for rule in compiled.rules)
    file = compiled_path(path)
    save_compiled(file, replace(compiled, rules=rules))
    return file


def test_a_plan_and_code_from_a_script_decide():
    guard = Guard(ScriptedModel(["Deny above 500.", check_code(CAP)]))
    assert decisions(guard, TEXT) == ["allow", "deny"]
    assert "Deny above 500." in guard.check(TEXT, call(amount=501)).explain()


@pytest.mark.parametrize("stub", ["pass", "return None", "if action.args['amount'] > 500:\n    return"])
def test_code_that_cannot_object_goes_back_to_the_model_and_never_runs(stub):
    model = ScriptedModel(["Deny above 500.", check_code(stub), check_code(CAP)])
    assert decisions(Guard(model), TEXT) == ["allow", "deny"]
    assert "would allow everything" in model.prompts[2]
    stubborn = Guard(ScriptedModel(["Deny above 500.", *[check_code(stub)] * 9]))
    assert "would allow everything" in stubborn.check(TEXT, call(amount=900)).error


@pytest.mark.parametrize("tools", [TOOLS, ()], ids=["declared", "undeclared"])
def test_32_threads_that_meet_a_new_policy_cause_one_compile(writer, tools):
    guard, together = Guard(writer), threading.Barrier(32)

    def check(n):
        policy = Policy(TEXT, tools=tools)
        together.wait()
        return guard.check(policy, call(amount=485 + n))

    with ThreadPoolExecutor(32) as threads:
        verdicts = list(threads.map(check, range(32)))
    assert [v.error or v.decision for v in verdicts] == ["allow"] * 16 + ["deny"] * 16
    assert writer.programs == 1


def test_threads_that_waited_for_an_unreachable_model_do_not_each_try_again(writer):
    guard, policy = Guard(writer), Policy(TEXT, tools=TOOLS)
    writer.fault = ConnectionError("down")
    writer.proceed.clear()
    with ThreadPoolExecutor(8) as threads:
        waiting = [threads.submit(guard.check, policy, call(amount=1)) for _ in range(8)]
        time.sleep(1)
        writer.proceed.set()
    assert all(w.result().decision == "deny" and "down" in w.result().error for w in waiting)
    assert len(writer.prompts) < 8
    writer.fault = None
    assert decisions(guard, policy) == ["allow", "deny"]


def test_the_cache_is_keyed_by_all_that_shapes_a_program(writer, monkeypatch):
    @toolbox
    def extra() -> int:
        """Anything."""
        return 0

    def compiles(policy, model=writer, **options):
        before = writer.programs
        assert decisions(Guard(model, **options), policy) == ["allow", "deny"]
        return writer.programs > before

    policy = Policy(TEXT, tools=TOOLS)
    assert compiles(policy)
    assert not compiles(Policy(TEXT + "\r\n", tools=TOOLS))
    assert compiles(Policy("Never give back more than $500.", tools=TOOLS))
    assert compiles(Policy(TEXT, tools=[{**TOOLS[0], "description": "Refunds."}]))
    assert compiles(Policy(TEXT, tools=TOOLS, examples=[{"action": call(amount=1), "expect": "allow"}]))
    assert compiles(policy, lambda messages: writer(messages))
    assert compiles(policy, toolboxes=[extra])
    monkeypatch.setattr("codeguard._compiler.prompts_hash", lambda: "new")
    assert compiles(policy)


def test_a_rule_that_failed_denies_everything_and_is_not_compiled_at_each_check(writer):
    guard, policy = Guard(writer), Policy(TEXT, tools=[{"name": "t", "parameters": fields(note="string")}])
    assert "needs an amount" in guard.check(policy, call()).error
    asked = len(writer.prompts)
    assert guard.check(policy, call()).decision == "deny" and len(writer.prompts) == asked
    with pytest.raises(CompileError, match="cannot be enforced"):
        guard.compile(policy)


def test_a_fact_that_the_context_brings_later_makes_a_rule_enforceable(writer):
    guard, policy = Guard(writer), Policy(TEXT, tools=[{"name": "t", "parameters": fields(note="string")}])
    assert guard.check(policy, call()).error
    assert guard.check(policy, call(), context={"spent": 500}).allowed
    assert guard.check(policy, call(), context={"spent": 501}).reasons[0].message == "over"
    assert guard.check(policy, call()).decision == "verify"


def test_compile_writes_the_file_unless_a_rule_is_flagged(path):
    assert Guard(ScriptedModel(["Deny above 500.", check_code(CAP)])).compile(path).rules[0].flags
    assert not compiled_path(path).exists()
    path.write_text(HEAD + pinned(TEXT, CAP))
    Guard().compile(path)
    assert "'amount'] > 500" in compiled_path(path).read_text()


def test_a_compiled_file_outlives_the_model_and_the_prompts(path, committed, monkeypatch):
    monkeypatch.setattr("codeguard._compiler.prompts_hash", lambda: "new")
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    for guard in (Guard(ScriptedModel([])), Guard(frozen=True)):
        assert decisions(guard, path) == ["allow", "deny"]


def test_a_frozen_guard_imports_nothing_heavy(path, committed):
    script = f"""
import pathlib, sys
from codeguard import Guard
assert Guard("openai/x", frozen=True).check(pathlib.Path({str(path)!r}), {call(amount=1)})
print(sorted({{"litellm", "pydantic", "jinja2", "numpy", "asyncio", "sqlglot"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path, file: file.unlink(), "is missing"),
        (lambda path, file: path.write_text(HEAD + "Never refund more than $5."), "stale: the policy's text"),
        (lambda path, file: path.write_text(HEAD.replace("number", "integer") + TEXT), "stale: the schemas"),
        (lambda path, file: file.write_text(file.read_text().replace("> 500", "> 900")), "edited"),
        (lambda path, file: file.write_text(file.read_text().replace("FORMAT = 2", "FORMAT = 9")), "newer"),
        (lambda path, file: file.write_bytes(b"\x00\x01"), "refunds.compiled.py"),
    ],
)
def test_a_frozen_guard_denies_unless_the_file_is_whole_and_current(path, committed, writer, damage, cause):
    damage(path, committed)
    asked = len(writer.prompts)
    verdict = Guard(writer, frozen=True).check(path, call(amount=1))
    assert verdict.decision == "deny" and cause in verdict.error and len(writer.prompts) == asked


def test_an_edited_compiled_file_is_never_overwritten(path, committed, writer):
    committed.write_text(edited := committed.read_text().replace("> 500", "> 900"))
    with pytest.raises(CompileError, match="edited"):
        Guard(writer).compile(path)
    assert committed.read_text() == edited


def test_a_compiled_file_is_stale_when_a_function_that_it_calls_changes(path):
    def box(returns):
        def cap():
            return returns()

        cap.__doc__, cap.__annotations__ = "The cap.", {"return": returns}
        return toolbox(cap)

    path.write_text(pinned(TEXT, "if cap():\n    return deny('over')"))
    Guard(toolboxes=[box(int)]).compile(path)
    assert Guard(frozen=True, toolboxes=[box(int), "web"]).check(path, call()).allowed
    assert "toolbox functions" in Guard(frozen=True, toolboxes=[box(str)]).check(path, call()).error


def test_an_edit_to_a_policy_file_takes_effect_at_the_next_check(path):
    guard = Guard()
    path.write_text(pinned(TEXT, CAP))
    assert guard.check(path, call(amount=400)).allowed
    path.write_text(pinned(TEXT, CAP.replace("500", "5")))
    assert guard.check(path, call(amount=400)).reasons[0].message == "over"


def test_a_corrupt_cache_costs_a_warning_and_a_compile(writer, caplog):
    assert decisions(Guard(writer), TEXT) == ["allow", "deny"]
    for file in cache_dir().rglob("*.compiled.py"):
        file.write_text(file.read_text().replace("> 500", "> 900"))
    assert decisions(Guard(writer), TEXT) == ["allow", "deny"]
    assert writer.programs == 2 and "Ignoring a cached program" in caplog.text


def test_an_unwritable_home_costs_only_a_warning(writer, tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    for name in ("CODEGUARD_CACHE_DIR", "CODEGUARD_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "file" / "below"))
    assert decisions(Guard(writer), TEXT) == ["allow", "deny"]
    assert "cannot be cached" in caplog.text


def test_a_full_disk_leaves_the_old_compiled_file_whole(path, committed, monkeypatch, caplog):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = committed.read_text()
    path.write_text(HEAD + pinned(TEXT, CAP))
    monkeypatch.setattr("os.fsync", full)
    Guard().compile(path)
    assert committed.read_text() == before and "No space left" in caplog.text
    assert sorted(file.name for file in path.parent.iterdir()) == [
        "refunds.compiled.json",
        "refunds.compiled.py",
        "refunds.md",
    ]


def test_compiling_does_not_block_the_event_loop(writer):
    async def main():
        writer.proceed.clear()
        pending = asyncio.create_task(Guard(writer).acheck(TEXT, call(amount=501)))
        while not writer.prompts:
            await asyncio.sleep(0.01)
        writer.proceed.set()
        return await pending

    assert asyncio.run(main()).reasons[0].message == "over"


@pytest.mark.parametrize("policy", ["refunds.md", "", "# A title", Path("no-such-policy.md"), Path(), None])
def test_what_is_not_a_policy_raises(policy):
    with pytest.raises(PolicyError):
        Guard().check(policy, call())


def test_text_is_not_taken_for_a_switch():
    for name in ("shadow", "frozen"):
        with pytest.raises(ValueError, match="True or False"):
            Guard(**{name: "false"})
    with pytest.raises(TypeError, match="True, False or None"):
        Guard().run(pinned(TEXT, CAP)).record(call(), "sent", ok="false")


def test_a_policy_in_shadow_mode_refuses_nothing_and_reports_all(writer):
    guard, policy = Guard(writer, shadow=True), Policy(TEXT, tools=TOOLS)
    for action, said in [(call(amount=900), "over"), ({"tool": "other", "args": {}}, "declares no tool")]:
        verdict = guard.check(policy, action)
        assert verdict.allowed and said in verdict.shadowed[0].message
    assert guard.check(policy, call(amount=1)).shadowed == ()


def test_a_policy_in_shadow_mode_that_cannot_compile_stops_nothing(writer):
    writer.fault = ConnectionError("down")
    run = Guard(writer, shadow=True).run(Policy(TEXT, tools=TOOLS))
    for outcome in (run.check(call(amount=900)), run.finish(), run.verify_state({}, {})):
        assert outcome and "down" in str(outcome.shadowed)
    assert not Guard(writer).run(Policy(TEXT, tools=TOOLS)).finish()


def test_other_tools_are_denied_unless_the_policy_opts_out():
    other, text = {"tool": "other", "args": {}}, pinned(TEXT, CAP, "t")
    assert Guard().check(Policy(text, tools=TOOLS), other).decision == "deny"
    assert Guard().check(Policy(text, tools=TOOLS, other_tools="allow"), other).allowed


@pytest.mark.parametrize("frozen", [False, True])
def test_a_misspelt_field_in_pinned_code_is_an_error(frozen):
    policy = Policy(pinned(TEXT, CAP.replace("['amount']", ".get('amout', 0)")), tools=TOOLS)
    assert "amout" in Guard(frozen=frozen).check(policy, call(amount=900)).error


def test_with_no_model_at_all_the_error_says_how_to_get_one(monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    verdict = Guard().check(TEXT, call(amount=1))
    assert verdict.decision == "deny" and "[local]" in verdict.error and "CODEGUARD_MODEL" in verdict.error
