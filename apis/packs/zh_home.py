"""Made-up Chinese apps for home life: a smart home, a calendar and music."""

from typing import Annotated, Any

from ..sandbox import State
from ..signature import Arg
from ..tool import ApiError
from . import ToolDomain
from .zh_common import (
    Day,
    Hour,
    date_after,
    days_from_today,
    draw_current,
    draw_value,
    make_id,
    match_name,
    matches_keywords,
    quote_zh,
    require_range,
    require_text_zh,
    require_time,
)

# 栖居智家, a made-up smart home.

ZH_HOME = ToolDomain(
    "zh_home",
    sets=["chinese"],
    tables={
        "appliances": {
            "客厅灯": {"on": True},
            "卧室灯": {"on": False},
            "客厅空调": {"on": False, "temperature": 27},
            "卧室空调": {"on": True, "temperature": 23},
            "热水器": {"on": False, "temperature": 48},
            "空气净化器": {"on": False},
            "加湿器": {"on": True},
        }
    },
)

Device = Annotated[str, Arg("设备的名字，带上房间，如“卧室灯”。")]


def _find_device(state: State, name: str) -> str:
    return match_name(state.read("appliances"), name.replace("的", ""), "设备")


@ZH_HOME.api(returns={"devices": (dict, "每台设备是否开着，以及设定的温度。")}, search_table="appliances")
def list_home_devices(state: State) -> dict[str, Any]:
    """栖居智家：查看家里各台设备的开关状态和设定温度。"""
    return {"devices": state.read("appliances")}


@ZH_HOME.api(
    returns={"on": (bool, "现在是否开着。"), "was_on": (bool, "原来是否开着。")},
    writes=True,
    by_result=True,
    search_table="appliances",
)
def switch_home_device(
    state: State, device: Device, on: Annotated[bool, Arg("true 为打开，false 为关闭。")]
) -> dict[str, Any]:
    """栖居智家：打开或关闭家里的一台设备。"""
    name = _find_device(state, device)
    row = state.edit("appliances")[name]
    was, row["on"] = row["on"], on
    return {"device": name, "on": on, "was_on": was}


@ZH_HOME.api(
    returns={"temperature": (int, "现在的设定温度。"), "was": (int, "原来的设定温度。")}, writes=True, by_result=True
)
def set_device_temperature(
    state: State, device: Device, temperature: Annotated[int, Arg("摄氏度。")]
) -> dict[str, Any]:
    """栖居智家：设定空调或热水器的温度，不改变开关状态。"""
    name = _find_device(state, device)
    if (was := state.read("appliances")[name].get("temperature")) is None:
        raise ApiError(f"{name}不能设定温度。")
    least, most = (35, 70) if name == "热水器" else (16, 30)
    require_range(temperature, least, most, f"{name}的温度")
    state.edit("appliances")[name]["temperature"] = temperature
    return {"device": name, "temperature": temperature, "was": was}


@ZH_HOME.api(returns={"kwh": (float, "用电量，度。"), "cost": (float, "电费，元。")}, by_result=True)
def get_power_usage(state: State, date: Day) -> dict[str, Any]:
    """栖居智家：查询家里某一天的用电量和电费；今天的算到此刻为止。"""
    ahead = days_from_today(state, date, -365, 0)
    elapsed = 1 if ahead else (state.now.hour * 60 + state.now.minute + 1) / 1440
    used = round(elapsed * draw_value(state, 6, 24, "power", date_after(state, ahead)), 2)
    return {"date": date_after(state, ahead), "kwh": used, "cost": round(used * 0.56, 2)}


# 拾光日历, a made-up calendar.

_EVENT_FIELDS = ("ahead", "time", "title", "place")
_INITIAL_EVENTS = [
    (-1, "15:00", "供应商面谈", "望江会议室"),
    (1, "09:30", "项目周会", "启明会议室"),
    (1, "16:00", "看牙", "皓齿口腔"),
    (2, "19:00", "羽毛球", "城北体育馆"),
    (3, "14:00", "拜访客户", "杭州"),
]
ZH_CALENDAR = ToolDomain(
    "zh_calendar",
    sets=["chinese"],
    tables={"events": {make_id("E", *row[:2]): dict(zip(_EVENT_FIELDS, row, strict=True)) for row in _INITIAL_EVENTS}},
)

