"""Statements that show a schema or a setting, and no rows: DESCRIBE, SHOW and some of SQLite's PRAGMAs."""

import re
from typing import Any

from sqlglot import exp

from codeguard_toolboxes.access._findings import Findings
from codeguard_toolboxes.access._sql_functions import note_setting

_NAME = r"\w+(?:\.\w+){0,2}"
_LISTS = "tables|views|schemas|databases|catalogs|table status|variables|status|warnings|errors|collation"
_PARTS = "columns|index|create table|create view"
# For dialects whose SHOW sqlglot leaves as text.
_SHOW = re.compile(
    rf"(?i)(?:(?:{_LISTS})(?: (?:from|in) {_NAME})?|(?:{_PARTS})(?: from| in)? ({_NAME}))(?: like '[\w%*]*')?"
)
_PRAGMA = re.compile(
    r"(?i)pragma (?:main\.)?(?:table_list|database_list"
    r"|(?:table_x?info|index_list|foreign_key_list) ?[=(] ?['\"]?(\w+)['\"]?\)?)"
)


def described(tree: Any, found: Findings) -> list[str] | None:
    """The tables whose structure is shown, or None if this is not such a statement."""
    if isinstance(tree, exp.Describe):
        return _table(tree.this) if tree.text("kind").lower() in ("", "table", "view") else None
    if isinstance(tree, exp.Show):
        if re.fullmatch(_LISTS, tree.name.lower()):
            return []
        if re.fullmatch(_PARTS, tree.name.lower()):
            if tree.args.get("target"):
                return [".".join(filter(None, [tree.text("db"), tree.text("target")]))]
            return _table(tree.args.get("scope") or tree.args.get("from_"))
    elif isinstance(tree, exp.Pragma):
        return _matched(_PRAGMA, tree.sql("sqlite"))
    elif is_show(tree):
        text = " ".join(tree.text("expression").split())
        if found.dialect in ("postgres", "redshift", None) and re.fullmatch(
            r"(?i)[\w.]+|time zone|transaction isolation level", text
        ):
            note_setting(text, found)
            return []
        return _matched(_SHOW, text)
    return None


def is_show(node: Any) -> bool:
    return isinstance(node, exp.Command) and node.name.upper() == "SHOW"


def _table(node: Any) -> list[str] | None:
    plain = isinstance(node, exp.Table) and all(isinstance(part, exp.Identifier) for part in node.parts)
    return [".".join(part.name for part in node.parts)] if plain and node.parts else None


def _matched(pattern: re.Pattern[str], text: str) -> list[str] | None:
    match = pattern.fullmatch(text)
    return None if match is None else list(filter(None, match.groups()))
