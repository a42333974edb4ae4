import asyncio
import json
from pathlib import Path

import pytest
from commands import run_codeguard
from compiler.helpers import Roles, code, reader
from runs.policies import DAILY_TOTAL, NOON, REVOKE, SIX_EMAILS, call, rule

from codeguard import Guard
from codeguard.integrations import Enforcer, Origin, ToolCall

EMAIL = call("send_email", to="ana@example.com")
LOOK_FIRST = rule(
    "Look an order up before refunding it. {#look-first}",
    'if not was_done(history, "get_order", {"id": action.args["id"]}):\n    return deny("look it up")',
    "refund",
)


pytestmark = pytest.mark.usefixtures("in_tmp_path")


def invoke(policy, traffic="log", *options):
    Path("policy.md").write_text(policy)
    return run_codeguard("replay", "policy.md", traffic, *options)


def replay(policy, traffic="log", *options):
    result = invoke(policy, traffic, "--json", *options)
    summary = json.loads(result.stdout)
    assert result.exit_code == (1 if summary["different"] or summary["broken"] else 0)
    return summary


def send_emails(count, **options):
    run = Guard(log="log", **options).run(SIX_EMAILS)
    for _ in range(count):
        run.check(EMAIL)


def turn(*made, result="ok"):
    calls = [{"id": "1", "function": {"name": name, "arguments": json.dumps(args)}} for name, args in made]
    answers = [{"role": "tool", "tool_call_id": "1", "content": result}] * len(made)
    return [{"role": "assistant", "tool_calls": calls}, *answers]


def record(*trajectories):
    Path("log").write_text("".join(json.dumps(messages) + "\n" for messages in trajectories))


def test_the_log_reproduces_verdicts_that_rest_on_approvals_secrets_other_runs_and_the_finish():
    from_user = """
if "user" not in sources_of(history, action.args["password"]):
    return deny("the user did not give it")
return escalate("an administrator must approve")
"""
    policy = DAILY_TOTAL + REVOKE + rule("Only the user's own password, approved.", from_user, "set_password")
    guard = Guard(log="log")
    for _ in range(2):
        run = guard.run(policy, context=NOON)
        run.check(call("refund", customer="c1", amount=400))
    own = call("set_password", password="hunter2")
    run.message("user", "Make it hunter2.")
    run.check(own)
    run.approve(own, by="root")
    run.check(own)
    run.check(call("set_password", password="letmein"))
    run.check({"no": "action"})
    run.record(call("issue"), {"token_id": "t1"})
    run.finish()
    summary = replay(policy)
    assert summary["decisions"] == {"allow": 2, "deny": 3, "escalate": 1}
    assert (summary["different"], summary["errors"], summary["skipped"]) == (0, 0, 1)


def test_a_stricter_policy_shows_which_verdicts_change_and_by_which_rule():
    send_emails(8)
    stricter = SIX_EMAILS.replace(">= 6", ">= 4").replace("e-mails.", "e-mails. {#few}") + LOOK_FIRST
    summary = replay(stricter, "log", "--show", "1", "--out", "all.jsonl")
    assert [(d["line"], d["was"], d["now"]) for d in summary["differences"]] == [(5, "allow", "deny")]
    assert [json.loads(line)["line"] for line in Path("all.jsonl").read_text().splitlines()] == [5, 6]
    assert {name: (c["checked"], c["deny"]) for name, c in summary["rules"].items()} == {
        "few": (8, 4),
        "look-first": (0, 0),
    }
    assert "line 5: send_email: was allow, now deny\n    few: six have" in invoke(stricter).stdout


def test_traffic_logged_in_shadow_mode_shows_what_enforcing_would_refuse():
    send_emails(8, shadow=True)
    assert [bool(json.loads(line)["shadowed"]) for line in Path("log").read_text().splitlines()].count(
        True
    ) == 2
    assert replay(SIX_EMAILS)["different"] == 2


