"""Flights and hotel vacancies."""

from typing import Annotated, Any

from ..moments import DAY, as_day
from ..sandbox import State
from ..tool import Arg, api

SETS = ("planner",)
TABLES: dict[str, Any] = {"flights": [], "hotels": []}

Destination = Annotated[str, Arg("The city to go to.")]


@api(
    returns={"flights": (list, "The flights, each with its departure and arrival. There may be none.")},
    phrases=[
        "find a plane ticket",
        "I want to fly to another city",
        "airline departures on a date",
        "air travel options for a trip",
        "airfare from one airport to another",
        "book a seat on a flight",
    ],
)
def flight_search(
    state: State,
    source: Annotated[str, Arg("The city to leave from.")],
    destination: Destination,
    travel_dates: Annotated[str, Arg(f"The day of departure, as {DAY}.", "moment")],
) -> dict[str, Any]:
    """Lists the flights between two cities on a given day."""
    day = as_day(travel_dates, "travel_dates")
    route = [row for row in state.read("flights") if (row["source"], row["destination"]) == (source, destination)]
    return {"flights": [row for row in route if row["departure_date"].startswith(day)]}


@api(
    returns={"hotels": (list, "The vacancies that cover the stay. There may be none.")},
    phrases=[
        "are there any rooms free",
        "I need a place to stay",
        "accommodation for my trip",
        "lodging for a few nights",
        "somewhere to sleep overnight",
        "book a room at a motel, inn or resort",
        "check vacancies",
    ],
)
def hotel_availability(
    state: State,
    destination: Destination,
    check_in_date: Annotated[str, Arg(f"The day of arrival, as {DAY}.", "moment")],
    check_out_date: Annotated[str, Arg(f"The day of departure, as {DAY}.", "moment")],
) -> dict[str, Any]:
    """Lists a city's hotel vacancies for a stay."""
    arrival, departure = as_day(check_in_date, "check_in_date"), as_day(check_out_date, "check_out_date")
    there = [row for row in state.read("hotels") if row["destination"] == destination]
    return {"hotels": [row for row in there if row["check_in_date"] <= arrival and departure <= row["check_out_date"]]}
