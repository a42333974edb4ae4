"""Prove two versions of a policy the same, or find the actions on which they differ."""

import inspect
import sys
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from codeguard._analysis.code import parsed
from codeguard._analysis.probes import as_json, inputs
from codeguard._analysis.proofs import EVERY_WAY, Comparison, Difference, Gap, Side, Way, compare
from codeguard._core.errors import PolicyError
from codeguard._core.hashing import digest
from codeguard._core.rules import Case
from codeguard._core.toolbox import Toolbox
from codeguard._policy import needs_model
from codeguard._review.review import Review
from codeguard._runtime import Engine
from codeguard._runtime.lookups import tools_behind

_SHIPPED = {"codeguard", "codeguard_toolboxes", *sys.stdlib_module_names}


def changed_rules(old: Review, new: Review) -> dict[str, list[str]]:
    """The ids of the rules that were added, removed, and given other code or tools."""
    before, after = _by_id(old), _by_id(new)
    return {
        "added": [name for name in after if name not in before],
        "removed": [name for name in before if name not in after],
        "changed": [name for name in after if name in before and before[name] != after[name]],
    }


def _by_id(review: Review) -> dict[str, set[object]]:
    found: dict[str, set[object]] = {}
    for rule in review.compiled.rules:
        behaviour = rule.code.strip(), rule.tools, rule.shadow, bool(rule.flags), rule.other_readings
        found.setdefault(rule.id, set()).add(behaviour)
    return found


def differences(
    old: Review, new: Review, cases: Iterable[Case] = (), ways: Collection[Way] = EVERY_WAY
) -> Comparison:
    """The solver's cases, and then those of the examples and `cases` that differ in one of the ways."""
    # Two policies on trial are compared as they would be enforced. One that goes on trial stops nothing.
    trial = old.policy.shadow and new.policy.shadow
    sides, engines = zip(*(_side(each, each.policy.shadow and not trial) for each in (old, new)), strict=True)
    result = compare(sides[0], sides[1], ways)
    dropped = sorted(_named(sides[0]) - _named(sides[1]))
    misspelt = [Case({"tool": f"{name}_", "args": {}}, "allow") for name in dropped]
    seen = {as_json(inputs(difference.case)) for difference in result.differences}
    for case in (*old.policy.examples, *new.policy.examples, *cases, *misspelt):
        if (key := as_json(inputs(case))) not in seen:
            seen.add(key)
            result.tried += 1
            difference = Difference(case, sides[0].run(case), sides[1].run(case))
            result.differences += [difference] if difference.way in ways else []
    result.differences.sort(key=lambda difference: EVERY_WAY.index(difference.way))
    # What no formula holds leaves a way open, unless it has a case already.
    left = {*ways} - {each.way for each in result.differences}
    for way, strict, lax in (("looser", 0, 1), ("stricter", 1, 0)):
        if way in left:
            result.gaps += _spellings(sides[strict], sides[lax], engines[strict], engines[lax])
            if (old, new)[lax].policy.shadow and not trial:
                result.gaps.append(Gap("only one of the policies is on trial, and so refuses nothing at all"))
    result.gaps += _fixtures(old, new)
    unseen = any(needs_model(review.policy) and not review.policy.tools for review in (old, new))
    if unseen and _compiled_from(old, sides[0]) != _compiled_from(new, sides[1]):
        result.gaps.append(Gap("the tools are not declared, so a call of a new kind gets code of its own"))
    return result


def _compiled_from(review: Review, side: Side) -> tuple[object, ...]:
    """Without declared tools: what new code will come from, and what today's code reads calls by."""
    return review.policy.hashes, review.policy.accepted, side.versions, review.compiled.shapes, _by_id(review)


def _side(review: Review, on_trial: bool) -> tuple[Side, Engine]:
    rules = [replace(rule, shadow=rule.shadow or on_trial) for rule in review.compiled.rules]
    engine = Engine(rules, None, review.toolboxes, review.policy)
    versions = {box.name: _version(review, box) for box in review.toolboxes}
    return replace(review.side(engine.rules, engine), versions=versions), engine


