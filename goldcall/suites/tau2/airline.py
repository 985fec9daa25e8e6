"""The 14 airline tools. Their messages and the order of their checks are upstream's; the descriptions are ours."""

from collections.abc import Hashable, Iterable
from typing import Any

from .common_tools import add_calculator, add_transfer
from .database import Row
from .toolkit import Schema, State, ToolError, Toolkit, choice, integer, list_of, object_of, text, validate, wrong_type

AIRLINE = Toolkit(original_digest="fd3c4f3bb391d4db2ed70db5d6c27e1434579b2036b91014aa60ec5271c96818")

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

_USER_ID = text("The user's id, such as 'jane_roe_1234'.")
_RESERVATION_ID = text("The reservation's id, such as 'AB12CD'.")
_ORIGIN = text("The IATA code of the airport to leave from, such as 'SFO'.")
_DESTINATION = text("The IATA code of the airport to arrive at, such as 'JFK'.")
_FLIGHT_NUMBER = text("The flight number, such as 'HAT001'.")
_DATE = text("The day of departure as YYYY-MM-DD, such as '2024-05-01'.")
_CABIN = choice("The cabin, which is the same on every flight.", "business", "economy", "basic_economy")
_FLIGHT_TYPE = choice("Whether the trip includes the way back.", "round_trip", "one_way")
_INSURANCE = choice("Whether the user buys travel insurance.", "yes", "no")
_TOTAL_BAGS = integer("The number of checked bags in the whole reservation, free ones included.")
_PAID_BAGS = integer("How many of those bags are not free.")
_PAYMENT_ID = text("The id of one of the user's payment methods, such as 'credit_card_0000000' or 'gift_card_0000000'.")
_LEG = object_of("FlightInfo", flight_number=_FLIGHT_NUMBER, date=_DATE)
_PASSENGER = object_of(
    "Passenger",
    first_name=text("The first name."),
    last_name=text("The last name."),
    dob=text("The date of birth, as YYYY-MM-DD."),
)
_PAYMENT = object_of(
    "Payment",
    payment_id=text("The id of one of the user's credit cards, gift cards or certificates."),
    amount=integer("The dollars to pay with it."),
)
_LEGS = list_of(_LEG, "Every flight of the trip, in order.")
_PASSENGERS = list_of(_PASSENGER, "Every passenger.")
_PAYMENTS = list_of(_PAYMENT, "The payments, which must add up to the total price.")


