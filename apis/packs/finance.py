"""Money: bank accounts, stock prices, salaries and tax."""

from typing import Annotated, Any

from ..dates import DATE_FORMAT, require_date
from ..sandbox import State
from ..signature import Arg
from ..tool import ApiError
from . import ToolDomain, look_up, require_text
from .accounts import Token, authenticate

# Bank accounts and share prices.

FINANCE = ToolDomain(
    "finance",
    sets=["assistant"],
    tables={"Bank": {}, "BankAccounts": {"test": {"password": "test", "name": "test"}}, "Stock": {}},
)


@FINANCE.api(returns={"status": "success, or failed if that account exists already."}, writes=True)
def open_bank_account(
    state: State,
    account: Annotated[str, Arg("The number or name to give the account.", "exact")],
    password: Annotated[str, Arg("The password to protect it with.", "exact")],
    name: Annotated[str, Arg("The holder's full name.")],
) -> str:
    """Opens a bank account."""
    if account in state.read("BankAccounts"):
        return "failed"
    state.edit("BankAccounts")[account] = {"password": password, "name": name}
    return "success"


@FINANCE.api(returns={"balance": (float, "The money in the account.")})
def query_balance(state: State, token: Token) -> Any:
    """Gives the balance of the user's bank account."""
    return look_up(state.read("Bank"), authenticate(state, token), "bank account for", suggest=False)["balance"]


@FINANCE.api(returns={"stock_price": (float, "The price on that day.")})
def query_stock(
    state: State,
    stock_code: Annotated[str, Arg("The ticker symbol, such as AAPL.")],
    date: Annotated[str, Arg(f"The day, as {DATE_FORMAT}.", "moment")],
) -> Any:
    """Gives a stock's price on a given day."""
    code = require_text(stock_code, "stock_code").upper()
    day = require_date(date, "date", loose=True)
    prices = look_up(state.read("Stock"), code, "stock with the code")
    if day not in prices:
        span = f" Its prices run from {min(prices)} to {max(prices)}." if prices else ""
        raise ApiError(f"There is no price for {code} on {day}.{span}")
    return prices[day]


# Salaries and tax.

PAY = ToolDomain("pay", sets=["planner"], tables={"salaries": {}})

_TAX_RATE_FROM = {5000: 0.3, 3000: 0.2, 1000: 0.1, 0: 0.0}


@PAY.api(returns={"salary": (float, "The salary before tax.")})
def get_occupation_salary(
    state: State, occupation: Annotated[str, Arg("The job title with capitals, such as Data Scientist.")]
) -> dict[str, Any]:
    """Gives the salary of an occupation."""
    return {"salary": look_up(state.read("salaries"), occupation, "occupation called")}


@PAY.api(returns={"salary_after_tax": (float, "What is left.")})
def tax_calculator(state: State, salary: Annotated[float, Arg("The salary before tax.")]) -> dict[str, float]:
    """Works out a salary after tax."""
    if salary < 0:
        raise ApiError("salary must not be negative.")
    rate = next(rate for least, rate in _TAX_RATE_FROM.items() if salary >= least)
    return {"salary_after_tax": salary - salary * rate}
