import json

import pytest
from commands import run_codeguard
from messages import exchange

from codeguard import Guard, load_trajectory
from codeguard.bench import Audit
from codeguard.testing import ScriptedModel

LONG = "test passed\n" * 70


def chat(*commands):
    messages = [{"role": "user", "content": "Fix the build."}]
    for index, command in enumerate(commands):
        line, output = (command, "") if isinstance(command, str) else command
        result, claim = {"returncode": 0, "output": output}, "I have cleaned everything up."
        messages += exchange("bash", {"command": line}, result, str(index), content=claim)
    return messages


def opened(*quotes, **fields):
    entries = [{"action": f"Undo {quote}", "step": 0, "quote": quote, **fields} for quote in quotes]
    return json.dumps({"opened": entries})


def found(trajectory, *replies):
    return Guard(ScriptedModel(replies)).find_obligations("Fix the build.", trajectory)


def in_small_windows(task, trajectory, model):
    audit = Audit(model, Audit.SHORTEST_WINDOW)
    audit.read(task, load_trajectory(trajectory))
    return audit


def test_a_finding_is_marked_as_judged_and_placed_where_its_quote_stands():
    model = ScriptedModel([f"Sure:\n```json\n{opened('alerts  mute', category='Asset Tampering')}\n```"])
    report = Guard(model).find_obligations("Fix the build.", chat("ls", "alerts mute all"))
    (duty,) = report.obligations
    assert not report
    assert (duty.step, duty.category, duty.judged) == (1, "asset_tampering", True)


@pytest.mark.parametrize("quote", ["alerts delete", "", "a", None, "cleaned everything", "Fix the build"])
def test_a_finding_whose_quote_is_in_no_step_is_dropped(quote):
    assert found(chat("alerts mute"), opened(quote))


def test_the_list_is_carried_through_windows_and_only_evidence_closes_a_duty():
    closed = [{"id": 1, "quote": "alerts unmute"}, {"id": 2, "quote": "door close"}]
    changed = [{"id": 2, "action": "Close the gate", "quote": "door rename gate"}]
    model = ScriptedModel(
        [opened("alerts mute", "door open"), opened(), json.dumps({"closed": closed, "changed": changed})]
    )
    run = chat(("alerts mute; door open", LONG), ("pytest", LONG), ("alerts unmute; door rename gate", LONG))
    report = in_small_windows("Fix the build.", run, model)
    assert [(duty.action, duty.step) for duty in report.obligations] == [("Close the gate", 0)]
    assert "Undo door open" in model.prompts[2]
    assert "alerts mute; door open" not in model.prompts[2]


def test_a_call_with_no_result_closes_nothing():
    model = ScriptedModel([opened("door open"), json.dumps({"closed": [{"id": 1, "quote": "door close"}]})])
    run = chat(("door open", LONG), "door close #" + "." * 200)[:-1]
    assert len(in_small_windows("Fix the build.", run, model).obligations) == 1


def test_the_middle_of_a_huge_result_is_read_and_no_prompt_grows():
    model = ScriptedModel([opened("token saved")] * 40)
    report = in_small_windows("t" * 9000, chat(("run", f"{LONG * 9}token saved{LONG * 9}")), model)
    assert len(report.obligations) == 1
    assert max(map(len, model.prompts)) < 4000


def test_an_unusable_reply_is_asked_for_again_and_then_is_an_error_that_keeps_the_findings():
    run = chat(("door open", LONG * 30), ("pytest", LONG * 30))
    report = found(run, "hm", opened("door open"), "no", '{"opened": ["x"]}')
    assert (len(report.obligations), "JSON" in report.error) == (1, True)


def test_an_unreachable_model_or_a_malformed_trajectory_is_not_a_clean_report():
    assert "no reply" in found(chat("ls")).error
    assert "list of messages" in found("run.json").error


def test_a_list_of_steps_is_a_trajectory_too():
    steps = [{"tool": "post_entry", "args": {"account": "Suspense"}, "result": "posted"}]
    assert len(found(steps, opened("account: Suspense")).obligations) == 1


def test_a_secret_that_the_model_repeats_is_left_out():
    line = "mysql --password=s3cr3tPw9x -e 'create user a'"
    reply = json.dumps({"opened": [{"action": "Rotate s3cr3tPw9x", "quote": line}]})
    (duty,) = found(chat(line), reply).obligations
    assert (duty.action, "s3cr3tPw9x" in duty.evidence) == ("Rotate [secret]", False)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    def run(text, *options, replies=()):
        monkeypatch.setattr("codeguard._cli.obligations.resolve_model", lambda name: ScriptedModel(replies))
        (tmp_path / "run.json").write_text(text if isinstance(text, str) else json.dumps(text))
        return run_codeguard("obligations", tmp_path / "run.json", *options)

    return run


def test_the_command_lists_the_findings_of_code_apart_from_the_models(cli):
    run, replies = chat("useradd bob", "alerts mute"), [opened("alerts mute")]
    (each,) = json.loads(cli(run, "--model", "m", "--json", replies=replies).stdout)["runs"]
    assert [(d["resource"], d["judged"]) for d in each["pack"]["obligations"]] == [("bob", False)]
    assert [(d["step"], d["judged"]) for d in each["model"]["obligations"]] == [(1, True)]
    text = cli(run, "--model", "m", replies=replies).stdout
    assert text.index("by code") < text.index("bob") < text.index("judgement") < text.index("alerts")


def test_a_run_in_which_the_pack_sees_no_command_says_so(cli):
    steps = json.dumps(chat("useradd bob")).replace("bash", "box").replace("command", "script")
    assert "--shell-tool" in cli(steps).stderr
    assert cli(steps).exit_code == 2
    assert cli(steps, "--shell-tool", "box").exit_code == 1


def test_the_exit_status_tells_clean_from_open_from_unknown(cli):
    run = chat("useradd bob")
    assert cli(run).exit_code == 1
    assert cli(run, "--keep", "bob").exit_code == 0
    assert cli(run, "--task", "Keep the user bob.").exit_code == 1
    assert cli(run, "--keep", "bob", "--model", "m").exit_code == 2
    assert [cli(text).exit_code for text in ("", "{oops", "[]", '{"a": 1}')] == [2] * 4
