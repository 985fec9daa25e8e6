"""The sandbox's frozen clock."""

from typing import Any

from ..moments import DAY
from ..sandbox import State
from ..tool import api

SETS = ("assistant",)
TABLES: dict[str, Any] = {}


@api(
    returns={"date": f"Today, as {DAY}."},
    phrases=[
        "what day is it",
        "what is the current date",
        "which month and year are we in",
        "the date right now",
        "day of the week",
        "work out when tomorrow or yesterday is",
    ],
)
def get_today(state: State) -> str:
    """Gives today's date."""
    return state.today.isoformat()
