"""Finds the code that a suite names as `module:name`."""

import builtins
import importlib
import importlib.util
import inspect
import re
import sys
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from codeguard._core.errors import PolicyError
from codeguard._core.hashing import digest
from codeguard._core.results import failure_test
from codeguard._core.values import a_type
from codeguard._core.verdict import describe
from codeguard._files.fields import several
from codeguard._files.text import did_you_mean
from codeguard.gate._suite import Suite


class Service:
    """The user's code behind a suite: three functions of the trial's world, and the test for `failed`."""

    def __init__(self, suite: Suite, path: Path) -> None:
        signs = [_sign_of_failure(text, path) for text in suite.failed]
        self.tools, self.state, self.receipts = (
            _load(name, path) if name else None
            for name in (suite.tools, suite.state.function, suite.receipts)
        )
        try:
            self.failed = failure_test(signs)
        except ValueError as error:
            raise PolicyError(str(error), place=path) from None


def _sign_of_failure(text: str, suite: Path) -> Any:
    """An entry of `failed` is code, a built-in exception, or else the prefix of a result."""
    if re.fullmatch(r"[\w./-]+:[\w.]+", text):
        return _load(text, suite)
    kind = getattr(builtins, text, None)
    return kind if isinstance(kind, type) and issubclass(kind, BaseException) else text


def load_agents(given: Any, path: Path) -> dict[str, Any]:
    """The agents under test, each under a name of its own."""
    found: dict[str, Any] = {}
    agents = [given] if callable(given) else several(given)
    for name, each in given.items() if isinstance(given, Mapping) else ((None, one) for one in agents):
        agent = _load(each, path) if isinstance(each, str) else each
        own = getattr(each, "name", None) or getattr(each, "__name__", None) or type(each).__name__
        name = stem = str(name or (each if isinstance(each, str) else own))
        try:
            inspect.signature(agent).bind(None)
        except TypeError:
            raise PolicyError(f"the agent {name} must take one argument, the trial.", place=path) from None
        except ValueError:  # Some built-in callables have no signature to read.
            pass
        while name in found:
            name = f"{stem} ({len(found) + 1})" if name == stem else name + "'"
        found[name] = agent
    if not found:
        raise PolicyError("there is no agent to test.", "Set `agent: module:name`, or pass one.", path)
    return found


def _load(reference: str, suite: Path) -> Any:
    """Look beside the suite, then in the working folder, then among installed packages."""
    module_name, _, name = reference.rpartition(":")
    if not module_name or not name:
        raise PolicyError(f"{reference!r} does not name code.", "Write module:name or file.py:name.", suite)
    try:
        module = _module(module_name, [suite.absolute().parent, Path.cwd()])
    except (Exception, SystemExit) as error:
        raise PolicyError(f"{module_name!r} cannot be imported: {describe(error)}", place=suite) from error
    try:
        found: Any = reduce(getattr, name.split("."), module)
    except AttributeError:
        known = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
        raise PolicyError(f"{module_name} has no {name!r}.", did_you_mean(name, known), suite) from None
    if not callable(found):
        raise PolicyError(f"{reference} is {a_type(found)}, which cannot be called.", place=suite)
    return found


def _module(name: str, folders: list[Path]) -> ModuleType:
    files = [folder / f"{name.removesuffix('.py')}.py" for folder in folders]
    file = next((file.resolve() for file in files if file.is_file()), None)
    for folder in reversed([file.parent] if file else folders):
        if str(folder) not in sys.path:
            sys.path.insert(0, str(folder))
    if file is None:
        module, top = importlib.import_module(name), name.partition(".")[0]
        own, found = folders[0] / top, getattr(sys.modules[top], "__path__", ())
        if (own / "__init__.py").is_file() and not any(map(own.samefile, found)):
            raise ImportError(f"another package of this name is in use, and not {own}. Rename one")
        return module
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


def identity_of(agent: object) -> dict[str, str | None]:
    model = getattr(agent, "model", None)
    return {"version": version_of(agent), "model": model if isinstance(model, str) else None}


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
