"""A smart home: scenes and timed switches."""

from typing import Annotated, Any, TypedDict

from ..checks import filled, look_up, quoted
from ..diaries import entry_at
from ..moments import STAMP, as_stamp
from ..sandbox import State
from ..tool import ApiError, Arg, api

SETS = ("assistant",)
TABLES: dict[str, Any] = {"Scenes": {}, "TimeSwitch": {}}


class Device(TypedDict):
    name: str
    description: str


SceneName = Annotated[str, Arg("The scene's name.")]
Devices = Annotated[list[Device], Arg("All its devices, such as [{'name': 'lamp', 'description': 'On the desk'}].")]
DeviceName = Annotated[str, Arg("The device's name.")]
Time = Annotated[str, Arg(f"When the device is switched, as {STAMP}.", "moment")]


@api(
    returns={"status": "success, once it is created."},
    writes=True,
    phrases=[
        "create a smart home routine",
        "set up a movie night mode",
        "group lights and gadgets into a new preset",
        "make a home automation",
        "save a lighting mood or setup",
        "define a bedtime scenario for the house",
    ],
)
def add_scene(state: State, name: SceneName, devices: Devices) -> str:
    """Creates a scene: a named group of smart home devices."""
    key, devices = filled(name, "name").lower(), _tidied(devices)
    if key in state.read("Scenes"):
        raise ApiError(f"The scene {quoted(key)} exists already. Use ModifyScene, or another name.")
    state.edit("Scenes")[key] = devices
    return "success"


@api(
    returns={"status": "success, once it is changed."},
    writes=True,
    phrases=[
        "edit a smart home routine",
        "change which gadgets are in a preset",
        "swap the lights in movie night mode",
        "update a home automation",
        "adjust a lighting mood or setup",
        "include another device in an existing scenario",
    ],
)
def modify_scene(state: State, name: SceneName, devices: Devices) -> str:
    """Replaces the devices of a smart home scene."""
    key, devices = _scene(state, name), _tidied(devices)
    state.edit("Scenes")[key] = devices
    return "success"


@api(
    returns={"devices": (list, "The scene's devices, each with a name and a description.")},
    phrases=[
        "what is in my smart home routine",
        "which gadgets does a preset control",
        "show the lights in movie night mode",
        "check a home automation",
        "see a lighting mood or setup",
        "what does the bedtime scenario include",
    ],
)
def query_scene(state: State, name: SceneName) -> Any:
    """Lists the devices of a smart home scene."""
    return state.read("Scenes")[_scene(state, name)]


@api(
    returns={"status": "success, once it is gone."},
    writes=True,
    phrases=[
        "remove a smart home routine",
        "get rid of a preset",
        "I don't use movie night mode anymore",
        "erase a home automation",
        "discard a lighting mood or setup",
        "drop the bedtime scenario",
    ],
)
def delete_scene(state: State, name: SceneName) -> str:
    """Deletes a smart home scene."""
    key = _scene(state, name)
    del state.edit("Scenes")[key]
    return "success"


@api(
    returns={"status": "success, once it is set."},
    writes=True,
    phrases=[
        "turn the lights on at a certain time",
        "schedule an appliance to shut off",
        "set a timer on a smart plug",
        "start the heater, fan or air conditioner later",
        "power down the TV or lamp automatically tonight",
        "program the oven or coffee maker to come on",
    ],
)
def timed_switch(
    state: State,
    name: DeviceName,
    time: Time,
    on: Annotated[bool, Arg("True to switch it on, false to switch it off.")],
) -> str:
    """Schedules a smart device to switch on or off."""
    device, time = _device(state, name), as_stamp(time, "time", loose=True)
    entry_at(state.edit("TimeSwitch").setdefault(device, []), time)["on"] = on
    return "success"


@api(
    returns={"status": "success, once it is cancelled."},
    writes=True,
    phrases=[
        "don't turn the lights on after all",
        "remove the timer from a smart plug",
        "undo an appliance's scheduled shut off",
        "stop the heater, fan or air conditioner from starting later",
        "call off the automatic power down of the TV or lamp",
        "unschedule the oven or coffee maker",
    ],
)
def cancel_timed_switch(state: State, name: DeviceName, time: Time) -> str:
    """Cancels a smart device's scheduled switch."""
    device, time = _device(state, name), as_stamp(time, "time", loose=True)
    entries = look_up(state.read("TimeSwitch"), device, "timed switch for the device")
    kept = [dict(entry) for entry in entries if entry["time"] != time]
    if len(kept) == len(entries):
        times = ", ".join(entry["time"] for entry in entries) or "none"
        raise ApiError(f"{quoted(device)} has no switch at {time}. Its switches: {times}.")
    state.edit("TimeSwitch")[device] = kept
    return "success"


def _scene(state: State, name: str) -> str:
    """The key of a scene that exists."""
    key = filled(name, "name").lower()
    look_up(state.read("Scenes"), key, "scene")
    return key


def _device(state: State, name: str) -> str:
    """A device's key. A table may come with capitals in its keys."""
    key = filled(name, "name").lower()
    return next((known for known in state.read("TimeSwitch") if known.lower() == key), key)


def _tidied(devices: list[Device]) -> list[Device]:
    described = {device["name"].strip().lower(): device["description"].strip() for device in devices}
    if len(described) < len(devices):
        raise ApiError("Two of the devices have the same name. List each once.")
    return [Device(name=name, description=described[name]) for name in sorted(described)]
