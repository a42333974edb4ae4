"""Reads a host's call and its result in the one vocabulary that rules use, which is Claude Code's."""

import re
from collections.abc import Iterable
from typing import Any

from codeguard._core.action import Action
from codeguard._core.errors import MalformedError
from codeguard._core.results import parse_result, text_of
from codeguard._core.rules import Rule
from codeguard._hook import sessions
from codeguard._hook.hosts import CODEX, GEMINI, Host, Json

# Each tool's common name, and those of its arguments that differ.
_GEMINI_TOOLS: dict[str, tuple[str, dict[str, str]]] = {
    "run_shell_command": ("Bash", {"is_background": "run_in_background"}),
    "read_file": ("Read", {}),
    "write_file": ("Write", {}),
    "replace": ("Edit", {"allow_multiple": "replace_all"}),
    "glob": ("Glob", {"dir_path": "path"}),
    "grep_search": ("Grep", {"dir_path": "path", "include_pattern": "glob"}),
    "google_web_search": ("WebSearch", {}),
}
_GEMINI_WRAPPER = re.compile(r"\A<untrusted_context>\n|\n</untrusted_context>\Z")
_GEMINI_TROUBLE = re.compile(r"^(?:Exit Code|Signal|Error): ", re.MULTILINE)


def field(event: Any, name: str, kind: type) -> Any:
    value = event.get(name) if isinstance(event, dict) else None
    if not isinstance(value, kind) or (value == "" and name != "prompt"):
        raise MalformedError(f"standard input is not an event of a hook: it has no usable {name}")
    return value


def actions_of(host: Host, event: Json, rules: Iterable[Rule]) -> list[Action]:
    """The call under its common name. Where a rule names only the host's own, under that one too."""
    tool, args = field(event, "tool_name", str), field(event, "tool_input", dict)
    id = event.get("tool_use_id")
    common, common_args = _in_common(host, tool, args, event)
    named = common != tool and any(tool in r.tools and common not in r.tools for r in rules if r.tools)
    return [Action(common, common_args, id), *([Action(tool, args, id and f"{id} {tool}")] if named else [])]


def _in_common(host: Host, tool: str, args: Json, event: Json) -> tuple[str, Json]:
    if tool == "Monitor" and "command" in args:
        return "Bash", args | {"run_in_background": True}
    if host is CODEX and tool == "Bash" and "cwd" in event:
        # Codex moves this argument to the event, and an approval must not hold for another folder.
        return tool, args | {"workdir": event["cwd"]}
    if host is GEMINI and isinstance(mcp := event.get("mcp_context"), dict):
        return f"mcp__{field(mcp, 'server_name', str)}__{field(mcp, 'tool_name', str)}", args
    if host is GEMINI and tool in _GEMINI_TOOLS:
        common, names = _GEMINI_TOOLS[tool]
        # A stray argument must not stand in for the one that the tool reads.
        ignored = {"description", *names.values()}
        return common, {names.get(name, name): value for name, value in args.items() if name not in ignored}
    return tool, args


def outcome_of(host: Host, event: Json) -> tuple[Any, bool]:
    """A call's result, and whether the host shows that it ran to its end and succeeded."""
    tool, result, done = event["tool_name"], event.get("tool_response"), True
    if event["hook_event_name"] == "PostToolUseFailure":
        return f"Error: {event.get('error', '')}", False
    if host is GEMINI and isinstance(result, dict):
        done, result = not result.get("error"), _gemini_text(result.get("llmContent"))
        if tool == host.shell_tool:
            done = done and result.startswith("Output:") and not _GEMINI_TROUBLE.search(result)
    elif host is CODEX and tool == "Bash":
        done = sessions.exit_code(event) == 0
    elif tool.startswith("mcp__"):
        result, done = _from_mcp(result)
    elif isinstance(result, dict):
        launched = result.get("status") in ("async_launched", "remote_launched")
        done = not (launched or result.get("backgroundTaskId") or result.get("interrupted"))
    in_background = any(event["tool_input"].get(name) for name in ("run_in_background", "is_background"))
    return result, done and not in_background and tool != "Monitor"


def _gemini_text(content: Any) -> str:
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return "\n".join(_GEMINI_WRAPPER.sub("", text) for text in texts if isinstance(text, str))


def _from_mcp(result: Any) -> tuple[Any, bool]:
    result, failed = parse_result(result), False
    if isinstance(result, dict) and _is_content(result.get("content")):
        failed, result = bool(result.get("isError")), result.get("structuredContent") or result["content"]
    if _is_content(result):
        result = parse_result(text_of([block.get("resource", block).get("text") for block in result]))
    # Servers wrap a value that is no object.
    if isinstance(result, dict) and result.keys() == {"result"}:
        result = result["result"]
    return result, not failed


def _is_content(value: Any) -> bool:
    kinds = ("text", "image", "audio", "resource", "resource_link")
    blocks = value if isinstance(value, list) else []
    return bool(blocks) and all(isinstance(block, dict) and block.get("type") in kinds for block in blocks)
