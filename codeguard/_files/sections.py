"""Nested mappings that people write, as pydantic models whose errors name the place and the cure.

This is for gate suites and memories. A frozen guard reads neither, and so never imports pydantic.
"""

import os
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Self, TypeVar

import pydantic
from pydantic import AfterValidator, BeforeValidator, StringConstraints, ValidationInfo

from codeguard._core.errors import PolicyError, located
from codeguard._core.values import brief
from codeguard._files.cases import check_format
from codeguard._files.fields import read_fields, several
from codeguard._files.text import did_you_mean, load_yaml, read_text

T = TypeVar("T")

Text = Annotated[str, StringConstraints(strip_whitespace=True)]
Filled = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Several = Annotated[tuple[T, ...], BeforeValidator(several)]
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
            raise PolicyError(f"`{info.field_name}` cannot be {text!r}.", did_you_mean(word, choices))
        return spellings[word]

    return AfterValidator(chosen)


def place_of(value: Any, info: ValidationInfo) -> str:
    """`file:line` for a mapping or a list of the file that is being read, and else nothing."""
    name, lines = info.context or ("", dict[int, int]())
    return f"{name}:{lines[id(value)]}" if id(value) in lines else ""


class Section(pydantic.BaseModel, defer_build=True, coerce_numbers_to_str=True):
    """A blank value counts as left out. A validator's PolicyError gets the section's place."""

    # What an error calls it.
    what: ClassVar[str]
    # The keys for which a blank may mean either of two things, with the cure.
    never_blank: ClassVar[Mapping[str, str]] = {}
    where: str = ""

    @classmethod
    def read(cls, data: Any, context: tuple[str, Mapping[int, int]] | None = None) -> Self:
        """Raises PolicyError for the first mistake."""
        try:
            return cls.model_validate(data, context=context)
        except pydantic.ValidationError as error:
            raise cls._mistake(error) from None

    @pydantic.model_validator(mode="wrap")
    @classmethod
    def _with_place(cls, data: Any, validate: Callable[[Any], Self], info: ValidationInfo) -> Self:
        with located(where := place_of(data, info)):
            given = read_fields(data, cls.what, {key: object for key in cls.model_fields if key != "where"})
            for key in cls.never_blank.keys() & data.keys() - given.keys():
                raise PolicyError(f"`{key}` is blank.", cls.never_blank[key])
            try:
                return validate({"where": where} | given)
            except pydantic.ValidationError as error:
                raise cls._mistake(error) from None

    @classmethod
    def _mistake(cls, error: pydantic.ValidationError) -> PolicyError:
        first = error.errors()[0]
        if isinstance(ours := first.get("ctx", {}).get("error"), PolicyError):
            return ours
        key = ".".join(part for part in first["loc"][:2] if isinstance(part, str))
        if first["type"] in ("missing", "string_too_short"):
            return PolicyError(f"{cls.what} needs `{key}`.")
        cure = "Put it in quotes" if first["type"] == "string_type" else first["msg"].replace("Input", "It")
        return PolicyError(f"`{key}` cannot be {brief(first['input'])}.", f"{cure}.")

    @classmethod
    def load(cls, path: str | os.PathLike[str], limit: int | None = None) -> tuple[Self, dict[str, Any]]:
        """A whole YAML file in format 1, and its data as it was written."""
        lines: dict[int, int] = {}
        data = load_yaml(read_text(path, limit), str(path), lines=lines)
        with located(path):
            check_format(data.get("format", 1) if isinstance(data, dict) else 1, str(path))
            return cls.read(data, (str(path), lines)), data
