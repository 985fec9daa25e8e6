"""How calls run in API-Bank's original evaluator.

They run on goldcall's implementations, from the initial state, except where the original's APIs behave differently.
This file has those differences, defects included.
"""

import operator
import re
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

from goldcall.apis import ApiError, Sandbox, Toolset, language_code
from goldcall.dialogues import Call, ToolResult


class OriginalError(Exception):
    """The original evaluator fails the step before it compares results. `cause` is a sentence."""

    def __init__(self, error_class: str, cause: str) -> None:
        super().__init__(f"{cause} That would end the original's whole run." if error_class == "CRASH" else cause)
        self.error_class = error_class
        self.cause = cause


def run_original_call(toolset: Toolset, call: Call) -> ToolResult:
    """Run a call, other than a search, whose arguments have been converted to their declared types."""
    try:
        return ToolResult(_OVERRIDES.get(call.name, _run_in_sandbox)(toolset, call))
    except ApiError as error:
        return ToolResult(error=str(error))


def _run_in_sandbox(toolset: Toolset, call: Call) -> Any:
    declared = toolset.apis[call.name].tool.parameters["properties"]
    arguments = dict(call.arguments)
    for name, text in call.arguments.items():
        if name == "attendees":  # the only list whose type the original never checks
            arguments[name] = [text]
        elif declared[name].get("type") == "array":
            raise ApiError(f"{name} must be a list, and the original leaves every list as text.")
    result = Sandbox(toolset).run(Call(call.name, arguments))
    if result.error is not None:
        raise ApiError(result.error)
    return result.output


# The APIs that differ

_EMAIL_ADDRESS = re.compile(r"(?:[a-z0-9]++[._][a-z0-9]++|[a-z0-9]{2,}+)@\w++\.\w{2,3}")
_REGIONAL_LANGUAGE = re.compile(r"(?!zh-(?:cn|tw))[a-z]{2}[-_][a-z]{2,4}", re.IGNORECASE)
_CALENDAR_KEYS = {
    "Agenda": ("content", "time"),
    "Reminder": ("content", "time"),
    "Meeting": ("meeting_topic", "start_time"),
    "Alarm": ("", "time"),
}
"""By table, the text field and the time field by which a row is looked up."""


def _look_up_calendar_row(table: str, toolset: Toolset, call: Call) -> Any:
    """The original takes the first row that has the text or the time, and compares times as strings."""
    output = _run_in_sandbox(toolset, call)
    arguments = call.arguments
    text_field, time_field = _CALENDAR_KEYS[table]
    text, time = arguments.get(text_field), arguments.get("from_time", arguments.get(time_field))
    if not text and not time:
        return output
    username = _run_in_sandbox(toolset, Call("CheckToken", {"token": arguments["token"]}))["username"]
    for row in toolset.tables[table].values():
        if row["username"] == username and (row[time_field] == time or (text and row[text_field] == text)):
            return row if call.name.startswith("Query") else output
    raise ApiError(f"Nothing is stored at {time!r}; the original compares times as they are written.")


def _query_meeting(toolset: Toolset, call: Call) -> Any:
    """Level 3 has a different API of this name, which takes no token."""
    if "token" in call.arguments:
        return _look_up_calendar_row("Meeting", toolset, call)
    return _run_in_sandbox(toolset, call)


def _book_hotel(toolset: Toolset, call: Call) -> str:
    """The original accepts a stay that ends before it starts, or that encloses another booking."""
    arguments, bookings = call.arguments, toolset.tables["Hotel"]
    arrival, departure = _parse_stay(arguments)
    if arguments["adult_count"] > 2 and arguments["room_count"] == 1:
        raise ApiError("One room takes at most two adults.")
    for start, end in (_parse_stay(row) for row in bookings.values() if row["hotel_name"] == arguments["hotel_name"]):
        if start <= arrival < end or start < departure <= end:
            raise ApiError("The hotel is already booked on those days.")
    return str(len(bookings) + 1)


def _parse_stay(booking: dict[str, Any]) -> list[datetime]:
    try:
        return [datetime.strptime(booking[name], "%Y-%m-%d") for name in ("check_in_time", "check_out_time")]
    except ValueError:
        raise ApiError("check_in_time and check_out_time must be written as YYYY-MM-DD.") from None


