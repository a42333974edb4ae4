"""What is written to a log comes back whole, and what the log lacks is said."""

import io
import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest
from commands import run_codeguard
from runs.policies import DAILY_TOTAL, NOON, SIX_EMAILS, call, rule

from codeguard import DecisionLog, Guard, MalformedError, read_log

LOG = Path("log")
EMAIL = call("send_email", to="ana@example.com")
CANCEL = call("cancel", order=7)


pytestmark = pytest.mark.usefixtures("in_tmp_path")


def page(number):
    return f"page {number}. " + "word " * 250


def steps(count):
    return [{"tool": "read", "args": {}, "result": page(n), "status": "ok"} for n in range(count)]


def play(run, numbers):
    for number in numbers:
        run.message("user", f"Read {number}")
        assert run.check(call("read"))
        run.record(call("read"), page(number))


def results(record):
    return [entry.get("result", entry.get("text")) for entry in record["history"]]


def replay(policy, log=LOG, *options):
    Path("policy.md").write_text(policy)
    return json.loads(run_codeguard("replay", "policy.md", log, "--json", *options).stdout)


def refusing(condition):
    return rule("Cancel only when it is right.", f'if {condition}:\n    return deny("no")', "cancel")


def shop(key=str):
    orders = {key(n): {"status": "pending", "total": n, "tags": [{"a": 1}]} for n in range(600)}
    return {"user": {"role": "clerk"}, "orders": orders}


@pytest.mark.parametrize("kind", ["path", "stream"])
def test_a_run_is_stored_once_and_read_back_as_a_function_gets_it(kind):
    stream, seen = io.StringIO(), []
    for to in (LOG if kind == "path" else stream, seen.append):
        play(Guard(log=to).run(SIX_EMAILS, context=NOON | {"manual": page("x")}), range(8))
    if kind == "stream":
        LOG.write_text(stream.getvalue())
    assert [LOG.read_text().count(f"page {n}.") for n in (0, 6, "x")] == [1, 1, 1]
    inputs = [[(r["context"], r["history"]) for r in records] for records in (read_log(LOG), seen)]
    assert inputs[0] == inputs[1]
    assert results(seen[1]) == ["Read 0", page(0), "Read 1"]


def test_a_step_that_is_settled_late_is_logged_as_it_was_each_time():
    run = Guard(log=LOG).run(SIX_EMAILS)
    run.check(EMAIL)
    play(run, range(3))
    run.record(EMAIL, "sent")
    play(run, [3])
    assert [r["history"][0]["status"] for r in read_log(LOG) if r["history"]] == ["pending"] * 3 + ["ok"]


def test_a_list_or_a_context_that_is_changed_in_place_is_logged_as_it_was_each_time():
    guard, history, context = Guard(log=LOG), steps(3), {"facts": {"text": page("x"), "flag": 1}}
    for value in (1, True, 2):
        history[1]["args"]["flag"] = context["facts"]["flag"] = value
        guard.check(SIX_EMAILS, EMAIL, context=context, history=history)
    flags = [(r["history"][1]["args"]["flag"], r["context"]["facts"]["flag"]) for r in read_log(LOG)]
    assert repr(flags) == "[(1, 1), (True, True), (2, 2)]"
    assert LOG.read_text().count("page 0.") == 1


@pytest.mark.parametrize("rotate", [lambda: LOG.rename("old"), LOG.unlink, lambda: os.truncate(LOG, 0)])
def test_each_file_of_a_rotated_log_stands_alone(rotate):
    run = Guard(log=LOG).run(SIX_EMAILS)
    play(run, range(3))
    rotate()
    # Another writer makes the new file longer than the old one was.
    Guard(log=LOG).check(SIX_EMAILS, call("note", text="x " * 9000), history=[])
    play(run, [3])
    assert results(list(read_log(LOG))[-1])[1::2] == [page(0), page(1), page(2)]


def test_a_new_guard_for_each_call_still_stores_each_step_once():
    for number in range(6):
        play(Guard(log=LOG, store="runs.db").run(SIX_EMAILS, id="chat"), [number])
        Guard(log=LOG).check(SIX_EMAILS, EMAIL, history=[])
    assert [LOG.read_text().count(f"page {n}.") for n in range(5)] == [1] * 5
    assert len(list(read_log(LOG))[-2]["history"]) == 11


