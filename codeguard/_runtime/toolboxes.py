"""Finds toolboxes by name, and sets them up with their settings."""

import inspect
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache, reduce
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from codeguard._core.errors import CodeguardError, PolicyError
from codeguard._core.hashing import digest
from codeguard._core.toolbox import Toolbox, toolbox_of, type_name
from codeguard._core.values import brief
from codeguard._core.verdict import describe
from codeguard._files.installed import declared, targets_of
from codeguard._files.text import did_you_mean
from codeguard._sandbox.language import RESERVED

_ALWAYS_LOADED = ("core", "history")
_NOT_IN_YAML = re.compile(r"\b(Decimal|date|datetime|time|timedelta)\b")


def load_toolboxes(
    specs: Iterable[Any], base: Path | None = None, judge: Callable[..., str] | None = None
) -> tuple[Toolbox, ...]:
    """Load names, `{name: settings}` and objects, after those that every policy has.

    An object stands in for a bare name, so that a policy can name a toolbox that the application builds.
    """
    named: dict[str, Mapping[str, Any]] = {name: {} for name in _ALWAYS_LOADED}
    given: dict[str, Toolbox] = {}
    supplied = {"judge": judge, "policy_folder": base}
    for spec in specs:
        if isinstance(spec, str):
            named.setdefault(spec, {})
        elif isinstance(spec, Mapping):
            for name, settings in spec.items():
                if not isinstance(settings, Mapping | None):
                    raise PolicyError(f'the settings of toolbox "{name}" must be a mapping')
                named[name] = {**named.get(name, {}), **(settings or {})}
        else:
            box = _instantiate(spec, {}, supplied)
            if given.setdefault(box.name, box) != box:
                raise PolicyError(f'two different toolboxes are named "{box.name}"')
    boxes = {}
    for name, settings in named.items():
        if name not in given:
            box = _named(name, settings, supplied)
            boxes[box.name if _is_file(name) else name] = box
    boxes |= given
    owners = dict.fromkeys(RESERVED, "the sandbox")
    for box in boxes.values():
        for name in box.functions:
            if name in owners:
                raise PolicyError(f'toolbox "{box.name}" has {name}(), as does {owners[name]}: rename it')
            owners[name] = f'toolbox "{box.name}"'
    return tuple(boxes.values())


def installed_toolbox(name: str) -> Toolbox:
    """An installed toolbox without its settings, which is enough to find its examples."""
    return toolbox_of(_find(name))


def _is_file(name: str) -> bool:
    return name.endswith(".py") or ".py:" in name


def _named(name: str, settings: Mapping[str, Any], supplied: Mapping[str, Any]) -> Toolbox:
    if not _is_file(name):
        return _instantiate(_find(name), settings, supplied)
    file, _, attribute = name.rpartition(":")
    if not (file and attribute.isidentifier()):
        raise PolicyError(f'toolbox "{name}": name its class or function too, as in ./shop.py:Shop')
    if supplied["policy_folder"] is None:
        raise PolicyError(f'only a policy file can refer to "{name}". Use Policy.load(path).')
    path = supplied["policy_folder"] / file
    if not path.is_file():
        raise PolicyError(f"there is no file {path}. Paths start at the policy's folder.")
    try:
        names = vars(_module(path, path.read_bytes()))
    except (Exception, SystemExit) as error:
        raise PolicyError(f'toolbox "{name}" could not be imported: {describe(error)}') from error
    if attribute not in names:
        raise PolicyError(
            f"{path} has no {attribute}. {did_you_mean(attribute, [n for n in names if n[0] != '_'])}"
        )
    box = _instantiate(names[attribute], settings, supplied)
    return replace(box, files=(path, *box.files))


@lru_cache(maxsize=64)
def _module(path: Path, source: bytes) -> ModuleType:
    """From the source itself, since cached bytecode misses an edit within the same second."""
    module = ModuleType(f"codeguard_file_{digest(str(path), 12)}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    sys.path.append(folder := str(path.parent))  # It may import the modules beside it.
    try:
        exec(compile(source, path, "exec"), vars(module))
    finally:
        sys.path.remove(folder)
    return module


def _find(name: str) -> Any:
    # No other package may stand in for those that every policy has.
    targets = [f"codeguard_toolboxes.{name}:{name}"] if name in _ALWAYS_LOADED else targets_of(name)
    if not targets:
        raise PolicyError(
            f'there is no toolbox "{name}". Installed: {", ".join(sorted(dict(declared())))}. '
            "Name one of your own as ./FILE.py:NAME, or pass it as Guard(toolboxes=[...])."
        )
    if len(targets) > 1:
        raise PolicyError(
            f'several installed toolboxes are named "{name}": {" and ".join(targets)}. '
            "Uninstall one, or pass the one you mean as Guard(toolboxes=[...])."
        )
    module, _, path = targets[0].partition(":")
    try:
        return reduce(getattr, filter(None, path.split(".")), import_module(module))
    except (ImportError, AttributeError) as error:
        raise PolicyError(f'toolbox "{name}" could not be imported: {error}') from error


def _instantiate(source: Any, settings: Mapping[str, Any], supplied: Mapping[str, Any]) -> Toolbox:
    """`supplied` holds what the guard itself gives to a constructor that asks for it."""
    name = toolbox_of(source).name
    if not inspect.isclass(source):
        if settings:
            raise PolicyError(f'toolbox "{name}" takes no settings')
        return toolbox_of(source)
    parameters = inspect.signature(source).parameters
    known = [key for key in parameters if key not in supplied]
    arguments = {key: value for key, value in supplied.items() if key in parameters}
    files = []
    for key, value in settings.items():
        if key not in known:
            raise PolicyError(
                f'toolbox "{name}" has no setting "{key}". Its settings: {", ".join(known) or "none"}'
            )
        kind = type_name(parameters[key].annotation)
        if re.search(r"\bPath\b", kind) and isinstance(value, str | Path | list):
            folder = supplied["policy_folder"] or Path.cwd()
            paths = [folder / Path(str(v)).expanduser() for v in (value if type(value) is list else [value])]
            value = paths if type(value) is list else paths[0]
            files += paths
        elif _NOT_IN_YAML.search(kind) or (isinstance(value, str) and kind.startswith("bool")):
            value = _converted(source, key, value, f'setting "{key}" of toolbox "{name}"')
        arguments[key] = value
    try:
        return replace(toolbox_of(source(**arguments)), files=tuple(p for p in files if not p.is_dir()))
    except CodeguardError:
        raise
    except Exception as error:
        raise PolicyError(f'toolbox "{name}" could not be set up: {error}') from error


def _converted(source: type, key: str, value: Any, where: str) -> Any:
    from pydantic import TypeAdapter, ValidationError

    try:
        annotation = inspect.signature(source, eval_str=True).parameters[key].annotation
        return TypeAdapter(annotation).validate_python(value)
    except ValidationError as error:
        raise PolicyError(f"{where} cannot be {brief(value)}: {error.errors()[0]['msg']}") from None
    except (NameError, TypeError) as error:
        raise PolicyError(f"{where} has an annotation that cannot be read: {error}") from error
