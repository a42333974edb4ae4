"""Where codeguard keeps files, and how it writes them."""

import glob
import os
import time
from contextlib import suppress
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
    """Replace `path` whole or not at all, even on a full disk or a crash. An OSError names `path`."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name}.{os.urandom(6).hex()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        nameless = _nameless(target.parent)
        with open(draft if nameless is None else nameless, "wb") as file:
            if target.exists():
                os.chmod(draft if nameless is None else nameless, target.stat().st_mode)
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
            if nameless is not None:
                os.link(f"/proc/self/fd/{nameless}", draft, src_dir_fd=nameless)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):
            draft.unlink(missing_ok=True)
            # What killed writers left, where a draft cannot be nameless.
            for old in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 12}.tmp"):
                if old.stat().st_mtime < time.time() - 60:
                    old.unlink()


def _nameless(folder: Path) -> int | None:
    """On Linux, a file that vanishes with its process until it is given a name."""
    with suppress(AttributeError, OSError):
        if os.path.isdir("/proc/self/fd"):
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666)
    return None
