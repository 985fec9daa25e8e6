"""Meeting rooms, as tools for a model. Put your own functions in their place."""

from datetime import date
from typing import Any

from goldcall import ApiError, tool

SEATS = {"Birch": 4, "Maple": 10, "Oak": 24}

# Each dialogue gets its own copy, as the first argument of any tool that asks for `state`.
STATE = {"bookings": {"oak-2025-06-12": {"room": "Oak", "day": "2025-06-12", "title": "All hands"}}}


@tool(read_only=True)
def find_rooms(state: dict[str, Any], day: date, people: int) -> list[str]:
    """List the rooms that are free on a day and large enough, the smallest first.

    Args:
        day: The day, such as 2025-06-30.
        people: How many people will come.
    """
    taken = {booking["room"] for booking in state["bookings"].values() if booking["day"] == str(day)}
    return [room for room, seats in SEATS.items() if seats >= people and room not in taken]


@tool(match={"title": "prose"})
def book_room(state: dict[str, Any], room: str, day: date, title: str) -> dict[str, str]:
    """Book a room for a whole day.

    Args:
        room: The room's name.
        day: The day, such as 2025-06-30.
        title: What the meeting is about.
    """
    room, booking_id = room.title(), f"{room.lower()}-{day}"
    if room not in SEATS:
        raise ApiError(f"There is no room {room}. The rooms are {', '.join(SEATS)}.")
    if booking_id in state["bookings"]:
        raise ApiError(f"{room} is taken on {day}.")
    state["bookings"][booking_id] = {"room": room, "day": str(day), "title": title}
    return {"booking_id": booking_id}


@tool
def cancel_booking(state: dict[str, Any], booking_id: str) -> str:
    """Cancel a booking.

    Args:
        booking_id: The id that book_room gave.
    """
    if state["bookings"].pop(booking_id, None) is None:
        raise ApiError(f"There is no booking {booking_id}.")
    return "cancelled"
