"""Stream the records of a log or a file of trajectories, however large it is."""

import codecs
import gzip
import io
import json
from collections.abc import Iterator
from contextlib import ExitStack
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
    with ExitStack() as stack:
        file: Any = stack.enter_context(path.open("rb"))
        if file.peek(2)[:2] == b"\x1f\x8b":
            file = stack.enter_context(gzip.GzipFile(fileobj=file))
        start = file.peek(2)[:2]
        try:
            if start in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
                yield from io.TextIOWrapper(file, encoding="utf-16")
            elif b"\0" in start:
                yield from io.TextIOWrapper(file, encoding="utf-16-be" if start[0] == 0 else "utf-16-le")
            else:
                # Latin-1 keeps every byte, and lets any kind of line end be found before decoding.
                yield from map(_decode, io.TextIOWrapper(file, encoding="latin-1"))
        except (EOFError, UnicodeError) as error:
            raise MalformedError(f"{path} is cut short or damaged: {error}") from None


def _decode(line: str) -> str:
    if line.isascii():
        return line
    raw = line.encode("latin-1")
    try:
        return raw.decode("utf-8-sig")
    except UnicodeDecodeError:
        return raw.decode("cp1252", errors="replace")
