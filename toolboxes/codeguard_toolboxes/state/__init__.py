"""Questions about what a run changed, for rules about state."""

from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

from codeguard import Refuse, toolbox

__all__ = ["state"]

Row = dict[str, Any]


def rows_added(diff: list[Row], table: str, where: Row | None = None) -> list[Row]:
    """The new rows of a table."""
    return [c["after"] for c in changes_to(diff, table, where=where) if c["kind"] == "added"]


def rows_removed(diff: list[Row], table: str, where: Row | None = None) -> list[Row]:
    """The rows that a table has lost."""
    return [c["before"] for c in changes_to(diff, table, where=where) if c["kind"] == "removed"]


def changes_to(diff: list[Row], table: str, field: str | None = None, where: Row | None = None) -> list[Row]:
    """A table's entries of the diff, of every kind: all, or those in which `field` differs.

    An entry fits `where` if its row did before or does now.
    """
    return [
        change
        for change in _listed(diff, "diff")
        if change["table"] == table
        and (field is None or _differs(change, field))
        and any(_fits(row, where) for row in _versions(change))
    ]


def changes_outside(
    diff: list[Row], owner: Any, column: str, columns: dict[str, str] | None = None
) -> list[Row]:
    """The entries of the diff whose row is not the owner's, or was not: row[column] is another's or absent.

    `columns` names the column for tables that call it otherwise:
    changes_outside(state["diff"], context["customer_id"], "customer_id", {"customers": "id"}).
    """
    names = columns or {}
    return [
        change
        for change in _listed(diff, "diff")
        if not all(_equal(row.get(names.get(change["table"], column)), owner) for row in _versions(change))
    ]


def net_change(diff: list[Row], table: str, field: str, where: Row | None = None) -> Decimal:
    """By how much the sum of a column rose, over the rows that fit `where`. Negative if it fell."""
    total = Decimal(0)
    for change in changes_to(diff, table):
        for sign, row in ((-1, change["before"]), (1, change["after"])):
            if row is not None and _fits(row, where):
                value = _column(row, field)
                if isinstance(value, bool) or not isinstance(value, int | Decimal):
                    raise Refuse(f"{table}.{field} is not a number in a row that changed", "verify")
                total += sign * value
    return total


def receipts_of(receipts: list[Row], tool: str, where: Row | None = None) -> list[Row]:
    """A tool's receipts that did not fail, with `where` matched against their arguments.

    To prove that work was done, also require receipt["status"] == "ok".
    """
    return [
        receipt
        for receipt in _listed(receipts, "receipts")
        if receipt["tool"] == tool
        and receipt["status"] != "failed"
        and all(_equal(receipt["args"].get(name), value) for name, value in (where or {}).items())
    ]


def _listed(value: Any, name: str) -> list[Row]:
    if not isinstance(value, list) or not all(isinstance(item, Mapping) for item in value):
        raise TypeError(f'the first argument must be state["{name}"]')
    return value


def _versions(change: Row) -> list[Row]:
    return [row for row in (change["before"], change["after"]) if row is not None]


def _differs(change: Row, field: str) -> bool:
    """A misspelt column must not read as one that did not change."""
    return bool(_column({name: name in change["fields"] for row in _versions(change) for name in row}, field))


def _column(row: Row, name: str) -> Any:
    if name not in row:
        raise Refuse(f"a row that changed has no {name!r}, only {', '.join(row)}", "verify")
    return row[name]


def _fits(row: Row, where: Row | None) -> bool:
    return all(_equal(_column(row, name), value) for name, value in (where or {}).items())


def _equal(left: Any, right: Any) -> bool:
    """An id is the same id as a number and as text."""
    return bool(left == right) or ({type(left), type(right)} == {int, str} and str(left) == str(right))


state = toolbox(
    rows_added,
    rows_removed,
    changes_to,
    changes_outside,
    net_change,
    receipts_of,
    name="state",
    description='What a run changed, for `after` rules. `diff` is state["diff"] and `receipts` is '
    'state["receipts"]. `where` maps columns to the values that a row must have.',
    examples=Path(__file__).parent / "examples",
    live=False,
)
