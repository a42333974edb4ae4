"""Which failed requests are worth repeating, and when. The status decides, never the wording."""

import random
import re
from collections.abc import Iterator
from typing import Any

_RATE_LIMIT_RETRIES = 5
_PASSING_FAULT_RETRIES = 2
_FIRST_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 60.0


def diagnose(error: Exception, timeout: float) -> tuple[str, int]:
    """What to tell the user, and how many retries the fault deserves."""
    import httpx

    for cause in _causes(error):
        if isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout | httpx.UnsupportedProtocol):
            return "could not be reached; check the network and the address of its API", 0
        if isinstance(cause, httpx.TimeoutException):
            return f"did not answer within {timeout:g} s; raise CODEGUARD_TIMEOUT if it needs longer", 0
        if isinstance(cause, httpx.TransportError):
            return "dropped the connection; try again later", _PASSING_FAULT_RETRIES
    response = _response(error)
    status = None if response is None else response.status_code
    if status == 429 and "insufficient_quota" in _details(response).values():
        return "has used up its quota; check the account with its provider", 0
    if status == 429:
        return "is rate limited; try later or lower CODEGUARD_CONCURRENCY", _RATE_LIMIT_RETRIES
    if status is not None and (status in (408, 409) or status >= 500):
        futile = response.headers.get("x-should-retry") == "false"
        return "failed at its provider; try again later", 0 if futile else _PASSING_FAULT_RETRIES
    # None of the rest is retried, so words only choose the advice.
    text = str(error).lower()
    if status in (401, 403) or re.search(r"api[_ ]key|credentials", text):
        return "has no valid key; set its provider's variable, such as OPENAI_API_KEY", 0
    if re.search(r"context ?(length|window)", text):
        return "cannot read a prompt this long; split the policy or use a larger model", 0
    if status == 404 or "provider not provided" in text:
        return 'is not known; give a litellm name such as "openai/gpt-5", or "local"', 0
    return "refused the request", 0


def pause(error: Exception, tried: int) -> float:
    """Seconds to wait: as long as the provider asks, in a header or, as Gemini does, in the body."""
    asked: list[tuple[Any, float]] = []
    if (response := _response(error)) is not None:
        asked = [(response.headers.get("retry-after-ms"), 0.001), (response.headers.get("retry-after"), 1)]
        details = _details(response).get("details")
        if isinstance(details, list):
            asked += [(entry.get("retryDelay"), 1) for entry in details if isinstance(entry, dict)]
    for value, unit in asked:
        if found := re.fullmatch(r"(\d+(?:\.\d+)?)s?", str(value)):
            return min(float(found[1]) * unit, _LONGEST_PAUSE_SECONDS)
    return min(_FIRST_PAUSE_SECONDS * 2.0**tried * random.uniform(1, 1.5), _LONGEST_PAUSE_SECONDS)


def _causes(error: BaseException) -> Iterator[BaseException]:
    cause = error.__cause__ or error.__context__
    for _ in range(10):
        if cause is None:
            return
        yield cause
        cause = cause.__cause__ or cause.__context__


def _response(error: Exception) -> Any:
    """What the server answered, if it did. litellm's own errors carry made-up statuses."""
    import httpx

    return next(
        (cause.response for cause in _causes(error) if isinstance(cause, httpx.HTTPStatusError)), None
    )


def _details(response: Any) -> dict[str, Any]:
    try:
        return dict(response.json()["error"])
    except (ValueError, LookupError, TypeError, RuntimeError):
        return {}
