"""Renders the prompts, which are the jinja2 templates in prompts/."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from codeguard._analysis import schemas
from codeguard._analysis.fixtures import result_schemas
from codeguard._core.hashing import digest
from codeguard._sandbox import LANGUAGE

if TYPE_CHECKING:
    import jinja2

_FOLDER = Path(__file__).parent
# A template's system message stands above this line. It is split before any policy text is filled in.
_USER_TURN = "<<< user >>>\n"


@cache
def prompts_hash() -> str:
    """Changes whenever a prompt does."""
    paths = sorted(_FOLDER.glob("prompts/*.*"))
    return digest([LANGUAGE, *(path.read_text(encoding="utf-8") for path in paths)])


def render(name: str, /, **values: Any) -> list[dict[str, str]]:
    return [{"role": role, "content": template.render(values).strip()} for role, template in _turns(name)]


@cache
def _turns(name: str) -> list[tuple[str, "jinja2.Template"]]:
    import jinja2

    from codeguard._state import STATE_GUIDE

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER / "prompts"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.globals |= {"LANGUAGE": LANGUAGE, "STATE_GUIDE": STATE_GUIDE}
    environment.filters |= {
        "fields": schemas.describe,
        "results": result_schemas,
        "oneline": lambda text: " ".join(text.split()),
    }
    source = (_FOLDER / "prompts" / f"{name}.jinja").read_text(encoding="utf-8")
    system, _, user = source.rpartition(_USER_TURN)
    imports = '{% import "parts.jinja" as parts %}'
    turns = (("system", system), ("user", user))
    return [(role, environment.from_string(imports + text)) for role, text in turns if text]
