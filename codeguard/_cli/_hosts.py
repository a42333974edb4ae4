"""What `hook` and `mcp` share. It imports nothing heavy, because the hook starts for every tool call."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from codeguard._core.errors import MalformedError

_PATH = click.Path(dir_okay=False, path_type=Path)

policy_argument = click.argument("policy", type=_PATH)
context_option = click.option(
    "--context",
    type=_PATH,
    help="A JSON or YAML file of facts for the rules. It is read again for each check.",
)
log_option = click.option("--log", type=_PATH, help="Append every verdict to this file.")
save_tools_option = click.option(
    "--save-tools",
    type=_PATH,
    help="Write the tools' schemas to this file, for the policy's `tools`, and stop.",
)


def facts_from(path: Path | None) -> Callable[[], dict[str, Any]]:
    """The file's facts, with the local time as `now` unless it has one."""

    def facts() -> dict[str, Any]:
        from codeguard._files.text import read_data

        given = {} if path is None else read_data(path)
        if not isinstance(given, dict):
            raise MalformedError(f"{path}: the context must be a mapping of names to facts.")
        return {"now": datetime.now().astimezone().isoformat(), **given}

    return facts
