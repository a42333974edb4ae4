import importlib.util
import sys

import pytest

from codeguard import Guard, ModelError
from codeguard._files.paths import models_dir
from codeguard._models import local, resolve_model
from codeguard._models.local import room

PREFIX = "a prefix that never changes\n"


def reference(weights, text):
    """The next byte's probabilities, computed as transformers' Llama does."""
    import numpy as np

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weights[name]

    def softmax(x):
        return np.exp(x) / np.exp(x).sum(-1, keepdims=True)

    def rotate(x):
        angles = np.tile(np.outer(np.arange(len(x)), 10_000.0 ** (-np.arange(8) / 8)), 2)[:, None]
        return x * np.cos(angles) + np.concatenate([-x[..., 8:], x[..., :8]], -1) * np.sin(angles)

    x = weights["embed_tokens"][list(text.encode())]
    h = norm(x, "layers.0.input_layernorm")
    q, k, v = ((h @ weights[f"layers.0.self_attn.{n}_proj"].T).reshape(len(x), -1, 16) for n in "qkv")
    attention = softmax(np.einsum("hd,thd->ht", rotate(q)[-1], rotate(k).repeat(2, 1)) / 4)
    x = (
        x[-1]
        + weights["layers.0.self_attn.o_proj"] @ np.einsum("ht,thd->hd", attention, v.repeat(2, 1)).ravel()
    )
    gate, up = (
        weights[f"layers.0.mlp.{n}_proj"] @ norm(x, "layers.0.post_attention_layernorm")
        for n in ("gate", "up")
    )
    x = x + weights["layers.0.mlp.down_proj"] @ (gate / (1 + np.exp(-gate)) * up)
    return softmax(weights["embed_tokens"] @ norm(x, "norm"))


def next_tokens(model, prefix, text):
    return model.line(prefix, text, 1)[0].chances


def likeliest(tokens):
    return sorted(tokens.values())[-5:]


def test_a_converted_model_predicts_what_its_weights_say(tiny_folder, tiny_weights):
    # Half a character comes without probabilities, so a whole one must be the likeliest.
    text = next(
        t
        for t in ("refund"[:n] for n in range(6, 0, -1))
        if reference(tiny_weights, PREFIX + t).argmax() < 127
    )
    tokens = next_tokens(resolve_model(f"local:{tiny_folder}"), PREFIX, text)
    expected = reference(tiny_weights, PREFIX + text)
    likely = [c for c in tokens if len(c) == 1 and c.isascii()]
    assert len(likely) > 1
    assert [tokens[c] for c in likely] == pytest.approx([expected[ord(c)] for c in likely], rel=0.15)
    assert max(tokens, key=tokens.get) == chr(expected.argmax())


def test_a_later_process_does_not_read_the_prefix_again(tiny_folder):
    first, later = (resolve_model(f"local:{tiny_folder}") for _ in range(2))
    tokens = next_tokens(first, PREFIX, "x")
    local._loaded.clear()
    assert likeliest(next_tokens(later, PREFIX, "x")) == pytest.approx(likeliest(tokens), rel=0.05)
    assert (first.usage.input_tokens, later.usage.input_tokens) == (len(PREFIX) + 1, 1)


def test_a_damaged_saved_prefix_is_read_again(tiny_folder):
    model = resolve_model(f"local:{tiny_folder}")
    tokens = next_tokens(model, PREFIX, "x")
    (saved,) = (models_dir() / "prefixes").iterdir()
    saved.write_bytes(saved.read_bytes()[:200])
    model.line("Another\n", "x", 1)
    assert likeliest(next_tokens(model, PREFIX, "x")) == pytest.approx(likeliest(tokens), rel=0.05)


def test_chat_replies_stop_at_their_limit_and_are_counted(tiny_folder):
    reply = resolve_model(f"local:{tiny_folder}")._complete([{"role": "user", "content": "hello"}], 3)
    assert (reply.input_tokens, reply.truncated) == (5, True)


def test_a_prompt_beyond_the_context_is_an_error(tiny_folder):
    with pytest.raises(ModelError, match="context"):
        next_tokens(resolve_model(f"local:{tiny_folder}"), PREFIX, "x" * 7000)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no socket files")
def test_no_network_port_is_opened(tiny_folder):
    assert resolve_model(f"local:{tiny_folder}")._load()._server.listening_address.startswith("unix:")


def test_the_draft_warning_is_given_once(tiny_folder, caplog):
    local._say_that_code_is_a_draft.cache_clear()
    for _ in range(2):
        next_tokens(resolve_model(f"local:{tiny_folder}"), PREFIX, "x")
    assert caplog.text.count("is a draft") == 1


@pytest.mark.parametrize(
    ("content", "message"), [(b"<html>", "not a GGUF model"), (b"GGUF\3\0", "could not load")]
)
def test_a_file_that_is_no_model_is_named(tiny_folder, content, message):
    (tiny_folder / "m.gguf").write_bytes(content)
    with pytest.raises(ModelError, match=message):
        next_tokens(resolve_model(f"local:{tiny_folder}/m.gguf"), PREFIX, "x")


def test_a_bad_thread_count_is_refused(tiny_folder, monkeypatch):
    monkeypatch.setenv("CODEGUARD_THREADS", "many")
    with pytest.raises(ModelError, match="CODEGUARD_THREADS must be"):
        next_tokens(resolve_model(f"local:{tiny_folder}"), PREFIX, "x")


def test_without_the_extra_the_verdict_says_how_to_get_a_model(monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda n, *a: None if n == "xllamacpp" else find(n, *a))
    verdict = Guard().check("Never refund more than $500.", {"tool": "refund", "args": {"amount": 1}})
    assert verdict.decision == "deny"
    assert "`local` extra" in verdict.error
    assert "CODEGUARD_MODEL=" in verdict.error


def test_four_bit_weights_are_read_back_close_to_what_they_were():
    gguf, np = pytest.importorskip("gguf"), pytest.importorskip("numpy")
    from codeguard._models.local.quantise import q4_k

    rows = np.random.default_rng(0).normal(0, 0.02, (4, 512)).astype("f4")
    rows[1], rows[2] = 0, rows[2] * 100
    back = gguf.dequantize(q4_k(rows), gguf.GGMLQuantizationType.Q4_K)
    assert ((back - rows).std(1) <= 0.085 * rows.std(1)).all()


def test_too_little_memory_is_an_error_before_the_model_is_loaded(tiny_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(room, "_CONTAINER_LIMITS", [tmp_path / "absent", tmp_path / "memory.max"])
    (tmp_path / "memory.max").write_text("500000000\n")
    with pytest.raises(ModelError, match=r"needs 0\.7 GB of memory, and 0\.5 GB is available"):
        next_tokens(resolve_model(f"local:{tiny_folder}"), PREFIX, "x")
    (tmp_path / "memory.max").write_text("max\n")
    assert next_tokens(resolve_model(f"local:{tiny_folder}"), PREFIX, "x")
