"""The seeds, the toolboxes' examples and the user's store, searched as one."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from codeguard._compiler.memory.example import Example
from codeguard._compiler.memory.folder import Entry, Folder, comparable
from codeguard._core.errors import PolicyError, StoreError
from codeguard._core.toolbox import Toolbox
from codeguard._files.paths import data_dir

ALWAYS_LOADED = frozenset({"core", "history"})
# A large store is first narrowed by its rules' openings: distance is much faster up to 64 characters.
_SHORTLIST = 500
_OPENING = 64
# Installed folders are scanned once for each process.
_shipped = cache(Folder)


class Match(NamedTuple):
    """`distance` is the Levenshtein distance over the longer text's length: 0 is the same, 1 unrelated."""

    example: Example
    origin: str
    distance: float


class Memory:
    """Reads nothing until it is asked, and sees what other processes add. Safe to share between threads."""

    def __init__(self, shipped: Sequence[Folder] = (), store: Folder | None = None) -> None:
        self._store = store
        # The owner's own come first, and so win a tie.
        self._folders = [store, *shipped] if store else list(shipped)

    def nearest(self, text: str, k: int, toolboxes: Collection[str]) -> list[Example]:
        """The k examples nearest to `text`, nearest first, of those that need no other toolboxes."""
        return [match.example for match in self.search(text, k, toolboxes)]

    def search(self, text: str, k: int, toolboxes: Collection[str]) -> list[Match]:
        ranked: list[tuple[float, int, str]] = []
        for place, folder in enumerate(self._folders):
            entries = _usable(folder.entries(), toolboxes)
            if len(entries) > _SHORTLIST + k:
                entries = [entry for _, entry in _closest(text, entries, _SHORTLIST + k, _OPENING)]
            ranked += [(distance, place, entry.name) for distance, entry in _closest(text, entries, k)]
        matches: list[Match] = []
        for distance, place, name in sorted(ranked):
            if len(matches) < k and (example := self._folders[place].read(name)):
                matches.append(Match(example, self._folders[place].origin, distance))
        return matches

    def examples(self, *, own: bool = False) -> Iterator[tuple[Example, str]]:
        """Every example with its origin, or only those in the store."""
        for folder in self._folders:
            if folder is self._store or not own:
                read = (folder.read(entry.name) for entry in folder.entries())
                yield from ((example, folder.origin) for example in read if example)

    @property
    def can_add(self) -> bool:
        return self._store is not None

    def add(self, example: Example) -> None:
        """Keep `example` in the store, in place of any with its id."""
        if self._store is None:
            raise StoreError("memory is switched off, so nothing can be added to it.")
        self._store.write(example)

    def forget(self, id: str) -> None:
        if self._store and self._store.remove(id):
            return
        if any(folder.files(id) for folder in self._folders):
            raise StoreError(
                f"{id} is installed with codeguard or a toolbox, and cannot be forgotten. "
                "Guard(memory=False) compiles without any examples."
            )
        raise StoreError(f"there is no memory {id!r}. `codeguard memory list --own` shows the ids.")


def _closest(text: str, entries: list[Entry], k: int, length: int | None = None) -> list[tuple[float, Entry]]:
    texts = [entry.text[:length] for entry in entries]
    found = process.extract(comparable(text)[:length], texts, scorer=Levenshtein.normalized_distance, limit=k)
    return [(distance, entries[index]) for _, distance, index in found]


def _usable(entries: list[Entry], toolboxes: Collection[str]) -> list[Entry]:
    loaded = ALWAYS_LOADED.union(toolboxes)
    met = {needs for needs in {entry.toolboxes for entry in entries} if loaded.issuperset(needs.split())}
    return [entry for entry in entries if entry.toolboxes in met]


def open_memory(
    spec: Memory | str | os.PathLike[str] | Literal[False] | None, toolboxes: Iterable[Toolbox] = ()
) -> Memory:
    """The seeds and the toolboxes' examples, with the user's store (None) or a folder. False is no memory."""
    if isinstance(spec, Memory):
        return spec
    if spec is False:
        return Memory()
    if spec is not None and (not isinstance(spec, str | os.PathLike) or spec == ""):
        raise PolicyError(f"memory must be a folder, None for your own store, or False; not {spec!r}.")
    path = data_dir() / "memory" if spec is None else Path(spec).expanduser().absolute()
    if spec is not None and os.path.isfile(path):
        raise PolicyError(f"{spec}: memory must be a folder of YAML files, and this is a file.")
    import codeguard_memory

    shipped = [_shipped(Path(codeguard_memory.__file__).parent, "seed")]
    shipped += [_shipped(Path(toolbox.examples), toolbox.name) for toolbox in toolboxes if toolbox.examples]
    return Memory(shipped, Folder(path, "user", indexed=True))
