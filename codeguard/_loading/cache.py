"""Compiled policies on disk, by a key that holds everything which shaped them.

All of it can be made again, so a cache that cannot be read or written costs a warning and a compile.
"""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from codeguard._core.errors import CodeguardError
from codeguard._core.hashing import digest
from codeguard._core.rules import CompiledPolicy
from codeguard._files.paths import cache_dir, write_atomically
from codeguard._files.text import read_text
from codeguard._loading import compiled_file

log = logging.getLogger("codeguard")
# Warnings that `codeguard compile` answers, and so does not repeat.
advice = logging.getLogger("codeguard.compile")
# After this long, the process that holds a lock is taken to be stuck.
_LOCK_SECONDS = 600


def _path(key: list[Any]) -> Path:
    return cache_dir() / f"programs-v{compiled_file.FORMAT}" / f"{digest(key)}.compiled.py"


def read(key: list[Any]) -> CompiledPolicy | None:
    path = _path(key)
    try:
        return compiled_file.loads(read_text(path), str(path)) if path.exists() else None
    except (CodeguardError, OSError) as error:
        log.warning("Ignoring a cached program that cannot be used: %s", error)
        return None


def write(key: list[Any], compiled: CompiledPolicy) -> None:
    try:
        write_atomically(_path(key), compiled_file.dumps(compiled))
    except OSError as error:
        log.warning("The compiled policy cannot be cached (%s). Set CODEGUARD_CACHE_DIR.", error)


@contextmanager
def locked(key: list[Any]) -> Iterator[None]:
    """Keep other processes from compiling the same thing at the same time."""
    from filelock import FileLock

    lock = _path(key).with_suffix(".lock")
    with ExitStack() as stack:
        try:
            lock.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(lock, timeout=_LOCK_SECONDS))
        except OSError as error:
            log.debug("Compiling without a lock: %s", error)
        yield
