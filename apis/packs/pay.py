"""Salaries and tax."""

from typing import Annotated, Any

from ..checks import look_up
from ..sandbox import State
from ..tool import ApiError, Arg, api

SETS = ("planner",)
TABLES: dict[str, Any] = {"salaries": {}}

_RATE_FROM = {5000: 0.3, 3000: 0.2, 1000: 0.1, 0: 0.0}


@api(
    returns={"salary": (float, "The salary before tax.")},
    phrases=[
        "how much does this job pay",
        "what does an engineer, doctor or teacher earn",
        "typical wage for a profession",
        "average income in a career",
        "compensation for a role or position",
        "how much money do they make a year",
    ],
)
def get_occupation_salary(
    state: State, occupation: Annotated[str, Arg("The job title with capitals, such as Data Scientist.")]
) -> dict[str, Any]:
    """Gives the salary of an occupation."""
    return {"salary": look_up(state.read("salaries"), occupation, "occupation called")}


@api(
    returns={"salary_after_tax": (float, "What is left.")},
    phrases=[
        "what is my take-home pay",
        "net income after deductions",
        "how much tax do I owe",
        "what do I keep from my gross earnings",
        "paycheck after withholding",
        "what the government takes from a wage",
    ],
)
def tax_calculator(state: State, salary: Annotated[float, Arg("The salary before tax.")]) -> dict[str, float]:
    """Works out a salary after tax."""
    if salary < 0:
        raise ApiError("salary must not be negative.")
    rate = next(rate for least, rate in _RATE_FROM.items() if salary >= least)
    return {"salary_after_tax": salary - salary * rate}
