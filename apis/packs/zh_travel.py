"""Made-up Chinese apps for travel: trains, maps and weather."""

import math
from typing import Annotated, Any

from ..sandbox import State
from ..signature import Arg
from ..tool import ApiError
from . import ToolDomain
from . import zh_common as zh

# 飞燕出行, a made-up app for train tickets. Its timetable is made up too.

ZH_TRAINS = ToolDomain("zh_trains", sets=["chinese"], by_result=True)

Train = Annotated[str, Arg("车次，如 G9999。")]
_SEATS = ("二等座", "一等座")


def _find_train(state: State, train: str) -> tuple[str, Any]:
    return zh.Table("trains", "车次", list_choices=False).find(state, zh.fold_name(train).removesuffix("次"))


def _find_ticket(state: State, ticket_id: str) -> dict[str, Any]:
    id_, row = zh.Table("tickets", "票号", list_choices=False).find(state, ticket_id)
    train = state.read("trains")[row["train"]]
    return {
        "ticket_id": id_,
        "train": row["train"],
        "route": f"{train['stops'][0]}到{train['stops'][-1]}",
        "date": zh.date_after(state, row["ahead"]),
        "passenger": row["passenger"],
        "seat": row["seat"],
        "price": train[row["seat"]],
    }


@ZH_TRAINS.api(
    returns={"trains": (list, "各车次的发车时刻、历时（分钟）、二等座票价（元）和余票张数，按发车先后排列。")}
)
def search_trains(state: State, origin: zh.City, destination: zh.City, date: zh.Day) -> dict[str, Any]:
    """飞燕出行：按始发城市、终点城市和日期查询火车车次、票价和余票，可查 15 天内。"""
    ahead = zh.days_from_today(state, date, 0, 14)
    ends = [zh.fold_name(city).removesuffix("市") for city in (origin, destination)]
    sold = [(row["train"], row["ahead"]) for row in state.read("tickets").values()]
    trains = []
    for number, row in state.read("trains").items():
        if [row["stops"][0], row["stops"][-1]] == ends:
            seats = round(zh.draw_current(state, 40, 600, "seats", number, ahead)) - sold.count((number, ahead))
            times = zh.pick(row, "departs", "minutes")
            trains.append({"train": number, **times, "price": row["二等座"], "seats_left": max(0, seats)})
    if not trains:
        raise ApiError("这两个城市之间没有直达车次。请只填城市名，不要填车站名。")
    return {"date": zh.date_after(state, ahead), "trains": trains}


@ZH_TRAINS.api(
    returns={"stops": (list, "沿途各站。"), "minutes": (int, "全程分钟数。"), "fares": (dict, "各席别票价，元。")}
)
def get_train_timetable(state: State, train: Train) -> dict[str, Any]:
    """飞燕出行：按车次查询列车时刻表，包括经停站、全程时长和各席别票价。"""
    number, row = _find_train(state, train)
    return {"train": number, **zh.pick(row, "stops", "departs", "minutes"), "fares": zh.pick(row, *_SEATS)}


@ZH_TRAINS.api(returns={"delay_minutes": (int, "预计晚点分钟数。"), "gate": "检票口。"})
def get_train_status(state: State, train: Train) -> dict[str, Any]:
    """飞燕出行：查询今天某个车次的正晚点情况和检票口。"""
    number, _ = _find_train(state, train)
    gate = zh.draw_choice(state, "AB", "side", number) + str(round(zh.draw_current(state, 1, 28, "gate", number)))
    return {"train": number, "delay_minutes": round(zh.draw_current(state, 2, 95, "delay", number)), "gate": gate}


@ZH_TRAINS.api(returns={"tickets": (list, "每张票的票号、车次、日期、乘车人、席别和票价。")}, by_result=False)
def list_train_tickets(state: State) -> dict[str, Any]:
    """飞燕出行：列出用户已购买、尚未出行的火车票。"""
    tickets = [_find_ticket(state, id_) for id_ in state.read("tickets")]
    return {"tickets": sorted(tickets, key=lambda row: (row["date"], row["ticket_id"]))}


