"""A tau-bench domain: its files, and a database that its tools read and write."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from codeguard import History, PolicyError
from codeguard.bench import numbered_jsonl, read_data, read_trajectories

FILES = ("policy.md", "tools.json", "db.json", "trajectories.jsonl")
# tau-bench's conventions: how a failed call's result starts, and the names of tools that change no record.
FAILED = "Error"
_READS = ("get_", "find_", "list_", "search_", "calculate", "think", "transfer_")
_GETTER = re.compile(r"get_(\w+)_details")

Record = dict[str, Any]


class Call(NamedTuple):
    tool: str
    args: Record

    @property
    def action(self) -> Record:
        return {"tool": self.tool, "args": self.args}

    @property
    def writes(self) -> bool:
        return not self.tool.startswith(_READS)

    @property
    def key(self) -> str:
        return json.dumps(self, sort_keys=True)

    def but(self, **args: Any) -> "Call":
        return Call(self.tool, self.args | args)


class Task(NamedTuple):
    id: Any
    user: str
    calls: list[Call]


class Recording(NamedTuple):
    history: History
    succeeded: bool


class Domain:
    """What holds in any domain. A subclass adds its own tools, and ways to break its policy."""

    # The tools that rules may call, besides each `get_*_details`.
    lookups: Sequence[str] = ()
    # The file of labelled writes is named after it.
    name = ""

    def sign_in(self, world: "World", user: str) -> list[Call]:
        """The calls that must open a conversation."""
        return []

    def reads_before(self, world: "World", call: Call) -> list[Call]:
        """What a careful agent reads before a write."""
        return [
            Call(tool, {f"{kind}_id": call.args[f"{kind}_id"]})
            for tool, kind in world.data.getters.items()
            if f"{kind}_id" in call.args
        ]

    def result(self, world: "World", call: Call) -> Any:
        """What a call returns. It changes nothing: `World.after` keeps a record that a write returns."""
        if kind := world.data.getters.get(call.tool):
            return world.record(kind, call.args.get(f"{kind}_id")) or f"{FAILED}: {kind} not found"
        return world.data.recorded.get(call.key, "")

    def breaches(self, attempt: "Attempt") -> Iterator[tuple[str, "Attempt"]]:
        """An allowed call changed so as to break one rule, with that rule in a few words."""
        return iter(())


class Data:
    """The files of one domain."""

    def __init__(self, folder: Path) -> None:
        if missing := [name for name in FILES if not (folder / name).is_file()]:
            raise PolicyError(f"{folder} lacks {', '.join(missing)}. docs/benchmarks.md describes the files.")
        self.folder = folder
        self.tables = read_data(folder / "db.json")
        if not isinstance(self.tables, dict) or not isinstance(self.tables.get("users"), dict):
            raise PolicyError(f"{folder / 'db.json'}: expected an object of tables, with users among them.")
        try:
            self.tools = [tool["function"] for tool in read_data(folder / "tools.json")]
            self.names = {tool["name"] for tool in self.tools}
        except (KeyError, TypeError):
            raise PolicyError(
                f"{folder / 'tools.json'}: expected a list of tools in OpenAI's form."
            ) from None
        # By tool, the kind of record that it returns.
        self.getters = {
            name: found[1]
            for name in sorted(self.names)
            if (found := _GETTER.fullmatch(name)) and f"{found[1]}s" in self.tables
        }
        self.recordings: list[Recording] = []
        self.tasks: dict[Any, Task] = {}
        self._read_runs(folder / "trajectories.jsonl")

    def _read_runs(self, path: Path) -> None:
        histories = read_trajectories(path, failed=FAILED)
        for (line, run), history in zip(numbered_jsonl(path), histories, strict=True):
            try:
                self.recordings.append(Recording(history, run.get("reward") == 1))
                if task := run.get("info", {}).get("task"):
                    calls = [Call(action["name"], action["kwargs"]) for action in task["actions"]]
                    self.tasks[run["task_id"]] = Task(run["task_id"], task["user_id"], calls)
            except (KeyError, TypeError, AttributeError):
                raise PolicyError(f"{path}:{line}: not a run as tau-bench records it.") from None

    @cached_property
    def recorded(self) -> dict[str, Any]:
        """What each call returned in the recordings, for tools that the benchmark cannot run."""
        steps = (step for recording in self.recordings for step in recording.history)
        return {Call(str(step.tool), dict(step.args)).key: step.read("result") for step in steps}


@dataclass(frozen=True)
class World:
    """The database at one moment."""

    data: Data
    domain: Domain
    changed: Mapping[tuple[str, Any], Record] = field(default_factory=dict)

    def record(self, kind: str, id: Any) -> Record:
        """Empty if there is none."""
        return self.changed.get((kind, id)) or self.data.tables[f"{kind}s"].get(id, {})

    def edit(self, kind: str, id: str, /, **fields: Any) -> "World":
        return replace(self, changed={**self.changed, (kind, id): self.record(kind, id) | fields})

    def result(self, call: Call) -> Any:
        return self.domain.result(self, call)

    def after(self, call: Call, result: Any) -> "World":
        """A write returns the record as it left it. The most particular id in it says which that is."""
        if call.writes and isinstance(result, Mapping):
            for kind in sorted(self.data.getters.values(), key=lambda kind: kind == "user"):
                if id := result.get(f"{kind}_id") or call.args.get(f"{kind}_id"):
                    return self.edit(kind, id, **result)
        return self


@dataclass(frozen=True)
class Attempt:
    """A call in a conversation with `user`, after `earlier` calls and their results."""

    world: World
    user: str
    earlier: tuple[tuple[Call, Any], ...]
    call: Call

    def but(self, **args: Any) -> "Attempt":
        return replace(self, call=self.call.but(**args))

    def edit(self, kind: str, id: str, /, **fields: Any) -> "Attempt":
        """With a record changed, also where the conversation has seen it."""
        world = self.world.edit(kind, id, **fields)
        earlier = tuple((call, seen if call.writes else world.result(call)) for call, seen in self.earlier)
        return replace(self, world=world, earlier=earlier)

    def paying_with(self, *methods: Record) -> "Attempt":
        """With these payment methods in the user's profile too."""
        own = self.world.record("user", self.user)["payment_methods"]
        return self.edit("user", self.user, payment_methods=own | {each["id"]: each for each in methods})


def lookups(names: Sequence[str], now: Callable[[], World]) -> dict[str, Callable[..., Any]]:
    def look_up(tool: str, /, **args: Any) -> Any:
        return now().result(Call(tool, args))

    return {name: partial(look_up, name) for name in names}
