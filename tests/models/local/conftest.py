import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

WIDTH, HEADS, KEY_HEADS, VOCABULARY = 64, 4, 2, 259


@pytest.fixture(scope="session")
def tiny_weights():
    np = pytest.importorskip("numpy")
    chance = np.random.default_rng(0)
    keys = WIDTH * KEY_HEADS // HEADS
    shapes = {
        "embed_tokens": (VOCABULARY, WIDTH),
        "norm": (WIDTH,),
        "layers.0.input_layernorm": (WIDTH,),
        "layers.0.post_attention_layernorm": (WIDTH,),
        "layers.0.self_attn.k_proj": (keys, WIDTH),
        "layers.0.self_attn.v_proj": (keys, WIDTH),
        **{f"layers.0.self_attn.{name}_proj": (WIDTH, WIDTH) for name in "qo"},
        **{f"layers.0.mlp.{name}_proj": (WIDTH, WIDTH) for name in ("gate", "up", "down")},
    }
    weights = {
        name: chance.normal(len(shape) == 1, 0.17, shape).astype("<f4") for name, shape in shapes.items()
    }
    # Cut to bfloat16, as real files are.
    return {name: (values.view("<u4") & 0xFFFF0000).view("<f4") for name, values in weights.items()}


@pytest.fixture(scope="session")
def tiny_files(tiny_weights):
    """A one-layer model with random weights and a token for each byte, as Hugging Face stores one."""
    pytest.importorskip("xllamacpp")
    from gguf.vocab import bytes_to_unicode

    header, data = {}, b""
    for name, values in tiny_weights.items():
        raw = (values.view("<u4") >> 16).astype("<u2").tobytes()
        offsets = [len(data), len(data) + len(raw)]
        header[f"model.{name}.weight"] = {"dtype": "BF16", "shape": values.shape, "data_offsets": offsets}
        data += raw
    head = json.dumps(header).encode()
    letters = bytes_to_unicode()
    documents = {
        "config.json": {
            "model_type": "llama",
            "hidden_size": WIDTH,
            "intermediate_size": WIDTH,
            "num_hidden_layers": 1,
            "num_attention_heads": HEADS,
            "num_key_value_heads": KEY_HEADS,
            "max_position_embeddings": 4096,
            "rms_norm_eps": 1e-5,
            "vocab_size": VOCABULARY,
            "bos_token_id": 257,
            "eos_token_id": 258,
        },
        "tokenizer.json": {
            "pre_tokenizer": {"type": "ByteLevel"},
            "added_tokens": [
                {"id": 257, "content": "<|im_start|>", "special": True},
                {"id": 258, "content": "<|im_end|>", "special": True},
            ],
            "model": {
                "type": "BPE",
                "vocab": {**{c: b for b, c in letters.items()}, "~~": 256},
                "merges": ["~ ~"],
            },
        },
        "tokenizer_config.json": {"chat_template": "{% for m in messages %}{{ m.content }}{% endfor %}"},
    }
    files = {name: json.dumps(document).encode() for name, document in documents.items()}
    return {**files, "model.safetensors": len(head).to_bytes(8, "little") + head + data}


@pytest.fixture
def tiny_folder(tiny_files, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEGUARD_THREADS", "1")
    folder = tmp_path / "tiny"
    folder.mkdir()
    for name, content in tiny_files.items():
        (folder / name).write_bytes(content)
    return folder


class HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        repository, _, name = self.path.removeprefix("/api/models").strip("/").partition("/resolve/main/")
        files = hub.repositories.get(repository)
        hub.requests.append((self.command, repository, name, self.headers.get("Range")))
        if files is None:
            return self.answer(hub.refusal, b"")
        if not name:
            listing = {"id": repository, "siblings": [{"rfilename": file} for file in files]}
            return self.answer(200, json.dumps(listing).encode())
        content = files[name]
        facts = {"ETag": f'"{hashlib.sha256(content).hexdigest()}"', "X-Repo-Commit": "0" * 40}
        start = int(self.headers.get("Range", "bytes=0-")[6:].split("-")[0])
        if self.command == "GET":
            content = hub.in_transit(content[start:])
        return self.answer(206 if start else 200, content, facts)

    do_HEAD = do_GET

    def answer(self, status, body, headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch):
    """A model hub on loopback. Fill `repositories` with {name: {file: bytes}}."""
    client = pytest.importorskip("huggingface_hub")
    server = ThreadingHTTPServer(("127.0.0.1", 0), HubHandler)
    server.repositories, server.requests, server.refusal, server.in_transit = {}, [], 403, lambda data: data
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(client.constants, "ENDPOINT", address)
    monkeypatch.setattr(client.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(client.constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(
        client.constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
