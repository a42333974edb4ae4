import io
import json
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from runs.policies import NEEDS_APPROVAL, REVOKE, SIX_EMAILS, call, rule

from codeguard import DecisionLog, Guard

EMAIL = call("send_email", to="ana@example.com")


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def logged(policy, action, redact=(), **inputs):
    file = io.StringIO()
    verdict = Guard(log=DecisionLog(file, redact=redact)).check(policy, action, **inputs)
    assert verdict.error is None
    return file.getvalue()


def test_a_record_holds_the_inputs_as_they_were_at_the_check(tmp_path):
    run = Guard(log=tmp_path / "log").run(NEEDS_APPROVAL, context={"user": "u1"}, id="chat-1")
    large = call("refund", "1", customer="c1", amount="900")
    run.message("user", "Refund me")
    run.approve(large, by="maria")
    run.check(large)
    run.record(large, "done")
    run.check(large)
    first, second = records(tmp_path / "log")
    assert (first["decision"], first["approved_by"], first["run"]) == ("allow", ["maria"], "chat-1")
    assert first["action"]["args"] == {"customer": "c1", "amount": 900, "currency": "USD"}
    assert (first["context"], len(first["history"]), first["redacted"]) == ({"user": "u1"}, 1, False)
    assert (second["decision"], second["history"][1]["result"]) == ("escalate", "done")
    assert first["revision"] == second["revision"] and first["id"] != second["id"]
    assert stat.S_IMODE((tmp_path / "log").stat().st_mode) == 0o600


def test_finishing_is_logged_and_looking_at_obligations_is_not():
    seen = []
    run = Guard(log=DecisionLog(seen.append)).run(REVOKE)
    run.record(call("issue"), {"token_id": "t1"})
    run.obligations()
    run.finish()
    assert [(r["moment"], r["decision"], r["obligations"][0]["action"]) for r in seen] == [
        ("finish", "deny", "revoke t1")
    ]


@pytest.mark.parametrize("secret", ["hunter2!x", "p\\w'd\"1", 4821])
def test_a_secret_is_hidden_wherever_it_stands(secret):
    policy = rule("No weak passwords.", """return deny(f"{action.args['newPassword']!r} is weak")""")
    history = [{"role": "user", "text": f"Set it to {secret}, please"}, {"tool": "echo", "result": [secret]}]
    text = logged(policy, call("set", newPassword=secret, max_tokens=77), history=history)
    record = json.loads(text)
    mark = record["action"]["args"]["newPassword"]
    assert mark.startswith("[redacted") and record["redacted"]
    assert record["history"] == [
        {"role": "user", "text": f"Set it to {mark}, please"},
        {"tool": "echo", "args": {}, "result": [mark], "status": "ok"},
    ]
    assert mark in record["reasons"][0]["message"]
    assert list(record["reasons"][0]["evidence"].values()) == [mark]
    assert record["action"]["args"]["max_tokens"] == 77


@pytest.mark.parametrize(
    "text",
    [
        "curl -H 'Authorization: Bearer SECRETSECRET'",
        "postgresql://app:SECRET@db/shop",
        "export API_KEY=SECRET && make",
        '{"password": "two SECRET words"}',
        "my key is sk-SECRETSECRETSECRET",
        "-----BEGIN RSA PRIVATE KEY-----\nSECRET\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_well_known_secrets_are_found_in_free_text(text):
    assert "SECRET" not in logged(SIX_EMAILS, call("bash", command=text))


def test_more_fields_can_be_named_and_the_others_stay():
    context = {"customer": {"address": {"street": "1 Elm Row"}}, "shop": {"address": "2 Oak Way"}}
    text = logged(SIX_EMAILS, EMAIL, ["to", "customer.address"], context=context, history=[])
    assert ["ana@" in text, "Elm" in text, "Oak" in text] == [False, False, True]


def test_redaction_does_not_touch_the_verdict_or_the_inputs():
    context, action = {"token": "abcdefgh"}, call("login", password="hunter2")
    verdict = Guard(log=DecisionLog(io.StringIO())).check(SIX_EMAILS, action, context=context)
    assert (verdict.action.args, context) == ({"password": "hunter2"}, {"token": "abcdefgh"})


def test_a_log_that_cannot_be_written_denies_and_reserves_nothing(tmp_path):
    guard = Guard(log=tmp_path / "absent" / "log")
    run = guard.run(SIX_EMAILS)
    for verdict in (guard.check(SIX_EMAILS, EMAIL, history=[]), *(run.check(EMAIL) for _ in range(6))):
        assert verdict.decision == "deny" and "decision log could not be written" in verdict.error
    assert not run.finish()
    (tmp_path / "absent").mkdir()
    assert [run.check(EMAIL).allowed for _ in range(7)] == [True] * 6 + [False]


def test_a_record_that_was_cut_short_does_not_spoil_the_next(tmp_path):
    (tmp_path / "log").write_text('{"codeguard_log":1,"id":')
    assert Guard(log=tmp_path / "log").check(SIX_EMAILS, EMAIL, history=[])
    assert json.loads((tmp_path / "log").read_text().splitlines()[1])["decision"] == "allow"


def test_writers_that_share_a_file_do_not_mix_their_lines(tmp_path):
    def write(number):
        Guard(log=tmp_path / "log").check(SIX_EMAILS, call("note", text=f"{number} " * 20_000))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(16)))
    lines = filter(None, (tmp_path / "log").read_text().splitlines())
    assert sorted(int(json.loads(line)["action"]["args"]["text"][:2]) for line in lines) == list(range(16))


def test_each_verdict_is_a_span_with_names_and_no_values():
    pytest.importorskip("opentelemetry.sdk")
    # A process can set its tracer provider only once.
    script = f"""
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export
from codeguard import DecisionLog, Guard
provider = TracerProvider()
provider.add_span_processor(export.SimpleSpanProcessor(export.ConsoleSpanExporter()))
trace.set_tracer_provider(provider)
Guard(log=DecisionLog()).check({SIX_EMAILS!r}, {EMAIL!r}, history=[{{"tool": "send_email"}}] * 6)
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    span = json.loads(output)
    assert span["name"] == "codeguard.check" and "ana@" not in output
    assert span["attributes"]["codeguard.decision"] == "deny"
    assert span["attributes"]["gen_ai.tool.name"] == "send_email"
    assert len(span["attributes"]["codeguard.rules"]) == 1