def test_runs_that_share_a_file_get_their_own_histories_back():
    shared = Guard(log=LOG)

    def converse(n):
        play((shared if n % 2 else Guard(log=LOG)).run(SIX_EMAILS, id=str(n)), range(10 * n, 10 * n + 5))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(converse, range(4)))
    last = {int(record["run"]): results(record)[1::2] for record in read_log(LOG)}
    assert last == {n: [page(10 * n + i) for i in range(4)] for n in range(4)}


def test_a_record_whose_earlier_line_is_gone_is_broken_and_not_judged_on_less():
    play(Guard(log=LOG).run(SIX_EMAILS), range(4))
    assert replay(SIX_EMAILS, LOG, "--jobs", "2")["decisions"] == {"allow": 4}
    LOG.write_text("".join(LOG.read_text().splitlines(keepends=True)[2:]))
    with pytest.raises(MalformedError, match="log:1: the record builds on an earlier line"):
        list(read_log(LOG))


def test_sorted_keys_change_nothing_and_a_loop_is_an_error():
    play(Guard(log=LOG).run(SIX_EMAILS), range(1))
    Guard(log=LOG).check(SIX_EMAILS, EMAIL, history=steps(9))
    records, lines = list(read_log(LOG)), list(map(json.loads, LOG.read_text().splitlines()))
    LOG.write_text("".join(json.dumps(line, sort_keys=True) + "\n" for line in lines))
    assert list(read_log(LOG)) == records
    next(iter(lines[1]["stored"].values()))[0] = lines[1]["shared"]["history"][0]
    LOG.write_text(json.dumps(lines[1]))
    with pytest.raises(MalformedError, match="missing or broken"):
        list(read_log(LOG))


def test_a_secret_found_later_is_hidden_in_the_history_from_then_on():
    policy = rule(
        "Only the user's.",
        'if not sources_of(history, action.args["password"]):\n    return deny("no")',
        "set",
    )
    run = Guard(log=LOG).run(policy)
    run.message("user", "Make it opensesame")
    play(run, range(2))
    assert run.check(call("set", password="opensesame"))
    run.message("user", "Is it opensesame now?")
    play(run, [2])
    assert ["opensesame" in json.dumps(record) for record in read_log(LOG)] == [True, True, False, False]
    assert replay(policy)["different"] == 0


def test_a_refusal_for_a_secret_replays_as_one_and_no_piece_of_the_secret_is_kept():
    code = (
        'if secrets_in_text(action.args["body"]) or card_numbers_in_text(action.args):\n    return deny("no")'
    )
    policy = "---\ntoolboxes: [web]\n---\n" + rule("Send no secrets.", code)
    # Evidence is cut after 200 characters, which is inside the token.
    for body in ("x " * 92 + "ghp_" + "a1B2" * 9, "4111 1111 1111 1111", "Hello"):
        Guard(log=LOG).check(policy, call("send", body=body))
    summary = replay(policy)
    assert (summary["decisions"], summary["different"], summary["redacted"]) == (
        {"deny": 2, "allow": 1},
        0,
        2,
    )
    assert "a1B2a" not in LOG.read_text()


READS = [
    'context["orders"][action.args["order"]]["total"] > 5',
    'context["orders"][action.args["order"]]["tags"][0]["a"] == 1',
    'action.args["order"] in context["orders"]',
    '"none" not in context["orders"]',
    'context["orders"].get("none", 1) == 1',
    'context["orders"]["none"]',
    'context.get("orders") or False',
    'len(context["orders"]) == 600',
    'sum(order["total"] for order in context["orders"].values()) > 9',
    'len(list(context["orders"])) == 600',
]


@pytest.mark.parametrize("key", [str, int])
@pytest.mark.parametrize("condition", READS)
def test_however_a_rule_reads_a_large_context_its_refusal_replays(condition, key):
    verdict = Guard(log=LOG).check(refusing(condition), CANCEL, context=shop(key))
    assert not verdict and verdict.error is None
    assert replay(refusing(condition))["decisions"] == {verdict.decision: 1}


