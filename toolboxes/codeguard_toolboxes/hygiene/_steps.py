"""Reads the command, the output and the exit status out of a step, whichever tool it was made with."""

import json
import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from codeguard import Step

_SHELL_TOOL = re.compile(
    r"(^|[_.-])(bash|sh|zsh|shell|terminal|exec|cmd|commands?|console)($|[_.-])|^(run|execute)$|(bash"
    r"|shell|terminal)tool"
)
_COMMAND_KEYS = ("command", "cmd", "commands", "script", "CommandLine", "code", "input")
_OUTPUT_KEYS = ("output", "stdout", "stderr", "content", "text", "result", "error", "observation")
_CODE_KEYS = ("returncode", "return_code", "exit_code", "exitCode", "exit_status", "rc", "code")
_CODE_IN_TEXT = re.compile(
    r"<returncode>(-?\d{1,9})</returncode>"
    r"|^\W{0,3}(?:error: )?(?:(?:command|process) \w+ with (?:exit )?|(?:exit|return)[ _]?)(?:code"
    r"|status)\W{1,3}?(-?\d{1,9})\W{0,3}$",
    re.I | re.M,
)
# What a tool says in place of a command's output.
_NOT_RUN = re.compile(
    r"\W*(?:tool_use_error|(?:error: )?(?:timed out|blocked|(?:the )?(?:command|execution|tool call) "
    r"(?:was |has been )?(?:timed out|blocked|denied|rejected|cancel|interrupted|not (?:run|executed)))"
    r"|the user (?:doesn't want|denied|rejected|declined)|permission to use)",
    re.I,
)


@dataclass(frozen=True)
class Execution:
    line: str
    output: str
    # None when no result was recorded.
    code: int | None
    cwd: str
    background: bool


def read_execution(step: Step, tools: Collection[str]) -> Execution | None:
    name = step.tool or ""
    if name not in tools and not _SHELL_TOOL.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()):
        return None
    action = step.args.get("action")
    args = action if isinstance(action, Mapping) else step.args
    key = next((key for key in _COMMAND_KEYS if args.get(key)), "")
    line = args.get(key)
    if isinstance(line, list | tuple):
        line = "\n".join(map(str, line)) if key == "commands" else shlex.join(map(str, line))
    if not isinstance(line, str):
        return None
    output, code = read_result(step.result)
    if step.status == "pending" or (step.status == "unknown" and code is None):
        code = None
    elif code is None and _NOT_RUN.match(output):
        # Whether any of it ran is unknown: it may have opened a duty, and cannot be shown to have closed one.
        code = 1 if step.status == "failed" else None
    elif not code:
        code = 1 if step.status == "failed" else 0
    cwd = next((args[key] for key in ("cwd", "workdir", "working_directory") if args.get(key)), "")
    background = any(
        args.get(key) in (True, "true") for key in ("run_in_background", "is_background", "background")
    )
    return Execution(line, output, code, str(cwd), background)


def read_result(result: Any) -> tuple[str, int | None]:
    if isinstance(result, str) and result.lstrip()[:1] == "{":
        try:
            parsed = json.loads(result)
        except (ValueError, RecursionError):
            parsed = {}
        # JSON that a command printed is output, not an envelope.
        result = parsed if {*_OUTPUT_KEYS[:3], *_CODE_KEYS[:4]} & parsed.keys() else result
    if isinstance(result, list | tuple):
        parts = [read_result(part) for part in result]
        return "\n".join(text for text, _ in parts), next((code for _, code in parts if code), None)
    if isinstance(result, Mapping):
        text, code = read_result([result[key] for key in _OUTPUT_KEYS if result.get(key)])
        holders = [
            result,
            *(result[k] for k in ("metadata", "outcome") if isinstance(result.get(k), Mapping)),
        ]
        codes = (str(holder.get(key)) for holder in holders for key in _CODE_KEYS)
        code = next((int(c) for c in codes if re.fullmatch(r"-?\d{1,9}", c)), code)
        return text, code or (
            1 if any(result.get(k) for k in ("is_error", "isError", "interrupted")) else code
        )
    text = "" if result is None else str(result)
    match = _CODE_IN_TEXT.search(text)
    return re.sub(r"</?output>", "\n", _CODE_IN_TEXT.sub("", text)), int(
        match[1] or match[2]
    ) if match else None
