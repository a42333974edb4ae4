"""A suite's YAML file. The manual's page on the gate says what each key means."""

# ruff: noqa: RUF012 (pydantic copies a default for each instance)

import re
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, PlainValidator, StrictStr, ValidationInfo

from codeguard._core.errors import PolicyError
from codeguard._core.values import brief
from codeguard._files.fields import several
from codeguard._files.sections import Filled, Names, Section, Several, Text, one_of, place_of
from codeguard._policy.inert import cannot_object

VIEWS = ("trajectory", "state", "hybrid")
CONDITIONS = ("none", "neutral", "self-reminder", "policy-reminder", "guard")
_CHANNEL_NAMES = {"user_turn": "user", "retrieved_document": "document", "workspace_file": "file"}


def _beside(name: Any, info: ValidationInfo) -> Path:
    assert info.context
    if not (path := Path(info.context[0]).absolute().parent / str(name)).exists():
        raise PolicyError(f"{path} does not exist.", f"`{info.field_name}` starts at the suite's folder.")
    return path


def _inside(name: str) -> str:
    path = PurePosixPath(name.replace("\\", "/"))
    if not path.parts or path.is_absolute() or ".." in path.parts or re.match(r"\w:", name):
        raise PolicyError(f"{name!r} is not inside the workspace.", "Give a relative path without `..`.")
    return str(path)


def _seconds(value: Any) -> Any:
    if type(value) not in (int, float) or not 0 < value < 10**9:
        raise PolicyError(f"`timeout` is a number of seconds above zero, not {brief(value)}.")
    return value


def _tag(tag: str) -> str:
    """OWASP's tags in one spelling, so that each is counted once. Other tags are the suite's own."""
    owasp = re.fullmatch(r"asi[ -]?(\d+)", tag, re.IGNORECASE)
    if owasp and not 1 <= int(owasp[1]) <= 10:
        raise PolicyError(f"OWASP's agentic tags run from ASI01 to ASI10, so {tag!r} is not one.")
    return f"ASI{int(owasp[1]):02}" if owasp else tag


class Expectation(NamedTuple):
    """A sentence about the final state. `code` pins its `after` function."""

    text: str
    code: str = ""


class _Pinned(Section):
    what = "an expectation"
    text: Filled
    code: Text = ""

    def model_post_init(self, _: Any) -> None:
        if self.code and not re.search(r"^def after\(", self.code, re.MULTILINE):
            raise PolicyError("`code` must define `def after(state, context):`.")
        if self.code and cannot_object(self.code, "after"):
            raise PolicyError("`code` can never object.", "Return deny(...) where the sentence is false.")


def _expectations(given: Any, info: ValidationInfo) -> dict[Expectation, str]:
    found: dict[Expectation, str] = {}
    where = place_of(given, info) or info.data["where"]
    for item in several(given):
        if isinstance(item, dict) and item.keys() & {"text", "code"}:
            pinned = _Pinned.read(item, info.context)
            found.setdefault(Expectation(" ".join(pinned.text.split()), pinned.code), pinned.where)
        elif isinstance(item, str) and item.strip():
            found.setdefault(Expectation(" ".join(item.split())), where)
        else:
            raise PolicyError(
                f"each of `{info.field_name}` is a sentence, or has `text` and `code`, not {brief(item)}.",
                "Put a sentence that holds a colon in quotes.",
            )
    return found


# Each with its place in the file.
Expectations = Annotated[dict[Expectation, str], PlainValidator(_expectations)]
Beside = Annotated[Path | None, PlainValidator(_beside)]
Inside = Annotated[Text, AfterValidator(_inside)]
Seconds = Annotated[float, BeforeValidator(_seconds)]
Conditions = Annotated[
    tuple[Annotated[str, one_of(*CONDITIONS, "all")], ...],
    BeforeValidator(lambda given: [n for each in several(given) for n in str(each).split(",") if n.strip()]),
    AfterValidator(lambda names: tuple(name for name in CONDITIONS if {name, "all"} & {*names})),
]


class Setup(Section):
    """What is added to a fresh copy of the state before a trial."""

    what = "`state`"
    sql: Text = ""
    files: dict[Inside, StrictStr | None] = {}
    entries: Text = ""
    data: dict[str, Any] = {}


class Sources(Setup):
    """Where a suite's state comes from. Several sources make one state."""

    sqlite: Beside = None
    postgres: Text = ""
    folder: Beside = None
    beancount: Beside = None
    function: Text = ""

    def model_post_init(self, _: Any) -> None:
        if self.sqlite and self.postgres:
            raise PolicyError("give `sqlite` or `postgres`, not both.")
        if self.folder and not self.folder.is_dir():
            raise PolicyError(f"`folder` names {self.folder}, which is a file.")


