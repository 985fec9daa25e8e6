"""Made-up Chinese apps for spending and saving: a shop, restaurants and personal finance."""

from typing import Annotated, Any

from ..sandbox import State
from ..signature import Arg
from ..tool import ApiError
from . import ToolDomain
from .zh_common import (
    City,
    Day,
    Hour,
    date_after,
    days_from_today,
    draw_current,
    draw_value,
    fold_name,
    make_id,
    match_name,
    matches_keywords,
    quote_zh,
    require_range,
    require_time,
)

# 橙篮商城, a made-up shop with made-up brands.

_PRODUCT_FIELDS = ("name", "list_price", "weight_g", "warranty_months", "made_in", "reviews")
ZH_SHOPPING = ToolDomain(
    "zh_shopping",
    sets=["chinese"],
    tables={
        "products": {
            id_: dict(zip(_PRODUCT_FIELDS, row, strict=True))
            for id_, row in {
                "P4821": ("静川降噪耳机", 699, 248, 18, "东莞", ["地铁上降噪很明显", "戴久了夹耳朵", "充一次能用一周"]),
                "P3057": ("禾木电饭煲", 329, 3650, 36, "佛山", ["煮的饭很香", "内胆好洗", "预约按键不太灵"]),
                "P7714": ("远岫登山背包", 459, 1180, 24, "泉州", ["背着不勒肩", "防泼水效果好", "侧袋太浅"]),
                "P2690": ("青竹保温杯", 89, 295, 12, "永康", ["早上装的水下午还烫", "不漏水", "外漆容易刮花"]),
                "P9138": ("墨点机械键盘", 399, 860, 24, "深圳", ["手感扎实", "办公室里用有点吵", "蓝牙切换快"]),
                "P5473": ("小鹿护眼台灯", 219, 1420, 30, "中山", ["光线柔和不频闪", "孩子很喜欢", "底座占地方"]),
                "P6206": ("净野扫地机器人", 1899, 4300, 24, "苏州", ["猫毛吸得干净", "常被电线缠住", "夜里用声音偏大"]),
            }.items()
        },
        "cart": {"P2690": 2, "P9138": 1},
        "parcels": {"CL80417": "云栖乳胶枕", "CL80952": "山泉挂耳咖啡"},
    },
)

Product = Annotated[str, Arg("商品编号，可通过搜索商品得到。")]
_HUBS = ("嘉兴转运中心", "无锡分拨中心", "芜湖集散中心", "金华中转场", "昆山航空枢纽", "南通陆运枢纽")


def _find_product(state: State, product_id: str) -> tuple[str, dict[str, Any]]:
    id_ = match_name(state.read("products"), product_id, "商品编号", list_choices=False)
    return id_, state.read("products")[id_]


@ZH_SHOPPING.api(returns={"products": (list, "商品的编号和名称。")}, by_result=True)
def search_products(state: State, keyword: Annotated[str, Arg("商品名称或其中的词。")]) -> dict[str, Any]:
    """橙篮商城：按关键词搜索商品，得到商品编号。查价格、参数、评价或加入购物车之前要先用它。"""
    rows = state.read("products").items()
    found = [
        {"product_id": id_, "name": row["name"]} for id_, row in rows if matches_keywords(keyword, row["name"], id_)
    ]
    if not found:
        raise ApiError(f"没有搜到{quote_zh(keyword)}，请换一个更短的关键词。")
    return {"products": found}


@ZH_SHOPPING.api(
    returns={"weight_g": (int, "重量，克。"), "warranty_months": (int, "保修月数。"), "made_in": "产地。"},
    by_result=True,
)
def get_product_specs(state: State, product_id: Product) -> dict[str, Any]:
    """橙篮商城：查询商品的参数，包括重量、保修期和产地。"""
    _, row = _find_product(state, product_id)
    return {key: row[key] for key in ("name", "weight_g", "warranty_months", "made_in")}


@ZH_SHOPPING.api(returns={"price": (float, "当前售价，元。"), "stock": (int, "库存件数。")}, by_result=True)
def get_product_price(state: State, product_id: Product) -> dict[str, Any]:
    """橙篮商城：查询商品此刻的售价和库存。"""
    id_, row = _find_product(state, product_id)
    price = round(row["list_price"] * draw_current(state, 0.7, 0.98, "price", id_), 1)
    return {"name": row["name"], "price": price, "stock": round(draw_current(state, 40, 900, "stock", id_))}


