"""Messages between the host and a worker process."""

import io
import pickle
from collections.abc import Callable
from typing import Any

MESSAGE_BYTES = 256 << 20


class _DataOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in (("decimal", "Decimal"), ("builtins", "Ellipsis")):
            raise pickle.UnpicklingError(f"the worker sent a {module}.{name}, which is not plain data")
        return super().find_class(module, name)


def encode(message: Any) -> bytes:
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(body).to_bytes(8, "big") + body


def receive(read: Callable[[int], bytes], *, trusted: bool) -> Any:
    """Read one message. The host does not trust a worker, so it accepts only plain data from one."""
    size = int.from_bytes(_exactly(read, 8), "big")
    if size > MESSAGE_BYTES:
        raise EOFError("a message between host and worker is too large")
    body = _exactly(read, size)
    return pickle.loads(body) if trusted else _DataOnly(io.BytesIO(body)).load()


def _exactly(read: Callable[[int], bytes], size: int) -> bytes:
    parts = []
    while size:
        parts.append(read(size))
        if not parts[-1]:
            raise EOFError("the other process ended")
        size -= len(parts[-1])
    return b"".join(parts)