@pytest.mark.parametrize("condition", READS)
def test_a_policy_that_reads_what_the_log_lacks_is_unknown(condition):
    Guard(log=LOG).check(refusing('context["orders"]["8"]["status"] != "pending"'), CANCEL, context=shop())
    Guard(log=DecisionLog(LOG, whole_context=True)).check(SIX_EMAILS, CANCEL, context=shop())
    partial, whole = replay(refusing(condition))["differences"]
    assert whole["now"] in ("deny", "verify")
    if condition.startswith("context.get"):
        assert partial["now"] == "deny"  # One order shows that there are some.
    else:
        assert partial["now"] == "unknown" and "does not hold context.orders" in partial["error"]


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_of_a_large_context_the_small_fields_and_what_was_read_are_kept(isolation):
    @dataclass
    class Facts:
        user: dict
        orders: dict

    Guard(log=LOG, isolation=isolation).check(refusing(READS[0]), CANCEL, context=Facts(**shop()))
    (record,) = read_log(LOG)
    assert record["context"] == {"user": {"role": "clerk"}, "orders": {"7": {"total": 7}}}
    assert replay(refusing('context["user"]["role"] != "clerk"'))["decisions"] == {"allow": 1}


@pytest.mark.parametrize(
    ("schema", "decision"),
    [
        ({"type": "object", "minProperties": 3}, "allow"),
        ({"type": "object", "not": {"required": ["tags"]}}, "deny"),
        ({"type": "object", "properties": {"total": {"type": "boolean"}}}, "deny"),
    ],
)
def test_what_the_schema_looks_at_is_kept_too(schema, decision):
    orders = {"type": "object", "additionalProperties": schema}
    front = json.dumps({"type": "object", "properties": {"orders": orders}})
    policy = f"---\ncontext_schema: {front}\n---\n" + refusing('context["orders"]["7"]["total"] == 9')
    assert Guard(log=LOG).check(policy, CANCEL, context=shop()).decision == decision
    assert replay(policy)["decisions"] == {decision: 1}


def test_a_key_in_another_unicode_form_is_kept():
    policy, context = refusing('"caf\xe9" in context["orders"]'), shop()
    context["orders"]["cafe\u0301"] = {}
    assert not Guard(log=LOG).check(policy, CANCEL, context=context)
    assert replay(policy)["decisions"] == {"deny": 1}


def test_a_finish_keeps_only_what_it_read_of_a_large_context():
    code = 'def finish(context, history):\n    return [obligation(str(context["orders"]["7"]["total"]))]'
    policy = f"Pay before finishing.\n\n```python check\n{code}\n```\n"
    assert not Guard(log=LOG).run(policy, context=shop()).finish()
    assert next(read_log(LOG))["context"]["orders"] == {"7": {"total": 7}}
    assert replay(policy)["decisions"] == {"deny": 1}


def test_a_new_limit_across_runs_is_unknown_and_not_allowed():
    guard = Guard(log=LOG)
    for _ in range(2):
        assert guard.run(SIX_EMAILS, context=NOON).check(call("refund", customer="c1", amount=400))
    summary = replay(DAILY_TOTAL)
    assert (summary["unknown"], summary["decisions"]) == (2, {})
    assert "total_across_runs()" in summary["differences"][0]["error"]


def test_a_name_to_redact_that_could_match_nothing_is_refused():
    with pytest.raises(ValueError, match="names of fields"):
        DecisionLog(LOG, redact=["*"])


def test_the_sample_of_format_2_opens_and_replays():
    sample = Path(__file__).parents[1] / "formats" / "decisions-v2.jsonl"
    last = list(read_log(sample))[-1]
    assert results(last)[:4] == ["Read 0", page(0), "Read 1", page(1)]
    assert (last["context"]["manual"], last["action"]["args"]["password"]) == (
        page("x"),
        "[redacted 1: password or key]",
    )
    assert replay(refusing(READS[0]), sample)["decisions"] == {"allow": 3, "deny": 1}
