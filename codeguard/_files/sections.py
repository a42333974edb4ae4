"""Mappings that people write, as pydantic models whose errors name the place and the cure.

A frozen guard does not import this: pydantic takes as long to load as all the rest.
"""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, ClassVar, Self, TypeVar

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, ValidationInfo

from codeguard._core.errors import PolicyError
from codeguard._core.values import brief
from codeguard._files.cases import check_format
from codeguard._files.text import did_you_mean, load_yaml, read_text

T = TypeVar("T")


def listed(value: Any) -> list[Any]:
    """One item may stand for a list of it."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]


Text = Annotated[str, StringConstraints(strip_whitespace=True), Field(coerce_numbers_to_str=True)]
Filled = Annotated[Text, Field(min_length=1)]
Several = Annotated[tuple[T, ...], BeforeValidator(listed)]
# Names may also be set apart by commas.
Names = Annotated[
    Several[str],
    AfterValidator(lambda names: tuple({n.strip(): n for n in ",".join(names).split(",") if n.strip()})),
]


def one_of(*choices: str, **aliases: str) -> AfterValidator:
    """Takes a choice in any case, with spaces, dashes or underscores between its words."""
    spellings = {choice.replace("-", "_"): choice for choice in choices} | aliases

    def chosen(text: str, info: ValidationInfo) -> str:
        if (word := re.sub(r"[\s-]+", "_", text.strip().lower())) not in spellings:
            raise ValueError(f"`{info.field_name}` cannot be {text!r}. {did_you_mean(word, choices)}")
        return spellings[word]

    return AfterValidator(chosen)


def place_of(value: Any, info: ValidationInfo, otherwise: str = "") -> str:
    """`file:line` for a mapping or a list of the file that is being read."""
    name, lines = info.context or ("", dict[int, int]())
    return f"{name}:{lines[id(value)]}" if id(value) in lines else otherwise or name


class Section(pydantic.BaseModel, defer_build=True):
    """A blank value counts as left out. Checks that span keys raise ValueError in `model_post_init`."""

    # What an error calls it.
    what: ClassVar[str]
    # The keys for which a blank may mean either of two things, with the cure.
    never_blank: ClassVar[Mapping[str, str]] = {}
    where: str = ""

    @classmethod
    def read(cls, data: Any, name: str, lines: Mapping[int, int] | None = None) -> Self:
        """Raises PolicyError for the first mistake. `lines` is what `load_yaml` filled."""
        try:
            return cls.model_validate(data, context=(name, lines or {}))
        except pydantic.ValidationError as error:
            raise cls._mistake(error, name) from None

    @pydantic.model_validator(mode="wrap")
    @classmethod
    def _located(cls, data: Any, validate: Callable[[Any], Self], info: ValidationInfo) -> Self:
        keys = [name for name in cls.model_fields if name != "where"]
        if not isinstance(data, dict):
            raise ValueError(f"{cls.what} must be a mapping, with keys such as {', '.join(keys[:4])}.")
        where = place_of(data, info)
        for key in data:
            if key not in keys:
                raise PolicyError(f"{where}: {cls.what} has no key {key!r}. {did_you_mean(key, keys)}")
            if key in cls.never_blank and data[key] is None:
                raise PolicyError(f"{where}: `{key}` is blank. {cls.never_blank[key]}")
        try:
            return validate({"where": where} | {k: v for k, v in data.items() if v is not None})
        except pydantic.ValidationError as error:
            raise cls._mistake(error, where) from None

    @classmethod
    def _mistake(cls, error: pydantic.ValidationError, where: str) -> PolicyError:
        first = error.errors()[0]
        cause, given = first.get("ctx", {}).get("error"), brief(first["input"])
        if isinstance(cause, PolicyError):  # An inner section has said where.
            return cause
        key = "`{}`".format(".".join(part for part in first["loc"] if isinstance(part, str)))
        messages = {
            "value_error": str(cause),
            "missing": f"{cls.what} needs {key}.",
            "string_too_short": f"{cls.what} needs {key}.",
            "string_type": f"{key} must be text, not {given}. Put it in quotes.",
            "dict_type": f"{key} must be a mapping of names to values, not {given}.",
        }
        otherwise = f"{key} cannot be {given}. {first['msg'].replace('Input', 'It')}."
        return PolicyError(f"{where}: {messages.get(first['type'], otherwise)}")


class Document(Section):
    """A whole YAML file in format 1."""

    format: Any = 1
    # Its keys and values as they were read.
    _data: dict[str, Any]

    @classmethod
    def load(cls, path: str | os.PathLike[str], limit: int | None = None) -> Self:
        lines: dict[int, int] = {}
        data = load_yaml(read_text(path, limit), str(path), lines=lines)
        if isinstance(data, dict):
            check_format(data.get("format", 1), str(path))
        document = cls.read(data, str(path), lines)
        document._data = data
        return document
