"""Prerequisites, counts, totals and results."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any, TypedDict

from codeguard import History, Refuse, Step

# A call that is still running, or whose outcome was lost, may have had its effect.
MAY_HAVE_RUN = ("pending", "ok", "unknown")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}

Tools = str | list[str] | None
Where = dict[str, Any] | None


class PastStep(TypedDict):
    index: int
    tool: str | None
    args: dict[str, Any]
    result: Any
    time: str | None
    status: str


def was_done(
    history: History, tools: Tools, where: Where = None, within: str | None = None, now: str | None = None
) -> bool:
    """Whether such a call has succeeded. For prerequisites: was_done(history, "get_order", {"order_id": x}).

    For "never after X", use count_calls, which also sees calls that are still running.
    """
    since, statuses = _since(within, now), ("ok", "unknown") if _asks_for_failure(where) else ("ok",)
    if since is None:
        return bool(history.select(names(tools), where, statuses, last=True))
    times = (history[index].time for index in reversed(history.select(names(tools), where, statuses)))
    return any(time is not None and _instant(time) >= since for time in times)


def _asks_for_failure(where: Where) -> bool:
    """A rule about {"result.status": "declined"} means the very steps that such a result leaves unknown."""
    for path, value in (where or {}).items():
        head, *parts = path.split(".")
        if head == "result" and not Step(None, {}, {parts[-1]: value} if parts else value).succeeded:
            return True
    return False


def count_calls(
    history: History,
    tools: Tools,
    where: Where = None,
    unless: Where = None,
    within: str | None = None,
    now: str | None = None,
) -> int:
    """How many such calls were made, failed ones apart. For limits: "at most 3" refuses when this is >= 3.

    Steps that also match `unless` are left out: unless={"result.status": "declined"}.
    """
    return int(_tally(history, tools, None, where, unless, _since(within, now), False))


def total_of(
    history: History,
    tools: Tools,
    field: str,
    where: Where = None,
    unless: Where = None,
    within: str | None = None,
    now: str | None = None,
) -> Decimal:
    """The exact sum of `field` ("amount") over what count_calls counts. Add the action's own amount."""
    return _tally(history, tools, field, where, unless, _since(within, now), False)


def count_across_runs(
    history: History,
    tools: Tools,
    where: Where = None,
    unless: Where = None,
    within: str | None = None,
    now: str | None = None,
) -> int:
    """As count_calls, over all runs, this one included. For limits such as "per user per day".

    `where` is the key: an argument, {"customer_id": x}, or a context path, written out as a literal,
    {"context.user.id": context["user"]["id"]}.
    """
    return int(_tally(history, tools, None, where, unless, _since(within, now), True))


def total_across_runs(
    history: History,
    tools: Tools,
    field: str,
    where: Where = None,
    unless: Where = None,
    within: str | None = None,
    now: str | None = None,
) -> Decimal:
    """As total_of, over the calls that count_across_runs counts."""
    return _tally(history, tools, field, where, unless, _since(within, now), True)


def last_result(history: History, tools: Tools, where: Where = None) -> Any:
    """What the latest such call returned, JSON text parsed. None if there is none or it did not succeed."""
    found = history.select(names(tools), where, last=True)
    step = history[found[0]] if found else None
    if step is not None and step.status == "unknown" and step.result is not None:
        # None would hide it from a rule that looks for a bad result, and it must meet no prerequisite.
        raise Refuse(f"the latest call of {step.tool} is not known to have succeeded", "verify")
    return step.read("result") if step is not None and step.succeeded else None


def matching_steps(history: History, tools: Tools, where: Where = None) -> list[PastStep]:
    """Such calls of any status (pending, ok, failed, unknown), oldest first, with JSON results parsed.

    A call that raised, or whose result looks like an error, is unknown.
    """
    steps = ((index, history[index]) for index in history.select(names(tools), where))
    return [
        PastStep(
            index=i, tool=s.tool, args=dict(s.args), result=s.read("result"), time=s.time, status=s.status
        )
        for i, s in steps
    ]


def names(tools: Tools) -> tuple[str, ...] | None:
    if tools is None:
        return None
    listed = (tools,) if isinstance(tools, str) else tuple(tools)
    if isinstance(tools, Mapping) or not all(isinstance(name, str) for name in listed):
        raise TypeError("`tools` must be a tool name, a list of names, or None")
    return listed


def _tally(
    history: History,
    tools: Tools,
    field: str | None,
    where: Where,
    unless: Where,
    since: datetime | None,
    across_runs: bool,
) -> Decimal:
    try:
        return history.tally(
            names(tools),
            where,
            MAY_HAVE_RUN,
            unless=unless,
            field=field,
            since=since,
            across_runs=across_runs,
        )
    except ValueError as error:
        raise Refuse(str(error), "verify") from None


def _since(within: str | None, now: str | None) -> datetime | None:
    """The first moment of the window. The calendar is that of `now`'s own offset."""
    if within is None:
        return None
    if now is None:
        raise TypeError('`within` needs now=context["now"]')
    end = _instant(now)
    days_back = {"day": 0, "week": end.weekday(), "month": end.day - 1}.get(within)
    if days_back is not None:
        return end.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=days_back)
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", str(within))
    if match is None:
        raise ValueError(f'within={within!r} is none of "90s", "30m", "24h", "7d", "day", "week" and "month"')
    return end - timedelta(**{_UNITS[match[2]]: float(match[1])})


def _instant(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except (TypeError, ValueError):
        raise Refuse("the current time is not given in ISO 8601", "verify") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
