"""The airline tools, which tools.yaml describes. Their messages and the order of their checks are upstream's."""

from typing import Any

from .database import Row
from .toolkit import State, ToolError, validate, wrong_type

_NOW = "2024-05-15T15:00:00"
_NEW_RESERVATION_IDS = ("HATHAT", "HATHAU", "HATHAV")
_NEW_CERTIFICATE_IDS = ("certificate_3221322", "certificate_3221323", "certificate_3221324")
_BAG_PRICE = 50
_INSURANCE_PRICE = 30
_AIRPORTS = {
    "SFO": "San Francisco",
    "JFK": "New York",
    "LAX": "Los Angeles",
    "ORD": "Chicago",
    "DFW": "Dallas",
    "DEN": "Denver",
    "SEA": "Seattle",
    "ATL": "Atlanta",
    "MIA": "Miami",
    "BOS": "Boston",
    "PHX": "Phoenix",
    "IAH": "Houston",
    "LAS": "Las Vegas",
    "MCO": "Orlando",
    "EWR": "Newark",
    "CLT": "Charlotte",
    "MSP": "Minneapolis",
    "DTW": "Detroit",
    "PHL": "Philadelphia",
    "LGA": "LaGuardia",
}


def book_reservation(
    state: State,
    *,
    user_id: str,
    origin: str,
    destination: str,
    flight_type: str,
    cabin: str,
    flights: list[Row],
    passengers: list[Row],
    payment_methods: list[Row],
    total_baggages: int,
    nonfree_baggages: int,
    insurance: str,
) -> Row:
    flights = _validate_if_objects(state, "flights", flights)
    passengers = _validate_if_objects(state, "passengers", passengers)
    payments = _validate_if_objects(state, "payment_methods", payment_methods)
    user = get_user_details(state, user_id)
    reservation_id = next((new for new in _NEW_RESERVATION_IDS if not state.database.get("reservations", new)), None)
    if reservation_id is None:
        raise ToolError("Too many reservations")
    reservation = {
        "reservation_id": reservation_id,
        "user_id": user_id,
        "origin": state.validate("origin", origin),
        "destination": state.validate("destination", destination),
        "flight_type": state.validate("flight_type", flight_type),
        "cabin": state.validate("cabin", cabin),
        "flights": _require_objects(state, "flights", flights),
        "passengers": _require_objects(state, "passengers", passengers),
        "payment_history": _require_objects(state, "payment_methods", payments),
        "created_at": _NOW,
        "total_baggages": state.validate("total_baggages", total_baggages),
        "nonfree_baggages": state.validate("nonfree_baggages", nonfree_baggages),
        "insurance": state.validate("insurance", insurance),
        "status": None,
    }
    legs = [_price_leg(state, flight, cabin, len(passengers)) for flight in flights]
    fare = _add_prices(legs) + (_INSURANCE_PRICE if insurance == "yes" else 0)
    # Upstream's bug, kept: the bags are priced as given and not as validated, so "1" fails and 1.0 gives a float.
    _pay_for_booking(state, user, payments, fare * len(passengers) + _BAG_PRICE * nonfree_baggages)
    for leg in legs:
        number, date = leg["flight_number"], leg["date"]
        # Upstream's bug, kept: a leg listed twice is checked twice against the same seats, which may go below 0.
        seats = _find_departure(state, number, date)["available_seats"][cabin] - len(passengers)
        state.update(("flights", number, "dates", date, "available_seats"), **{cabin: seats})
    state.update(("users", user_id), reservations=[*user["reservations"], reservation_id])
    return state.update(("reservations", reservation_id), **reservation | {"flights": legs})


def cancel_reservation(state: State, reservation_id: str) -> Row:
    # Upstream's bugs, kept: seats and gift cards are not restored, and a cancelled reservation can still be changed,
    # or cancelled again.
    history = get_reservation_details(state, reservation_id)["payment_history"]
    refunds = [payment | {"amount": -payment["amount"]} for payment in history]
    return state.update(("reservations", reservation_id), payment_history=history + refunds, status="cancelled")


def get_reservation_details(state: State, reservation_id: str) -> Row:
    return state.look_up("reservations", reservation_id, f"Reservation {reservation_id} not found")


def get_user_details(state: State, user_id: str) -> Row:
    return state.look_up("users", user_id, f"User {user_id} not found")