Event = Annotated[str, Arg("日程编号，可通过查看某一天的日程得到。")]


def _find_event(state: State, event_id: str) -> dict[str, Any]:
    id_ = match_name(state.read("events"), event_id, "日程编号", list_choices=False)
    row = state.read("events")[id_]
    return {"event_id": id_, "date": date_after(state, row["ahead"]), **{key: row[key] for key in _EVENT_FIELDS[1:]}}


@ZH_CALENDAR.api(returns={"events": (list, "每条日程的编号、时刻、标题和地点，按先后排列。")}, by_result=True)
def list_events(state: State, date: Day) -> dict[str, Any]:
    """拾光日历：查看用户某一天的日程。"""
    ahead = days_from_today(state, date, -365, 365)
    events = [_find_event(state, id_) for id_, row in state.read("events").items() if row["ahead"] == ahead]
    return {"date": date_after(state, ahead), "events": sorted(events, key=lambda row: (row["time"], row["event_id"]))}


@ZH_CALENDAR.api(returns={"event_id": "日程编号。"}, writes=True)
def create_event(
    state: State,
    date: Day,
    time: Hour,
    title: Annotated[str, Arg("要做的事。", "prose")],
    place: Annotated[str, Arg("地点，可以不填。")] = "",
) -> dict[str, Any]:
    """拾光日历：新建一条日程，到时会提醒用户。"""
    row = (days_from_today(state, date, -365, 365), require_time(time), require_text_zh(title, "标题"), place.strip())
    if (id_ := make_id("E", *row[:2])) in state.read("events"):
        raise ApiError("那个时间已经有一条日程了。")
    state.edit("events")[id_] = dict(zip(_EVENT_FIELDS, row, strict=True))
    return {"event_id": id_, "date": date_after(state, row[0]), "time": row[1]}


@ZH_CALENDAR.api(
    returns={"event_id": "改期后的新编号。", "was": (dict, "原来的日期和时刻。")}, writes=True, by_result=True
)
def move_event(state: State, event_id: Event, date: Day, time: Hour) -> dict[str, Any]:
    """拾光日历：把一条日程改到另一个日期或时刻。"""
    was = _find_event(state, event_id)
    moved = create_event(state, date, time, was["title"], was["place"])
    del state.edit("events")[was["event_id"]]
    return {**moved, "was": {"date": was["date"], "time": was["time"]}}


@ZH_CALENDAR.api(returns={"event_id": "已删除的日程编号。"}, writes=True, by_result=True)
def delete_event(state: State, event_id: Event) -> dict[str, Any]:
    """拾光日历：删除一条日程。"""
    event = _find_event(state, event_id)
    del state.edit("events")[event["event_id"]]
    return event


# 听澜音乐, a made-up music app with made-up singers and songs.

ZH_MUSIC = ToolDomain(
    "zh_music",
    sets=["chinese"],
    tables={
        "songs": {
            title: dict(zip(("artist", "album", "year", "genre"), row, strict=True))
            for title, row in {
                "晚风渡口": ("苏见青", "南方来信", 2019, "民谣"),
                "旧站台": ("苏见青", "慢车", 2022, "民谣"),
                "霓虹候鸟": ("白昼电台", "不眠城", 2021, "摇滚"),
                "逆风奔跑": ("白昼电台", "出发吧", 2023, "摇滚"),
                "檐下雪": ("闻笙", "山月集", 2018, "古风"),
                "长亭又一年": ("闻笙", "故人辞", 2020, "古风"),
                "橘子汽水味": ("唐小满", "夏日便利店", 2024, "流行"),
                "凌晨的海": ("陆知遥", "深蓝练习曲", 2017, "轻音乐"),
            }.items()
        },
        "artists": {
            "苏见青": {
                "hometown": "大理",
                "debut": 2015,
                "about": "民谣歌手，一把木吉他，多写小城和离别，嗓音低而暖。",
            },
            "白昼电台": {
                "hometown": "武汉",
                "debut": 2016,
                "about": "四人摇滚乐队，合成器配失真吉他，以现场感染力见长。",
            },
            "闻笙": {"hometown": "扬州", "debut": 2013, "about": "古风歌手，自幼学琵琶，擅长戏腔，歌词多化用宋词。"},
            "唐小满": {"hometown": "厦门", "debut": 2021, "about": "流行唱作人，曲风轻快，多写校园和夏天。"},
            "陆知遥": {"hometown": "青岛", "debut": 2011, "about": "钢琴演奏者，作品没有人声，常混入海浪的录音。"},
        },
        "playlists": {"通勤": ["旧站台", "霓虹候鸟"], "跑步": ["逆风奔跑"], "睡前": ["凌晨的海", "檐下雪"]},
    },
)

