"""The original's match rules: for each API, which arguments are compared with gold's, and how."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from goldcall.apis import parse_datetime
from goldcall.dialogues import SEARCH, Call, Difference, ToolResult

from .faults import Fault

Same = Callable[[Any, Any], bool]


@dataclass(frozen=True)
class Rule:
    listed: Mapping[str, Same] = field(default_factory=dict)
    whole_input: bool = False
    """Arguments that are not listed must be equal; otherwise they are not compared."""
    outputs: Same = operator.eq

    def compares(self, argument: str) -> bool:
        return self.whole_input or argument in self.listed


def _after(tidy: Callable[[str], Any]) -> Same:
    """Texts that are equal once tidied. One that cannot be read equals nothing, and null equals only null."""

    def same(gold: Any, given: Any) -> bool:
        if not (isinstance(gold, str) and isinstance(given, str)):
            return bool(gold == given)
        tidied = tidy(gold)
        return tidied is not None and bool(tidied == tidy(given))

    return same


def _month_and_day(text: str) -> tuple[int, int] | None:
    moment = parse_datetime(text)
    return (moment.month, moment.day) if moment else None


def _overlap(gold: str, given: str) -> bool:
    ours, theirs = set(gold.split(" ")), set(given.split(" "))
    return 2 * len(ours & theirs) > len(ours | theirs)


def _lower_overlap(gold: str, given: str) -> bool:
    return _overlap(gold.lower(), given.lower())


def _anything(_gold: Any, _given: Any) -> bool:
    return True


def _either_order(gold: Any, given: Any) -> bool:
    return gold in (given, given[::-1])


_equal: Same = operator.eq
_trimmed = _after(str.strip)
_folded = _after(lambda text: text.strip().lower())
_upper = _after(lambda text: text.strip().upper())
_tidy = _after(parse_datetime)

_EXACT = Rule(whole_input=True)
_GROUPS = {
    "RegisterUser": Rule(whole_input=True, outputs=_anything),
    "QueryBalance": Rule({"token": _trimmed}),
    "AddAgenda QueryAgenda ModifyAgenda": Rule({"content": _overlap, "time": _equal, "location": _equal}),
    "AddReminder QueryReminder ModifyReminder": Rule({"content": _lower_overlap, "time": _equal}),
    "DeleteAgenda DeleteReminder": Rule({"time": _equal}),
    "AddMeeting QueryMeeting ModifyMeeting": Rule({"meeting_topic": _overlap}, whole_input=True),
    "AppointmentRegistration": Rule(
        {"patient_name": _trimmed, "date": _tidy, "doctor_name": _trimmed}, outputs=_anything
    ),
    "QueryRegistration": Rule({"patient_name": _trimmed, "date": _tidy}),
    "CancelRegistration": Rule({"appointment_id": _trimmed}),
    "ModifyRegistration": Rule(
        {"appointment_id": _trimmed, "new_appointment_date": _tidy, "new_appointment_doctor": _trimmed}
    ),
    "RecordHealthData": Rule({"user_id": _upper, "time": _tidy}),
    "QueryHealthData": Rule({"user_id": _upper, "start_time": _tidy, "end_time": _tidy}),
    "SymptomSearch EmergencyKnowledge": Rule({"symptom": _folded}),
    # AddScene and ModifyScene always fail, as their devices stay text.
    "AddScene ModifyScene QueryScene DeleteScene": Rule({"name": _folded}),
    "TimedSwitch": Rule({"name": _folded, "time": _tidy, "on": _equal}),
    "CancelTimedSwitch": Rule({"name": _folded, "time": _tidy}),
    "QueryStock": Rule({"stock_code": _upper, "date": _tidy}),
    "QueryHistoryToday": Rule({"date": _after(_month_and_day)}),
    f"Wiki Dictionary PlayMusic {SEARCH}": Rule(),
    "SearchEngine": Rule(outputs=_either_order),
    "DocumentQA": Rule({"url": _trimmed, "question": _trimmed}),
    "Translate": Rule({"src": _equal}),
    "Calculator": Rule({"formula": _after(lambda text: text.replace(" ", ""))}),
    "GetToday": Rule(outputs=_anything),
    "SendEmail": Rule({"receiver": _trimmed, "subject": _trimmed, "content": _trimmed}),
    "EmailReminder": Rule({"content": _anything}, whole_input=True),
    "NearbyRestaurants": Rule(whole_input=True, outputs=_anything),
}
_RULES = {name: rule for names, rule in _GROUPS.items() for name in names.split()}


def accepts(gold: Call, recorded: ToolResult, given: Call, result: ToolResult) -> bool:
    """Whether the rule of gold's API accepts a call of that API. Raises `Fault` where the rule itself breaks."""
    _check_rule_runs(gold, given, result)
    rule = _RULES.get(gold.name, _EXACT)
    if result.error != recorded.error or not rule.outputs(recorded.output, result.output):
        return False
    return not any(rule.compares(each.argument) for each in differences(gold, given))


def differences(gold: Call, given: Call) -> tuple[Difference, ...]:
    """The arguments that differ by the API's rule; those that it leaves out, if they differ at all."""
    listed = _RULES.get(gold.name, _EXACT).listed
    found = []
    for name in gold.arguments | given.arguments:
        ours, theirs = gold.arguments.get(name), given.arguments.get(name)
        if ours is None or theirs is None:
            if ours is not theirs:
                found.append(Difference(name, "unexpected" if ours is None else "missing", ours, theirs))
        elif not listed.get(name, _equal)(ours, theirs):
            found.append(Difference(name, "different", ours, theirs))
    return tuple(found)


def _check_rule_runs(gold: Call, given: Call, result: ToolResult) -> None:
    if gold.name in ("TimedSwitch", "CancelTimedSwitch") and "name" not in gold.arguments:
        raise Fault("KEY_ERROR", "The original's rule reads the argument name, which gold calls device_id.")
    if gold.name == "DeleteMeeting" and result.error is None:
        raise Fault("KEY_ERROR", "The original's rule reads the argument time, which meetings do not have.")
    if gold.name in ("SymptomSearch", "EmergencyKnowledge") and not given.arguments["symptom"].strip():
        raise Fault("CRASH", "The symptom is blank.")
