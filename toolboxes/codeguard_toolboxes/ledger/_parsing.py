# mypy: allow-untyped-calls
"""Beancount's parser, made safe from arithmetic, and run only on the parts of a file that are new."""

import decimal
import re
from typing import Any, NamedTuple

from beancount.core import data
from beancount.parser import grammar, parser

_BLOCK = re.compile(r"\n(?=[0-9]{4,}[-/]|option|plugin|include|push|pop)")
_UNDEFINED = (decimal.DivisionByZero, decimal.InvalidOperation, decimal.Overflow)


class Unreadable(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


class Parsed(NamedTuple):
    entries: list[Any]
    options: dict[str, Any]
    # The entries by the commands in force above them, then by their text. Empty if the file does not split.
    by_text: dict[str, dict[str, Any]]
    # Whether an entry that was taken over is now on another line.
    moved: bool = False


def parse(text: str, name: str) -> Parsed:
    """The entries in the order written. Raises Unreadable, since a dropped line may be a lock or a budget."""
    found, undefined = _parse(text, name)
    if undefined:
        lines = enumerate(text.split("\n"), 1)
        faulty = (n for n, line in lines if "/" in line and _parse(f'2000-01-01 * ""\n{line}\n', name)[1])
        raise Unreadable(next(faulty, 1), "an amount divides by zero or overflows")
    entries, errors, options = found
    for error in errors:
        if not isinstance(error, grammar.DeprecatedError):
            raise Unreadable(error.source["lineno"], f"{error.message:.200}")
    # A custom directive with no values is parsed with None for them, on which Beancount's padding fails.
    entries = [
        each._replace(values=each.values or []) if isinstance(each, data.Custom) else each for each in entries
    ]
    return Parsed(sorted(entries, key=lambda entry: entry.meta["lineno"]), options, {})


def _parse(text: str, name: str) -> tuple[Any, bool]:
    # An exception in the parser's arithmetic takes the whole process down, so it may only set flags.
    with decimal.localcontext() as context:
        context.clear_traps()
        context.clear_flags()
        try:
            found = parser.parse_string(text, name)
        except MemoryError as error:
            raise Unreadable(1, "its arithmetic is nested too deep") from error
        except TypeError as error:
            raise Unreadable(1, "a `pushmeta` has no `popmeta`") from error
        return found, any(context.flags[signal] for signal in _UNDEFINED)


def parse_again(text: str, name: str, old: Parsed | None) -> Parsed:
    """As `parse`, but an entry whose text is in `old` is that same object, moved to its new line."""
    before = old.by_text if old else {}
    commands, line, unread_line = "", 1, 1
    spare, kept = before.get(commands, {}), dict[str, Any]()
    by_text = {commands: kept}
    entries: list[Any] = []
    unread, wanted, moved = [], [], False
    for block in _BLOCK.split(text):
        height = block.count("\n") + 1
        if block[:1].isdigit():
            key = block.rstrip("\r\n")
            while key in kept:
                key += "\n"
            entry = kept[key] = spare.get(key)
            entries.append(entry)
            if entry is not None:
                if entry.meta["lineno"] != line:
                    _move(entry, line)
                    moved = True
                line += height
                continue
            wanted.append((unread_line, line, len(entries) - 1, kept, key))
        elif block.startswith(("option", "push", "pop")):
            commands += block.partition("\n")[0]
            spare, kept = before.get(commands, {}), by_text.setdefault(commands, {})
        unread.append(block)
        line += height
        unread_line += height
    try:
        new = parse("\n".join(unread) + "\n", name)
    except Unreadable:
        return parse(text, name)
    # A string may span lines, and one of them may look like the start of an entry.
    if [entry.meta["lineno"] for entry in new.entries] != [each[0] for each in wanted]:
        return parse(text, name)
    for entry, (read_at, line, index, kept, key) in zip(new.entries, wanted, strict=True):
        entries[index] = kept[key] = entry
        if read_at != line:
            _move(entry, line)
    return Parsed(entries, new.options, by_text, moved)


def _move(entry: Any, line: int) -> None:
    """Renumber an entry and its postings, in place."""
    by = line - entry.meta["lineno"]
    entry.meta["lineno"] = line
    for posting in getattr(entry, "postings", ()):
        posting.meta["lineno"] += by
