import json
import shutil
from types import SimpleNamespace

import pytest

from codeguard import ModelError
from codeguard._files.paths import models_dir

weights = pytest.importorskip("codeguard._models.local.weights")
BIG = b"GGUF" + bytes(range(256)) * 100


def test_a_ready_file_is_announced_and_four_bits_preferred(hub, caplog):
    hub.repositories["acme/model"] = {
        "m-q2_k.gguf": b"GGUF small",
        "m-q4_k_m.gguf": BIG,
        "m-q8_0.gguf": b"GGUF",
    }
    path = weights.locate("acme/model")
    assert path.read_bytes() == BIG
    assert path.parent == models_dir()
    assert "downloading acme/model (0.0 GB)" in caplog.text


def test_the_default_is_converted_with_its_chat_template(hub, tiny_files, caplog):
    hub.repositories[weights.DEFAULT] = {**tiny_files, "chat_template.jinja": b"a template of its own"}
    content = weights.locate("").read_bytes()
    assert content[:4] == b"GGUF"
    assert b"a template of its own" in content
    assert f"downloading {weights.DEFAULT} (0.0 GB, about 0.0 GB once converted)" in caplog.text
    assert not list(models_dir().rglob("*.safetensors"))


def test_a_model_on_disk_needs_no_hub(hub, tiny_files):
    hub.repositories[weights.DEFAULT] = tiny_files
    first = weights.locate("")
    hub.requests.clear()
    assert weights.locate("") == first
    assert hub.requests == []


@pytest.mark.parametrize(("status", "told"), [(400, "could not download"), (403, "refused")])
def test_a_hub_fault_names_the_model_and_a_way_on(hub, status, told):
    hub.refusal = status
    with pytest.raises(ModelError, match=rf"(?s){told} {weights.DEFAULT}.*CODEGUARD_MODEL=local:PATH"):
        weights.locate("")


def test_too_little_disk_is_an_error_before_the_download(hub, monkeypatch):
    hub.repositories["acme/model"] = {"m.gguf": BIG}
    disk = SimpleNamespace(free=len(BIG) - 1)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    with pytest.raises(ModelError, match=r"of disk.*CODEGUARD_MODELS_DIR"):
        weights.locate("acme/model")
    assert ("GET", "acme/model", "m.gguf", None) not in hub.requests
    disk.free += 1
    assert weights.locate("acme/model").read_bytes() == BIG


def test_an_interrupted_download_carries_on_where_it_stopped(hub):
    hub.repositories["acme/model"] = {"m.gguf": BIG}
    hub.in_transit = lambda data: data[:1000]
    with pytest.raises(ModelError, match="carries on where it stopped"):
        weights.locate("acme/model")
    assert not list(models_dir().glob("*.gguf"))
    hub.in_transit = lambda data: data
    assert weights.locate("acme/model").read_bytes() == BIG
    assert hub.requests[-1] == ("GET", "acme/model", "m.gguf", "bytes=1000-")


def test_a_damaged_download_is_discarded(hub):
    hub.repositories["acme/model"] = {"m.gguf": BIG}
    hub.in_transit = lambda data: data[::-1]
    with pytest.raises(ModelError, match="arrived damaged"):
        weights.locate("acme/model")
    hub.in_transit = lambda data: data
    assert weights.locate("acme/model").read_bytes() == BIG


def test_a_quantisation_can_be_named(hub):
    hub.repositories["acme/model"] = {"m-Q4_K_M.gguf": b"four", "m-Q8_0.gguf": b"eight"}
    assert weights.locate("acme/model:q4_k_m").read_bytes() == b"four"
    with pytest.raises(ModelError, match=r"no single GGUF file for q3.*m-Q8_0"):
        weights.locate("acme/model:q3")


def test_another_architecture_is_refused_before_its_weights_are_fetched(hub, tiny_files):
    hub.repositories["acme/model"] = {
        **tiny_files,
        "config.json": json.dumps({"model_type": "gpt2"}).encode(),
    }
    with pytest.raises(ModelError, match="Name a GGUF file"):
        weights.locate("acme/model")
    assert "model.safetensors" not in [name for _, _, name, _ in hub.requests]


@pytest.mark.parametrize("name", ["models/absent.gguf", "./absent", "absent"])
def test_a_mistyped_path_is_not_sent_to_the_hub(hub, name):
    with pytest.raises(ModelError, match="neither a file nor a Hugging Face name"):
        weights.locate(name)
    assert hub.requests == []


def test_truncated_safetensors_leave_no_model_behind(tiny_folder):
    file = tiny_folder / "model.safetensors"
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(ModelError, match="could not convert"):
        weights.locate(str(tiny_folder))
    assert [path.suffix for path in models_dir().iterdir()] in ([], [".lock"])
