"""Parses SQL, and refuses what could reach data without naming it."""

import logging
import re
from contextvars import ContextVar
from typing import Any

import sqlglot
from sqlglot import exp

from codeguard_toolboxes.access._findings import Findings, cannot_analyse

# Built-in functions of common databases that sqlglot has no class for, and that use only their arguments.
_PURE_FUNCTIONS = """
    age array_dims array_lower array_ndims array_upper btrim cardinality clock_timestamp concat_ws curdate
    curtime date date_format date_part datetime field find_in_set gen_random_uuid getutcdate iif instr
    isfinite json json_agg json_array json_array_elements json_array_elements_text json_array_length
    json_build_array json_build_object json_each json_group_array json_group_object json_tree json_typeof
    json_unquote json_valid jsonb_agg jsonb_array_elements jsonb_array_elements_text jsonb_array_length
    jsonb_build_array jsonb_build_object jsonb_each jsonb_each_text jsonb_insert jsonb_object_keys jsonb_set
    jsonb_typeof julianday likely make_date make_interval make_timestamp now num_nonnulls num_nulls
    octet_length phraseto_tsquery plainto_tsquery printf quote regexp_match regexp_matches
    regexp_split_to_array regexp_split_to_table row row_to_json similarity statement_timestamp strftime
    sysdate time timediff timezone to_json to_jsonb to_tsquery to_tsvector total trunc ts_rank typeof
    unixepoch unix_timestamp unlikely websearch_to_tsquery weekday
"""
_PURE = frozenset(_PURE_FUNCTIONS.split())
# Nodes that open files, call models, change sequences, or pick tables and columns by position or pattern.
_INDIRECT = re.compile(
    r"Read\w+|AI\w+|ML\w+|Generate(Embedding|Text|Table|Bool|Int|Double)|Predict|VectorSearch|FeaturesAtTime"
    r"|ToFile|NextValueFor|Columns|PositionalColumn|DynamicIdentifier|TableFromRows|Directory|Command"
)

# sqlglot logs statements that it does not understand, with the agent's values. Those are refused instead.
_parsing = ContextVar("parsing", default=False)
logging.getLogger("sqlglot").addFilter(lambda _: not _parsing.get())


def parse(sql: str, found: Findings) -> list[Any]:
    """One tree for each statement."""
    if re.search(r"/\*M?!", sql):
        raise cannot_analyse("MySQL runs comments that start with /*!", "Remove the comment")
    if found.dialect is None and re.search(r"\\['\"]|/\*[^/]*/\*|\$\w*\$", sql):
        raise cannot_analyse(
            "databases differ on backslashes, dollar quotes and nested comments, and no dialect is set",
            "Write a quote inside text as ''",
        )
    found.spend(len(sql))
    token = _parsing.set(True)
    try:
        try:
            parsed = sqlglot.parse(sql, read=found.dialect)
        except sqlglot.ParseError:
            # Python's drivers take %s and %(name)s for parameters, whatever the database.
            parsed = sqlglot.parse(re.sub(r"%(\(\w+\))?s\b", "?", sql), read=found.dialect)
    except sqlglot.ParseError as error:
        first = error.errors[0] if error.errors else {}
        place = f" at line {first['line']}, near {first['highlight'][:40]!r}" if first.get("line") else ""
        raise cannot_analyse(f"the SQL does not parse{place}", "Correct it") from None
    except sqlglot.TokenError:
        raise cannot_analyse("the SQL has an open quote or comment", "Close it") from None
    finally:
        _parsing.reset(token)
    trees = [tree for tree in parsed if tree and not isinstance(tree, exp.Semicolon)]
    if not trees:
        raise cannot_analyse("the SQL holds no statement", "Send one")
    for tree in trees:
        for node in tree.walk():
            _screen(node, found)
    return trees


def _screen(node: Any, found: Findings) -> None:
    positional = found.dialect == "snowflake" and isinstance(node, exp.Parameter) and node.name.isdigit()
    bare_table = isinstance(node, exp.Identifier) and not node.quoted and node.name.lower() == "table"
    if positional or bare_table or _INDIRECT.fullmatch(type(node).__name__):
        what = node.name if isinstance(node, exp.Command) else node.sql(found.dialect)[:40]
        raise cannot_analyse(f"{what} is not understood", "Use plain statements that name their columns")
    if isinstance(node, exp.Anonymous | exp.AnonymousAggFunc):
        name, parent = node.name.lower(), node.parent
        if isinstance(parent, exp.Dot) and parent.expression is node:
            name = f"{parent.this.sql().lower()}.{name}"
        elif isinstance(parent, exp.Table) and parent.db:
            name = f"{parent.db.lower()}.{name}"
        if name not in _PURE and name not in found.trusted_functions:
            raise cannot_analyse(
                f"the function {name[:60]}() may use any data",
                "Do without it, or have the policy's owner list it under trusted_functions",
            )
