"""Where codeguard keeps files, and how it writes them."""

import os
from pathlib import Path


def cache_dir() -> Path:
    """Compiled programs, which can be made again."""
    return _folder("CODEGUARD_CACHE_DIR", "user_cache_path")


def models_dir() -> Path:
    """Embedded models. They do not follow the cache, so that an empty cache costs no download."""
    return _folder("CODEGUARD_MODELS_DIR", "user_cache_path", "models")


def data_dir() -> Path:
    """The user's memory and other data that cannot be made again."""
    return _folder("CODEGUARD_DATA_DIR", "user_data_path")


def _folder(variable: str, default: str, *parts: str) -> Path:
    if chosen := os.environ.get(variable):
        return Path(chosen)
    import platformdirs

    return Path(getattr(platformdirs, default)("codeguard"), *parts)


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace `path` whole or not at all, even on a full disk or a crash."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
