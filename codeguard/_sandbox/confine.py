"""Takes from the current process all that a worker does not need, as far as the OS allows."""

import os
import sys
from contextlib import suppress

MEMORY_BYTES = 1 << 30

_CLONE_NEWUSER, _CLONE_NEWNET = 0x10000000, 0x40000000
_PR_SET_NO_NEW_PRIVS = 38
_LANDLOCK_CREATE_RULESET, _LANDLOCK_RESTRICT_SELF = 444, 446
_EVERY_FILE_RIGHT = (1 << 13) - 1


def confine() -> None:
    """After this the process can use its open pipes and its memory, and can import nothing more."""
    if sys.platform != "win32":
        import resource

        if sys.platform == "linux":
            with suppress(ImportError, OSError, AttributeError):
                _confine_linux()
        # Without descriptors to spare, neither a file nor a socket can be opened.
        limits = {"AS": MEMORY_BYTES, "FSIZE": 0, "CORE": 0, "NPROC": 0, "NOFILE": 0}
        for name, limit in limits.items():
            with suppress(ValueError, OSError):
                resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (limit, limit))


def _confine_linux() -> None:
    import ctypes

    libc = ctypes.CDLL(None)
    # No network, and no privilege with which even root could raise its limits again.
    libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNET)
    libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    # A Landlock rule set that grants nothing also stops deleting and renaming, which need no descriptor.
    rights = ctypes.c_uint64(_EVERY_FILE_RIGHT)
    ruleset = libc.syscall(_LANDLOCK_CREATE_RULESET, ctypes.byref(rights), ctypes.c_size_t(8), 0)
    if ruleset >= 0:
        libc.syscall(_LANDLOCK_RESTRICT_SELF, ruleset, 0)
        os.close(ruleset)
