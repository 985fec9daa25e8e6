"""The order of choices in a Python tool's schema."""

from dataclasses import dataclass
from enum import Enum
from typing import Annotated, Literal

from goldcall.apis.signature import FunctionSignature


class Size(Enum):
    SMALL = "small"
    LARGE = "large"


@dataclass
class Order:
    size: Size
    stars: list[Literal[5, 3, 4]]
    extras: "list[Order]"


def test_choices_keep_the_order_in_which_they_were_written():
    def place(
        priority: Literal["low", "medium", "high"],
        order: Order,
        day: Annotated[Literal["today", "tomorrow", "later"] | None, "When."] = None,
    ): ...

    properties = FunctionSignature(place).build_schema()[0]["properties"]
    assert properties["priority"]["enum"] == ["low", "medium", "high"]
    assert properties["day"]["enum"] == ["today", "tomorrow", "later"]
    assert properties["order"]["properties"]["size"]["enum"] == ["small", "large"]
    assert properties["order"]["properties"]["stars"]["items"]["enum"] == [5, 3, 4]
