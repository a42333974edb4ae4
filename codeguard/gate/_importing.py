"""Finds the code that a suite names as `module:name`."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from codeguard._core.errors import PolicyError
from codeguard._core.hashing import digest
from codeguard._core.verdict import describe
from codeguard._files.text import did_you_mean


def load_callable(reference: str, suite: Path) -> Callable[..., Any]:
    """Look beside the suite, then in the working folder, then among installed packages."""
    module_name, _, name = reference.rpartition(":")
    if not module_name or not name:
        raise PolicyError(f"{suite}: {reference!r} does not name code. Write module:name or file.py:name.")
    try:
        module = _module(module_name, [suite.absolute().parent, Path.cwd()])
    except (Exception, SystemExit) as error:
        raise PolicyError(f"{suite}: {module_name!r} cannot be imported: {describe(error)}") from error
    try:
        found: Any = reduce(getattr, name.split("."), module)
    except AttributeError:
        known = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
        raise PolicyError(f"{suite}: {module_name} has no {name!r}. {did_you_mean(name, known)}") from None
    if not callable(found):
        raise PolicyError(f"{suite}: {reference} is a {type(found).__name__}, which cannot be called.")
    return found  # type: ignore[no-any-return]


def _module(name: str, folders: list[Path]) -> ModuleType:
    files = [folder / f"{name.removesuffix('.py')}.py" for folder in folders]
    file = next((file.resolve() for file in files if file.is_file()), None)
    for folder in reversed([file.parent] if file else folders):
        if str(folder) not in sys.path:
            sys.path.insert(0, str(folder))
    if file is None:
        return importlib.import_module(name)
    # Two suites in one process may each have an agents.py.
    for alias in (file.stem, f"{file.stem}_{digest(str(file), 12)}"):
        if alias not in sys.modules:
            break
        if Path(getattr(sys.modules[alias], "__file__", None) or "").resolve() == file:
            return sys.modules[alias]
    spec = importlib.util.spec_from_file_location(alias, file)
    assert spec and spec.loader
    module = sys.modules[alias] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[alias]
        raise
    return module


def version_of(code: Any) -> str:
    """Its own `version`, or else a hash of the file that defines it."""
    if version := getattr(code, "version", None):
        return str(version)
    code = getattr(code, "func", code)
    try:
        file = inspect.getfile(code if inspect.isroutine(code) or inspect.isclass(code) else type(code))
        return digest(Path(file).read_bytes().replace(b"\r\n", b"\n"), 12)
    except (TypeError, OSError):
        return "unknown"
