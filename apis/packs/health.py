"""Health: readings, symptoms, first aid and doctors' appointments."""

import re
from typing import Annotated, Any

from msgspec import Meta

from ..dates import DATE_FORMAT, TIMESTAMP_FORMAT, require_date, require_timestamp
from ..sandbox import State
from ..signature import Arg
from ..tool import ApiError, quote_argument
from . import ToolDomain, get_or_add_entry, look_up, new_row_id, require_text

# Health readings, symptoms and first aid.

HEALTH = ToolDomain("health", sets=["assistant"], tables={"HealthData": {}, "Symptom": {}})

UserId = Annotated[str, Arg("The id under which the user's health records are kept.")]
Symptom = Annotated[str, Arg("One symptom in a word or two, such as headache.")]


# The schema is written out, since a TypedDict's would have a `$ref`, and the resolver is slow to import.
Reading = Annotated[
    dict[str, Any],
    Meta(
        extra_json_schema={
            "properties": {"name": {"type": "string"}, "value": {"anyOf": [{"type": "string"}, {"type": "number"}]}},
            "required": ["name", "value"],
        }
    ),
]


@HEALTH.api(returns={"status": "success, once they are saved."}, writes=True)
def record_health_data(
    state: State,
    user_id: UserId,
    time: Annotated[str, Arg(f"When the readings were taken, as {TIMESTAMP_FORMAT}.", "moment")],
    health_data: Annotated[
        list[Reading] | None, Arg("The readings, such as [{'name': 'heart_rate', 'value': '72'}].")
    ] = None,
) -> str:
    """Saves a user's health readings."""
    user, time = require_text(user_id, "user_id").upper(), require_timestamp(time, "time", loose=True)
    if not health_data:
        raise ApiError("health_data needs at least one reading, with a name and a value.")
    readings = {reading["name"]: reading["value"] for reading in health_data}
    if len(readings) < len(health_data) or "time" in readings:
        raise ApiError("Each reading in health_data needs a name of its own, other than 'time'.")
    get_or_add_entry(state.edit("HealthData").setdefault(user, []), time).update(readings)
    return "success"


@HEALTH.api(returns={"health_data": (list, "The records, each a time with its readings.")})
def query_health_data(
    state: State,
    user_id: UserId,
    start_time: Annotated[str, Arg(f"The start of the period, as {TIMESTAMP_FORMAT}.", "moment")],
    end_time: Annotated[str, Arg(f"The end of the period, as {TIMESTAMP_FORMAT}.", "moment")],
) -> list[Any]:
    """Gives a user's health readings from a period of time."""
    user = require_text(user_id, "user_id").upper()
    start, end = (
        require_timestamp(start_time, "start_time", loose=True),
        require_timestamp(end_time, "end_time", loose=True),
    )
    if start > end:
        raise ApiError("start_time must not be after end_time.")
    records = look_up(state.read("HealthData"), user, "health record for the user id", suggest=False)
    if not (found := [record for record in records if start <= record["time"] <= end]):
        raise ApiError(f"{user} has no readings from {start} to {end}. Try a longer period.")
    return found


@HEALTH.api(
    returns={"results": (list, "The possible conditions, each with a name and a description.")}, search_table="Symptom"
)
def symptom_search(state: State, symptom: Symptom) -> list[dict[str, str]]:
    """Lists the conditions that can cause a symptom."""
    return [{"name": row["name"], "description": row["description"]} for row in _find_conditions(state, symptom)]


@HEALTH.api(
    returns={"results": (list, "The possible conditions, each with a name and the aid to give.")},
    search_table="Symptom",
)
def emergency_knowledge(state: State, symptom: Symptom) -> list[dict[str, str]]:
    """Gives first aid for the conditions that can cause a symptom."""
    return [{"name": row["name"], "aid": row["aid"]} for row in _find_conditions(state, symptom)]


def _find_conditions(state: State, symptom: str) -> Any:
    return look_up(state.read("Symptom"), require_text(symptom, "symptom").lower(), "entry for the symptom")