@ZH_TRAINS.api(returns={"ticket_id": "票号。", "price": (int, "票价，元。")}, writes=True)
def book_train_ticket(
    state: State,
    train: Train,
    date: zh.Day,
    passenger: Annotated[str, Arg("乘车人姓名。")],
    seat: Annotated[str, Arg("席别：二等座（默认）或一等座。")] = "二等座",
) -> dict[str, Any]:
    """飞燕出行：为一位乘车人购买指定车次和日期的火车票。"""
    number, _ = _find_train(state, train)
    ahead, passenger = zh.days_from_today(state, date, 0, 14), zh.require_text(passenger, "乘车人")
    seat = zh.match_name(_SEATS, seat, "席别")
    ids = {kind: zh.make_id("T", number, ahead, passenger, kind) for kind in _SEATS}
    if any(id_ in state.read("tickets") for id_ in ids.values()):
        raise ApiError("这位乘车人已经有当天这趟车的票了。")
    state.edit("tickets")[ids[seat]] = {"train": number, "ahead": ahead, "passenger": passenger, "seat": seat}
    return _find_ticket(state, ids[seat])


@ZH_TRAINS.api(returns={"ticket_id": "已退的票号。", "price": (int, "退款金额，元。")}, writes=True)
def refund_train_ticket(state: State, ticket_id: Annotated[str, Arg("票号，见已购车票列表。")]) -> dict[str, Any]:
    """飞燕出行：按票号退掉一张火车票，全额退款。"""
    ticket = _find_ticket(state, ticket_id)
    del state.edit("tickets")[ticket["ticket_id"]]
    return ticket


# 识途地图, a made-up map of made-up places.

ZH_MAPS = ToolDomain("zh_maps", sets=["chinese"], by_result=True)

Place = Annotated[str, Arg("地点的名字。")]
_SPEEDS = {"驾车": 38, "公交": 19, "骑行": 14, "步行": 4.5}
_MODE_ALIASES = {"开车": "驾车", "打车": "驾车", "坐公交": "公交", "公交车": "公交", "骑车": "骑行", "走路": "步行"}
_SIGHTS = zh.Table("sights", "地点")


@ZH_MAPS.api(
    returns={"address": "地址。", "hours": "开放时间。", "ticket": (int, "门票，元。"), "about": "简介。"},
    search_table="sights",
)
def get_place_info(state: State, place: Place) -> dict[str, Any]:
    """识途地图：查询一个地点或景点的地址、开放时间、门票和简介。"""
    name, row = _SIGHTS.find(state, place)
    return {"place": name, **zh.pick(row, "address", "hours", "ticket", "about")}


@ZH_MAPS.api(
    returns={"distance_km": (float, "路程，公里。"), "minutes": (int, "通常要用的分钟数。")}, search_table="sights"
)
def plan_route(
    state: State,
    origin: Place,
    destination: Place,
    mode: Annotated[str, Arg("出行方式：驾车（默认）、公交、骑行或步行。")] = "驾车",
) -> dict[str, Any]:
    """识途地图：规划两个地点之间的路线，给出路程和通常的用时。"""
    (start, start_row), (end, end_row) = _SIGHTS.find(state, origin), _SIGHTS.find(state, destination)
    mode = zh.match_name(_SPEEDS, _MODE_ALIASES.get(mode, mode), "出行方式")
    if start == end:
        raise ApiError("起点和终点不能是同一个地方。")
    distance = round(1.3 * math.dist(start_row["at"], end_row["at"]), 1)
    minutes = round(60 * distance / _SPEEDS[mode])
    return {"origin": start, "destination": end, "mode": mode, "distance_km": distance, "minutes": minutes}


@ZH_MAPS.api(
    returns={"speed_kmh": (float, "平均车速，公里每小时。"), "status": "畅通、缓行或拥堵。"}, search_table="roads"
)
def get_traffic(state: State, road: Annotated[str, Arg("道路的名字。")]) -> dict[str, Any]:
    """识途地图：查询一条道路此刻的路况和平均车速。"""
    name, limit = zh.Table("roads", "道路").find(state, road)
    flow = zh.draw_current(state, 0.15, 0.99, "traffic", name)
    status = ("拥堵", "缓行", "畅通")[int(flow * 3)]
    return {"road": name, "speed_kmh": round(flow * limit, 1), "status": status}


