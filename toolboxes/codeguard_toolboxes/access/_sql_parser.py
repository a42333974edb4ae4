"""Parses SQL, and refuses what could reach data without naming it."""

import logging
import re
from contextvars import ContextVar
from itertools import pairwise
from typing import Any

import sqlglot
from sqlglot import TokenType, exp

from codeguard_toolboxes.access._findings import Findings, cannot_analyse
from codeguard_toolboxes.access._sql_functions import screen_functions
from codeguard_toolboxes.access._sql_schema import is_show

# SQL Server needs no semicolon before a statement, and sqlglot takes its first word for a name.
_NEVER_IN_A_QUERY = frozenset(
    "backup break checkpoint close continue dbcc deallocate declare deny exec execute goto grant kill open "
    "print raiserror readtext reconfigure restore return revert revoke save setuser shutdown updatetext "
    "waitfor while writetext".split()
)
_STARTS_A_STATEMENT = _NEVER_IN_A_QUERY | frozenset(
    "alter begin commit create delete drop fetch go holdlock if insert merge rollback select set "
    "truncate update use".split()
)
_EXPLAIN_OPTIONS = re.compile(
    r"(?i)(?:\s*(?:\(\s*(?:analy[sz]e|verbose|costs|settings|generic_plan|buffers|serialize|wal|timing|summary"
    r"|memory|format|type)\b[\w\s,]*\)|(?:analy[sz]e|verbose|query\s+plan|extended|formatted|using\s+\w+)\b))*"
)
# Nodes that open files, call models, change sequences, or pick tables and columns by position or pattern.
_INDIRECT = re.compile(
    r"Read\w+|AI\w+|ML\w+|Generate(Embedding|Text|Table|Bool|Int|Double)|Predict|VectorSearch|FeaturesAtTime"
    r"|ToFile|NextValueFor|Columns|PositionalColumn|DynamicIdentifier|TableFromRows|Directory|Command"
)

# sqlglot logs statements that it does not understand, with the agent's values. Those are refused instead.
_parsing = ContextVar("parsing", default=False)
logging.getLogger("sqlglot").addFilter(lambda _: not _parsing.get())


def parse(sql: str, found: Findings) -> list[Any]:
    """One tree for each statement. EXPLAIN counts as what it explains, which it may run."""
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
            tokens, parsed = _parse(sql, found)
        except sqlglot.ParseError:
            # Python's drivers take %s and %(name)s for parameters, whatever the database.
            sql = re.sub(r"%(\(\w+\))?s\b", "?", sql)
            tokens, parsed = _parse(sql, found)
    except sqlglot.ParseError as error:
        first = error.errors[0] if error.errors else {}
        place = f" at line {first['line']}, near {first['highlight'][:40]!r}" if first.get("line") else ""
        raise cannot_analyse(f"the SQL does not parse{place}", "Correct it") from None
    except sqlglot.TokenError:
        raise cannot_analyse("the SQL has an open quote or comment", "Close it") from None
    except (ValueError, IndexError, AttributeError, TypeError):  # From sqlglot's builders of functions.
        raise cannot_analyse("a function has the wrong arguments", "Correct it") from None
    finally:
        _parsing.reset(token)
    trees = [tree for tree in parsed if tree and not isinstance(tree, exp.Semicolon)]
    if not trees:
        raise cannot_analyse("the SQL holds no statement", "Send one")
    for hint in [hint for tree in trees for hint in tree.find_all(exp.Hint)]:
        # An optimiser's hint looks like a call, and only chooses a plan.
        if "set_var" not in hint.sql(found.dialect).lower():
            hint.pop()
    if found.dialect in ("tsql", "fabric"):
        _screen_tsql(sql, trees, tokens)
    screen_functions(trees, tokens, found)
    return [statement for tree in trees for statement in _unwrapped(tree, found)]


def _parse(sql: str, found: Findings) -> tuple[list[Any], list[Any]]:
    dialect = sqlglot.Dialect.get_or_raise(found.dialect)
    tokens = dialect.tokenize(sql)
    # sqlglot does not know START TRANSACTION or READ ONLY in every dialect.
    for first, second in pairwise(tokens):
        words = sql[first.start : second.end + 1].lower().split()
        if words == ["start", "transaction"]:
            first.token_type = TokenType.BEGIN
        elif words == ["read", "only"]:
            second.token_type = TokenType.VAR
    return tokens, dialect.parser().parse(tokens, sql)


def _unwrapped(tree: Any, found: Findings) -> list[Any]:
    if isinstance(tree, exp.Command) and tree.name.upper() == "EXPLAIN":
        return parse(_EXPLAIN_OPTIONS.sub("", tree.text("expression"), count=1), found)
    if not is_show(tree):
        for node in tree.walk():
            _screen(node, found)
    return [
        tree.this if isinstance(tree, exp.Describe) and isinstance(tree.this, exp.Query | exp.DML) else tree
    ]


def _screen_tsql(sql: str, trees: list[Any], tokens: list[Any]) -> None:
    for before, token in pairwise([tokens[0], *tokens]):
        if sql[token.end : token.end + 1] in ("'", '"', "]"):
            continue
        touches = before is not token and before.end + 1 >= token.start
        if touches and before.text in ("@", "#"):
            continue
        # A number ends where SQL Server's digits do: `1eSHUTDOWN` is two words.
        joined = touches and before.token_type == TokenType.NUMBER and token.text[:1].isalpha()
        if (
            joined
            or re.match(r"(?i)0x[\da-f]*[g-z]", token.text)
            or token.text.lower() in _NEVER_IN_A_QUERY
            or re.match(r"[$\xa3-\xa5\u20a0-\u20cf][\d.]+[a-zA-Z]", token.text)
        ):
            raise _second_statement(token.text)
    for node in (node for tree in trees for node in tree.find_all(exp.Identifier, exp.Var)):
        is_keyword = isinstance(node, exp.Var) and not isinstance(node.parent, exp.Interval)
        if not is_keyword and not isinstance(node.parent, exp.Parameter) and _starts_statement(node):
            raise _second_statement(node.name)


def _starts_statement(node: Any) -> bool:
    is_name = node.args.get("quoted") or node.args.get("temporary")
    return not is_name and node.name.lower() in _STARTS_A_STATEMENT


def _second_statement(word: str) -> Exception:
    return cannot_analyse(
        f"SQL Server may start another statement at {word[:40]!r}",
        "End each statement with a semicolon, and quote a name that is a keyword",
    )


def _screen(node: Any, found: Findings) -> None:
    positional = found.dialect == "snowflake" and isinstance(node, exp.Parameter) and node.name.isdigit()
    bare_table = isinstance(node, exp.Identifier) and not node.quoted and node.name.lower() == "table"
    if positional or bare_table or _INDIRECT.fullmatch(type(node).__name__):
        what = node.name if isinstance(node, exp.Command) else node.sql(found.dialect)[:40]
        raise cannot_analyse(f"{what} is not understood", "Use plain statements that name their columns")
    is_alias = node.arg_key == "alias" or isinstance(node.parent, exp.TableAlias)
    if found.dialect is None and is_alias and isinstance(node, exp.Identifier) and _starts_statement(node):
        raise _second_statement(node.name)