@AIRLINE.tool(
    "Book a new reservation.",
    writes=True,
    user_id=_USER_ID,
    origin=_ORIGIN,
    destination=_DESTINATION,
    flight_type=_FLIGHT_TYPE,
    cabin=_CABIN,
    flights=_LEGS,
    passengers=_PASSENGERS,
    payment_methods=_PAYMENTS,
    total_baggages=_TOTAL_BAGS,
    nonfree_baggages=_PAID_BAGS,
    insurance=_INSURANCE,
)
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
    flights = _validate_if_objects("flights", flights, _LEGS)
    passengers = _validate_if_objects("passengers", passengers, _PASSENGERS)
    payments = _validate_if_objects("payment_methods", payment_methods, _PAYMENTS)
    user = get_user_details(state, user_id)
    reservation_id = next((new for new in _NEW_RESERVATION_IDS if not state.database.get("reservations", new)), None)
    if reservation_id is None:
        raise ToolError("Too many reservations")
    reservation = {
        "reservation_id": reservation_id,
        "user_id": user_id,
        "origin": validate("origin", origin, _ORIGIN),
        "destination": validate("destination", destination, _DESTINATION),
        "flight_type": validate("flight_type", flight_type, _FLIGHT_TYPE),
        "cabin": validate("cabin", cabin, _CABIN),
        "flights": _require_objects("flights", flights, _LEGS),
        "passengers": _require_objects("passengers", passengers, _PASSENGERS),
        "payment_history": _require_objects("payment_methods", payments, _PAYMENTS),
        "created_at": _NOW,
        "total_baggages": validate("total_baggages", total_baggages, _TOTAL_BAGS),
        "nonfree_baggages": validate("nonfree_baggages", nonfree_baggages, _PAID_BAGS),
        "insurance": validate("insurance", insurance, _INSURANCE),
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


add_calculator(AIRLINE)


@AIRLINE.tool("Cancel a whole reservation.", writes=True, reservation_id=_RESERVATION_ID)
def cancel_reservation(state: State, reservation_id: str) -> Row:
    # Upstream's bugs, kept: seats and gift cards are not restored, and a cancelled reservation can still be changed,
    # or cancelled again.
    history = get_reservation_details(state, reservation_id)["payment_history"]
    refunds = [payment | {"amount": -payment["amount"]} for payment in history]
    return state.update(("reservations", reservation_id), payment_history=history + refunds, status="cancelled")


@AIRLINE.tool("Get a reservation's flights, passengers, bags and payments.", reservation_id=_RESERVATION_ID)
def get_reservation_details(state: State, reservation_id: str) -> Row:
    return state.look_up("reservations", reservation_id, f"Reservation {reservation_id} not found")


@AIRLINE.tool("Get a user's details, with their payment methods and the ids of their reservations.", user_id=_USER_ID)
def get_user_details(state: State, user_id: str) -> Row:
    return state.look_up("users", user_id, f"User {user_id} not found")


@AIRLINE.tool("List every airport, with its IATA code and its city.")
def list_all_airports(state: State) -> list[Row]:
    return [{"iata": code, "city": city} for code, city in _AIRPORTS.items()]


@AIRLINE.tool(
    "Find the direct flights between two airports on one day, with their free seats and prices.",
    origin=_ORIGIN,
    destination=_DESTINATION,
    date=_DATE,
)
def search_direct_flight(state: State, origin: str | None, destination: str | None, date: str) -> list[Row]:
    # Upstream's bug, kept: only the one-stop search fills in the date.
    return [offer | {"date": None} for offer in _find_offers(state, origin, destination, date)]


@AIRLINE.tool(
    "Find the one-stop trips between two airports that start on one day. Each is a pair of flights.",
    origin=_ORIGIN,
    destination=_DESTINATION,
    date=_DATE,
)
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


@AIRLINE.tool(
    "Give a user a travel certificate. Take care: it cannot be taken back.",
    writes=True,
    user_id=_USER_ID,
    amount=integer("The certificate's value in dollars."),
)
def send_certificate(state: State, user_id: str, amount: int) -> str:
    methods = get_user_details(state, user_id)["payment_methods"]
    new_id = next((new for new in _NEW_CERTIFICATE_IDS if new not in methods), None)
    if new_id is None:
        raise ToolError("Too many certificates")
    certificate = {"source": "certificate", "id": new_id, "amount": validate("amount", amount, {"type": "number"})}
    state.update(("users", user_id), payment_methods=methods | {new_id: certificate})
    return f"Certificate {new_id} added to user {user_id} with amount {amount}."


add_transfer(AIRLINE)


@AIRLINE.tool(
    "Set the number of checked bags in a reservation. Added bags that are not free are charged.",
    writes=True,
    reservation_id=_RESERVATION_ID,
    total_baggages=_TOTAL_BAGS,
    nonfree_baggages=_PAID_BAGS,
    payment_id=_PAYMENT_ID,
)
def update_reservation_baggages(
    state: State, reservation_id: str, total_baggages: int, nonfree_baggages: int, payment_id: str
) -> Row:
    reservation = get_reservation_details(state, reservation_id)
    _charge(state, reservation, payment_id, _BAG_PRICE * max(0, nonfree_baggages - reservation["nonfree_baggages"]))
    # Upstream's bug, kept: the counts are stored unvalidated, so 3.0 or "3" does not match a gold 3.
    return state.update(
        ("reservations", reservation_id), total_baggages=total_baggages, nonfree_baggages=nonfree_baggages
    )


@AIRLINE.tool(
    "Change the flights or the cabin of a reservation. The difference in price is charged or refunded.",
    writes=True,
    reservation_id=_RESERVATION_ID,
    cabin=_CABIN,
    flights=list_of(_LEG, "Every flight of the whole reservation after the change. List the unchanged ones too."),
    payment_id=_PAYMENT_ID,
)
def update_reservation_flights(
    state: State, reservation_id: str, cabin: str, flights: list[Row], payment_id: str
) -> Row:
    flights = _validate_if_objects("flights", flights, _LEGS)
    reservation = get_reservation_details(state, reservation_id)
    travellers = len(reservation["passengers"])
    held = reservation["flights"] if cabin == reservation["cabin"] else []
    legs = [
        _find_leg(held, flight) or _price_leg(state, flight, cabin, travellers)
        for flight in _require_objects("flights", flights, _LEGS)
    ]
    _charge(state, reservation, payment_id, travellers * (_add_prices(legs) - _add_prices(reservation["flights"])))
    # Upstream's bugs, kept: no seats are taken or freed, the airports and the flight type stay, and with no flights
    # any cabin is stored.
    return state.update(("reservations", reservation_id), flights=legs, cabin=cabin)


@AIRLINE.tool(
    "Replace the passengers of a reservation. Their number cannot change.",
    writes=True,
    reservation_id=_RESERVATION_ID,
    passengers=_PASSENGERS,
)
def update_reservation_passengers(state: State, reservation_id: str, passengers: list[Row]) -> Row:
    # Upstream's bug, kept: anything of the right length that is not all objects is stored as given.
    passengers = _validate_if_objects("passengers", passengers, _PASSENGERS)
    if len(passengers) != len(get_reservation_details(state, reservation_id)["passengers"]):
        raise ToolError("Number of passengers does not match")
    return state.update(("reservations", reservation_id), passengers=passengers)


@AIRLINE.tool("Get the status of a flight on one day.", flight_number=_FLIGHT_NUMBER, date=_DATE)
def get_flight_status(state: State, flight_number: str, date: str) -> Any:
    return _find_departure(state, flight_number, date)["status"]


def _validate_if_objects(name: str, values: Any, schema: Schema) -> Any:
    """Validate a list whose elements are all objects. Any other is left as it is, to fail only when it is used."""
    if not all(isinstance(value, dict) for value in values):
        return values
    return [validate(f"{name}[{index}]", value, schema["items"]) for index, value in enumerate(values)]


def _require_objects(name: str, values: list[Row], schema: Schema) -> list[Row]:
    if not all(isinstance(value, dict) for value in values):
        raise wrong_type(name, schema)
    return values


def _find_flight(state: State, number: str) -> Row:
    return state.look_up("flights", number, f"Flight {number} not found")


def _find_departure(state: State, number: str, date: str) -> Row:
    departure: Row | None = _find_flight(state, number)["dates"].get(date)
    if departure is None:
        raise ToolError(f"Flight {number} not found on date {date}")
    return departure


def _route_keys(flight: Row) -> Iterable[Hashable]:
    """A null airport in a search matches any."""
    return [(origin, end) for origin in (flight["origin"], None) for end in (flight["destination"], None)]


def _find_offers(state: State, origin: str | None, destination: str | None, date: str) -> list[Row]:
    """The flights on a route that can be booked on a day, as a search shows them."""
    if not all(isinstance(airport, str | None) for airport in (origin, destination)):
        return []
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
        for flight in state.database.search("flights", _route_keys, (origin, destination))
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
    if departure["available_seats"][validate("cabin", cabin, _CABIN)] < travellers:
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
        payment = validate("payment", {"payment_id": payment_id, "amount": amount}, _PAYMENT)
        history = [*reservation["payment_history"], payment]
        state.update(("reservations", reservation["reservation_id"]), payment_history=history)
