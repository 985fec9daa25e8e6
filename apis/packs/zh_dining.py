"""寻味, a made-up guide to made-up restaurants."""

from typing import Annotated, Any

from ..chinese import City, Day, Hour, as_hour, between, day_at, days_ahead, live, mentions, one_of, serial
from ..sandbox import State
from ..tool import ApiError, Arg, api

SETS = ("chinese",)
_HELD = [("桂语小馆", 2, "18:30", 4), ("潮生记", 5, "12:00", 6)]
_BOOKING = ("restaurant", "ahead", "time", "people")
TABLES: dict[str, Any] = {
    "restaurants": {
        name: dict(zip(("city", "cuisine", "rating", "per_person", "menu"), row, strict=True))
        for name, row in {
            "桂语小馆": ("杭州", "杭帮菜", 4.7, 112, {"龙井虾仁": 98, "东坡肉": 36, "桂花糖藕": 28}),
            "湖畔面家": ("杭州", "面馆", 4.4, 34, {"片儿川": 22, "虾爆鳝面": 48, "素烧鹅": 16}),
            "红椒巷": ("成都", "川菜", 4.6, 78, {"水煮牛肉": 62, "麻婆豆腐": 24, "开水白菜": 46}),
            "沸城老灶": ("成都", "火锅", 4.8, 126, {"鲜毛肚": 52, "手切黄牛肉": 58, "红糖糍粑": 18}),
            "潮生记": ("广州", "粤菜早茶", 4.5, 93, {"虾饺皇": 38, "豉汁凤爪": 26, "艇仔粥": 21}),
            "梧桐里": ("上海", "本帮菜", 4.3, 158, {"响油鳝丝": 88, "草头圈子": 76, "四喜烤麸": 32}),
            "炉边人家": ("北京", "烤鸭", 4.6, 168, {"果木烤鸭": 218, "芥末鸭掌": 56, "豌豆黄": 19}),
            "城根泡馍馆": ("西安", "陕西小吃", 4.5, 47, {"羊肉泡馍": 42, "麻酱凉皮": 14, "酸梅汤": 8}),
        }.items()
    },
    "table_bookings": {serial("R", *row): dict(zip(_BOOKING, row, strict=True)) for row in _HELD},
}

Restaurant = Annotated[str, Arg("餐厅的名字。")]


def _restaurant(state: State, name: str) -> str:
    return one_of(state.read("restaurants"), name, "餐厅", listed=False)


def _booking(state: State, id_: str) -> dict[str, Any]:
    row = state.read("table_bookings")[id_]
    when = {"date": day_at(state, row["ahead"]), "time": row["time"]}
    return {"booking_id": id_, "restaurant": row["restaurant"], **when, "people": row["people"]}


@api(
    returns={"restaurants": (list, "餐厅的名字、菜系、评分和人均消费（元），评分高的在前。")},
    phrases=["有什么好吃的", "推荐一家饭店", "去哪儿吃饭", "评分最高的馆子", "人均多少钱", "找火锅店川菜粤菜小吃"],
    by_result=True,
)
def search_restaurants(
    state: State, city: City, cuisine: Annotated[str, Arg("菜系，如“湘菜”；不填则不限。")] = ""
) -> dict[str, Any]:
    """寻味：按城市和菜系查找餐厅，给出评分和人均消费。"""
    rows = state.read("restaurants")
    city = one_of(sorted({row["city"] for row in rows.values()}), city, "城市")
    found = [
        {"name": name, **{key: row[key] for key in ("cuisine", "rating", "per_person")}}
        for name, row in rows.items()
        if row["city"] == city and (not cuisine.strip() or mentions(cuisine, row["cuisine"] + "店", name))
    ]
    if not found:
        raise ApiError(f"{city}没有这个菜系的餐厅，可以不填菜系再查。")
    return {"restaurants": sorted(found, key=lambda each: -each["rating"])}


@api(
    returns={"signature": "招牌菜。", "menu": (dict, "每道菜的价格，元。")},
    phrases=["这家店有什么菜", "招牌菜是什么", "这道菜多少钱一份", "点什么好", "帮我点菜"],
    by_result=True,
    keys_of="restaurants",
)
def get_restaurant_menu(state: State, restaurant: Restaurant) -> dict[str, Any]:
    """寻味：查看一家餐厅的菜单、菜价和招牌菜。"""
    name = _restaurant(state, restaurant)
    menu = state.read("restaurants")[name]["menu"]
    return {"restaurant": name, "signature": next(iter(menu)), "menu": menu}


@api(
    returns={"tables_waiting": (int, "正在排队的桌数。"), "wait_minutes": (int, "预计等位分钟数。")},
    phrases=["现在要排队吗", "前面还有几桌", "等位要多久", "店里人多不多", "过去吃要等吗"],
    by_result=True,
    keys_of="restaurants",
)
def get_restaurant_queue(state: State, restaurant: Restaurant) -> dict[str, Any]:
    """寻味：查询一家餐厅此刻的排队桌数和等位时间。"""
    name = _restaurant(state, restaurant)
    minutes = round(live(state, 25, 170, "queue", name))
    return {"restaurant": name, "tables_waiting": minutes // 2, "wait_minutes": minutes}


@api(
    returns={"bookings": (list, "每个订座的编号、餐厅、日期、时刻和人数。")},
    phrases=["我订了哪家餐厅", "之前订的位子是几点几个人", "我的订座记录", "取消或改订前找预订编号"],
)
def list_table_bookings(state: State) -> dict[str, Any]:
    """寻味：列出用户已有的餐厅订座。"""
    bookings = [_booking(state, id_) for id_ in state.read("table_bookings")]
    return {"bookings": sorted(bookings, key=lambda each: (each["date"], each["time"], each["booking_id"]))}


@api(
    returns={"booking_id": "订座编号。"},
    phrases=["帮我订个位子", "订一桌", "预约晚饭午饭", "几个人吃饭留个座", "请客聚餐订位"],
    writes=True,
    by_result=True,
    keys_of="restaurants",
)
def book_table(
    state: State, restaurant: Restaurant, date: Day, time: Hour, people: Annotated[int, Arg("用餐人数。")]
) -> dict[str, Any]:
    """寻味：在一家餐厅预订 60 天内的座位。"""
    when = (days_ahead(state, date, 0, 60), as_hour(time))
    row = (_restaurant(state, restaurant), *when, between(people, 1, 20, "人数"))
    if serial("R", *row) in state.read("table_bookings"):
        raise ApiError("已经有一个同样的订座了。")
    state.edit("table_bookings")[serial("R", *row)] = dict(zip(_BOOKING, row, strict=True))
    return _booking(state, serial("R", *row))


@api(
    returns={"booking_id": "已取消的订座编号。"},
    phrases=["取消订座", "订的位子不要了", "不去吃了", "把餐厅的预订退掉", "饭局取消"],
    writes=True,
    by_result=True,
)
def cancel_table_booking(state: State, booking_id: Annotated[str, Arg("订座编号，见订座列表。")]) -> dict[str, Any]:
    """寻味：按编号取消一个餐厅订座。"""
    booking = _booking(state, one_of(state.read("table_bookings"), booking_id, "订座编号", listed=False))
    del state.edit("table_bookings")[booking["booking_id"]]
    return booking
