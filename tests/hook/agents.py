"""The real Claude Code, Codex and Gemini CLI, each driven by a scripted model on the loopback interface."""

import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

PROGRAMS = {"claude-code": "claude", "codex": "codex", "gemini": "gemini"}
SHELLS = {
    "claude-code": ("Bash", "command"),
    "codex": ("exec_command", "cmd"),
    "gemini": ("run_shell_command", "command"),
}


def _anthropic(call, id):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
    if call:
        block = {"type": "tool_use", "id": id, "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"m{id}", "type": "message", "role": "assistant", "content": [], "model": "mock"}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if call else "end_turn"},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


def _openai(call, id):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    if call and isinstance(call[1], str):
        item = {"type": "custom_tool_call", "call_id": id, "name": call[0], "input": call[1]}
    elif call:
        item = {"type": "function_call", "call_id": id, "name": call[0], "arguments": json.dumps(call[1])}
    return [
        {"type": "response.created", "response": {"id": f"r{id}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"r{id}"}},
    ]


def _google(call, id):
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": "Done."}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


class _Model(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        agent, body = self.server.agent, self.rfile.read(int(self.headers["content-length"])).decode()
        agent.heard = body
        call = agent.calls.pop(0) if agent.calls and json.loads(body).get("tools") else None
        write = {"claude-code": _anthropic, "codex": _openai, "gemini": _google}[agent.host]
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in write(call, f"call_{os.urandom(8).hex()}"):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())


class Agent:
    """One program, with a throwaway home. Its own permission checks are off, so only the hook can refuse."""

    def __init__(self, host, home, project):
        self.program = shutil.which(PROGRAMS[host], path=os.environ.get("CODEGUARD_TEST_AGENTS", ""))
        if not self.program:
            pytest.skip(f"no {PROGRAMS[host]}; set CODEGUARD_TEST_AGENTS to the folder that holds it")
        self.host, self.home, self.project = host, home, project
        # The calls still to make, and the model's latest request, which holds the results so far.
        self.calls, self.heard = [], ""
        for name in (".codex", ".gemini"):
            (home / name).mkdir(parents=True, exist_ok=True)
        (home / ".codex/config.toml").write_text(f'[projects."{project}"]\ntrust_level = "trusted"\n')
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        (home / ".gemini/settings.json").write_text(json.dumps(settings))
        (home / ".gemini/trustedFolders.json").write_text(json.dumps({str(project): "TRUST_FOLDER"}))

    def run(self, *calls, prompt="Go.", resume=False, fork=False):
        """Have the model make these calls, each a command line or (tool, arguments). Gives the output."""
        tool, key = SHELLS[self.host]
        self.calls = [(tool, {key: call}) if isinstance(call, str) else call for call in calls]
        with ThreadingHTTPServer(("127.0.0.1", 0), _Model) as server:
            server.agent, url = self, f"http://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
            done = subprocess.run(
                [self.program, *self._arguments(url, prompt, resume, fork)],
                cwd=self.project,
                env=self._environment(url),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=180,
            )
            server.shutdown()
        assert done.returncode == 0 and not self.calls, done.stdout + done.stderr
        return done

    def _arguments(self, url, prompt, resume, fork):
        if self.host == "claude-code":
            allowed = ["--permission-mode", "default", "--allowedTools", "Bash,Write,Monitor"]
            return [
                "-p",
                prompt,
                "--output-format",
                "json",
                *allowed,
                *["--continue", "--fork-session"] * fork,
            ]
        if self.host == "gemini":
            return ["-p", prompt, "--yolo", "-m", "gemini-2.5-flash", *["--resume", "latest"] * resume]
        provider = f'model_providers.mock={{name="mock", base_url="{url}/v1", wire_api="responses"}}'
        model = ["-c", provider, "-c", "model_provider=mock", "-m", "gpt-5.5"]
        earlier = []
        if resume or fork:
            earlier = ["fork" if fork else "resume", max(self.home.rglob("rollout-*.jsonl")).stem[-36:]]
        return [
            "exec",
            *model,
            "-s",
            "danger-full-access",
            "--dangerously-bypass-hook-trust",
            *earlier,
            prompt,
        ]

    def _environment(self, url):
        return {name: value for name, value in os.environ.items() if name.startswith("CODEGUARD_")} | {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "made-up",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": "made-up",
            "GEMINI_CLI_NO_RELAUNCH": "true",
            # The mock is no proxy, so nothing leaves the machine.
            "HTTPS_PROXY": url,
            "NO_PROXY": "127.0.0.1",
        }
