"""Which SQL functions use nothing but their arguments. Any other asks, or is known to do more."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from sqlglot import Dialect, TokenType, exp

from codeguard_toolboxes.access._findings import Findings, cannot_analyse
from codeguard_toolboxes.access._postgres_catalogue import TABLE

# Harmless built-ins that sqlglot may have no class for. PostgreSQL's come from its catalogue.
_BUILT_IN = {
    "mysql": """
        adddate addtime aes_decrypt aes_encrypt bin bin_to_uuid bit_count charset coercibility collation
        compress concat_ws connection_id conv convert_tz crc32 curdate curtime database date date_format
        export_set field find_in_set format_bytes found_rows from_days get_format inet6_aton inet6_ntoa
        inet_aton inet_ntoa instr interval is_ipv4 is_ipv6 is_uuid isnull json_array json_array_append
        json_array_insert json_contains json_contains_path json_depth json_insert json_length json_merge
        json_merge_patch json_merge_preserve json_overlaps json_pretty json_quote json_replace json_search
        json_storage_size json_type json_unquote json_valid make_set makedate maketime microsecond mid now
        oct octet_length ord period_add period_diff point quote row row_count sec_to_time sha sha1 sha2
        st_astext st_contains st_distance_sphere st_geomfromtext st_within st_x st_y std strcmp subdate
        subtime sysdate system_user time time_format time_to_sec timediff timestampadd to_seconds uncompress
        unix_timestamp user uuid_to_bin weekday weight_string yearweek insert json_arrayagg
        json_schema_valid last_insert_id random_bytes uuid_short values
    """,
    "tsql": """
        app_name binary_checksum checksum checksum_agg choose col_length col_name columnproperty compress
        datalength date_bucket datetime2fromparts datetimeoffsetfromparts db_id db_name decompress difference
        formatmessage getutcdate host_name iif isdate isjson isnumeric json_modify json_path_exists nchar
        newid object_id object_name object_schema_name objectproperty parsename patindex quotename
        schema_id schema_name scope_identity serverproperty smalldatetimefromparts stdevp str string_escape
        switchoffset sysutcdatetime todatetimeoffset type_id type_name user_name var varp
        hashbytes ident_current is_member json_array original_login rowcount_big string_split
    """,
    "sqlite": """
        changes date datetime iif instr json json_array json_array_length json_each json_error_position
        json_group_array json_group_object json_insert json_patch json_pretty json_quote json_replace
        json_tree json_valid julianday last_insert_rowid likelihood likely octet_length printf quote
        randomblob sqlite_source_id sqlite_version strftime time timediff total total_changes trunc typeof
        unixepoch unlikely zeroblob jsonb
    """,
    "oracle": """
        add_months bitand dump instrb lengthb lnnvl nanvl numtodsinterval numtoyminterval ratio_to_report
        rawtohex sys_guid trunc vsize
    """,
}
_FAMILY = {"doris": "mysql", "starrocks": "mysql", "fabric": "tsql"}
# Words that stand before a bracket as grammar, and elsewhere name a function.
_CLAUSES = {"FILTER": exp.Filter, "ILIKE": exp.ILike, "INSERT": exp.Merge}
_EFFECTS = re.compile(
    r"sleep|benchmark|(get|release|release_all)_locks?|load_(file|extension)|(read|write)file|sys_(exec|eval)"
    r"|open(rowset|query|datasource)|dblink\w*|identifier"
)


@cache
def postgres_functions() -> dict[str, str]:
    """Each name that is built into PostgreSQL, as "harmless" or "refused"."""
    return dict(line.split() for line in TABLE.read_text(encoding="utf-8").splitlines()[1:])


@cache
def _harmless(dialect: str | None) -> frozenset[str]:
    catalogue = {name for name, kind in postgres_functions().items() if kind == "harmless"}
    if dialect == "postgres":
        return frozenset(catalogue)
    if own := _BUILT_IN.get(_FAMILY.get(dialect or "", dialect or "")):
        return frozenset(own.split())
    # The remaining databases borrow their functions from these.
    return frozenset(catalogue.union(*map(str.split, _BUILT_IN.values())))


def screen_functions(trees: list[Any], tokens: list[Any], found: Findings) -> None:
    """Refuse the functions that are known to do more, and note the unknown ones."""
    nodes = [node for tree in trees for node in tree.walk()]
    for name in [*_calls(nodes, found), *_calls_with_a_class(nodes, tokens, found)]:
        bare = name.removeprefix("pg_catalog.") if found.dialect == "postgres" else name
        if bare in _harmless(found.dialect) or name.lower() in found.trusted_functions:
            continue
        if _is_refused(bare) or _EFFECTS.fullmatch(bare):
            raise cannot_analyse(
                f"the function {name[:60]}() has effects, or reads data that it does not name",
                "Do without it",
            )
        found.unknown.add(f"{name[:60]}()")


def _is_refused(name: str) -> bool:
    return postgres_functions().get(name) == "refused"


def _spelt(name: str, quoted: bool, found: Findings) -> str:
    return name if quoted and found.dialect == "postgres" else name.lower()


def _calls(nodes: list[Any], found: Findings) -> Iterator[str]:
    for node in nodes:
        parent = node.parent
        if isinstance(node, exp.Anonymous | exp.AnonymousAggFunc):
            name = _spelt(node.name, getattr(node.this, "quoted", False), found)
            if isinstance(parent, exp.Dot) and parent.expression is node:
                yield f"{parent.this.sql().lower()}.{name}"
            elif isinstance(parent, exp.Table) and parent.db:
                yield f"{parent.db.lower()}.{name}"
            elif name == "current_setting" and node.expressions and node.expressions[0].is_string:
                note_setting(node.expressions[0].name, found)
            elif not isinstance(parent, exp.WithTableHint):
                yield name
        elif isinstance(node, exp.Operator) and not re.fullmatch(
            r"(pg_catalog\.)?\W+", node.text("operator")
        ):
            yield node.text("operator")
        elif isinstance(node, exp.Dot) or (isinstance(node, exp.Column) and node.table):
            name = node.name.lower()
            if name == "nextval":
                yield name
            # In PostgreSQL, `(x).f` is `f(x)`. Only a column can have fields instead.
            elif found.dialect in ("postgres", None) and not node.is_star:
                of_value = isinstance(node, exp.Dot) and isinstance(
                    node.this.unnest(), exp.Literal | exp.Cast
                )
                if of_value or _is_refused(name):
                    yield name


def _calls_with_a_class(nodes: list[Any], tokens: list[Any], found: Findings) -> Iterator[str]:
    """sqlglot knows the functions of all databases. In PostgreSQL, or in a schema, it may be a user's."""
    parser = Dialect.get_or_raise(found.dialect).parser_class
    others = {node.meta.get("start") for node in nodes if isinstance(node, exp.Identifier | exp.Anonymous)}
    for at, token in enumerate(tokens[:-1]):
        if tokens[at + 1].token_type != TokenType.L_PAREN or token.start in others:
            continue
        word = token.text.upper()
        if word in _CLAUSES and any(isinstance(node, _CLAUSES[word]) for node in nodes):
            continue
        if (
            word in parser.FUNCTIONS
            or word in parser.FUNCTION_PARSERS
            or word in parser.NO_PAREN_FUNCTION_PARSERS
        ):
            name = _spelt(token.text, token.token_type == TokenType.IDENTIFIER, found)
            in_schema = at > 1 and tokens[at - 1].token_type == TokenType.DOT
            # BigQuery keeps built-ins under SAFE. and NET.
            if in_schema and found.dialect != "bigquery":
                yield f"{tokens[at - 2].text.lower()}.{name}"
            elif found.dialect == "postgres":
                yield name


def note_setting(name: str, found: Findings) -> None:
    """An application's own settings, which have a dot, and connection strings may hold secrets."""
    if not re.fullmatch(r"[\w ]+", name) or re.search(r"(?i)conninfo|_command|^all$", name):
        found.unknown.add(f"the setting {name[:60]!r}")
