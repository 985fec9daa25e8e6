"""User accounts, and the tokens that other tools take."""

from string import ascii_lowercase, digits
from typing import Annotated

from ..sandbox import State
from ..signature import Arg
from ..tool import ApiError, quote_argument
from . import ToolDomain, look_up

ACCOUNTS = ToolDomain("accounts", sets=["assistant"], tables={"Account": {}, "PasswordReset": {}})

_VERIFICATION_CODE = 970420  # API-Bank's dialogues quote this code, so it cannot be seeded

Token = Annotated[str, Arg("The user's token, from GetUserToken.", "exact")]
Username = Annotated[str, Arg("The account's username.", "exact")]
Password = Annotated[str, Arg("The account's password.", "exact")]


def authenticate(state: State, token: str) -> str:
    """Return the username that a token belongs to, or raise `ApiError`."""
    for username, account in state.read("Account").items():
        if account["token"] == token:
            return str(username)
    raise ApiError("The token is not valid. Get one from GetUserToken with the user's username and password.")


@ACCOUNTS.api(returns={"token": "The token that other APIs ask for."}, provides="token")
def get_user_token(state: State, username: Username, password: Password) -> dict[str, str]:
    """Signs a user in and gives the token that stands for them."""
    account = look_up(state.read("Account"), username, "user", suggest=False)
    if account["password"] != password:
        raise ApiError("The password is wrong. Ask the user for it again.")
    return {"token": account["token"]}


@ACCOUNTS.api(returns={"username": "Whose token it is."})
def check_token(state: State, token: Token) -> dict[str, str]:
    """Checks a token and tells whose it is."""
    return {"username": authenticate(state, token)}


@ACCOUNTS.api(returns={"token": "The new account's token."}, writes=True)
def register_user(
    state: State, username: Username, password: Password, email: Annotated[str, Arg("The user's email address.")]
) -> dict[str, str]:
    """Creates a user account and gives its token."""
    if username in state.read("Account"):
        raise ApiError(f"The username {quote_argument(username)} is taken. Ask the user for another.")
    token = "".join(state.random("token", username).choices(ascii_lowercase + digits, k=18))
    state.edit("Account")[username] = {"password": password, "token": token, "email": email}
    return {"token": token}


@ACCOUNTS.api(returns={"status": "success, once the account is gone."}, writes=True)
def delete_account(state: State, token: Token) -> dict[str, str]:
    """Deletes the user's account."""
    username = authenticate(state, token)
    del state.edit("Account")[username]
    return {"status": "success"}


@ACCOUNTS.api(returns={"status": "success, once the password is changed."}, writes=True)
def modify_password(
    state: State,
    token: Token,
    old_password: Annotated[str, Arg("The password in use now.", "exact")],
    new_password: Annotated[str, Arg("The password to use instead.", "exact")],
) -> dict[str, str]:
    """Changes the password of a user who knows the present one."""
    username = authenticate(state, token)
    if state.read("Account")[username]["password"] != old_password:
        raise ApiError("old_password is wrong. Ask the user for it again, or use ForgotPassword.")
    state.edit("Account")[username]["password"] = new_password
    return {"status": "success"}


@ACCOUNTS.api(returns={"status": "The verification code after the first call; success after the second."}, writes=True)
def forgot_password(
    state: State,
    status: Annotated[str, Arg("'Forgot Password' for the first call, 'Verification Code' for the second.", "exact")],
    username: Annotated[str | None, Arg("The account's username. First call only.", "exact")] = None,
    email: Annotated[str | None, Arg("The account's email address. First call only.")] = None,
    verification_code: Annotated[int | None, Arg("The code that the first call gave. Second call only.")] = None,
    new_password: Annotated[str | None, Arg("The password to set. Second call only.", "exact")] = None,
) -> int | str:
    """Resets a forgotten password in two calls: the first gives a verification code, the second sets the password."""
    if status == "Forgot Password":
        return _start_reset(state, username, email)
    if status == "Verification Code":
        return _finish_reset(state, verification_code, new_password)
    raise ApiError("status must be exactly 'Forgot Password' or 'Verification Code'.")


def _start_reset(state: State, username: str | None, email: str | None) -> int:
    if username is None or email is None:
        raise ApiError("The status 'Forgot Password' needs username and email.")
    if look_up(state.read("Account"), username, "user", suggest=False)["email"] != email:
        raise ApiError("That is not the account's email address. Ask the user for it again.")
    state.edit("PasswordReset")["username"] = username
    return _VERIFICATION_CODE


def _finish_reset(state: State, code: int | None, password: str | None) -> str:
    username = state.read("PasswordReset").get("username")
    if username not in state.read("Account"):
        raise ApiError("No reset is under way. First call with the status 'Forgot Password', username and email.")
    if code is None or password is None:
        raise ApiError("The status 'Verification Code' needs verification_code and new_password.")
    if code != _VERIFICATION_CODE:
        raise ApiError("The verification code is wrong. Use the one that the first call gave.")
    state.edit("Account")[username]["password"] = password
    state.edit("PasswordReset").clear()
    return "success"
