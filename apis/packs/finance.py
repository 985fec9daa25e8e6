"""Bank accounts and share prices."""

from typing import Annotated, Any

from ..checks import filled, look_up
from ..moments import DAY, as_day
from ..sandbox import State
from ..tool import ApiError, Arg, api
from .accounts import Token, owner

SETS = ("assistant",)
TABLES: dict[str, Any] = {"Bank": {}, "BankAccounts": {"test": {"password": "test", "name": "test"}}, "Stock": {}}


@api(
    returns={"status": "success, or failed if that account exists already."},
    writes=True,
    phrases=[
        "start a savings account",
        "create a new checking account",
        "become a customer of the bank",
        "apply for a current account",
        "sign up for banking",
        "somewhere to deposit my money",
    ],
)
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


@api(
    returns={"balance": (float, "The money in the account.")},
    phrases=[
        "how much money do I have",
        "check my bank balance",
        "funds left in my account",
        "available cash in checking or savings",
        "am I overdrawn or broke",
        "can I afford to spend",
        "remaining amount in the bank",
    ],
)
def query_balance(state: State, token: Token) -> Any:
    """Gives the balance of the user's bank account."""
    return look_up(state.read("Bank"), owner(state, token), "bank account for", suggest=False)["balance"]


@api(
    returns={"stock_price": (float, "The price on that day.")},
    phrases=[
        "share price of a company",
        "what did the stock close at",
        "market quote for a ticker symbol",
        "how much were my shares worth",
        "what was it trading at",
        "value of an equity investment",
        "how did Apple, Tesla or Amazon do on the Nasdaq exchange",
    ],
)
def query_stock(
    state: State,
    stock_code: Annotated[str, Arg("The ticker symbol, such as AAPL.")],
    date: Annotated[str, Arg(f"The day, as {DAY}.", "moment")],
) -> Any:
    """Gives a stock's price on a given day."""
    code = filled(stock_code, "stock_code").upper()
    day = as_day(date, "date", loose=True)
    prices = look_up(state.read("Stock"), code, "stock with the code")
    if day not in prices:
        span = f" Its prices run from {min(prices)} to {max(prices)}." if prices else ""
        raise ApiError(f"There is no price for {code} on {day}.{span}")
    return prices[day]