def _fixtures(old: Review, new: Review) -> list[Gap]:
    """A lookup's fixtures say which of its results are records, and which mean that there is none."""

    def called(review: Review) -> set[str]:
        rules = (rule for rule in review.compiled.rules if not rule.shadow)
        names = {name for r in rules for code in (r.code, *r.other_readings) for name in parsed(code).names}
        return {tool for name, tool in tools_behind(review.policy).items() if name in names}

    def samples(review: Review, name: str) -> list[str]:
        return sorted(as_json(each) for each in review.policy.fixtures if each["function"] == name)

    return [
        Gap(f"the fixtures of {name} have changed, and so which of its results pass for a record")
        for name in sorted(called(old) & called(new))
        if samples(old, name) != samples(new, name)
    ]


def _version(review: Review, box: Toolbox) -> str:
    """What a toolbox's answers depend on: its code, its settings, their files, and perhaps the folder."""
    bound = (getattr(member, "__self__", None) for member in box.members)
    owner = next((each for each in bound if each is not None and not inspect.isclass(each)), None)
    takes = "" if owner is None else str(inspect.signature(type(owner)))
    names, settings = _as_listed(review, box)
    placed = "policy_folder" in takes or ("Path" in takes and settings)
    folder = review.policy.path.resolve().parent if review.policy.path else None
    sources = [path.read_bytes() for path in _sources(box, owner) if path.is_file()]
    return digest([repr([box.name, names, settings]), str(folder) if placed else "", repr(sources)])


def _as_listed(review: Review, box: Toolbox) -> tuple[list[str], list[tuple[str, Any]]]:
    """The other names by which the policy may mean a toolbox, and the settings that it gives it.

    One file can hold several toolboxes with the same functions, and so can one package.
    """
    others = {each.name for each in review.toolboxes} - {box.name}
    files = {path.name for path in box.files}
    names, settings = [], list[tuple[str, Any]]()
    for spec in review.policy.toolboxes:
        for listed, given in spec.items() if isinstance(spec, dict) else [(str(spec), None)]:
            file, _, name = listed.rpartition(":")
            if Path(file).name in files if file else name not in others:
                names += [name] if file or name != box.name else []
                settings += sorted((given or {}).items())
    return names, settings


def _sources(box: Toolbox, owner: object) -> list[Path]:
    """Its settings' files, those of its functions and classes, and the Python files beside a user's."""
    found = list(box.files)
    folders = [path.parent for path in box.files if path.suffix == ".py"]
    for name in dict.fromkeys(part.__module__ for part in (*box.members, *type(owner).__mro__)):
        if file := getattr(sys.modules.get(name), "__file__", None):
            found.append(Path(file))
            folders += [] if name.partition(".")[0] in _SHIPPED else [Path(file).parent]
    beside = [path for folder in dict.fromkeys(folders) for path in sorted(folder.glob("*.py"))]
    return found + [path for path in beside if ".compiled" not in path.suffixes]


def _named(side: Side) -> set[str]:
    """Where undeclared tools may run, a near miss of one of these names is refused."""
    ruled = {name for rule in side.rules if not rule.shadow for name in rule.tools or ()}
    return ruled | {tool.name for tool in side.shape.tools}


def _spellings(strict: Side, lax: Side, *engines: Engine) -> list[Gap]:
    """The names whose near misses only the first side refuses. One name may be a near miss of another."""
    if lax.closed:
        return []
    refused, still = (
        {n for n in _named(strict) if isinstance(engine.request({"tool": n, "args": {}}).error, PolicyError)}
        for engine in engines
    )
    names = (_named(strict) - _named(lax)) | (refused - still)
    return [Gap(f"only one of the policies refuses other spellings of {name}") for name in sorted(names)]


def place_of(gap: Gap, *reviews: Review) -> str:
    """The rule and the line that a gap is in, if it is in one."""
    for review in reviews:
        for rule in review.compiled.rules:
            if gap.code in (rule.code, *rule.other_readings):
                return f'{review.policy.place(rule)}: rule "{rule.id}", line {gap.line}'
    return ""