# Appointments with doctors.

APPOINTMENTS = ToolDomain("appointments", sets=["assistant"], tables={"Appointments": {}})

Patient = Annotated[str, Arg("The patient's name.")]
AppointmentDate = Annotated[str, Arg(f"The day of the appointment, as {DATE_FORMAT}.", "moment")]
AppointmentId = Annotated[str, Arg("The appointment's id, as given at booking or by QueryRegistration.")]


def _drop_title(doctor: str) -> str:
    return re.sub(r"^\s*(?:dr\.|dr |doctor )\s*(?=\S)", "", doctor, flags=re.IGNORECASE)


@APPOINTMENTS.api(
    returns={"appointment_id": "The new appointment's id."}, writes=True, normalizers={"doctor_name": _drop_title}
)
def appointment_registration(
    state: State, patient_name: Patient, date: AppointmentDate, doctor_name: Annotated[str, Arg("The doctor's name.")]
) -> str:
    """Books a patient's appointment with a doctor. A patient can have one a day."""
    patient, doctor = require_text(patient_name, "patient_name"), require_text(doctor_name, "doctor_name")
    day = require_date(date, "date", loose=True)
    for key, row in _appointments_on(state, patient, day).items():
        raise ApiError(f"{patient} already has appointment {key} with {row['doctor_name']} on {day}.")
    key = new_row_id(state, "Appointments", patient.casefold(), day)
    state.edit("Appointments")[key] = {"patient_name": patient, "date": day, "doctor_name": doctor}
    return key


@APPOINTMENTS.api(returns={"appointments": (list, "The patient's appointments on that day, by id.")})
def query_registration(state: State, patient_name: Patient, date: AppointmentDate) -> dict[str, Any]:
    """Looks up a patient's appointments with doctors on a given day."""
    patient, day = patient_name.strip(), require_date(date, "date", loose=True)
    if not (found := _appointments_on(state, patient, day)):
        raise ApiError(f"{quote_argument(patient)} has no appointment on {day}. Check the name and the day.")
    return found


@APPOINTMENTS.api(returns={"status": "success, once it is cancelled."}, writes=True)
def cancel_registration(state: State, appointment_id: AppointmentId) -> str:
    """Cancels an appointment with a doctor."""
    _find_appointment(state, appointment_id)
    del state.edit("Appointments")[appointment_id.strip()]
    return "success"


@APPOINTMENTS.api(
    returns={"status": "success, once it is changed."}, writes=True, normalizers={"new_appointment_doctor": _drop_title}
)
def modify_registration(
    state: State,
    appointment_id: AppointmentId,
    new_appointment_date: Annotated[str | None, Arg(f"The new day, as {DATE_FORMAT}, if it changes.", "moment")] = None,
    new_appointment_doctor: Annotated[str | None, Arg("The new doctor, if the doctor changes.")] = None,
) -> str:
    """Changes the day or the doctor of an appointment."""
    row = _find_appointment(state, appointment_id)
    changes = {}
    if new_appointment_doctor is not None:
        changes["doctor_name"] = require_text(new_appointment_doctor, "new_appointment_doctor")
    if new_appointment_date is not None:
        changes["date"] = require_date(new_appointment_date, "new_appointment_date", loose=True)
    if not changes:
        raise ApiError("Give new_appointment_date, new_appointment_doctor or both.")
    if same := [value for name, value in changes.items() if row[name] == value]:
        raise ApiError(f"The appointment already has {' and '.join(same)}. Give only what changes.")
    state.edit("Appointments")[appointment_id.strip()].update(changes)
    return "success"


def _find_appointment(state: State, key: str) -> Any:
    return look_up(state.read("Appointments"), key.strip(), "appointment with the id", suggest=False)


def _appointments_on(state: State, patient: str, day: str) -> dict[str, Any]:
    rows = state.read("Appointments")
    return {key: row for key, row in rows.items() if (row["patient_name"], row["date"]) == (patient, day)}
