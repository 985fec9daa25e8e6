"""Made-up Chinese apps for spending and saving: a shop, restaurants and personal finance."""

from typing import Annotated, Any

from ..sandbox import State
from ..signature import Arg
from ..tool import ApiError
from . import ToolDomain
from . import zh_common as zh

# 橙篮商城, a made-up shop with made-up brands.

ZH_SHOPPING = ToolDomain("zh_shopping", sets=["chinese"], by_result=True)

Product = Annotated[str, Arg("商品编号，可通过搜索商品得到。")]
_HUBS = ("嘉兴转运中心", "无锡分拨中心", "芜湖集散中心", "金华中转场", "昆山航空枢纽", "南通陆运枢纽")
_PRODUCTS = zh.Table("products", "商品编号", list_choices=False)


@ZH_SHOPPING.api(returns={"products": (list, "商品的编号和名称。")})
def search_products(state: State, keyword: Annotated[str, Arg("商品名称或其中的词。")]) -> dict[str, Any]:
    """橙篮商城：按关键词搜索商品，得到商品编号。查价格、参数、评价或加入购物车之前要先用它。"""
    names = {id_: row["name"] for id_, row in state.read("products").items()}
    found = [
        {"product_id": id_, "name": name} for id_, name in names.items() if zh.matches_keywords(keyword, name, id_)
    ]
    if not found:
        raise ApiError(f"没有搜到{zh.quote(keyword)}，请换一个更短的关键词。")
    return {"products": found}


@ZH_SHOPPING.api(returns={"weight_g": (int, "重量，克。"), "warranty_months": (int, "保修月数。"), "made_in": "产地。"})
def get_product_specs(state: State, product_id: Product) -> dict[str, Any]:
    """橙篮商城：查询商品的参数，包括重量、保修期和产地。"""
    _, row = _PRODUCTS.find(state, product_id)
    return zh.pick(row, "name", "weight_g", "warranty_months", "made_in")


@ZH_SHOPPING.api(returns={"price": (float, "当前售价，元。"), "stock": (int, "库存件数。")})
def get_product_price(state: State, product_id: Product) -> dict[str, Any]:
    """橙篮商城：查询商品此刻的售价和库存。"""
    id_, row = _PRODUCTS.find(state, product_id)
    price = round(row["list_price"] * zh.draw_current(state, 0.7, 0.98, "price", id_), 1)
    return {"name": row["name"], "price": price, "stock": round(zh.draw_current(state, 40, 900, "stock", id_))}


@ZH_SHOPPING.api(returns={"reviews": (list, "买家的评价。")})
def get_product_reviews(state: State, product_id: Product) -> dict[str, Any]:
    """橙篮商城：查看买家对商品的评价。"""
    _, row = _PRODUCTS.find(state, product_id)
    return zh.pick(row, "name", "reviews")


@ZH_SHOPPING.api(returns={"items": (list, "每种商品的编号、名称和件数。")}, by_result=False)
def view_cart(state: State) -> dict[str, Any]:
    """橙篮商城：查看用户购物车里的商品。"""
    products, cart = state.read("products"), state.read("cart")
    items = [{"product_id": id_, "name": products[id_]["name"], "quantity": cart[id_]} for id_ in sorted(cart)]
    return {"items": items}


@ZH_SHOPPING.api(returns={"added": (int, "这次加入的件数。"), "quantity": (int, "购物车里现有的件数。")}, writes=True)
def add_to_cart(
    state: State, product_id: Product, quantity: Annotated[int, Arg("件数，默认为 1。")] = 1
) -> dict[str, Any]:
    """橙篮商城：把商品加入购物车。"""
    id_, row = _PRODUCTS.find(state, product_id)
    zh.require_range(quantity, 1, 99, "件数")
    total = zh.require_range(state.read("cart").get(id_, 0) + quantity, 1, 99, "同一商品的总件数")
    state.edit("cart")[id_] = total
    return {"product_id": id_, "name": row["name"], "added": quantity, "quantity": total}


