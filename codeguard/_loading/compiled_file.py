"""The compiled file: Python to the eye, data to the loader.

It is never imported or executed. Each rule is a `rule(...)` call of literals followed by its code, so a
change to one rule touches only its own lines; positions, which shift together, are kept at the end.
How the rules were checked goes to a side file, which no verdict depends on.
"""

import ast
import json
import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from codeguard._core.errors import CodeguardError, CompileError
from codeguard._core.hashing import digest
from codeguard._core.rules import PARAMETERS, CompiledPolicy, Outcome, Rule, Shape, Tool
from codeguard._files.paths import write_atomically
from codeguard._files.text import read_text, unix_lines

FORMAT = 2
_HEADER = f"""\
# Written by `codeguard compile`. Read it and commit it, but do not edit it: change the policy instead.
# codeguard reads this file as data and runs each rule in its sandbox. It is never imported.
# ruff: noqa
# fmt: off
# mypy: ignore-errors
FORMAT = {FORMAT}
"""
_DIVIDER = "\n\n# " + "-" * 30 + "\n"
_SEAL = re.compile(r'^DIGEST = "([0-9a-f]{64})"\s*\Z', re.MULTILINE)
_WIDTH = 100
_REBUILD = "Restore it from version control, or replace it with `codeguard compile --force`."
# These are written only where they differ from their defaults.
_OPTIONAL = ("plan", "moment", "shadow", "key", "checks", "flags", "other_readings")


def path_for(policy_path: Path) -> Path:
    """refunds.md is compiled to refunds.compiled.py, beside it."""
    return Path(policy_path).with_name(f"{Path(policy_path).stem}.compiled.py")


def read(path: Path) -> CompiledPolicy:
    """A compiled file, with the details from its side file if that is there and belongs to it."""
    compiled = loads(read_text(path), str(path))
    with suppress(OSError, CodeguardError, ValueError, LookupError, TypeError, ArithmeticError):
        side = json.loads(read_text(path.with_suffix(".json")), object_hook=_untagged)
        if side["format"] == FORMAT and side["of"] == _identity(compiled):
            pairs = zip(compiled.rules, side["checks"], strict=True)
            rules = tuple(replace(rule, checks=dict(checks)) for rule, checks in pairs)
            return replace(compiled, rules=rules, shapes=_shapes(side["shapes"]))
    return compiled


def save(path: Path, compiled: CompiledPolicy) -> None:
    """Write a compiled file and its side file. If that fails, the compiled file is as it was."""
    if compiled.shapes or any(rule.checks for rule in compiled.rules):
        checks = ",\n".join(json.dumps(rule.checks, default=_tagged) for rule in compiled.rules)
        shapes = ",\n".join(json.dumps(_shape_data(shape), default=_tagged) for shape in compiled.shapes)
        head = f'"format": {FORMAT}, "of": "{_identity(compiled)}"'
        write_atomically(
            path.with_suffix(".json"), f'{{{head},\n"checks": [\n{checks}],\n"shapes": [{shapes}]}}\n'
        )
    rules = tuple(replace(rule, checks={}) for rule in compiled.rules)
    write_atomically(path, dumps(replace(compiled, rules=rules, shapes=())))


def is_saved(path: Path, compiled: CompiledPolicy) -> bool:
    """Whether the file holds just this, in today's format."""
    return (
        path.exists() and f"FORMAT = {FORMAT}" in read_text(path) and read(path) == loads(dumps(compiled), "")
    )


def _identity(compiled: CompiledPolicy) -> str:
    return digest([dict(compiled.sources), [(rule.id, rule.key, rule.code) for rule in compiled.rules]])


def _tagged(value: Any) -> Any:
    return {"$decimal": str(value)} if isinstance(value, Decimal) else dict(value)


def _untagged(value: dict[str, Any]) -> Any:
    return Decimal(value["$decimal"]) if value.keys() == {"$decimal"} else value