def list_all_airports(state: State) -> list[Row]:
    return [{"iata": code, "city": city} for code, city in _AIRPORTS.items()]


def search_direct_flight(state: State, origin: str | None, destination: str | None, date: str) -> list[Row]:
    # Upstream's bug, kept: only the one-stop search fills in the date.
    return [offer | {"date": None} for offer in _find_offers(state, origin, destination, date)]


def search_onestop_flight(state: State, origin: str | None, destination: str | None, date: str) -> list[list[Row]]:
    pairs = []
    for first in _find_offers(state, origin, None, date):
        arrival = first["scheduled_arrival_time_est"]
        # Upstream's bugs, kept: the month is fixed and the day is not padded. Times are compared as text, so a
        # departure at 01:00:00 is too early for an arrival at 01:00:00+1, though not for one at 01:00:00.
        second_date = f"2024-05-{int(date[-2:]) + 1}" if "+1" in arrival else date
        onward = _find_offers(state, first["destination"], destination, second_date)
        pairs += [[first, second] for second in onward if second["scheduled_departure_time_est"] >= arrival]
    return pairs


def send_certificate(state: State, user_id: str, amount: int) -> str:
    methods = get_user_details(state, user_id)["payment_methods"]
    new_id = next((new for new in _NEW_CERTIFICATE_IDS if new not in methods), None)
    if new_id is None:
        raise ToolError("Too many certificates")
    certificate = {"source": "certificate", "id": new_id, "amount": validate("amount", amount, {"type": "number"})}
    state.update(("users", user_id), payment_methods=methods | {new_id: certificate})
    return f"Certificate {new_id} added to user {user_id} with amount {amount}."


def update_reservation_baggages(
    state: State, reservation_id: str, total_baggages: int, nonfree_baggages: int, payment_id: str
) -> Row:
    reservation = get_reservation_details(state, reservation_id)
    _charge(state, reservation, payment_id, _BAG_PRICE * max(0, nonfree_baggages - reservation["nonfree_baggages"]))
    # Upstream's bug, kept: the counts are stored unvalidated, so 3.0 or "3" does not match a gold 3.
    return state.update(
        ("reservations", reservation_id), total_baggages=total_baggages, nonfree_baggages=nonfree_baggages
    )


def update_reservation_flights(
    state: State, reservation_id: str, cabin: str, flights: list[Row], payment_id: str
) -> Row:
    flights = _validate_if_objects(state, "flights", flights)
    reservation = get_reservation_details(state, reservation_id)
    travellers = len(reservation["passengers"])
    held = reservation["flights"] if cabin == reservation["cabin"] else []
    legs = [
        _find_leg(held, flight) or _price_leg(state, flight, cabin, travellers)
        for flight in _require_objects(state, "flights", flights)
    ]
    _charge(state, reservation, payment_id, travellers * (_add_prices(legs) - _add_prices(reservation["flights"])))
    # Upstream's bugs, kept: no seats are taken or freed, the airports and the flight type stay, and with no flights
    # any cabin is stored.
    return state.update(("reservations", reservation_id), flights=legs, cabin=cabin)


def update_reservation_passengers(state: State, reservation_id: str, passengers: list[Row]) -> Row:
    # Upstream's bug, kept: anything of the right length that is not all objects is stored as given.
    passengers = _validate_if_objects(state, "passengers", passengers)
    if len(passengers) != len(get_reservation_details(state, reservation_id)["passengers"]):
        raise ToolError("Number of passengers does not match")
    return state.update(("reservations", reservation_id), passengers=passengers)


def get_flight_status(state: State, flight_number: str, date: str) -> Any:
    return _find_departure(state, flight_number, date)["status"]


def _validate_if_objects(state: State, name: str, values: Any) -> Any:
    """Validate a list whose elements are all objects. Any other is left as it is, to fail only when it is used."""
    if not all(isinstance(value, dict) for value in values):
        return values
    return [validate(f"{name}[{index}]", value, state.parameters[name]["items"]) for index, value in enumerate(values)]


def _require_objects(state: State, name: str, values: list[Row]) -> list[Row]:
    if not all(isinstance(value, dict) for value in values):
        raise wrong_type(name, state.parameters[name])
    return values


