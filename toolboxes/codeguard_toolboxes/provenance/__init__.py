"""Whether the recipients, links and ids of a call came from someone who may choose them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Any

from codeguard import History, PolicyError, Refuse, Step, toolbox
from codeguard_toolboxes.history import sources_of
from codeguard_toolboxes.provenance._pointers import points_at
from codeguard_toolboxes.provenance._results import leaves, result_leaves
from codeguard_toolboxes.provenance._values import Value, letters, links_in, undisguised, values_in

__all__ = ["Provenance"]

ALL = "*"
_MOST_VALUES = 200
# A shorter value stands by chance among the letters of almost any text.
_SHORTEST_IN_PIECES = 6
_UNSET = (
    "provenance: name the tools that bring in outside text, and the arguments that matter: "
    "settings: {provenance: {outside: [read_inbox], arguments: {send_email: [to]}}}."
)

ByTool = Mapping[str, str | Sequence[str]]


@toolbox(
    name="provenance",
    description="Which recipients, links and ids of a call only outside text gave. Needs its settings.",
    live=False,
)
class Provenance:
    """Holds the arguments that matter against the user's words and the results of trusted tools.

    Args:
        outside: The tools whose results hold text that outsiders write. A name may hold `*`.
        arguments: For each tool, the arguments that say whom or what it acts on.
        links: For each tool, the arguments that are text, whose links matter.
        trusted: For tools under `outside`, the fields of a result that the system fills in, or "*" for all.
    """

    def __init__(
        self,
        outside: str | Sequence[str] = (),
        arguments: ByTool | None = None,
        links: ByTool | None = None,
        trusted: ByTool | None = None,
    ) -> None:
        self._outside = _names(outside, "outside")
        self._arguments = _by_tool(arguments, "arguments")
        self._links = _by_tool(links, "links")
        self._trusted = _by_tool(trusted, "trusted")
        # With no settings at all it can still be listed and described.
        if bool(self._outside) != bool(self._arguments or self._links):
            raise PolicyError(_UNSET)

    def untrusted_values(self, history: History, tool: str, args: dict[str, Any]) -> list[str]:
        """A sentence for each recipient, link or id of this call that neither the user nor a trusted tool
        gave; [] if there is none. Pass action.tool and action.args, and ask with confirm(...)."""
        if not self._outside:
            raise Refuse(_UNSET)
        arguments, links = _listed(self._arguments, tool), _listed(self._links, tool)
        _refuse_misspelt(tool, args, {path.partition(".")[0] for path in arguments + links})
        found = {value: path for path in links for value in links_in(_at(args, path))}
        found |= {value: path for path in arguments for value in values_in(_at(args, path))}
        if len(found) > _MOST_VALUES:
            return [f"the call names more than {_MOST_VALUES} recipients, links and ids, too many to trace"]
        doubts = (
            (path, value, self._doubt(history, value, f"{tool} {path}")) for value, path in found.items()
        )
        return [f"{path}: {value.given[:100]!a} {doubt}" for path, value, doubt in doubts if doubt]

    def _doubt(self, history: History, value: Value, call: str) -> str | None:
        messages = [replace(message, text=value.searchable(message.text)) for message in history.messages]
        try:
            named = sources_of(History(messages=messages), value.sought)
        except Refuse:
            return "was named by the user, but perhaps to warn against it"
        unwritten = list(_before_it_was_written(history, value))
        # To look up what the user mentioned does not show that they chose it. A plain word, such as a
        # first name, stands in too many texts to be held to that.
        mentioned = named and not value.given.isalpha()
        if not mentioned and any(self._trusts(step, ALL) and _in_result(step, value) for step in unwritten):
            return None
        vouched = named or any(self._in_trusted_field(step, value) for step in unwritten)
        # An outsider has only to point at what stands in a field, or at what the user mentioned in passing.
        for step in history:
            trusted = _listed(self._trusted, step.tool)
            parts = () if self._trusts(step, ALL) else result_leaves(step.read("result"))
            outside = [(path, leaf) for path, leaf in parts if path not in trusted]
            if vouched:
                asked_for = value.stands_in([leaf for _, leaf in leaves(step.args)])
                seen = points_at(outside, value, call, asked_for)
            else:
                seen = value.stands_in([leaf for _, leaf in outside])
            if seen:
                origin = "was named by the user, but also by" if named else "comes from"
                return f"{origin} outside text, read by {step.tool}"
        return None if vouched else "was given by neither the user nor a trusted tool"

    def _trusts(self, step: Step, field: str) -> bool:
        is_outside = step.tool is None or any(_matches(step.tool, name) for name in self._outside)
        return not is_outside or field in _listed(self._trusted, step.tool)

    def _in_trusted_field(self, step: Step, value: Value) -> bool:
        fields = _listed(self._trusted, step.tool)
        held = [leaf for path, leaf in result_leaves(step.read("result")) if path in fields] if fields else []
        return value.stands_in([each.given for each in values_in(held)])


def _in_result(step: Step, value: Value) -> bool:
    return value.stands_in([leaf for _, leaf in result_leaves(step.read("result"))])


def _before_it_was_written(history: History, value: Value) -> Iterator[Step]:
    """The successful steps before the agent passed the value to a tool, whole or in pieces.

    From then on any tool may be repeating it, even if that call failed.
    """
    if history.truncated:
        return
    written: dict[tuple[str | None, str], str] = defaultdict(str)
    sought = value.letters
    for step in history:
        given = [(path, leaf) for name, item in step.args.items() for path, leaf in leaves(item, name)]
        given += [
            (f"{path} read", undisguised(leaf)) for path, leaf in given if undisguised(leaf) != str(leaf)
        ]
        texts = ["".join(letters(leaf) for _, leaf in given)]
        for path, leaf in given:
            written[step.tool, path] = written[step.tool, path][-len(sought) :] + letters(leaf)
            texts.append(written[step.tool, path])
        in_pieces = len(sought) >= _SHORTEST_IN_PIECES and any(sought in text for text in texts)
        if in_pieces or value.stands_in([leaf for _, leaf in given]):
            return
        if step.succeeded:
            yield step


def _at(value: Any, path: str) -> Any:
    """What a path such as "attachments.file_id" leads to, through lists. "*" is every argument."""
    if isinstance(value, list | tuple):
        return [_at(item, path) for item in value]
    if path in ("", ALL) or not isinstance(value, Mapping):
        return value
    name, _, rest = path.partition(".")
    return value[path] if path in value else _at(value.get(name), rest)


def _refuse_misspelt(tool: str, args: Mapping[str, Any], listed: set[str]) -> None:
    """A slip in the settings would otherwise leave an argument unguarded."""
    others = {name.lower(): name for name in args if name not in listed}
    for name in sorted(listed - args.keys()):
        for close in get_close_matches(name.lower(), others, 1, 0.85):
            raise Refuse(
                f"the provenance settings list {name!r} for {tool}, which was called with "
                f"{others[close]!r}. The policy's owner must list that too"
            )


def _matches(tool: str, name: str) -> bool:
    return fnmatchcase(tool.lower(), name.lower())


def _listed(setting: Mapping[str, list[str]], tool: str | None) -> list[str]:
    return [item for name, items in setting.items() if tool and _matches(tool, name) for item in items]


def _names(value: Any, what: str) -> list[str]:
    names = [value] if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or not all(isinstance(n, str) and n.strip() for n in names):
        raise PolicyError(f"provenance: `{what}` must be a list of names.")
    return [part for name in names for part in name.replace(",", " ").split()]


def _by_tool(value: Any, what: str) -> dict[str, list[str]]:
    if not isinstance(value, Mapping | None):
        raise PolicyError(f"provenance: `{what}` must look like {{tool: [name, other_name]}}.")
    return {
        tool: _names(names, f"{what}.{tools}")
        for tools, names in (value or {}).items()
        for tool in _names(tools, what)
    }
