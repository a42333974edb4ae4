"""Prove two versions of a policy the same, or find the actions on which they differ."""

import inspect
import sys
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from codeguard._analysis.probes import as_json, inputs
from codeguard._analysis.proofs import EVERY_WAY, Comparison, Difference, Gap, Side, Way, compare
from codeguard._core.hashing import digest
from codeguard._core.rules import Case
from codeguard._core.toolbox import Toolbox
from codeguard._review.subject import Subject
from codeguard._runtime import engine_of

_SHIPPED = {"codeguard", "codeguard_toolboxes", *sys.stdlib_module_names}


def changed_rules(old: Subject, new: Subject) -> dict[str, list[str]]:
    """The ids of the rules that were added, removed, and given other code or tools."""
    before, after = _by_id(old), _by_id(new)
    return {
        "added": [name for name in after if name not in before],
        "removed": [name for name in before if name not in after],
        "changed": [name for name in after if name in before and before[name] != after[name]],
    }


def _by_id(subject: Subject) -> dict[str, set[object]]:
    found: dict[str, set[object]] = {}
    for rule in subject.compiled.rules:
        behaviour = rule.code.strip(), rule.tools, rule.shadow, bool(rule.flags), rule.other_readings
        found.setdefault(rule.id, set()).add(behaviour)
    return found


def differences(
    old: Subject, new: Subject, cases: Iterable[Case] = (), ways: Collection[Way] = EVERY_WAY
) -> Comparison:
    """The solver's cases, and then those of the examples and `cases` that differ in one of the ways."""
    # Two policies on trial are compared as they would be enforced. One that goes on trial stops nothing.
    trial = old.policy.shadow and new.policy.shadow
    sides = [_side(subject, subject.policy.shadow and not trial) for subject in (old, new)]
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
    result.gaps += _spellings(sides[0], sides[1], {*ways} - {each.way for each in result.differences})
    before, after = ([f for f in s.policy.fixtures if f not in s.shape.fixtures] for s in (old, new))
    if before != after:
        result.gaps.append(Gap("the fixtures for missing records have changed, and so what may be read"))
    unseen = [
        not subject.policy.tools and any(rule.model != "pinned" for rule in subject.compiled.rules)
        for subject in (old, new)
    ]
    if any(unseen) and old.policy.hashes != new.policy.hashes:
        result.gaps.append(Gap("the tools are not declared, so a call of a new kind gets code of its own"))
    return result


def _side(subject: Subject, on_trial: bool) -> Side:
    rules = [replace(rule, shadow=rule.shadow or on_trial) for rule in subject.compiled.rules]
    side = subject.side(rules, engine_of(subject.policy, rules, subject.toolboxes))
    return replace(side, versions={box.name: _version(subject, box) for box in subject.toolboxes})


def _version(subject: Subject, box: Toolbox) -> str:
    """What a toolbox's answers depend on: its code, its settings, their files, and perhaps the folder."""
    others = {each.name for each in subject.toolboxes} - {box.name}
    specs = [spec for spec in subject.policy.toolboxes if type(spec) is dict]
    # A toolbox from a file is not listed under its name, so its settings count for all that take any.
    settings = [(name, given) for spec in specs for name, given in spec.items() if name not in others]
    owner = getattr(box.members[0], "__self__", None)
    takes = "" if owner is None else str(inspect.signature(type(owner)))
    placed = "policy_folder" in takes or ("Path" in takes and any(settings))
    folder = subject.policy.path.resolve().parent if subject.policy.path else None
    # One file can hold several toolboxes with the same functions.
    names = [spec for spec in subject.policy.toolboxes if type(spec) is str] + [
        n for spec in specs for n in spec
    ]
    files = {path.name for path in box.files}
    picked = [own for file, _, own in (n.rpartition(":") for n in names) if Path(file).name in files]
    return digest(
        [
            repr([box.name, picked, settings if owner is not None else []]),
            str(folder) if placed else "",
            repr([path.read_bytes() for path in _sources(box, owner) if path.is_file()]),
        ]
    )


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


def _spellings(old: Side, new: Side, ways: Collection[Way | None]) -> list[Gap]:
    """No formula holds those near misses, so a name that only one side gives leaves a way open."""
    before, after = _named(old), _named(new)
    return [
        Gap(f"only one of the policies refuses other spellings of {name}")
        for way, side, names in (("looser", new, before - after), ("stricter", old, after - before))
        if way in ways and (side.other_tools or side.shape.inferred or not side.shape.tools)
        for name in sorted(names)
    ]


def place_of(gap: Gap, *subjects: Subject) -> str:
    """The rule and the line that a gap is in, if it is in one."""
    for subject in subjects:
        for rule in subject.compiled.rules:
            if gap.code in (rule.code, *rule.other_readings):
                return f'{subject.policy.place(rule)}: rule "{rule.id}", line {gap.line}'
    return ""
