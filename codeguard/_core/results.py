"""The one reader of outcomes: what a call's result holds, and which status it earns."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from codeguard._core.failures import as_data, looks_failed, looks_unfinished
from codeguard._core.values import dumped

# How an application declares that a call had no effect: by a prefix of the result's text, by the type of
# the exception, by a test of the result, or by a list of these.
_Sign = str | type[BaseException] | Callable[[Any], bool]
Failure = _Sign | Sequence[_Sign] | None


def read_outcome(
    result: Any,
    failed: Callable[[Any], bool] | None = None,
    *,
    ok: bool | None = True,
    error: bool = False,
    action: Any = None,
) -> str:
    """The status of a call that returned or raised `result`. Only a fact gives "failed".

    The facts are `ok=False` and `failed`, which `failure_test` makes. `error` is a host's mark, such as
    MCP's `isError`, which does not say whether the call had its effect. `action` is the call, or its step.
    """
    if not ok:
        return "unknown" if ok is None else "failed"
    if failed is not None and failed(result):
        return "failed"
    if type(result) is str and len(result) < 100 and not error and _is_plain_success(result):
        return "ok"
    try:
        result = result if type(result) is dict else as_data(result)
        return "unknown" if error or looks_failed(result) or looks_unfinished(result, action) else "ok"
    except Exception:  # The call has run, whatever its result does when it is read.
        return "unknown"


@lru_cache(maxsize=1024)
def _is_plain_success(text: str) -> bool:
    """Most results are the same few short texts, which are a success whatever the call was."""
    return not (looks_failed(text) or looks_unfinished(text))


def failure_test(failed: Failure) -> Callable[[Any], bool] | None:
    """A declaration of failures, as a function of the result. Only its type can declare an exception."""
    if failed is None:
        return None
    signs = list(failed) if isinstance(failed, list | tuple | set | frozenset) else [failed]
    prefixes = tuple(sign for sign in signs if isinstance(sign, str) and sign)
    kinds = tuple(sign for sign in signs if isinstance(sign, type) and issubclass(sign, BaseException))
    tests = [sign for sign in signs if callable(sign) and not isinstance(sign, type)]
    if len(prefixes) + len(kinds) + len(tests) < len(signs):
        raise ValueError(
            '`failed` must be a prefix such as "Error", an exception type, a function, or a list of these'
        )

    def declared(result: Any) -> bool:
        if isinstance(result, BaseException):
            return isinstance(result, kinds)
        result = parse_result(result)
        return text_of(result).lstrip().startswith(prefixes) or any(test(result) for test in tests)

    return declared


def parse_result(result: Any) -> Any:
    """Frameworks hand over structured results as JSON text. Other text stays as it is."""
    if isinstance(result, str) and result.lstrip()[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            return json.loads(result, parse_constant=str)
    return result


def parse_record(result: Any) -> Any:
    """`parse_result` for a lookup, whose record may also come as Python prints it."""
    if isinstance(result := parse_result(result), str) and isinstance(data := as_data(result), dict | list):
        with suppress(TypeError):  # It holds what JSON cannot, such as the "..." of a shortened list.
            return parse_result(json.dumps(data))
    return result


def text_of(content: Any) -> str:
    """The text of a string, or of a list of content blocks."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    texts = []
    for part in map(dumped, content):
        if isinstance(part, Mapping) and part.get("type") in ("text", "input_text", "output_text"):
            part = part.get("text", part.get("content"))
        if isinstance(part, str):
            texts.append(part)
    return "\n".join(texts)
