"""Toolboxes: the trusted functions that rules may call."""

import inspect
import math
import os
import re
import typing
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict, TypeVar, Unpack, overload

from codeguard._core import limits
from codeguard._core.errors import PolicyError

Member = Callable[..., Any]
T = TypeVar("T", bound=Member)
Samples = Callable[[list[str]], Iterable[Mapping[str, Any]]]

LOOKUPS = "lookups"
_MARK = "__codeguard_toolbox__"


@dataclass(frozen=True)
class Function:
    """One function of a loaded toolbox."""

    name: str
    call: Member
    live: bool
    judgement: bool
    # None runs it on the thread of the check, with no deadline.
    timeout: float | None
    # The name of the agent's own tool, if it is one. `call` then answers from the policy's fixtures.
    lookup: str = ""
    private: bool = True

    @cached_property
    def inspected(self) -> inspect.Signature:
        return inspect.signature(self.call)

    @cached_property
    def signature(self) -> str:
        """As in a `def` line, such as `age_days(order_id: str) -> int`, the same on every Python."""
        parts: list[str] = []
        for parameter in self.inspected.parameters.values():
            if parameter.kind is parameter.KEYWORD_ONLY and not any(p.startswith("*") for p in parts):
                parts.append("*")
            stars = "*" * (parameter.kind is parameter.VAR_POSITIONAL)
            stars += "**" * (parameter.kind is parameter.VAR_KEYWORD)
            default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
            parts.append(f"{stars}{parameter.name}: {type_name(parameter.annotation)}{default}")
        return f"{self.name}({', '.join(parts)}) -> {type_name(self.inspected.return_annotation)}"

    @cached_property
    def owes_result(self) -> bool:
        """Whether its annotation plainly rules out None."""
        name = type_name(self.inspected.return_annotation)
        return bool(re.fullmatch(r"bool|int|float|Decimal|str|(list|dict|set|tuple)(\[.*\])?", name))

    @property
    def doc(self) -> str:
        return inspect.getdoc(self.call) or ""


@dataclass(frozen=True)
class Toolbox:
    """A named set of functions, made by `toolbox`."""

    name: str
    description: str
    members: tuple[Member, ...]
    examples: Path | None = None
    timeout: float | None = None
    live: bool | frozenset[str] = True
    judgement: bool = False
    samples: Samples | None = None
    # The live functions whose results the agent is not told; None for all.
    private: frozenset[str] | None = None
    # The files that its settings name.
    files: tuple[Path, ...] = ()
    lookups: bool = False

    @cached_property
    def functions(self) -> Mapping[str, Function]:
        return {member.__name__: self._function(member) for member in self.members}

    def _function(self, member: Member) -> Function:
        live = self.live if isinstance(self.live, bool) else member.__name__ in self.live
        # A bundled function that only calculates bounds its own work, and a thread would cost more than it.
        bounded = not live and str(member.__module__).startswith("codeguard_toolboxes.")
        timeout = self.timeout or (math.inf if bounded else limits.TOOLBOX_SECONDS)
        deadline = None if timeout == math.inf else timeout
        private = self.private is None or member.__name__ in self.private
        lookup = vars(member)["tool"] if self.lookups else ""
        return Function(member.__name__, member, live, self.judgement, deadline, lookup, private)

    def describe(self) -> str:
        """The functions as a model is shown them, with the fields of the records that they return."""
        records: dict[str, str] = {}
        parts = []
        for function in self.functions.values():
            _collect_records(function.inspected.return_annotation, records)
            doc = function.doc.replace("\n", "\n    ").replace("\n    \n", "\n\n")
            parts.append(f'def {function.signature}:\n    """{doc}"""')
        return "\n\n".join([*records.values(), *parts])


class _Options(TypedDict, total=False):
    description: str | None
    examples: str | os.PathLike[str] | None
    timeout: float | None
    live: bool | Collection[str]
    judgement: bool
    samples: Samples | None
    private: Collection[str] | None


