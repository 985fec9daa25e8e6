"""Travel: hotels, flights, and the weather and restaurants at a place."""

from itertools import count
from typing import Annotated, Any

from ..dates import DATE_FORMAT, require_date
from ..sandbox import State
from ..signature import Arg
from ..tool import ApiError
from . import ToolDomain, look_up

# Hotel bookings.

HOTELS = ToolDomain("hotels", sets=["assistant"], tables={"Hotel": {}})


@HOTELS.api(returns={"order_id": "The booking's id."}, writes=True)
def book_hotel(
    state: State,
    hotel_name: Annotated[str, Arg("The hotel's name.", "place")],
    check_in_time: Annotated[str, Arg(f"The day of arrival, as {DATE_FORMAT}.", "moment")],
    check_out_time: Annotated[str, Arg(f"The day of departure, as {DATE_FORMAT}.", "moment")],
    room_count: Annotated[int, Arg("How many rooms. A single room takes at most two adults.")],
    adult_count: Annotated[int, Arg("How many adults.")],
    child_count: Annotated[int, Arg("How many children.")],
) -> str:
    """Books rooms at a hotel."""
    arrival, departure = require_date(check_in_time, "check_in_time"), require_date(check_out_time, "check_out_time")
    if room_count < 1 or min(adult_count, child_count) < 0:
        raise ApiError("room_count must be at least 1, and adult_count and child_count at least 0.")
    if adult_count > 2 and room_count == 1:
        raise ApiError("One room takes at most two adults. Book more rooms.")
    for row in state.read("Hotel").values():
        first, last = row["check_in_time"], row["check_out_time"]
        # As in API-Bank, a stay clashes only if it begins or ends within another.
        if row["hotel_name"] == hotel_name and (first <= arrival < last or first < departure <= last):
            raise ApiError(f"The hotel is full from {first} to {last}. Try other days.")
    bookings = state.edit("Hotel")
    order_id = next(str(number) for number in count(len(bookings) + 1) if str(number) not in bookings)
    bookings[order_id] = {
        "hotel_name": hotel_name,
        "check_in_time": arrival,
        "check_out_time": departure,
        "room_count": room_count,
        "adult_count": adult_count,
        "child_count": child_count,
    }
    return order_id


# Flights and hotel vacancies.

TRIPS = ToolDomain("trips", sets=["planner"], tables={"flights": [], "hotels": []})

Destination = Annotated[str, Arg("The city to go to.")]


@TRIPS.api(returns={"flights": (list, "The flights, each with its departure and arrival. There may be none.")})
def flight_search(
    state: State,
    source: Annotated[str, Arg("The city to leave from.")],
    destination: Destination,
    travel_dates: Annotated[str, Arg(f"The day of departure, as {DATE_FORMAT}.", "moment")],
) -> dict[str, Any]:
    """Lists the flights between two cities on a given day."""
    day = require_date(travel_dates, "travel_dates")
    route = [row for row in state.read("flights") if (row["source"], row["destination"]) == (source, destination)]
    return {"flights": [row for row in route if row["departure_date"].startswith(day)]}


@TRIPS.api(returns={"hotels": (list, "The vacancies that cover the stay. There may be none.")})
def hotel_availability(
    state: State,
    destination: Destination,
    check_in_date: Annotated[str, Arg(f"The day of arrival, as {DATE_FORMAT}.", "moment")],
    check_out_date: Annotated[str, Arg(f"The day of departure, as {DATE_FORMAT}.", "moment")],
) -> dict[str, Any]:
    """Lists a city's hotel vacancies for a stay."""
    arrival, departure = require_date(check_in_date, "check_in_date"), require_date(check_out_date, "check_out_date")
    there = [row for row in state.read("hotels") if row["destination"] == destination]
    return {"hotels": [row for row in there if row["check_in_date"] <= arrival and departure <= row["check_out_date"]]}


# Places: where they are, their weather, and what to wear and eat there.

PLACES = ToolDomain("places", sets=["planner"], tables={"places": [], "restaurants": [], "weather": []})

Latitude = Annotated[float, Arg("The latitude, as Geocoding gives it.")]
Longitude = Annotated[float, Arg("The longitude, as Geocoding gives it.")]

_CLOTHES_BELOW = {
    10: ["Warm coat", "Hat", "Gloves"],
    20: ["Light jacket", "Long-sleeved shirt"],
    30: ["T-shirt", "Shorts"],
    float("inf"): ["Sun hat", "Sunglasses", "Loose-fitting clothes"],
}


@PLACES.api(
    returns={"latitude": (float, "The latitude in degrees."), "longitude": (float, "The longitude in degrees.")}
)
def geocoding(state: State, address: Annotated[str, Arg("The place's name, such as Paris.")]) -> dict[str, float]:
    """Gives the coordinates of a place."""
    place = look_up({row["address"]: row for row in state.read("places")}, address, "place called")
    return {"latitude": place["latitude"], "longitude": place["longitude"]}


@PLACES.api(
    returns={
        "temperature": (float, "In degrees Celsius."),
        "humidity": (float, "The relative humidity."),
        "description": "The conditions in a word.",
    }
)
def get_weather_for_coordinates(state: State, latitude: Latitude, longitude: Longitude) -> dict[str, Any]:
    """Gives the present weather at a pair of coordinates."""
    for row in state.read("weather"):
        if (row["latitude"], row["longitude"]) == (latitude, longitude):
            return {name: row[name] for name in ("temperature", "humidity", "description")}
    raise ApiError(f"There is no weather report for {latitude}, {longitude}. Use the numbers that Geocoding gives.")


@PLACES.api(returns={"clothing_options": (list, "What to wear.")})
def clothing_recommendation(
    state: State,
    temperature: Annotated[float, Arg("In degrees Celsius.")],
    humidity: Annotated[float, Arg("The relative humidity, as the weather report gives it.")],
    weather_conditions: Annotated[str, Arg("The conditions in a word, such as Rainy.")],
) -> dict[str, list[str]]:
    """Suggests clothes for the weather."""
    clothes = next(list(clothes) for limit, clothes in _CLOTHES_BELOW.items() if temperature < limit)
    if humidity > 70:
        clothes += ["Umbrella", "Waterproof shoes"]
    if "rain" in weather_conditions.lower():
        clothes.append("Raincoat")
    return {"clothing_options": clothes}


@PLACES.api(returns={"restaurants": (list, "The restaurants, each with its name and coordinates.")})
def nearby_restaurants(
    state: State, latitude: Latitude, longitude: Longitude, distance: Annotated[int, Arg("How far to look, in metres.")]
) -> dict[str, Any]:
    """Lists restaurants to consider around a pair of coordinates."""
    # API-Bank's gold results list every restaurant, whatever the place and distance.
    return {"restaurants": state.read("restaurants")}
