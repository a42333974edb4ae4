# mypy: allow-untyped-calls
"""Ledgers booked again in order, each entry checked first, with seeded duplicates and misfiled entries."""

import datetime
import glob
import os
import random
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from beancount import loader
from beancount.core import data
from beancount.parser import parser

from codeguard import CodeguardError, Guard, Policy, Verdict
from codeguard.bench import read_text

# The share of entries that also get each kind of fault.
_FAULTY = 0.25


def generate(seed: int, folder: Path) -> Path:
    """Two years of `bean-example`."""
    path = folder / f"bean-example-{seed}.bean"
    dates = ["--date-begin", "2021-01-01", "--date-end", "2023-01-01", "--date-birth", "1980-05-12"]
    program = [sys.executable, "-c", "from beancount.scripts.example import main; main()"]
    done = subprocess.run(
        [*program, "--seed", str(seed), *dates, "--output", path],
        env=os.environ | {"PYTHONHASHSEED": "0"},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise CodeguardError(f"bean-example failed on seed {seed}: {done.stderr[-300:]}")
    return path


def replay(guard: Guard, policy: Policy, books: Path, source: Path) -> dict[str, Any]:
    """`books` is the file that the policy reads. A fault is caught only by the rule that is meant for it."""
    header, written, expenses = _read(source)
    books.write_text(header, encoding="utf-8")
    rng, counts, interruptions = random.Random(source.name), Counter[str](), []

    def check(text: str) -> Verdict:
        return guard.check(policy, {"tool": "append_text", "args": {"text": text}}, history=[])

    def seed(kind: str, rule: str, text: str) -> None:
        verdict = check(text)
        counts[kind] += 1
        counts[f"{kind}_caught"] += not verdict.error and any(r.rule_id == rule for r in verdict.reasons)

    for entry, text in written:
        if is_transaction := isinstance(entry, data.Transaction):
            verdict = check(text)
            counts["genuine"] += 1
            if not verdict.allowed:
                reasons = {reason.rule_id: reason.message for reason in verdict.reasons}
                interruptions.append({"entry": text.partition("\n")[0], "reasons": reasons})
            if rng.random() < _FAULTY and (misfiled := _misfiled(entry, text, expenses, rng)):
                seed("misfiled", "habits", misfiled)
        with books.open("a", encoding="utf-8") as file:
            file.write("\n" + text)
        if is_transaction and rng.random() < _FAULTY:
            seed("duplicates", "duplicate", rng.choice(list(_repeats(entry, text, expenses, rng))))
    names = ("genuine", "duplicates", "duplicates_caught", "misfiled", "misfiled_caught")
    return {
        "ledger": source.name,
        **{name: counts[name] for name in names},
        "interrupted": len(interruptions),
        "interruptions": interruptions,
    }


def _read(source: Path) -> tuple[str, list[tuple[Any, str]], list[str]]:
    """The settings and accounts; the other entries in order, with their text; the expense accounts."""
    # Loaded as a string, so that no pickle cache is read from beside it or written there.
    settings = re.findall(r'(?m)^(?:option "(?!documents)|plugin ).*\n', read_text(source))
    include = f'include "{glob.escape(source.absolute().as_posix())}"\n'
    entries, errors, options = loader.load_string("".join(settings) + include)
    if errors:
        raise CodeguardError(f"{source}: a ledger to replay must pass bean-check: {errors[0].message}")
    header, written = list(settings), []
    for name in options["include"]:
        lines = (read_text(Path(name)) + "\n\n").split("\n")
        for entry in parser.parse_file(name)[0]:
            start = entry.meta["lineno"] - 1
            end = next(n for n in range(start + 1, len(lines)) if not re.match(r"[ \t]+\S", lines[n]))
            text = "\n".join(lines[start:end]) + "\n"
            if isinstance(entry, data.Open | data.Commodity):
                header.append(text)
            elif isinstance(entry, data.Transaction | data.Balance | data.Pad | data.Close | data.Price):
                written.append((entry, text))
    opened = [entry.account for entry in entries if isinstance(entry, data.Open)]
    expenses = [name for name in opened if name.startswith(options["name_expenses"] + ":")]
    return "".join(header), sorted(written, key=lambda pair: data.entry_sortkey(pair[0])), expenses


def _misfiled(entry: Any, text: str, expenses: list[str], rng: random.Random) -> str | None:
    """With its first expense under any other expense account, whether or not its payee is known."""
    used = [posting.account for posting in entry.postings if posting.account in expenses]
    others = [name for name in expenses if name not in used]
    if not used or not others:
        return None
    return re.sub(rf"(?<=\s){re.escape(used[0])}(?=\s)", rng.choice(others), text)


def _repeats(entry: Any, text: str, expenses: list[str], rng: random.Random) -> Iterator[str]:
    """The ways in which an import brings the same entry again."""
    postings = text.partition("\n")[2]
    name = (entry.payee or entry.narration).replace('"', "").replace("\\", "")
    later = entry.date + datetime.timedelta(rng.randint(1, 3))
    yield text
    yield f"{later}{text[10:]}"
    yield f'{later} * "POS {name.upper()[:18]} #{rng.randint(100, 9999)}" ""\n{postings}'
    if refiled := _misfiled(entry, text, expenses, rng):
        yield refiled
    elif all(posting.account.startswith(("Assets", "Liabilities")) for posting in entry.postings):
        yield f'{later} * "Payment received, thank you" ""\n{postings}'
