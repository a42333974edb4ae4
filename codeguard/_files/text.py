"""Reading files as people save them."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from codeguard._core.errors import PolicyError
from codeguard._core.values import no_constant, unique_keys

_JSON_CURES = {
    ("'", "\u201c", "\u201d", "\u2018"): 'JSON needs straight double quotes (").',
    ("\xa0",): "Replace the non-breaking space with a plain one.",
    ("//", "/*", "#"): "JSON has no comments.",
    ("```",): "Remove the code fence.",
}


def read_text(path: str | os.PathLike[str], limit: int | None = None) -> str:
    """The text of a file with `\\n` line ends. `limit` is in bytes. A missing file raises OSError."""
    with open(path, "rb") as file:
        data = file.read(-1 if limit is None else limit + 1)
    if limit is not None and len(data) > limit:
        raise PolicyError(f"larger than the limit of {limit:,} bytes.", "Split it into smaller files.", path)
    return decode(data, str(path))


def decode(data: bytes, name: str) -> str:
    """Text with `\\n` line ends, from UTF-8. UTF-16 can pass for that, but for its zero bytes."""
    try:
        return unix_lines(data.replace(b"\0", b"\xff").decode())
    except UnicodeDecodeError as error:
        line = 1 + data.count(b"\n", 0, error.start)
        raise PolicyError(
            "this is not UTF-8 text.", "Open the file and save it as UTF-8.", f"{name}:{line}"
        ) from None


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
        before, rest = text[: error.pos].rstrip(), text[error.pos :]
        hint = next((cure for starts, cure in _JSON_CURES.items() if rest.startswith(starts)), "")
        if before.endswith(",") and rest.startswith(("]", "}")):
            hint = "Remove the comma after the last item."
        place = f"{name}:{first_line + error.lineno - 1}"
        raise PolicyError(f"not valid JSON: {error.msg} (column {error.colno}).", hint, place) from None
    except (ValueError, RecursionError) as error:
        place = name if "\n" in text.strip() else f"{name}:{first_line}"
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise PolicyError(f"not valid JSON: {cause}.", place=place) from None


def read_data(path: str | os.PathLike[str], limit: int | None = None) -> Any:
    """Plain data from a `.json` file, or from YAML under any other name."""
    load = load_json if Path(path).suffix.lower() == ".json" else load_yaml
    return load(read_text(path, limit), str(path))


def numbered_jsonl(path: str | os.PathLike[str]) -> Iterator[tuple[int, Any]]:
    """(line number, value) for each line of a JSON Lines file."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if (text := unix_lines(line)).strip():
            yield number, load_json(text, str(path), first_line=number)


def did_you_mean(word: object, known: Iterable[str]) -> str:
    """The end of an error message: the nearest known name, or else the choices."""
    import difflib

    names = list(known)
    swapped = [name for name in names if sorted(name) == sorted(str(word))]  # Too unlike, if it is short.
    if close := difflib.get_close_matches(str(word).lower(), names, 1, 0.7) or swapped:
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else '.'}"