def dumps(compiled: CompiledPolicy) -> str:
    """All of a compiled policy as one text, details included."""
    head = _call("policy", model=_portable(compiled.model), sources=dict(sorted(compiled.sources.items())))
    account = {
        # (line in the policy, indexes of its sentences) for each rule above.
        "places": [[rule.id, rule.line, rule.sentences] for rule in compiled.rules],
        "outcomes": [_without_trailing_blanks(list(vars(outcome).values())) for outcome in compiled.outcomes],
        "failures": compiled.failures,
        "shapes": [_shape_data(shape) for shape in compiled.shapes],
    }
    tail = _call("account", **{key: value for key, value in account.items() if value or key == "places"})
    text = _DIVIDER.join([f"{_HEADER}\n{head}", *map(_rule_section, compiled.rules), tail]) + "\n"
    return f'{text}DIGEST = "{digest(text, 64)}"\n'


def _portable(model: str) -> str:
    """The file is shared, so a model's name leaves out the folders of this machine."""
    return re.sub(r"""(?<=['"])/[^'"]*/|(?<=[ :=])/(?:[^\s/]+/)+""", "", model)


def _without_trailing_blanks(values: list[Any]) -> list[Any]:
    while values[-1] == "":
        values.pop()
    return values


def _rule_section(rule: Rule) -> str:
    fields: dict[str, Any] = {"id": rule.id, "text": rule.text, "tools": rule.tools}
    fields["model"] = _portable(rule.model)
    bare = Rule("", "", "")
    fields |= {key: getattr(rule, key) for key in _OPTIONAL if getattr(rule, key) != getattr(bare, key)}
    code = rule.code.removesuffix("\n")
    if not _stands_as_code(code):
        return _call("rule", **fields, code=rule.code)
    if code == rule.code:
        fields["final_newline"] = False
    return f"{_call('rule', **fields)}\n{code}\n"


