"""A smart home: scenes and timed switches."""

from typing import Annotated, Any

from msgspec import Meta

from ..dates import TIMESTAMP_FORMAT, require_timestamp
from ..sandbox import State
from ..signature import Arg
from ..tool import ApiError, quote_argument
from . import ToolDomain, get_or_add_entry, look_up, require_text

HOME = ToolDomain("home", sets=["assistant"], tables={"Scenes": {}, "TimeSwitch": {}})


# The schema is written out because msgspec would sort a TypedDict's fields, and prompts show them in this order.
Device = Annotated[
    dict[str, Any],
    Meta(
        extra_json_schema={
            "properties": {"name": {"type": "string"}, "description": {"type": "string"}},
            "required": ["name", "description"],
        }
    ),
]


SceneName = Annotated[str, Arg("The scene's name.")]
Devices = Annotated[list[Device], Arg("All its devices, such as [{'name': 'lamp', 'description': 'On the desk'}].")]
DeviceName = Annotated[str, Arg("The device's name.")]
Time = Annotated[str, Arg(f"When the device is switched, as {TIMESTAMP_FORMAT}.", "moment")]


@HOME.api(returns={"status": "success, once it is created."}, writes=True)
def add_scene(state: State, name: SceneName, devices: Devices) -> str:
    """Creates a scene: a named group of smart home devices."""
    key, devices = require_text(name, "name").lower(), _normalize_devices(devices)
    if key in state.read("Scenes"):
        raise ApiError(f"The scene {quote_argument(key)} exists already. Use ModifyScene, or another name.")
    state.edit("Scenes")[key] = devices
    return "success"


@HOME.api(returns={"status": "success, once it is changed."}, writes=True)
def modify_scene(state: State, name: SceneName, devices: Devices) -> str:
    """Replaces the devices of a smart home scene."""
    key, devices = _find_scene(state, name), _normalize_devices(devices)
    state.edit("Scenes")[key] = devices
    return "success"


@HOME.api(returns={"devices": (list, "The scene's devices, each with a name and a description.")})
def query_scene(state: State, name: SceneName) -> Any:
    """Lists the devices of a smart home scene."""
    return state.read("Scenes")[_find_scene(state, name)]


@HOME.api(returns={"status": "success, once it is gone."}, writes=True)
def delete_scene(state: State, name: SceneName) -> str:
    """Deletes a smart home scene."""
    key = _find_scene(state, name)
    del state.edit("Scenes")[key]
    return "success"


@HOME.api(returns={"status": "success, once it is set."}, writes=True)
def timed_switch(
    state: State,
    name: DeviceName,
    time: Time,
    on: Annotated[bool, Arg("True to switch it on, false to switch it off.")],
) -> str:
    """Schedules a smart device to switch on or off."""
    device, time = _find_device(state, name), require_timestamp(time, "time", loose=True)
    get_or_add_entry(state.edit("TimeSwitch").setdefault(device, []), time)["on"] = on
    return "success"


@HOME.api(returns={"status": "success, once it is cancelled."}, writes=True)
def cancel_timed_switch(state: State, name: DeviceName, time: Time) -> str:
    """Cancels a smart device's scheduled switch."""
    device, time = _find_device(state, name), require_timestamp(time, "time", loose=True)
    entries = look_up(state.read("TimeSwitch"), device, "timed switch for the device")
    kept = [dict(entry) for entry in entries if entry["time"] != time]
    if len(kept) == len(entries):
        times = ", ".join(entry["time"] for entry in entries) or "none"
        raise ApiError(f"{quote_argument(device)} has no switch at {time}. Its switches: {times}.")
    state.edit("TimeSwitch")[device] = kept
    return "success"


def _find_scene(state: State, name: str) -> str:
    """Return the key of a scene, which must exist."""
    key = require_text(name, "name").lower()
    look_up(state.read("Scenes"), key, "scene")
    return key


def _find_device(state: State, name: str) -> str:
    """Return a device's key, ignoring case: API-Bank's table has capitals in some keys."""
    key = require_text(name, "name").lower()
    return next((known for known in state.read("TimeSwitch") if known.lower() == key), key)


def _normalize_devices(devices: list[Device]) -> list[Device]:
    described = {device["name"].strip().lower(): device["description"].strip() for device in devices}
    if len(described) < len(devices):
        raise ApiError("Two of the devices have the same name. List each once.")
    return [{"name": name, "description": described[name]} for name in sorted(described)]