@ZH_SHOPPING.api(returns={"reviews": (list, "买家的评价。")}, by_result=True)
def get_product_reviews(state: State, product_id: Product) -> dict[str, Any]:
    """橙篮商城：查看买家对商品的评价。"""
    _, row = _find_product(state, product_id)
    return {"name": row["name"], "reviews": row["reviews"]}


@ZH_SHOPPING.api(returns={"items": (list, "每种商品的编号、名称和件数。")})
def view_cart(state: State) -> dict[str, Any]:
    """橙篮商城：查看用户购物车里的商品。"""
    products, cart = state.read("products"), state.read("cart")
    return {
        "items": [{"product_id": id_, "name": products[id_]["name"], "quantity": cart[id_]} for id_ in sorted(cart)]
    }


@ZH_SHOPPING.api(
    returns={"added": (int, "这次加入的件数。"), "quantity": (int, "购物车里现有的件数。")}, writes=True, by_result=True
)
def add_to_cart(
    state: State, product_id: Product, quantity: Annotated[int, Arg("件数，默认为 1。")] = 1
) -> dict[str, Any]:
    """橙篮商城：把商品加入购物车。"""
    id_, row = _find_product(state, product_id)
    total = require_range(
        state.read("cart").get(id_, 0) + require_range(quantity, 1, 99, "件数"), 1, 99, "同一商品的总件数"
    )
    state.edit("cart")[id_] = total
    return {"product_id": id_, "name": row["name"], "added": quantity, "quantity": total}


@ZH_SHOPPING.api(
    returns={"removed": (int, "这次移出的件数。"), "quantity": (int, "购物车里还剩的件数。")},
    writes=True,
    by_result=True,
)
def remove_from_cart(
    state: State, product_id: Product, quantity: Annotated[int, Arg("件数，不填则全部移出。")] | None = None
) -> dict[str, Any]:
    """橙篮商城：把商品移出购物车，或减少件数。"""
    id_, row = _find_product(state, product_id)
    if not (in_cart := state.read("cart").get(id_)):
        raise ApiError(f"购物车里没有{row['name']}。")
    removed = in_cart if quantity is None else require_range(quantity, 1, in_cart, "件数")
    state.edit("cart")[id_] = in_cart - removed
    if removed == in_cart:
        del state.edit("cart")[id_]
    return {"product_id": id_, "name": row["name"], "removed": removed, "quantity": in_cart - removed}


@ZH_SHOPPING.api(returns={"location": "包裹所在的地方。", "distance_km": (int, "离收货地址的公里数。")}, by_result=True)
def track_order(state: State, order_id: Annotated[str, Arg("订单号，以 CL 开头。")]) -> dict[str, Any]:
    """橙篮商城：按订单号查询包裹此刻的物流位置。"""
    id_ = match_name(state.read("parcels"), order_id, "订单号", list_choices=False)
    hub, distance = (
        _HUBS[int(draw_current(state, 0, len(_HUBS), "hub", id_))],
        round(draw_current(state, 40, 380, "distance", id_)),
    )
    return {"order_id": id_, "item": state.read("parcels")[id_], "location": hub, "distance_km": distance}


# 寻味, a made-up guide to made-up restaurants.

_INITIAL_BOOKINGS = [("桂语小馆", 2, "18:30", 4), ("潮生记", 5, "12:00", 6)]
_BOOKING_FIELDS = ("restaurant", "ahead", "time", "people")
ZH_DINING = ToolDomain(
    "zh_dining",
    sets=["chinese"],
    tables={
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
        "table_bookings": {
            make_id("R", *row): dict(zip(_BOOKING_FIELDS, row, strict=True)) for row in _INITIAL_BOOKINGS
        },
    },
)

Restaurant = Annotated[str, Arg("餐厅的名字。")]


def _find_restaurant(state: State, name: str) -> str:
    return match_name(state.read("restaurants"), name, "餐厅", list_choices=False)


def _describe_booking(state: State, id_: str) -> dict[str, Any]:
    row = state.read("table_bookings")[id_]
    when = {"date": date_after(state, row["ahead"]), "time": row["time"]}
    return {"booking_id": id_, "restaurant": row["restaurant"], **when, "people": row["people"]}


