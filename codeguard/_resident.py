"""The process that keeps a hook's rules loaded. It answers one event at a time, and the store has its state.

It leaves when it is idle, when its socket is removed, and when code that it has loaded changes.
"""

import fcntl
import marshal
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from functools import lru_cache

_POLL_SECONDS = 1.0


def start(name: str, idle: float, seconds: float) -> None:
    """Listen on a socket in the current folder, in a new process, unless another one already does."""
    folder = os.open(".", os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        with socket.socket(socket.AF_UNIX) as probe, socket.socket(socket.AF_UNIX) as listener:
            if probe.connect_ex(name) == 0:
                return
            with suppress(FileNotFoundError):
                os.unlink(name)
            listener.bind(name)
            os.chmod(name, 0o600)
            listener.listen(128)
            path, inode = os.path.abspath(name), os.stat(name).st_ino
            if child := os.fork():
                with open(f"{name}.pid", "w", encoding="ascii") as file:
                    file.write(str(child))
            else:
                try:
                    _detach(listener.fileno())
                    _serve(listener, path, inode, idle, seconds)
                finally:
                    os._exit(0)
    finally:
        os.close(folder)


def _detach(keep: int) -> None:
    """The host waits until every copy of the hook's pipes is closed."""
    os.setsid()
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nothing, descriptor)
    os.closerange(3, keep)
    os.closerange(keep + 1, 1 << 12)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)


def _serve(listener: socket.socket, path: str, inode: int, idle: float, seconds: float) -> None:
    born, last = time.time_ns(), time.monotonic()
    listener.settimeout(min(idle, _POLL_SECONDS))
    connection = None
    while os.stat(path).st_ino == inode and time.monotonic() - last < idle:
        with suppress(TimeoutError):
            connection, _ = listener.accept()
            if _code_changed(born):
                break
            # A check that hangs ends the process, so that the next event gets a new one.
            signal.setitimer(signal.ITIMER_REAL, seconds + 1)
            with connection, suppress(OSError, EOFError):
                _answer(connection)
            signal.setitimer(signal.ITIMER_REAL, 0)
            last = time.monotonic()
    if os.stat(path).st_ino == inode:
        os.unlink(f"{path}.pid")
        os.unlink(path)


def _answer(connection: socket.socket) -> None:
    from codeguard._cli.hook import reply_to

    connection.sendall(b".")
    with connection.makefile("rb") as stream:
        words, here, environment, data = marshal.loads(stream.read())
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update(environment)
    os.chdir(here)
    try:
        connection.sendall(marshal.dumps(reply_to(words, data)))
    finally:
        os.chdir("/")


def _code_changed(since: int) -> bool:
    try:
        return any(os.stat(file).st_ctime_ns > since for file in _code_files(len(sys.modules)))
    except OSError:
        return True


@lru_cache(maxsize=1)
def _code_files(modules_loaded: int) -> list[str]:
    names = [name for name in list(sys.modules) if name.partition(".")[0] not in sys.stdlib_module_names]
    files = (getattr(sys.modules[name], "__file__", None) for name in names)
    return [file for file in files if isinstance(file, str) and os.path.isabs(file) and os.path.exists(file)]
