"""An MCP server's tools, and what follows when the policy names one that is not among them."""

import re
from collections.abc import Awaitable, Callable, Collection, Iterator
from difflib import SequenceMatcher
from functools import reduce
from typing import Any

from codeguard._core.errors import MalformedError, PolicyError
from codeguard._core.escaping import one_line
from codeguard._core.values import brief, split_camel_case
from codeguard._files.text import did_you_mean
from codeguard._loading.cache import log
from codeguard._policy import parse_tools
from codeguard.integrations._tools import Catalogue, described

Json = dict[str, Any]

_ARGUMENT = re.compile(r"""action\.args(?:\[|\.get\()["']([^"']+)""")
_SIGNS_IN = re.compile(r"(?i)(?:\b|_)(?:(?:log|sign)[_-]?[io]n|o?auth(?:enticate)?)$")


async def all_pages(page: Callable[[str | None], Awaitable[Json]]) -> list[Json]:
    """Only a missing cursor ends a list, or a repeated one."""
    tools: list[Json] = []
    cursors: list[str | None] = [None]
    while cursors[-1] not in cursors[:-1]:
        result = await page(cursors[-1])
        tools += result["tools"]
        cursors.append(result.get("nextCursor"))
    return list({tool["name"]: tool for tool in tools}.values())


class ServerTools:
    """The server's tools, with the policy's pinned code and lookups held against each list that it gives.

    A missing name is a mistake, or a tool that comes after a log-in. If the server's tools are fixed it is a
    mistake. Otherwise the session goes on, but for the calls that the missing name could be about.
    """

    def __init__(self, catalogue: Catalogue, later: Collection[str] = (), idle: Collection[str] = ()) -> None:
        """The user vouches for the names in `later`. Those in `idle` belong to other hosts."""
        self._catalogue, self._policy = catalogue, catalogue.policy()
        self._accounted_for, self._idle = set(later), idle
        self._told: set[str] = set()
        # Declared tools have settled the names already, and a pack is written for any agent.
        own = [s for s in self._policy.sentences if not (self._policy.tools or s.source.startswith("pack:"))]
        self._pins = [(name, each) for each in own if each.pin for name in each.pin.tools or ()]
        # A policy may name only tools that it has, so these stand in until the real ones come.
        named = [*(name for name, _ in self._pins), *(() if self._policy.tools else self._policy.lookups)]
        self._stand_ins = [
            described(name, "", {"type": "object", "additionalProperties": True}) for name in named
        ]
        self.usable: dict[str, Json] = {}
        # By tool: why its calls are refused.
        self._stopped: dict[str, str] = {}
        self.are_current = False
        # Whether the server has said that its tools never change, and whether it then lacks one.
        self.are_fixed = self.unfit = False

    def take(self, listed: list[Json]) -> None:
        """Give the policy a new list. Raises PolicyError if a tool that it needs will not come."""
        policy, tools = self._policy, _usable(listed)
        self._accounted_for.update(each["name"] for each in listed)
        self._catalogue.add([*self._stand_ins, *tools.values()])
        self._stand_ins = []
        stopped: dict[str, str] = {}
        faults = [
            f"{policy.name}: the server has no tool for the lookup {name!r}. {_cure(name, tools)}"
            for name in policy.lookups
            if name not in self._accounted_for
        ]
        pinned = {name for name, _ in self._pins}
        for name, sentence in self._pins:
            if name in self._accounted_for or name in self._idle or sentence.shadow or policy.shadow:
                continue
            fault = f"{policy.place(sentence)}: this rule's code is for {name!r}, which the server lacks."
            fault += f" {_cure(name, tools)}"
            if name.startswith("mcp__"):
                # A coding agent calls a server's tool mcp__SERVER__TOOL, and here it is just TOOL.
                meant = [tool for tool in tools.keys() - pinned if name.endswith(f"__{tool}")]
            else:
                faults.append(fault)
                code = sentence.pin.code if sentence.pin else ""
                meant = [t["name"] for t in listed if t["name"] in tools and _may_mean(name, code, t, pinned)]
            stopped |= dict.fromkeys(meant, fault)
        self.unfit = bool(faults) and self.are_fixed
        if self.unfit:
            raise PolicyError("\n".join(faults))
        for fault in set(faults) - self._told:
            log.error("%s Until then, calls that may need it are refused.", fault)
        self._told.update(faults)
        self.usable, self._stopped = tools, stopped

    def require_fit(self, name: Any, args: Any) -> None:
        """Raises for a call that the rules cannot be trusted with."""
        if not isinstance(name, str) or name not in self.usable:
            raise MalformedError(f"the server has no usable tool named {brief(name)}")
        if not isinstance(args, dict):
            raise MalformedError("the arguments must be an object")
        if name in self._stopped:
            raise PolicyError(self._stopped[name])
        schema = self.usable[name]["parameters"]
        _refuse_other_cases(args, [schema], schema)


