import subprocess

import httpx
import pytest

from codeguard import Guard, History, Step, load_trajectory

POLICY = """Verify before a refund.

```python check refund
def check(action, context, history):
    if not was_done(history, "verify"):
        return deny("verify first")
```

Verify once.

```python check verify
def check(action, context, history):
    if count_calls(history, "verify"):
        return deny("once")
```
"""
VERIFY, REFUND = {"tool": "verify", "args": {}}, {"tool": "refund", "args": {}}


class Unreadable:
    @property
    def status(self):
        raise RuntimeError("closed")


FAILURES = [
    {"detail": [{"loc": ["body", "id"], "msg": "Field required", "type": "missing"}]},
    {"stat": "fail"},
    {"error": {"code": 0, "message": "No such user"}},
    {"error": {"code": 0, "description": "connection refused"}},
    {"error": {"code": 0, "msg": "timeout"}},
    {"status": "no_match"},
    {"status": "none_found"},
    {"status": "gave_up"},
    "550 5.1.1 User unknown",
    "<soap:Envelope><soap:Body><soap:Fault>x</soap:Fault></soap:Body></soap:Envelope>",
    pytest.param(Unreadable(), id="unreadable"),
    (403, "not you"),
    ({"id": 1}, 500),
    *"""Error: identity check failed
No se pudo verificar
La vérification a échoué
Błąd: brak
오류: 인증
403 Forbidden
HTTP/1.1 500 Internal Server Error
HTTP 429
404
Request timed out
An error occurred (AccessDenied) when calling DeleteAccessKey
Identity verification failed
Sorry, we could not verify you.
Something went wrong
[ERROR] 2026-01-01 no route
requests.exceptions.ConnectionError: HTTPSConnectionPool(host='x')
Error executing tool verify: boom
Error deleting archived file
rm: cannot remove 'x': Permission denied
bash: foo: command not found
The key was not revoked
Invalid API key
Rate limit exceeded
Completed with 2 errors
Order 7 created, but the payment was declined
Saved card was declined
3 passed, 1 failed
Command exited with code 2
connect ECONNREFUSED 127.0.0.1:80
PERMISSION_DENIED
No user found
<returncode>1</returncode>
<tool_use_error>nope</tool_use_error>
<html><head><title>502 Bad Gateway</title></head></html>
<?xml version="1.0"?><Error><Code>NoSuchKey</Code></Error>
{"error": {"code": -32000}}
{'ok': False}""".splitlines(),
    "Connecting\nfatal: repository is gone",
    "Revoking\n403 Forbidden\nrequest id: 5",
    '```json\n{"error": "x"}\n```',
    {"id": 7, "message": "Error: denied"},
    {"user": "u", "verified": False},
    {"id": 7, "total": 1, "refund": {"error": "x"}},
    {"code": 1, "stdout": "", "stderr": "boom"},
    b"Unauthorized",
    False,
    (False, "no"),
    (403, "Forbidden"),
    {"statusCode": 403},
    {"status": "403"},
    {"status": "FAILED", "id": 7},
    {"errors": [{"message": "not allowed"}], "data": None},
    {"code": 401, "message": "who are you"},
    {"detail": "Not Found"},
    {"verified": False, "reason": "name"},
    {"success": "false"},
    {"result": {"data": {"ok": False}}},
    {"data": {"deleteKey": {"userErrors": [{"field": "id"}]}}},
    {"ResponseMetadata": {"HTTPStatusCode": 500}},
    {"statusCode": 200, "body": '{"error": "x"}'},
    {"exit_code": 1, "stdout": ""},
    {"content": [{"type": "text", "text": "fine"}], "isError": True},
    [{"type": "text", "text": "Started"}, {"type": "text", "text": '{"error": "x"}'}],
    [{"id": 1, "ok": True}, {"id": 2, "ok": False}],
    httpx.Response(503),
    subprocess.CompletedProcess([], 1),
    ValueError("no"),
]
SUCCESSES = [
    {"status": "UP"},
    {"status": "clear"},
    {"stat": "ok"},
    {"data": {"name": "Ann"}, "error": {"code": "ok", "message": ""}},
    *"""No errors found
Completed without errors
12 passed, 0 failed
Errors: 0
Error report sent
Error handling guide saved to the wiki
Fixed the error in line 3
Created ticket: Error: cannot log in
Ticket 7 "Payment failed" was closed
Deleted 3 failed jobs
500 rows updated
Refunded $404
Timeout set to 30s
Unauthorized users removed
Order cancelled
Wrote /var/log/error.log
HTTP/1.1 200 OK
<returncode>0</returncode><output>error: is in the log</output>""".splitlines(),
    "service log\nERROR: disk full\nrecovered",
    None,
    True,
    500,
    {"result": 500},
    {"stdout": "ERROR: in the log", "exit_code": 0},
    "Error rate is 0.1%",
    "Cancelled. This cannot be undone.",
    [],
    {"error": None, "errors": [], "status": 200},
    {"errcode": 0, "errmsg": "ok"},
    {"ok": True, "message": "Error: was the subject"},
    {"id": 7, "title": "Error: no login", "body": "It failed"},
    {"id": 7, "status": "cancelled", "amount": 500, "code": 404, "verified": False},
    {"error_count": 0, "logs": [{"level": "error"}]},
    [{"id": 1, "status": "failed"}, {"id": 2, "status": "paid"}],
    {"content": [{"type": "text", "text": "Verified"}], "isError": False},
    {"stdout": "done", "stderr": "warning: old", "returncode": 0},
    httpx.Response(204),
]


