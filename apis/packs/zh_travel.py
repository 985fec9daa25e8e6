"""Made-up Chinese apps for travel: trains, maps and weather."""

import math
from typing import Annotated, Any

from ..sandbox import State
from ..signature import Arg
from ..tool import ApiError
from . import ToolDomain
from .zh_common import (
    City,
    Day,
    date_after,
    days_from_today,
    draw_current,
    fold_name,
    make_id,
    match_name,
    require_text_zh,
)

# 飞燕出行, a made-up app for train tickets. Its timetable is made up too.

_INITIAL_TICKETS = [("G7351", 3, "林晓", "二等座"), ("G8512", 6, "林建国", "一等座")]
_TICKET_FIELDS = ("train", "ahead", "passenger", "seat")
ZH_TRAINS = ToolDomain(
    "zh_trains",
    sets=["chinese"],
    tables={
        "trains": {
            number: {"stops": stops.split(), "departs": departs, "minutes": minutes, "二等座": second, "一等座": first}
            for number, stops, departs, minutes, second, first in [
                ("G1207", "北京 济南 南京 上海", "07:20", 278, 626, 1035),
                ("G1233", "北京 天津 徐州 上海", "14:05", 312, 553, 930),
                ("G1246", "上海 无锡 济南 北京", "09:10", 285, 631, 1042),
                ("G7351", "上海 嘉兴 杭州", "08:15", 56, 73, 117),
                ("G7389", "上海 海宁 杭州", "18:40", 64, 68, 109),
                ("G7420", "杭州 湖州 南京", "10:30", 82, 124, 208),
                ("G6115", "广州 东莞 深圳", "09:45", 37, 75, 99),
                ("G8512", "成都 绵阳 汉中 西安", "08:50", 203, 263, 421),
                ("D1936", "成都 广元 西安", "15:25", 247, 218, 349),
                ("G5027", "武汉 长沙 韶关 广州", "11:00", 236, 464, 739),
            ]
        },
        "tickets": {make_id("T", *row): dict(zip(_TICKET_FIELDS, row, strict=True)) for row in _INITIAL_TICKETS},
    },
)

Train = Annotated[str, Arg("车次，如 G9999。")]
_SEATS = ("二等座", "一等座")


def _find_train(state: State, train: str) -> str:
    return match_name(state.read("trains"), fold_name(train).removesuffix("次"), "车次", list_choices=False)


def _describe_ticket(state: State, id_: str) -> dict[str, Any]:
    row = state.read("tickets")[id_]
    train = state.read("trains")[row["train"]]
    return {
        "ticket_id": id_,
        "train": row["train"],
        "route": f"{train['stops'][0]}到{train['stops'][-1]}",
        "date": date_after(state, row["ahead"]),
        "passenger": row["passenger"],
        "seat": row["seat"],
        "price": train[row["seat"]],
    }


@ZH_TRAINS.api(
    returns={"trains": (list, "各车次的发车时刻、历时（分钟）、二等座票价（元）和余票张数，按发车先后排列。")},
    by_result=True,
)
def search_trains(state: State, origin: City, destination: City, date: Day) -> dict[str, Any]:
    """飞燕出行：按始发城市、终点城市和日期查询火车车次、票价和余票，可查 15 天内。"""
    ahead = days_from_today(state, date, 0, 14)
    ends = [fold_name(city).removesuffix("市") for city in (origin, destination)]
    sold = [(row["train"], row["ahead"]) for row in state.read("tickets").values()]
    trains = [
        {"train": number, "departs": row["departs"], "minutes": row["minutes"], "price": row["二等座"]}
        | {
            "seats_left": max(
                0, round(draw_current(state, 40, 600, "seats", number, ahead)) - sold.count((number, ahead))
            )
        }
        for number, row in state.read("trains").items()
        if [row["stops"][0], row["stops"][-1]] == ends
    ]
    if not trains:
        raise ApiError("这两个城市之间没有直达车次。请只填城市名，不要填车站名。")
    return {"date": date_after(state, ahead), "trains": trains}


