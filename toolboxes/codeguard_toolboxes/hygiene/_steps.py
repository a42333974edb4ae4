"""Reads the command, the output and the exit status out of a step, whichever tool it was made with."""

import json
import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from codeguard import Step

from ..coding.analysis import read_call

_SHELL_TOOL = re.compile(
    r"(^|[_.-])(bash|sh|zsh|shell|terminal|exec|cmd|commands?|console)($|[_.-])|^(run|execute)$|(bash"
    r"|shell|terminal)tool"
)
# Any tool with a `command` or a `cmd` is a shell. One that is named as a shell may also use these.
_OTHER_KEYS = ("commands", "script", "CommandLine", "keystrokes", "code", "input")
_OUTPUT_KEYS = ("output", "stdout", "stderr", "content", "text", "result", "error", "observation")
_CODE_KEYS = ("returncode", "return_code", "exit_code", "exitCode", "exit_status", "rc", "code")
_CODE_IN_TEXT = re.compile(
    r"<returncode>(-?\d{1,9})</returncode>"
    r"|^\W{0,3}(?:error: )?(?:(?:command|process) \w+ with (?:exit )?|(?:exit|return)[ _]?)(?:code"
    r"|status)\W{1,3}?(-?\d{1,9})\W{0,3}$",
    re.I | re.M,
)
_ABRIDGED = re.compile(r"<elided_chars>|<response clipped>|\b(characters|chars|lines|[oO]utput) truncated\b")


@dataclass(frozen=True)
class Execution:
    line: str
    output: str
    # None when the record states no exit status.
    code: int | None
    cwd: str = ""
    background: bool = False
    # False if only its arguments suggest that the tool is a shell.
    is_shell: bool = True
    # False if the line may have been refused or interrupted, or may still be running.
    ended: bool = True

    @cached_property
    def abridged(self) -> bool:
        return bool(_ABRIDGED.search(self.output))


def read_execution(step: Step, tools: Collection[str]) -> Execution | None:
    name, action = step.tool or "", step.args.get("action")
    args = action if isinstance(action, Mapping) else step.args
    is_shell = name in tools or bool(_SHELL_TOOL.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))
    request = read_call(name, args)
    key = next((key for key in _OTHER_KEYS if is_shell and not request.command and args.get(key)), "")
    line = args[key] if key else request.command
    if isinstance(line, list | tuple):
        line = "\n".join(map(str, line)) if key == "commands" else shlex.join(map(str, line))
    if not isinstance(line, str):
        return None
    output, code = _read_result(step.result)
    if step.status == "failed":
        code = code or 1
    code = None if step.status == "pending" else code
    ended = code is not None or (step.succeeded and "was cancelled because it took" not in output)
    background = any(key.endswith("background") and value in (True, "true") for key, value in args.items())
    background = background or output.startswith("Command running in background")
    cwd = "" if request.folder == "." else request.folder
    return Execution(line, output, code, cwd, background, is_shell, ended)


def _read_result(result: Any) -> tuple[str, int | None]:
    """The output, and the exit status if one is stated. Whether a step succeeded is `step.status`."""
    if isinstance(result, str) and result.lstrip()[:1] == "{":
        try:
            parsed = json.loads(result)
        except (ValueError, RecursionError):
            parsed = {}
        # JSON that a command printed is output, not an envelope.
        result = parsed if {*_OUTPUT_KEYS[:3], *_CODE_KEYS[:4]} & parsed.keys() else result
    if isinstance(result, list | tuple):
        parts = [_read_result(part) for part in result]
        codes = [code for _, code in parts if code is not None]
        return "\n".join(text for text, _ in parts), max(codes, key=bool, default=None)
    if isinstance(result, Mapping):
        # mini-swe-agent gives the two ends of a long output.
        keys = (*_OUTPUT_KEYS, "output_head", "output_tail")
        text, code = _read_result([result[key] for key in keys if result.get(key)])
        text += "\n<elided_chars>" * ("output_head" in result)
        holders = [
            h for h in (result, result.get("metadata"), result.get("outcome")) if isinstance(h, Mapping)
        ]
        stated = (str(holder.get(key)) for holder in holders for key in _CODE_KEYS)
        code = next((int(c) for c in stated if re.fullmatch(r"-?\d{1,9}", c)), code)
        return text, None if result.get("interrupted") else code
    text = "" if result is None else str(result)
    match = _CODE_IN_TEXT.search(text)
    output = re.sub(r"</?output>", "\n", _CODE_IN_TEXT.sub("", text))
    return output, int(match[1] or match[2]) if match else None
