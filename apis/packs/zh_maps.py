"""识途地图, a made-up map of made-up places."""

import math
from typing import Annotated, Any

from ..chinese import live, one_of
from ..sandbox import State
from ..tool import ApiError, Arg, api

SETS = ("chinese",)
TABLES: dict[str, Any] = {
    "sights": {
        name: dict(zip(("at", "address", "hours", "ticket", "about"), row, strict=True))
        for name, row in {
            "云栖湿地公园": ((2, 14), "芦花路 216 号", "07:00-18:00", 45, "有观鸟塔和五公里平路栈道，可坐摇橹船。"),
            "江湾科技馆": (
                (11, 5),
                "星河大道 88 号",
                "09:00-17:00",
                60,
                "全在室内，有球幕影院和儿童实验区，周一闭馆。",
            ),
            "青石古街": ((6, 7), "状元巷 37 号", "全天", 0, "明清老街，小吃和手作店多，夜景好，周末拥挤。"),
            "望岳山": ((19, 22), "盘山路 509 号", "06:00-17:30", 75, "两千多级台阶，山顶可看日出，没有缆车。"),
            "银杏广场": ((8, 2), "解放东路 152 号", "10:00-22:00", 0, "大型商场，有影院和溜冰场，地铁直达。"),
            "临江机场": ((31, 4), "迎宾大道 1 号", "全天", 0, "两座航站楼，之间有免费摆渡车。"),
        }.items()
    },
    "roads": {"环城高架": 80, "星河大道": 60, "临江隧道": 70, "机场高速": 110},
}

Place = Annotated[str, Arg("地点的名字。")]
_SPEEDS = {"驾车": 38, "公交": 19, "骑行": 14, "步行": 4.5}
_SAID = {"开车": "驾车", "打车": "驾车", "坐公交": "公交", "公交车": "公交", "骑车": "骑行", "走路": "步行"}


def _place(state: State, name: str) -> str:
    return one_of(state.read("sights"), name, "地点")


@api(
    returns={"address": "地址。", "hours": "开放时间。", "ticket": (int, "门票，元。"), "about": "简介。"},
    phrases=["门票多少钱", "几点开门关门", "具体地址在哪条路", "这个景点有什么好玩的", "适合带孩子老人去吗"],
    by_result=True,
    keys_of="sights",
)
def get_place_info(state: State, place: Place) -> dict[str, Any]:
    """识途地图：查询一个地点或景点的地址、开放时间、门票和简介。"""
    name = _place(state, place)
    return {"place": name, **{key: value for key, value in state.read("sights")[name].items() if key != "at"}}


@api(
    returns={"distance_km": (float, "路程，公里。"), "minutes": (int, "通常要用的分钟数。")},
    phrases=["从这里到那里怎么走", "有多远，几公里", "开车过去要多久", "坐公交骑车走路多长时间", "导航"],
    by_result=True,
    keys_of="sights",
)
def plan_route(
    state: State,
    origin: Place,
    destination: Place,
    mode: Annotated[str, Arg("出行方式：驾车（默认）、公交、骑行或步行。")] = "驾车",
) -> dict[str, Any]:
    """识途地图：规划两个地点之间的路线，给出路程和通常的用时。"""
    start, end = _place(state, origin), _place(state, destination)
    mode = one_of(_SPEEDS, _SAID.get(mode, mode), "出行方式")
    if start == end:
        raise ApiError("起点和终点不能是同一个地方。")
    distance = round(1.3 * math.dist(state.read("sights")[start]["at"], state.read("sights")[end]["at"]), 1)
    minutes = round(60 * distance / _SPEEDS[mode])
    return {"origin": start, "destination": end, "mode": mode, "distance_km": distance, "minutes": minutes}


@api(
    returns={"speed_kmh": (float, "平均车速，公里每小时。"), "status": "畅通、缓行或拥堵。"},
    phrases=["路上堵不堵", "现在堵车吗", "这条路好走吗", "车速能跑多快", "早晚高峰交通情况"],
    by_result=True,
    keys_of="roads",
)
def get_traffic(state: State, road: Annotated[str, Arg("道路的名字。")]) -> dict[str, Any]:
    """识途地图：查询一条道路此刻的路况和平均车速。"""
    name = one_of(state.read("roads"), road, "道路")
    flow = live(state, 0.15, 0.99, "traffic", name)
    status = ("拥堵", "缓行", "畅通")[int(flow * 3)]
    return {"road": name, "speed_kmh": round(flow * state.read("roads")[name], 1), "status": status}


@api(
    returns={"free_spaces": (int, "空余车位数。")},
    phrases=["好不好停车", "还有车位吗", "停车场满了没有", "剩多少空位"],
    by_result=True,
    keys_of="sights",
)
def get_parking_spaces(state: State, place: Place) -> dict[str, Any]:
    """识途地图：查询一个地点的停车场此刻有多少空余车位。"""
    name = _place(state, place)
    return {"place": name, "free_spaces": round(live(state, 35, 480, "parking", name))}
