"""How a check's cost grows with the policy, the run, the context and the action."""

import gc
import json
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from codeguard import Guard, Policy
from codeguard.bench import open_memory
from codeguard.integrations import GuardedTools
from codeguard_benchmarks.speed import engines
from codeguard_benchmarks.speed.workload import ARGS, CONTEXT, POLICY, microseconds

_START_UP = """
import sys, time
started = time.perf_counter()
from pathlib import Path
from codeguard import Guard
verdict = Guard(frozen=True).check(Path(sys.argv[1]), {"tool": "refund", "args": %r}, context=%r)
seconds = time.perf_counter() - started
assert verdict.allowed and "litellm" not in sys.modules, verdict
status = Path("/proc/self/status")
peak = status.read_text().split("VmHWM:")[1].split()[0] if status.exists() else "nan"
print(seconds * 1000, float(peak) / 1024)
"""


def _rule(sentence: str, tool: str, condition: str) -> str:
    code = f'def check(action, context, history):\n    if {condition}:\n        return deny("refused")'
    return f"{sentence}\n\n```python check {tool}\n{code}\n```\n"


def _allowed(call: Callable[[], Any]) -> Callable[[], Any]:
    """A refusal may take a short cut, so a timing of one would prove nothing."""
    if not (verdict := call()):
        raise click.ClickException(f"a call that should be allowed was not: {verdict}")
    return call


def _many_rules(tools: int) -> Policy:
    """The refund policy, and the same five rules for each further tool."""
    base = Policy.load(POLICY)
    (refund,) = base.tools
    names = ["refund", *(f"tool_{n}" for n in range(1, tools))]
    text = "\n".join(
        base.text.replace("check refund", f"check {name}")
        .replace("{#", f"{{#t{n}-")
        .replace('deny("', f'deny("{name}: ')
        for n, name in enumerate(names)
    )
    schemas = [{"name": name, "parameters": refund.parameters} for name in names]
    return Policy(text, tools=schemas, context_schema=base.context_schema)


def many_rules(rounds: int) -> float:
    """1,000 rules over 200 tools, against five."""
    calls = {str(n): _allowed(engines.codeguard(_many_rules(n))(ARGS, CONTEXT).allowed) for n in (1, 200)}
    times = microseconds(calls, rounds)
    return times["200"] / times["1"]


def guarded_call(rounds: int) -> tuple[float, float]:
    """A call through `GuardedTools` against a bare check: alone, and recorded in a conversation."""
    tools = GuardedTools(POLICY, context=CONTEXT, on_refusal="raise")

    @tools
    def refund(order_id: str, amount: float, currency: str, method: str) -> str:
        return "Refunded."

    def conversation() -> None:
        with tools.conversation():
            for _ in range(100):
                refund(**ARGS)

    bare = _allowed(engines.codeguard()(ARGS, CONTEXT).allowed)
    times = microseconds({"bare": bare, "alone": lambda: refund(**ARGS), "100": conversation}, rounds)
    return times["alone"] / times["bare"], times["100"] / 100 / times["bare"]


def long_run(rounds: int) -> float:
    """A count and a total in a run of 10,000 steps, against 100."""
    condition = 'count_calls(history, "pay") > 10 ** 6 or total_of(history, "pay", "amount") > 10 ** 9'
    policy = Policy(_rule("Stay within the run's limits.", "report", condition))
    report = {"tool": "report", "args": {}, "id": "report"}

    def run_of(steps: int) -> Callable[[], Any]:
        run = Guard().run(policy)
        for n in range(steps):
            run.record({"tool": "pay", "args": {"amount": n % 90 + 0.5}}, "paid")
        # The same pending call counts once, so the run keeps its length.
        return _allowed(lambda: run.check(report))

    times = microseconds({str(steps): run_of(steps) for steps in (100, 10_000)}, rounds)
    return times["10000"] / times["100"]


def large_context(rounds: int, database: Path | None) -> tuple[float, float]:
    """One lookup in a large database in the context against a tiny one, and the large one's megabytes."""
    if database is None:
        row = {"name": "x" * 40, "orders": [{"id": n, "price": n + 0.5} for n in range(20)]}
        large: Any = json.loads(json.dumps({"users": {f"user_{n}": row for n in range(5000)}}))
    else:
        large = json.loads(database.read_text(encoding="utf-8"))
    user = next(iter(large["users"]))
    small = {"users": {user: large["users"][user]}}
    condition = 'not context["db"]["users"][action.args["user"]]["name"]'
    policy, guard = Policy(_rule("Serve only users who have a name.", "serve", condition)), Guard()
    action = {"tool": "serve", "args": {"user": user}}

    def against(db: Any) -> Callable[[], Any]:
        return _allowed(lambda: guard.check(policy, action, context={"db": db}))

    times = microseconds({"large": against(large), "small": against(small)}, rounds)
    return times["large"] / times["small"], len(json.dumps(large)) / 1e6


