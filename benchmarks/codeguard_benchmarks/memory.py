"""`codeguard bench memory`: how long a large store of examples takes to open and to search."""

import json
import random
import time
from statistics import median

import click

from codeguard.bench import empty_home, json_option, open_memory, print_json, read_data, say

_SEARCHES = 200
_OPENINGS = 9


@click.command("memory")
@click.option("--size", default=10_000, show_default=True, type=click.IntRange(min=1), help="Memories.")
@json_option
def command(size: int, as_json: bool) -> None:
    """Time opening and searching a store of made-up rules, each of 8 to 60 words."""
    with empty_home() as home:
        seeds = [read_data(example.path) for example, _ in open_memory(None).examples() if example.path]
        words = [word for seed in seeds for word in seed["policy"].split()]
        chance = random.Random(0)
        rules = [" ".join(chance.choices(words, k=chance.randint(8, 60))) for _ in range(size + _SEARCHES)]
        for number, rule in enumerate(rules[:size]):
            text = json.dumps(seeds[number % len(seeds)] | {"policy": rule})
            (home / f"rule-{number}.yaml").write_text(text, encoding="utf-8")
        memory = open_memory(home)

        def timed(rule: str, *, fresh: bool) -> float:
            started = time.perf_counter()
            (open_memory(home) if fresh else memory).nearest(rule, 3, ())
            return 1000 * (time.perf_counter() - started)

        unindexed = timed(rules[-1], fresh=False)
        openings = [timed(rules[-1], fresh=True) for _ in range(_OPENINGS)]
        searches = sorted([timed(rule, fresh=False) for rule in rules[size:]])
    report = {
        "memories": size,
        "search_median_ms": median(searches),
        "search_p95_ms": searches[_SEARCHES * 95 // 100],
        "open_and_search_ms": median(openings),
        "rebuild_index_ms": unindexed,
    }
    if as_json:
        print_json(report)
    else:
        say("{memories:,} memories, three nearest".format(**report))
        say("search: median {search_median_ms:.1f} ms, p95 {search_p95_ms:.1f} ms".format(**report))
        say("open and search: {open_and_search_ms:.0f} ms".format(**report))
        say("open with no index, once: {rebuild_index_ms:.0f} ms".format(**report))