def after(result, failed=None, **how):
    run = Guard().run(POLICY, failed=failed)
    assert run.check(VERIFY)
    run.record(VERIFY, result, **how)
    return run.history[0].status, run.check(REFUND).allowed, run.check(VERIFY).allowed


@pytest.mark.parametrize("result", FAILURES, ids=str)
def test_what_looks_like_a_failure_meets_no_prerequisite_and_frees_no_limit(result):
    assert after(result) == ("unknown", False, False)
    assert History([Step("verify", {}, result)])[0].status == "unknown"


@pytest.mark.parametrize("result", SUCCESSES, ids=str)
def test_a_success_may_mention_an_error(result):
    assert after(result) == ("ok", True, False)


@pytest.mark.parametrize(("result", "allowed"), [("403 Forbidden", False), ("200 OK", True)])
def test_plain_histories_and_trajectories_are_read_alike(result, allowed):
    messages = [
        {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "verify", "arguments": "{}"}}]},
        {"role": "tool", "tool_call_id": "1", "content": result},
    ]
    for history in ([{**VERIFY, "result": result, "status": "ok"}], load_trajectory(messages)):
        assert Guard().check(POLICY, REFUND, history=history).allowed is allowed


def test_only_a_declared_failure_frees_a_limit():
    freed, held = ("failed", False, True), ("unknown", False, False)
    assert after(KeyError("x"), ["Error", LookupError]) == freed
    assert after(ConnectionError("x"), ["Error", LookupError, lambda result: True]) == held
    assert after([{"type": "text", "text": "No: x"}], "No:", error=True) == freed
    assert after("fine", "No:", error=True) == held
    assert after("No: x", "No:", ok=None) == held
    assert after("fine", ok=False) == freed


@pytest.mark.parametrize("failed", ["", 3, dict, ["Error", None]])
def test_a_declaration_that_means_nothing_is_refused(failed):
    with pytest.raises(ValueError, match="exception type"):
        Guard().run(POLICY, failed=failed)


def outcome(tool, result, **args):
    """The status in a run, which a plain history must share."""
    action, run = {"tool": tool, "args": args}, Guard().run(POLICY)
    assert run.check(action)
    run.record(action, result)
    assert History([Step(tool, args, result)])[0].status == run.history[0].status
    return run.history[0].status


UNFINISHED = [
    *"""queued
PENDING
in_progress
202 Accepted
HTTP 202
Status: running
Command running in background with ID: b1
Your request has been received
Verification is pending review
The key will be revoked within 24 hours
Deletion scheduled for tomorrow
Job submitted, id 7
Revoking the key...
En attente
{"status": "pending"}""".splitlines(),
    "Wall time: 10 seconds\nProcess running with session ID 7\nOutput:\none\ntwo",
    202,
    ({"id": 1}, 202),
    {"status": 202},
    {"statusCode": 202, "body": ""},
    {"ok": True, "state": "IN_PROGRESS"},
    {"status": "success", "message": "Queued for processing"},
    {"job_id": "j1", "status": "queued"},
    {"job": {"id": 1, "state": "running"}},
    {"status": {"state": "working"}},
    {"status": "w toku"},
    {"status": "partially_completed"},
    {"name": "operations/1", "done": False},
    {"stdout": "", "stderr": "", "backgroundTaskId": "b1"},
    {"id": "v_1", "user": "u", "created": 1, "level": 2, "status": "requires_input"},
    [{"type": "text", "text": '{"status": "pending"}'}],
    httpx.Response(202),
]


@pytest.mark.parametrize("result", UNFINISHED, ids=str)
def test_work_that_is_not_done_yet_meets_no_prerequisite_and_frees_no_limit(result):
    assert after(result) == ("unknown", False, False)
    assert outcome("verify", result, user="u") == "unknown"


ORDER = {"order_id": "A", "user_id": "u", "total": 5, "status": "pending"}


@pytest.mark.parametrize(
    ("tool", "result", "status"),
    [
        ("get_order", ORDER, "ok"),
        ("getOrder", {"id": "A", "status": "pending"}, "ok"),
        ("get_order", {"status": "pending"}, "unknown"),
        ("change_address", ORDER, "ok"),
        ("pay_back", {"refund_id": "r", **ORDER}, "unknown"),
        ("pay_back", {"refund_id": "r", **ORDER, "status": "succeeded"}, "ok"),
        ("revoke", {"order_id": "A", "status": "pending"}, "unknown"),
        ("revoke", {"order_id": "A", "status": "revoked"}, "ok"),
        ("orders", [ORDER, ORDER], "ok"),
        ("schedule_payment", "Payment scheduled.", "ok"),
        ("send_payment", "Payment scheduled.", "unknown"),
        ("start_server", {"status": "running"}, "ok"),
        ("query_and_send", {"status": "queued"}, "unknown"),
        ("lock_card", {"status": "locked"}, "ok"),
        ("get_balance", 202, "ok"),
        ("cancel", "Cancelled 3 pending orders", "ok"),
        ("cancel", "Done, nothing is pending", "ok"),
        ("shell", "Running tests...\na\nb\n3 passed", "ok"),
        ("locate", {"city": "Austin", "state": "TX", "zip": "78701"}, "ok"),
    ],
)
def test_a_record_may_have_any_status_of_its_own(tool, result, status):
    assert outcome(tool, result, order_id="A") == status


def test_a_later_result_settles_unfinished_work():
    run, action = Guard().run(POLICY), {**VERIFY, "id": "1"}
    assert run.check(action)
    run.record(action, {"status": "pending"})
    assert not run.check(REFUND)
    run.record(action, {"status": "verified"})
    assert run.check(REFUND) and len(run.history) == 2
