"""Whether this machine has the disk and the memory for a model, found out before either runs short."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from codeguard._core.errors import ModelError

# What llama.cpp needs besides the weights: the context, and buffers.
WORKING_BYTES = 700_000_000

# Linux tells what is free, and what a container may use. Other systems swap, where Linux would kill.
_MEMINFO = Path("/proc/meminfo")
_CONTAINER_LIMITS = [Path("/sys/fs/cgroup", name) for name in ("memory.max", "memory/memory.limit_in_bytes")]


def gigabytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB"


def need_disk(folder: Path, size: int, model: str) -> None:
    if (free := shutil.disk_usage(folder).free) < size:
        raise ModelError(
            f"{model} needs {gigabytes(size)} of disk, and {folder} has {gigabytes(free)} free. "
            "Make room, or name another folder in CODEGUARD_MODELS_DIR."
        )


def need_memory(weights: int, model: str) -> None:
    limits = []
    with suppress(OSError):
        kilobytes = re.findall(r"(?m)^(?:MemAvailable|SwapFree): +(\d+)", _MEMINFO.read_text("ascii"))
        limits += [1024 * sum(map(int, kilobytes))] if len(kilobytes) == 2 else []
    for file in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # It holds "max" if there is no limit.
            limits.append(int(file.read_text("ascii")))
    if limits and min(limits) < weights + WORKING_BYTES:
        raise ModelError(
            f"{model} needs {gigabytes(weights + WORKING_BYTES)} of memory, and {gigabytes(min(limits))} is "
            "available. Free some, or name a hosted model, as in CODEGUARD_MODEL=openai/gpt-5."
        )
