"""Finds toolboxes by name, and sets them up with their settings."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

from codeguard._core.errors import CodeguardError, PolicyError
from codeguard._core.toolbox import Toolbox, toolbox_of, type_name
from codeguard._files.cases import YES_NO
from codeguard._runtime.installed import declared, targets_of
from codeguard._sandbox.language import RESERVED

_ALWAYS_LOADED = ("core", "history")


def load_toolboxes(
    specs: Iterable[Any], base: Path | None = None, judge: Callable[..., str] | None = None
) -> tuple[Toolbox, ...]:
    """Load names, `{name: settings}` and objects, after those that every policy has.

    An object stands in for a bare name, so that a policy can name a toolbox that the application builds.
    """
    named: dict[str, Mapping[str, Any]] = {name: {} for name in _ALWAYS_LOADED}
    given: dict[str, Toolbox] = {}
    for spec in specs:
        if isinstance(spec, str):
            named.setdefault(spec, {})
        elif isinstance(spec, Mapping):
            for name, settings in spec.items():
                if not isinstance(settings, Mapping | None):
                    raise PolicyError(f'the settings of toolbox "{name}" must be a mapping')
                named[name] = {**named.get(name, {}), **(settings or {})}
        else:
            box = _instantiate(spec, {}, base, judge)
            if given.setdefault(box.name, box) != box:
                raise PolicyError(f'two different toolboxes are named "{box.name}"')
    boxes = {n: _instantiate(_find(n), s, base, judge) for n, s in named.items() if n not in given} | given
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


def _find(name: str) -> Any:
    # No other package may stand in for those that every policy has.
    targets = [f"codeguard_toolboxes.{name}:{name}"] if name in _ALWAYS_LOADED else targets_of(name)
    if not targets:
        raise PolicyError(
            f'there is no toolbox "{name}". Installed: {", ".join(sorted(dict(declared())))}. '
            "Pass one of your own as Guard(toolboxes=[...])."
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


def _instantiate(
    source: Any, settings: Mapping[str, Any], base: Path | None, judge: Callable[..., str] | None
) -> Toolbox:
    box = toolbox_of(source)
    if inspect.isclass(source):
        parameters = inspect.signature(source).parameters
        arguments = dict(settings)
        for key, value in settings.items():
            if key not in parameters:
                known = ", ".join(name for name in parameters if name != "judge") or "none"
                raise PolicyError(f'toolbox "{box.name}" has no setting "{key}". Its settings: {known}')
            annotation = type_name(parameters[key].annotation)
            if isinstance(value, str) and "Path" in annotation:
                arguments[key] = (base or Path()) / Path(value).expanduser()
            elif isinstance(value, str) and annotation.startswith("bool"):
                if value.lower() not in YES_NO:
                    raise PolicyError(f'setting "{key}" of toolbox "{box.name}" must be true or false')
                arguments[key] = YES_NO[value.lower()]
        if "judge" in parameters:
            arguments["judge"] = judge
        try:
            source = source(**arguments)
        except CodeguardError:
            raise
        except Exception as error:
            raise PolicyError(f'toolbox "{box.name}" could not be set up: {error}') from error
    elif settings:
        raise PolicyError(f'toolbox "{box.name}" takes no settings')
    return toolbox_of(source)
