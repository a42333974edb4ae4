"""Stream the records of a log or a file of trajectories, however large it is."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from codeguard._core.errors import MalformedError


def read_records(path: Path) -> Iterator[tuple[int, str]]:
    """Each record's line number and text. The caller parses it, so that one bad line stops nothing.

    JSON Lines is streamed. A JSON document is one record, unless it is a list of them: those are numbered
    as if each had a line.
    """
    lines = ((number, line) for number, line in enumerate(_lines(Path(path)), 1) if line.strip())
    first = next(lines, None)
    if first is None:
        return
    number, text = first
    one_line = _parses(text)
    if not one_line and (".json" in Path(path).suffixes or not text.strip(" \t\r\n[{")):
        text = "".join([text, *(line for _, line in lines)])
    if text.lstrip().startswith("[") and _parses(text) and _holds_trajectories(items := json.loads(text)):
        yield from enumerate(map(json.dumps, items), number)
    else:
        yield number, text
    yield from lines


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


def _parses(text: str) -> bool:
    try:
        parse_record(text)
    except MalformedError:
        return False
    return True


def _holds_trajectories(items: list[Any]) -> bool:
    return bool(items) and all(
        isinstance(item, list) or (isinstance(item, dict) and not {"role", "type"} & set(item))
        for item in items
    )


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
