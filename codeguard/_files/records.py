"""Stream the records of a log or a file of trajectories, however large it is."""

import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from codeguard._core.errors import MalformedError, malformed_at

T = TypeVar("T")

# The keys under which a record may hold its messages.
MESSAGE_LISTS = ("messages", "traj", "history", "trajectory")
_OF_A_MESSAGE = {"role", "type"}


def read_records(path: Path) -> Iterator[tuple[int, str]]:
    """Each record's line number and text. The caller parses it, so that one bad line stops nothing.

    JSON Lines is streamed. A JSON document is one record, unless it is a list of them: those are numbered
    as if each had a line.
    """
    lines = ((number, line) for number, line in enumerate(_lines(Path(path)), 1) if line.strip())
    for number, text in islice(lines, 1):
        may_go_on = ".json" in Path(path).suffixes or not text.strip(" \t\r\n[{")
        if may_go_on and _if_json(text) is text:
            text = "".join([text, *(line for _, line in lines)])
        items = _if_json(text) if text.lstrip().startswith("[") else None
        if isinstance(items, list) and items and all(map(_is_whole, items)):
            yield from enumerate(map(json.dumps, items), number)
        else:
            yield number, text
    yield from lines


def read_runs(path: Path) -> Iterator[tuple[int, str]]:
    """As `read_records`, but a file with a message on each line, as Claude Code saves it, is one record."""
    records = read_records(path)
    for line, text in islice(records, 1):
        if _is_message(first := _if_json(text)):
            text = json.dumps([first, *parse_each(path, records, lambda message: message)])
        yield line, text
    yield from records


def parse_each(path: object, records: Iterable[tuple[int, str]], read: Callable[[Any], T]) -> Iterator[T]:
    """What `read` makes of each record. The first bad one raises MalformedError, with its place."""
    for line, text in records:
        with malformed_at(f"{path}:{line}"):
            value = read(parse_record(text))
        yield value


def parse_record(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if "\0" in text[:2]:
            raise MalformedError("this is not UTF-8 text. Save the file as UTF-8.") from None
        place = f"column {error.colno}" if "\n" not in text.strip() else f"line {error.lineno} of the record"
        raise MalformedError(f"not valid JSON at {place}: {error.msg.removesuffix(' at')}") from None
    except (ValueError, RecursionError):
        raise MalformedError("not usable JSON: it is nested too deeply, or a number is too long") from None


def _if_json(text: str) -> Any:
    """The value, or the text itself if that is no JSON."""
    try:
        return parse_record(text)
    except MalformedError:
        return text


def _is_whole(item: Any) -> bool:
    return isinstance(item, list) or (isinstance(item, dict) and item.keys().isdisjoint(_OF_A_MESSAGE))


def _is_message(record: Any) -> bool:
    keys = set(record if isinstance(record, dict) else ())
    return bool(keys & _OF_A_MESSAGE) and keys.isdisjoint((*MESSAGE_LISTS, "codeguard_log"))


def _lines(path: Path) -> Iterator[str]:
    with path.open("rb") as raw:
        file: Any = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        try:
            for line in io.TextIOWrapper(file, encoding="utf-8"):
                # Each of several files that were joined may begin with a byte order mark.
                yield line.removeprefix("\ufeff")
        except UnicodeError:
            raise MalformedError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise MalformedError(f"{path} is cut short or damaged: {error}") from None
