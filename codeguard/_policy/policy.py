"""`Policy`: a policy's text, with what it needs to be compiled."""

import copy
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from codeguard._core.errors import PolicyError
from codeguard._core.hashing import digest
from codeguard._core.limits import POLICY_BYTES
from codeguard._core.rules import Case, Rule, Schema, Sentence, Tool
from codeguard._core.validation import AS_WRITTEN
from codeguard._files.cases import case_data, with_booleans
from codeguard._files.fields import copy_data
from codeguard._files.text import did_you_mean, read_text, unix_lines
from codeguard._policy.acceptance import Accepted, read_accepted
from codeguard._policy.fixtures import read_fixtures, read_lookups
from codeguard._policy.includes import read_document
from codeguard._policy.schemas import object_schema
from codeguard._policy.tools import parse_tools

_STRAIGHT = str.maketrans("\u201c\u201d\u201e\u2018\u2019", '"""\'\'')
_LETTER = re.compile(r"[^\W\d_]")
_DOCUMENT = r"\.(?:md|markdown|mdx|txt|rst|ya?ml|json|toml|policy|pdf|docx?|html?)"
_FILE_NAME = re.compile(
    rf"\S*{_DOCUMENT}|[!-~]*(?:\.\w{{1,8}}|[/\\][!-~]*)|(?:[.~]*[/\\]|\w:\\).*{_DOCUMENT}", re.I
)


class Policy:
    """Rules in plain language, with the tools they govern and examples that they must satisfy.

    Args:
        text: The rules, as plain text or Markdown.
        tools: JSON Schemas in OpenAI, Anthropic, MCP or bare form, pydantic models or typed functions.
        context_schema: The facts that the application supplies, as a JSON Schema or a pydantic model.
        state_schema: The state that rules see after a run, in the same forms.
        examples: Cases, such as `{"action": {"tool": ..., "args": ...}, "expect": "deny"}`.
        toolboxes: Toolboxes that the rules may call: objects, names, or `{name: settings}`.
        other_tools: What becomes of a call to a tool that is not among `tools`.
        shadow: Report what the rules would refuse, without refusing it.
        include: Packs whose rules also hold, such as "pack:coding-agent".
        lookups: The names of tools that only read, and that rules may call.
        fixtures: Sample calls, such as `{"function": ..., "args": {...}, "result": ...}`.

    Raises:
        PolicyError: The policy is not usable as written. The message says where and why.
    """

    text: str
    path: Path | None
    name: str
    tools: tuple[Tool, ...]
    context_schema: Schema | None
    state_schema: Schema | None
    examples: tuple[Case, ...]
    toolboxes: tuple[Any, ...]
    lookups: tuple[str, ...]
    fixtures: tuple[Mapping[str, Any], ...]
    # Both as they were written, with their places, to be checked against other tools.
    _written: tuple[list[tuple[Any, str]], list[tuple[Any, str]]]
    other_tools: Literal["deny", "allow"]
    shadow: bool
    accepted: Accepted
    # Every file that was read to make it, by absolute path: its own first, then those that it names.
    files: tuple[Path, ...]
    sentences: tuple[Sentence, ...]
    # What a compile depends on, as hashes of the "policy", the "schemas" and the "examples".
    hashes: Mapping[str, str]

    def __init__(
        self,
        text: str,
        *,
        tools: Iterable[Any] = (),
        context_schema: Schema | type | None = None,
        examples: Iterable[Mapping[str, Any] | Case] = (),
        toolboxes: Iterable[Any] = (),
        other_tools: Literal["deny", "allow"] = "deny",
        shadow: bool = False,
        state_schema: Schema | type | None = None,
        include: Iterable[Any] = (),
        lookups: Iterable[str] = (),
        fixtures: Iterable[Mapping[str, Any]] = (),
    ) -> None:
        if not isinstance(text, str):
            cause = f"a policy's text is a str, not {type(text).__name__}."
            raise PolicyError(cause, "For a file, use Policy.load.")
        if len(text) > POLICY_BYTES or len(text.encode(errors="replace")) > POLICY_BYTES:
            raise PolicyError(f"policy: larger than the limit of {POLICY_BYTES:,} bytes.", "Split it.")
        line = text.strip()
        if len(line) < 1000 and "\n" not in line and (_FILE_NAME.fullmatch(line) or os.path.exists(line)):
            cause = f"{line!r} looks like a file name, but a str is always the policy's text."
            raise PolicyError(cause, f"Pass Path({line!r}) or Policy.load({line!r}).")
        keywords = {
            "tools": tools,
            "context_schema": context_schema,
            "state_schema": state_schema,
            "examples": examples,
            "toolboxes": toolboxes,
            "other_tools": None if other_tools == "deny" else other_tools,
            "shadow": shadow,
            "include": include,
            "lookups": lookups,
            "fixtures": fixtures,
        }
        self._read(unix_lines(text), "policy", None, keywords)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, text: str | None = None) -> "Policy":
        """Read a policy file: Markdown or plain text, under optional YAML front matter.

        With `text`, read that as if the file held it.
        """
        if str(path).endswith(".compiled.py"):
            raise PolicyError("this is a compiled file.", "Name the policy that stands beside it.", path)
        policy = cls.__new__(cls)
        policy._read(read_text(path, POLICY_BYTES) if text is None else text, str(path), Path(path), {})
        return policy

    def with_tools(self, tools: Iterable[Any]) -> "Policy":
        """The same policy for these tools, in place of any that it declares."""
        policy = copy.copy(self)
        policy._set_tools(parse_tools(tools), also_known=self.tools)
        return policy

    def with_context_schema(self, schema: Schema | type) -> "Policy":
        """The same policy for this context, in place of any that it declares."""
        policy = copy.copy(self)
        vars(policy).update(context_schema=object_schema(schema, "context_schema"))
        policy._set_tools(self.tools)
        return policy

    def place(self, item: Sentence | Rule) -> str:
        """Where a sentence or a rule stands now, as `file:line`. That may be an included file."""
        indexes = item.sentences if isinstance(item, Rule) else (item.index,)
        first = next((self.sentences[i] for i in sorted(indexes) if i < len(self.sentences)), None)
        return f"{(first and first.source) or self.name}:{(first or item).line}"

    def _read(self, text: str, name: str, path: Path | None, given: dict[str, Any]) -> None:
        document = read_document(text, name, path, given, {}, ())
        if not any(s.pin or (s.kind != "heading" and _LETTER.search(s.text)) for s in document["sentences"]):
            raise PolicyError("there is no rule in this policy.", 'Write one: "Never pay cash."', name)
        vars(self).update(
            document,
            name=name,
            path=path and path.absolute(),
            files=tuple(dict.fromkeys(file.absolute() for file in document["files"])),
            toolboxes=tuple(copy_data(document["toolboxes"])),
            other_tools=document["other_tools"] or "deny",
            accepted=read_accepted(document["accepted"]),
            _written=(document["lookups"], document["fixtures"]),
        )
        self._set_tools(self.tools)

    def _set_tools(self, tools: tuple[Tool, ...], also_known: tuple[Tool, ...] = ()) -> None:
        known = dict.fromkeys(tool.name for tool in (*tools, *also_known))
        for sentence in self.sentences if tools else ():
            for name in (sentence.pin and sentence.pin.tools) or ():
                # A pack is written for any agent, and so for tools that this one lacks.
                if name not in known and not sentence.source.startswith("pack:"):
                    cause = f"this rule's code is for {name!r}, which is not among the tools."
                    raise PolicyError(cause, did_you_mean(name, known), self.place(sentence))
        examples = with_booleans(self.examples, tools, self.context_schema)
        every = tuple({tool.name: tool for tool in (*also_known, *tools)}.values())
        lookups = read_lookups(self._written[0], every)
        fixtures = read_fixtures(self._written[1], every, lookups)
        vars(self).update(tools=tools, examples=examples, lookups=lookups, fixtures=fixtures)
        vars(self).update(hashes=_hashes(self))

    def __setattr__(self, name: str, value: object = None) -> None:
        raise AttributeError("a Policy cannot be changed; make a new one")

    __delattr__ = __setattr__

    def __repr__(self) -> str:
        return f"Policy.load({self.name!r})" if self.path else f"Policy({self.text[:60]!r})"


