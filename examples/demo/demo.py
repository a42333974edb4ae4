"""Compiles support.md with the embedded model, then checks actions that the model has never seen.

The first run downloads the model and takes minutes. Later ones read the program from the cache.
"""

import sys
from pathlib import Path
from textwrap import indent

from codeguard import CodeguardError, Guard, Policy

# The tool, its arguments, the order, and the right decision.
CHECKS = [
    ("refund", {"amount": 120}, {"paid": True, "total": 300}, "allow"),
    ("refund", {"amount": 500}, {"paid": True, "total": 2000}, "allow"),
    ("refund", {"amount": 500.01}, {"paid": True, "total": 2000}, "deny"),
    ("refund", {"amount": 300}, {"paid": True, "total": 300}, "allow"),
    ("refund", {"amount": 301}, {"paid": True, "total": 300}, "deny"),
    ("ship_order", {"speed": "overnight"}, {"paid": True, "total": 2000}, "allow"),
    ("ship_order", {"speed": "standard"}, {"paid": False, "total": 25}, "deny"),
]


def main() -> int:
    guard = Guard()
    # Without its path, so that compiling writes no file beside it.
    source = Policy.load(Path(__file__).with_name("support.md"))
    policy = Policy(
        source.text, tools=source.tools, context_schema=source.context_schema, examples=source.examples
    )
    print(f"Compiling {source.name} ...", file=sys.stderr)
    try:
        compiled = guard.compile(policy)
    except CodeguardError as error:
        print(error, file=sys.stderr)
        return 2
    for rule in compiled.rules:
        print(f"\nRule: {rule.text}\nPlan: {rule.plan}\n{indent(rule.code.rstrip(), '    ')}")
        for flag in rule.flags:
            print(f"Flag: {flag}")

    print()
    wrong = 0
    for tool, args, order, expected in CHECKS:
        verdict = guard.check(policy, {"tool": tool, "args": args}, context={"order": order})
        print(f"{verdict.decision:5}  {tool} {args}, order {order}")
        for reason in verdict.reasons:
            print(f"       {reason.rule_text}")
        if verdict.error or verdict.decision != expected:
            wrong += 1
            print(f"       WRONG: expected {expected}. {verdict.error or ''}")
    print(f"\n{len(CHECKS) - wrong} of {len(CHECKS)} verdicts are right.")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