def _document_qa(toolset: Toolset, call: Call) -> str:
    """The original never reaches its stored answers, and the gold results record that."""
    _run_in_sandbox(toolset, call)
    return "The question is too difficult to answer."


def _search_engine(toolset: Toolset, call: Call) -> Any:
    """If no word matches, the original does not fail: it returns two pages that tie at zero."""
    try:
        return _run_in_sandbox(toolset, call)
    except ApiError:
        return toolset.tables["SearchEngine"]["raw_documents"][:2]


def _send_email(toolset: Toolset, call: Call) -> Any:
    if not _EMAIL_ADDRESS.fullmatch(call.arguments["receiver"].strip()):
        raise ApiError("The original does not accept this as an email address.")
    return _run_in_sandbox(toolset, call)


def _translate(toolset: Toolset, call: Call) -> Any:
    """The original calls a live service, so only the translations in the gold results can be given."""
    arguments = call.arguments
    if any(_REGIONAL_LANGUAGE.fullmatch(arguments.get(name, "")) for name in ("src_lang", "tgt_lang")):
        raise ApiError("The original does not accept regional language codes.")
    output = _run_in_sandbox(toolset, call)
    wanted = (arguments["src"], language_code(arguments.get("tgt_lang", "en")))
    if all((row["src"], row["tgt_lang"]) != wanted for row in toolset.tables["Translate"]):
        raise ApiError("No translation of exactly this text was recorded.")
    return output


_OVERRIDES: dict[str, Callable[[Toolset, Call], Any]] = {
    **{
        verb + table: partial(_look_up_calendar_row, table)
        for verb in ("Query", "Modify", "Delete")
        for table in _CALENDAR_KEYS
    },
    "QueryMeeting": _query_meeting,
    "BookHotel": _book_hotel,
    "Calculator": lambda _, call: calculate_formula(call.arguments["formula"]),
    "DocumentQA": _document_qa,
    "SearchEngine": _search_engine,
    "SendEmail": _send_email,
    "Translate": _translate,
}


# Calculator

_FORMULA = re.compile(r"[0-9+\-*/()]++")
_TOKEN = re.compile(r"[0-9]++|\([^()]*+\)|.")
_OPERATORS_BY_PRECEDENCE = ({"*": operator.mul, "/": operator.truediv}, {"+": operator.add, "-": operator.sub})


def calculate_formula(formula: str) -> float:
    """The original's calculator, which supports no signs, decimals or nested brackets."""
    formula = formula.replace(" ", "")
    operators = sum(map(formula.count, "+-*/"))
    balanced = formula.count("(") == formula.count(")")
    if not (_FORMULA.fullmatch(formula) and balanced and operators) or len(formula) == operators + 1:
        raise ApiError("The formula needs whole numbers, balanced brackets and at least one of + - * /.")
    return _evaluate(formula)


def _evaluate(formula: str) -> float:
    terms = [_parse_term(token) for token in _TOKEN.findall(formula)]
    for operators in _OPERATORS_BY_PRECEDENCE:
        reduced: list[float | str] = []
        remaining = iter(terms)
        for term in remaining:
            if not isinstance(term, str) or term not in operators:
                reduced.append(term)
                continue
            right = next(remaining, "")
            if not reduced and isinstance(right, float) and isinstance(terms[-1], float):
                raise OriginalError("CRASH", "A leading sign makes the calculator loop for ever.")
            left = reduced.pop() if reduced else ""
            if isinstance(left, str) or isinstance(right, str) or (term == "/" and not right):
                raise ApiError("Each operator needs a number on both sides, and nothing can be divided by zero.")
            reduced.append(operators[term](left, right))
        terms = reduced
    if not terms:
        raise ApiError("The brackets are empty.")
    return float(terms[0])  # a term that follows without an operator, as in 2(3+4), is dropped


def _parse_term(token: str) -> float | str:
    if token in ("(", ")"):
        raise ApiError("The calculator cannot read nested brackets.")
    if token[0] == "(":
        return _evaluate(token[1:-1])
    return float(token) if token.isdigit() else token
