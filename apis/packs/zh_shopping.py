"""橙篮商城, a made-up shop with made-up brands."""

from typing import Annotated, Any

from ..chinese import between, live, mentions, one_of, shown
from ..sandbox import State
from ..tool import ApiError, Arg, api

SETS = ("chinese",)
_PRODUCT = ("name", "list_price", "weight_g", "warranty_months", "made_in", "reviews")
TABLES: dict[str, Any] = {
    "products": {
        id_: dict(zip(_PRODUCT, row, strict=True))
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
}

Product = Annotated[str, Arg("商品编号，可通过搜索商品得到。")]
_HUBS = ("嘉兴转运中心", "无锡分拨中心", "芜湖集散中心", "金华中转场", "昆山航空枢纽", "南通陆运枢纽")


def _product(state: State, product_id: str) -> tuple[str, dict[str, Any]]:
    id_ = one_of(state.read("products"), product_id, "商品编号", listed=False)
    return id_, state.read("products")[id_]


@api(
    returns={"products": (list, "商品的编号和名称。")},
    phrases=["想买个东西", "网上有没有卖的", "搜一下这款商品", "找找耳机家电数码日用品", "网购，查商品编号"],
    by_result=True,
)
def search_products(state: State, keyword: Annotated[str, Arg("商品名称或其中的词。")]) -> dict[str, Any]:
    """橙篮商城：按关键词搜索商品，得到商品编号。查价格、参数、评价或加入购物车之前要先用它。"""
    rows = state.read("products").items()
    found = [{"product_id": id_, "name": row["name"]} for id_, row in rows if mentions(keyword, row["name"], id_)]
    if not found:
        raise ApiError(f"没有搜到{shown(keyword)}，请换一个更短的关键词。")
    return {"products": found}


@api(
    returns={"weight_g": (int, "重量，克。"), "warranty_months": (int, "保修月数。"), "made_in": "产地。"},
    phrases=["这个东西有多重", "保修多久，质保几个月", "是哪里生产的", "商品规格详情"],
    by_result=True,
)
def get_product_specs(state: State, product_id: Product) -> dict[str, Any]:
    """橙篮商城：查询商品的参数，包括重量、保修期和产地。"""
    _, row = _product(state, product_id)
    return {key: row[key] for key in ("name", "weight_g", "warranty_months", "made_in")}


@api(
    returns={"price": (float, "当前售价，元。"), "stock": (int, "库存件数。")},
    phrases=["现在卖多少钱", "降价了没有", "到手价是多少", "还有没有货", "库存剩几件", "打折优惠"],
    by_result=True,
)
def get_product_price(state: State, product_id: Product) -> dict[str, Any]:
    """橙篮商城：查询商品此刻的售价和库存。"""
    id_, row = _product(state, product_id)
    price = round(row["list_price"] * live(state, 0.7, 0.98, "price", id_), 1)
    return {"name": row["name"], "price": price, "stock": round(live(state, 40, 900, "stock", id_))}


@api(
    returns={"reviews": (list, "买家的评价。")},
    phrases=["买过的人怎么说", "口碑好不好", "值不值得买", "有什么优点缺点", "好评差评", "好不好用"],
    by_result=True,
)
def get_product_reviews(state: State, product_id: Product) -> dict[str, Any]:
    """橙篮商城：查看买家对商品的评价。"""
    _, row = _product(state, product_id)
    return {"name": row["name"], "reviews": row["reviews"]}


@api(
    returns={"items": (list, "每种商品的编号、名称和件数。")},
    phrases=["购物车里有什么", "我加购了哪些东西", "车里放了几件", "还没结账的商品"],
)
def view_cart(state: State) -> dict[str, Any]:
    """橙篮商城：查看用户购物车里的商品。"""
    products, cart = state.read("products"), state.read("cart")
    return {
        "items": [{"product_id": id_, "name": products[id_]["name"], "quantity": cart[id_]} for id_ in sorted(cart)]
    }


@api(
    returns={"added": (int, "这次加入的件数。"), "quantity": (int, "购物车里现有的件数。")},
    phrases=["放进购物车", "帮我加购", "先加到车里", "再来两件", "我要买这个"],
    writes=True,
    by_result=True,
)
def add_to_cart(
    state: State, product_id: Product, quantity: Annotated[int, Arg("件数，默认为 1。")] = 1
) -> dict[str, Any]:
    """橙篮商城：把商品加入购物车。"""
    id_, row = _product(state, product_id)
    total = between(state.read("cart").get(id_, 0) + between(quantity, 1, 99, "件数"), 1, 99, "同一商品的总件数")
    state.edit("cart")[id_] = total
    return {"product_id": id_, "name": row["name"], "added": quantity, "quantity": total}


@api(
    returns={"removed": (int, "这次移出的件数。"), "quantity": (int, "购物车里还剩的件数。")},
    phrases=["从购物车里删掉", "这件不想买了", "拿掉一件", "清掉加购的东西", "少买一个"],
    writes=True,
    by_result=True,
)
def remove_from_cart(
    state: State, product_id: Product, quantity: Annotated[int, Arg("件数，不填则全部移出。")] | None = None
) -> dict[str, Any]:
    """橙篮商城：把商品移出购物车，或减少件数。"""
    id_, row = _product(state, product_id)
    if not (held := state.read("cart").get(id_)):
        raise ApiError(f"购物车里没有{row['name']}。")
    removed = held if quantity is None else between(quantity, 1, held, "件数")
    state.edit("cart")[id_] = held - removed
    if removed == held:
        del state.edit("cart")[id_]
    return {"product_id": id_, "name": row["name"], "removed": removed, "quantity": held - removed}


@api(
    returns={"location": "包裹所在的地方。", "distance_km": (int, "离收货地址的公里数。")},
    phrases=["快递到哪儿了", "包裹还有多远", "查物流", "我买的东西发货了吗", "什么时候送到"],
    by_result=True,
)
def track_order(state: State, order_id: Annotated[str, Arg("订单号，以 CL 开头。")]) -> dict[str, Any]:
    """橙篮商城：按订单号查询包裹此刻的物流位置。"""
    id_ = one_of(state.read("parcels"), order_id, "订单号", listed=False)
    hub, distance = _HUBS[int(live(state, 0, len(_HUBS), "hub", id_))], round(live(state, 40, 380, "distance", id_))
    return {"order_id": id_, "item": state.read("parcels")[id_], "location": hub, "distance_km": distance}
