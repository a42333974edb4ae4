"""What a tool's result holds, and whether it reports a failure."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

# How an application declares failures: one or more prefixes of the result's text, or a test of the result.
Failure = str | Sequence[str] | Callable[[Any], bool] | None

_FAILED_TEXT = re.compile(
    r"\W{0,3}(?:\w*(?:error|exception)\s*[:>]|error\b|fail(?:ed|ure)\b|fatal:|traceback \(|tool_use_error"
    r"|(?:permission|access) denied|could not\b|unable to\b|returncode>-?[1-9])",
    re.IGNORECASE,
)
_FAILED_STATES = ("error", "failed", "failure", "declined", "denied", "rejected", "timeout", "bounced")


def parse_result(result: Any) -> Any:
    """Frameworks hand over structured results as JSON text. Other text stays as it is."""
    if isinstance(result, str) and result.lstrip()[:1] in ("{", "["):
        import json

        try:
            return json.loads(result, parse_constant=str)
        except (ValueError, RecursionError):
            pass
    return result


def failure_test(failed: Failure) -> Callable[[Any], bool]:
    """A declaration of failures, as a function of the result."""
    if callable(failed):
        return failed
    prefixes = (failed,) if isinstance(failed, str) else tuple(failed or ())
    if not all(isinstance(prefix, str) and prefix for prefix in prefixes):
        raise ValueError('`failed` must be a prefix such as "Error", a list of prefixes, or a function')
    return lambda result: isinstance(result, str) and result.lstrip().startswith(prefixes)


def looks_failed(result: Any) -> bool:
    """Whether a result plainly reports a failure, though nobody declared it as one.

    This is only ever used to withhold credit for a success, never to release a reservation.
    """
    result = parse_result(result)
    if isinstance(result, str):
        return _FAILED_TEXT.match(result.lstrip()) is not None
    if not isinstance(result, Mapping):
        return result is False
    return (
        any(result.get(key) for key in ("error", "is_error", "isError"))
        or any(result.get(key) is False for key in ("ok", "success"))
        or any(result.get(key) not in (None, 0, "0") for key in ("returncode", "exit_code"))
        or str(result.get("status")).lower() in _FAILED_STATES
        or any(
            isinstance(code := result.get(key), int) and 400 <= code < 600
            for key in ("status", "status_code")
        )
    )
