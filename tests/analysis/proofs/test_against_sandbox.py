"""A false proof is as bad as a wrong allow. CODEGUARD_TEST_PROGRAMS=5000 makes these tests thorough."""

import os
import random
import re

import pytest
from analysis.proofs import programs
from analysis.proofs.programs import ARGS, CONTEXT, SHAPE

from codeguard._analysis.proofs import Side, compare, dates
from codeguard._analysis.proofs.paths import CRASH
from codeguard._analysis.proofs.places import ABSENT, MALFORMED, World
from codeguard._analysis.proofs.solver import Solver
from codeguard._analysis.proofs.terms import both, either, implies, negated, same
from codeguard._analysis.proofs.translate import translate
from codeguard._core.rules import Rule
from codeguard._core.verdict import SEVERITY
from codeguard._runtime import Engine
from codeguard._runtime.toolboxes import load_toolboxes

PROGRAMS = int(os.environ.get("CODEGUARD_TEST_PROGRAMS", "60"))
FIRST = int(os.environ.get("CODEGUARD_TEST_SEED", "0"))
TOOLBOXES = load_toolboxes([programs.DOUBTS])


def side(code):
    rules = [Rule("r", "", code, tools=("pay",))]
    return Side(rules, SHAPE, TOOLBOXES, Engine(rules, SHAPE, TOOLBOXES).run_case)


def pinned(place, value):
    """That the place holds exactly this value."""
    if value == "much":
        return place.among({MALFORMED})
    if type(value) not in (dict, list):
        return place.holds(value)
    parts = [place.holds(type(value)()) if not value else "true", f"(= {place.length} {len(value)})"]
    if type(value) is list:
        return both(
            place.among({6}), *parts, *(pinned(p, value[n]) for n, p in place.items.items() if n < len(value))
        )
    text = place.world.text
    parts += [
        pinned(p, value[name]) if name in value else p.among({ABSENT}) for name, p in place.fields.items()
    ]
    parts += [same(key.text, text(list(value)[n])) for n, key in place.keys.items() if n < len(value)]
    for key, part in place.entries.items():
        free = {
            name: item
            for name, item in value.items()
            if name not in (place.node.fields if place.node else ())
        }
        parts += [implies(same(key, text(name)), pinned(part, item)) for name, item in free.items()]
        parts.append(either(part.among({ABSENT}), *(same(key, text(name)) for name in free)))
    return both(place.among({7}), *parts)


def determined(code, chance, tries):
    """Holds that the formula admits the sandbox's decision. For each input, whether it admits no other."""
    rule, world, found = side(code), World(), []
    formula = translate(world, code, rule.setting("pay", ARGS, CONTEXT))
    solver = Solver(world)
    for _ in range(tries):
        case = programs.case(chance)
        verdict = rule.run(case)
        if verdict.agents_fault:
            continue
        given = {
            "args": verdict.action.args,
            "context": case.context,
            "approved_by": [*case.approved_by],
            "steps": [{**step, "result": None, "time": None} for step in case.history],
        }
        pins = [
            pinned(world.places[key], given[name]) for name in given if (key := ((name,), ())) in world.places
        ]
        pins.append(same(world.confirmed, str(case.confirmed).lower()))
        dates.describe(world)
        own = [SEVERITY[reason.decision] for reason in verdict.reasons if reason.rule_id == "r"]
        real = f"(= {formula.rank} {max(own, default=0)})"
        assert solver.possible([*pins, real]), f"{code}\n{case}\n{verdict.explain()}"
        found.append(not solver.possible([*pins, negated(real)]))
        if either(*world.incomplete) != "false" and verdict.allowed:
            assert not solver.possible([*pins, either(*world.incomplete)])
        if not solver.possible([*pins, f"(= {formula.ending} {CRASH})"]):
            assert verdict.error is None or solver.possible([*pins, f"(> {formula.ending} {CRASH})"]), code
    return found


def test_formula_and_sandbox_give_the_same_decision():
    chances = map(random.Random, range(FIRST, FIRST + PROGRAMS))
    found = [each for chance in chances for each in determined(programs.program(chance), chance, 8)]
    # The rest depends on an unknown function, or on a list past the bound.
    assert sum(found) > 0.75 * len(found)


@pytest.mark.parametrize("body", programs.RARE)
def test_a_rare_form_gives_the_same_decision_too(body):
    *before, condition = body.split("; ")
    code = programs.function(
        "\n".join(["a = action.args", *before, f"if {condition}:", "    return deny('no')"])
    )
    assert determined(code, random.Random(FIRST), max(PROGRAMS // 10, 6))


def mutant(chance, code):
    swaps = [
        (" < ", " <= "),
        (" > ", " >= "),
        (" == ", " != "),
        (" and ", " or "),
        (".lower()", ""),
        ("(1)", "(2)"),
    ]
    swaps += [
        ("'a'", "'b'"),
        ("any(", "all("),
        ('["rush"]', '.get("rush")'),
        ('"no"', '"never"'),
        (" + ", " - "),
    ]
    spots = [(found.span(), new) for old, new in swaps for found in re.finditer(re.escape(old), code)]
    (start, end), new = chance.choice(spots or [((0, 0), "\n")])
    return code[:start] + new + code[end:]


def test_what_is_proved_the_same_is_the_same_in_the_sandbox():
    proofs = found = 0
    for seed in range(FIRST, FIRST + PROGRAMS // 2):
        chance = random.Random(-seed - 1)
        code = programs.program(chance)
        old, new = side(code), side(mutant(chance, code))
        comparison = compare(old, new, search=False)
        ways = {difference.way for difference in comparison.differences}
        proofs += comparison.proved and not ways
        found += bool(ways)
        for _ in range(60 if comparison.proved else 0):
            case = programs.case(chance)
            before, after = old.run(case), new.run(case)
            way = "looser" if after else "stricter" if before else "otherwise"
            # A call that also lacks a required field turns either of the other ways into the last.
            covered = way in ways or (ways and way == "otherwise")
            assert before.decision == after.decision or covered, (
                f"{seed}\n{code}\n{new.rules[0].code}\n{case}"
            )
    assert proofs > PROGRAMS // 10
    assert found > PROGRAMS // 20
