"""Keeps a benchmark from reading or changing what earlier work left behind."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from codeguard._files.paths import models_dir


@contextmanager
def empty_home() -> Iterator[Path]:
    """Run with an empty cache and no user memory. Downloaded models stay where they are."""
    with TemporaryDirectory(prefix="codeguard-bench-") as folder:
        changes = {
            "CODEGUARD_MODELS_DIR": str(models_dir()),
            "CODEGUARD_CACHE_DIR": f"{folder}/cache",
            "CODEGUARD_DATA_DIR": f"{folder}/data",
        }
        before = {name: os.environ.get(name) for name in changes}
        os.environ.update(changes)
        try:
            yield Path(folder)
        finally:
            for name, value in before.items():
                if value is None:
                    del os.environ[name]
                else:
                    os.environ[name] = value