@ZH_TRAINS.api(
    returns={"stops": (list, "沿途各站。"), "minutes": (int, "全程分钟数。"), "fares": (dict, "各席别票价，元。")},
    by_result=True,
)
def get_train_timetable(state: State, train: Train) -> dict[str, Any]:
    """飞燕出行：按车次查询列车时刻表，包括经停站、全程时长和各席别票价。"""
    number = _find_train(state, train)
    row = state.read("trains")[number]
    fares = {seat: row[seat] for seat in _SEATS}
    return {"train": number, **{key: row[key] for key in ("stops", "departs", "minutes")}, "fares": fares}


@ZH_TRAINS.api(returns={"delay_minutes": (int, "预计晚点分钟数。"), "gate": "检票口。"}, by_result=True)
def get_train_status(state: State, train: Train) -> dict[str, Any]:
    """飞燕出行：查询今天某个车次的正晚点情况和检票口。"""
    number = _find_train(state, train)
    gate = f"{'AB'[int(draw_current(state, 0, 2, 'side', number))]}{round(draw_current(state, 1, 28, 'gate', number))}"
    return {"train": number, "delay_minutes": round(draw_current(state, 2, 95, "delay", number)), "gate": gate}


@ZH_TRAINS.api(returns={"tickets": (list, "每张票的票号、车次、日期、乘车人、席别和票价。")})
def list_train_tickets(state: State) -> dict[str, Any]:
    """飞燕出行：列出用户已购买、尚未出行的火车票。"""
    tickets = [_describe_ticket(state, id_) for id_ in state.read("tickets")]
    return {"tickets": sorted(tickets, key=lambda row: (row["date"], row["ticket_id"]))}


@ZH_TRAINS.api(returns={"ticket_id": "票号。", "price": (int, "票价，元。")}, writes=True, by_result=True)
def book_train_ticket(
    state: State,
    train: Train,
    date: Day,
    passenger: Annotated[str, Arg("乘车人姓名。")],
    seat: Annotated[str, Arg("席别：二等座（默认）或一等座。")] = "二等座",
) -> dict[str, Any]:
    """飞燕出行：为一位乘车人购买指定车次和日期的火车票。"""
    journey = (_find_train(state, train), days_from_today(state, date, 0, 14), require_text_zh(passenger, "乘车人"))
    row = (*journey, match_name(_SEATS, seat, "席别"))
    if any(make_id("T", *journey, seat_class) in state.read("tickets") for seat_class in _SEATS):
        raise ApiError("这位乘车人已经有当天这趟车的票了。")
    state.edit("tickets")[make_id("T", *row)] = dict(zip(_TICKET_FIELDS, row, strict=True))
    return _describe_ticket(state, make_id("T", *row))


@ZH_TRAINS.api(returns={"ticket_id": "已退的票号。", "price": (int, "退款金额，元。")}, writes=True, by_result=True)
def refund_train_ticket(state: State, ticket_id: Annotated[str, Arg("票号，见已购车票列表。")]) -> dict[str, Any]:
    """飞燕出行：按票号退掉一张火车票，全额退款。"""
    ticket = _describe_ticket(state, match_name(state.read("tickets"), ticket_id, "票号", list_choices=False))
    del state.edit("tickets")[ticket["ticket_id"]]
    return ticket


# 识途地图, a made-up map of made-up places.

ZH_MAPS = ToolDomain(
    "zh_maps",
    sets=["chinese"],
    tables={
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
    },
)

Place = Annotated[str, Arg("地点的名字。")]
_SPEEDS = {"驾车": 38, "公交": 19, "骑行": 14, "步行": 4.5}
_MODE_ALIASES = {"开车": "驾车", "打车": "驾车", "坐公交": "公交", "公交车": "公交", "骑车": "骑行", "走路": "步行"}


