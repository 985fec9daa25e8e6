"""Hotel bookings."""

from itertools import count
from typing import Annotated, Any

from ..moments import DAY, as_day
from ..sandbox import State
from ..tool import ApiError, Arg, api

SETS = ("assistant",)
TABLES: dict[str, Any] = {"Hotel": {}}


@api(
    returns={"order_id": "The booking's id."},
    writes=True,
    phrases=[
        "reserve a room",
        "I need a place to stay",
        "accommodation for my trip",
        "make a hotel reservation",
        "lodging for a few nights",
        "somewhere to sleep on vacation or holiday",
        "a suite at a resort, motel or inn such as the Hilton or Marriott",
    ],
)
def book_hotel(
    state: State,
    hotel_name: Annotated[str, Arg("The hotel's name.")],
    check_in_time: Annotated[str, Arg(f"The day of arrival, as {DAY}.", "moment")],
    check_out_time: Annotated[str, Arg(f"The day of departure, as {DAY}.", "moment")],
    room_count: Annotated[int, Arg("How many rooms. A single room takes at most two adults.")],
    adult_count: Annotated[int, Arg("How many adults.")],
    child_count: Annotated[int, Arg("How many children.")],
) -> str:
    """Books rooms at a hotel."""
    arrival, departure = as_day(check_in_time, "check_in_time"), as_day(check_out_time, "check_out_time")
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
