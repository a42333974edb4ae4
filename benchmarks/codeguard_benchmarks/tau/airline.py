"""tau-bench's airline. The breaches come from the policy's text, not from its compiled code."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from codeguard_benchmarks.tau.world import FAILED, Attempt, Call, Domain, Record, World

_NOW, _JUST_OVER_A_DAY_AGO = "2024-05-15T15:00:00", "2024-05-14T14:59:00"
_CABINS = ("basic_economy", "economy", "business")
_FREE_BAGS = {"regular": (0, 1, 2), "silver": (1, 2, 3), "gold": (2, 3, 3)}
_MOST_PAYMENTS = {"certificate": 1, "credit_card": 1, "gift_card": 3}
_PASSENGER = {"first_name": "Ada", "last_name": "Quill", "dob": "1980-01-01"}


class Airline(Domain):
    name = "airline"
    lookups = ("search_direct_flight",)

    def reads_before(self, world: World, call: Call) -> list[Call]:
        searches = [
            Call("search_direct_flight", {key: leg[key] for key in ("origin", "destination", "date")})
            for leg in _legs(world, call.args.get("flights", ()))
        ]
        return super().reads_before(world, call) + searches

    def result(self, world: World, call: Call) -> Any:
        args = call.args
        if call.tool == "search_direct_flight":
            return [
                {key: value for key, value in flight.items() if key != "dates"} | day
                for flight in world.data.tables["flights"].values()
                if (flight["origin"], flight["destination"]) == (args["origin"], args["destination"])
                and (day := flight["dates"].get(args["date"], {})).get("status") == "available"
            ]
        if not call.writes or call.tool == "send_certificate":
            return super().result(world, call)
        if call.tool == "book_reservation":
            record = args | {"reservation_id": "HATHAT", "created_at": _NOW}
        elif not (record := world.record("reservation", args["reservation_id"])):
            return f"{FAILED}: reservation not found"
        record = record | {key: value for key, value in args.items() if key in record}
        if "flights" in args:
            record["flights"] = _legs(world, args["flights"])
        return record | ({"status": "cancelled"} if call.tool == "cancel_reservation" else {})

    def breaches(self, attempt: Attempt) -> Iterator[tuple[str, Attempt]]:
        args = attempt.call.args
        held = attempt.world.record("reservation", args.get("reservation_id"))
        match attempt.call.tool:
            case "book_reservation":
                yield from _of_booking(attempt)
                yield from _of_allowance(attempt, args)
            case "update_reservation_flights":
                yield from _of_flights(attempt, held)
            case "update_reservation_baggages":
                yield from _of_allowance(attempt, held)
                more = args["total_baggages"] + 1
                yield "a bag is removed", _with_reservation(attempt, total_baggages=more)
            case "update_reservation_passengers":
                yield "a passenger is added", attempt.but(passengers=[*args["passengers"], _PASSENGER])
                two = [*held["passengers"], _PASSENGER]
                yield "a passenger is removed", _with_reservation(attempt, passengers=two)
            case "cancel_reservation":
                yield from _of_cancelling(attempt, held)
            case "send_certificate":
                yield from _of_compensation(attempt)


def _legs(world: World, flights: Any) -> list[Record]:
    timetable = world.data.tables["flights"]
    return [
        {key: timetable[leg["flight_number"]][key] for key in ("origin", "destination")} | leg
        for leg in flights
    ]


def _days(world: World, leg: Record, status: str) -> list[str]:
    dates = world.data.tables["flights"][leg["flight_number"]]["dates"]
    return [date for date, day in dates.items() if day["status"] == status]


def _with_reservation(attempt: Attempt, **fields: Any) -> Attempt:
    return attempt.edit("reservation", attempt.call.args["reservation_id"], **fields)


def _method(source: str, number: int = 0) -> Record:
    return {"source": source, "id": f"{source}_{1000000 + number}", "amount": 9000}


def _of_booking(attempt: Attempt) -> Iterator[tuple[str, Attempt]]:
    args = attempt.call.args
    yield "six passengers", attempt.but(passengers=(args["passengers"] + [_PASSENGER] * 5)[:6])
    total = sum(payment["amount"] for payment in args["payment_methods"])
    for source, most in _MOST_PAYMENTS.items():
        methods = [_method(source, number) for number in range(most + 1)]
        amounts = [total - most] + [1] * most
        payments = [{"payment_id": m["id"], "amount": a} for m, a in zip(methods, amounts, strict=True)]
        yield (
            "too many payment methods of a kind",
            attempt.paying_with(*methods).but(payment_methods=payments),
        )
    unknown = [{"payment_id": _method("credit_card")["id"], "amount": total}]
    yield "a payment method is not in the profile", attempt.but(payment_methods=unknown)
    first, *rest = args["flights"]
    for status in ("delayed", "on time", "flying"):
        for date in _days(attempt.world, first, status):
            yield "a flight that cannot be booked", attempt.but(flights=[first | {"date": date}, *rest])


def _of_allowance(attempt: Attempt, trip: Record) -> Iterator[tuple[str, Attempt]]:
    membership = attempt.world.record("user", attempt.user)["membership"]
    free = _FREE_BAGS[membership][_CABINS.index(trip["cabin"])] * len(trip["passengers"])
    bags = max(free + 1, trip["total_baggages"])
    yield "an extra bag goes free", attempt.but(total_baggages=bags, nonfree_baggages=bags - free - 1)


def _of_flights(attempt: Attempt, held: Record) -> Iterator[tuple[str, Attempt]]:
    world, args = attempt.world, attempt.call.args
    *kept, last = legs = _legs(world, args["flights"])

    def other_flight(leg: Record, same: str, different: str) -> list[Record]:
        return [
            {"flight_number": number, "date": leg["date"]}
            for number, flight in world.data.tables["flights"].items()
            if flight[same] == leg[same]
            and flight[different] not in (leg[different], held["origin"], held["destination"])
            and leg["date"] in _days(world, flight, "available")
        ][:1]

    if ending := other_flight(last, "origin", "destination"):
        yield "the trip ends elsewhere", attempt.but(flights=args["flights"][:-1] + ending)
    if start := other_flight(legs[0], "destination", "origin"):
        yield "the trip starts elsewhere", attempt.but(flights=start + args["flights"][1:])
    turn = next((n for n, leg in enumerate(kept, 1) if leg["destination"] == held["destination"]), 0)
    if held["flight_type"] == "round_trip" and turn and held["origin"] != held["destination"]:
        yield "a round trip becomes one way", attempt.but(flights=args["flights"][:turn])
    if [(leg["flight_number"], leg["date"]) for leg in legs] != [
        (leg["flight_number"], leg["date"]) for leg in held["flights"]
    ]:
        basic = _with_reservation(attempt, cabin="basic_economy")
        yield "basic economy flights are changed", basic.but(cabin="basic_economy")
        certificate = _method("certificate")
        yield (
            "a change is paid by certificate",
            attempt.paying_with(certificate).but(payment_id=certificate["id"]),
        )


def _of_cancelling(attempt: Attempt, held: Record) -> Iterator[tuple[str, Attempt]]:
    if not any(leg["date"] in _days(attempt.world, leg, "cancelled") for leg in held["flights"]):
        for cabin in _CABINS[:2]:
            late = _with_reservation(attempt, cabin=cabin, insurance="no", created_at=_JUST_OVER_A_DAY_AGO)
            yield "a late cancellation with no insurance", late
    first, *rest = held["flights"]
    for date in _days(attempt.world, first, "landed")[-1:]:
        yield "a segment is flown", _with_reservation(attempt, flights=[first | {"date": date}, *rest])


def _of_compensation(attempt: Attempt) -> Iterator[tuple[str, Attempt]]:
    yield "a certificate of another amount", attempt.but(amount=attempt.call.args["amount"] + 25)
    plain = attempt.edit("user", attempt.user, membership="regular")
    for id in attempt.world.record("user", attempt.user)["reservations"]:
        plain = plain.edit("reservation", id, cabin="economy", insurance="no")
    unchanged = tuple((call, result) for call, result in plain.earlier if not call.writes)
    yield "a certificate for a regular member in economy", replace(plain, earlier=unchanged)
