"""The values in a tool's result, which may be data, or data written as JSON, YAML or Python's `repr`."""

import ast
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import yaml

# A value with the keys that lead to it, joined by dots. Lists add nothing to a path.
Leaf = tuple[str, Any]


def leaves(value: Any, path: str = "") -> Iterator[Leaf]:
    """Every text and number within plain data. A key is a value of the field that holds its mapping."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield path, key
            yield from leaves(item, _under(path, key))
    elif isinstance(value, list | tuple | set):
        for item in value:
            yield from leaves(item, path)
    elif value is not None and not isinstance(value, bool):
        yield path, value


def result_leaves(result: Any) -> tuple[Leaf, ...]:
    """Only a whole result is parsed: text inside a field stays text, whatever it looks like."""
    if isinstance(result, list) and all(map(_is_text_block, result)):
        return tuple(leaf for block in result for leaf in _parsed(block["text"]))
    return _parsed(result) if isinstance(result, str) else tuple(leaves(result))


def _is_text_block(part: Any) -> bool:
    """MCP and the chat APIs wrap a result in these."""
    is_block = isinstance(part, Mapping) and part.keys() <= {"type", "text", "annotations"}
    return is_block and part.get("type") == "text" and isinstance(part.get("text"), str)


def _under(path: str, key: Any) -> str:
    return f"{path}.{key}" if path else str(key)


@lru_cache(maxsize=256)
def _parsed(text: str) -> tuple[Leaf, ...]:
    try:
        tree = ast.parse(text.strip(), mode="eval").body if text.rstrip()[-1:] in ")]}" else None
        if isinstance(tree, ast.List | ast.Tuple | ast.Set | ast.Dict | ast.Call):
            return tuple(_from_repr(tree, ""))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        pass
    # Prose can be valid YAML, and what the parser drops as a comment the agent reads all the same.
    comments = (("", comment) for comment in re.findall(r"(?<!\S)#.*", text))
    try:
        return (*_from_yaml(text), *comments)
    except (yaml.YAMLError, ValueError):
        return (("", text),)


def _from_repr(node: ast.AST, path: str) -> Iterator[Leaf]:
    """Reads `Email(sender='a@b.c')` as well as a literal. Nothing is run."""
    if isinstance(node, ast.Constant):
        yield from leaves(node.value, path)
    elif isinstance(node, ast.Dict):
        for key, item in zip(node.keys, node.values, strict=True):
            name = key.value if isinstance(key, ast.Constant) else ""
            yield path, name
            yield from _from_repr(item, _under(path, name))
    elif isinstance(node, ast.keyword):
        yield from _from_repr(node.value, _under(path, node.arg))
    else:
        for child in ast.iter_child_nodes(node):
            yield from _from_repr(child, path)


def _from_yaml(text: str) -> Iterator[Leaf]:
    """From the parser's events, so that no alias expands, no tag runs and `007` stays as it is written."""
    # For each open collection: its path, whether it is a mapping, and the key that waits for a value.
    stack: list[tuple[str, bool, str | None]] = []
    for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
        if isinstance(event, yaml.CollectionEndEvent):
            stack.pop()
        elif isinstance(event, yaml.NodeEvent):
            path, is_mapping, key = stack[-1] if stack else ("", False, None)
            if is_mapping:
                stack[-1] = path, True, getattr(event, "value", "") if key is None else None
                path = path if key is None else _under(path, key)
            if isinstance(event, yaml.CollectionStartEvent) and len(stack) < 100:
                stack.append((path, isinstance(event, yaml.MappingStartEvent), None))
            elif isinstance(event, yaml.ScalarEvent) and stack:
                yield path, event.value
            else:
                raise ValueError("this is prose, or not what a tool would write")