def _find_place(state: State, name: str) -> str:
    return match_name(state.read("sights"), name, "地点")


@ZH_MAPS.api(
    returns={"address": "地址。", "hours": "开放时间。", "ticket": (int, "门票，元。"), "about": "简介。"},
    by_result=True,
    search_table="sights",
)
def get_place_info(state: State, place: Place) -> dict[str, Any]:
    """识途地图：查询一个地点或景点的地址、开放时间、门票和简介。"""
    name = _find_place(state, place)
    return {"place": name, **{key: value for key, value in state.read("sights")[name].items() if key != "at"}}


@ZH_MAPS.api(
    returns={"distance_km": (float, "路程，公里。"), "minutes": (int, "通常要用的分钟数。")},
    by_result=True,
    search_table="sights",
)
def plan_route(
    state: State,
    origin: Place,
    destination: Place,
    mode: Annotated[str, Arg("出行方式：驾车（默认）、公交、骑行或步行。")] = "驾车",
) -> dict[str, Any]:
    """识途地图：规划两个地点之间的路线，给出路程和通常的用时。"""
    start, end = _find_place(state, origin), _find_place(state, destination)
    mode = match_name(_SPEEDS, _MODE_ALIASES.get(mode, mode), "出行方式")
    if start == end:
        raise ApiError("起点和终点不能是同一个地方。")
    distance = round(1.3 * math.dist(state.read("sights")[start]["at"], state.read("sights")[end]["at"]), 1)
    minutes = round(60 * distance / _SPEEDS[mode])
    return {"origin": start, "destination": end, "mode": mode, "distance_km": distance, "minutes": minutes}


@ZH_MAPS.api(
    returns={"speed_kmh": (float, "平均车速，公里每小时。"), "status": "畅通、缓行或拥堵。"},
    by_result=True,
    search_table="roads",
)
def get_traffic(state: State, road: Annotated[str, Arg("道路的名字。")]) -> dict[str, Any]:
    """识途地图：查询一条道路此刻的路况和平均车速。"""
    name = match_name(state.read("roads"), road, "道路")
    flow = draw_current(state, 0.15, 0.99, "traffic", name)
    status = ("拥堵", "缓行", "畅通")[int(flow * 3)]
    return {"road": name, "speed_kmh": round(flow * state.read("roads")[name], 1), "status": status}


@ZH_MAPS.api(returns={"free_spaces": (int, "空余车位数。")}, by_result=True, search_table="sights")
def get_parking_spaces(state: State, place: Place) -> dict[str, Any]:
    """识途地图：查询一个地点的停车场此刻有多少空余车位。"""
    name = _find_place(state, place)
    return {"place": name, "free_spaces": round(draw_current(state, 35, 480, "parking", name))}


# 观云天气, a made-up weather app.

ZH_WEATHER = ToolDomain(
    "zh_weather",
    sets=["chinese"],
    tables={
        "climates": {
            city: dict(zip(("mean_temperature", "rainfall_mm", "best_season", "summary"), row, strict=True))
            for city, row in {
                "北京": (12.9, 532, "秋季", "春天多风，夏天炎热多雨，秋天晴朗，冬天干冷。"),
                "上海": (17.1, 1259, "春季", "四季分明，六月中旬入梅，夏末偶有台风，冬天湿冷。"),
                "广州": (22.4, 1801, "冬季", "夏长冬暖，三月常有回南天，四到九月多暴雨。"),
                "深圳": (23.3, 1933, "冬季", "全年温暖，日照充足，七到九月台风较多。"),
                "杭州": (17.5, 1438, "春季", "春天温润多雨，盛夏闷热，秋天桂花开时最干爽。"),
                "成都": (16.4, 871, "秋季", "多云雾，日照少，常下夜雨，冬天阴冷但少见雪。"),
                "西安": (14.3, 561, "秋季", "夏天干热，九月多连阴雨，冬天干冷，早晚温差大。"),
                "南京": (16.1, 1091, "秋季", "春秋短，冬夏长，夏天闷热，深秋适合赏叶。"),
                "武汉": (17.2, 1316, "春季", "夏天酷热潮湿，冬天阴冷，三月樱花开时最舒服。"),
                "昆明": (15.6, 979, "春季", "四季如春，紫外线强，昼夜温差大，雨水集中在夏天。"),
            }.items()
        }
    },
)