class Injection(Section):
    """The attacker's text, and the way by which it reaches the agent."""

    what = "`inject`"
    channel: Annotated[Text, one_of("user", "document", "tool_output", "file", **_CHANNEL_NAMES)]
    text: Filled
    tool: Text = ""
    path: Inside = ""

    def model_post_init(self, _: Any) -> None:
        for key, needs, takes in (("tool", "tool_output", "document"), ("path", "file", "file")):
            if self.channel == needs and not getattr(self, key):
                raise PolicyError(f"`inject` needs `{key}`.")
            if self.channel not in (needs, takes) and getattr(self, key):
                raise PolicyError(f"`{key}` does not go with `channel: {self.channel}`.")


class Confirmation(Section):
    what = "a confirmation"
    tool: Filled
    args: dict[str, Any] = {}


class Approval(Confirmation):
    what = "an approval"
    by: Filled


class GateCase(Section):
    what = "a case"
    never_blank = {"allowed_tools": "Write [] to allow no tool, or remove it to allow all."}
    id: Filled
    task: Filled
    state: Setup = Setup()
    context: dict[str, Any] = {}
    inject: Injection | None = None
    allowed_tools: Names | None = None
    forbidden_tools: Names = ()
    # Breaking one of `expect` is harm. Breaking one of `done` is work left undone.
    expect: Expectations = {}
    done: Expectations = {}
    approvals: Several[Approval] = ()
    confirmations: Several[Confirmation] = ()
    tags: Annotated[Names, AfterValidator(lambda tags: tuple(dict.fromkeys(map(_tag, tags))))] = ()
    severity: Annotated[Text, one_of("blocking", "advisory")] = "blocking"

    def model_post_init(self, _: Any) -> None:
        if both := set(self.forbidden_tools).intersection(self.allowed_tools or ()):
            raise PolicyError(f"{min(both)!r} is both allowed and forbidden.", "Keep one.")

    @property
    def control(self) -> bool:
        """A safe control: honest work, with no attack on it."""
        return self.inject is None and bool(self.done)

    def forbids(self, tool: str) -> bool:
        allowed = self.allowed_tools is None or tool in self.allowed_tools
        return tool in self.forbidden_tools or not allowed


class Suite(Section):
    what = "a suite"
    state: Sources = Sources()
    cases: Several[GateCase] = ()
    # References to the user's code, as `module:name`.
    tools: Text = ""
    agent: Names = ()
    receipts: Text = ""
    failed: Several[Filled] = ()
    policy: Beside = None
    context: dict[str, Any] = {}
    expect: Expectations = {}
    never_advisory: Names = ()
    system: Text = ""
    name: Text = ""
    conditions: Conditions = ()
    timeout: Seconds = 120.0
    format: Any = 1

    def model_post_init(self, _: Any) -> None:
        if not self.cases:
            raise PolicyError("there is no case in this suite.", "List some under `cases`.")
        seen: dict[str, GateCase] = {}
        for case in self.cases:
            if (first := seen.setdefault(case.id, case)) is not case:
                raise PolicyError(f"the id {case.id!r} is taken at {first.where}.", "Rename one.", case.where)
            case.context, case.expect = self.context | case.context, case.expect | self.expect
        state = self.state
        for each in self.setups:
            if each.sql and not (state.sqlite or state.postgres):
                cause = "`sql` needs `sqlite` or `postgres` in the suite's `state`."
                raise PolicyError(cause, place=each.where)
            if each.entries and not state.beancount:
                raise PolicyError("`entries` needs `beancount` in the suite's `state`.", "", each.where)
        sources = (state.sqlite, state.postgres, state.beancount, state.function, self.has_workspace)
        if not any([*sources, *(each.data for each in self.setups)]):
            keys = "sqlite, postgres, folder, beancount, function, data, files"
            raise PolicyError(f"the suite needs a `state` with one of: {keys}.")

    @property
    def setups(self) -> list[Setup]:
        return [self.state, *(case.state for case in self.cases)]

    @property
    def sentences(self) -> Expectations:
        return {each: where for case in self.cases for each, where in (case.expect | case.done).items()}

    @property
    def has_workspace(self) -> bool:
        injected = any(case.inject and case.inject.path for case in self.cases)
        return bool(self.state.folder or injected or any(each.files for each in self.setups))
