"""JSON Schemas of pydantic models, typed classes and typed functions. Importing this imports pydantic."""

import inspect
from typing import Annotated, Any

import docstring_parser
import pydantic
from pydantic.json_schema import GenerateJsonSchema

from codeguard._core.errors import PolicyError
from codeguard._core.schema import COMPUTED


class _WithFactories(GenerateJsonSchema):
    """pydantic leaves out a default that a factory makes, and a rule would take the field for absent."""

    def default_schema(self, schema: Any) -> dict[str, Any]:
        made, factory = super().default_schema(schema), schema.get("default_factory")
        if factory in (list, tuple, set, frozenset, dict, str):
            return {**made, "default": factory() if factory in (dict, str) else []}
        return {**made, COMPUTED: True} if factory else made


def schema_of(source: Any) -> dict[str, Any]:
    try:
        kind = source if isinstance(source, type) else arguments_model(source)
        return pydantic.TypeAdapter(kind).json_schema(schema_generator=_WithFactories)
    except (pydantic.PydanticUserError, NameError, TypeError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise PolicyError(f"its types have no JSON Schema: {cause}", "Pass a schema instead.") from error


def arguments_model(function: Any) -> Any:
    """A model of a function's arguments, with the descriptions in its docstring."""
    described = {
        each.arg_name: {"description": " ".join(each.description.split())}
        for each in docstring_parser.parse(inspect.getdoc(function) or "").params
        if each.description
    }
    fields: dict[str, Any] = {}
    extra: Any = None
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            extra = "allow"
        elif parameter.kind is not parameter.VAR_POSITIONAL:
            kind: Any = Any if parameter.annotation is parameter.empty else parameter.annotation
            notes: dict[str, Any] = described.get(name, {})
            default = ... if parameter.default is parameter.empty else parameter.default
            # An alias lets an argument have any name, even one that pydantic reserves.
            fields[f"f{len(fields)}"] = Annotated[kind, pydantic.Field(alias=name, **notes)], default
    return pydantic.create_model("Arguments", __config__=pydantic.ConfigDict(extra=extra), **fields)