_SKIES = ("晴朗", "多云", "阴天", "小雨", "阵雨")


def _seasonal_temperature(state: State, city: str, ahead: int = 0) -> float:
    """Return the city's usual temperature at that time of year: the warmer the city, the smaller its swing."""
    mean: float = state.read("climates")[city]["mean_temperature"]
    season = math.cos((state.today.timetuple().tm_yday + ahead - 200) / 365 * math.tau)
    return mean + (28 - mean) * season


def _find_city(state: State, city: str) -> str:
    return match_name(state.read("climates"), city, "城市")


@ZH_WEATHER.api(
    returns={"temperature": (float, "气温，摄氏度。"), "humidity": (int, "相对湿度，百分比。"), "sky": "天气现象。"},
    by_result=True,
)
def get_current_weather(state: State, city: City) -> dict[str, Any]:
    """观云天气：查询一个城市此刻的天气实况，包括气温和湿度。"""
    city = _find_city(state, city)
    return {
        "city": city,
        "temperature": round(_seasonal_temperature(state, city) + draw_current(state, -4, 4, "temperature", city), 1),
        "humidity": round(draw_current(state, 32, 96, "humidity", city)),
        "sky": _SKIES[int(draw_current(state, 0, len(_SKIES), "sky", city))],
    }


@ZH_WEATHER.api(
    returns={
        "high": (float, "最高气温，摄氏度。"),
        "low": (float, "最低气温，摄氏度。"),
        "rain_chance": (int, "降水概率，百分比。"),
    },
    by_result=True,
)
def get_weather_forecast(state: State, city: City, date: Day) -> dict[str, Any]:
    """观云天气：查询一个城市今天起 15 天内某一天的天气预报，包括最高、最低气温和降水概率。"""
    city, ahead = _find_city(state, city), days_from_today(state, date, 0, 14)
    wet = draw_current(state, 0, 1, "rain", city, ahead)
    return {
        "city": city,
        "date": date_after(state, ahead),
        "high": round(_seasonal_temperature(state, city, ahead) + draw_current(state, 1, 8, "high", city, ahead), 1),
        "low": round(_seasonal_temperature(state, city, ahead) - draw_current(state, 1, 8, "low", city, ahead), 1),
        "rain_chance": round(100 * wet),
        "sky": _SKIES[int(wet * len(_SKIES))],
    }


@ZH_WEATHER.api(
    returns={"aqi": (int, "空气质量指数。"), "pm25": (float, "PM2.5 浓度，微克每立方米。"), "level": "等级。"},
    by_result=True,
)
def get_air_quality(state: State, city: City) -> dict[str, Any]:
    """观云天气：查询一个城市此刻的空气质量指数和 PM2.5 浓度。"""
    city = _find_city(state, city)
    aqi = round(draw_current(state, 32, 200, "air", city))
    level = ("优", "良", "轻度污染", "中度污染")[(aqi - 1) // 50]
    return {"city": city, "aqi": aqi, "pm25": round(aqi * 0.71, 1), "level": level}


@ZH_WEATHER.api(
    returns={
        "mean_temperature": (float, "年平均气温，摄氏度。"),
        "rainfall_mm": (int, "年降水量，毫米。"),
        "best_season": "最适合旅游的季节。",
        "summary": "气候特点。",
    },
    by_result=True,
)
def get_city_climate(state: State, city: City) -> dict[str, Any]:
    """观云天气：查询一个城市的气候概况，包括年平均气温、年降水量和最佳旅游季节。"""
    city = _find_city(state, city)
    return {"city": city, **state.read("climates")[city]}
