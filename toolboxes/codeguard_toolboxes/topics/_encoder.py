"""The embedded sentence model: all-MiniLM-L6-v2 on ONNX Runtime, downloaded once."""

import hashlib
import logging
import os
import threading
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from codeguard import ModelError

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_FILES = {
    "onnx/model.onnx": "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
    "tokenizer.json": "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
}
_PACKAGES = ("numpy", "onnxruntime", "tokenizers", "huggingface_hub")
_MAX_TOKENS = 512

_loading = threading.Lock()


class Encoder:
    """Turns a text into a unit vector. Threads can share one."""

    def __init__(self, weights: Path, vocabulary: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        # A sentence takes milliseconds, and the guard should not take the application's cores.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            str(weights), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [given.name for given in self._session.get_inputs()]
        self._tokenizer = Tokenizer.from_file(str(vocabulary))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)

    def __call__(self, text: str) -> Any:
        import numpy

        ids = numpy.array([self._tokenizer.encode(text.encode(errors="replace").decode()).ids], dtype="int64")
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        vector = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0].mean(axis=0)
        return vector / numpy.linalg.norm(vector)


def load_encoder(folder: Path | None) -> Encoder:
    """The model in `folder`, or the default one."""
    with _loading:
        return _load(folder or _default_folder(), folder is None)


def _default_folder() -> Path:
    import platformdirs

    models = os.environ.get("CODEGUARD_MODELS_DIR") or platformdirs.user_cache_path("codeguard") / "models"
    return Path(models, REPOSITORY.replace("/", "--"))


@cache
def _load(folder: Path, is_default: bool) -> Encoder:
    if not all(map(find_spec, _PACKAGES)):
        raise ModelError(
            "the topics toolbox needs the `local` extra for its embedded model, or else Guard(judge=...)"
        )
    if is_default:
        _download(folder)
    weights = next(
        (path for path in (folder / "model.onnx", folder / "onnx/model.onnx") if path.is_file()), None
    )
    if weights is None or not (folder / "tokenizer.json").is_file():
        raise ModelError(f"{folder} must hold a sentence encoder's model.onnx and tokenizer.json")
    return Encoder(weights, folder / "tokenizer.json")


def _download(folder: Path) -> None:
    missing = [name for name in _FILES if not _is_intact(folder, name)]
    if not missing:
        return
    from huggingface_hub import hf_hub_download

    logging.getLogger("codeguard").warning("codeguard: downloading %s (91 MB) to %s.", REPOSITORY, folder)
    for name in missing:
        try:
            damaged = (folder / name).exists()
            hf_hub_download(REPOSITORY, name, revision=_REVISION, local_dir=folder, force_download=damaged)
        except Exception as error:  # The hub's client raises those of whichever HTTP library it uses.
            raise ModelError(
                f"could not download {REPOSITORY} to {folder}: {error}\nTry again, give the topics toolbox "
                "a folder as its `model` setting, or name a hosted model with Guard(judge=...)."
            ) from error
        if not _is_intact(folder, name):
            raise ModelError(f"{name} of {REPOSITORY} arrived damaged; try again")


def _is_intact(folder: Path, name: str) -> bool:
    try:
        with (folder / name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == _FILES[name]
    except OSError:
        return False
