"""What to say when a framework is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around a framework's imports."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f'this needs the {extra} extra ({error}). Run: pip install "codeguard-policy[{extra}]"',
            name=error.name,
        ) from error
