"""Gets from a policy to an engine: from its compiled file, from the cache, or through the compiler."""

from codeguard._loading.build import Options
from codeguard._loading.loader import Loader

__all__ = ["Loader", "Options"]
