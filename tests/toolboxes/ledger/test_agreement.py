"""The toolbox against Beancount's own loader, which is given the edited files."""

import random
import re
import shutil
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pytest
from beancount import loader
from beancount.core import data

from codeguard import Refuse
from codeguard_toolboxes.ledger import Ledger

LEDGERS = [
    "beancount-examples/basic.beancount",
    "beancount-examples/starter.beancount",
    "beancount-examples/vesting.beancount",
    "beancount-starter/ledger-config.bean",
    "beancount-template/simple-template.bean",
]
AMOUNT = re.compile(r"(?m)^(\s+\S+:\S+\s+)(-?[\d,]*\.?\d+)( +)([A-Z][A-Z.]+)")
ACCOUNT = re.compile(r"(?m)^(\s+)([A-Z]\w+:\S+)")


def load(path):
    return loader._uncached_load_file(str(path), None, None, None)


def corruptions(text, accounts, rng):
    def change(pattern, replace):
        match = rng.choice(list(pattern.finditer(text)))
        return text[: match.start()] + replace(match) + text[match.end() :]

    def shift(by):
        return change(AMOUNT, lambda m: f"{m[1]}{Decimal(m[2].replace(',', '')) + Decimal(by)} {m[4]}")

    yield from map(shift, ("0.004", "0.01", "100"))
    yield change(AMOUNT, lambda m: f"{m[1]}{-Decimal(m[2].replace(',', ''))} {m[4]}")
    yield change(AMOUNT, lambda m: f"{m[1]}{m[2]} XYZ")
    yield change(AMOUNT, lambda m: m[1])
    yield change(ACCOUNT, lambda m: m[0] + "x")
    yield change(ACCOUNT, lambda m: m[1] + rng.choice(accounts))
    yield change(re.compile(r"(?m)^\s+[A-Z]\w+:.*\n"), lambda m: "")
    yield str(int(text[:4]) + rng.choice((-30, -1, 1))) + text[4:]


def objections(check, *args, **kwargs):
    try:
        return check(*args, **kwargs)
    except Refuse as refusal:
        return [refusal.message]


@pytest.mark.parametrize("name", LEDGERS)
def test_verdicts_match_beancounts_on_real_transactions_and_their_corruptions(shared_data, tmp_path, name):
    original = shared_data / "beancount" / name
    path = shutil.copytree(original.parent, tmp_path / "books", copy_function=shutil.copyfile) / original.name
    ledger, rng, seen = Ledger(original), random.Random(name), Counter()
    entries, errors, _ = load(path)
    assert not errors
    accounts = sorted(entry.account for entry in entries if isinstance(entry, data.Open))
    for entry in entries:
        if not isinstance(entry, data.Transaction) or entry.flag == "P":
            continue
        file, start = Path(entry.meta["filename"]), entry.meta["lineno"] - 1
        lines = (file.read_text("utf-8") + "\n").splitlines(keepends=True)
        end = next(
            (n for n in range(start + 1, len(lines)) if not re.match(r"[ \t]+\S", lines[n])), len(lines)
        )
        text, where = "".join(lines[start:end]), f"{file.relative_to(path.parent)}:{start + 1}"
        assert not ledger.moved_pads(text, where)
        for variant in (text, *corruptions(text, accounts, rng), None):
            file.write_text("".join([*lines[:start], variant or "", *lines[end:]]), "utf-8")
            errors = load(path)[1]
            assert bool(objections(ledger.new_book_errors, variant, where)) == bool(errors), (variant, errors)
            if variant:
                span = range(start + 1, start + variant.count("\n") + 1)
                own = [e for e in errors if e.source["filename"] == str(file) and e.source["lineno"] in span]
                ours = objections(ledger.entry_imbalances, variant, replacing=where)
                ours += objections(ledger.account_problems, variant, where)
                assert bool(ours) == bool(own), (variant, ours, own)
            seen["real" if variant is text else "invalid" if errors else "valid"] += 1
        file.write_text("".join(lines), "utf-8")
    print(name, dict(seen))
    assert seen["invalid"] > seen["real"] > 0
    assert seen["valid"]


def test_arithmetic_without_books_matches_beancounts_on_random_postings():
    rng, ledger, verdicts = random.Random(1), Ledger(), Counter()
    for _ in range(600):
        postings, worth = [], Decimal(0)
        for n in range(rng.randint(1, 3)):
            number = Decimal(rng.randint(1, 99999) * rng.choice((1, -1))).scaleb(-rng.randint(0, 3))
            rate = Decimal(rng.randint(1, 9999)).scaleb(-rng.randint(0, 4))
            kind = rng.choice((None, "price", "total_price", "cost", "total_cost"))
            posting = {"account": f"Assets:A{n}", "amount": f"{number} {'X' if kind else 'USD'}"}
            postings.append(posting | ({kind: f"{rate} USD"} if kind else {}))
            worth += number if not kind else rate.copy_sign(number) if "total" in kind else number * rate
        last = round(-worth + Decimal(rng.choice(("0", "0", "0.004", "0.006", "0.05"))), rng.randint(0, 4))
        postings.append({"account": "Assets:A3", "amount": rng.choice([f"{last:f} USD"] * 4 + [None])})
        entry = {"date": "2025-01-02", "postings": postings}
        text = ledger.entry_text(entry)
        errors = loader.load_string("".join(f"2025-01-01 open Assets:A{n}\n" for n in range(4)) + text)[1]
        assert bool(ledger.entry_imbalances(entry)) == bool(ledger.entry_imbalances(text)) == bool(errors), (
            text
        )
        verdicts[bool(errors)] += 1
    assert min(verdicts[True], verdicts[False]) > 100