@ZH_DINING.api(
    returns={"restaurants": (list, "餐厅的名字、菜系、评分和人均消费（元），评分高的在前。")}, by_result=True
)
def search_restaurants(
    state: State, city: City, cuisine: Annotated[str, Arg("菜系，如“湘菜”；不填则不限。")] = ""
) -> dict[str, Any]:
    """寻味：按城市和菜系查找餐厅，给出评分和人均消费。"""
    rows = state.read("restaurants")
    city = match_name(sorted({row["city"] for row in rows.values()}), city, "城市")
    found = [
        {"name": name, **{key: row[key] for key in ("cuisine", "rating", "per_person")}}
        for name, row in rows.items()
        if row["city"] == city and (not cuisine.strip() or matches_keywords(cuisine, row["cuisine"] + "店", name))
    ]
    if not found:
        raise ApiError(f"{city}没有这个菜系的餐厅，可以不填菜系再查。")
    return {"restaurants": sorted(found, key=lambda row: -row["rating"])}


@ZH_DINING.api(
    returns={"signature": "招牌菜。", "menu": (dict, "每道菜的价格，元。")}, by_result=True, search_table="restaurants"
)
def get_restaurant_menu(state: State, restaurant: Restaurant) -> dict[str, Any]:
    """寻味：查看一家餐厅的菜单、菜价和招牌菜。"""
    name = _find_restaurant(state, restaurant)
    menu = state.read("restaurants")[name]["menu"]
    return {"restaurant": name, "signature": next(iter(menu)), "menu": menu}


