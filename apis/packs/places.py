"""Places: where they are, their weather, and what to wear and eat there."""

from typing import Annotated, Any

from ..checks import look_up
from ..sandbox import State
from ..tool import ApiError, Arg, api

SETS = ("planner",)
TABLES: dict[str, Any] = {"places": [], "restaurants": [], "weather": []}

Latitude = Annotated[float, Arg("The latitude, as Geocoding gives it.")]
Longitude = Annotated[float, Arg("The longitude, as Geocoding gives it.")]

_CLOTHES_BELOW = {
    10: ["Warm coat", "Hat", "Gloves"],
    20: ["Light jacket", "Long-sleeved shirt"],
    30: ["T-shirt", "Shorts"],
    float("inf"): ["Sun hat", "Sunglasses", "Loose-fitting clothes"],
}


@api(
    returns={"latitude": (float, "The latitude in degrees."), "longitude": (float, "The longitude in degrees.")},
    phrases=[
        "where is this city on the map",
        "latitude and longitude of an address",
        "convert a location to GPS coordinates",
        "locate a street or town",
        "find the geographic position",
        "pinpoint the lat and long",
    ],
)
def geocoding(state: State, address: Annotated[str, Arg("The place's name, such as Paris.")]) -> dict[str, float]:
    """Gives the coordinates of a place."""
    place = look_up({row["address"]: row for row in state.read("places")}, address, "place called")
    return {"latitude": place["latitude"], "longitude": place["longitude"]}


@api(
    returns={
        "temperature": (float, "In degrees Celsius."),
        "humidity": (float, "The relative humidity."),
        "description": "The conditions in a word.",
    },
    phrases=[
        "what is the forecast",
        "is it raining or snowing outside",
        "how hot or cold is it",
        "current temperature and humidity",
        "will it be sunny, cloudy or windy",
        "how warm or humid is it at a location",
    ],
)
def get_weather_for_coordinates(state: State, latitude: Latitude, longitude: Longitude) -> dict[str, Any]:
    """Gives the present weather at a pair of coordinates."""
    for row in state.read("weather"):
        if (row["latitude"], row["longitude"]) == (latitude, longitude):
            return {name: row[name] for name in ("temperature", "humidity", "description")}
    raise ApiError(f"There is no weather report for {latitude}, {longitude}. Use the numbers that Geocoding gives.")


@api(
    returns={"clothing_options": (list, "What to wear.")},
    phrases=[
        "what should I wear",
        "suggest an outfit",
        "how to dress for the weather",
        "do I need a coat, jacket or umbrella",
        "which clothes to pack",
        "attire advice: sweater or shorts",
        "what to put on in the cold",
    ],
)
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


@api(
    returns={"restaurants": (list, "The restaurants, each with its name and coordinates.")},
    phrases=[
        "where can I eat around here",
        "food close by",
        "a spot for lunch, dinner or breakfast",
        "I'm hungry",
        "cafes, diners and eateries near me",
        "grab a bite within walking distance",
        "dining options in the area",
    ],
)
def nearby_restaurants(
    state: State, latitude: Latitude, longitude: Longitude, distance: Annotated[int, Arg("How far to look, in metres.")]
) -> dict[str, Any]:
    """Lists restaurants to consider around a pair of coordinates."""
    # API-Bank's gold results list every restaurant, whatever the place and distance.
    return {"restaurants": state.read("restaurants")}