@ZH_SHOPPING.api(returns={"removed": (int, "这次移出的件数。"), "quantity": (int, "购物车里还剩的件数。")}, writes=True)
def remove_from_cart(
    state: State, product_id: Product, quantity: Annotated[int, Arg("件数，不填则全部移出。")] | None = None
) -> dict[str, Any]:
    """橙篮商城：把商品移出购物车，或减少件数。"""
    id_, row = _PRODUCTS.find(state, product_id)
    if not (in_cart := state.read("cart").get(id_)):
        raise ApiError(f"购物车里没有{row['name']}。")
    removed = in_cart if quantity is None else zh.require_range(quantity, 1, in_cart, "件数")
    state.edit("cart")[id_] = in_cart - removed
    if removed == in_cart:
        del state.edit("cart")[id_]
    return {"product_id": id_, "name": row["name"], "removed": removed, "quantity": in_cart - removed}


@ZH_SHOPPING.api(returns={"location": "包裹所在的地方。", "distance_km": (int, "离收货地址的公里数。")})
def track_order(state: State, order_id: Annotated[str, Arg("订单号，以 CL 开头。")]) -> dict[str, Any]:
    """橙篮商城：按订单号查询包裹此刻的物流位置。"""
    id_, item = zh.Table("parcels", "订单号", list_choices=False).find(state, order_id)
    distance = round(zh.draw_current(state, 40, 380, "distance", id_))
    return {
        "order_id": id_,
        "item": item,
        "location": zh.draw_choice(state, _HUBS, "hub", id_),
        "distance_km": distance,
    }


# 寻味, a made-up guide to made-up restaurants.

ZH_DINING = ToolDomain("zh_dining", sets=["chinese"], by_result=True)

Restaurant = Annotated[str, Arg("餐厅的名字。")]
_RESTAURANTS = zh.Table("restaurants", "餐厅", list_choices=False)


def _find_booking(state: State, booking_id: str) -> dict[str, Any]:
    id_, row = zh.Table("table_bookings", "订座编号", list_choices=False).find(state, booking_id)
    when = {"date": zh.date_after(state, row["ahead"]), "time": row["time"]}
    return {"booking_id": id_, "restaurant": row["restaurant"], **when, "people": row["people"]}


@ZH_DINING.api(returns={"restaurants": (list, "餐厅的名字、菜系、评分和人均消费（元），评分高的在前。")})
def search_restaurants(
    state: State, city: zh.City, cuisine: Annotated[str, Arg("菜系，如“湘菜”；不填则不限。")] = ""
) -> dict[str, Any]:
    """寻味：按城市和菜系查找餐厅，给出评分和人均消费。"""
    rows = state.read("restaurants")
    city = zh.match_name(sorted({row["city"] for row in rows.values()}), city, "城市")
    found = [
        {"name": name, **zh.pick(row, "cuisine", "rating", "per_person")}
        for name, row in rows.items()
        if row["city"] == city and (not cuisine.strip() or zh.matches_keywords(cuisine, row["cuisine"] + "店", name))
    ]
    if not found:
        raise ApiError(f"{city}没有这个菜系的餐厅，可以不填菜系再查。")
    return {"restaurants": sorted(found, key=lambda row: -row["rating"])}


@ZH_DINING.api(returns={"signature": "招牌菜。", "menu": (dict, "每道菜的价格，元。")}, search_table="restaurants")
def get_restaurant_menu(state: State, restaurant: Restaurant) -> dict[str, Any]:
    """寻味：查看一家餐厅的菜单、菜价和招牌菜。"""
    name, row = _RESTAURANTS.find(state, restaurant)
    return {"restaurant": name, "signature": next(iter(row["menu"])), "menu": row["menu"]}