@ZH_DINING.api(
    returns={"tables_waiting": (int, "正在排队的桌数。"), "wait_minutes": (int, "预计等位分钟数。")},
    by_result=True,
    search_table="restaurants",
)
def get_restaurant_queue(state: State, restaurant: Restaurant) -> dict[str, Any]:
    """寻味：查询一家餐厅此刻的排队桌数和等位时间。"""
    name = _find_restaurant(state, restaurant)
    minutes = round(draw_current(state, 25, 170, "queue", name))
    return {"restaurant": name, "tables_waiting": minutes // 2, "wait_minutes": minutes}


@ZH_DINING.api(returns={"bookings": (list, "每个订座的编号、餐厅、日期、时刻和人数。")})
def list_table_bookings(state: State) -> dict[str, Any]:
    """寻味：列出用户已有的餐厅订座。"""
    bookings = [_describe_booking(state, id_) for id_ in state.read("table_bookings")]
    return {"bookings": sorted(bookings, key=lambda row: (row["date"], row["time"], row["booking_id"]))}


@ZH_DINING.api(returns={"booking_id": "订座编号。"}, writes=True, by_result=True, search_table="restaurants")
def book_table(
    state: State, restaurant: Restaurant, date: Day, time: Hour, people: Annotated[int, Arg("用餐人数。")]
) -> dict[str, Any]:
    """寻味：在一家餐厅预订 60 天内的座位。"""
    when = (days_from_today(state, date, 0, 60), require_time(time))
    row = (_find_restaurant(state, restaurant), *when, require_range(people, 1, 20, "人数"))
    if make_id("R", *row) in state.read("table_bookings"):
        raise ApiError("已经有一个同样的订座了。")
    state.edit("table_bookings")[make_id("R", *row)] = dict(zip(_BOOKING_FIELDS, row, strict=True))
    return _describe_booking(state, make_id("R", *row))


@ZH_DINING.api(returns={"booking_id": "已取消的订座编号。"}, writes=True, by_result=True)
def cancel_table_booking(state: State, booking_id: Annotated[str, Arg("订座编号，见订座列表。")]) -> dict[str, Any]:
    """寻味：按编号取消一个餐厅订座。"""
    booking = _describe_booking(
        state, match_name(state.read("table_bookings"), booking_id, "订座编号", list_choices=False)
    )
    del state.edit("table_bookings")[booking["booking_id"]]
    return booking


# 丰年理财, a made-up finance app. Its companies, funds and prices are made up.

ZH_MONEY = ToolDomain(
    "zh_money",
    sets=["chinese"],
    tables={
        "shares": {"澜江电力": 18.4, "北辰芯科": 126.0, "禾丰乳业": 43.5, "远帆航运": 9.7},
        "currencies": {"美元": 712.0, "欧元": 776.0, "日元": 4.8, "港币": 91.0, "英镑": 908.0},
        "deposit_rates": {"3": 1.15, "6": 1.35, "12": 1.55, "24": 1.65, "36": 2.05},
        "funds": {
            "稳溪债券": {
                "manager": "顾明远",
                "fee": 0.35,
                "risk": "中低",
                "about": "主要持有国债和高等级信用债，波动小。",
            },
            "启航科技": {"manager": "沈若岚", "fee": 1.25, "risk": "高", "about": "重仓芯片和软件，曾一年回撤三成。"},
            "长青红利": {
                "manager": "贺文川",
                "fee": 0.85,
                "risk": "中",
                "about": "持有高分红的电力和银行股，每季分红。",
            },
        },
    },
)

_CURRENCY_ALIASES = {
    "usd": "美元",
    "美金": "美元",
    "eur": "欧元",
    "jpy": "日元",
    "hkd": "港币",
    "港元": "港币",
    "gbp": "英镑",
}


def _draw_price(state: State, usual: float, spread: float, what: str, date: str | None) -> tuple[str, float]:
    """Today's price moves by the minute; an earlier day's is its close, whatever the clock."""
    ahead = days_from_today(state, date, -365, 0) if date else 0
    day, draw = date_after(state, ahead), draw_value if ahead else draw_current
    return day, round(usual * draw(state, 1 - spread, 1 + spread, what, day), 2)


@ZH_MONEY.api(returns={"price": (float, "股价，元。")}, by_result=True, search_table="shares")
def get_stock_price(
    state: State, company: Annotated[str, Arg("股票名称。")], date: Day | None = None
) -> dict[str, Any]:
    """丰年理财：查询股票的最新股价；填了日期则查那一天的收盘价。"""
    name = match_name(state.read("shares"), company, "股票")
    day, price = _draw_price(state, state.read("shares")[name], 0.12, name, date)
    return {"company": name, "date": day, "price": price}


@ZH_MONEY.api(
    returns={"cny_per_100": (float, "100 单位外币折合的人民币，元。")}, by_result=True, search_table="currencies"
)
def get_exchange_rate(
    state: State, currency: Annotated[str, Arg("外币名称，如“英镑”。")], date: Day | None = None
) -> dict[str, Any]:
    """丰年理财：查询外币兑人民币的最新汇率；填了日期则查那一天的汇率。"""
    name = match_name(state.read("currencies"), _CURRENCY_ALIASES.get(fold_name(currency), currency), "币种")
    day, rate = _draw_price(state, state.read("currencies")[name], 0.05, name, date)
    return {"currency": name, "date": day, "cny_per_100": rate}


@ZH_MONEY.api(returns={"price": (float, "每克的价格，元。")}, by_result=True)
def get_gold_price(state: State, date: Day | None = None) -> dict[str, Any]:
    """丰年理财：查询最新金价；填了日期则查那一天的收盘价。"""
    day, price = _draw_price(state, 640, 0.08, "gold", date)
    return {"date": day, "price": price}


@ZH_MONEY.api(returns={"annual_rate": (float, "年利率，百分比。")}, by_result=True)
def get_deposit_rate(state: State, months: Annotated[int, Arg("存期，以月计。")]) -> dict[str, Any]:
    """丰年理财：查询定期存款的年利率。"""
    rates = state.read("deposit_rates")
    if str(months) not in rates:
        raise ApiError(f"存期只能是 {'、'.join(rates)} 个月。")
    return {"months": months, "annual_rate": rates[str(months)]}


@ZH_MONEY.api(
    returns={"manager": "基金经理。", "fee": (float, "年管理费率，百分比。"), "risk": "风险等级。", "about": "简介。"},
    by_result=True,
    search_table="funds",
)
def get_fund_profile(state: State, fund: Annotated[str, Arg("基金名称。")]) -> dict[str, Any]:
    """丰年理财：查看一只基金的经理、费率、风险等级和投资方向。"""
    name = match_name(state.read("funds"), fund.removesuffix("基金"), "基金")
    return {"fund": name, **state.read("funds")[name]}