def isolated(rounds: int) -> float:
    """Microseconds for a check in the worker process."""
    call = _allowed(engines.codeguard(guard=Guard(isolation="process"))(ARGS, CONTEXT).allowed)
    return microseconds({"": call}, rounds)[""]


def start_up(folder: Path, rounds: int) -> tuple[float, float]:
    """Milliseconds and peak megabytes from `import codeguard` to the first verdict, in a new process."""
    policy = Path(shutil.copy(POLICY, folder))
    Guard().compile(policy)
    command = [sys.executable, "-c", _START_UP % (ARGS, CONTEXT), str(policy)]
    # An installed package has its bytecode; a checkout may not, so a first run writes it here.
    env = {**os.environ, "PYTHONPYCACHEPREFIX": str(folder / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}
    runs = [subprocess.check_output(command, text=True, env=env).split() for _ in range(min(rounds, 7) + 1)][
        1:
    ]
    milliseconds, megabytes = sorted((float(ms), float(mb)) for ms, mb in runs)[len(runs) // 2]
    return milliseconds, megabytes


def retrieval(folder: Path, rounds: int) -> float:
    """Milliseconds to find the three nearest of 10,000 stored examples."""
    rng = random.Random(0)
    seeds = open_memory(folder / "memory", ()).nearest("", 1000, ("core", "history"))
    words = [word for seed in seeds for word in seed.policy.split()]
    memory = open_memory(folder / "memory", ())
    for n in range(10_000):
        text = " ".join(rng.choices(words, k=rng.randint(8, 30)))
        memory.add(replace(seeds[0], id=f"example-{n}", policy=text, tools=(), cases=()))
    query = " ".join(rng.choices(words, k=20))
    return microseconds({"": _allowed(lambda: memory.nearest(query, 3, ("core",)))}, rounds)[""] / 1000


def growth(checks: int) -> int:
    """How many more memory blocks are held after this many checks, each of a different action."""
    guard, policy = Guard(), Policy.load(POLICY)

    def blocks_after(count: int) -> int:
        for n in range(count):
            args = ARGS | {"order_id": f"A-{n}", "amount": n % 1000 + 0.25}
            guard.check(policy, {"tool": "refund", "args": args}, context=CONTEXT)
        gc.collect()
        return sys.getallocatedblocks()

    before = blocks_after(1000)
    return blocks_after(checks) - before


def tenfold(rounds: int) -> dict[str, tuple[float, float]]:
    """What ten times the input costs, as (time, peak memory) ratios. Proportional growth gives 10."""
    guard = Guard()
    lines = Policy(_rule("No line over 9.", "t", 'any(line["n"] > 9 for line in action.args["lines"])'))
    earlier = Policy(_rule("Nothing after a purge.", "t", 'any(step.tool == "purge" for step in history)'))
    bare = {"tool": "t", "args": {}}

    def action(size: int) -> Callable[[], Any]:
        big = {"tool": "t", "args": {"lines": [{"n": 1, "text": "x" * 50} for _ in range(size)]}}
        return _allowed(lambda: guard.check(lines, big))

    def history(size: int) -> Callable[[], Any]:
        steps = [{"tool": "t", "args": {"n": n}, "result": "ok"} for n in range(size)]
        return _allowed(lambda: guard.check(earlier, bare, history=steps))

    def policy(size: int) -> Callable[[], Any]:
        def load() -> Any:
            # New code each time, since the sandbox remembers what it has loaded.
            salt = time.monotonic_ns()
            text = "\n".join(_rule(f"Keep n under {n}.", "t", f"{salt} < {n}") for n in range(size))
            return Guard(frozen=True).check(Policy(text), bare)

        return _allowed(load)

    sizes = {"action": (action, 200), "history": (history, 200), "policy": (policy, 30)}
    found = {}
    for name, (make, usual) in sizes.items():
        calls = {"usual": make(usual), "tenfold": make(10 * usual)}
        times = microseconds(calls, min(rounds, 5))
        found[name] = times["tenfold"] / times["usual"], _peak(calls["tenfold"]) / _peak(calls["usual"])
    return found


def _peak(call: Callable[[], Any]) -> int:
    import tracemalloc

    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
