"""Health readings, symptoms and first aid."""

from typing import Annotated, Any, TypedDict

from ..checks import filled, look_up
from ..diaries import entry_at
from ..moments import STAMP, as_stamp
from ..sandbox import State
from ..tool import ApiError, Arg, api

SETS = ("assistant",)
TABLES: dict[str, Any] = {"HealthData": {}, "Symptom": {}}

UserId = Annotated[str, Arg("The id under which the user's health records are kept.")]
Symptom = Annotated[str, Arg("One symptom in a word or two, such as headache.")]


class Reading(TypedDict):
    name: str
    value: str | float


@api(
    returns={"status": "success, once they are saved."},
    writes=True,
    phrases=[
        "log my blood pressure",
        "save my heart rate or pulse",
        "track my weight",
        "enter today's vitals",
        "write down a blood sugar or glucose reading",
        "store my body temperature measurement",
        "add to my medical record",
    ],
)
def record_health_data(
    state: State,
    user_id: UserId,
    time: Annotated[str, Arg(f"When the readings were taken, as {STAMP}.", "moment")],
    health_data: Annotated[
        list[Reading] | None, Arg("The readings, such as [{'name': 'heart_rate', 'value': '72'}].")
    ] = None,
) -> str:
    """Saves a user's health readings."""
    user, time = filled(user_id, "user_id").upper(), as_stamp(time, "time", loose=True)
    if not health_data:
        raise ApiError("health_data needs at least one reading, with a name and a value.")
    readings = {reading["name"]: reading["value"] for reading in health_data}
    if len(readings) < len(health_data) or "time" in readings:
        raise ApiError("Each reading in health_data needs a name of its own, other than 'time'.")
    entry_at(state.edit("HealthData").setdefault(user, []), time).update(readings)
    return "success"


@api(
    returns={"health_data": (list, "The records, each a time with its readings.")},
    phrases=[
        "show my blood pressure history",
        "what was my heart rate or pulse last week",
        "how has my weight changed",
        "review my past vitals",
        "look up blood sugar or glucose readings",
        "see trends in my body measurements",
        "pull up my medical records",
    ],
)
def query_health_data(
    state: State,
    user_id: UserId,
    start_time: Annotated[str, Arg(f"The start of the period, as {STAMP}.", "moment")],
    end_time: Annotated[str, Arg(f"The end of the period, as {STAMP}.", "moment")],
) -> list[Any]:
    """Gives a user's health readings from a period of time."""
    user = filled(user_id, "user_id").upper()
    start, end = as_stamp(start_time, "start_time", loose=True), as_stamp(end_time, "end_time", loose=True)
    if start > end:
        raise ApiError("start_time must not be after end_time.")
    records = look_up(state.read("HealthData"), user, "health record for the user id", suggest=False)
    if not (found := [record for record in records if start <= record["time"] <= end]):
        raise ApiError(f"{user} has no readings from {start} to {end}. Try a longer period.")
    return found


@api(
    returns={"results": (list, "The possible conditions, each with a name and a description.")},
    keys_of="Symptom",
    phrases=[
        "what could be causing this",
        "which illness or disease do I have",
        "I feel sick, dizzy or tired",
        "my head, throat or stomach hurts",
        "diagnose an ache or pain",
        "why is my skin itchy or sore",
        "what might be wrong with me",
        "medical information on signs of a condition",
    ],
)
def symptom_search(state: State, symptom: Symptom) -> list[dict[str, str]]:
    """Lists the conditions that can cause a symptom."""
    return [{"name": each["name"], "description": each["description"]} for each in _conditions(state, symptom)]


@api(
    returns={"results": (list, "The possible conditions, each with a name and the aid to give.")},
    keys_of="Symptom",
    phrases=[
        "first aid advice",
        "what should I do right now, it is urgent",
        "how to treat or relieve it",
        "someone fainted, collapsed or is choking",
        "help for bleeding, a burn or an injury",
        "can't breathe, heart attack, CPR",
        "immediate medical care after an accident",
        "remedy or treatment steps",
    ],
)
def emergency_knowledge(state: State, symptom: Symptom) -> list[dict[str, str]]:
    """Gives first aid for the conditions that can cause a symptom."""
    return [{"name": each["name"], "aid": each["aid"]} for each in _conditions(state, symptom)]


def _conditions(state: State, symptom: str) -> Any:
    return look_up(state.read("Symptom"), filled(symptom, "symptom").lower(), "entry for the symptom")