Playlist = Annotated[str, Arg("歌单的名字。")]
Song = Annotated[str, Arg("歌名。")]


def _find_playlist(state: State, name: str) -> str:
    return match_name(state.read("playlists"), name.removesuffix("歌单"), "歌单")


@ZH_MUSIC.api(returns={"songs": (list, "每首歌的歌名、歌手、专辑、发行年份和曲风。")}, by_result=True)
def search_songs(state: State, keyword: Annotated[str, Arg("歌名、歌手、专辑或曲风。")]) -> dict[str, Any]:
    """听澜音乐：按歌名、歌手、专辑或曲风搜索歌曲。"""
    songs = [{"title": title, **row} for title, row in state.read("songs").items()]
    if not (found := [song for song in songs if matches_keywords(keyword, *map(str, song.values()))]):
        raise ApiError(f"没有搜到{quote_zh(keyword)}，请只填歌名、歌手、专辑或曲风。")
    return {"songs": found}


@ZH_MUSIC.api(
    returns={"hometown": "家乡。", "debut": (int, "出道年份。"), "about": "简介。"},
    by_result=True,
    search_table="artists",
)
def get_artist_profile(state: State, artist: Annotated[str, Arg("歌手或乐队的名字。")]) -> dict[str, Any]:
    """听澜音乐：查看歌手或乐队的资料。"""
    name = match_name(state.read("artists"), artist, "歌手", list_choices=False)
    return {"artist": name, **state.read("artists")[name]}


@ZH_MUSIC.api(returns={"chart": (list, "前三名的名次、歌名、歌手和正在收听的人数。")})
def get_music_chart(state: State) -> dict[str, Any]:
    """听澜音乐：查看此刻的热歌榜。"""
    songs = state.read("songs")
    listeners = {title: round(draw_current(state, 1000, 9999, "chart", title)) for title in songs}
    best = sorted(songs, key=lambda title: -listeners[title])[:3]
    return {
        "chart": [
            {"rank": rank, "title": title, "artist": songs[title]["artist"], "listeners": listeners[title]}
            for rank, title in enumerate(best, 1)
        ]
    }


@ZH_MUSIC.api(returns={"songs": (list, "歌单里的歌名。")}, by_result=True)
def get_playlist(state: State, playlist: Playlist) -> dict[str, Any]:
    """听澜音乐：查看用户的一个歌单。"""
    name = _find_playlist(state, playlist)
    return {"playlist": name, "songs": state.read("playlists")[name]}


@ZH_MUSIC.api(returns={"playlist": "歌单。", "song": "加入的歌。"}, writes=True, by_result=True)
def add_to_playlist(state: State, playlist: Playlist, song: Song) -> dict[str, str]:
    """听澜音乐：把一首歌加入用户的歌单。"""
    name, title = _find_playlist(state, playlist), match_name(state.read("songs"), song, "歌曲", list_choices=False)
    if title in (titles := state.read("playlists")[name]):
        raise ApiError(f"《{title}》已经在这个歌单里了。")
    state.edit("playlists")[name] = sorted([*titles, title])
    return {"playlist": name, "song": title}


@ZH_MUSIC.api(returns={"playlist": "歌单。", "song": "移出的歌。"}, writes=True, by_result=True)
def remove_from_playlist(state: State, playlist: Playlist, song: Song) -> dict[str, str]:
    """听澜音乐：把一首歌移出用户的歌单。"""
    name = _find_playlist(state, playlist)
    title = match_name(state.read("playlists")[name], song, "歌单里的歌曲", list_choices=False)
    state.edit("playlists")[name].remove(title)
    return {"playlist": name, "song": title}
