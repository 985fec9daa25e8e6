"""Meeting rooms, as an MCP server. Put your own tools in their place, or name another server in goldcall.toml."""

from datetime import date
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

SEATS = {"Birch": 4, "Maple": 10, "Oak": 24}
bookings = {"oak-2025-06-12": {"room": "Oak", "day": "2025-06-12", "title": "All hands"}}

server = MCPServer("rooms")

Day = Annotated[date, Field(description="The day, such as 2025-06-30.")]


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def find_rooms(day: Day, people: Annotated[int, Field(description="How many people will come.")]) -> list[str]:
    """List the rooms that are free on a day and large enough, the smallest first."""
    taken = {booking["room"] for booking in bookings.values() if booking["day"] == str(day)}
    return [room for room, seats in SEATS.items() if seats >= people and room not in taken]


# goldcall takes a booking back by calling cancel_booking with the booking_id of this result.
@server.tool(meta={"goldcall/inverse": "cancel_booking"})
def book_room(
    room: Annotated[str, Field(description="The room's name.")],
    day: Day,
    title: Annotated[str, Field(description="What the meeting is about.", json_schema_extra={"x-match": "prose"})],
) -> dict[str, str]:
    """Book a room for a whole day."""
    room, booking_id = room.title(), f"{room.lower()}-{day}"
    if room not in SEATS:
        raise ToolError(f"There is no room {room}. The rooms are {', '.join(SEATS)}.")
    if booking_id in bookings:
        raise ToolError(f"{room} is taken on {day}.")
    bookings[booking_id] = {"room": room, "day": str(day), "title": title}
    return {"booking_id": booking_id}


@server.tool()
def cancel_booking(booking_id: Annotated[str, Field(description="The id that book_room gave.")]) -> str:
    """Cancel a booking."""
    if bookings.pop(booking_id, None) is None:
        raise ToolError(f"There is no booking {booking_id}.")
    return "cancelled"


if __name__ == "__main__":
    server.run()