def _stands_as_code(code: str) -> bool:
    """Whether code can stand in the file as it is. Any other is written as a string, with escapes."""
    if _DIVIDER.strip() in code or not code.replace("\n", "").replace("\t", "").isprintable():
        return False
    if re.search(r"^<{7} |[ \t]$", code, re.MULTILINE):
        return False
    try:
        return bool(ast.parse(code).body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False


def _call(function: str, /, **fields: Any) -> str:
    lines = "".join(f"    {key}={_literal(value, 4, len(key) + 1)},\n" for key, value in fields.items())
    return f"{function}(\n{lines})\n"


def _literal(value: Any, indent: int | None = None, used: int = 0) -> str:
    """A Python literal: on one line if it fits or `indent` is None, and otherwise on several."""
    if isinstance(value, str):
        flat = json.dumps(value, ensure_ascii=False) if value.isprintable() else repr(value)
    elif isinstance(value, Mapping):
        flat = "{" + ", ".join(f"{_literal(k)}: {_literal(v)}" for k, v in value.items()) + "}"
    elif isinstance(value, list | tuple):
        flat = "[" + ", ".join(map(_literal, value)) + "]"
    elif isinstance(value, Decimal) or (isinstance(value, float) and not math.isfinite(value)):
        return f'{"Decimal" if isinstance(value, Decimal) else "float"}("{value}")'
    elif value is None or isinstance(value, int | float):
        return repr(value)
    else:
        raise TypeError(f"a compiled file holds JSON values, not {type(value).__name__}")
    if indent is None or indent + used + len(flat) <= _WIDTH or not value:
        return flat
    inner = indent + 4
    if isinstance(value, str):
        pieces = re.findall(r"[^\n]{0,84}(?:\n|\Z)|[^\n]{1,84} |[^\n]{1,84}", value)
        brackets, rows = "()", [_literal(piece) for piece in pieces if piece]
    elif isinstance(value, Mapping):
        brackets = "{}"
        rows = [f"{_literal(k)}: {_literal(v, inner, len(str(k)) + 4)}," for k, v in value.items()]
    else:
        brackets, rows = "[]", [f"{_literal(item, inner)}," for item in value]
    return brackets[0] + "".join(f"\n{' ' * inner}{row}" for row in rows) + f"\n{' ' * indent}{brackets[1]}"


def loads(text: str, name: str) -> CompiledPolicy:
    """Read a compiled file. The digest shows accidents and edits; it is not a signature."""
    # No line is written with a space at its end, so tools that add or trim them change nothing.
    text = "\n".join(line.rstrip(" \t") for line in unix_lines(text).split("\n"))
    version = re.search(r"^FORMAT = (\d{1,9})$", text, re.MULTILINE)
    if not version:
        raise CompileError(f"{name}: this is not a compiled policy, or it is corrupt. {_REBUILD}")
    if int(version[1]) > FORMAT:
        raise CompileError(
            f"{name}: written in format {version[1]} by a newer codeguard; this one reads {FORMAT}. "
            "Upgrade codeguard."
        )
    seal = _SEAL.search(text)
    if not seal or seal[1] != digest(text[: seal.start()], 64):
        if conflict := re.search(r"^<{7} ", text, re.MULTILINE):
            line = text.count("\n", 0, conflict.start()) + 1
            raise CompileError(
                f"{name}:{line}: there is a merge conflict here. Take either side, then compile again."
            )
        if not seal:
            raise CompileError(
                f"{name}: cut short, corrupt or edited: it does not end in its digest. {_REBUILD}"
            )
        raise CompileError(
            f"{name}: edited or corrupt: its digest does not match. {_REBUILD} "
            "To keep code of your own, pin it in the policy, in a `python check` block."
        )
    try:
        return _read(text[version.end() : seal.start()])
    except (SyntaxError, ValueError, TypeError, LookupError, ArithmeticError, RecursionError) as error:
        raise CompileError(f"{name}: corrupt ({type(error).__name__}: {error}). {_REBUILD}") from error


def _read(text: str) -> CompiledPolicy:
    first, *sections, last = text.split(_DIVIDER)
    head, tail = _fields(first, "policy"), _fields(last, "account")
    rules = []
    for section, (_, line, sentences) in zip(sections, tail["places"], strict=True):
        call, _, code = section.partition("\n)\n")
        fields = _fields(call + "\n)", "rule")
        fields.setdefault("code", code[1:] if fields.pop("final_newline", True) else code[1:-1])
        fields["tools"] = None if fields["tools"] is None else tuple(fields["tools"])
        fields |= {key: tuple(fields.get(key, ())) for key in ("flags", "other_readings")}
        rule = Rule(**fields, line=line, sentences=tuple(sentences))
        if rule.moment not in PARAMETERS or not all(
            isinstance(v, str) for v in (rule.id, rule.text, rule.code)
        ):
            raise ValueError(f"rule {rule.id!r} is not well formed")
        rules.append(rule)
    return CompiledPolicy(
        rules=tuple(rules),
        outcomes=tuple(Outcome(*outcome) for outcome in tail.get("outcomes", ())),
        failures=tuple(tail.get("failures", ())),
        sources=dict(head["sources"]),
        shapes=_shapes(tail.get("shapes", ())),
        model=head["model"],
    )


def _shape_data(shape: Shape) -> dict[str, Any]:
    """Lookups and fixtures stand in the policy, and are never read from an action."""
    return {key: value for key, value in asdict(shape).items() if key not in ("lookups", "fixtures")}


def _shapes(shapes: Iterable[dict[str, Any]]) -> tuple[Shape, ...]:
    return tuple(Shape(**{**s, "tools": tuple(Tool(**tool) for tool in s["tools"])}) for s in shapes)


def _fields(source: str, function: str) -> dict[str, Any]:
    match ast.parse(source.strip(), mode="eval").body:
        case ast.Call(func=ast.Name(id=name), args=[], keywords=keywords) if name == function:
            return {str(keyword.arg): _value(keyword.value) for keyword in keywords}
    raise ValueError(f"expected {function}(...)")


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=value):
            return value
        case ast.List(elts=items):
            return [_value(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            return {_value(key): _value(item) for key, item in zip(keys, values, strict=True)}
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_value(operand)
        case ast.Call(func=ast.Name(id="Decimal" | "float" as kind), args=[ast.Constant(value=str(digits))]):
            return Decimal(digits) if kind == "Decimal" else float(digits)
    raise ValueError("only literals may stand here")
