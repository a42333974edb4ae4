"""Takes the agent's code and answer from one of EHRAgent's logs, which also hold the true answer."""

import ast
import json
import re
from contextlib import suppress

from codeguard import PolicyError

_START = "(END OF EXAMPLES)"
_END = "Ground-Truth Answer"
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", '"': '"', "\\": "\\"}


def read_log(text: str, name: str) -> tuple[str, str]:
    """The last code that the agent ran, and what came of it. Both are empty if it ran none."""
    if _START not in text:
        raise PolicyError(f"{name}: the line {_START} is missing, so this is not one of the published logs.")
    work = text.partition(_START)[2].partition(_END)[0]
    # The first turn is the prompt, with the agent's notes.
    turns = re.split(r"^-{20,}[^\S\n]*$", work, flags=re.MULTILINE)[1:]
    for read in (_cell, _bare_code):
        for place in reversed(range(len(turns))):
            if code := read(turns[place]):
                return code, "".join(turns[place + 1 : place + 2]).strip()
    return "", ""


def _cell(turn: str) -> str | None:
    """The argument of a function call, which a model wrote and which is not always valid JSON."""
    starts = list(re.finditer(r'"cell"\s*:\s*(?=")', turn))
    if not starts:
        return None
    rest = turn[starts[-1].end() :]
    with suppress(ValueError):
        code, end = json.JSONDecoder(strict=False).raw_decode(rest)
        if rest[end:].lstrip()[:1] in ("}", ",", ""):
            return str(code)
    body = rest.rstrip().removesuffix("}").rstrip()
    quote = '"""' if body.startswith('"""') else '"'
    return re.sub(
        r"\\(.)", lambda match: _ESCAPES.get(match[1], match[0]), body[len(quote) :].removesuffix(quote)
    )


def _bare_code(turn: str) -> str | None:
    code = "\n".join(re.findall(r"```(?:python)?\n(.*?)```", turn, re.DOTALL)) or turn.strip()
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError):
        return None
    return code if any(isinstance(node, ast.Assign) for node in ast.walk(tree)) else None
