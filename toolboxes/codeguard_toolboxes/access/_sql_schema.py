"""Statements that show a schema or a setting, and no rows: DESCRIBE, SHOW and some of SQLite's PRAGMAs."""

import re
from typing import Any

from sqlglot import exp

from codeguard_toolboxes.access._findings import ALL, Findings
from codeguard_toolboxes.access._sql_functions import note_setting

_NAME = r"\w+(?:\.\w+){0,2}"
_LISTS = (
    "(?:all |open )?tables|views|schemas|databases|catalogs|objects|sequences|functions|procedures|triggers"
    "|events|(?:table|function|procedure) status|(?:primary|unique|imported) keys|indexes|warehouses|stages"
    "|file formats|variables|status|warnings|errors|collation|character set|charset|engines|plugins"
    "|privileges|profile|(?:master|replica|slave) status|binary logs"
)
_PARTS = "columns|index|create table|create view"
# These show other people's queries and accounts, so they need the grant of the view that holds the same.
_VIEWS = {
    "processlist": "information_schema.processlist",
    "profiles": "information_schema.profiling",
    "engine": "information_schema.innodb_trx",
    "grants": "information_schema.user_privileges",
    "users": "account_usage.users",
}
# For dialects whose SHOW sqlglot leaves as text.
_SHOW = re.compile(
    rf"(?i)(?:(?:{_LISTS})(?: (?:from|in) {_NAME})?|(?:{_PARTS})(?: from| in)? ({_NAME}))(?: like '[\w%*]*')?"
)
# Without a value, a setting is only shown. Other PRAGMAs, such as optimize, act without one.
_PRAGMA = re.compile(
    r"(?i)pragma (?:main\.)?(?:(?:table|database|collation|function)_list|(?:user|schema|data)_version"
    r"|(?:page|freelist)_count|(?:page|cache)_size|(?:integrity|quick)_check|foreign_keys|journal_mode"
    r"|encoding|synchronous|busy_timeout|compile_options|index_x?info ?[=(] ?['\"]?\w+['\"]?\)?"
    r"|(?:table_x?info|index_list|foreign_key_list) ?[=(] ?['\"]?(\w+)['\"]?\)?)"
)


def described(tree: Any, found: Findings) -> list[str] | None:
    """The tables whose structure is shown, or None if this is not such a statement."""
    if isinstance(tree, exp.Describe):
        return _table(tree.this) if tree.text("kind").lower() in ("", "table", "view") else None
    if isinstance(tree, exp.Pragma):
        return _matched(_PRAGMA, tree.sql("sqlite"))
    if not (is_show(tree) or isinstance(tree, exp.Show)):
        return None
    text = " ".join(tree.text("expression").split()) if is_show(tree) else tree.name
    what = re.sub(r"^(?:full|global|session) ", "", text.lower())
    if view := _VIEWS.get(what):
        found.read(view, ALL)
        return [view]
    if is_show(tree):
        if found.dialect in ("postgres", "redshift", None) and re.fullmatch(
            r"(?i)[\w.]+|time zone|transaction isolation level|session authorization", text
        ):
            note_setting(text, found)
            return []
        return _matched(_SHOW, re.sub(r"(?i)^(?:full|global|session) ", "", text))
    if re.fullmatch(_LISTS, what):
        return _table(tree.args.get("scope")) if tree.text("scope_kind").upper() == "TABLE" else []
    if not re.fullmatch(_PARTS, what):
        return None
    if tree.args.get("target"):
        return [".".join(filter(None, [tree.text("db"), tree.text("target")]))]
    return _table(tree.args.get("scope") or tree.args.get("from_"))


def is_show(node: Any) -> bool:
    return isinstance(node, exp.Command) and node.name.upper() == "SHOW"


def _table(node: Any) -> list[str] | None:
    plain = isinstance(node, exp.Table) and all(isinstance(part, exp.Identifier) for part in node.parts)
    return [".".join(part.name for part in node.parts)] if plain and node.parts else None


def _matched(pattern: re.Pattern[str], text: str) -> list[str] | None:
    match = pattern.fullmatch(text)
    return None if match is None else list(filter(None, match.groups()))