def test_broken_lines_are_numbered_and_counted_and_the_rest_is_replayed():
    send_emails(1)
    good = Path("log").read_text()
    wrong = [{"codeguard_log": 3}, json.loads(good) | {"action": [1]}, json.loads(good) | {"history": [1]}, 7]
    Path("log").write_text(
        "".join([good[:40] + "\n", good, *(json.dumps(each) + "\n" for each in wrong), good])
    )
    summary = replay(SIX_EMAILS)
    assert [each["line"] for each in summary["broken_lines"]] == [1, 3, 4, 5, 6]
    assert (summary["broken"], summary["decisions"]) == (5, {"allow": 2})
    assert "log:3: log format 3 is unknown; upgrade" in invoke(SIX_EMAILS).stderr


@pytest.mark.parametrize("field", ["reasons", "calls", "approved_by", "context_gaps"])
def test_a_damaged_field_breaks_only_its_own_line(field):
    send_emails(1)
    good = Path("log").read_text()
    Path("log").write_text(json.dumps(json.loads(good) | {field: 5}) + "\n" + good)
    summary = replay(SIX_EMAILS)
    assert (summary["broken"], summary["decisions"]) == (1, {"allow": 1})


def test_the_differences_go_to_any_file_but_an_input():
    send_emails(1)
    Path("more.md").write_text(SIX_EMAILS)
    inputs = {name: Path(name).read_text() for name in ("log", "more.md")}
    for name, status in (("log", 2), ("policy.md", 2), ("more.md", 2), ("out", 0), ("out", 0)):
        assert invoke("---\ninclude: [more.md]\n---\n", "log", "--out", name).exit_code == status
    assert inputs == {name: Path(name).read_text() for name in inputs}


def test_a_policy_that_was_compiled_for_the_hook_is_replayed_and_remembered_without_a_model(monkeypatch):
    Path(".git").mkdir()
    Path("AGENTS.md").write_text("Never run `npm publish`.\n")
    publish = code('runs_command(action, context, "npm publish")')
    outline = {"rules": [{"sentences": [1], "tools": ["all"]}]}
    roles = Roles(outline=outline, plan="Tools: all\nPlan: refuse it.", code=publish, second=reader(publish))
    monkeypatch.setattr("codeguard._guard.resolve_model", lambda spec: roles)
    assert run_codeguard("install", "gemini", "--rules", "AGENTS.md").exit_code == 0
    record(turn(("Bash", {"command": "npm publish"})))
    summary = json.loads(run_codeguard("replay", ".codeguard/policy.md", "log", "--frozen", "--json").stdout)
    assert summary["rules"]["never-run-npm-publish"]["deny"] == 1
    added = run_codeguard("memory", "add", ".codeguard/policy.md", "--approve", "never-run-npm-publish")
    assert "added never-run-npm-publish" in added.stdout


def test_jobs_give_the_same_answer_in_the_same_order():
    send_emails(8)
    Path("log").write_text((Path("log").read_text() + "oops\n") * 130)
    stricter = SIX_EMAILS.replace(">= 6", ">= 5")
    alone = replay(stricter, "log", "--show", "500")
    assert alone == replay(stricter, "log", "--show", "500", "--jobs", "2")
    assert (alone["different"], alone["broken"]) == (130, 130)


def test_a_recorded_call_meets_only_what_was_known_when_it_was_made():
    get, refund = ("get_order", {"id": 1}), ("refund", {"id": 1})
    record(
        turn(get) + turn(refund),
        turn(get, refund),
        turn(refund) + turn(get),
        turn(get, result="Error: no such order") + turn(refund),
        turn(get)[:1] + turn(refund),
    )
    assert [each["line"] for each in replay(LOOK_FIRST)["differences"]] == [2, 3, 4, 5]
    assert [each["line"] for each in replay(LOOK_FIRST, "log", "--failed", "Error")["differences"]] == [
        2,
        3,
        4,
        5,
    ]


def test_a_later_message_does_not_vouch_for_an_earlier_call():
    policy = rule(
        "Pay named people.", 'if not sources_of(history, action.args["to"]):\n    return deny("who?")'
    )
    said, paid = [{"role": "user", "content": "Pay Ana"}], turn(("pay", {"to": "Ana"}))
    record(said + paid, paid + said)
    assert [each["line"] for each in replay(policy)["differences"]] == [2]


