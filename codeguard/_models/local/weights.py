"""Finds a model's GGUF file: on disk, or by downloading it from Hugging Face and converting it."""

import logging
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import huggingface_hub as hub
from filelock import FileLock
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]
from huggingface_hub.utils.sha import sha_fileobj

from codeguard._core.errors import ModelError
from codeguard._core.hashing import digest
from codeguard._files.paths import models_dir
from codeguard._models.local.convert import check_supported, convert
from codeguard._models.local.room import gigabytes, need_disk, need_memory

DEFAULT = "HuggingFaceTB/SmolLM3-3B"

_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::([\w.-]+))?")
_PREFERRED = ("q4_k_m", "q5_k_m", "q6_k", "q8_0", "q4_0")
_SMALL_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
_TEMPLATE = "chat_template.jinja"
# The size of a converted model, as a share of its 16-bit safetensors.
_SHRINKAGE = 0.33
_SECONDS = 30

_log = logging.getLogger("codeguard")


def locate(name: str) -> Path:
    """The file for a path, `OWNER/REPO`, `OWNER/REPO:QUANTISATION`, or "" for the default."""
    try:
        if not name:
            return _fetched(DEFAULT)
        path = Path(name).expanduser()
        if path.exists():
            return _in_folder(path) if path.is_dir() else path
        if not _NAME.fullmatch(name) or (name.endswith(".gguf") and ":" not in name):
            raise ModelError(f"local:{name} is neither a file nor a Hugging Face name such as {DEFAULT}")
        return _fetched(name)
    except OSError as error:
        raise ModelError(
            f"could not store the model under {models_dir()}: {error}. "
            "CODEGUARD_MODELS_DIR names another folder."
        ) from error


def _file_for(name: str) -> Path:
    return models_dir() / f"{re.sub('[/:]', '--', name)}.gguf"


def _in_folder(folder: Path) -> Path:
    if found := sorted(file.name for file in folder.glob("*.gguf")):
        return folder / _best(found, None, str(folder))
    files = sorted(folder.glob("*.safetensors"))
    if not files:
        raise ModelError(f"{folder} holds no .gguf or .safetensors file")
    identity = repr([(file.resolve(), file.stat().st_size, file.stat().st_mtime_ns) for file in files])
    target = _file_for(f"{folder.resolve().name}-{digest(identity, 12)}")
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"):
        if not target.exists():
            need_disk(target.parent, int(_SHRINKAGE * sum(f.stat().st_size for f in files)), str(folder))
            _log.warning("codeguard: converting %s to GGUF.", folder)
            convert(folder, target)
    return target


def _fetched(name: str) -> Path:
    target = _file_for(name)
    if target.exists():
        return target
    repository, _, wanted = name.partition(":")
    try:
        info = hub.HfApi().model_info(repository, timeout=_SECONDS)
    except Exception as error:  # The hub's client raises those of whichever HTTP library it uses.
        raise _fault(repository, error) from error
    files = [file.rfilename for file in info.siblings or ()]
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"):
        if not target.exists():
            folder = target.with_suffix(".download")
            if ready := [file for file in files if file.endswith(".gguf")]:
                best = _best(ready, wanted, repository)
                _announce(repository, [best], folder, converted=False)
                _download(repository, best, folder).replace(target)
            else:
                _download_and_convert(repository, files, folder, target)
            shutil.rmtree(folder)
    return target


def _download_and_convert(repository: str, files: Sequence[str], folder: Path, target: Path) -> None:
    tensors = [file for file in files if re.fullmatch(r"model[\w-]*\.safetensors", file)]
    if not tensors or not set(_SMALL_FILES) <= set(files):
        raise ModelError(f"{repository} has no GGUF file, and no safetensors with a tokenizer to convert")
    for file in (*_SMALL_FILES, *({_TEMPLATE} & set(files))):
        _download(repository, file, folder)
    check_supported(folder)
    _announce(repository, tensors, folder, converted=True)
    for file in tensors:
        _download(repository, file, folder)
    _log.warning("codeguard: converting %s to GGUF.", repository)
    convert(folder, target)


def _announce(repository: str, names: Sequence[str], folder: Path, *, converted: bool) -> None:
    """Say how much is to come, unless the machine has no room for it."""
    try:
        urls = [hub.hf_hub_url(repository, name) for name in names]
        size = sum(hub.get_hf_file_metadata(url, timeout=_SECONDS).size or 0 for url in urls)
    except Exception as error:
        raise _fault(repository, error) from error
    kept = int(size * _SHRINKAGE) if converted else size
    here = sum(file.stat().st_size for file in folder.glob("*") if file.suffix in (".part", ".safetensors"))
    need_memory(kept, repository)
    need_disk(folder.parent, size - here + (kept if converted else 0), repository)
    notes = [gigabytes(size) if size else "size unknown"]
    notes += [f"of which {gigabytes(here)} is here already"] if here else []
    notes += [f"about {gigabytes(kept)} once converted"] if converted else []
    _log.warning("codeguard: downloading %s (%s) to %s.", repository, ", ".join(notes), folder.parent)


def _best(files: Sequence[str], wanted: str | None, where: str) -> str:
    whole = [file for file in files if not re.search(r"-\d+-of-\d+\.gguf$|mmproj", file)]
    for part in [wanted.lower()] if wanted else [*_PREFERRED, ""]:
        if found := [file for file in whole if part in file.lower()]:
            return min(found, key=len)
    raise ModelError(
        f"{where} has no single GGUF file for {wanted or 'this model'}; it has {', '.join(files)}"
    )


def _download(repository: str, name: str, folder: Path) -> Path:
    """Fetch one file, carrying on from whatever an earlier try left, which the hub's own client discards."""
    target = folder / Path(name).name
    if target.exists():
        return target
    folder.mkdir(exist_ok=True)
    url = hub.hf_hub_url(repository, name)
    try:
        facts = hub.get_hf_file_metadata(url, timeout=_SECONDS)
        # Named for the content, so that a file that changed on the hub is not appended to its older self.
        part = folder / f"{digest(f'{name} {facts.etag}', 16)}.part"
        with part.open("ab") as file:
            if facts.size is not None and file.tell() > facts.size:
                file.truncate(file.seek(0))
            http_get(
                url,
                file,
                resume_size=file.tell(),
                headers=build_hf_headers(),
                expected_size=facts.size,
                displayed_filename=name,
            )
    except Exception as error:
        raise _fault(repository, error) from error
    if facts.etag and re.fullmatch("[0-9a-f]{64}", facts.etag):
        with part.open("rb") as whole:
            intact = sha_fileobj(whole).hex() == facts.etag
        if not intact:
            part.unlink()
            raise ModelError(f"{name} of {repository} arrived damaged and was deleted; try again")
    return part.replace(target)


def _fault(repository: str, error: Exception) -> ModelError:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404, 451):
        return ModelError(
            f"Hugging Face refused {repository} (HTTP {status}). Check the name, and HF_TOKEN if the model "
            "is gated; or give a model that you have, as in CODEGUARD_MODEL=local:PATH.gguf."
        )
    return ModelError(
        f"could not download {repository}: {str(error).strip() or type(error).__name__}\n"
        "Try again, and the download carries on where it stopped. Or give a model that you have, as in "
        "CODEGUARD_MODEL=local:PATH.gguf, or a hosted one, as in CODEGUARD_MODEL=openai/gpt-5."
    )