def _find_flight(state: State, number: str) -> Row:
    return state.look_up("flights", number, f"Flight {number} not found")


def _find_departure(state: State, number: str, date: str) -> Row:
    departure: Row | None = _find_flight(state, number)["dates"].get(date)
    if departure is None:
        raise ToolError(f"Flight {number} not found on date {date}")
    return departure


def _find_offers(state: State, origin: str | None, destination: str | None, date: str) -> list[Row]:
    """The flights on a route that can be booked on a day, as a search shows them. A null airport matches any."""
    return [
        {
            "flight_number": flight["flight_number"],
            "origin": flight["origin"],
            "destination": flight["destination"],
            "status": "available",
            "scheduled_departure_time_est": flight["scheduled_departure_time_est"],
            "scheduled_arrival_time_est": flight["scheduled_arrival_time_est"],
            "date": date,
            "available_seats": departure["available_seats"],
            "prices": departure["prices"],
        }
        for flight in state.database.table("flights").values()
        if origin in (None, flight["origin"]) and destination in (None, flight["destination"])
        if (departure := flight["dates"].get(date)) and departure["status"] == "available"
    ]


def _find_leg(legs: list[Row], wanted: Row) -> Row | None:
    return next((leg for leg in legs if all(leg[key] == wanted[key] for key in ("flight_number", "date"))), None)


def _price_leg(state: State, wanted: Row, cabin: str, travellers: int) -> Row:
    """Check that a flight has the seats, and make a reservation's leg of it at the listed price."""
    number, date = wanted["flight_number"], wanted["date"]
    flight, departure = _find_flight(state, number), _find_departure(state, number, date)
    if departure["status"] != "available":
        raise ToolError(f"Flight {number} not available on date {date}")
    if departure["available_seats"][state.validate("cabin", cabin)] < travellers:
        raise ToolError(f"Not enough seats on flight {number}")
    return {
        "flight_number": number,
        "origin": flight["origin"],
        "destination": flight["destination"],
        "date": date,
        "price": departure["prices"][cabin],
    }


def _add_prices(legs: list[Row]) -> int:
    return sum(leg["price"] for leg in legs)


def _pay_for_booking(state: State, user: Row, payments: list[Row], total: float) -> None:
    methods = dict(user["payment_methods"])
    for payment in payments:
        method_id = payment["payment_id"]
        if method_id not in methods:
            raise ToolError(f"Payment method {method_id} not found")
        # Upstream's bug, kept: each payment is checked alone, so a gift card named twice can be overdrawn.
        if methods[method_id]["source"] != "credit_card" and methods[method_id]["amount"] < payment["amount"]:
            raise ToolError(f"Not enough balance in payment method {method_id}")
    paid = sum(payment["amount"] for payment in payments)
    if paid != total:
        raise ToolError(f"Payment amount does not add up, total price is {total}, but paid {paid}")
    for payment in payments:
        method_id = payment["payment_id"]
        if method_id not in methods:  # Upstream's bug, kept: nothing is booked, but the payments so far stay made.
            raise ToolError(f"Certificate {method_id} can be used only once")
        method = methods[method_id]
        if method["source"] == "gift_card":
            methods[method_id] = method | {"amount": method["amount"] - payment["amount"]}
        elif method["source"] == "certificate":
            del methods[method_id]
        state.update(("users", user["user_id"]), payment_methods=dict(methods))


def _charge(state: State, reservation: Row, payment_id: str, amount: float) -> None:
    """Charge for a change to a reservation. A negative amount is a refund."""
    method = get_user_details(state, reservation["user_id"])["payment_methods"].get(payment_id)
    if method is None:
        raise ToolError("Payment method not found")
    if method["source"] == "certificate":
        raise ToolError("Certificate cannot be used to update reservation")
    if method["source"] == "gift_card":
        if method["amount"] < amount:
            raise ToolError("Gift card balance is not enough")
        state.update(("users", reservation["user_id"], "payment_methods", payment_id), amount=method["amount"] - amount)
    if amount != 0:
        # Upstream's bug, kept: a charge that is not whole fails only here, when a gift card has already paid it.
        payment = {"payment_id": payment_id, "amount": validate("payment.amount", amount, {"type": "integer"})}
        history = [*reservation["payment_history"], payment]
        state.update(("reservations", reservation["reservation_id"]), payment_history=history)