def _cure(name: str, tools: Collection[str]) -> str:
    cure = f"Correct the name or, if the tool comes later or from another server, pass --later {name}."
    return f"{did_you_mean(name, sorted(tools))} {cure}".strip()


def _may_mean(name: str, code: str, tool: Json, pinned: Collection[str]) -> bool:
    """Whether code for `name` may be meant for a tool: by its spelling, words, arguments or effect."""
    if SequenceMatcher(None, name.casefold(), tool["name"].casefold()).ratio() >= 0.8:
        return True
    read = set(_ARGUMENT.findall(code))
    fits = bool(read) and read <= set((tool.get("inputSchema") or {}).get("properties") or ())
    shares_a_word = any(own.startswith(stem) for own in _stems(tool["name"]) for stem in _stems(name))
    # By the protocol, a tool is destructive unless it says otherwise. Without a log-in, nothing would come.
    hints = tool.get("annotations") or {}
    harmless = hints.get("readOnlyHint") is True or _SIGNS_IN.search(tool["name"])
    destroys = hints.get("destructiveHint", not harmless) is not False
    return tool["name"] not in pinned and (fits or shares_a_word or destroys)


def _stems(text: str) -> set[str]:
    words = re.findall(r"[^\W_]{3,}", split_camel_case(text).casefold())
    return {word[:5] for word in words} - {"get", "list"}


def _usable(listed: list[Json]) -> dict[str, Json]:
    """One tool's bad schema must not take the others down with it."""
    tools = {}
    for each in listed:
        tool = described(each["name"], each.get("description"), each.get("inputSchema") or {})
        try:
            parse_tools([tool])
            tools[each["name"]] = tool
        except PolicyError as error:
            log.error("Calls of %s are refused: %s", one_line(each["name"]), one_line(str(error)))
    return tools


def _refuse_other_cases(value: Any, schemas: list[Any], root: Json) -> None:
    """Go's JSON decoder ignores case, so such a server would take `Amount` for the judged `amount`."""
    parts = [part for schema in schemas for part in _parts(schema, root, set())]
    if isinstance(value, list):
        for item in value:
            _refuse_other_cases(item, [part.get("items") for part in parts], root)
    elif isinstance(value, dict):
        fields = [part.get("properties") or {} for part in parts]
        folded = {name.casefold(): name for each in fields for name in each}
        for name, item in value.items():
            inner = [each[name] for each in fields if name in each]
            if not inner and name.casefold() in folded:
                raise MalformedError(f"there is no argument {name!r}; write {folded[name.casefold()]!r}")
            _refuse_other_cases(item, inner or [part.get("additionalProperties") for part in parts], root)


def _parts(schema: Any, root: Json, followed: set[str]) -> Iterator[Json]:
    """A schema, and those that it refers to or combines."""
    if isinstance(schema, dict):
        yield schema
        inner = [each for key in ("allOf", "anyOf", "oneOf") for each in schema.get(key, ())]
        if (ref := schema.get("$ref", "")).startswith("#") and ref not in followed:
            followed.add(ref)
            inner.append(reduce(lambda at, key: at.get(key, {}), ref.split("/")[1:], root))
        for each in inner:
            yield from _parts(each, root, followed)
