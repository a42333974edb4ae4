"""Dates and times as ISO strings. There is no clock here: the present comes from the context."""

import re
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from decimal import Context, Decimal
from typing import TypedDict

from codeguard import Refuse
from codeguard_toolboxes.core._inputs import as_list, unreadable
from codeguard_toolboxes.core._numbers import EXACT, to_number

_ISO = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:[.,]\d{1,12})?)?(?:Z|[-+]\d\d(?::?[0-5]\d)?)?)?"
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_QUOTIENT = Context(prec=28)


class LocalTime(TypedDict):
    date: str
    time: str
    weekday: str
    year: int
    month: int
    day: int
    hour: int
    minute: int


def seconds_between(start: str, end: str, zone: str | None = None) -> Decimal:
    """Exact seconds from start to end, negative if end is earlier. Order times with this, never as text.
    A value with no offset is read in zone."""
    first, last = _instants(_parse(start), _parse(end), _zone(zone))
    return EXACT.divide((last - first) // timedelta(microseconds=1), 1_000_000)


def hours_between(start: str, end: str, zone: str | None = None) -> Decimal:
    """seconds_between in hours, not rounded."""
    return _QUOTIENT.divide(seconds_between(start, end, zone), 3600)


def days_between(start: str, end: str, zone: str | None = None) -> int:
    """Calendar days from start's date to end's date in zone: 0 on the same day, negative if earlier."""
    first, last = _days(start, end, zone)
    return (last - first).days


def business_days_between(
    start: str, end: str, holidays: list[str] | None = None, zone: str | None = None
) -> int:
    """Mondays to Fridays after start's date, up to and including end's, less holidays."""
    first, last = _days(start, end, zone)
    sign = 1 if first <= last else -1
    first, last = sorted((first, last))
    weeks, rest = divmod((last - first).days, 7)
    count = 5 * weeks + sum((first.weekday() + step) % 7 < 5 for step in range(1, rest + 1))
    closed = {_day(_parse(day), None) for day in as_list(holidays or [])}
    return sign * (count - sum(first < day <= last and day.weekday() < 5 for day in closed))


def years_between(start: str, end: str, zone: str | None = None) -> int:
    """Completed years from start to end: an age, when start is the birth date."""
    first, last = _days(start, end, zone)
    return last.year - first.year - ((last.month, last.day) < (first.month, first.day))


def add_time(
    when: str, months: int = 0, days: int = 0, hours: Decimal | int = 0, zone: str | None = None
) -> str:
    """`when` moved by calendar months and days, then by hours; any may be negative.
    January 31 plus a month is February's last day."""
    from calendar import monthrange

    value, place = _parse(when), _zone(zone)
    if place and isinstance(value, datetime):
        value = _in_zone(value, place)
    try:
        year, month = divmod(value.year * 12 + value.month - 1 + _whole(months), 12)
        value = value.replace(year, month + 1, min(value.day, monthrange(year, month + 1)[1]))
        value += timedelta(days=_whole(days))
        if shift := timedelta(microseconds=int(EXACT.multiply(to_number(hours), 3_600_000_000))):
            moment = value if isinstance(value, datetime) else _midnight(value, place)
            value = (
                (moment.astimezone(UTC) + shift).astimezone(moment.tzinfo)
                if moment.tzinfo
                else moment + shift
            )
    except (OverflowError, ValueError):
        raise Refuse(f"moving {when} that far leaves the years 1 to 9999", "clarify") from None
    return value.isoformat()


def local_time(when: str, zone: str | None = None) -> LocalTime:
    """`when` on the clocks of zone (as written if None): {"date": "2030-01-31", "time": "17:05:00",
    "weekday": "Thursday", "year", "month", "day", "hour", "minute"}."""
    value, place = _parse(when), _zone(zone)
    if not isinstance(value, datetime):
        value = _midnight(value, None)
    elif place and value.tzinfo:
        value = _in_zone(value, place)
    return {
        "date": value.date().isoformat(),
        "time": value.time().isoformat(),
        "weekday": _WEEKDAYS[value.weekday()],
        "year": value.year,
        "month": value.month,
        "day": value.day,
        "hour": value.hour,
        "minute": value.minute,
    }


def _parse(value: object) -> date:
    """A `date`, or a `datetime` if the text has a time of day."""
    if isinstance(value, str) and len(value) < 60:
        text = re.sub(r" ?(UTC|GMT)$| (?=[-+])", lambda m: "Z" if m[1] else "", value.strip().upper())
        if re.fullmatch(_ISO, text, re.ASCII):
            try:
                return date.fromisoformat(text) if len(text) == 10 else datetime.fromisoformat(text)
            except ValueError:
                pass
    raise unreadable(value, "an ISO date or time, such as 2030-01-31 or 2030-01-31T17:05:00Z")


def _zone(name: str | None) -> tzinfo | None:
    if name is None:
        return None
    if isinstance(name, str) and len(name) < 60:
        if name in ("UTC", "Z"):
            return UTC
        if match := re.fullmatch(r"(?:UTC|GMT)?([-+])([01]?\d)(?::?([0-5]\d))?", name):
            offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
            return timezone(-offset if match[1] == "-" else offset)
        # "localtime" is a file in the zone database too, and would make a verdict depend on the machine.
        if re.fullmatch(r"[A-Z][\w+-]*(/[\w+-]+){0,2}", name, re.ASCII):
            from zoneinfo import ZoneInfo

            try:
                return ZoneInfo(name)
            except (KeyError, ValueError, OSError):
                pass
    raise unreadable(name, "a time zone, such as Europe/Paris")


def _in_zone(value: datetime, place: tzinfo) -> datetime:
    if value.tzinfo is None:
        placed = value.replace(tzinfo=place)
        if placed.utcoffset() != placed.replace(fold=1).utcoffset():
            raise Refuse(
                f"the clocks change in {place} at {value.isoformat()}; add its UTC offset", "clarify"
            )
        return placed
    try:
        return value.astimezone(place)
    except OverflowError:
        raise Refuse(f"{value.isoformat()} is outside the years 1 to 9999 in {place}", "clarify") from None


def _midnight(day: date, place: tzinfo | None) -> datetime:
    return datetime(day.year, day.month, day.day, tzinfo=place)


def _instants(first: date, last: date, place: tzinfo | None) -> tuple[datetime, datetime]:
    offsets = [value.tzinfo for value in (first, last) if isinstance(value, datetime) and value.tzinfo]

    def instant(value: date) -> datetime:
        if not isinstance(value, datetime):
            value = _midnight(value, place or next(iter(offsets), None))
        elif value.tzinfo is None and place:
            value = _in_zone(value, place)
        elif value.tzinfo is None and offsets:
            raise Refuse(
                f"{value.isoformat()} has no time zone; add Z or an offset such as +01:00", "clarify"
            )
        # Python subtracts two times of one zone by their wall clocks, which is wrong across a clock change.
        offset = value.utcoffset()
        return value if offset is None else value.replace(tzinfo=timezone(offset))

    return instant(first), instant(last)


def _days(start: str, end: str, zone: str | None) -> tuple[date, date]:
    first, last, place = _parse(start), _parse(end), _zone(zone)
    offsets = {value.tzinfo for value in (first, last) if isinstance(value, datetime) and value.tzinfo}
    if place is None and len(offsets) == 2:
        place = UTC
    return _day(first, place), _day(last, place)


def _day(value: date, place: tzinfo | None) -> date:
    if not isinstance(value, datetime):
        return value
    return (_in_zone(value, place) if place and value.tzinfo else value).date()


def _whole(value: int) -> int:
    number = to_number(value)
    if number != number.to_integral_value():
        raise Refuse(f"{number} is not a whole number of months or days", "clarify")
    return int(number)
