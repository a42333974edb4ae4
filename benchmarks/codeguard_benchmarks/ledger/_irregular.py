"""Generated books with what bean-example lacks: rare payees, several categories each, and banks' wording."""

import datetime
import random
from pathlib import Path


def generate(seed: int, folder: Path) -> Path:
    """An even seed gives payees and narrations, and an odd one only the bank's line."""
    rng = random.Random(seed)

    def word() -> str:
        return "".join(rng.choice("bcdfgklmnprstvz") + rng.choice("aeiou") for _ in range(3)).title()

    def pick(count: int) -> int:
        """By Zipf's law."""
        return rng.choices(range(count), [1 / n for n in range(1, count + 1)])[0]

    trades, towns = [word() for _ in range(40)], [word() for _ in range(6)]
    goods = [[word() for _ in range(4)] for _ in trades]
    payees = []
    for _ in range(400):
        sells = [pick(len(trades)) for _ in range(rng.choice([1, 1, 1, 2, 3, 6]))]
        payees.append((f"{word()} {trades[sells[0]] if rng.random() < 0.3 else word()}", sells))
    day = datetime.date(2021, 1, 1)
    lines = [f"{day} open {name}" for name in ("Assets:Bank", *(f"Expenses:{each}" for each in trades))]
    for _ in range(700):
        day += datetime.timedelta(rng.randint(0, 2))
        name, sells = payees[pick(len(payees))]
        trade = pick(len(trades)) if rng.random() < 0.02 else sells[pick(len(sells))]
        if seed % 2:
            text = f'"{name.upper()} *{rng.getrandbits(24):06X} {rng.choice(towns).upper()}"'
        else:
            text = f'"{name}" "{rng.choice(goods[trade]) if rng.random() < 0.5 else ""}"'
        amount = rng.lognormvariate(3.3, 0.6)
        lines.append(f"{day} * {text}\n  Expenses:{trades[trade]} {amount:.2f} USD\n  Assets:Bank")
    path = folder / f"irregular-{seed}.bean"
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path