@overload
def toolbox(member: T, /) -> T: ...
@overload
def toolbox(*, name: str | None = ..., **options: Unpack[_Options]) -> Callable[[T], T]: ...
@overload
def toolbox(member: Member, /, *members: Member, name: str, **options: Unpack[_Options]) -> Toolbox: ...
def toolbox(
    *members: Member,
    name: str | None = None,
    description: str | None = None,
    examples: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    live: bool | Collection[str] = True,
    judgement: bool = False,
    samples: Samples | None = None,
    private: Collection[str] | None = None,
) -> Any:
    """Make a toolbox of a function, of a class's public methods, or of several functions under a `name`.

    Every function needs type annotations and a docstring: they are all that the compiler sees of it.
    A class's settings are the keywords of its `__init__`.

    `examples` is a folder of memory examples. `timeout` bounds each call: 10 seconds by default, and none
    with `math.inf`. `live` says which functions read a changing system, so that their results are logged,
    are hidden from the agent, and can be supplied by a case. `private` names the only ones to hide.
    `judgement` marks verdicts that used this toolbox as resting on a model's judgement.
    `samples` is for a toolbox whose functions take the whole action, of any tool. Given the strings in a
    rule's code, it returns cases without their `expect`, from which the rule's boundary cases are picked.
    """

    def build(subject: Any, functions: Iterable[Member]) -> Toolbox:
        made = Toolbox(
            name or subject.__name__.lower(),
            description or (inspect.getdoc(subject) or "").split("\n\n")[0],
            tuple(functions),
            None if examples is None else Path(examples),
            timeout,
            live if isinstance(live, bool) else frozenset(live),
            judgement,
            samples,
            None if private is None else frozenset(private),
        )
        _validate(made, skip_self=inspect.isclass(subject))
        return made

    def mark(subject: T) -> T:
        setattr(subject, _MARK, build(subject, _methods(subject) if inspect.isclass(subject) else [subject]))
        return subject

    if not members:
        return mark
    if len(members) == 1 and (name is None or inspect.isclass(members[0])):
        return mark(members[0])
    if name is None:
        raise PolicyError("a toolbox of several functions needs a name: toolbox(f, g, name=...)")
    return build(members[0], members)


def toolbox_of(source: Any) -> Toolbox:
    """The toolbox that a marked function, class or instance stands for. An instance's is bound to it."""
    box = source if isinstance(source, Toolbox) else getattr(source, _MARK, None)
    if not isinstance(box, Toolbox):
        raise PolicyError(f"{source!r} is not a toolbox: decorate its function or class with @toolbox")
    if box is source or inspect.isroutine(source) or inspect.isclass(source):
        return box
    return replace(box, members=tuple(_methods(source)))


def type_name(annotation: Any) -> str:
    """An annotation without module names."""
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    return re.sub(r"""('[^']*'|"[^"]*")|(?:[\w<>]+\.)+(?=[A-Za-z_])""", lambda m: m[1] or "", text)


def _methods(subject: Any) -> list[Member]:
    kind = subject if inspect.isclass(subject) else type(subject)
    names = dict.fromkeys(name for base in reversed(kind.__mro__) for name in vars(base))
    return [getattr(subject, n) for n in names if n[0] != "_" and inspect.isroutine(getattr(kind, n))]


def _validate(box: Toolbox, *, skip_self: bool) -> None:
    if not box.members:
        raise PolicyError(f'toolbox "{box.name}" has no public function')
    if box.timeout is not None and not box.timeout > 0:
        raise PolicyError(f'the timeout of toolbox "{box.name}" must be a positive number of seconds')
    names = [member.__name__ for member in box.members]
    if not isinstance(box.live, bool) and (unknown := box.live.difference(names)):
        raise PolicyError(f'toolbox "{box.name}" marks {min(unknown)}() as live, but has no such function')
    if unknown := (box.private or frozenset()).difference(names):
        raise PolicyError(f'toolbox "{box.name}" marks {min(unknown)}() as private, but has no such function')
    for member in box.members:
        signature = inspect.signature(member)
        bare = [n for n, p in signature.parameters.items() if p.annotation is p.empty]
        bare = [n for n in bare if not (skip_self and n == "self")]
        where = f'{member.__name__}() in toolbox "{box.name}"'
        if not member.__name__.isidentifier() or member.__name__.startswith("_"):
            raise PolicyError(f"{where} needs a public name that rules can call")
        if bare or signature.return_annotation is signature.empty:
            raise PolicyError(f"{where} needs a type annotation for {bare[0] if bare else 'its result'}")
        if not inspect.getdoc(member):
            raise PolicyError(f"{where} needs a docstring: it is the compiler's only guide to the function")


def _collect_records(annotation: Any, records: dict[str, str]) -> None:
    inner: Iterable[Any] = typing.get_args(annotation)
    if typing.is_typeddict(annotation) or hasattr(annotation, "__dataclass_fields__"):
        if annotation.__name__ in records:
            return
        fields = typing.get_type_hints(annotation)
        doc = inspect.cleandoc(vars(annotation).get("__doc__") or "").replace("\n", "\n    ")
        lines = [f"class {annotation.__name__}(TypedDict):", *([f'"""{doc}"""'] if doc else [])]
        lines += [f"{name}: {type_name(kind)}" for name, kind in fields.items()]
        records[annotation.__name__], inner = "\n    ".join(lines), fields.values()
    for item in inner:
        _collect_records(item, records)