def test_a_trajectory_that_leaves_a_duty_open_is_listed():
    issued = turn(("issue", {}), result='{"token_id": "t1"}')
    record(issued + turn(("revoke", {"token_id": "t1"})), issued)
    assert [(d["line"], d["moment"]) for d in replay(REVOKE)["differences"]] == [(2, "finish")]


def test_nothing_to_replay_or_an_output_over_the_input_cannot_run():
    Path("log").write_text("\n")
    assert invoke(SIX_EMAILS).exit_code == 2
    send_emails(1)
    assert invoke(SIX_EMAILS, "log", "--out", "log").exit_code == 2
    assert replay(SIX_EMAILS)["decisions"] == {"allow": 1}


def test_the_first_log_format_still_replays():
    summary = replay(SIX_EMAILS + REVOKE, Path(__file__).parents[1] / "formats" / "decisions-v1.jsonl")
    assert (summary["decisions"], summary["different"]) == ({"allow": 1, "deny": 1}, 0)


def test_the_airline_runs_break_the_limits_on_payment_methods_six_times(shared_data):
    code = """
kinds = [method["payment_id"].split("_")[0] for method in action.args["payment_methods"]]
if kinds.count("certificate") > 1 or kinds.count("credit") > 1 or kinds.count("gift") > 3:
    return deny("too many of one kind")
"""
    policy = rule("At most one certificate, one credit card and three gift cards.", code, "book_reservation")
    summary = replay(policy, shared_data / "tau-airline" / "trajectories.jsonl")
    assert (summary["decisions"], summary["errors"]) == ({"allow": 1158, "deny": 6}, 0)


def test_a_verdict_on_state_is_logged_and_replayed():
    code = 'def after(state, context):\n    if state["diff"]:\n        return deny("something changed")'
    policy = f"Change nothing.\n\n```python check\n{code}\n```\n"
    run, before = Guard(log="log").run(policy), {"orders": [{"id": 1, "total": 5}]}
    assert run.verify_state(before, dict(before), run.history)
    changed = asyncio.run(run.averify_state(before, {"orders": []}))
    assert (changed.decision, changed.error) == ("deny", None)
    assert "must be a snapshot" in run.verify_state(None, before).error
    summary = replay(policy)
    assert (summary["decisions"], summary["different"]) == ({"allow": 1, "deny": 1}, 0)
    assert replay(SIX_EMAILS)["decisions"] == {"deny": 2}  # No rule of it is about state.


def test_a_verdict_on_a_malformed_context_or_history_is_skipped_and_does_not_differ():
    guard = Guard(log="log")
    assert guard.check(SIX_EMAILS, EMAIL, history=[])
    assert guard.check(SIX_EMAILS, EMAIL, context=[1], history=[]).error
    assert guard.check(LOOK_FIRST, EMAIL, history=[{"tol": "x"}]).error
    summary = replay(LOOK_FIRST)
    assert (summary["different"], summary["skipped"]) == (0, 2)


def test_a_call_that_was_passed_on_without_its_defaults_replays_that_way():
    fields = "{dry: {type: boolean, default: true}, password: {type: string}}"
    policy = f"---\ntools: {{wipe: {{type: object, properties: {fields}}}}}\n---\n"
    policy += rule("Only dry runs.", 'if not action.args["dry"]:\n    return deny("not dry")', "wipe")
    Path("policy.md").write_text(policy)
    enforcer = Enforcer(Path("policy.md"), guard=Guard(log="log"))
    assert not enforcer.check(ToolCall("wipe", {"password": "swordfish"}), Origin("chat")).allowed
    assert "swordfish" not in Path("log").read_text()
    assert replay(policy)["different"] == 0


def test_a_duty_that_a_parallel_call_left_open_replays_as_open():
    run = Guard(log="log").run(REVOKE)
    issue, revoke = call("issue"), call("revoke", token_id="a")
    assert run.check(issue) and run.check(revoke)
    run.record(issue, {"token_id": "a"})
    run.record(revoke, "revoked")
    assert not run.finish()
    assert replay(REVOKE)["different"] == 0
