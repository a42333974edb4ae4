"""Reading files as people save them."""

import codecs
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from codeguard._core.errors import PolicyError
from codeguard._core.values import no_constant, unique_keys

# The UTF-32 marks come first, since one of them starts with a UTF-16 mark.
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)


def read_text(path: str | os.PathLike[str], limit: int | None = None) -> str:
    """The text of a file with `\\n` line ends. `limit` is in bytes. A missing file raises OSError."""
    with open(path, "rb") as file:
        data = file.read(-1 if limit is None else limit + 1)
    if limit is not None and len(data) > limit:
        raise PolicyError(f"{path}: larger than the limit of {limit:,} bytes. Split it into smaller files.")
    return decode(data, str(path))


def decode(data: bytes, name: str) -> str:
    """Text with `\\n` line ends, from bytes in any encoding that `encoding_of` can tell."""
    return unix_lines(data.decode(encoding_of(data, name)))


def encoding_of(data: bytes, name: str) -> str:
    """UTF-8, UTF-16, UTF-32 or Windows-1252. Bytes that are plainly none of them are refused."""
    encoding = next((encoding for bom, encoding in _BOMS if data.startswith(bom)), None)
    if encoding is None and data.count(0) > len(data) // 10:
        encoding = "utf-16-le" if data[1::2].count(0) > data[::2].count(0) else "utf-16-be"
    try:
        binary = "\0" in data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        binary = not encoding and b"\0" in data
        if not binary and (encoding or not _is_western(data)):
            line = data.count(b"\n", 0, error.start) + 1
            raise PolicyError(
                f"{name}:{line}: cannot tell how this text is encoded. Save the file as UTF-8."
            ) from None
        encoding = "cp1252"
    if binary:
        line = data.count(b"\n", 0, data.index(0)) + 1
        raise PolicyError(f"{name}:{line}: this is not a text file. Save it as plain text in UTF-8.")
    return encoding or "utf-8"


def _is_western(data: bytes) -> bool:
    """Whether Windows-1252 fits. Almost any bytes decode as it, so look for signs of other encodings."""
    if re.search(rb"[\x81\x8d\x8f\x90\x9d]|[\xa1-\xff]{5}", data):
        return False
    return not re.search(rb"\xc3[\x80-\x90\x95\x96\x98-\xbf]|\xe2[\x80\x82][\x80-\xbf]", data)


def unix_lines(text: str) -> str:
    """Drop a byte-order mark and make every line end `\\n`."""
    return re.sub(r"\r\r\n|\r\n?", "\n", text.lstrip("\ufeff"))


def load_yaml(text: str, name: str, *, first_line: int = 1, lines: dict[int, int] | None = None) -> Any:
    """Plain data from YAML. `no` and dates stay strings, and a repeated key is refused.

    `lines` is filled with the line of each mapping and list in the result, by its `id()`.
    """
    from codeguard._files.yaml import build

    return build(unix_lines(text), name, first_line, {} if lines is None else lines)


def load_json(text: str, name: str, *, first_line: int = 1) -> Any:
    """Plain data from JSON, without repeated keys, NaN or infinity."""
    try:
        return json.loads(text, object_pairs_hook=unique_keys, parse_constant=no_constant)
    except json.JSONDecodeError as error:
        found = text[error.pos : error.pos + 1]
        hint = ' JSON needs straight double quotes (").' if found and found in "'\u201c\u201d\u2018" else ""
        hint = " Replace the non-breaking space with a plain one." if found == "\xa0" else hint
        place = f"{name}:{first_line + error.lineno - 1}"
        raise PolicyError(f"{place}: not valid JSON: {error.msg} (column {error.colno}).{hint}") from None
    except (ValueError, RecursionError) as error:
        place = name if "\n" in text.strip() else f"{name}:{first_line}"
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise PolicyError(f"{place}: not valid JSON: {cause}.") from None


def read_data(path: str | os.PathLike[str], limit: int | None = None) -> Any:
    """Plain data from a `.json` file, or from YAML under any other name."""
    load = load_json if Path(path).suffix.lower() == ".json" else load_yaml
    return load(read_text(path, limit), str(path))


def read_jsonl(path: str | os.PathLike[str]) -> list[Any]:
    """The value on each line of a JSON Lines file. Blank lines are skipped."""
    return [value for _, value in numbered_jsonl(path)]


def numbered_jsonl(path: str | os.PathLike[str]) -> Iterator[tuple[int, Any]]:
    """(line number, value) for each line of a JSON Lines file. Only UTF-8 is streamed."""
    lines: Iterable[str]
    with open(path, "rb") as file:
        head = file.peek(4096)[:4096]
        if b"\0" in head or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            lines = decode(file.read(), str(path)).split("\n")
        else:
            lines = _decoded_lines(file, str(path))
        for number, line in enumerate(lines, 1):
            if line.strip():
                yield number, load_json(line, str(path), first_line=number)


def _decoded_lines(file: Iterable[bytes], name: str) -> Iterator[str]:
    for number, raw in enumerate(file, 1):
        try:
            yield from decode(raw, name).removesuffix("\n").split("\n")
        except PolicyError:
            raise PolicyError(
                f"{name}:{number}: this line is not UTF-8 text. Save the file as UTF-8."
            ) from None


def did_you_mean(word: object, known: Iterable[str]) -> str:
    """The end of an error message: the nearest known name, or else the choices."""
    import difflib

    names = list(known)
    if close := difflib.get_close_matches(str(word).lower(), names, 1, 0.7):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else '.'}"
