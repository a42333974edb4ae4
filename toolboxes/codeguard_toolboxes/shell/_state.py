"""What is known of a shell's working directory and variables at one point of a line."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ._calls import SOMEWHERE, START, Word, is_glob, locate

_MOST_FOLDERS = 16
# Facts that are kept among the variables, under names that no variable can have.
USUAL_TMPDIR, TOP_LEVEL, PIPEFAIL = "(usual TMPDIR)", "(top level)", "(pipefail)"
INHERITED = (USUAL_TMPDIR, TOP_LEVEL)


class Globbed(str):
    """The value of a variable that holds some file's name, given as a glob that covers it."""


@dataclass(frozen=True)
class State:
    # Every folder that the shell may be in, the likeliest first: a `cd` can fail.
    folders: tuple[str, ...] = (START,)
    variables: Mapping[str, str] = field(default_factory=lambda: {"HOME": "~"})
    # This point lies after an `exit`.
    dead: bool = False

    @property
    def values(self) -> Mapping[str, str]:
        sure = len(self.folders) == 1 and not self.folders[0].startswith(SOMEWHERE)
        here = Globbed(self.folders[0]) if is_glob(self.folders[0]) else self.folders[0]
        return {"PWD": here, **self.variables} if sure else self.variables

    def assign(self, name: str, value: str) -> "State":
        return replace(self, variables={**self.variables, name: value})

    def forget(self, names: Iterable[str]) -> "State":
        gone = set(names)
        return replace(self, variables={k: v for k, v in self.variables.items() if k not in gone})

    def enter(self, target: Word) -> "State":
        if not target.known or target.glob:
            return replace(self, folders=(f"{SOMEWHERE}/{target.text}",))
        return replace(self, folders=tuple(dict.fromkeys(locate(target, f) for f in self.folders)))

    def in_new_shell(self) -> "State":
        return self.forget(self.variables.keys() - {"HOME", *INHERITED})

    def given(self, arguments: Sequence[Word], first: int) -> "State":
        """With these as the positional parameters, from number `first` on."""
        state = self.forget(name for name in self.variables if name.isdigit() and int(name) >= first)
        for number, word in enumerate(arguments, first):
            if word.splits or (word.glob and number - first < len(arguments) - 1):
                break
            if word.known:
                state = state.assign(str(number), Globbed(word.text) if word.glob else word.text)
        return state


UNKNOWN = State((SOMEWHERE,), {})


def _same(one: str | None, other: str) -> bool:
    return one == other and type(one) is type(other)


def either(*states: State) -> State:
    """What holds whichever of these states the shell is in."""
    first, *others = [state for state in states if not state.dead] or states[:1]
    folders = tuple(dict.fromkeys(folder for state in (first, *others) for folder in state.folders))
    shared = {k: v for k, v in first.variables.items() if all(_same(s.variables.get(k), v) for s in others)}
    lost = len(folders) > _MOST_FOLDERS or any(folder.startswith(SOMEWHERE) for folder in folders)
    return State((SOMEWHERE,) if lost else folders, shared, first.dead)
