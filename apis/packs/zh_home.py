"""栖居智家, a made-up smart home."""

from typing import Annotated, Any

from ..chinese import Day, between, day_at, days_ahead, one_of, settled
from ..sandbox import State
from ..tool import ApiError, Arg, api

SETS = ("chinese",)
TABLES: dict[str, Any] = {
    "appliances": {
        "客厅灯": {"on": True},
        "卧室灯": {"on": False},
        "客厅空调": {"on": False, "temperature": 27},
        "卧室空调": {"on": True, "temperature": 23},
        "热水器": {"on": False, "temperature": 48},
        "空气净化器": {"on": False},
        "加湿器": {"on": True},
    }
}

Device = Annotated[str, Arg("设备的名字，带上房间，如“卧室灯”。")]


def _device(state: State, name: str) -> str:
    return one_of(state.read("appliances"), name.replace("的", ""), "设备")


@api(
    returns={"devices": (dict, "每台设备是否开着，以及设定的温度。")},
    phrases=["家里哪些电器开着", "灯是不是忘了关", "空调现在设的多少度", "看看设备状态"],
    keys_of="appliances",
)
def list_home_devices(state: State) -> dict[str, Any]:
    """栖居智家：查看家里各台设备的开关状态和设定温度。"""
    return {"devices": state.read("appliances")}


@api(
    returns={"on": (bool, "现在是否开着。"), "was_on": (bool, "原来是否开着。")},
    phrases=["把灯打开", "关掉空调", "帮我开一下", "电器关了吧", "启动或停止家电"],
    writes=True,
    by_result=True,
    keys_of="appliances",
)
def switch_home_device(
    state: State, device: Device, on: Annotated[bool, Arg("true 为打开，false 为关闭。")]
) -> dict[str, Any]:
    """栖居智家：打开或关闭家里的一台设备。"""
    name = _device(state, device)
    row = state.edit("appliances")[name]
    was, row["on"] = row["on"], on
    return {"device": name, "on": on, "was_on": was}


@api(
    returns={"temperature": (int, "现在的设定温度。"), "was": (int, "原来的设定温度。")},
    phrases=["空调调到多少度", "温度调高调低一点", "屋里太冷太热", "热水器水温设成"],
    writes=True,
    by_result=True,
)
def set_device_temperature(
    state: State, device: Device, temperature: Annotated[int, Arg("摄氏度。")]
) -> dict[str, Any]:
    """栖居智家：设定空调或热水器的温度，不改变开关状态。"""
    name = _device(state, device)
    if (was := state.read("appliances")[name].get("temperature")) is None:
        raise ApiError(f"{name}不能设定温度。")
    least, most = (35, 70) if name == "热水器" else (16, 30)
    between(temperature, least, most, f"{name}的温度")
    state.edit("appliances")[name]["temperature"] = temperature
    return {"device": name, "temperature": temperature, "was": was}


@api(
    returns={"kwh": (float, "用电量，度。"), "cost": (float, "电费，元。")},
    phrases=["家里用了多少度电", "昨天电费多少", "耗电量大不大", "查电表"],
    by_result=True,
)
def get_power_usage(state: State, date: Day) -> dict[str, Any]:
    """栖居智家：查询家里某一天的用电量和电费；今天的算到此刻为止。"""
    ahead = days_ahead(state, date, -365, 0)
    elapsed = 1 if ahead else (state.now.hour * 60 + state.now.minute + 1) / 1440
    used = round(elapsed * settled(state, 6, 24, "power", day_at(state, ahead)), 2)
    return {"date": day_at(state, ahead), "kwh": used, "cost": round(used * 0.56, 2)}
