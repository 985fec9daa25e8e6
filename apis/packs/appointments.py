"""Appointments with doctors."""

from typing import Annotated, Any

from ..checks import filled, look_up, quoted
from ..diaries import new_id
from ..moments import DAY, as_day
from ..sandbox import State
from ..tool import ApiError, Arg, api

SETS = ("assistant",)
TABLES: dict[str, Any] = {"Appointments": {}}

Patient = Annotated[str, Arg("The patient's name.")]
Day = Annotated[str, Arg(f"The day of the appointment, as {DAY}.", "moment")]
Id = Annotated[str, Arg("The appointment's id, as given at booking or by QueryRegistration.")]


@api(
    returns={"appointment_id": "The new appointment's id."},
    writes=True,
    phrases=[
        "book a doctor's appointment",
        "I need to see a physician or dentist",
        "schedule a checkup at the clinic",
        "register a patient at the hospital",
        "make a medical visit",
        "arrange a consultation with a GP or specialist",
        "get a slot with Dr",
    ],
)
def appointment_registration(
    state: State, patient_name: Patient, date: Day, doctor_name: Annotated[str, Arg("The doctor's name.")]
) -> str:
    """Books a patient's appointment with a doctor. A patient can have one a day."""
    patient, doctor = filled(patient_name, "patient_name"), filled(doctor_name, "doctor_name")
    day = as_day(date, "date", loose=True)
    for key, row in _booked(state, patient, day).items():
        raise ApiError(f"{patient} already has appointment {key} with {row['doctor_name']} on {day}.")
    key = new_id(state, "Appointments", patient.casefold(), day)
    state.edit("Appointments")[key] = {"patient_name": patient, "date": day, "doctor_name": doctor}
    return key


@api(
    returns={"appointments": (list, "The patient's appointments on that day, by id.")},
    phrases=[
        "when is my doctor's appointment",
        "check my hospital booking",
        "do I have a checkup at the clinic",
        "look up a medical visit",
        "which physician or dentist am I seeing",
        "confirm a consultation with a GP, Dr or specialist",
    ],
)
def query_registration(state: State, patient_name: Patient, date: Day) -> dict[str, Any]:
    """Looks up a patient's appointments with doctors on a given day."""
    patient, day = patient_name.strip(), as_day(date, "date", loose=True)
    if not (found := _booked(state, patient, day)):
        raise ApiError(f"{quoted(patient)} has no appointment on {day}. Check the name and the day.")
    return found


@api(
    returns={"status": "success, once it is cancelled."},
    writes=True,
    phrases=[
        "cancel my doctor's appointment",
        "I can't make it to the clinic",
        "call off a hospital visit",
        "drop my medical checkup",
        "no longer need to see the physician or dentist",
        "withdraw from a consultation with a GP, Dr or specialist",
    ],
)
def cancel_registration(state: State, appointment_id: Id) -> str:
    """Cancels an appointment with a doctor."""
    _appointment(state, appointment_id)
    del state.edit("Appointments")[appointment_id.strip()]
    return "success"


@api(
    returns={"status": "success, once it is changed."},
    writes=True,
    phrases=[
        "reschedule my doctor's appointment",
        "move a hospital visit to another day",
        "switch to a different physician or dentist",
        "change my clinic booking",
        "postpone a medical checkup",
        "rebook a consultation with a GP, Dr or specialist",
    ],
)
def modify_registration(
    state: State,
    appointment_id: Id,
    new_appointment_date: Annotated[str | None, Arg(f"The new day, as {DAY}, if it changes.", "moment")] = None,
    new_appointment_doctor: Annotated[str | None, Arg("The new doctor, if the doctor changes.")] = None,
) -> str:
    """Changes the day or the doctor of an appointment."""
    row = _appointment(state, appointment_id)
    changes = {}
    if new_appointment_doctor is not None:
        changes["doctor_name"] = filled(new_appointment_doctor, "new_appointment_doctor")
    if new_appointment_date is not None:
        changes["date"] = as_day(new_appointment_date, "new_appointment_date", loose=True)
    if not changes:
        raise ApiError("Give new_appointment_date, new_appointment_doctor or both.")
    if same := [value for name, value in changes.items() if row[name] == value]:
        raise ApiError(f"The appointment already has {' and '.join(same)}. Give only what changes.")
    state.edit("Appointments")[appointment_id.strip()].update(changes)
    return "success"


def _appointment(state: State, key: str) -> Any:
    return look_up(state.read("Appointments"), key.strip(), "appointment with the id", suggest=False)


def _booked(state: State, patient: str, day: str) -> dict[str, Any]:
    rows = state.read("Appointments")
    return {key: row for key, row in rows.items() if (row["patient_name"], row["date"]) == (patient, day)}
