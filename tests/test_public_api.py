"""What is public stays for good. A line of public_api.txt may gain an optional argument, and nothing more.

Running this file prints the list.
"""

import importlib
import inspect
import pkgutil
import re
from importlib.metadata import distribution
from pathlib import Path

import click

import codeguard
from codeguard._cli import main
from codeguard._runtime.toolboxes import load_toolboxes

PINNED = Path(__file__).with_name("public_api.txt")
# Users receive these and never construct them.
HANDED_OUT = {"Run", "Trial", "GateReport"}


def parameters(function):
    """Names, order, kinds and which are optional: what a caller depends on."""
    signature = inspect.signature(function)
    bare = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else ...)
        for p in signature.parameters.values()
        if p.name not in ("self", "cls") and not p.name.startswith("_")
    ]
    return str(inspect.Signature(bare)).replace("=Ellipsis", "=")


def ours(item):
    return item.__module__.startswith("codeguard")


def describe(name, item):
    if not inspect.isclass(item):
        yield name + (parameters(item) if callable(item) else "")
        return
    constructed = inspect.isfunction(item.__init__) and item.__name__ not in HANDED_OUT
    yield name + (parameters(item.__init__) if constructed else "")
    bases = [base for base in item.__mro__ if ours(base)]
    for member in sorted({n for b in bases for n in (*vars(b), *inspect.get_annotations(b)) if n[0] != "_"}):
        value = getattr(item, member, None)
        yield f"{name}.{member}" + (parameters(value) if inspect.isroutine(value) and callable(value) else "")


def modules(package):
    yield package
    for found in pkgutil.iter_modules(getattr(package, "__path__", ())):
        if not found.name.startswith("_"):
            yield from modules(importlib.import_module(f"{package.__name__}.{found.name}"))


def commands(name, command):
    words = [p.opts[-1] if isinstance(p, click.Option) else p.name.upper() for p in command.params]
    yield from (f"{name} {word}".strip() for word in ["", *words])
    if isinstance(command, click.Group):
        context = click.Context(command)
        for inner in command.list_commands(context):
            yield from commands(f"{name} {inner}", command.get_command(context, inner))


def surface():
    for module in modules(codeguard):
        for name in sorted(module.__all__):
            yield from describe(f"{module.__name__}.{name}", getattr(module, name))
    yield from commands("$ codeguard", main)
    for point in distribution("codeguard-policy").entry_points.select(group="codeguard.toolboxes"):
        source = point.load()
        yield f"toolbox {point.name}{parameters(source) if inspect.isclass(source) else ''}"
        for function in load_toolboxes([point.name])[-1 if point.name != "core" else 0].functions.values():
            yield f"toolbox {point.name}: {function.signature}"


def test_the_public_names_are_the_pinned_ones():
    now, pinned = set(surface()), set(PINNED.read_text(encoding="utf-8").splitlines())
    assert sorted(pinned - now) == [], "a public name was removed or changed"
    assert sorted(now - pinned) == [], "a new public name must be added to public_api.txt"


def test_toolboxes_and_benchmarks_import_only_public_names():
    root = Path(__file__).parents[1]
    private = re.compile(r"^\s*(?:from|import) codeguard(?:\.\w+)*(?:\._| import _).*", re.MULTILINE)
    files = [
        path for folder in ("toolboxes", "benchmarks", "examples") for path in (root / folder).rglob("*.py")
    ]
    assert files
    assert [(f.name, line) for f in files for line in private.findall(f.read_text(encoding="utf-8"))] == []


if __name__ == "__main__":
    print("\n".join(surface()))
