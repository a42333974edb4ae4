"""A Python function as a tool: its schema, and its arguments by name."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import Any

from codeguard._core.errors import MalformedError
from codeguard._core.values import a_type
from codeguard._policy import parse_tools
from codeguard.integrations._arguments import ToolCall, listed, unchanged
from codeguard.integrations._tools import described


class Function:
    """Arguments travel as one mapping by name: `*args` is a list in it, and `**kwargs` is spread."""

    def __init__(self, function: Callable[..., Any], name: str, hide: Iterable[str]) -> None:
        if not callable(function):
            raise TypeError(f"only a function can be guarded, not {a_type(function)}")
        self.function = function
        self.name = name or getattr(function, "__name__", "")
        if not self.name:
            raise ValueError(f"{function!r} has no name of its own; pass `name`")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{self.name} is a generator, whose result cannot be recorded. Return a list.")
        self.is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        self.signature = inspect.signature(function)
        parameters = self.signature.parameters
        self.hidden = {hide} if isinstance(hide, str) else set(hide)
        if unknown := self.hidden - parameters.keys():
            raise ValueError(f"{self.name} has no parameter {min(unknown)!r} to hide")
        self.hidden |= set(list(parameters)[:1]) & {"self", "cls"}
        self.starred = next((n for n, p in parameters.items() if p.kind is p.VAR_POSITIONAL), None)
        self.spread = next((n for n, p in parameters.items() if p.kind is p.VAR_KEYWORD), None)
        self._defaults = {n: p.default for n, p in parameters.items() if p.default is not p.empty}
        # Binding costs as much as a check, and most signatures need none.
        self._is_simple = all(p.kind is p.POSITIONAL_OR_KEYWORD for p in parameters.values())
        self._is_simple &= not hasattr(function, "__wrapped__")  # A wrapper may read `args` by position.
        self._names = dict(parameters).keys()
        self._visible = self._stand_in()
        tool = parse_tools([self._visible])[0]
        self.schema = described(self.name, tool.description, tool.parameters)

    def _stand_in(self) -> Any:
        """A function with only the agent's parameters, whose annotations are evaluated."""
        source = inspect.unwrap(getattr(self.function, "func", self.function))
        names = getattr(source if inspect.isroutine(source) else source.__call__, "__globals__", {})

        def evaluated(parameter: inspect.Parameter) -> inspect.Parameter:
            kind = parameter.annotation
            try:
                return parameter.replace(annotation=eval(kind, names) if isinstance(kind, str) else kind)
            except NameError as error:
                raise TypeError(f"{self.name}: the type of {parameter.name} is unknown: {error}") from None

        def visible() -> None: ...

        shown = [evaluated(p) for name, p in self.signature.parameters.items() if name not in self.hidden]
        vars(visible)["__signature__"] = inspect.Signature(shown)
        visible.__name__, visible.__doc__ = self.name, source.__doc__
        return visible

    @cached_property
    def _model(self) -> Any:
        from codeguard._policy.typed import arguments_model  # It loads pydantic.

        return arguments_model(self._visible)

    def direct(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> ToolCall:
        """A call from Python. Its objects reach the function untouched, unless the guard coerces one."""
        named = dict(zip(self._names, args, strict=False), **kwargs) if args else kwargs
        if not (self._is_simple and len(named) == len(args) + len(kwargs)):
            named = self._bound(args, kwargs)
        elif named.keys() != self._names:
            named = named | {name: value for name, value in self._defaults.items() if name not in named}
            named = named if named.keys() == self._names else self._bound(args, kwargs)
        if self.hidden or self.starred:
            return ToolCall(self.name, named, None, self._shown, partial(self._rewritten, named))
        return ToolCall(self.name, named, None, unchanged, self.from_json)

    def _bound(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        bound = self.signature.bind(*args, **kwargs)
        bound.apply_defaults()
        named = dict(bound.arguments)
        spread = named.pop(self.spread) if self.spread and self.spread not in self.hidden else {}
        if clash := spread.keys() & named.keys():
            raise TypeError(f"{self.name}() got two values named {min(clash)!r}")
        return named | spread

    def _rewritten(self, named: Mapping[str, Any], new: Any) -> tuple[Any, Any]:
        kept = {name: value for name, value in named.items() if name in self.hidden or name == self.starred}
        return self._shown(self._typed(new) | kept)

    def from_json(self, given: Any) -> tuple[Any, Any]:
        """Reads a model's arguments, whose JSON values become the types that the function asks for."""
        args = unchanged(given)[0]
        if named := self.hidden & args.keys():
            raise MalformedError(f"the tool has no argument {min(named)!r}")
        return self._shown(self._typed(args))

    def invoke(self, named: Mapping[str, Any]) -> Any:
        if self._is_simple:
            return self.function(**named)
        rest = dict(named)
        arguments = {name: rest.pop(name) for name in self.signature.parameters if name in rest}
        if self.spread and self.spread not in self.hidden:
            arguments[self.spread] = {n: v for n, v in named.items() if n in rest or n == self.spread}
        bound = inspect.BoundArguments(self.signature, arguments)
        bound.apply_defaults()
        return self.function(*bound.args, **bound.kwargs)

    def _shown(self, named: Mapping[str, Any]) -> tuple[Mapping[str, Any], Any]:
        return {n: v for n, v in named.items() if n not in self.hidden} if self.hidden else named, named

    def _typed(self, args: Mapping[str, Any]) -> dict[str, Any]:
        model = self._model.model_validate(args)
        fields = {field.alias: getattr(model, name) for name, field in self._model.model_fields.items()}
        return listed({**(model.model_extra or {}), **fields})