@ZH_DINING.api(
    returns={"tables_waiting": (int, "正在排队的桌数。"), "wait_minutes": (int, "预计等位分钟数。")},
    search_table="restaurants",
)
def get_restaurant_queue(state: State, restaurant: Restaurant) -> dict[str, Any]:
    """寻味：查询一家餐厅此刻的排队桌数和等位时间。"""
    name, _ = _RESTAURANTS.find(state, restaurant)
    minutes = round(zh.draw_current(state, 25, 170, "queue", name))
    return {"restaurant": name, "tables_waiting": minutes // 2, "wait_minutes": minutes}


@ZH_DINING.api(returns={"bookings": (list, "每个订座的编号、餐厅、日期、时刻和人数。")}, by_result=False)
def list_table_bookings(state: State) -> dict[str, Any]:
    """寻味：列出用户已有的餐厅订座。"""
    bookings = [_find_booking(state, id_) for id_ in state.read("table_bookings")]
    return {"bookings": sorted(bookings, key=lambda row: (row["date"], row["time"], row["booking_id"]))}


@ZH_DINING.api(returns={"booking_id": "订座编号。"}, writes=True, search_table="restaurants")
def book_table(
    state: State, restaurant: Restaurant, date: zh.Day, time: zh.Hour, people: Annotated[int, Arg("用餐人数。")]
) -> dict[str, Any]:
    """寻味：在一家餐厅预订 60 天内的座位。"""
    ahead, time = zh.days_from_today(state, date, 0, 60), zh.require_time(time)
    name, _ = _RESTAURANTS.find(state, restaurant)
    row = {"restaurant": name, "ahead": ahead, "time": time, "people": zh.require_range(people, 1, 20, "人数")}
    if (id_ := zh.make_id("R", *row.values())) in state.read("table_bookings"):
        raise ApiError("已经有一个同样的订座了。")
    state.edit("table_bookings")[id_] = row
    return _find_booking(state, id_)


@ZH_DINING.api(returns={"booking_id": "已取消的订座编号。"}, writes=True)
def cancel_table_booking(state: State, booking_id: Annotated[str, Arg("订座编号，见订座列表。")]) -> dict[str, Any]:
    """寻味：按编号取消一个餐厅订座。"""
    booking = _find_booking(state, booking_id)
    del state.edit("table_bookings")[booking["booking_id"]]
    return booking


# 丰年理财, a made-up finance app. Its companies, funds and prices are made up.

ZH_MONEY = ToolDomain("zh_money", sets=["chinese"], by_result=True)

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
    ahead = zh.days_from_today(state, date, -365, 0) if date else 0
    day, draw = zh.date_after(state, ahead), zh.draw_value if ahead else zh.draw_current
    return day, round(usual * draw(state, 1 - spread, 1 + spread, what, day), 2)


@ZH_MONEY.api(returns={"price": (float, "股价，元。")}, search_table="shares")
def get_stock_price(
    state: State, company: Annotated[str, Arg("股票名称。")], date: zh.Day | None = None
) -> dict[str, Any]:
    """丰年理财：查询股票的最新股价；填了日期则查那一天的收盘价。"""
    name, usual = zh.Table("shares", "股票").find(state, company)
    day, price = _draw_price(state, usual, 0.12, name, date)
    return {"company": name, "date": day, "price": price}


@ZH_MONEY.api(returns={"cny_per_100": (float, "100 单位外币折合的人民币，元。")}, search_table="currencies")
def get_exchange_rate(
    state: State, currency: Annotated[str, Arg("外币名称，如“英镑”。")], date: zh.Day | None = None
) -> dict[str, Any]:
    """丰年理财：查询外币兑人民币的最新汇率；填了日期则查那一天的汇率。"""
    name, usual = zh.Table("currencies", "币种").find(state, _CURRENCY_ALIASES.get(zh.fold_name(currency), currency))
    day, rate = _draw_price(state, usual, 0.05, name, date)
    return {"currency": name, "date": day, "cny_per_100": rate}


@ZH_MONEY.api(returns={"price": (float, "每克的价格，元。")})
def get_gold_price(state: State, date: zh.Day | None = None) -> dict[str, Any]:
    """丰年理财：查询最新金价；填了日期则查那一天的收盘价。"""
    day, price = _draw_price(state, 640, 0.08, "gold", date)
    return {"date": day, "price": price}


@ZH_MONEY.api(returns={"annual_rate": (float, "年利率，百分比。")})
def get_deposit_rate(state: State, months: Annotated[int, Arg("存期，以月计。")]) -> dict[str, Any]:
    """丰年理财：查询定期存款的年利率。"""
    rates = state.read("deposit_rates")
    if str(months) not in rates:
        raise ApiError(f"存期只能是 {'、'.join(rates)} 个月。")
    return {"months": months, "annual_rate": rates[str(months)]}


@ZH_MONEY.api(
    returns={"manager": "基金经理。", "fee": (float, "年管理费率，百分比。"), "risk": "风险等级。", "about": "简介。"},
    search_table="funds",
)
def get_fund_profile(state: State, fund: Annotated[str, Arg("基金名称。")]) -> dict[str, Any]:
    """丰年理财：查看一只基金的经理、费率、风险等级和投资方向。"""
    name, row = zh.Table("funds", "基金").find(state, fund.removesuffix("基金"))
    return {"fund": name, **row}
