import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@pytest.fixture
def endpoint(monkeypatch):
    """A chat endpoint on the loopback. `reply(request)` gives text, (text, calls), or an HTTP status."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append(request)
            reply = server.reply(request)
            text, calls = reply if isinstance(reply, tuple) else (reply, [])
            calls = [
                {"id": f"c{n}", "type": "function", "function": {"name": name, "arguments": args}}
                for n, (name, args) in enumerate(calls)
            ]
            message = {"role": "assistant", "content": text, "tool_calls": calls or None}
            body = {"id": "1", "choices": [{"index": 0, "message": message, "finish_reason": server.finish}]}
            failed = isinstance(reply, int)
            data = json.dumps({"error": {"message": "no"}} if failed else body).encode()
            self.send_response(reply if failed else 200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.finish = [], "stop"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    for name in ("OPENAI_API_BASE", "OPENAI_BASE_URL"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    yield server
    server.shutdown()
    server.server_close()