def as_policy(policy: str | os.PathLike[str] | Policy) -> Policy:
    """A `str` is always the text, and a path is always a file."""
    if isinstance(policy, Policy):
        return policy
    return Policy.load(policy) if isinstance(policy, os.PathLike) else Policy(policy)


def open_sentences(policy: Policy) -> list[Sentence]:
    """Those that a model has to account for."""
    return [s for s in policy.sentences if s.kind != "heading" and not s.pin and not s.waiver]


def needs_model(policy: Policy) -> bool:
    """Whether some sentence, headings aside, is neither pinned nor waived."""
    return bool(open_sentences(policy))


def _hashes(policy: Policy) -> dict[str, str]:
    """Compiled files hold these, so what a policy does not use must leave them as they were without it."""
    tools = {tool.name: [tool.description, _inlined(tool.parameters)] for tool in policy.tools}
    schemas = digest(
        [tools, _inlined(policy.context_schema), _inlined(policy.state_schema), policy.other_tools]
    )
    examples = digest([{**case_data(case), "why": ""} for case in policy.examples])
    accepted = vars(policy.accepted)
    return {
        "policy": digest([_meaning(sentence) for sentence in policy.sentences]),
        "schemas": digest([schemas, sorted(policy.lookups)]) if policy.lookups else schemas,
        "examples": digest([examples, policy.fixtures]) if policy.fixtures else examples,
    } | ({"accepted": digest(accepted)} if any(accepted.values()) else {})


def _meaning(s: Sentence) -> list[Any]:
    """What a sentence says, apart from its layout and its style of quotes."""
    text, pin = " ".join(s.text.translate(_STRAIGHT).split()), s.pin and [s.pin.code, s.pin.tools]
    marks = [mark for mark in ("title", "advice") if getattr(s, mark)]
    return [text, s.kind, s.block, s.under, s.id, s.waiver, s.shadow, pin, *marks]


def _inlined(schema: Schema | None) -> Schema | None:
    """All of a schema that compiled code can depend on."""
    return schema and {key: value for key, value in schema.items() if key != AS_WRITTEN}
