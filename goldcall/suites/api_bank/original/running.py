"""Running a call from fresh state as the original would: our APIs, but for the places where it behaves otherwise."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

from goldcall.apis import ApiError, Sandbox, Toolset, language_code
from goldcall.dialogues import Call, ToolResult

from .calculator import original_calculation

_ADDRESS = re.compile(r"(?:[a-z0-9]++[._][a-z0-9]++|[a-z0-9]{2,}+)@\w++\.\w{2,3}")
_REGIONAL = re.compile(r"(?!zh-(?:cn|tw))[a-z]{2}[-_][a-z]{2,4}", re.IGNORECASE)
_DIARIES = {
    "Agenda": ("content", "time"),
    "Reminder": ("content", "time"),
    "Meeting": ("meeting_topic", "start_time"),
    "Alarm": ("", "time"),
}
"""By table, the text and the time by which a row is found."""


def run(toolset: Toolset, call: Call) -> ToolResult:
    """The result of a call whose arguments `typed` has passed."""
    try:
        return ToolResult(_ODDITIES.get(call.name, _ours)(toolset, call))
    except ApiError as error:
        return ToolResult(error=str(error))


def _ours(toolset: Toolset, call: Call) -> Any:
    declared = toolset.apis[call.name].tool.parameters["properties"]
    arguments = dict(call.arguments)
    for name, text in call.arguments.items():
        if name == "attendees":  # the one list whose type is never checked
            arguments[name] = [text]
        elif declared[name].get("type") == "array":
            raise ApiError(f"{name} must be a list, and the original leaves every list as text.")
    result = Sandbox(toolset).run(Call(call.name, arguments))
    if result.error is not None:
        raise ApiError(result.error)
    return result.output


def _diary(table: str, toolset: Toolset, call: Call) -> Any:
    """The original takes the first row with the text or the time, and compares times as written."""
    output = _ours(toolset, call)
    given = call.arguments
    text_field, time_field = _DIARIES[table]
    text, time = given.get(text_field), given.get("from_time", given.get(time_field))
    if not text and not time:
        return output
    username = _ours(toolset, Call("CheckToken", {"token": given["token"]}))["username"]
    for row in toolset.tables[table].values():
        if row["username"] == username and (row[time_field] == time or (text and row[text_field] == text)):
            return row if call.name.startswith("Query") else output
    raise ApiError(f"Nothing is stored at {time!r}; the original compares times as they are written.")


def _query_meeting(toolset: Toolset, call: Call) -> Any:
    """Level 3 has another API of this name, which takes no token."""
    return _diary("Meeting", toolset, call) if "token" in call.arguments else _ours(toolset, call)


def _book_hotel(toolset: Toolset, call: Call) -> str:
    """The original takes a stay that ends before it starts, or that encloses another."""
    given, bookings = call.arguments, toolset.tables["Hotel"]
    arrival, departure = _stay(given)
    if given["adult_count"] > 2 and given["room_count"] == 1:
        raise ApiError("One room takes at most two adults.")
    for start, end in (_stay(row) for row in bookings.values() if row["hotel_name"] == given["hotel_name"]):
        if start <= arrival < end or start < departure <= end:
            raise ApiError("The hotel is already booked on those days.")
    return str(len(bookings) + 1)


def _stay(booking: dict[str, Any]) -> list[datetime]:
    try:
        return [datetime.strptime(booking[name], "%Y-%m-%d") for name in ("check_in_time", "check_out_time")]
    except ValueError:
        raise ApiError("check_in_time and check_out_time must be written as YYYY-MM-DD.") from None


def _calculator(_world: Toolset, call: Call) -> float:
    return original_calculation(call.arguments["formula"])


def _document_qa(toolset: Toolset, call: Call) -> str:
    """The original never reaches its stored answers, and gold recorded that."""
    _ours(toolset, call)
    return "The question is too difficult to answer."


def _search_engine(toolset: Toolset, call: Call) -> Any:
    """The original does not fail where no word is known: it gives two pages that tie at zero."""
    try:
        return _ours(toolset, call)
    except ApiError:
        return toolset.tables["SearchEngine"]["raw_documents"][:2]


def _send_email(toolset: Toolset, call: Call) -> Any:
    if not _ADDRESS.fullmatch(call.arguments["receiver"].strip()):
        raise ApiError("The original does not take this for an email address.")
    return _ours(toolset, call)


def _translate(toolset: Toolset, call: Call) -> Any:
    """The original asks a live service, so only what gold recorded can be answered."""
    given = call.arguments
    if any(_REGIONAL.fullmatch(given.get(name, "")) for name in ("src_lang", "tgt_lang")):
        raise ApiError("The original knows no regional language codes.")
    output = _ours(toolset, call)
    wanted = (given["src"], language_code(given.get("tgt_lang", "en")))
    if all((row["src"], row["tgt_lang"]) != wanted for row in toolset.tables["Translate"]):
        raise ApiError("No translation of exactly this text was recorded.")
    return output


_ODDITIES: dict[str, Callable[[Toolset, Call], Any]] = {
    **{verb + table: partial(_diary, table) for verb in ("Query", "Modify", "Delete") for table in _DIARIES},
    "QueryMeeting": _query_meeting,
    "BookHotel": _book_hotel,
    "Calculator": _calculator,
    "DocumentQA": _document_qa,
    "SearchEngine": _search_engine,
    "SendEmail": _send_email,
    "Translate": _translate,
}
