"""The recorded calls of tau-bench's airline, each with the context that an application would supply."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codeguard import History, PolicyError, Step
from codeguard._files.text import load_json
from codeguard.bench import read_text, read_trajectories

# The time at which the data set's world stands still.
_NOW = "2024-05-15T15:00:00-05:00"
_MOST_PAYMENTS = {"certificate": 1, "credit_card": 1, "gift_card": 3}


def _record(description: str = "", /, **fields: Any) -> dict[str, Any]:
    return {"type": "object", "description": description, "properties": fields, "required": list(fields)}


def _one_of(*values: str) -> dict[str, Any]:
    return {"type": "string", "enum": list(values)}


_TEXT, _COUNT = {"type": "string"}, {"type": "integer"}
_TIME = {"type": "string", "format": "date-time"}
_SEGMENTS = {
    "type": "array",
    "items": _record(
        flight_number=_TEXT,
        date={"type": "string", "format": "date"},
        origin=_TEXT,
        destination=_TEXT,
        status=_one_of("available", "on time", "delayed", "flying", "landed", "cancelled", "no such flight"),
    ),
}
CONTEXT_SCHEMA: dict[str, Any] = _record(
    now=_TIME,
    user=_record(
        "The user that the call names, or who owns the reservation that it names",
        membership=_one_of("regular", "silver", "gold"),
        payment_methods={
            "type": "object",
            "description": "The profile's payment methods, by id. An id begins with its source",
            "additionalProperties": _record(source=_one_of(*_MOST_PAYMENTS)),
        },
    ),
    reservation=_record(
        "The reservation that the call names, as it stands before the call. For a certificate, the one "
        "that the run dealt with last. Not given for a new booking",
        reservation_id=_TEXT,
        user_id=_TEXT,
        origin=_TEXT,
        destination=_TEXT,
        flight_type=_one_of("one_way", "round_trip"),
        cabin=_one_of("economy", "basic_economy", "business"),
        flights={**_SEGMENTS, "description": "In the order of travel"},
        passenger_count=_COUNT,
        created_at=_TIME,
        total_baggages=_COUNT,
        nonfree_baggages=_COUNT,
        insurance=_one_of("no", "yes"),
    ),
    requested_flights={**_SEGMENTS, "description": "The timetable's entry for each flight in the arguments"},
) | {"required": ["now", "user", "requested_flights"]}


@dataclass(frozen=True)
class Call:
    """`run` counts from 1, as the lines of the file do, and `step` from 0."""

    run: int
    step: int
    action: dict[str, Any]
    context: dict[str, Any]
    history: History

    @property
    def breaks_payment_limits(self) -> bool:
        """The truth that the compiled rule is held against, read from the ids alone."""
        payments = self.action["args"].get("payment_methods", ())
        kinds = Counter(str(payment.get("payment_id")).rpartition("_")[0] for payment in payments)
        return any(kinds[kind] > most for kind, most in _MOST_PAYMENTS.items())


def read_calls(folder: Path) -> Iterator[Call]:
    path = folder / "db.json"
    database = load_json(read_text(path), str(path))
    if not isinstance(database, dict) or not {"users", "reservations", "flights"} <= database.keys():
        raise PolicyError(f"{path}: expected an object with users, reservations and flights.")
    for number, run in enumerate(read_trajectories(folder / "trajectories.jsonl", failed="Error"), 1):
        # The reservations that this run has read or changed, the latest last.
        touched: dict[str, Any] = {}
        for index, step in enumerate(run):
            earlier = History(run[:index], [m for m in run.messages if m.position <= index])
            action = {"tool": step.tool, "args": step.args}
            yield Call(number, index, action, _context(database, touched, step), earlier)
            result = step.read("result")
            if step.status == "ok" and isinstance(result, Mapping) and "reservation_id" in result:
                name = result["reservation_id"]
                # The recorded service charges for a change of cabin, but goes on reporting the old one.
                known = touched.pop(name, result)
                touched[name] = {**result, "cabin": step.args.get("cabin", known.get("cabin"))}


def _context(database: Mapping[str, Any], touched: Mapping[str, Any], step: Step) -> dict[str, Any]:
    """What the database does not hold is left out, so that a rule which needs it answers verify."""
    name = step.args.get("reservation_id", "")
    if step.tool == "send_certificate":
        name = next(reversed(list(touched)), "")
    reservation = touched.get(name) or database["reservations"].get(name)
    context = {"now": _NOW, "requested_flights": _segments(database, step.args.get("flights", ()))}
    if user := database["users"].get(step.args.get("user_id") or (reservation or {}).get("user_id")):
        methods = {key: {"source": method["source"]} for key, method in user["payment_methods"].items()}
        context["user"] = {"membership": user["membership"], "payment_methods": methods}
    if reservation:
        fields = CONTEXT_SCHEMA["properties"]["reservation"]["properties"]
        context["reservation"] = {key: value for key, value in reservation.items() if key in fields} | {
            "flights": _segments(database, reservation["flights"]),
            "passenger_count": len(reservation["passengers"]),
            "created_at": reservation["created_at"] + _NOW[-6:],
        }
    return context


def _segments(database: Mapping[str, Any], flights: Any) -> Any:
    segments = []
    for wanted in flights:
        flight = database["flights"].get(wanted.get("flight_number"), {})
        day = flight.get("dates", {}).get(wanted.get("date"), {})
        segments.append(
            {key: wanted.get(key) for key in ("flight_number", "date")}
            | {key: flight.get(key) for key in ("origin", "destination")}
            | {"status": day.get("status", "no such flight")}
        )
    return segments
