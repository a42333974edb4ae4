"""From a domain's policy to a compiled file, by the commands that its owner would type."""

import json
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from codeguard import CodeguardError
from codeguard_benchmarks.tau.world import World

_MOST_COMPILES = 3
_REASON = ("--reason", "accepted unread by the benchmark")


def draft(world: World, folder: Path) -> Path:
    data, policy = world.data.folder.absolute(), folder / "guard.md"
    names = [*world.data.getters, *world.domain.lookups]
    _codeguard(
        *("init", policy, "--from", data / "trajectories.jsonl"),
        *("--rules", data / "policy.md", "--tools", data / "tools.json"),
        *(word for name in names for word in ("--lookup", name)),
    )
    return policy


def compile_cleanly(policy: Path, model: str | None, accept: bool) -> dict[str, Any]:
    """With `accept`, each question that a compile raises is answered in the code's favour, and counted."""
    command = ["compile", str(policy), "--json", *(("--model", model) if model else ())]
    usages: list[dict[str, Any]] = []
    answers: list[str] = []
    for _ in range(_MOST_COMPILES):
        facts = json.loads(_codeguard(*command, fine=(0, 1)))
        usages += [facts["usage"]] if facts["usage"]["calls"] else []
        if facts["ok"]:
            return {"compiles": usages, "answers": answers, "sentences": facts["sentences"]}
        flagged = [rule["id"] for rule in facts["rules"] if rule["flags"]]
        waive = any(sentence["status"] == "unenforceable" for sentence in facts["sentences"])
        if not accept:
            break
        if flagged or waive:
            answers += [doubt["text"] for doubt in facts["doubts"]]
            answers += ["Go without the sentences that cannot be enforced?"] * waive
            _codeguard("accept", policy, *flagged, *["--unenforceable"] * waive, *_REASON)
    left = [*facts["failures"], *(doubt["text"] for doubt in facts["doubts"])]
    raise CodeguardError(f"{policy} does not compile cleanly: {'; '.join(left)}")


def _codeguard(*words: str | Path, fine: tuple[int, ...] = (0,)) -> str:
    """Its progress and errors go to our own stderr."""
    program = Path(sysconfig.get_path("scripts"), "codeguard")
    done = subprocess.run([program, *words], stdout=subprocess.PIPE, encoding="utf-8", check=False)
    if done.returncode not in fine:
        raise CodeguardError(f"codeguard {words[0]} failed.")
    return done.stdout
