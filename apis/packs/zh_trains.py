"""飞燕出行, a made-up app for train tickets. Its timetable is made up too."""

from typing import Annotated, Any

from ..chinese import City, Day, day_at, days_ahead, live, one_of, plain, serial, written
from ..sandbox import State
from ..tool import ApiError, Arg, api

SETS = ("chinese",)
_HELD = [("G7351", 3, "林晓", "二等座"), ("G8512", 6, "林建国", "一等座")]
_TICKET = ("train", "ahead", "passenger", "seat")
TABLES: dict[str, Any] = {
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
    "tickets": {serial("T", *row): dict(zip(_TICKET, row, strict=True)) for row in _HELD},
}

Train = Annotated[str, Arg("车次，如 G9999。")]
_SEATS = ("二等座", "一等座")


def _train(state: State, train: str) -> str:
    return one_of(state.read("trains"), plain(train).removesuffix("次"), "车次", listed=False)


def _ticket(state: State, id_: str) -> dict[str, Any]:
    row = state.read("tickets")[id_]
    train = state.read("trains")[row["train"]]
    return {
        "ticket_id": id_,
        "train": row["train"],
        "route": f"{train['stops'][0]}到{train['stops'][-1]}",
        "date": day_at(state, row["ahead"]),
        "passenger": row["passenger"],
        "seat": row["seat"],
        "price": train[row["seat"]],
    }


@api(
    returns={"trains": (list, "各车次的发车时刻、历时（分钟）、二等座票价（元）和余票张数，按发车先后排列。")},
    phrases=["有哪些高铁动车", "还有没有票，剩几张", "最早最晚的一班", "坐火车去多少钱", "最快最便宜的那趟车"],
    by_result=True,
)
def search_trains(state: State, origin: City, destination: City, date: Day) -> dict[str, Any]:
    """飞燕出行：按始发城市、终点城市和日期查询火车车次、票价和余票，可查 15 天内。"""
    ahead = days_ahead(state, date, 0, 14)
    ends = [plain(city).removesuffix("市") for city in (origin, destination)]
    sold = [(row["train"], row["ahead"]) for row in state.read("tickets").values()]
    trains = [
        {"train": number, "departs": row["departs"], "minutes": row["minutes"], "price": row["二等座"]}
        | {"seats_left": max(0, round(live(state, 40, 600, "seats", number, ahead)) - sold.count((number, ahead)))}
        for number, row in state.read("trains").items()
        if [row["stops"][0], row["stops"][-1]] == ends
    ]
    if not trains:
        raise ApiError("这两个城市之间没有直达车次。请只填城市名，不要填车站名。")
    return {"date": day_at(state, ahead), "trains": trains}


@api(
    returns={"stops": (list, "沿途各站。"), "minutes": (int, "全程分钟数。"), "fares": (dict, "各席别票价，元。")},
    phrases=["这趟车经过哪些站", "中途停哪儿", "终点站是哪里", "全程要开多久", "一等座二等座票价", "列车几点发车"],
    by_result=True,
)
def get_train_timetable(state: State, train: Train) -> dict[str, Any]:
    """飞燕出行：按车次查询列车时刻表，包括经停站、全程时长和各席别票价。"""
    number = _train(state, train)
    row = state.read("trains")[number]
    fares = {seat: row[seat] for seat in _SEATS}
    return {"train": number, **{key: row[key] for key in ("stops", "departs", "minutes")}, "fares": fares}


@api(
    returns={"delay_minutes": (int, "预计晚点分钟数。"), "gate": "检票口。"},
    phrases=["火车晚点了吗", "高铁准不准时", "延误多久", "在哪个口检票", "去车站接人，车到了没有"],
    by_result=True,
)
def get_train_status(state: State, train: Train) -> dict[str, Any]:
    """飞燕出行：查询今天某个车次的正晚点情况和检票口。"""
    number = _train(state, train)
    gate = f"{'AB'[int(live(state, 0, 2, 'side', number))]}{round(live(state, 1, 28, 'gate', number))}"
    return {"train": number, "delay_minutes": round(live(state, 2, 95, "delay", number)), "gate": gate}


@api(
    returns={"tickets": (list, "每张票的票号、车次、日期、乘车人、席别和票价。")},
    phrases=["我买过的火车票", "我订的是哪趟车", "看看我的行程订单", "已经买好的高铁票", "退票改签前找票号"],
)
def list_train_tickets(state: State) -> dict[str, Any]:
    """飞燕出行：列出用户已购买、尚未出行的火车票。"""
    tickets = [_ticket(state, id_) for id_ in state.read("tickets")]
    return {"tickets": sorted(tickets, key=lambda each: (each["date"], each["ticket_id"]))}


@api(
    returns={"ticket_id": "票号。", "price": (int, "票价，元。")},
    phrases=["买一张高铁票", "帮我订火车票", "抢张动车票", "订个二等座或一等座", "给家人买票"],
    writes=True,
    by_result=True,
)
def book_train_ticket(
    state: State,
    train: Train,
    date: Day,
    passenger: Annotated[str, Arg("乘车人姓名。")],
    seat: Annotated[str, Arg("席别：二等座（默认）或一等座。")] = "二等座",
) -> dict[str, Any]:
    """飞燕出行：为一位乘车人购买指定车次和日期的火车票。"""
    journey = (_train(state, train), days_ahead(state, date, 0, 14), written(passenger, "乘车人"))
    row = (*journey, one_of(_SEATS, seat, "席别"))
    if any(serial("T", *journey, each) in state.read("tickets") for each in _SEATS):
        raise ApiError("这位乘车人已经有当天这趟车的票了。")
    state.edit("tickets")[serial("T", *row)] = dict(zip(_TICKET, row, strict=True))
    return _ticket(state, serial("T", *row))


@api(
    returns={"ticket_id": "已退的票号。", "price": (int, "退款金额，元。")},
    phrases=["把火车票退了", "不去了，高铁票不要了", "取消车票", "行程有变要退票", "改签要先退掉原来的票"],
    writes=True,
    by_result=True,
)
def refund_train_ticket(state: State, ticket_id: Annotated[str, Arg("票号，见已购车票列表。")]) -> dict[str, Any]:
    """飞燕出行：按票号退掉一张火车票，全额退款。"""
    ticket = _ticket(state, one_of(state.read("tickets"), ticket_id, "票号", listed=False))
    del state.edit("tickets")[ticket["ticket_id"]]
    return ticket
