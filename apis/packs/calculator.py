"""Arithmetic, for both sets."""

from typing import Annotated, Any

from ..formulas import calculate
from ..sandbox import State
from ..tool import Arg, api

SETS = ("assistant", "planner")
TABLES: dict[str, Any] = {}


@api(
    returns={"result": (float, "The formula's value.")},
    phrases=[
        "do some math",
        "add up numbers to a sum or total",
        "multiply, divide or subtract",
        "what is this plus, minus or times that",
        "work out an average or a percentage",
        "compute an arithmetic expression",
        "solve an equation",
        "split a bill or figure out a tip",
    ],
)
def calculator(
    state: State, formula: Annotated[str, Arg("Numbers with + - * / and round brackets, such as (5+6)*3.", "formula")]
) -> float:
    """Works out an arithmetic formula."""
    return calculate(formula)