@ZH_MAPS.api(returns={"free_spaces": (int, "空余车位数。")}, search_table="sights")
def get_parking_spaces(state: State, place: Place) -> dict[str, Any]:
    """识途地图：查询一个地点的停车场此刻有多少空余车位。"""
    name, _ = _SIGHTS.find(state, place)
    return {"place": name, "free_spaces": round(zh.draw_current(state, 35, 480, "parking", name))}


# 观云天气, a made-up weather app.

ZH_WEATHER = ToolDomain("zh_weather", sets=["chinese"], by_result=True)

_SKIES = ("晴朗", "多云", "阴天", "小雨", "阵雨")
_CITIES = zh.Table("climates", "城市")


def _seasonal_temperature(state: State, climate: dict[str, Any], ahead: int = 0) -> float:
    """Return a city's usual temperature at that time of year: the warmer the city, the smaller its swing."""
    mean: float = climate["mean_temperature"]
    season = math.cos((state.today.timetuple().tm_yday + ahead - 200) / 365 * math.tau)
    return mean + (28 - mean) * season


@ZH_WEATHER.api(
    returns={"temperature": (float, "气温，摄氏度。"), "humidity": (int, "相对湿度，百分比。"), "sky": "天气现象。"}
)
def get_current_weather(state: State, city: zh.City) -> dict[str, Any]:
    """观云天气：查询一个城市此刻的天气实况，包括气温和湿度。"""
    city, climate = _CITIES.find(state, city)
    usual = _seasonal_temperature(state, climate)
    return {
        "city": city,
        "temperature": round(usual + zh.draw_current(state, -4, 4, "temperature", city), 1),
        "humidity": round(zh.draw_current(state, 32, 96, "humidity", city)),
        "sky": zh.draw_choice(state, _SKIES, "sky", city),
    }


@ZH_WEATHER.api(
    returns={
        "high": (float, "最高气温，摄氏度。"),
        "low": (float, "最低气温，摄氏度。"),
        "rain_chance": (int, "降水概率，百分比。"),
    }
)
def get_weather_forecast(state: State, city: zh.City, date: zh.Day) -> dict[str, Any]:
    """观云天气：查询一个城市今天起 15 天内某一天的天气预报，包括最高、最低气温和降水概率。"""
    (city, climate), ahead = _CITIES.find(state, city), zh.days_from_today(state, date, 0, 14)
    usual, wet = _seasonal_temperature(state, climate, ahead), zh.draw_current(state, 0, 1, "rain", city, ahead)
    return {
        "city": city,
        "date": zh.date_after(state, ahead),
        "high": round(usual + zh.draw_current(state, 1, 8, "high", city, ahead), 1),
        "low": round(usual - zh.draw_current(state, 1, 8, "low", city, ahead), 1),
        "rain_chance": round(100 * wet),
        "sky": _SKIES[int(wet * len(_SKIES))],
    }


@ZH_WEATHER.api(
    returns={"aqi": (int, "空气质量指数。"), "pm25": (float, "PM2.5 浓度，微克每立方米。"), "level": "等级。"}
)
def get_air_quality(state: State, city: zh.City) -> dict[str, Any]:
    """观云天气：查询一个城市此刻的空气质量指数和 PM2.5 浓度。"""
    city, _ = _CITIES.find(state, city)
    aqi = round(zh.draw_current(state, 32, 200, "air", city))
    level = ("优", "良", "轻度污染", "中度污染")[(aqi - 1) // 50]
    return {"city": city, "aqi": aqi, "pm25": round(aqi * 0.71, 1), "level": level}


@ZH_WEATHER.api(
    returns={
        "mean_temperature": (float, "年平均气温，摄氏度。"),
        "rainfall_mm": (int, "年降水量，毫米。"),
        "best_season": "最适合旅游的季节。",
        "summary": "气候特点。",
    }
)
def get_city_climate(state: State, city: zh.City) -> dict[str, Any]:
    """观云天气：查询一个城市的气候概况，包括年平均气温、年降水量和最佳旅游季节。"""
    city, climate = _CITIES.find(state, city)
    return {"city": city, **climate}
