"""The library's one hash of names, keys and contents."""

import hashlib
import json
from typing import Any

from codeguard._core.values import jsonable


def digest(value: Any, length: int = 32) -> str:
    """The first hexadecimal digits of a SHA-256: of bytes or text as they are, and of all else as JSON.

    Compiled files and stores hold these, so the result for a value must never change.
    """
    if not isinstance(value, str | bytes):
        try:
            value = json.dumps(value, sort_keys=True, default=_stable)
        except TypeError:  # Keys of mixed types have no order.
            value = json.dumps(value, default=_stable)
    data = value.encode(errors="surrogatepass") if isinstance(value, str) else value
    return hashlib.sha256(data).hexdigest()[:length]


def _stable(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    return jsonable(value) if hasattr(value, "__dataclass_fields__") else str(value)
