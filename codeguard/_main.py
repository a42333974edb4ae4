"""The `codeguard` program. A hook's event goes to a resident process, and all else to the command line.

This runs before every tool call of a coding agent, so it imports only what is built into the interpreter.
"""

import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hashlib import blake2b
    from signal import ITIMER_REAL, SIGALRM, setitimer, signal
    from socket import AF_UNIX, SHUT_WR, socket
    from typing import NoReturn
elif os.name == "posix":
    from _blake2 import blake2b
    from _signal import ITIMER_REAL, SIGALRM, setitimer, signal
    from _socket import AF_UNIX, SHUT_WR, socket

_NO_EVENT = {"--settings", "--compile", "--save-tools", "--help", "-h"}
# A resident process keeps what it has read of these.
_SETTINGS = ("CODEGUARD_", "PYTHON", "XDG_", "PG", "HOME", "TMPDIR", "TZ")


def main() -> None:
    words = sys.argv[1:]
    options = dict(_options(words))
    if words[:1] == ["hook"] and not _NO_EVENT & options.keys() and os.name == "posix" and not os.isatty(0):
        _hook(words[1:], options.get("--timeout", "30"))
    from codeguard._cli import main

    main()


def _options(words: list[str]) -> list[tuple[str, str]]:
    pieces = [piece for word in words for piece in word.split("=", 1)]
    return list(zip(pieces, [*pieces[1:], ""], strict=False))


def _hook(words: list[str], timeout: str) -> None:
    """Answer and exit. It returns, with standard input unread, if no resident process is to be had."""
    try:
        seconds, idle = float(timeout), float(os.environ.get("CODEGUARD_HOOK_IDLE") or 900)
        if not (0.1 <= seconds <= 3600 and idle > 0):
            return
        # Hosts let a call through if its hook times out.
        signal(SIGALRM, lambda *_: _leave(2, "", f"codeguard: no answer within {seconds:g} s\n"))
        setitimer(ITIMER_REAL, seconds)
        here = os.getcwd()
        folder, name = _address(words, here)
        os.chdir(folder)  # A socket's path must be short.
        try:
            connection = _greeted(name) or _started(name, idle, seconds)
        finally:
            os.chdir(here)
    except (ValueError, OSError):
        return
    if connection is None:
        return
    try:
        connection.sendall(marshal.dumps((words, here, dict(os.environ), sys.stdin.buffer.read())))
        connection.shutdown(SHUT_WR)
        status, output, errors = marshal.loads(b"".join(iter(lambda: connection.recv(1 << 16), b"")))
    except Exception:
        _leave(2, "", "codeguard: the resident process gave no answer. Try again.\n")
    _leave(status, output, errors)


def _address(words: list[str], here: str) -> tuple[str, str]:
    """A folder that is this user's alone, and the name of the socket for this project and these settings."""
    cache = os.environ.get("CODEGUARD_CACHE_DIR") or os.path.expanduser("~/.cache/codeguard")
    folder = os.path.join(cache, "hooks")
    os.makedirs(folder, 0o700, exist_ok=True)
    status = os.lstat(folder)
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(folder)
    settings = sorted(pair for pair in os.environ.items() if pair[0].startswith(_SETTINGS))
    identity = [sys.executable, __file__, words, os.environ.get("CLAUDE_PROJECT_DIR", here), settings]
    return folder, blake2b(ascii(identity).encode(), digest_size=12).hexdigest()


def _greeted(name: str) -> "socket | None":
    """A resident process greets once it is ready and current, so one that is leaving loses no event."""
    connection = socket(AF_UNIX)
    try:
        connection.connect(name)
        return connection if connection.recv(1) else None
    except OSError:
        return None


def _started(name: str, idle: float, seconds: float) -> "socket | None":
    from codeguard._resident import start

    start(name, idle, seconds)
    return _greeted(name)


def _leave(status: int, output: str, errors: str) -> "NoReturn":
    try:
        for stream, text in ((sys.stdout, output), (sys.stderr, errors)):
            stream.write(text)
            stream.flush()
    except BaseException:
        status = 2
    os._exit(status)
