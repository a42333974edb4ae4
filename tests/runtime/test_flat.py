import random
from decimal import Decimal

from rules import call

from codeguard._core.rules import Shape, Tool
from codeguard._runtime import Engine

SCHEMAS = [
    *({"type": name} for name in ("string", "integer", "number", "boolean", "array", ["string", "null"])),
    *({}, {"enum": ["a", 1]}, {"type": "integer", "enum": ["a"]}, {"enum": ["a", "bb"], "maxLength": 1}),
    *({"maximum": 1}, {"pattern": "^a"}, {"default": 1}, {"anyOf": [{"type": "integer"}]}, {"const": "a"}),
]
VALUES = ["a", "bb", "1", "", 1, 2, 1.0, 1.5, True, None, [], (1,), Decimal(1), float("nan"), 2**2000]
WHOLE = [{}, {}, {"required": ["x"]}, {"additionalProperties": False}, {"maxProperties": 1}]


def test_the_short_way_in_reads_a_call_as_the_first_check_of_a_tool_does():
    pick, short = random.Random(1).choice, 0
    for _ in range(1500):
        schema = {"type": "object", "properties": {"x": pick(SCHEMAS), "y": pick(SCHEMAS)}, **pick(WHOLE)}
        guard = Engine([], Shape((Tool("t", "", schema),)))
        action = call(**{name: pick(VALUES) for name in pick(["x", "x", "xy", "z"])})
        first, second = guard.request(action), guard.request(action)
        assert repr((first.action, first.error, list(first.gaps))) == repr(
            (second.action, second.error, list(second.gaps))
        )
        short += first.gaps == [] and second.gaps == ()
    assert short > 50
