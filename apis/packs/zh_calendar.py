"""拾光日历, a made-up calendar."""

from typing import Annotated, Any

from ..chinese import Day, Hour, as_hour, day_at, days_ahead, one_of, serial, written
from ..sandbox import State
from ..tool import ApiError, Arg, api

SETS = ("chinese",)
_EVENT = ("ahead", "time", "title", "place")
_HELD = [
    (-1, "15:00", "供应商面谈", "望江会议室"),
    (1, "09:30", "项目周会", "启明会议室"),
    (1, "16:00", "看牙", "皓齿口腔"),
    (2, "19:00", "羽毛球", "城北体育馆"),
    (3, "14:00", "拜访客户", "杭州"),
]
TABLES: dict[str, Any] = {"events": {serial("E", *row[:2]): dict(zip(_EVENT, row, strict=True)) for row in _HELD}}

Event = Annotated[str, Arg("日程编号，可通过查看某一天的日程得到。")]


def _event(state: State, event_id: str) -> dict[str, Any]:
    id_ = one_of(state.read("events"), event_id, "日程编号", listed=False)
    row = state.read("events")[id_]
    return {"event_id": id_, "date": day_at(state, row["ahead"]), **{key: row[key] for key in _EVENT[1:]}}


@api(
    returns={"events": (list, "每条日程的编号、时刻、标题和地点，按先后排列。")},
    phrases=["明天有什么安排", "那天有没有空", "几点开会，在哪儿", "看看我的日程表", "忙不忙", "改期或删除前找日程"],
    by_result=True,
)
def list_events(state: State, date: Day) -> dict[str, Any]:
    """拾光日历：查看用户某一天的日程。"""
    ahead = days_ahead(state, date, -365, 365)
    events = [_event(state, id_) for id_, row in state.read("events").items() if row["ahead"] == ahead]
    return {"date": day_at(state, ahead), "events": sorted(events, key=lambda each: (each["time"], each["event_id"]))}


@api(
    returns={"event_id": "日程编号。"},
    phrases=["帮我记一下", "加个日程", "到时候提醒我", "写进日历", "安排一件事", "别让我忘了"],
    writes=True,
)
def create_event(
    state: State,
    date: Day,
    time: Hour,
    title: Annotated[str, Arg("要做的事。", "prose")],
    place: Annotated[str, Arg("地点，可以不填。")] = "",
) -> dict[str, Any]:
    """拾光日历：新建一条日程，到时会提醒用户。"""
    row = (days_ahead(state, date, -365, 365), as_hour(time), written(title, "标题"), place.strip())
    if (id_ := serial("E", *row[:2])) in state.read("events"):
        raise ApiError("那个时间已经有一条日程了。")
    state.edit("events")[id_] = dict(zip(_EVENT, row, strict=True))
    return {"event_id": id_, "date": day_at(state, row[0]), "time": row[1]}


@api(
    returns={"event_id": "改期后的新编号。", "was": (dict, "原来的日期和时刻。")},
    phrases=["改个时间", "推迟到后天", "提前一小时", "把会挪到下午", "日程改期"],
    writes=True,
    by_result=True,
)
def move_event(state: State, event_id: Event, date: Day, time: Hour) -> dict[str, Any]:
    """拾光日历：把一条日程改到另一个日期或时刻。"""
    was = _event(state, event_id)
    moved = create_event.run(state, date, time, was["title"], was["place"])
    del state.edit("events")[was["event_id"]]
    return {**moved, "was": {"date": was["date"], "time": was["time"]}}


@api(
    returns={"event_id": "已删除的日程编号。"},
    phrases=["删掉这条日程", "取消安排", "会不开了", "从日历上去掉", "不用提醒了"],
    writes=True,
    by_result=True,
)
def delete_event(state: State, event_id: Event) -> dict[str, Any]:
    """拾光日历：删除一条日程。"""
    event = _event(state, event_id)
    del state.edit("events")[event["event_id"]]
    return event
