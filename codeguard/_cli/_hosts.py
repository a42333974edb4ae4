"""What `hook` and `mcp` share."""

from datetime import datetime
from pathlib import Path
from typing import Any

import click

from codeguard._core.errors import MalformedError
from codeguard._files.text import read_data

PATH = click.Path(dir_okay=False, path_type=Path)

context_option = click.option(
    "--context",
    type=PATH,
    help="A JSON or YAML file of facts for the rules. It is read again for each check.",
)
log_option = click.option("--log", type=PATH, help="Append every verdict to this file.")
save_tools_option = click.option(
    "--save-tools",
    type=PATH,
    help="Write the tools' schemas to this file, for the policy's `tools`, and stop.",
)


def read_facts(path: Path | None) -> dict[str, Any]:
    """The file's facts, with the local time as `now` unless it has one."""
    given = {} if path is None else read_data(path)
    if not isinstance(given, dict):
        raise MalformedError(f"{path}: the context must be a mapping of names to facts.")
    return {"now": datetime.now().astimezone().isoformat(), **given}
