"""The litellm path, over HTTP against a mock provider on loopback."""

import json
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from codeguard import ModelError
from codeguard._models import resolve_model, retries

HELLO = [{"role": "user", "content": "hello"}]
KEY = "sk-made-up-for-tests"
DROPPED = object()


def said(text, finish="stop", **more):
    choice = {"index": 0, "message": {"role": "assistant", "content": text, **more}, "finish_reason": finish}
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}
    return (
        200,
        {"id": "1", "object": "chat.completion", "created": 1, "choices": [choice], "usage": usage},
        {},
    )


def fault(status, message, **headers):
    return status, {"error": {"message": message}}, headers


class Provider(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/api/show"):
            self.send_error(404)
            return
        self.server.requests.append(request)
        if not self.server.replies:
            self.server.closing.wait(10)
            return
        if (answer := self.server.replies.pop(0)) is DROPPED:
            return
        status, reply, headers = answer
        body = json.dumps({"model": request.get("model"), **reply}).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(body),
            **headers,
        }.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def provider(monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
    server.requests, server.replies, server.closing = [], [], threading.Event()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("OPENAI_API_BASE", f"http://127.0.0.1:{server.server_port}/v1")
    for name in ("ANTHROPIC", "GEMINI", "OLLAMA"):
        monkeypatch.setenv(f"{name}_API_BASE", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv(f"{name}_API_KEY", KEY)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr(retries, "_FIRST_PAUSE_SECONDS", 0)
    yield server
    server.closing.set()
    server.shutdown()
    server.server_close()


def test_tokens_and_cost_add_up_over_calls(provider):
    provider.replies += [said("one"), said("two")]
    model = resolve_model("openai/gpt-4o")
    assert [model.ask(HELLO), model.ask(HELLO)] == ["one", "two"]
    assert (model.usage.calls, model.usage.input_tokens, model.usage.output_tokens) == (2, 2000, 200)
    assert model.usage.characters == 2 * len(HELLO[0]["content"])
    assert model.usage.cost > 0


def test_an_unknown_price_is_not_reported_as_free(provider):
    provider.replies += [said("one")]
    model = resolve_model("openai/house-model")
    model.ask(HELLO)
    assert model.usage.cost is None


def test_a_rate_limit_is_waited_out_for_as_long_as_the_provider_asks(provider, monkeypatch):
    pauses, pause = [], retries.pause
    monkeypatch.setattr(retries, "pause", lambda *args: pauses.append(pause(*args)) or 0)
    provider.replies += [fault(429, "slow down", Retry_After=7), said("done")]
    assert resolve_model("openai/m").ask(HELLO) == "done"
    assert pauses == [7]


@pytest.mark.parametrize(
    ("reply", "advice", "requests"),
    [
        (fault(429, "slow down"), "rate limited", 6),
        ((429, {"error": {"message": "no", "code": "insufficient_quota"}}, {}), "quota", 1),
        (fault(429, "check the billing of your API key"), "rate limited", 6),
        (fault(503, "the credentials service had a connection error"), "failed at its provider", 3),
        (fault(500, "oops", x_should_retry="false"), "failed at its provider", 1),
        (said("def check(", "content_filter"), "refused or filtered", 2),
        (said("", "content_filter"), "refused or filtered", 2),
        (said("def check(", "abort"), r"ended early by its provider \(abort", 2),
        (said("def check(", "error"), "ended early", 2),
        (said(None, refusal="I cannot help"), r"a refusal \(I cannot help", 2),
        (said("<think>def check(): draft"), "was empty", 2),
        (fault(500, "oops"), "failed at its provider", 3),
        (fault(401, f"Incorrect key {KEY}"), "no valid key", 1),
        (fault(404, "no such model"), "is not known", 1),
        (fault(400, "This model's maximum context length is 8 tokens"), "prompt this long", 1),
        (said(""), "was empty", 2),
        (said(None), "was empty", 2),
        (said("def check(", "length"), "cut off", 2),
    ],
)
def test_a_lasting_fault_ends_with_advice_after_bounded_tries(provider, capsys, reply, advice, requests):
    provider.replies += [reply] * 10
    with pytest.raises(ModelError, match=advice) as caught:
        resolve_model("openai/m").ask(HELLO)
    assert len(provider.requests) == requests
    assert KEY not in str(caught.value)
    assert capsys.readouterr().out == ""


def test_a_reply_without_choices_is_an_error(provider):
    provider.replies += [(200, {**said("x")[1], "choices": []}, {})] * 6
    with pytest.raises(ModelError):
        resolve_model("openai/m").ask(HELLO)


def test_a_truncated_reply_is_asked_for_again_with_more_room(provider):
    provider.replies += [said("def che", "length"), said("def check")]
    assert resolve_model("openai/m").ask(HELLO, max_tokens=1000) == "def check"
    assert [request["max_tokens"] for request in provider.requests] == [1000, 4000]


def test_a_temperature_that_the_server_rejects_is_left_out_from_then_on(provider):
    provider.replies += [fault(400, "Unsupported value: 'temperature'"), said("one"), said("two")]
    model = resolve_model("openai/m")
    assert [model.ask(HELLO), model.ask(HELLO)] == ["one", "two"]
    assert ["temperature" in request for request in provider.requests] == [True, False, False]


def test_a_temperature_that_litellm_rejects_is_left_out(provider):
    provider.replies += [said("one")]
    assert resolve_model("openai/o3").ask(HELLO) == "one"
    assert "temperature" not in provider.requests[0]


@pytest.mark.parametrize("opening", ["<think>", ""])
def test_thoughts_before_the_answer_are_dropped(provider, opening):
    provider.replies += [said(f"{opening}def check(): draft</think>final")]
    assert resolve_model("openai/m").ask(HELLO) == "final"


def test_a_silent_server_times_out_once(provider, monkeypatch):
    monkeypatch.setenv("CODEGUARD_TIMEOUT", "0.5")
    with pytest.raises(ModelError, match=r"within 0\.5 s; raise CODEGUARD_TIMEOUT"):
        resolve_model("openai/m").ask(HELLO)
    assert len(provider.requests) <= 1


def test_an_unreachable_server_fails_without_retries(provider, monkeypatch):
    monkeypatch.setattr(retries, "pause", lambda *args: pytest.fail("retried"))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OPENAI_API_BASE", f"http://127.0.0.1:{closed.getsockname()[1]}/v1")
        with pytest.raises(ModelError, match="openai/m could not be reached"):
            resolve_model("openai/m").ask(HELLO)


def test_a_missing_key_is_named(provider, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(ModelError, match="no valid key"):
        resolve_model("openai/m").ask(HELLO)


def test_a_name_without_a_provider_is_explained(provider):
    with pytest.raises(ModelError, match="give a litellm name"):
        resolve_model("no-such-model").ask(HELLO)


@pytest.mark.parametrize("value", ["soon", "0", "-1", "nan"])
def test_a_senseless_timeout_is_refused(monkeypatch, value):
    monkeypatch.setenv("CODEGUARD_TIMEOUT", value)
    with pytest.raises(ModelError, match="CODEGUARD_TIMEOUT must be a number"):
        resolve_model("openai/m")


def test_litellm_is_imported_late_with_no_download_and_no_dotenv(provider, tmp_path):
    provider.replies += [said("one")]
    (tmp_path / ".env").write_text("FROM_DOTENV=1\n")
    script = """
import os, sys
def only_loopback(event, args):
    if event == "socket.getaddrinfo" and args[0] != "127.0.0.1":
        print("looked up", args[0], flush=True)
        os._exit(1)
sys.addaudithook(only_loopback)
from codeguard._models import resolve_model
model = resolve_model("openai/m")
assert "litellm" not in sys.modules
assert model.ask([{"role": "user", "content": "hello"}]) == "one"
assert not {"FROM_DOTENV", "LITELLM_MODE"} & set(os.environ)
"""
    env = {name: value for name, value in os.environ.items() if not name.startswith("LITELLM")}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def anthropic(text, reason="end_turn", tokens=9):
    content = [{"type": "text", "text": text}]
    usage = {"input_tokens": 1, "output_tokens": tokens}
    return (
        200,
        {"id": "m", "role": "assistant", "content": content, "stop_reason": reason, "usage": usage},
        {},
    )


def gemini(text, reason="STOP"):
    candidate = {"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": reason}
    return (
        200,
        {"candidates": [candidate], "usageMetadata": {"promptTokenCount": 1, "totalTokenCount": 2}},
        {},
    )


def ollama(text, reason="stop", read=20):
    message = {"role": "assistant", "content": text}
    return 200, {"message": message, "done": True, "done_reason": reason, "prompt_eval_count": read}, {}


ROUTES = {
    "openai/m": said,
    "anthropic/claude-sonnet-4-5": anthropic,
    "gemini/gemini-2.5-flash": gemini,
    "ollama/qwen3": ollama,
}


@pytest.mark.parametrize("name", ROUTES)
@pytest.mark.parametrize("status", [408, 409, 429, 502, 504, 529, DROPPED])
def test_a_passing_fault_is_retried_on_every_route(provider, name, status):
    provider.replies += [status if status is DROPPED else fault(status, "billing"), ROUTES[name]("done")]
    assert resolve_model(name).ask(HELLO) == "done"


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("anthropic/claude-sonnet-4-5", "refusal"),
        ("anthropic/claude-sonnet-4-5", "pause_turn"),
        ("anthropic/claude-sonnet-4-5", "model_context_window_exceeded"),
        ("gemini/gemini-2.5-flash", "RECITATION"),
        ("gemini/gemini-2.5-flash", "MALFORMED_RESPONSE"),
        ("ollama/qwen3", "length"),
        ("ollama/qwen3", "unload"),
    ],
)
def test_an_unfinished_reply_is_never_used(provider, name, reason):
    provider.replies += [ROUTES[name]("def che", reason), ROUTES[name]("def check")]
    assert resolve_model(name).ask(HELLO) == "def check"


def test_a_wait_that_is_given_in_the_body_is_kept(provider, monkeypatch):
    pauses, pause = [], retries.pause
    monkeypatch.setattr(retries, "pause", lambda *args: pauses.append(pause(*args)) or 0)
    provider.replies += [(429, {"error": {"details": [{"retryDelay": "12s"}]}}, {}), gemini("done")]
    assert resolve_model("gemini/gemini-2.5-flash").ask(HELLO) == "done"
    assert pauses == [12]


def test_a_second_try_never_gets_less_room(provider):
    provider.replies += [anthropic("def che", "max_tokens", 64_000), anthropic("def check")]
    resolve_model("anthropic/claude-sonnet-4-5").ask(HELLO)
    first, second = (request["max_tokens"] for request in provider.requests)
    assert second >= first


LONG = [{"role": "user", "content": "word " * 10_000}]


def test_ollama_is_given_a_window_that_holds_the_prompt(provider):
    provider.replies += [ollama("done", read=10_000)]
    assert resolve_model("ollama/qwen3").ask(LONG) == "done"
    (request,) = provider.requests
    assert request["options"]["num_ctx"] > 14_000 and request["truncate"] is False


def test_a_reply_to_part_of_the_prompt_is_never_used(provider):
    provider.replies += [ollama("done", read=4096)]
    with pytest.raises(ModelError, match="read only 4,096 tokens"):
        resolve_model("ollama/qwen3").ask(LONG)


def test_a_closing_tag_that_the_prompt_quotes_is_part_of_the_answer(provider):
    provider.replies += [said('if "</think>" in text')]
    assert resolve_model("openai/m").ask([{"role": "user", "content": "Ban </think>."}]).startswith("if")
